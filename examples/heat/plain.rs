//! The loop in plain `ocl`: one kernel object a plate, nothing blocking, and one wait for all residuals.

use ocl::core::ArgVal;
use ocl::{Buffer, Kernel, Program, Queue};

use crate::common::Result;
use crate::problem::{GROUP, Plate, SIDE, rate};

/// Gives each plate's residual at every tenth step.
pub fn solve(queue: &Queue, program: &Program, plates: &mut [Plate<Buffer<f32>>], steps: usize) -> Result<Vec<f32>> {
    let mut kernels = Vec::new();
    for Plate { current, next, residual } in plates.iter() {
        let mut kernel = Kernel::builder();
        kernel.program(program).name("diffuse").queue(queue.clone());
        kernel.global_work_size([SIDE, SIDE]).local_work_size(GROUP);
        kernels.push(kernel.arg(current).arg(next).arg(residual).arg(0f32).build()?);
    }
    let (mut history, mut latest) = (Vec::new(), vec![0.0; plates.len()]);
    for step in 1..=steps {
        for (Plate { current, next, residual }, kernel) in plates.iter_mut().zip(&kernels) {
            residual.cmd().fill(0.0, None).enq()?;
            current.cmd().copy(next, None, None).enq()?;
            // SAFETY: the arguments have their parameters' types, and the range is the size of the plate.
            unsafe {
                // `set_arg` would check the type at each call, which takes far longer than setting it.
                kernel.set_arg_unchecked(0, ArgVal::mem(current))?;
                kernel.set_arg_unchecked(1, ArgVal::mem(next))?;
                kernel.set_arg_unchecked(3, ArgVal::scalar(&rate(step)))?;
                kernel.enq()?;
            }
            std::mem::swap(current, next);
        }
        if step % 10 == 0 {
            for (plate, value) in plates.iter().zip(latest.chunks_mut(1)) {
                // SAFETY: `latest` is not touched before the queue has finished.
                unsafe { plate.residual.read(value).block(false).enq()? };
            }
            queue.finish()?;
            history.extend(&latest);
        }
    }
    queue.finish()?;
    Ok(history)
}
