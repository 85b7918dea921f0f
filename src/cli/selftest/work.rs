//! The batches that the checks run, each on memory of its own.

use crate::{
    Arg, Batch, Buffer, ChannelType, Channels, Engine, ImageFormat, ImageKind, Module, Repeat, Result, Sampler,
};

pub const KERNELS: &str = include_str!("kernels.cl");

#[derive(Clone, Copy)]
pub enum Work {
    /// Independent tasks, element-wise ones, barriers, `constant` memory, fills, copies and a loop that ends on data.
    Mixture,
    Images,
    /// Steps of this kernel and of so many items, each of which reads what the one before wrote.
    Steps(&'static str, usize),
    /// So many loops that do not depend on each other, with steps of so many items.
    Loops(usize, usize),
}

pub struct Recorded<'a> {
    engine: &'a Engine,
    module: &'a Module,
    pub batch: Batch,
    pub buffers: Vec<Buffer<u32>>,
}

impl<'a> Recorded<'a> {
    pub fn new(engine: &'a Engine, module: &'a Module, work: Work) -> Result<Self> {
        let (mut own, mut batch) = (Self { engine, module, batch: Batch::new(), buffers: Vec::new() }, Batch::new());
        match work {
            Work::Mixture => own.mixture(&mut batch)?,
            Work::Images => own.images(&mut batch)?,
            Work::Steps(kernel, items) => {
                let pair = own.pair(items)?;
                own.steps(&mut batch, kernel, &pair, 64)?;
            }
            Work::Loops(loops, items) => (0..loops).try_for_each(|_| own.loop_on_data(&mut batch, items))?,
        }
        Ok(Self { batch, ..own })
    }

    fn buffer(&mut self, len: usize) -> Result<Buffer<u32>> {
        let salt = self.buffers.len() as u32;
        let values = Vec::from_iter((0..len as u32).map(|at| (at ^ salt << 20).wrapping_mul(2_654_435_761) >> 3));
        self.engine.buffer_from(&values).inspect(|buffer| self.buffers.push(buffer.clone()))
    }

    fn pair(&mut self, len: usize) -> Result<[Buffer<u32>; 2]> {
        Ok([self.buffer(len)?, self.buffer(len)?])
    }

    fn steps(&self, batch: &mut Batch, kernel: &str, pair: &[Buffer<u32>; 2], steps: usize) -> Result<()> {
        let kernel = self.module.kernel(kernel)?;
        (0..steps).try_for_each(|step| {
            batch.push(kernel.task(pair[0].len()).arg(&pair[step % 2]).arg(&pair[1 - step % 2]).arg(step)).map(drop)
        })
    }

    fn loop_on_data(&mut self, batch: &mut Batch, items: usize) -> Result<()> {
        let (pair, flag, decide) = (self.pair(items)?, self.buffer(1)?, self.module.kernel("decide")?);
        let round = |batch: &mut Batch| {
            self.steps(batch, "mirror", &pair, 4)?;
            batch.push(decide.task(1).arg(&pair[0]).arg(&flag))
        };
        batch.repeat(Repeat::times(12).until(&flag), round).map(drop)
    }

    fn mixture(&mut self, batch: &mut Batch) -> Result<()> {
        let [tile, look_up, overwrite, own] =
            ["tile", "look_up", "overwrite", "own"].map(|name| self.module.kernel(name));
        let (tile, look_up, overwrite, own) = (tile?, look_up?, overwrite?, own?);
        let table = self.buffer(64)?;
        for (items, group) in [(64, 32), (1984, 64), (20_032, 64)] {
            let (pair @ [x, y], between) = (&self.pair(items)?, self.engine.temporary::<u32>(items)?);
            batch.push(overwrite.task(items).arg(x).arg(&between).arg(3))?;
            batch.push(own.task(items).arg(&between).arg(y).arg(5))?;
            batch.push(tile.task(items).local(group).arg(y).arg(x).arg(7).arg(Arg::local(4 * group)))?;
            batch.push(look_up.task([16, items / 16]).local([8, 4]).arg(&table).arg(y).arg(9))?;
            batch.push(self.engine.copy(x.slice(..16)?, y.slice(20..36)?))?;
            batch.push(self.engine.fill(x.slice(1..4)?, 11u32))?;
            self.steps(batch, "neighbours", pair, 6)?;
        }
        self.loop_on_data(batch, 500)
    }

    fn images(&mut self, batch: &mut Batch) -> Result<()> {
        let (paint, sample) = (self.module.kernel("paint")?, self.module.kernel("sample")?);
        for _ in 0..3 {
            let format = ImageFormat::new(Channels::Rgba, ChannelType::UInt32);
            let (values, image) = (self.buffer(64)?, self.engine.image(ImageKind::Image2d, format, &[8, 8])?);
            batch.push(paint.task([8, 8]).arg(&values).arg(&image))?;
            batch.push(sample.task([8, 8]).arg(&image).arg(Sampler::new()).arg(&values))?;
        }
        Ok(())
    }
}
