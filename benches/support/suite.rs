//! Programs of the kinds that people write: alone, in chains and mixed. Each has one size for a GPU and one for a CPU.

use uberkernel::{Batch, Buffer, DeviceKind, Engine, Kernel, Module, Source, Task};

use crate::common::{Result, noise};

pub type Program = fn(&mut Recorder) -> Result;

pub const PROGRAMS: &[(&str, Program)] = &[
    ("8 naive products", |r| products(r, 8, r.size(512, 128))),
    ("256 small products", |r| products(r, 256, r.size(32, 16))),
    ("chain of tiled products", chain_of_tiled_products),
    ("chain of sparse products", chain_of_sparse_products),
    ("8 tiled transposes", tiled_transposes),
    ("chain of naive transposes", |r| steps_on_a_square(r, "transpose", r.size(512, 256))),
    ("small n-body", |r| n_body(r, "attract", r.size(2048, 512), 64)),
    ("tiled n-body", |r| n_body(r, "tiled_attract", r.size(16_384, 512), 256)),
    ("chain of scans", scans),
    ("bitonic sort", bitonic_sort),
    ("32 histograms", histograms),
    ("tiled 2-D stencil", |r| steps_on_a_square(r, "tiled_blur", r.size(1024, 128))),
    ("3-D stencil", stencil_in_3d),
    ("16 Mandelbrot tiles", mandelbrot),
    ("64 Collatz ranges", collatz),
    ("layers of a network", layers),
    ("a product among small tasks", product_among_small_tasks),
    ("n-body beside a sort", |r| n_body(r, "attract", r.size(2048, 256), 64).and_then(|()| bitonic_sort(r))),
];

const TILE: [usize; 2] = [16, 16];

pub struct Recorder {
    engine: Engine,
    module: Module,
    batch: Batch,
    seed: usize,
}

pub fn record(engine: &Engine, program: Program) -> Result<Batch> {
    let module = engine.register(Source::code(include_str!("../programs/suite.cl")).name("suite"))?;
    let mut recorder = Recorder { engine: engine.clone(), module, batch: Batch::new(), seed: 0 };
    program(&mut recorder)?;
    Ok(recorder.batch)
}

impl Recorder {
    fn size(&self, on_gpu: usize, on_cpu: usize) -> usize {
        if self.engine.device().kind == DeviceKind::Cpu { on_cpu } else { on_gpu }
    }

    fn kernel(&self, name: &str) -> Result<Kernel> {
        Ok(self.module.kernel(name)?)
    }

    fn floats(&mut self, len: usize) -> Result<Buffer<f32>> {
        self.seed += 1;
        Ok(self.engine.buffer_from(&noise(self.seed, len))?)
    }

    fn integers(&mut self, len: usize) -> Result<Buffer<u32>> {
        self.seed += 1;
        let mut random = fastrand::Rng::with_seed(self.seed as u64);
        Ok(self.engine.buffer_from(&(0..len).map(|_| random.u32(..)).collect::<Vec<_>>())?)
    }

    fn push(&mut self, task: Task<'_>) -> Result {
        Ok(self.batch.push(task).map(drop)?)
    }
}

/// The input and the output of each step, which trade places.
fn to_and_fro(pair: &[Buffer<f32>; 2], steps: usize) -> impl Iterator<Item = (&Buffer<f32>, &Buffer<f32>)> {
    (0..steps).map(|step| (&pair[step % 2], &pair[1 - step % 2]))
}

fn products(r: &mut Recorder, count: usize, n: usize) -> Result {
    let product = r.kernel("product")?;
    (0..count).try_for_each(|_| {
        let [a, b, c] = [r.floats(n * n)?, r.floats(n * n)?, r.floats(n * n)?];
        r.push(product.task([n, n]).local(TILE).arg(&a).arg(&b).arg(&c).arg(n))
    })
}

fn chain_of_tiled_products(r: &mut Recorder) -> Result {
    let (product, n) = (r.kernel("tiled_product")?, r.size(512, 64));
    let (matrix, pair) = (r.floats(n * n)?, [r.floats(n * n)?, r.floats(n * n)?]);
    to_and_fro(&pair, 20)
        .try_for_each(|(from, to)| r.push(product.task([n, n]).local(TILE).arg(&matrix).arg(from).arg(to).arg(n)))
}

/// Most rows are short, and a few are long.
fn chain_of_sparse_products(r: &mut Recorder) -> Result {
    let (product, rows) = (r.kernel("sparse_product")?, r.size(32_768, 4096));
    let mut random = fastrand::Rng::with_seed(1);
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for _ in 0..rows {
        let len = if random.u8(..50) == 0 { 100 } else { random.usize(2..12) };
        columns.extend((0..len).map(|_| random.i32(0..rows as i32)));
        starts.push(columns.len() as i32);
    }
    let values = r.floats(columns.len())?;
    let (starts, columns) = (r.engine.buffer_from(&starts)?, r.engine.buffer_from(&columns)?);
    to_and_fro(&[r.floats(rows)?, r.floats(rows)?], 100).try_for_each(|(x, y)| {
        r.push(product.task(rows).local(128).arg(&starts).arg(&columns).arg(&values).arg(x).arg(y))
    })
}

