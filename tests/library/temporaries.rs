//! Buffers and images that only pass values between the tasks of a run.

use uberkernel::harness::{self, DifferenceKind, VerifyOptions};
use uberkernel::{
    Access, Arg, Batch, Buffer, ChannelType, Channels, Engine, ImageFormat, ImageKind, Kernel, Source, Strategy,
};

use crate::ADD;
use crate::support::{embedded_with, engine, kernels, run};

const REVERSE: &str = "kernel void reverse(global const int *from, global int *to, int k) {
    to[get_global_id(0)] = from[get_global_size(0) - 1 - get_global_id(0)] + k;
}";

fn named(engine: &Engine, name: &str, len: usize) -> Buffer<i32> {
    let temporary = engine.temporary(len).unwrap();
    temporary.set_name(name);
    temporary
}

/// Each step adds 1 on the way from one buffer to the next.
fn through(kernel: &Kernel, buffers: &[Buffer<i32>]) -> Batch {
    let mut batch = Batch::new();
    for pair in buffers.windows(2) {
        batch.push(kernel.task(pair[1].len()).arg(&pair[0]).arg(&pair[1]).arg(1)).unwrap();
    }
    batch
}

fn with_temporaries(engine: &Engine, count: usize, len: usize) -> Vec<Buffer<i32>> {
    let mut buffers = vec![engine.buffer_from(&(0..len as i32).collect::<Vec<_>>()).unwrap()];
    buffers.extend((0..count).map(|number| named(engine, &format!("t{number}"), len)));
    buffers.push(engine.buffer(len).unwrap());
    buffers
}

#[test]
fn those_within_a_chain_take_no_memory_and_every_strategy_agrees() {
    let (engine, _watchdog) = engine();
    let [add] = kernels(&engine, ADD, ["add"]);
    for strategy in [Strategy::Auto, Strategy::Stitched, Strategy::Separate, Strategy::Waves, Strategy::Queues] {
        let buffers = with_temporaries(&engine, 3, 5000);
        let mut plan = engine.plan_with(&through(&add, &buffers), strategy).unwrap();
        run(&mut plan);
        assert!(buffers[4].read().unwrap().into_iter().eq(4..5004));
        let chains = matches!(strategy, Strategy::Auto | Strategy::Stitched);
        assert_eq!(plan.unstored(), ["t0", "t1", "t2"][..if chains { 3 } else { 0 }]);
        assert_eq!(plan.explain().scratch_bytes == 0, chains);
    }
}

#[test]
fn with_chains_off_they_are_stored() {
    let (engine, _queue, _watchdog) = embedded_with(Engine::builder().chains(false), true);
    let ([add], buffers) = (kernels(&engine, ADD, ["add"]), with_temporaries(&engine, 1, 64));
    let mut plan = engine.plan(&through(&add, &buffers)).unwrap();
    run(&mut plan);
    assert!(buffers[2].read().unwrap().into_iter().eq(2..66));
    assert!(
        plan.unstored().is_empty() && plan.explain().to_string().contains("kernel fusion is off"),
        "{}",
        plan.explain()
    );
}

#[test]
fn stored_ones_share_memory_where_their_lives_do_not_overlap() {
    let (engine, _watchdog) = engine();
    let [reverse] = kernels(&engine, REVERSE, ["reverse"]);
    for len in [1024, 1 << 18] {
        let buffers = with_temporaries(&engine, 9, len);
        let mut plan = engine.plan(&through(&reverse, &buffers)).unwrap();
        run(&mut plan);
        assert!(buffers[10].read().unwrap().into_iter().eq(10..len as i32 + 10));
        assert_eq!((plan.unstored().len(), plan.explain().scratch_bytes), (0, 2 * 4 * len as u64));
    }
}

