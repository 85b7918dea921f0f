//! Memory over time, counted by the allocator. It is one test, so that no other allocates meanwhile.

#[path = "../support/mod.rs"]
mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed};

use support::{kernels, run, watchdog};
use uberkernel::{Batch, Engine, Kernel};

struct Counting;

static CALLS: AtomicUsize = AtomicUsize::new(0);
static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);

// SAFETY: it only counts, and passes each call on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        CALLS.fetch_add(1, Relaxed);
        LIVE_BYTES.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// With the driver's own memory, which on a CPU is the device's too. 0 where the system does not tell.
fn resident_kib() -> i64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}

fn recording_and_planning_allocate_nothing_per_task(engine: &Engine, set: &Kernel) {
    let all = engine.buffer::<i32>(100_000).unwrap();
    let (calls, live) = (CALLS.load(Relaxed), LIVE_BYTES.load(Relaxed));
    let mut batch = Batch::new();
    (0..100_000).for_each(|at| _ = batch.push(set.task(1).arg(all.slice(at..=at).unwrap()).arg(at)).unwrap());
    let mut plan = engine.plan(&batch).unwrap();
    run(&mut plan);
    let (calls, bytes) = (CALLS.load(Relaxed) - calls, LIVE_BYTES.load(Relaxed) - live);
    assert!(calls < 500 && bytes < 100_000 * 512, "{calls} allocations hold {bytes} bytes");
    assert!(all.read().unwrap().into_iter().eq(0..100_000));
}

#[test]
fn a_hundred_thousand_changing_batches_hold_memory_flat() {
    // Not the usual engine of the tests, whose check of each schedule allocates.
    let engine = Engine::builder().no_cache().build().unwrap();
    let code = "kernel void set(global int *p, int k) { p[get_global_id(0)] = k; } kernel void bump(global int *p, int k) { p[get_global_id(0)] += k; }";
    let mix = kernels(&engine, code, ["set", "bump"]);
    let (mut rng, mut kept, mut marks) = (fastrand::Rng::with_seed(1), std::collections::VecDeque::new(), Vec::new());
    for _ in 0..10 {
        let _watchdog = watchdog();
        for round in 0..10_000 {
            let mut batch = Batch::new();
            let tasks = if round % 50 == 0 { 40 } else { rng.usize(1..4) };
            for _ in 0..tasks {
                let buffer = engine.buffer::<i32>(64 << rng.usize(..5)).unwrap();
                batch.push(mix[rng.usize(..2)].task(64).arg(&buffer).arg(round)).unwrap();
                kept.push_front(buffer);
            }
            kept.truncate(rng.usize(1..100));
            // SAFETY: each buffer has at least an element for each item.
            unsafe { engine.plan(&batch).unwrap().start() }.unwrap();
            if round % 20 == 19 {
                assert_eq!(kept[0].read().unwrap()[..64], [round; 64]);
            }
        }
        marks.push((LIVE_BYTES.load(Relaxed), engine.arena_bytes(), resident_kib(), engine.builds()));
    }
    let (early, late) = (marks[1], marks[9]);
    println!("host bytes, arena bytes, resident KiB and builds on {}: {early:?} then {late:?}", engine.device().name);
    assert!(
        late.0 - early.0 < 256 << 10 && late.1 == early.1 && late.2 - early.2 < 8 << 10 && late.3 == early.3,
        "{marks:?}"
    );
    recording_and_planning_allocate_nothing_per_task(&engine, &mix[0]);
}
