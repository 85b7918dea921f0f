//! Embeds the library: 100 small `axpy` tasks in one launch, run twice with a changed scalar.

use uberkernel::{Batch, Engine, Source};

const AXPY: &str = "kernel void axpy(global const T *x, global T *y, T a) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}";

fn main() -> uberkernel::Result<()> {
    let engine = Engine::new()?;
    let axpy = engine.register(Source::code(AXPY).name("blas").define("T", "float"))?.kernel("axpy")?;
    let x = engine.buffer_from(&[1f32; 1000])?;
    let ys = (0..100).map(|_| engine.buffer::<f32>(1000)).collect::<Result<Vec<_>, _>>()?;

    let mut batch = Batch::new();
    let tasks = ys.iter().map(|y| batch.push(axpy.task(1000).arg(&x).arg(y).arg(2.5f32)));
    let tasks = tasks.collect::<Result<Vec<_>, _>>()?;
    let mut plan = engine.plan(&batch)?;
    // SAFETY: each task has one item for each element of its buffers.
    unsafe { plan.run()? };

    plan.set_arg(tasks[0], "a", 3f32)?;
    // SAFETY: as above.
    unsafe { plan.start()? };

    let (first, last) = (ys[0].read()?[0], ys[99].read()?[0]);
    println!("{} tasks in {} launch on {}: {first} and {last}", batch.len(), plan.launches(), engine.device().name);
    assert_eq!((first, last), (5.5, 5.0));
    Ok(())
}
