//! The built-in functions and types of the Khronos extensions.

use super::{kernel, unit};
use crate::source::{ParamKind, Uses};

#[test]
fn functions_have_their_uses() {
    let on_sub_group = Uses::SUB_GROUPS | Uses::ID;
    for (names, uses) in [
        ("dot_4x8packed_su_int dot_acc_sat_4x8packed_uu_uint dot_acc_sat bit_reverse bitfield_insert", Uses::empty()),
        ("convert_half4_rtz as_double2 vstorea_half8_rtn", Uses::empty()),
        ("atom_cmpxchg atomic_fetch_min_explicit", Uses::SIGNALS),
        ("clock_read_hilo_device __builtin_assume __builtin_expect", Uses::empty()),
        ("clock_read_work_group", Uses::BARRIER | Uses::GROUPS),
        ("work_group_reduce_mul work_group_scan_exclusive_logical_xor async_work_group_copy_fence", Uses::COLLECTIVE),
        ("sub_group_elect get_sub_group_lt_mask sub_group_ballot_find_msb sub_group_clustered_rotate", on_sub_group),
        ("sub_group_non_uniform_scan_inclusive_mul sub_group_clustered_reduce_logical_or", on_sub_group),
        ("read_imageh write_imageh", Uses::IMAGES),
    ] {
        for name in names.split(' ') {
            let found = kernel(&format!("kernel void k(void) {{ {name}(1); }}"));
            assert_eq!((found.uses, found.obstacle), (uses, None), "{name}");
        }
    }
    assert!(kernel("kernel void k(void) { work_group_reduce_mean(1); }").obstacle.is_some());
}

#[test]
fn functions_write_only_their_destinations() {
    for call in [
        "async_work_group_copy_2D2D(to, 0, from, 0, 4, 1, 1, 1, 1, 0)",
        "async_work_group_copy_3D3D(to, 0, from, 0, 4, 1, 1, 1, 1, 1, 1, 1, 0)",
        "atomic_store(to, atomic_load(from) + atomic_load_explicit(from, memory_order_relaxed))",
        "__builtin_memcpy(to, from, 4)",
    ] {
        let found = kernel(&format!("kernel void k(global int *to, global int *from) {{ {call}; }}"));
        let written =
            found.params.iter().map(|param| matches!(param.kind, ParamKind::Pointer { is_written: true, .. }));
        assert!(written.eq([true, false]), "{call}");
    }
}

#[test]
fn what_cannot_stitch_gives_its_reason_and_spares_other_kernels() {
    for (rest, reason) in [
        ("image2d_t i, sampler_t s) { read_imagef(i, s, (float2)0, 1.0f);", "mip levels"),
        ("write_only image2d_t i) { write_imagef(i, (int2)0, 1, (float4)0);", "mip levels"),
        ("image2d_t i) { get_image_num_mip_levels(i);", "mip levels"),
        ("read_only image2d_depth_t i) {", "depth or multi-sample"),
        ("image2d_array_msaa_t i) { read_imagef(i, (int4)0, 1);", "depth or multi-sample"),
        ("read_only pipe int p) { int x; read_pipe(p, &x);", "a pipe"),
        ("void) { create_user_event();", "device-side enqueue"),
    ] {
        let found = unit(&format!("kernel void k({rest} }} kernel void fine(int pipe) {{}}")).kernels;
        assert!(found[0].obstacle.as_ref().is_some_and(|found| found.contains(reason)), "{:?}", found[0].obstacle);
        assert_eq!(found[1].obstacle, None);
    }
}

#[test]
fn a_source_may_stand_in_for_a_missing_extension() {
    let found = unit("int sub_group_elect(void) { return !get_local_id(0); } kernel void k() { sub_group_elect(); }");
    assert!(!found.leaks() && !found.kernels[0].uses.is_cooperative());
    assert_eq!(found.kernels[0].obstacle, None);
}
