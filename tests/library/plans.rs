//! What is planned, and changes to a plan between runs.

use uberkernel::{Access, Arg, Batch, Strategy};

use crate::ADD;
use crate::support::{embedded, engine, kernels, run, waits};

#[test]
fn changes_while_runs_are_in_flight_apply_from_the_next_run() {
    let (engine, _watchdog) = engine();
    let [add] = kernels(&engine, ADD, ["add"]);
    // The table is an argument with 2 tasks, and a buffer with 200.
    for tasks in [2, 200] {
        let sums = engine.buffer::<i32>(tasks).unwrap();
        let mut batch = Batch::new();
        let ids: Vec<_> = (0..tasks)
            .map(|at| sums.slice(at..=at).unwrap())
            .map(|sum| batch.push(add.task(1).arg(&sum).arg(&sum).arg(0)).unwrap())
            .collect();
        let mut plan = engine.plan(&batch).unwrap();
        for k in 1..=50 {
            plan.set_arg(ids[tasks - 1], "k", k).unwrap();
            plan.set_arg(ids[0], "k", -k).unwrap();
            plan.set_range(ids[0], (k % 2) as usize).unwrap();
            // SAFETY: each task touches its one element.
            unsafe { plan.start() }.unwrap();
        }
        let values = sums.read().unwrap();
        assert_eq!((values[0], values[tasks - 1]), (-625, 1275));
    }
}

#[test]
fn a_new_buffer_argument_has_its_dependencies_checked() {
    let (engine, _watchdog) = engine();
    let [add] = kernels(&engine, ADD, ["add"]);
    let [zeros, middle, end] = [(); 3].map(|()| engine.buffer::<i32>(20_000).unwrap());
    middle.set_name("middle");
    let mut batch = Batch::new();
    batch.push(add.task(20_000).arg(&zeros).arg(&middle).arg(1)).unwrap();
    let second = batch.push(add.task(20_000).arg(&zeros).arg(&end).arg(10)).unwrap();
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    assert_eq!(waits(&plan), 0);
    plan.set_arg(second, "from", &middle).unwrap();
    drop((batch, zeros, middle));
    run(&mut plan);
    assert_eq!((waits(&plan), end.read().unwrap()), (1, vec![11; 20_000]));
    let explanation = plan.explain().to_string();
    assert!(
        explanation.contains("waits for task 0 because of `middle`: task 0 may write it through `to`"),
        "{explanation}"
    );
}

#[test]
fn access_promises_lift_waits_but_shared_tasks_still_precede_a_reader() {
    let (engine, _watchdog) = engine();
    let code =
        "kernel void count(global int *opaque, global int *sum) { atomic_add(sum, *(global int *)(size_t)opaque); }";
    let [count] = kernels(&engine, code, ["count"]);
    let (one, sum, copy) =
        (engine.buffer_from(&[1]).unwrap(), engine.buffer::<i32>(1).unwrap(), engine.buffer::<i32>(1).unwrap());
    let waiting = |read: Option<Access>, shared: Option<Access>| {
        let promised = |arg: Arg, access: Option<Access>| access.map_or(arg.clone(), |access| arg.access(access));
        let mut batch = Batch::new();
        for _ in 0..3 {
            batch
                .push(count.task(20_000).arg(promised((&one).into(), read)).arg(promised((&sum).into(), shared)))
                .unwrap();
        }
        batch.push(count.task(1).arg(&sum).arg(&copy)).unwrap();
        let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
        engine.write_many([(&sum, &[0][..]), (&copy, &[0][..])]).unwrap();
        run(&mut plan);
        assert_eq!(copy.read().unwrap(), [60_000]);
        assert!(plan.explain().warnings[0].contains("never reads its id"));
        waits(&plan)
    };
    assert_eq!(
        [
            waiting(None, Some(Access::Shared)),
            waiting(Some(Access::Read), None),
            waiting(Some(Access::Read), Some(Access::Shared))
        ],
        [3, 3, 1]
    );
}

#[test]
fn constant_arguments_follow_every_kind_of_write() {
    let (engine, _watchdog) = engine();
    let [peek] = kernels(&engine, "kernel void peek(constant int *from, global int *to) { *to = *from; }", ["peek"]);
    let (source, seen) = (engine.buffer_from(&[1]).unwrap(), engine.buffer::<i32>(2).unwrap());
    let (mut writes, mut reads) = (Batch::new(), Batch::new());
    writes.push(engine.fill(&source, 3)).unwrap();
    let mut writer = engine.plan(&writes).unwrap();
    reads.push(peek.task(1).arg(&source).arg(seen.slice(..1).unwrap())).unwrap();
    let mut reader = engine.plan_with(&reads, Strategy::Stitched).unwrap();
    let mut peek_now = || (run(&mut reader), seen.read().unwrap()[0]).1;
    assert_eq!(peek_now(), 1);
    source.write(&[2]).unwrap();
    assert_eq!(peek_now(), 2);
    run(&mut writer);
    assert_eq!(peek_now(), 3);
    engine.write_many([(&source, &[4][..])]).unwrap();
    assert_eq!(peek_now(), 4);
    engine.export(&source).unwrap().write(&[5][..]).enq().unwrap();
    assert_eq!(peek_now(), 5);
    reads.push(engine.fill(&source, 6)).unwrap();
    reads.push(peek.task(1).arg(&source).arg(seen.slice(1..).unwrap())).unwrap();
    run(&mut engine.plan_with(&reads, Strategy::Stitched).unwrap());
    assert_eq!(seen.read().unwrap(), [5, 6]);
}