fn tiled_transposes(r: &mut Recorder) -> Result {
    let (transpose, n) = (r.kernel("tiled_transpose")?, r.size(1024, 512));
    (0..8).try_for_each(|_| {
        let [from, to] = [r.floats(n * n)?, r.floats(n * n)?];
        r.push(transpose.task([n, n]).local(TILE).arg(&from).arg(&to).arg(n))
    })
}

fn steps_on_a_square(r: &mut Recorder, kernel: &str, n: usize) -> Result {
    let step = r.kernel(kernel)?;
    to_and_fro(&[r.floats(n * n)?, r.floats(n * n)?], 100)
        .try_for_each(|(from, to)| r.push(step.task([n, n]).local(TILE).arg(from).arg(to).arg(n)))
}

fn n_body(r: &mut Recorder, kernel: &str, bodies: usize, group: usize) -> Result {
    let (attract, axpy) = (r.kernel(kernel)?, r.kernel("axpy")?);
    let (places, speeds) = (r.floats(4 * bodies)?, r.floats(4 * bodies)?);
    (0..8).try_for_each(|_| {
        r.push(attract.task(bodies).local(group).arg(&places).arg(&speeds).arg(bodies))?;
        r.push(axpy.task(4 * bodies).arg(&speeds).arg(&places).arg(0.01f32))
    })
}

fn scans(r: &mut Recorder) -> Result {
    let (scan, add) = (r.kernel("scan_groups")?, r.kernel("add_totals")?);
    let (data, totals, total) = (r.integers(256 * 256)?, r.integers(256)?, r.integers(1)?);
    (0..r.size(50, 10)).try_for_each(|_| {
        r.push(scan.task(256 * 256).local(256).arg(&data).arg(&totals))?;
        r.push(scan.task(256).local(256).arg(&totals).arg(&total))?;
        r.push(add.task(256 * 256).local(256).arg(&data).arg(&totals))
    })
}

fn bitonic_sort(r: &mut Recorder) -> Result {
    let (step, bits) = (r.kernel("sort_step")?, r.size(18, 14));
    let keys = r.integers(1 << bits)?;
    let mut steps = (1..=bits).flat_map(|run| (0..run).rev().map(move |gap| (1u32 << run, 1u32 << gap)));
    steps.try_for_each(|(run, gap)| r.push(step.task(1 << (bits - 1)).local(256).arg(&keys).arg(run).arg(gap)))
}

fn histograms(r: &mut Recorder) -> Result {
    let (engine, histogram, n) = (r.engine.clone(), r.kernel("histogram")?, r.size(1 << 20, 1 << 15));
    (0..32).try_for_each(|_| {
        let (values, bins) = (r.integers(n)?, r.integers(256)?);
        r.push(engine.fill(&bins, 0u32))?;
        r.push(histogram.task(n / 16).local(256).arg(&values).arg(&bins).arg(n))
    })
}

fn stencil_in_3d(r: &mut Recorder) -> Result {
    let (diffuse, n) = (r.kernel("diffuse")?, r.size(64, 32));
    to_and_fro(&[r.floats(n * n * n)?, r.floats(n * n * n)?], 100)
        .try_for_each(|(from, to)| r.push(diffuse.task([n, n, n]).local([16, 4, 4]).arg(from).arg(to).arg(n)))
}

fn mandelbrot(r: &mut Recorder) -> Result {
    let (mandelbrot, n) = (r.kernel("mandelbrot")?, r.size(512, 64));
    (0..16).try_for_each(|tile| {
        let (rounds, left, top) = (r.integers(n * n)?, 0.75 * (tile % 4) as f32 - 2.0, 0.75 * (tile / 4) as f32 - 1.5);
        r.push(mandelbrot.task([n, n]).local([8, 8]).arg(&rounds).arg(left).arg(top).arg(0.75 / n as f32))
    })
}

fn collatz(r: &mut Recorder) -> Result {
    let (collatz, n) = (r.kernel("collatz")?, r.size(8192, 512));
    (0..64).try_for_each(|range| {
        let steps = r.integers(n)?;
        r.push(collatz.task(n).local(64).arg(&steps).arg(range * n))
    })
}

fn layers(r: &mut Recorder) -> Result {
    let (layer, squash, n) = (r.kernel("layer")?, r.kernel("squash")?, r.size(1024, 128));
    let weights = (0..8).map(|_| r.floats(n * n)).collect::<Result<Vec<_>>>()?;
    to_and_fro(&[r.floats(n)?, r.floats(n)?], 64).zip(weights.iter().cycle()).try_for_each(|((x, y), weights)| {
        r.push(layer.task(64 * n).local(64).arg(weights).arg(x).arg(y).arg(n))?;
        r.push(squash.task(n).arg(y))
    })
}

fn product_among_small_tasks(r: &mut Recorder) -> Result {
    let axpy = r.kernel("axpy")?;
    products(r, 1, r.size(1024, 192))?;
    (0..200).try_for_each(|_| {
        let [x, y] = [r.floats(2000)?, r.floats(2000)?];
        r.push(axpy.task(2000).arg(&x).arg(&y).arg(0.5f32))
    })
}
