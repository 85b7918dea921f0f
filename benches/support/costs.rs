//! Work that must cost no more than its size. Each function does its work at size `n`, and checks what it can.

use std::fs;
use std::path::Path;

use uberkernel::harness::{BenchOptions, bench};
use uberkernel::{Batch, Buffer, Engine, Kernel, Plan, ScalarType, Source, Strategy, TaskId, ocl};

use crate::common::{Result, expect_equal};
use crate::meter::{Cost, measure};

const CODE: &str = "kernel void add(global int *x, int k) { x[get_global_id(0)] += k; }
kernel void next(constant int *table, constant int *from, global int *to) { to[get_global_id(0)] = from[0] + table[0]; }";

fn setup(kernel: &str) -> Result<(Engine, Kernel)> {
    let engine = Engine::builder().no_cache().build()?;
    let kernel = engine.register(Source::code(CODE))?.kernel(kernel)?;
    Ok((engine, kernel))
}

fn run(plan: &mut Plan) -> Result {
    // SAFETY: every task here has an element for each of its items.
    Ok(unsafe { plan.run() }?)
}

fn buffers(engine: &Engine, count: usize, len: usize) -> Result<Vec<Buffer<i32>>> {
    (0..count).map(|_| Ok(engine.buffer(len)?)).collect()
}

fn elements(all: &Buffer<i32>) -> Result<Vec<Buffer<i32>>> {
    (0..all.len()).map(|at| Ok(all.slice(at..=at)?)).collect()
}

/// A task for each target that adds 1 to it.
fn adding(add: &Kernel, targets: &[Buffer<i32>]) -> Result<(Batch, Vec<TaskId>)> {
    let mut batch = Batch::new();
    let ids =
        targets.iter().map(|target| batch.push(add.task(1).arg(target).arg(1))).collect::<uberkernel::Result<_>>()?;
    Ok((batch, ids))
}

/// It has run once, so that no build is left to measure.
fn warm_plan(engine: &Engine, batch: &Batch) -> Result<Plan> {
    let mut plan = engine.plan_with(batch, Strategy::Stitched)?;
    run(&mut plan)?;
    Ok(plan)
}

pub fn one_task_batches(n: usize) -> Result<Cost> {
    let (engine, add) = setup("add")?;
    let (cost, batches) =
        measure(|| (0..n).map(|_| Ok(adding(&add, &buffers(&engine, 1, 1)?)?.0)).collect::<Result<Vec<_>>>())?;
    expect_equal("the batches' lengths", &batches.iter().map(Batch::len).collect::<Vec<_>>(), &vec![1; n])?;
    Ok(cost)
}

/// A chain of `n` launches, each with constants of its own beside one large table.
pub fn constant_arenas(n: usize) -> Result<Cost> {
    let (engine, next) = setup("next")?;
    let limit: usize =
        engine.queue()?.device().info(ocl::enums::DeviceInfo::MaxConstantBufferSize)?.to_string().parse()?;
    let table = engine.buffer_from(&vec![1; (limit / 2).min(512 << 10) / 4])?;
    let chain = |steps: usize| {
        let (links, mut batch) = (buffers(&engine, steps + 1, 8)?, Batch::new());
        for (pair, half) in links.windows(2).flat_map(|pair| [(pair, 0..4), (pair, 4..8)]) {
            batch.push(next.task(4).arg(&table).arg(&pair[0]).arg(pair[1].slice(half)?))?;
        }
        warm_plan(&engine, &batch)?;
        expect_equal("the last link", &links[steps].read()?, &[steps as i32; 8])
    };
    chain(n.min(50))?;
    Ok(measure(|| chain(n))?.0)
}

pub fn swaps_of_slices(n: usize) -> Result<Cost> {
    let (engine, add) = setup("add")?;
    let all = engine.buffer::<i32>(n + 1)?;
    let slices = elements(&all)?;
    let mut plan = warm_plan(&engine, &adding(&add, &slices[1..])?.0)?;
    // Each task moves down one element.
    let (cost, ()) = measure(|| {
        slices.windows(2).try_for_each(|pair| plan.swap(&pair[0], &pair[1]))?;
        run(&mut plan)
    })?;
    expect_equal("the sums", &all.read()?, &[vec![1], vec![2; n - 1], vec![1]].concat())?;
    Ok(cost)
}

pub fn swaps_with_new_buffers(n: usize) -> Result<Cost> {
    let (engine, add) = setup("add")?;
    let (old, new) = (buffers(&engine, n, 1)?, buffers(&engine, n, 1)?);
    let mut plan = warm_plan(&engine, &adding(&add, &old)?.0)?;
    let (cost, ()) = measure(|| {
        old.iter().zip(&new).try_for_each(|(old, new)| plan.swap(old, new))?;
        run(&mut plan)
    })?;
    expect_equal("the last pair", &[old[n - 1].read()?, new[n - 1].read()?].concat(), &[1, 1])?;
    Ok(cost)
}

