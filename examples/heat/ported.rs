//! The same loop as one plan, which is changed between its runs.

use uberkernel::{Arg, Batch, Engine, Kernel, Region};

use crate::common::Result;
use crate::problem::{GROUP, Plate, SIDE, rate};

/// Gives each plate's residual at every tenth step. `B` is `ocl::Buffer<f32>` or `uberkernel::Buffer<f32>`.
pub fn solve<B>(engine: &Engine, diffuse: &Kernel, plates: &mut [Plate<B>], steps: usize) -> Result<Vec<f32>>
where
    for<'a> &'a B: Into<Region> + Into<Arg>,
{
    let (mut batch, mut tasks) = (Batch::new(), Vec::new());
    for Plate { current, next, residual } in plates.iter() {
        batch.push(engine.fill(residual, 0f32))?;
        batch.push(engine.copy(current, next))?;
        let task = diffuse.task([SIDE, SIDE]).local(GROUP);
        tasks.push(batch.push(task.arg(current).arg(next).arg(residual).arg(0f32))?);
    }
    let (mut history, mut plan) = (Vec::new(), engine.plan(&batch)?);
    for step in 1..=steps {
        for &task in &tasks {
            plan.set_arg(task, "rate", rate(step))?;
        }
        // SAFETY: the range is the size of the plate.
        unsafe { plan.start()? };
        for Plate { current, next, .. } in plates.iter_mut() {
            plan.swap(&*current, &*next)?;
            std::mem::swap(current, next);
        }
        if step % 10 == 0 {
            let latest = engine.read_many(plates.iter().map(|plate| &plate.residual))?;
            for index in 0..plates.len() {
                history.extend(latest.get::<f32>(index)?);
            }
        }
    }
    engine.finish()?;
    Ok(history)
}
