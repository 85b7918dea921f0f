//! The built-in functions of the Khronos extensions, as far as the device has them.

use uberkernel::{Batch, ChannelType, Channels, ImageFormat, ImageKind, Source, Strategy, f16};

use crate::{case, check, on_device, optional_case, register};

const CODE: &str = r#"
#define ID ((int)get_global_id(0))
int work_group_reduce_mean(int x) { return x + ID; }
kernel void look_alike(global int *out) { out[ID] = work_group_reduce_mean(1); }
kernel void expects(global int *out) { __builtin_assume(get_local_id(0) < 4); out[ID] = __builtin_expect(ID, 0); }
#if defined(cl_khr_integer_dot_product) && defined(__opencl_c_integer_dot_product_input_4x8bit_packed)
kernel void dots(global int *out) { out[ID] = dot_acc_sat_4x8packed_uu_uint(0x0102u, ID * 0x0101u, 5u); }
#endif
#if defined(cl_khr_extended_bit_ops) && defined(__SPIR__)
kernel void bits(global int *out) { out[ID] = bitfield_extract_unsigned(bit_reverse((uint)ID), 29u, 3u); }
#endif
#ifdef __opencl_c_kernel_clock_scope_device
kernel void clocks(global int *out) { ulong start = clock_read_device(); out[ID] = clock_read_device() >= start; }
#endif
#ifdef cl_khr_subgroup_ballot
kernel void ballots(global int *out) { out[ID] = sub_group_ballot(1).x & 1; }
#endif
#ifdef cl_khr_depth_images
kernel void depth(global float *out, read_only image2d_depth_t image) { out[ID] = 0; }
#endif
#ifdef __opencl_c_pipes
kernel void piped(global int *out, read_only pipe int from) { int x; read_pipe(from, &x); out[ID] = x; }
#endif
"#;

#[test]
fn functions_that_the_device_has() {
    on_device(|engine| {
        let module = &register(engine, Source::code(CODE).option("-cl-std=CL3.0"));
        let keeps_layout = engine.device().platform.contains("Portable Computing Language");
        let optional = [
            optional_case(module, "dots", |id| 3 * id + 5),
            optional_case(module, "bits", |id| (id.reverse_bits() as u32 >> 29) as i32),
            optional_case(module, "clocks", |_| 1),
            optional_case(module, "ballots", |_| 1)
                .map(|case| if keeps_layout { case } else { case.solo("sub-groups") }),
        ];
        let always = [case(module, "look_alike", |id| id + 1), case(module, "expects", |id| id)];
        check(engine, always.into_iter().chain(optional.into_iter().flatten()));
    });
}

const HALF_IMAGES: &str = "
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void scale(read_only image2d_t from, write_only image2d_t to, float by) {
    const sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    int2 at = (int2)(get_global_id(0), 0);
    write_imageh(to, at, read_imageh(from, at) * (half)by + read_imageh(from, nearest, at));
}";

#[test]
fn half_images_stitch_wherever_they_compile() {
    on_device(|engine| {
        let module = match engine.register(Source::code(HALF_IMAGES)) {
            Ok(module) => module,
            Err(error) => {
                assert!(!engine.device().platform.contains("Intel"), "{error}");
                return assert!(matches!(error, uberkernel::Error::Compile(_)), "{error}");
            }
        };
        let scale = module.kernel("scale").unwrap();
        let format = ImageFormat::new(Channels::Rgba, ChannelType::Half);
        let pixels = |by: f32| -> Vec<f16> { (0..8u8).map(|value| f16::from_f32(f32::from(value) * by)).collect() };
        let [from, twice, thrice] = [(); 3].map(|()| engine.image(ImageKind::Image2d, format, &[2, 1]).unwrap());
        from.write(&pixels(1.0)).unwrap();
        let mut batch = Batch::new();
        batch.push(scale.task(2).arg(&from).arg(&twice).arg(1.0f32)).unwrap();
        batch.push(scale.task(2).arg(&from).arg(&thrice).arg(2.0f32)).unwrap();
        let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
        // SAFETY: each item touches one pixel of each image.
        unsafe { plan.run().unwrap() };
        assert_eq!(plan.launches(), 1, "{:?}", plan.solo());
        assert_eq!(twice.read::<f16>().unwrap(), pixels(2.0));
        assert_eq!(thrice.read::<f16>().unwrap(), pixels(3.0));
    });
}
