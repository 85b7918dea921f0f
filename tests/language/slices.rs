//! Slices off the device's base alignment, which a solo launch cannot bind as sub-buffers.

use uberkernel::{Arg, Batch, Source, Strategy};

use crate::{on_device, register};

const CODE: &str = "
typedef struct { int by; } step_size;
kernel __attribute__((reqd_work_group_size(4, 1, 1)))
void add(global int *to, const global int *from, constant int *extra, global int *none, step_size s, short more) {
    to[get_global_id(0)] += from[get_global_id(0)] + extra[0] + s.by + more + (none != 0);
}
kernel void reverse(global int *x) {
    local int tile[4];
    tile[get_local_id(0)] = x[get_local_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_local_id(0)] = tile[3 - get_local_id(0)];
}
#define add broken
#define step_size broken
#define short float
#define char long
";

#[test]
fn unaligned_slices_go_through_a_wrapper_or_a_copy() {
    on_device(|engine| {
        let module = register(engine, Source::code(CODE));
        let (add, reverse) = (module.kernel("add").unwrap(), module.kernel("reverse").unwrap());
        for strategy in [Strategy::Separate, Strategy::Stitched] {
            let x = engine.buffer_from(&Vec::from_iter(0..12i32)).unwrap();
            let extra = engine.buffer_from(&[0, 100]).unwrap().slice(1..).unwrap();
            let slice = |range| x.slice(range).unwrap();
            let mut batch = Batch::new();
            // `from` overlaps `to`, which only a wrapper can pass.
            for (to, from) in [(1..5, 1..6), (7..11, 7..12)] {
                let task = add.task(4).local(4).arg(slice(to)).arg(slice(from)).arg(&extra).arg(Arg::null());
                batch.push(task.arg(Arg::bytes(&20i32.to_ne_bytes())).arg(3i16)).unwrap();
            }
            for range in [2..6, 7..11] {
                batch.push(reverse.task(4).local(4).arg(slice(range))).unwrap();
            }
            let mut plan = engine.plan_with(&batch, strategy).unwrap();
            // SAFETY: each slice has an element for each item.
            unsafe { plan.run().unwrap() };
            assert_eq!(x.read().unwrap(), [0, 125, 5, 131, 129, 127, 6, 143, 141, 139, 137, 11], "{strategy}");
            assert_eq!(plan.solo().len(), if strategy == Strategy::Separate { 4 } else { 0 });
        }
    });
}
