//! How `auto` settles, by a clock that only launches move.

use std::cell::Cell;
use std::ffi::c_void;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use uberkernel::{Batch, Buffer, Engine, Kernel, Plan, Strategy};

use crate::support::{Watchdog, embedded_with, functions_with, kernels, run};

/// Each step counts its runs, and tells whether it ran in its turn.
const COUNT: &str = "kernel void count(global uint *counts, uint step, uint steps) {
    global uint *own = counts + get_global_id(0);
    *own = *own % steps == step ? *own + 1 : 1u << 31;
}";
const STEPS: u32 = 6;

thread_local! {
    static ELAPSED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    /// What a launch of an uber-kernel takes. Any other takes a second.
    static STITCHED_SECONDS: Cell<u64> = const { Cell::new(0) };
}

fn now() -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    *START + ELAPSED.get()
}

unsafe extern "system" fn launch_that_takes_time(
    queue: *mut c_void,
    kernel: *mut c_void,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    count: u32,
    waits: *const *mut c_void,
    event: *mut *mut c_void,
) -> i32 {
    use ocl::ffi::{CL_KERNEL_FUNCTION_NAME, clEnqueueNDRangeKernel, clGetKernelInfo};
    let mut name = [0u8; 64];
    // SAFETY: the name has the room that is stated.
    unsafe {
        clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, name.len(), name.as_mut_ptr().cast(), std::ptr::null_mut())
    };
    ELAPSED.set(
        ELAPSED.get() + Duration::from_secs(if name.starts_with(b"uk_main") { STITCHED_SECONDS.get() } else { 1 }),
    );
    // SAFETY: the arguments are passed on as they came.
    unsafe { clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, count, waits, event) }
}

struct World {
    engine: Engine,
    queue: ocl::Queue,
    count: Kernel,
    _watchdog: Watchdog,
}

impl World {
    /// On a caller's queue with no profiling.
    fn new(stitched_seconds: u64, is_in_order: bool) -> Self {
        Self::with_cache(stitched_seconds, is_in_order, None)
    }

    fn with_cache(stitched_seconds: u64, is_in_order: bool, cache: Option<&Path>) -> Self {
        STITCHED_SECONDS.set(stitched_seconds);
        // SAFETY: it has the signature of the function that it replaces.
        let functions =
            unsafe { functions_with(&[("clEnqueueNDRangeKernel", launch_that_takes_time as *const c_void)]) };
        let builder = || Engine::builder().functions(functions).clock(now);
        let (engine, queue, _watchdog) = embedded_with(builder(), is_in_order);
        let engine = cache.map_or(engine, |folder| builder().queue(&queue).cache_dir(folder).build().unwrap());
        let [count] = kernels(&engine, COUNT, ["count"]);
        Self { engine, queue, count, _watchdog }
    }

    fn counts(&self, items: usize) -> [Buffer<u32>; 2] {
        [(); 2].map(|()| self.engine.buffer(items).unwrap())
    }

    /// A chain on each buffer.
    fn plan(&self, counts: &[Buffer<u32>]) -> Plan {
        let mut batch = Batch::new();
        for (step, counts) in (0..STEPS).flat_map(|step| counts.iter().map(move |counts| (step, counts))) {
            batch.push(self.count.task(counts.len()).arg(counts).arg(step).arg(STEPS)).unwrap();
        }
        self.engine.plan(&batch).unwrap()
    }
}

fn assert_runs(counts: &[Buffer<u32>], runs: usize) {
    for counts in counts {
        assert_eq!(counts.read().unwrap(), vec![runs as u32 * STEPS; counts.len()]);
    }
}

#[test]
fn a_losing_plan_is_dropped_and_every_task_runs_once_a_run_meanwhile() {
    let world = World::new(100, true);
    let counts = world.counts(500);
    let mut plan = world.plan(&counts);
    assert_eq!((plan.launches(), plan.is_settled()), (1, false));
    for runs in 1..=Plan::MAX_RUNS_TO_SETTLE {
        run(&mut plan);
        assert_runs(&counts, runs);
    }
    let explanation = plan.explain();
    assert_eq!((explanation.settled, explanation.running, plan.launches()), (true, Strategy::Separate, 12));
    let text = explanation.to_string();
    for line in ["settled on `separate`", "`chains` took 100000000.0 µs in 1 launch", "`separate` took 12000000.0 µs"]
    {
        assert!(text.contains(line), "{text}");
    }

    let builds = world.engine.builds();
    let alike = world.counts(600);
    assert_eq!(world.plan(&alike).explain().running, Strategy::Separate, "the tuning cache has that");
    assert_eq!(world.engine.builds(), builds);
    assert_eq!(world.plan(&world.counts(50)).launches(), 1, "but only for work of that scale");
}

