//! The caller's buffers, with flags under which OpenCL's own fill, copy, read and write are legal but a kernel is not.
//!
//! Most devices ignore `READ_ONLY` and `WRITE_ONLY`. Oclgrind reports a kernel that breaks them.

use ocl::MemFlags;
use uberkernel::{Batch, Engine};

use super::STRATEGIES;
use crate::support::{embedded, own_buffer, run};

const LEN: usize = 16;
/// Few buffers are copied one by one, and many small ones are packed.
const COUNTS: [usize; 3] = [2, 8, 20];
const ONE_WAY: [MemFlags; 2] = [MemFlags::READ_ONLY, MemFlags::WRITE_ONLY];

fn values(seed: usize) -> Vec<f32> {
    (0..LEN).map(|at| (100 * seed + at) as f32).collect()
}

fn flagged(queue: &ocl::Queue, flags: MemFlags, values: &[f32]) -> ocl::Buffer<f32> {
    ocl::Buffer::builder().queue(queue.clone()).flags(flags).len(LEN).copy_host_slice(values).build().unwrap()
}

/// Without the engine, and through a copy, which every flag allows.
fn contents(queue: &ocl::Queue, buffer: &ocl::Buffer<f32>) -> Vec<f32> {
    let mut values = vec![0.0; LEN];
    let plain = own_buffer(queue, &values);
    buffer.copy(&plain, None, None).enq().unwrap();
    plain.read(&mut values).enq().unwrap();
    values
}

/// The buffers must hold `values` of their places.
fn read_and_write_many(engine: &Engine, queue: &ocl::Queue, buffers: &[ocl::Buffer<f32>]) {
    let packed = engine.read_many(buffers).unwrap();
    (0..buffers.len()).for_each(|at| assert_eq!(packed.get::<f32>(at).unwrap(), values(at)));
    let new: Vec<_> = (0..buffers.len()).map(|at| values(50 + at)).collect();
    engine.write_many(buffers.iter().zip(new.iter().map(Vec::as_slice))).unwrap();
    buffers.iter().zip(new).for_each(|(buffer, new)| assert_eq!(contents(queue, buffer), new));
}

#[test]
fn read_only_and_write_only_buffers_are_filled_and_copied() {
    let (engine, queue, _watchdog) = embedded(true);
    for (flags, strategy) in ONE_WAY.into_iter().flat_map(|flags| STRATEGIES.map(|strategy| (flags, strategy))) {
        let (mut batch, mut checks) = (Batch::new(), Vec::new());
        for seed in 0..8 {
            let [filled, from, to] = [20, seed, 30].map(|seed| flagged(&queue, flags, &values(seed)));
            let (between, out) = (engine.buffer::<f32>(LEN).unwrap(), own_buffer(&queue, &values(40)));
            batch.push(engine.copy(&from, &between)).unwrap();
            batch.push(engine.copy(&between, &to)).unwrap();
            batch.push(engine.fill(&filled, seed as f32)).unwrap();
            batch.push(engine.copy(&filled, &from)).unwrap();
            batch.push(engine.copy(&from, &out)).unwrap();
            checks.extend([filled, from, out].map(|buffer| (buffer, vec![seed as f32; LEN])));
            checks.push((to, values(seed)));
        }
        run(&mut engine.plan_with(&batch, strategy).unwrap());
        for (buffer, expected) in checks {
            assert_eq!(contents(&queue, &buffer), expected, "{flags:?} {strategy:?}");
        }
    }
}

#[test]
fn a_fill_or_a_copy_can_be_changed_to_a_read_only_or_write_only_buffer() {
    let (engine, queue, _watchdog) = embedded(true);
    for flags in ONE_WAY {
        let [plain, out] = [1, 2].map(|seed| own_buffer(&queue, &values(seed)));
        let [first, second] = [3, 4].map(|seed| flagged(&queue, flags, &values(seed)));
        let mut batch = Batch::new();
        let fill = batch.push(engine.fill(&plain, 7f32)).unwrap();
        batch.push(engine.copy(&plain, &out)).unwrap();
        let mut plan = engine.plan(&batch).unwrap();
        plan.set_arg(fill, "to", &first).unwrap();
        plan.swap(&plain, &second).unwrap();
        run(&mut plan);
        let found = [plain, out, first].map(|buffer| contents(&queue, &buffer));
        assert_eq!(found, [values(1), values(4), vec![7.0; LEN]], "{flags:?}");
    }
}

#[test]
fn read_only_and_write_only_buffers_are_read_and_written_together() {
    let (engine, queue, _watchdog) = embedded(true);
    for count in COUNTS {
        for mix in [&ONE_WAY[..1], &ONE_WAY[1..], &[ONE_WAY[0], MemFlags::READ_WRITE, ONE_WAY[1]]] {
            let buffers: Vec<_> = (0..count).map(|at| flagged(&queue, mix[at % mix.len()], &values(at))).collect();
            read_and_write_many(&engine, &queue, &buffers);
        }
    }
}

#[test]
fn buffers_over_host_memory_need_only_the_alignment_of_their_elements() {
    // Never freed, since a driver may release a buffer late.
    let mut host = vec![0f32; 64 * LEN].leak();
    let (engine, queue, _watchdog) = embedded(true);
    let mut over_host = |at: usize| {
        // 4, 8 or 12 bytes past a multiple of 16.
        let skipped = host.as_ptr().align_offset(16) + 1 + at % 3;
        let (memory, rest) = std::mem::take(&mut host)[skipped..].split_at_mut(LEN);
        host = rest;
        memory.copy_from_slice(&values(at));
        // SAFETY: the memory lives for ever, and only this buffer uses it.
        unsafe { ocl::Buffer::builder().queue(queue.clone()).len(LEN).use_host_slice(memory) }.build().unwrap()
    };
    for count in COUNTS {
        read_and_write_many(&engine, &queue, &(0..count).map(&mut over_host).collect::<Vec<_>>());
    }
    let ([filled, from, to], mut batch) = ([0, 1, 2].map(over_host), Batch::new());
    batch.push(engine.fill(&filled, 7f32)).unwrap();
    batch.push(engine.copy(&from, &to)).unwrap();
    run(&mut engine.plan(&batch).unwrap());
    assert_eq!([filled, to].map(|buffer| contents(&queue, &buffer)), [vec![7.0; LEN], values(1)]);
}

#[test]
fn write_many_with_a_buffer_that_the_host_may_not_write_writes_all_or_none() {
    let (engine, queue, _watchdog) = embedded(true);
    for count in COUNTS {
        // Each place in turn, since the order of the copies need not be that of the list.
        for (closed, flags) in
            (0..count).flat_map(|at| [(at, MemFlags::HOST_NO_ACCESS), (at, MemFlags::HOST_READ_ONLY)])
        {
            let flags_of = |at| if at == closed { flags } else { MemFlags::READ_WRITE };
            let [old, new] = [0, 50].map(|first| (first..first + count).map(values).collect::<Vec<_>>());
            let buffers: Vec<_> = (0..count).map(|at| flagged(&queue, flags_of(at), &old[at])).collect();
            let outcome = engine.write_many(buffers.iter().zip(new.iter().map(Vec::as_slice)));
            let found: Vec<_> = buffers.iter().map(|buffer| contents(&queue, buffer)).collect();
            assert_eq!(found, if outcome.is_ok() { new } else { old }, "{flags:?} at {closed} of {count}: {outcome:?}");
        }
    }
}
