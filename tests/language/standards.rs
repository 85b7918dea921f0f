//! `-cl-std`, and what the later versions add.

use uberkernel::Source;

use crate::{case, check, on_device, optional_case, register};

const CODE: &str = "
kernel void version(global int *out) {
#if __OPENCL_C_VERSION__ >= 200
    int version = __OPENCL_C_VERSION__, *generic_or_private = &version;
    out[get_global_linear_id()] = *generic_or_private + 1000 * get_local_linear_id() + 10000 * get_enqueued_local_size(2);
#else
    out[get_global_id(0)] = 110;
#endif
}
#if __OPENCL_C_VERSION__ == 300 && defined(__opencl_c_work_group_collective_functions)
kernel void groups(global int *out) {
    const int id = get_global_id(0);
    out[id] = work_group_scan_inclusive_add(id) + 100 * work_group_broadcast(id, 1);
}
#endif
#if __OPENCL_C_VERSION__ == 300 && (defined(__opencl_c_subgroups) || defined(cl_khr_subgroups))
kernel void sub_groups(global int *out) {
    out[get_global_id(0)] = (sub_group_reduce_add(1) == get_sub_group_size()) + (get_sub_group_local_id() < 4);
}
#endif
";

#[test]
fn each_version_stitches_with_its_own_kind() {
    on_device(|engine| {
        let source = |code, version| Source::code(code).option(format!("-cl-std=CL{version}"));
        let [old, third] = ["1.1", "3.0"].map(|version| register(engine, source(CODE, version)));
        // A 3.0 driver need not accept 2.0.
        let second = engine
            .register(source("kernel void k(void) {}", "2.0"))
            .is_ok()
            .then(|| register(engine, source(CODE, "2.0")));
        let linear = |module, version| {
            let task = case(module, "version", |id| version + 1000 * (id % 2 + id / 4 * 2) + 20_000);
            task.in_three_dimensions().with(|task| task.offset([5, 6, 7]))
        };
        let mut cases = vec![case(&old, "version", |_| 110), linear(&third, 300)];
        cases.extend(second.as_ref().map(|second| linear(second, 200)));
        let versions = cases.len();
        assert_eq!(check(engine, cases), versions);

        let groups = optional_case(&third, "groups", |id| (id / 4 * 4..=id).sum::<i32>() + 100 * (id / 4 * 4 + 1));
        let keeps_layout = engine.device().platform.contains("Portable Computing Language");
        let sub_groups = optional_case(&third, "sub_groups", |_| 2)
            .map(|case| if keeps_layout { case } else { case.solo("sub-groups") });
        check(engine, groups.into_iter().chain(sub_groups));
    });
}
