//! The engine inside an `ocl` program, against that program's plain loops: on its own buffers, and with transfers.

#[path = "../examples/common/mod.rs"]
mod common;
mod support;

use std::process::ExitCode;

use common::{Result, expect_equal, noise};
use support::{Row, medians_us};
use uberkernel::{Arg, Batch, Engine, Plan, Source};

const TASKS: usize = 256;
/// 4 KiB of floats.
const ITEMS: usize = 1024;

const KERNELS: &str = "
kernel void in_place(global float *y) {
    size_t i = get_global_id(0);
    y[i] = fma(0.5f, y[i], 1.0f);
}

kernel void across(global const float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] = fma(0.5f, x[i], 1.0f);
}";

const COLUMNS: &[&str] = &["256 tasks", "launches", "µs", "best plain loop", "its µs", "plain / ours"];

const ROWS: &[(&str, Row)] = &[
    ("each on one of the caller's buffers", |engine| in_place(engine, &ocl_buffers(engine)?)),
    ("each on one of the engine's buffers", |engine| in_place(engine, &engine_buffers(engine)?)),
    ("transfers of 4 KiB up and down, on the caller's buffers", |engine| {
        transfers(engine, &ocl_buffers(engine)?, &ocl_buffers(engine)?, Host::Ordinary)
    }),
    ("transfers of 4 KiB up and down, on the engine's buffers", |engine| {
        transfers(engine, &engine_buffers(engine)?, &engine_buffers(engine)?, Host::Ordinary)
    }),
    ("the same transfers, filled and read in place", |engine| {
        transfers(engine, &engine_buffers(engine)?, &engine_buffers(engine)?, Host::Pinned)
    }),
];

fn main() -> ExitCode {
    support::main("embedding --bench [PART OF A ROW'S NAME]...", |engine, filters| {
        support::print_table(engine, COLUMNS, ROWS, &filters)
    })
}

fn ocl_buffers(engine: &Engine) -> Result<Vec<ocl::Buffer<f32>>> {
    let queue = engine.queue()?;
    (0..TASKS).map(|_| Ok(ocl::Buffer::builder().queue(queue.clone()).len(ITEMS).build()?)).collect()
}

fn engine_buffers(engine: &Engine) -> Result<Vec<uberkernel::Buffer<f32>>> {
    (0..TASKS).map(|_| Ok(engine.buffer(ITEMS)?)).collect()
}

/// One kernel object a task with its arguments already set, so that a plain loop only enqueues.
fn plain_kernels(queue: &ocl::Queue, name: &str, arguments: &[&[ocl::Buffer<f32>]]) -> Result<Vec<ocl::Kernel>> {
    let program = ocl::Program::builder().src(KERNELS).devices(queue.device()).build(&queue.context())?;
    let kernel = |task: usize| {
        let mut kernel = ocl::Kernel::builder();
        kernel.program(&program).name(name).queue(queue.clone()).global_work_size(ITEMS).local_work_size(256);
        Ok(arguments.iter().fold(&mut kernel, |kernel, buffers| kernel.arg(&buffers[task])).build()?)
    };
    (0..TASKS).map(kernel).collect()
}

fn launch_each(kernels: &[ocl::Kernel]) -> Result {
    // SAFETY: each kernel has one item for each element of its buffers.
    Ok(kernels.iter().try_for_each(|kernel| unsafe { kernel.enq() })?)
}

fn plan<'a, B>(engine: &Engine, name: &str, arguments: &[&'a [B]]) -> Result<Plan>
where
    &'a B: Into<Arg>,
{
    let (kernel, mut batch) = (engine.register(Source::code(KERNELS))?.kernel(name)?, Batch::new());
    for task in 0..TASKS {
        batch.push(arguments.iter().fold(kernel.task(ITEMS), |partial, buffers| partial.arg(&buffers[task])))?;
    }
    Ok(engine.plan(&batch)?)
}

fn check(what: &str, input: &[f32], output: &[f32]) -> Result {
    expect_equal(what, output, &input.iter().map(|x| x.mul_add(0.5, 1.0)).collect::<Vec<_>>())
}

fn cells(plan: &Plan, ours_us: f64, (plain, plain_us): (&str, f64)) -> String {
    format!("{} | {ours_us:.1} | {plain} | {plain_us:.1} | {:.2}", plan.launches(), plain_us / ours_us)
}

fn unpack<'a, B>(engine: &Engine, buffers: &'a [B], output: &mut [f32]) -> Result
where
    &'a B: Into<uberkernel::Region>,
{
    let packed = engine.read_many(buffers)?;
    for (task, output) in output.chunks_mut(ITEMS).enumerate() {
        output.copy_from_slice(packed.get(task)?);
    }
    Ok(())
}

