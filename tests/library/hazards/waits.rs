//! Work-groups and work-items that talk to each other through memory.

use uberkernel::{Batch, Strategy};

use super::after_every_run;
use crate::support::{engine, kernels, run};

const CODE: &str = "
kernel void meet(volatile global int *x, volatile global int *gate) {
    if (get_local_id(0) == 0) {
        x[get_group_id(0)] = 1 + get_group_id(0);
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        atomic_inc(gate);
        while (atomic_or(gate, 0) < get_num_groups(0)) {}
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    x[2 + get_global_id(0)] = x[0] + x[1];
}
kernel void scan(global int *sums, volatile global int *totals) {
    int group = get_group_id(0), before = 0;
    if (group > 0) do before = totals[group - 1]; while (before == 0);
    totals[group] = sums[group] = before + group + 1;
}
kernel void triple(volatile global uint *x) {
    uint seen;
    do seen = *x; while (atomic_cmpxchg(x, seen, 3 * seen) != seen);
}
kernel void lead(global int *to, volatile global int *box) {
    if (get_local_id(0) == 0) box[get_group_id(0)] = 1 + get_global_id(0);
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    to[get_global_id(0)] = box[get_group_id(0)];
}";

#[test]
fn groups_that_wait_for_each_other_have_the_device_to_themselves() {
    let (engine, _watchdog) = engine();
    let [meet, scan] = kernels(&engine, CODE, ["meet", "scan"]);
    let (mut batch, mut outputs) = (Batch::new(), Vec::new());
    for _ in 0..3 {
        let [x, gate, sums, totals] = [18, 1, 2, 2].map(|len| engine.buffer::<i32>(len).unwrap());
        for task in [meet.task(16).local(8).arg(&x).arg(&gate), scan.task(2).local(1).arg(&sums).arg(&totals)] {
            batch.push(engine.fill(&gate, 0)).unwrap();
            batch.push(engine.fill(&totals, 0)).unwrap();
            batch.push(task).unwrap();
        }
        outputs.push((x, sums));
    }
    after_every_run(&engine, &batch, |_| {
        for (x, sums) in &outputs {
            assert_eq!((&x.read().unwrap()[2..], &sums.read().unwrap()[..]), (&[3; 16][..], &[1, 3][..]));
        }
    });
    let solo = engine.plan_with(&batch, Strategy::Stitched).unwrap().solo();
    assert!(solo.len() == 6 && solo.iter().all(|task| task.reason.contains("wait for another work-group")), "{solo:?}");
}

#[test]
fn a_compare_and_swap_that_tries_again_is_stitched() {
    let (engine, _watchdog) = engine();
    let [triple] = kernels(&engine, CODE, ["triple"]);
    let (buffers, mut batch) = ([(); 4].map(|()| engine.buffer_from(&[1u32]).unwrap()), Batch::new());
    buffers.iter().for_each(|x| _ = batch.push(triple.task(1000).arg(x)).unwrap());
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    run(&mut plan);
    assert_eq!((plan.launches(), plan.solo().len()), (1, 0));
    buffers.iter().for_each(|x| assert_eq!(x.read().unwrap(), [3u32.wrapping_pow(1000)]));
}

#[test]
fn items_in_lockstep_keep_their_groups() {
    let (engine, _watchdog) = engine();
    let [lead] = kernels(&engine, CODE, ["lead"]);
    let (outputs, mut batch) = ([(); 8].map(|()| engine.buffer::<i32>(2400).unwrap()), Batch::new());
    for to in &outputs {
        let boxes = engine.buffer::<i32>(100).unwrap();
        batch.push(engine.fill(&boxes, 0)).unwrap();
        batch.push(lead.task(2400).local(24).arg(to).arg(&boxes)).unwrap();
    }
    after_every_run(&engine, &batch, |plan| {
        let is_right =
            |to: &uberkernel::Buffer<i32>| to.read().unwrap().into_iter().eq((0..2400).map(|i| 1 + i / 24 * 24));
        assert!(outputs.iter().all(is_right), "{}", plan.explain());
    });
    assert!(engine.plan_with(&batch, Strategy::Stitched).unwrap().solo().is_empty());
}