#[test]
fn many_chains_share_a_body_and_distinct_ones_are_bounded() {
    let (engine, _watchdog) = engine();
    let [add] = kernels(&engine, ADD, ["add"]);
    let unstored_and_bodies = |lengths: &mut dyn Iterator<Item = usize>| {
        let chains: Vec<_> = lengths.map(|count| with_temporaries(&engine, count, 64)).collect();
        let mut batch = Batch::new();
        for pair in chains.iter().flat_map(|buffers| buffers.windows(2)) {
            batch.push(add.task(64).arg(&pair[0]).arg(&pair[1]).arg(1)).unwrap();
        }
        let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
        run(&mut plan);
        assert!(chains.iter().all(|chain| chain[chain.len() - 1].read().unwrap()[0] == chain.len() as i32 - 1));
        (plan.unstored().len(), plan.sources().concat().matches("} uk_held").count())
    };
    assert_eq!(unstored_and_bodies(&mut std::iter::repeat_n(2, 100)), (200, 1));
    assert_eq!(unstored_and_bodies(&mut (1..=18)), ((1..=16).sum(), 16));
}

#[test]
fn a_product_keeps_its_rounding() {
    let code = "kernel void times(global const float *x, global float *y) { y[get_global_id(0)] = x[get_global_id(0)] * x[get_global_id(0)]; }
        kernel void plus(global const float *x, global float *y, float k) { y[get_global_id(0)] = x[get_global_id(0)] + k; }";
    let (engine, _watchdog) = engine();
    let values: Vec<f32> = (1..=4096).map(|step| 1.0 + step as f32 * f32::EPSILON).collect();
    let expected: Vec<f32> = values.iter().map(|x| x * x - 1.0).collect();
    assert!(values.iter().zip(&expected).any(|(x, rounded)| x.mul_add(*x, -1.0) != *rounded));
    for option in ["-cl-mad-enable", "-cl-fast-relaxed-math"] {
        let module = engine.register(Source::code(code).option(option)).unwrap();
        for (between, unstored) in [(engine.temporary::<f32>(4096).unwrap(), 1), (engine.buffer(4096).unwrap(), 0)] {
            let (x, y, mut batch) =
                (engine.buffer_from(&values).unwrap(), engine.buffer::<f32>(4096).unwrap(), Batch::new());
            batch.push(module.kernel("times").unwrap().task(4096).arg(&x).arg(&between)).unwrap();
            batch.push(module.kernel("plus").unwrap().task(4096).arg(&between).arg(&y).arg(-1f32)).unwrap();
            let mut plan = engine.plan(&batch).unwrap();
            run(&mut plan);
            assert_eq!(plan.unstored().len(), unstored);
            assert!(y.read().unwrap() == expected, "{option}");
        }
    }
}

#[test]
fn one_with_a_second_reader_or_an_overrun_is_stored() {
    let (engine, _watchdog) = engine();
    let [add, reverse] = kernels(&engine, &format!("{ADD}\n{REVERSE}"), ["add", "reverse"]);
    let (buffers, reversed) = (with_temporaries(&engine, 2, 1000), engine.buffer::<i32>(1000).unwrap());
    let mut batch = through(&add, &buffers);
    batch.push(reverse.task(1000).arg(&buffers[1]).arg(&reversed).arg(0)).unwrap();
    let mut plan = engine.plan(&batch).unwrap();
    run(&mut plan);
    assert_eq!(plan.unstored(), ["t1"]);
    assert!(reversed.read().unwrap().into_iter().eq((1..=1000).rev()));

    let mut buffers = with_temporaries(&engine, 3, 1024);
    buffers[1] = named(&engine, "short", 1000);
    let mut batch = Batch::new();
    buffers.windows(2).for_each(|pair| _ = batch.push(add.task(1024).arg(&pair[0]).arg(&pair[1]).arg(1)).unwrap());
    let mut plan = engine.plan(&batch).unwrap();
    run(&mut plan);
    assert!(buffers[4].read().unwrap().into_iter().eq(4..1028));
    assert_eq!((plan.unstored(), plan.explain().scratch_bytes), (vec!["t1".into(), "t2".into()], 4096));
    assert_eq!(engine.plan_with(&batch, Strategy::Separate).unwrap().explain().scratch_bytes, 3 * 4096);
}

