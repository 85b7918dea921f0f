//! The caller's own queue, buffers, events and threads.

use uberkernel::{Batch, Engine, Strategy};

use crate::ADD;
use crate::support::{embedded, engine, kernels, own_buffer, run, waits};

fn read(buffer: &ocl::Buffer<i32>) -> Vec<i32> {
    let mut values = vec![0; buffer.len()];
    buffer.read(&mut values).enq().unwrap();
    values
}

#[test]
fn runs_wait_for_events_and_stay_in_order_on_an_out_of_order_queue() {
    let (engine, queue, _watchdog) = embedded(false);
    let [add] = kernels(&engine, ADD, ["add"]);
    let (a, b) = (own_buffer(&queue, &[0; 5000]), own_buffer(&queue, &[0; 5000]));
    let mut batch = Batch::new();
    batch.push(add.task(5000).arg(&a).arg(&b).arg(1)).unwrap();
    let mut plan = engine.plan(&batch).unwrap();
    let (gate, mut written) = (ocl::Event::user(&queue.context()).unwrap(), ocl::Event::empty());
    a.cmd().fill(100, None).ewait(&gate).enew(&mut written).enq().unwrap();
    // SAFETY: each buffer has an element for each item, here and below.
    let mut done = unsafe { plan.enqueue_after(&[written]) }.unwrap();
    for _ in 0..19 {
        plan.swap(&a, &b).unwrap();
        // SAFETY: as above.
        done = unsafe { plan.enqueue() }.unwrap();
    }
    assert!(!done.is_complete().unwrap());
    gate.set_complete().unwrap();
    done.wait_for().unwrap();
    assert_eq!((read(&a), read(&b)), (vec![120; 5000], vec![119; 5000]));
}

#[test]
fn more_of_the_callers_buffers_than_slots_take_a_few_launches() {
    let (engine, queue, _watchdog) = embedded(true);
    let [add] = kernels(&engine, ADD, ["add"]);
    let buffers: Vec<_> = (0..700).map(|_| own_buffer(&queue, &[1; 3])).collect();
    let mut batch = Batch::new();
    (0..).zip(&buffers).for_each(|(k, buffer)| _ = batch.push(add.task(3).arg(buffer).arg(buffer).arg(k)).unwrap());
    let mut plan = engine.plan(&batch).unwrap();
    run(&mut plan);
    let most = if engine.device().name.starts_with("llvmpipe") { 22 } else { 6 };
    assert!((2..=most).contains(&plan.launches()), "{}", plan.launches());
    (1..).zip(&buffers).for_each(|(sum, buffer)| assert_eq!(read(buffer), [sum; 3]));
}

#[test]
fn five_constant_buffers_of_the_callers_to_a_task_share_a_launch() {
    let (engine, queue, _watchdog) = embedded(true);
    let code = "#define C constant int *\nkernel void sum(C a, C b, C c, C d, C e, global int *out) { *out = *a + *b + *c + *d + *e; }";
    let [sum] = kernels(&engine, code, ["sum"]);
    let (tables, sums): (Vec<_>, _) =
        ((0..200).map(|value| own_buffer(&queue, &[value])).collect(), engine.buffer::<i32>(40).unwrap());
    let mut batch = Batch::new();
    for (at, five) in tables.chunks(5).enumerate() {
        batch
            .push(five.iter().fold(sum.task(1), |task, table| task.arg(table)).arg(sums.slice(at..=at).unwrap()))
            .unwrap();
    }
    let mut plan = engine.plan(&batch).unwrap();
    run(&mut plan);
    tables[0].write(&[1000][..]).enq().unwrap();
    run(&mut plan);
    let expected: Vec<i32> = (0..40).map(|task| 25 * task + 10 + if task == 0 { 1000 } else { 0 }).collect();
    assert_eq!((plan.launches(), sums.read().unwrap()), (1, expected));
}

