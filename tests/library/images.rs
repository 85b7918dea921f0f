//! Images in shared launches, the caller's own among them.

use ocl::enums::{ImageChannelDataType, ImageChannelOrder, MemObjectType};
use uberkernel::{Batch, ChannelType, Channels, ImageFormat, ImageKind, ScalarType, Strategy};

use crate::support::{embedded, engine, kernels, run};

const FORMAT: ImageFormat = ImageFormat::new(Channels::Rgba, ChannelType::Int32);

#[test]
fn the_callers_images_and_samplers_share_launches_and_are_ordered() {
    let (engine, queue, _watchdog) = embedded(true);
    let code = "kernel void shift(read_only image2d_t from, write_only image2d_t to, sampler_t edges) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagei(to, at, read_imagei(from, edges, at + (int2)(1, 0)) + 100);
    }";
    let [shift] = kernels(&engine, code, ["shift"]);
    let sampler = ocl::Sampler::new(
        &queue.context(),
        false,
        ocl::enums::AddressingMode::ClampToEdge,
        ocl::enums::FilterMode::Nearest,
    )
    .unwrap();
    let (mut batch, mut results) = (Batch::new(), Vec::new());
    for picture in 0..3 {
        let pixels: Vec<i32> = (0..3).flat_map(|x| [10 * picture + x; 4]).collect();
        let builder = ocl::Image::<i32>::builder()
            .channel_order(ImageChannelOrder::Rgba)
            .channel_data_type(ImageChannelDataType::SignedInt32);
        let theirs = builder
            .image_type(MemObjectType::Image2d)
            .dims((3, 1))
            .copy_host_slice(&pixels)
            .queue(queue.clone())
            .build()
            .unwrap();
        let [middle, end] = [(); 2].map(|()| engine.image(ImageKind::Image2d, FORMAT, &[3, 1]).unwrap());
        batch.push(shift.task([3, 1]).arg(&theirs).arg(&middle).arg(&sampler)).unwrap();
        batch.push(shift.task([3, 1]).arg(&middle).arg(&end).arg(&sampler)).unwrap();
        results.push(end);
    }
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    run(&mut plan);
    assert_eq!(plan.launches(), 2, "an image read does not see a write of the same launch");
    (0..).zip(results).for_each(|(picture, end)| assert_eq!(end.read::<i32>().unwrap(), [10 * picture + 202; 12]));
}

#[test]
fn an_image_is_ordered_against_the_buffer_under_it() {
    let (engine, _watchdog) = engine();
    let [first] = kernels(
        &engine,
        "kernel void first(read_only image1d_buffer_t from, global int *to) { *to = read_imagei(from, 1).w; }",
        ["first"],
    );
    let (pixels, seen) = (engine.pixel_buffer(ScalarType::Int, 8).unwrap(), engine.buffer::<i32>(2).unwrap());
    let image = engine.image_over(&pixels, FORMAT).unwrap();
    let mut batch = Batch::new();
    for at in 0..2 {
        batch.push(engine.fill(&pixels, 5 + at as i32)).unwrap();
        batch.push(first.task(1).arg(&image).arg(seen.slice(at..=at).unwrap())).unwrap();
    }
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    run(&mut plan);
    assert_eq!((plan.launches(), seen.read().unwrap()), (4, vec![5, 6]));
}