#[test]
fn a_later_engine_starts_from_the_tuning_cache_and_corrects_it() {
    let folder = tempfile::tempdir().unwrap();
    let first_and_last_strategy = |stitched_seconds| {
        let world = World::with_cache(stitched_seconds, true, Some(folder.path()));
        let counts = world.counts(500);
        let mut plan = world.plan(&counts);
        let first = plan.explain().running;
        (0..Plan::MAX_RUNS_TO_SETTLE).for_each(|_| run(&mut plan));
        assert_runs(&counts, Plan::MAX_RUNS_TO_SETTLE);
        [first, plan.explain().running]
    };
    assert_eq!(first_and_last_strategy(100), [Strategy::Chains, Strategy::Separate]);
    assert_eq!(first_and_last_strategy(100), [Strategy::Separate, Strategy::Separate]);
    // As if another machine had written the entry.
    assert_eq!(first_and_last_strategy(1), [Strategy::Separate, Strategy::Chains]);
    assert_eq!(first_and_last_strategy(100), [Strategy::Chains, Strategy::Separate]);
    for entry in std::fs::read_dir(folder.path()).unwrap() {
        let path = entry.unwrap().path();
        let bytes = std::fs::read(&path).unwrap();
        std::fs::write(path, &bytes[..bytes.len() - 1]).unwrap();
    }
    assert_eq!(first_and_last_strategy(100), [Strategy::Chains, Strategy::Separate], "a damaged entry is a miss");
}

#[test]
fn a_winning_plan_is_kept_and_one_that_cannot_be_beaten_meets_no_candidate() {
    for (stitched_seconds, has_candidates) in [(2, true), (0, false)] {
        let world = World::new(stitched_seconds, true);
        let counts = world.counts(500);
        let mut plan = world.plan(&counts);
        (0..Plan::MAX_RUNS_TO_SETTLE).for_each(|_| run(&mut plan));
        assert_runs(&counts, Plan::MAX_RUNS_TO_SETTLE);
        let explanation = plan.explain();
        assert_eq!((explanation.settled, explanation.running), (true, Strategy::Chains));
        assert_eq!(explanation.trials.len() > 1, has_candidates, "{explanation}");
    }
}

#[test]
fn runs_that_are_only_started_settle_too_and_never_wait() {
    for is_in_order in [true, false] {
        let world = World::new(100, is_in_order);
        let counts = world.counts(500);
        let mut plan = world.plan(&counts);
        let gate = ocl::Event::user(&world.queue.context()).unwrap();
        let mut runs = 30;
        for _ in 0..runs {
            // SAFETY: each task has one item for each count.
            drop(unsafe { plan.enqueue_after(std::slice::from_ref(&gate)) }.unwrap());
        }
        assert!(plan.explain().trials.is_empty(), "no run has ended");
        gate.set_complete().unwrap();
        while !plan.is_settled() {
            // SAFETY: as above.
            unsafe { plan.start() }.unwrap();
            runs += 1;
            assert_runs(&counts, runs);
        }
        assert_eq!(plan.explain().running, Strategy::Separate);
    }
}

#[test]
fn runs_during_a_build_go_back_to_the_best_strategy() {
    let world = World::new(2, true);
    let counts = world.counts(500);
    let mut plan = world.plan(&counts);
    let mut runs_by_the_loser = 0;
    while !plan.is_settled() {
        // SAFETY: each task has one item for each count.
        unsafe { plan.start() }.unwrap();
        world.engine.finish().unwrap();
        runs_by_the_loser += usize::from(matches!(plan.explain().running, Strategy::Separate | Strategy::Queues));
    }
    assert!((2..=4).contains(&runs_by_the_loser), "{runs_by_the_loser}");
}

#[test]
fn a_batch_that_is_recorded_anew_for_each_run_settles() {
    let world = World::new(100, true);
    let counts = world.counts(500);
    (0..Plan::MAX_RUNS_TO_SETTLE).for_each(|_| run(&mut world.plan(&counts)));
    assert_runs(&counts, Plan::MAX_RUNS_TO_SETTLE);
    let explanation = world.plan(&counts).explain();
    assert_eq!((explanation.settled, explanation.running), (true, Strategy::Separate));
}

#[test]
fn a_pinned_plan_keeps_its_strategy() {
    let world = World::new(100, true);
    let counts = world.counts(500);
    let mut plan = world.plan(&counts);
    assert_eq!((plan.pin().unwrap(), plan.is_settled()), (Strategy::Chains, true));
    let builds = world.engine.builds();
    (0..30).for_each(|_| run(&mut plan));
    assert_runs(&counts, 30);
    assert_eq!((plan.launches(), world.engine.builds()), (1, builds));
}

#[test]
fn no_run_of_a_pinned_plan_compiles() {
    let world = World::new(1, true);
    let counts = world.counts(500);
    let mut batch = Batch::new();
    let tasks = counts.each_ref().map(|counts| batch.push(world.count.task(500).arg(counts).arg(0).arg(1)).unwrap());
    let mut plan = world.engine.plan_with(&batch, Strategy::Pipelines).unwrap();
    plan.pin().unwrap();
    let builds = world.engine.builds();
    // The two now depend on each other, which their uber-kernel has no code for.
    plan.set_arg(tasks[1], "counts", &counts[0]).unwrap();
    // SAFETY: each task has one item for each count.
    let error = unsafe { plan.run() }.unwrap_err();
    assert!(error.to_string().ends_with("call `update` first") && world.engine.builds() == builds, "{error}");
    plan.update().unwrap();
    run(&mut plan);
    assert_eq!((counts[0].read().unwrap(), plan.launches()), (vec![2; 500], 1));
}
