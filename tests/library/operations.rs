//! Batches with a program's writes and reads in them, and plans whose buffers are bound anew for each run.

use std::sync::Arc;

use uberkernel::foreign::{self, Memory, Operations};
use uberkernel::{Batch, Buffer, Engine, Strategy};

use crate::ADD;
use crate::support::{embedded, engine, kernels, own_buffer, run};

const ITEMS: usize = 300;
const STRATEGIES: [Strategy; 5] =
    [Strategy::Auto, Strategy::Stitched, Strategy::Separate, Strategy::Waves, Strategy::Queues];

fn memory(engine: &Engine, buffer: &ocl::Buffer<i32>) -> Memory {
    // SAFETY: the buffer is alive, and in the engine's context.
    unsafe { Memory::buffer(engine, buffer.as_core().as_ptr()) }.unwrap()
}

#[test]
fn writes_and_reads_keep_their_place_among_the_launches() {
    for (strategy, is_in_order) in STRATEGIES.into_iter().flat_map(|strategy| [(strategy, true), (strategy, false)]) {
        let (engine, queue, _watchdog) = embedded(is_in_order);
        let [add] = kernels(&engine, ADD, ["add"]);
        let [a, b] = [0, 0].map(|value| memory(&engine, &own_buffer(&queue, &[value; ITEMS])));
        let frames = [10, 20].map(|value| Arc::<[u8]>::from(bytemuck::cast_slice(&[value; ITEMS])));
        let (mut operations, mut batch) = (Operations::new(&engine, frames.iter()).unwrap(), Batch::new());
        let mut results = [[0; ITEMS]; 2];
        for (frame, result) in frames.iter().zip(&mut results) {
            operations.write(&mut batch, frame, &a).unwrap();
            batch.push(add.task(ITEMS).arg(a.arg()).arg(b.arg()).arg(1)).unwrap();
            operations.copy(&mut batch, &b, &a).unwrap();
            batch.push(add.task(ITEMS).arg(a.arg()).arg(b.arg()).arg(1)).unwrap();
            // SAFETY: the result is as large as the buffer, and is looked at only after the run.
            unsafe { operations.read(&mut batch, &b, result.as_mut_ptr().cast()) }.unwrap();
        }
        run(&mut engine.plan_with(&batch, strategy).unwrap());
        assert_eq!(results, [[12; ITEMS], [22; ITEMS]], "{strategy}");
    }
}

/// Runs `to = from + 1` and then `from = to + 2` on each pair in turn, through one plan.
fn run_on_each(engine: &Engine, strategy: Strategy, pairs: &[[Memory; 2]]) {
    let [add] = kernels(engine, ADD, ["add"]);
    let (mut batch, [from, to]) = (Batch::new(), &pairs[0]);
    batch.push(add.task(ITEMS).arg(from.arg()).arg(to.arg()).arg(1)).unwrap();
    batch.push(add.task(ITEMS).arg(to.arg()).arg(from.arg()).arg(2)).unwrap();
    let mut plan = engine.plan_with(&batch, strategy).unwrap();
    run(&mut plan);
    for step in pairs.windows(2) {
        foreign::rebind(&mut plan, step[0].iter().zip(&step[1])).unwrap();
        // SAFETY: each buffer has an element for each item.
        unsafe { plan.start() }.unwrap();
    }
    engine.finish().unwrap();
}

#[test]
fn one_plan_serves_new_buffers_and_swapped_ones() {
    for strategy in STRATEGIES {
        let (engine, queue, _watchdog) = embedded(true);
        let theirs = [100, 200].map(|value| own_buffer(&queue, &[value; ITEMS]));
        let more = [300, 400].map(|value| own_buffer(&queue, &[value; ITEMS]));
        let ([a, b], [c, d]) = [&theirs, &more].map(|pair| pair.each_ref().map(|it| memory(&engine, it))).into();
        run_on_each(&engine, strategy, &[[a.clone(), b.clone()], [c, d.clone()], [b.clone(), a], [d, b]]);
        let values = [&theirs[0], &theirs[1], &more[0], &more[1]].map(|buffer| {
            let mut values = vec![0; ITEMS];
            buffer.read(&mut values).enq().unwrap();
            values
        });
        assert_eq!(values, [102, 302, 303, 304].map(|value| vec![value; ITEMS]), "{strategy}");

        let ours: [Buffer<i32>; 3] = [100, 200, 300].map(|value| engine.buffer_from(&[value; ITEMS]).unwrap());
        let [a, b, c] = ours.each_ref().map(|buffer| Memory::from(uberkernel::AnyBuffer::from(buffer.clone())));
        run_on_each(&engine, strategy, &[[a.clone(), b.clone()], [c.clone(), a], [b, c]]);
        assert_eq!(ours.map(|it| it.read().unwrap()), [301, 104, 102].map(|value| vec![value; ITEMS]), "{strategy}");
    }
}

#[test]
fn buffers_that_would_change_the_dependencies_are_refused() {
    let (engine, _watchdog) = engine();
    let [add] = kernels(&engine, ADD, ["add"]);
    let [a, b, c, short] = [ITEMS, ITEMS, ITEMS, 1].map(|items| Memory::zeros(&engine, 4 * items).unwrap());
    let mut batch = Batch::new();
    batch.push(add.task(ITEMS).arg(a.arg()).arg(b.arg()).arg(1)).unwrap();
    let mut plan = engine.plan(&batch).unwrap();
    for pairs in [&[(&a, &b)][..], &[(&a, &c), (&b, &c)], &[(&a, &short)]] {
        let error = foreign::rebind(&mut plan, pairs.iter().copied()).unwrap_err().to_string();
        assert!(error.contains("size"), "{error}");
    }
}