#[test]
fn an_exported_buffer_is_known_again_and_keeps_its_space() {
    let (engine, _watchdog) = engine();
    let [add] = kernels(&engine, ADD, ["add"]);
    let (ours, result) = (engine.buffer::<i32>(20_000).unwrap(), engine.buffer::<i32>(20_000).unwrap());
    let theirs = engine.export(&ours).unwrap();
    let mut batch = Batch::new();
    batch.push(add.task(20_000).arg(&ours).arg(&ours).arg(7)).unwrap();
    batch.push(add.task(20_000).arg(&theirs).arg(&result).arg(1)).unwrap();
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    run(&mut plan);
    assert_eq!((waits(&plan), result.read().unwrap()), (1, vec![8; 20_000]));
    drop((plan, batch, ours));
    let newcomers: Vec<_> = (0..4).map(|_| engine.buffer_from(&[-1; 20_000]).unwrap()).collect();
    assert_eq!((read(&theirs), newcomers[0].read().unwrap()), (vec![7; 20_000], vec![-1; 20_000]));
}

#[test]
fn space_that_is_freed_while_in_use_is_reused_only_after_that_work() {
    let (engine, queue, _watchdog) = embedded(false);
    let (source, copy) = (engine.buffer_from(&[9; 1000]).unwrap(), engine.buffer::<i32>(1000).unwrap());
    let mut batch = Batch::new();
    batch.push(engine.copy(&source, &copy)).unwrap();
    let gate = ocl::Event::user(&queue.context()).unwrap();
    // SAFETY: a copy stays within its buffers.
    drop(
        unsafe { engine.plan_with(&batch, Strategy::Stitched).unwrap().enqueue_after(std::slice::from_ref(&gate)) }
            .unwrap(),
    );
    drop((batch, source));
    let successor = engine.buffer::<i32>(1000).unwrap();
    gate.set_complete().unwrap();
    assert_eq!((copy.read().unwrap(), successor.read().unwrap()), (vec![9; 1000], vec![0; 1000]));
}

#[test]
fn threads_share_an_engine_and_have_their_own() {
    let (shared, _watchdog) = engine();
    let work = |engine: &Engine, add: &uberkernel::Kernel, k: i32| {
        let buffers: Vec<_> = (0..20).map(|_| engine.buffer::<i32>(50).unwrap()).collect();
        let mut batch = Batch::new();
        buffers.iter().for_each(|buffer| _ = batch.push(add.task(50).arg(buffer).arg(buffer).arg(k)).unwrap());
        (0..100).for_each(|_| run(&mut engine.plan(&batch).unwrap()));
        buffers.iter().for_each(|buffer| assert_eq!(buffer.read().unwrap(), [100 * k; 50]));
    };
    let [add] = kernels(&shared, ADD, ["add"]);
    std::thread::scope(|scope| {
        for k in 1..=4 {
            let (shared, add) = (&shared, &add);
            scope.spawn(move || work(shared, add, k));
        }
        scope.spawn(|| {
            let (own, _watchdog) = engine();
            work(&own, &kernels(&own, ADD, ["add"])[0], 5);
        });
    });
}

#[test]
fn every_type_is_send_and_sync() {
    use uberkernel::*;
    type Core = (Engine, EngineBuilder, Source, Module, Kernel, Task<'static>, Arg, Batch, Plan, Error);
    type Memory = (Buffer<f32>, AnyBuffer, Region, Image, Packed, PendingRead, harness::VerifyOptions);
    fn size_if_shareable<T: Send + Sync>() -> usize {
        size_of::<T>()
    }
    assert!(size_if_shareable::<(Core, Memory)>() > 0);
}

#[test]
fn a_plan_keeps_the_space_of_an_export_whose_buffer_is_gone() {
    let (engine, _queue, _watchdog) = embedded(false);
    let exported = engine.export(&engine.buffer::<i32>(100).unwrap()).unwrap();
    let mut batch = Batch::new();
    batch.push(engine.fill(&exported, 7)).unwrap();
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    drop((batch, exported));
    let newcomer = engine.buffer::<i32>(100).unwrap();
    run(&mut plan);
    assert_eq!(newcomer.read().unwrap(), [0; 100]);
}