#[test]
fn plans_with_temporaries_follow_changes() {
    let (engine, _watchdog) = engine();
    let [add] = kernels(&engine, ADD, ["add"]);
    for strategy in [Strategy::Stitched, Strategy::Separate] {
        let (buffers, mut batch) = (with_temporaries(&engine, 2, 300), Batch::new());
        let ids: Vec<_> = buffers
            .windows(2)
            .map(|pair| batch.push(add.task(300).arg(&pair[0]).arg(&pair[1]).arg(1)).unwrap())
            .collect();
        let mut plan = engine.plan_with(&batch, strategy).unwrap();
        let mut first_after = |change: &dyn Fn(&mut uberkernel::Plan) -> uberkernel::Result<()>,
                               buffer: &Buffer<i32>| {
            change(&mut plan).unwrap();
            run(&mut plan);
            buffer.read().unwrap()[0]
        };
        assert_eq!(first_after(&|plan| plan.set_arg(ids[1], "k", 10), &buffers[3]), 12);
        assert_eq!(first_after(&|plan| plan.swap(&buffers[0], &buffers[3]), &buffers[0]), 24);
        assert_eq!(first_after(&|plan| plan.swap(&buffers[1], &buffers[2]), &buffers[0]), 24);
        let kept = engine.buffer::<i32>(300).unwrap();
        assert_eq!(first_after(&|plan| plan.swap(&buffers[1], &kept), &kept), 23);
        assert_eq!(first_after(&|plan| plan.set_arg(ids[2], "k", 100), &buffers[0]), 123);
    }
}

#[test]
fn an_unstored_pixel_reads_as_a_stored_one_would() {
    // As floats, these bits are denormals, NaNs, a negative zero and ordinary numbers.
    let code = "constant sampler_t nearest = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
    #define AT (int2)(get_global_id(0), get_global_id(1))
    #define BITS (int4)(AT.x * 40 - 300 ^ AT.y << 28, AT.y << 28, get_image_dim(to) * 10)
    #define PAIR(T, suffix) \\
    kernel void paint_##suffix(write_only image2d_t to) { write_image##suffix(to, AT, as_##T(BITS)); } \\
    kernel void look_##suffix(read_only image2d_t from, global int4 *to, int dx) { \\
        if (AT.x < get_image_width(from)) to[AT.y * 16 + AT.x] = as_int4(read_image##suffix(from, nearest, AT + (int2)(dx, 0))); \\
    }
    PAIR(int4, i) PAIR(uint4, ui) PAIR(float4, f)";
    let (engine, _watchdog) = engine();
    let module = engine.register(Source::code(code)).unwrap();
    for (channels, channel_type, suffix, dx, is_unstored) in [
        (Channels::Rgba, ChannelType::Int8, "i", 0, true),
        (Channels::R, ChannelType::UInt16, "ui", 0, true),
        (Channels::R, ChannelType::Float, "f", 0, true),
        (Channels::Rgba, ChannelType::Int8, "i", 1, false),
        (Channels::Rgba, ChannelType::UnormInt8, "f", 0, false),
    ] {
        let format = ImageFormat::new(channels, channel_type);
        let image = engine.temporary_image(ImageKind::Image2d, format, &[16, 12]).unwrap();
        let [paint, look] = ["paint", "look"].map(|verb| module.kernel(&format!("{verb}_{suffix}")).unwrap());
        let (seen, mut batch) = (engine.buffer::<i32>(4 * 16 * 12).unwrap(), Batch::new());
        batch.push(paint.task([16, 12]).arg(&image)).unwrap();
        batch.push(look.task([16, 12]).arg(&image).arg(&seen).arg(dx)).unwrap();
        let [(fused, unstored), (apart, _)] = [Strategy::Stitched, Strategy::Separate].map(|strategy| {
            let mut plan = engine.plan_with(&batch, strategy).unwrap();
            run(&mut plan);
            (seen.read().unwrap(), plan.unstored().len())
        });
        assert_eq!(fused.iter().zip(&apart).find(|(fused, apart)| fused != apart), None, "{format:?}");
        assert_eq!(unstored, usize::from(is_unstored), "{format:?}");
    }
}

