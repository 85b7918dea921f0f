//! Addresses that are kept in a buffer.

use uberkernel::{Batch, Strategy};

use super::after_every_run;
use crate::support::{engine, kernels, run};

const CODE: &str = "
kernel void keep(global ulong *kept, global int *x) { *kept = (ulong)x; }
kernel void turn(global int *to, global const int *from) { to[get_global_id(0)] = from[7 - get_global_id(0)] + 1; }
kernel void load(global int *to, global const ulong *kept) { to[get_global_id(0)] = ((global int *)*kept)[get_global_id(0)]; }
kernel void raise(global const ulong *kept) { ((global int *)*kept)[get_global_id(0)] += 10; }
kernel void look_up(global int *to, constant int *table) { to[get_global_id(0)] = table[get_global_id(0)]; }";

#[test]
fn a_task_that_follows_one_is_in_order_with_all_others() {
    let (engine, _watchdog) = engine();
    let [keep, turn, load] = kernels(&engine, CODE, ["keep", "turn", "load"]);
    let [zeros, a, b, early, late] = [(); 5].map(|()| engine.buffer::<i32>(8).unwrap());
    // No task names `x` once `other` is in use, so the two could share their memory.
    let [x, other] = [(); 2].map(|()| engine.temporary::<i32>(8).unwrap());
    let (kept, mut batch) = (engine.buffer::<u64>(1).unwrap(), Batch::new());
    batch.push(keep.task(1).arg(&kept).arg(&x)).unwrap();
    for (to, from) in [(&a, &zeros), (&b, &a), (&x, &b)] {
        batch.push(turn.task(8).arg(to).arg(from)).unwrap();
    }
    batch.push(load.task(8).arg(&early).arg(&kept)).unwrap();
    for (to, from) in [(&x, &early), (&a, &x), (&other, &a), (&b, &other)] {
        batch.push(turn.task(8).arg(to).arg(from)).unwrap();
    }
    batch.push(load.task(8).arg(&late).arg(&kept)).unwrap();
    after_every_run(&engine, &batch, |plan| {
        assert_eq!([early.read().unwrap(), late.read().unwrap()], [[3; 8], [4; 8]], "{}", plan.explain());
    });
    let explanation = engine.plan_with(&batch, Strategy::Stitched).unwrap().explain().to_string();
    assert!(explanation.contains("pointer from memory"), "{explanation}");
}

#[test]
fn a_write_through_one_reaches_another_plan_s_constants() {
    let (engine, _watchdog) = engine();
    let [keep, raise, look_up] = kernels(&engine, CODE, ["keep", "raise", "look_up"]);
    let ([table, seen], kept) = ([(); 2].map(|()| engine.buffer::<i32>(8).unwrap()), engine.buffer::<u64>(1).unwrap());
    let tasks = [keep.task(1).arg(&kept).arg(&table), raise.task(8).arg(&kept), look_up.task(8).arg(&seen).arg(&table)];
    let [mut keeping, mut raising, mut reading] = tasks.map(|task| {
        let mut batch = Batch::new();
        batch.push(task).unwrap();
        engine.plan_with(&batch, Strategy::Stitched).unwrap()
    });
    run(&mut keeping);
    for expected in [10, 20] {
        run(&mut raising);
        run(&mut reading);
        assert_eq!(seen.read().unwrap(), [expected; 8]);
    }
}