#[test]
fn a_full_constant_arena_means_one_more_launch() {
    let (engine, _watchdog) = engine();
    let [peek] = kernels(&engine, "kernel void peek(constant int *from, global int *to) { *to = *from; }", ["peek"]);
    let (len, seen) = (engine.device().constant_memory as usize / 4 / 3, engine.buffer::<i32>(4).unwrap());
    let mut batch = Batch::new();
    for at in 0..4 {
        batch
            .push(
                peek.task(1)
                    .arg(engine.buffer_from(&vec![at as i32 + 1; len + 64]).unwrap())
                    .arg(seen.slice(at..=at).unwrap()),
            )
            .unwrap();
    }
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    run(&mut plan);
    assert_eq!((plan.launches(), plan.solo().len(), seen.read().unwrap()), (2, 0, vec![1, 2, 3, 4]));
}

#[test]
fn pipelines_of_sixteen_steps_are_one_launch() {
    let (engine, _watchdog) = engine();
    let code = "kernel void mix(global const uint *restrict from, global uint *restrict to) {
        size_t i = get_global_id(0);
        to[i] = from[(i * 7 + 1) % 1024] * 3 + from[1023 - i];
    }";
    let [mix] = kernels(&engine, code, ["mix"]);
    // The race detector is too slow for all of them.
    let pipelines = if engine.device().name.contains("Oclgrind") { 2 } else { 256 };
    let (mut batch, mut results) = (Batch::new(), Vec::new());
    for pipeline in 0..pipelines {
        let mut values: Vec<u32> = (0..1024).map(|i| i * i + pipeline).collect();
        let buffers = [engine.buffer_from(&values).unwrap(), engine.buffer(1024).unwrap()];
        for step in 0..16 {
            batch.push(mix.task(1024).arg(&buffers[step % 2]).arg(&buffers[1 - step % 2])).unwrap();
            values =
                (0..1024).map(|i| values[(i * 7 + 1) % 1024].wrapping_mul(3).wrapping_add(values[1023 - i])).collect();
        }
        results.push((buffers[0].clone(), values));
    }
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    run(&mut plan);
    assert_eq!(plan.launches(), 1);
    results.iter().for_each(|(buffer, expected)| assert_eq!(&buffer.read().unwrap(), expected));
}

#[test]
fn a_large_private_array_does_not_meet_a_large_group() {
    let (engine, _watchdog) = engine();
    let code = "kernel void deep(global int *out) {
            int stack[16384];
            for (int i = 0; i < 16384; i++) stack[i] = i + get_global_id(0);
            out[get_global_id(0)] = stack[out[get_global_id(0)] + 16383];
        }
        kernel void wide(global int *out) { barrier(CLK_LOCAL_MEM_FENCE); out[get_global_id(0)] = get_local_id(0); }";
    let [deep, wide] = kernels(&engine, code, ["deep", "wide"]);
    let (a, b) = (engine.buffer::<i32>(256).unwrap(), engine.buffer::<i32>(256).unwrap());
    let mut batch = Batch::new();
    batch.push(deep.task(256).arg(&a)).unwrap();
    batch.push(wide.task(256).local(256).arg(&b)).unwrap();
    run(&mut engine.plan_with(&batch, Strategy::Stitched).unwrap());
    assert_eq!((a.read().unwrap(), b.read().unwrap()), ((16383..16639).collect(), (0..256).collect()));
}

#[test]
fn a_batch_recorded_anew_shares_a_schedule_only_with_its_own_shape() {
    let (engine, _watchdog) = engine();
    let [add] = kernels(&engine, ADD, ["add"]);
    for (round, second_input) in [0, 0, 1, 0, 1, 1].into_iter().enumerate() {
        let buffers = [(); 3].map(|()| engine.buffer::<i32>(20_000).unwrap());
        let mut batch = Batch::new();
        batch.push(add.task(20_000).arg(&buffers[0]).arg(&buffers[1]).arg(round)).unwrap();
        batch.push(add.task(20_000).arg(&buffers[second_input]).arg(&buffers[2]).arg(10)).unwrap();
        let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
        run(&mut plan);
        assert_eq!(waits(&plan), second_input);
        assert!(buffers[2].read().unwrap() == vec![(10 + round * second_input) as i32; 20_000]);
    }
}

#[test]
fn chains_on_several_queues_follow_and_precede_the_engines_other_work() {
    for is_in_order in [true, false] {
        let (engine, queue, _watchdog) = embedded(is_in_order);
        let [add] = kernels(&engine, ADD, ["add"]);
        let sums: Vec<_> = (0..11).map(|_| engine.buffer::<i32>(5000).unwrap()).collect();
        let mut batch = Batch::new();
        for (k, sum) in (0..3).flat_map(|_| (0..).zip(&sums)) {
            batch.push(add.task(5000).arg(sum).arg(sum).arg(k)).unwrap();
        }
        let mut plan = engine.plan_with(&batch, Strategy::Queues).unwrap();
        let gate = ocl::Event::user(&queue.context()).unwrap();
        let writes = sums.iter().map(|sum| (sum, &[100; 5000][..]));
        drop(engine.enqueue_write_many(writes, std::slice::from_ref(&gate)).unwrap());
        // SAFETY: each task has one item for each element.
        (0..2).for_each(|_| unsafe { plan.start() }.unwrap());
        let read = engine.enqueue_read_many(&sums, &[]).unwrap();
        gate.set_complete().unwrap();
        let values = read.wait().unwrap();
        (0..11).for_each(|k| assert!(values.get::<i32>(k).unwrap() == [100 + 6 * k as i32; 5000], "{k}"));
    }
}
