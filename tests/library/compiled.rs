//! Compiled loops, where a step is not like the others that share its code.

use uberkernel::{Arg, Batch, Buffer, ChannelType, Channels, Engine, ImageFormat, ImageKind, Strategy};

use crate::support::{engine, kernels, run};

const N: usize = 1 << 16;

/// Gives the plan's waits for other work-groups.
fn compare(engine: &Engine, record: impl Fn(&mut Batch, &[Buffer<f32>; 3])) -> usize {
    let [(found, compiled), (expected, _)] = [Strategy::Compiled, Strategy::Separate].map(|strategy| {
        let values = |salt| Vec::from_iter((0..N).map(|at| (at * salt % 1001) as f32 / 7.0));
        let (mut batch, buffers) = (Batch::new(), [3, 5, 11].map(|salt| engine.buffer_from(&values(salt)).unwrap()));
        record(&mut batch, &buffers);
        let mut plan = engine.plan_with(&batch, strategy).unwrap();
        run(&mut plan);
        (buffers.map(|buffer| buffer.read().unwrap()), plan.explain().launches.remove(0).compiled)
    });
    assert!(found == expected);
    compiled
        .map(|compiled| if compiled.workers > 1 { compiled.full_waits + compiled.partial_waits } else { 1 })
        .unwrap()
}

#[test]
fn a_buffer_in_the_place_of_a_null_pointer_has_that_parameter_s_indices() {
    let (engine, _watchdog) = engine();
    let code = "kernel void pick(global const float *own, global const float *far, global float *to) {
        int i = get_global_id(0);
        if (own) to[i] = own[i] + 1;
        if (far) to[i] = far[get_global_size(0) - 1 - i] + 1;
    }";
    let [pick] = kernels(&engine, code, ["pick"]);
    let waits = compare(&engine, |batch, [x, y, z]| {
        batch.push(pick.task(N).arg(x).arg(Arg::null()).arg(y)).unwrap();
        batch.push(pick.task(N).arg(z).arg(Arg::null()).arg(x)).unwrap();
        batch.push(pick.task(N).arg(Arg::null()).arg(x).arg(y)).unwrap();
    });
    assert!(waits > 0);
}

#[test]
fn an_index_follows_the_size_of_each_task_s_image() {
    let (engine, _watchdog) = engine();
    let code = "kernel void ahead(global const float *from, global float *to, read_only image2d_t image) {
        int i = get_global_id(0);
        to[i] = from[min(i + 5000 * (get_image_width(image) - 1), (int)get_global_size(0) - 1)] + 1;
    }";
    let [ahead] = kernels(&engine, code, ["ahead"]);
    let image =
        |width| engine.image(ImageKind::Image2d, ImageFormat::new(Channels::Rgba, ChannelType::UInt32), &[width, 1]);
    let waits = compare(&engine, |batch, [x, y, z]| {
        for (from, to, width) in [(x, y, 1), (y, z, 1), (z, x, 9)] {
            batch.push(ahead.task(N).arg(from).arg(to).arg(&image(width).unwrap())).unwrap();
        }
    });
    assert!(waits > 0);
}

#[test]
fn floats_that_come_from_the_range_are_rounded_as_the_device_does() {
    let (engine, _watchdog) = engine();
    let code = "kernel void scaled(global float *x) { x[get_global_id(0)] = 0.1f * get_global_size(0) - x[get_global_id(0)]; }";
    let [scaled] = kernels(&engine, code, ["scaled"]);
    compare(&engine, |batch, [x, ..]| (0..3).for_each(|_| _ = batch.push(scaled.task(1003).arg(x)).unwrap()));
}