fn in_place<'a, B>(engine: &Engine, ys: &'a [B]) -> Result<String>
where
    &'a B: Into<Arg> + Into<uberkernel::Region>,
{
    let (queue, plain_ys) = (engine.queue()?, ocl_buffers(engine)?);
    let kernels = plain_kernels(&queue, "in_place", &[&plain_ys])?;
    let mut plain = || launch_each(&kernels).and_then(|()| Ok(queue.finish()?));
    let mut plan = plan::<B>(engine, "in_place", &[ys])?;
    // SAFETY: each task has one item for each element of its buffer.
    let mut ours = || unsafe { plan.run() }.map_err(Into::into);

    let (input, mut output) = (noise(1, TASKS * ITEMS), vec![0.0; TASKS * ITEMS]);
    engine.write_many(ys.iter().zip(input.chunks(ITEMS)))?;
    ours()?;
    unpack::<B>(engine, ys, &mut output)?;
    check("our output", &input, &output)?;
    engine.write_many(plain_ys.iter().zip(input.chunks(ITEMS)))?;
    plain()?;
    unpack::<ocl::Buffer<f32>>(engine, &plain_ys, &mut output)?;
    check("the plain loop's output", &input, &output)?;

    let [ours_us, plain_us] = medians_us([&mut ours, &mut plain])?;
    Ok(cells(&plan, ours_us, ("in-order", plain_us)))
}

/// Where our values start and end.
#[derive(Clone, Copy, PartialEq)]
enum Host {
    Ordinary,
    Pinned,
}

/// The plain loop is also tried with its data already in pinned memory.
fn transfers<'a, B>(engine: &Engine, xs: &'a [B], ys: &'a [B], host: Host) -> Result<String>
where
    &'a B: Into<Arg> + Into<uberkernel::Region>,
{
    let (queue, plain_xs, plain_ys) = (engine.queue()?, ocl_buffers(engine)?, ocl_buffers(engine)?);
    let kernels = plain_kernels(&queue, "across", &[&plain_xs, &plain_ys])?;
    let plain = |input: &[f32], output: &mut [f32]| -> Result {
        for (x, input) in plain_xs.iter().zip(input.chunks(ITEMS)) {
            // SAFETY: the input is borrowed until the queue has finished.
            unsafe { x.write(input).block(false).enq()? };
        }
        launch_each(&kernels)?;
        for (y, output) in plain_ys.iter().zip(output.chunks_mut(ITEMS)) {
            // SAFETY: so is the output.
            unsafe { y.read(output).block(false).enq()? };
        }
        Ok(queue.finish()?)
    };
    let input = noise(1, TASKS * ITEMS);
    let [mut output, mut pageable_output] = [(); 2].map(|()| vec![0.0; input.len()]);
    let flags = ocl::MemFlags::new().read_write().alloc_host_ptr();
    let staging = ocl::Buffer::<f32>::builder().queue(queue.clone()).flags(flags).len(2 * input.len()).build()?;
    // SAFETY: this is the buffer's only mapping, and no kernel uses it.
    let mut pinned = unsafe { staging.map().flags(ocl::MapFlags::new().read().write()).enq()? };
    pinned.fill(0.0);
    let (pinned_input, pinned_output) = pinned.split_at_mut(input.len());
    pinned_input.copy_from_slice(&input);

    let mut plan = plan::<B>(engine, "across", &[xs, ys])?;
    let (mut up, mut down) = (engine.pinned_write(xs)?, engine.pinned_read(ys)?);
    for (task, input) in input.chunks(ITEMS).enumerate() {
        up.get_mut(task)?.copy_from_slice(input);
    }
    let mut ours = || {
        if host == Host::Pinned {
            up.start()?;
            // SAFETY: each task has one item for each element of its buffers.
            unsafe { plan.start()? };
            down.start()?;
            return Ok(down.wait().map(drop)?);
        }
        let _ = engine.enqueue_write_many(xs.iter().zip(input.chunks(ITEMS)), &[])?;
        // SAFETY: each task has one item for each element of its buffers.
        unsafe { plan.start()? };
        unpack::<B>(engine, ys, &mut output)
    };
    let mut pageable = || plain(&input, &mut pageable_output);
    let [ours_us, pageable_us, pinned_us] =
        medians_us([&mut ours, &mut pageable, &mut || plain(pinned_input, pinned_output)])?;
    if host == Host::Pinned {
        for (task, output) in output.chunks_mut(ITEMS).enumerate() {
            output.copy_from_slice(down.wait()?.get(task)?);
        }
    }
    check("our output", &input, &output)?;
    check("the plain loop's output", &input, &pageable_output)?;
    check("the pinned loop's output", &input, pinned_output)?;
    let best = if pinned_us < pageable_us { ("pinned memory", pinned_us) } else { ("pageable memory", pageable_us) };
    Ok(cells(&plan, ours_us, best))
}