#[test]
fn an_access_means_the_same_wherever_it_stands() {
    let code = "#define I get_global_id(0)
    kernel void make(global float *t) { vstore4((float4){I, 1, 2, I + 3}, I, t); }
    kernel void use(global const float4 *t, global float4 *y) {
        y[I] = length((float4)t[I].y) + (float4)vload4(I, (global const float *)t) + convert_float4((float4)t[I].x > 0.5f);
        if (I % 2) return;else*(y + I) -=*(t + I);
    }";
    let (engine, _watchdog) = engine();
    let [make, use_it] = kernels(&engine, code, ["make", "use"]);
    let (between, y, mut batch) = (engine.temporary::<f32>(8).unwrap(), engine.buffer::<f32>(8).unwrap(), Batch::new());
    batch.push(make.task(2).arg(&between)).unwrap();
    batch.push(use_it.task(2).arg(&between).arg(&y)).unwrap();
    let mut plan = engine.plan(&batch).unwrap();
    run(&mut plan);
    let rounded: Vec<f32> = y.read().unwrap().into_iter().map(f32::round).collect();
    assert_eq!((rounded, plan.unstored().len()), (vec![2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 3.0, 5.0], 1));
}

#[test]
fn one_with_shared_access_shares_no_memory() {
    let (engine, _watchdog) = engine();
    let [reverse] = kernels(&engine, REVERSE, ["reverse"]);
    let (buffers, mut batch) = (with_temporaries(&engine, 4, 1 << 18), Batch::new());
    for pair in buffers.windows(2) {
        batch.push(reverse.task(1 << 18).arg(&pair[0]).arg(Arg::from(&pair[1]).access(Access::Shared)).arg(1)).unwrap();
    }
    assert_eq!(engine.plan(&batch).unwrap().explain().scratch_bytes, 4 << 20);
}

#[test]
fn the_host_cannot_reach_one() {
    let (engine, _watchdog) = engine();
    let format = ImageFormat::new(Channels::Rgba, ChannelType::Float);
    let (buffer, image) =
        (named(&engine, "t", 4), engine.temporary_image(ImageKind::Image2d, format, &[1, 1]).unwrap());
    let errors = [
        buffer.read().err(),
        buffer.slice(1..2).unwrap().write(&[1]).err(),
        engine.read_many([&buffer]).err(),
        engine.write_many([(&buffer, &[0; 4][..])]).err(),
        engine.pinned_write([&buffer]).err(),
        engine.export(&buffer).err(),
        engine.image_over(&buffer, format).err(),
        image.read::<f32>().err(),
        image.write(&[0f32; 4]).err(),
    ];
    assert!(
        errors.iter().all(|error| error.as_ref().is_some_and(|error| error.to_string().contains("temporary"))),
        "{errors:?}"
    );
}

#[test]
fn explain_names_the_buffers_that_could_be_temporary() {
    let (engine, _watchdog) = engine();
    let [add] = kernels(&engine, ADD, ["add"]);
    let buffers = ["in", "a", "half", "out"].map(|name| {
        let buffer = engine.buffer::<i32>(64).unwrap();
        buffer.set_name(name);
        buffer
    });
    let mut batch = through(&add, &buffers[..3]);
    batch.push(add.task(32).arg(&buffers[2]).arg(&buffers[3]).arg(0)).unwrap();
    assert_eq!(engine.plan(&batch).unwrap().explain().could_be_temporary, ["a"]);
}

#[test]
fn verify_leaves_them_out_and_reports_a_read_of_what_nothing_wrote() {
    let (engine, _watchdog) = engine();
    let [add] = kernels(&engine, ADD, ["add"]);
    let buffers = with_temporaries(&engine, 3, 64);
    let findings = |items: [usize; 4]| {
        let mut batch = Batch::new();
        for (pair, items) in buffers.windows(2).zip(items) {
            batch.push(add.task(items).arg(&pair[0]).arg(&pair[1]).arg(1)).unwrap();
        }
        // SAFETY: no range is longer than the buffers.
        let found = unsafe { harness::verify(&engine, &batch, &VerifyOptions::default()) }.unwrap().differences;
        found.into_iter().map(|difference| (difference.kind, difference.buffer, difference.task)).collect::<Vec<_>>()
    };
    assert_eq!(findings([64; 4]), []);
    assert_eq!(findings([64, 0, 64, 64]), [(DifferenceKind::Unwritten, "t1".into(), Some(2))]);
    assert_eq!(findings([64, 63, 64, 64]), [(DifferenceKind::Unwritten, "t1".into(), Some(2))]);
}