pub fn refused_pushes(n: usize) -> Result<Cost> {
    let (engine, add) = setup("add")?;
    let ((mut batch, _), new) = (adding(&add, &buffers(&engine, n, 1)?)?, buffers(&engine, n, 1)?);
    let (cost, refused) =
        measure(|| Ok(new.iter().filter(|&buffer| batch.push(add.task(1).arg(buffer).arg(0.5f32)).is_err()).count()))?;
    expect_equal("the refusals and the tasks", &[refused, batch.len()], &[n, n])?;
    Ok(cost)
}

pub fn pixel_buffers(n: usize) -> Result<Cost> {
    let engine = Engine::builder().no_cache().build()?;
    let (cost, _buffers) = measure(|| {
        let buffers =
            (0..n).map(|_| engine.pixel_buffer(ScalarType::Int, 4)).collect::<uberkernel::Result<Vec<_>>>()?;
        engine.finish()?;
        Ok(buffers)
    })?;
    Ok(cost)
}

/// A source that no cache has seen, the driver's own included. Kernel `k0` writes the number given back.
fn unseen_source(kernels: usize) -> (Source, i32) {
    let number = fastrand::i32(..1 << 30);
    let kernel = |k| format!("kernel void k{k}(global int *x) {{ x[get_global_id(0)] = {number} + {k}; }}\n");
    (Source::code((0..kernels).map(kernel).collect::<String>()), number)
}

/// A compile takes far longer than a look at one file, so the folder starts with many entries for each one stored.
pub fn stored_programs(n: usize) -> Result<Cost> {
    let folder = tempfile::tempdir()?;
    let engine = Engine::builder().cache_dir(folder.path()).build()?;
    engine.register(unseen_source(1).0)?;
    let paths = fs::read_dir(folder.path())?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    let entry = paths.iter().find(|path| path.is_file() && path.extension().is_some()).ok_or("nothing was stored")?;
    for number in 0..250 * n {
        let name = Path::new(&format!("{number:064x}")).with_extension(entry.extension().unwrap_or_default());
        fs::write(entry.with_file_name(name), "")?;
    }
    let engine = Engine::builder().cache_dir(folder.path()).build()?;
    Ok(measure(|| (0..n).try_for_each(|_| Ok(engine.register(unseen_source(1).0).map(drop)?)))?.0)
}

pub fn queued_runs(n: usize) -> Result<Cost> {
    let (engine, add) = setup("add")?;
    // Too many tasks for a table that is passed by value.
    let sums = elements(&engine.buffer(500)?)?;
    let (batch, ids) = adding(&add, &sums)?;
    let mut plan = warm_plan(&engine, &batch)?;
    let gate = [ocl::Event::user(&engine.queue()?.context())?];
    let (cost, ()) = measure(|| {
        // SAFETY: each task has an element for its one item, here and below.
        let _first = unsafe { plan.enqueue_after(&gate) }?;
        for round in 0..n {
            plan.set_arg(ids[0], "k", round % 3)?;
            // SAFETY: as above.
            unsafe { plan.start() }?;
        }
        gate[0].set_complete()?;
        Ok(engine.finish()?)
    })?;
    expect_equal("the sum", &sums[0].read()?, &[2 + (0..n as i32).map(|round| round % 3).sum::<i32>()])?;
    Ok(cost)
}

/// From registering a source of `n` kernels to the result of one of them.
pub fn first_run(n: usize, has_cache: bool) -> Result<Cost> {
    let folder = tempfile::tempdir()?;
    let engine =
        if has_cache { Engine::builder().cache_dir(folder.path()) } else { Engine::builder().no_cache() }.build()?;
    let (cost, ()) = measure(|| {
        let (source, number) = unseen_source(n);
        let (kernel, x, mut batch) = (engine.register(source)?.kernel("k0")?, engine.buffer::<i32>(4)?, Batch::new());
        batch.push(kernel.task(4).arg(&x))?;
        run(&mut engine.plan(&batch)?)?;
        expect_equal("the result", &x.read()?, &[number; 4])
    })?;
    Ok(cost)
}

pub fn bench_of_a_chain(n: usize) -> Result<Cost> {
    let (engine, add) = setup("add")?;
    let (x, options) = (engine.buffer::<i32>(1)?, BenchOptions::default().build_times(false));
    let time_chain = |tasks: usize| {
        let (batch, _) = adding(&add, &vec![x.clone(); tasks])?;
        // SAFETY: each task has an element for its one item.
        Ok(unsafe { bench(&engine, &batch, &options, |_| {}) }?)
    };
    time_chain(n.min(50))?;
    Ok(measure(|| time_chain(n))?.0)
}
