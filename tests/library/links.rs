//! Dependent tasks in one launch. These need a device that can link.

use uberkernel::{Access, Arg, Batch, Buffer, Engine, EngineBuilder, Kernel, Order, Plan, Strategy, TaskId};

use crate::support::{Watchdog, embedded_with, kernels, run, watchdog};

const STIR: &str = "kernel void stir(global const uint *x, global uint *y, uint k) {
    uint i = get_global_id(0), n = get_global_size(0);
    y[i] = x[(i + 12352) % n] * 3 + x[n - 1 - i] + k;
}";
const ITEMS: usize = 40_000;

fn linking(builder: EngineBuilder) -> (Engine, ocl::Queue, Watchdog) {
    embedded_with(builder.links(true), true)
}

fn stirred(x: &[u32], k: u32) -> Vec<u32> {
    let n = x.len();
    (0..n).map(|i| x[(i + 12352) % n].wrapping_mul(3).wrapping_add(x[n - 1 - i]).wrapping_add(k)).collect()
}

/// Steps to and fro between two buffers, and the same on the host.
struct Chain {
    buffers: [Buffer<u32>; 2],
    plan: Plan,
    steps: Vec<(TaskId, u32)>,
    expected: Vec<u32>,
}

impl Chain {
    fn new(engine: &Engine, steps: u32) -> Self {
        let [stir] = kernels(engine, STIR, ["stir"]);
        let expected: Vec<u32> = (0..ITEMS as u32).collect();
        let buffers = [(); 2].map(|()| engine.buffer_from(&expected).unwrap());
        let mut batch = Batch::new();
        let step = |k: u32| stir.task(ITEMS).arg(&buffers[k as usize % 2]).arg(&buffers[1 - k as usize % 2]).arg(k);
        let steps = (0..steps).map(|k| (batch.push(step(k)).unwrap(), k)).collect();
        Self { plan: engine.plan_with(&batch, Strategy::Stitched).unwrap(), buffers, steps, expected }
    }

    fn start(&mut self) {
        // SAFETY: each step stays within its two buffers.
        unsafe { self.plan.start() }.unwrap();
        self.steps.iter().for_each(|&(_, k)| self.expected = stirred(&self.expected, k));
    }

    fn check(&self) {
        assert!(self.buffers[0].read().unwrap() == self.expected, "{}", self.plan.explain());
    }
}

#[test]
fn runs_of_one_launch_are_queued_back_to_back_with_changes_between() {
    let (engine, _queue, _watchdog) = linking(Engine::builder().delay_groups(3, 2000));
    let mut chain = Chain::new(&engine, 10);
    for round in 0..5 {
        chain.start();
        chain.steps[round].1 = 77;
        chain.plan.set_arg(chain.steps[round].0, "k", 77u32).unwrap();
    }
    // The counters now stand at their targets, and the schedule changes under them.
    for (task, _) in chain.steps.drain(2..4) {
        chain.plan.set_range(task, 0).unwrap();
    }
    chain.start();
    // This one keeps the schedule.
    chain.plan.swap(&chain.buffers[0], &chain.buffers[1]).unwrap();
    chain.plan.update().unwrap();
    chain.plan.swap(&chain.buffers[0], &chain.buffers[1]).unwrap();
    chain.start();
    chain.check();
    assert_eq!(chain.plan.launches(), 1);
}

#[test]
fn a_new_plan_does_not_inherit_the_counters_of_a_dropped_one() {
    let (engine, _queue, _watchdog) = linking(Engine::builder());
    for steps in [4, 6, 2] {
        let mut chain = Chain::new(&engine, steps);
        chain.start();
        chain.check();
    }
}

#[test]
fn two_plans_on_two_queues_leave_each_other_alone() {
    let (first, queue, _watchdog) = linking(Engine::builder());
    let other_queue = ocl::Queue::new(&queue.context(), queue.device(), None).unwrap();
    let second = Engine::builder().queue(&other_queue).links(true).no_cache().build().unwrap();
    let mut chains = [Chain::new(&first, 20), Chain::new(&second, 14)];
    let gate = ocl::Event::user(&queue.context()).unwrap();
    for queue in [&queue, &other_queue] {
        drop(queue.enqueue_marker(Some(&gate)).unwrap());
    }
    (0..3).for_each(|_| chains.iter_mut().for_each(Chain::start));
    gate.set_complete().unwrap();
    other_queue.flush().unwrap();
    chains.iter().for_each(Chain::check);
}

#[test]
fn thousands_wait_for_thousands_on_few_counters() {
    const TASKS: usize = 2000;
    let (engine, _queue, _watchdog) = linking(Engine::builder().delay_groups(7, 500));
    let code =
        "kernel void pick(global const uint *all, global uint *own, uint at) { own[get_global_id(0)] = all[at] + 1; }";
    let [pick] = kernels(&engine, code, ["pick"]);
    let buffers = [(); 2].map(|()| engine.buffer_from(&(0..TASKS as u32).collect::<Vec<_>>()).unwrap());
    let mut batch = Batch::new();
    for (level, index) in (0..4).flat_map(|level| (0..TASKS).map(move |index| (level, index))) {
        let own = buffers[1 - level % 2].slice(index..index + 1).unwrap();
        batch.push(pick.task(1).arg(&buffers[level % 2]).arg(&own).arg(TASKS - 1 - index)).unwrap();
    }
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    run(&mut plan);
    assert_eq!(buffers[0].read().unwrap(), (4..TASKS as u32 + 4).collect::<Vec<_>>());
    let [launch] = &plan.explain().launches[..] else { panic!("{} launches", plan.launches()) };
    let links: usize = launch.tasks.iter().map(|task| task.links).sum();
    assert!(links <= 3 * launch.tasks.len(), "{links} links");
}

#[test]
fn delayed_groups_show_a_false_promise() {
    let (engine, _queue, _watchdog) = linking(Engine::builder().delay_groups(100, 1_000_000));
    let [stir] = kernels(&engine, STIR, ["stir"]);
    let start: Vec<u32> = (0..ITEMS as u32).collect();
    let is_right = |promise: fn(Arg) -> Arg| {
        let [a, b, c, d] = [(); 4].map(|()| engine.buffer_from(&start).unwrap());
        let mut batch = Batch::new();
        batch.push(stir.task(ITEMS).arg(&a).arg(promise((&b).into())).arg(1u32)).unwrap();
        batch.push(stir.task(ITEMS).arg(&b).arg(&c).arg(2u32)).unwrap();
        batch.push(stir.task(ITEMS).arg(&c).arg(&d).arg(3u32)).unwrap();
        run(&mut engine.plan_with(&batch, Strategy::Stitched).unwrap());
        c.read().unwrap() == stirred(&stirred(&start, 1), 2)
    };
    assert!(is_right(|written| written));
    // Other tests may keep the rest of the device busy for a while.
    assert!(engine.device().compute_units == 1 || (0..5000).any(|_| !is_right(|written| written.access(Access::Read))));
}

/// Its groups go far beyond those that run at once. On NVIDIA, some items end before the barrier, as real kernels' do.
#[test]
fn a_kernel_that_returns_early_is_done_before_the_next_starts() {
    const GROUPS: usize = 3000;
    let (engine, _queue, _watchdog) = linking(Engine::builder());
    let code = "kernel void turn(global const uint *x, global uint *y, uint first) {
        local uint tile[64];
        uint lane = get_local_id(0), across = (get_num_groups(0) - 1 - get_group_id(0)) * 64 + lane;
        if (lane < first) return;
        tile[lane] = x[across];
        barrier(CLK_LOCAL_MEM_FENCE);
        y[get_global_id(0)] = tile[63 + first - lane] + 1;
    }";
    let [turn] = kernels(&engine, code, ["turn"]);
    let first = if engine.device().platform.contains("NVIDIA") { 37 } else { 0 };
    let buffers = [(); 2].map(|()| engine.buffer_from(&(0..GROUPS as u32 * 64).collect::<Vec<_>>()).unwrap());
    let mut batch = Batch::new();
    for step in 0..20 {
        batch
            .push(turn.task(GROUPS * 64).local(64).arg(&buffers[step % 2]).arg(&buffers[1 - step % 2]).arg(first))
            .unwrap();
    }
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    run(&mut plan);
    let expected: Vec<u32> = (0..GROUPS as u32 * 64).map(|i| if i % 64 < first { i } else { i + 20 }).collect();
    assert!(plan.launches() == 1 && buffers[0].read().unwrap() == expected);
}

fn orders(engine: &Engine, [first, second]: [&Kernel; 2]) -> Vec<(Order, Option<String>)> {
    let [a, b, c] = [(); 3].map(|()| engine.buffer::<u32>(ITEMS).unwrap());
    let mut batch = Batch::new();
    batch.push(first.task(ITEMS).arg(&a).arg(&b).arg(1u32)).unwrap();
    batch.push(second.task(ITEMS).arg(b.slice(..64).unwrap()).arg(&c).arg(1u32)).unwrap();
    let launches = engine.plan_with(&batch, Strategy::Stitched).unwrap().explain().launches;
    let waits = launches.into_iter().flat_map(|launch| launch.tasks).filter_map(|task| task.waits);
    waits.map(|wait| (wait.order, wait.why_wave)).collect()
}

#[test]
fn explain_shows_links_and_says_why_a_dependency_takes_a_wave() {
    let code = format!(
        "{STIR} kernel void spread(constant uint *x, global uint *y, uint k) {{ y[get_global_id(0)] = x[k]; }}"
    );
    let (engine, _queue, _watchdog) = linking(Engine::builder());
    let [stir, spread] = kernels(&engine, &code, ["stir", "spread"]);
    let wave = |why: &str| [(Order::Wave, Some(why.to_owned()))];
    assert_eq!(orders(&engine, [&stir, &stir]), [(Order::Link, None)]);
    assert_eq!(orders(&engine, [&stir, &spread]), wave("a `constant` argument shows only what earlier launches wrote"));
    let text = Chain::new(&engine, 2).plan.explain().to_string();
    assert!(
        text.contains("stitched, 2 tasks with waits on counters") && text.contains("waiting on 1 counter"),
        "{text}"
    );

    let unlinked = Engine::builder().links(false).no_cache().build().unwrap();
    let [stir] = kernels(&unlinked, STIR, ["stir"]);
    assert_eq!(orders(&unlinked, [&stir, &stir]), wave("work-groups may not wait for each other on this device"));
}

/// Each group reads what all others wrote, from lines that its cache held two steps before. `UBERKERNEL_STEPS` sets how often.
#[test]
fn no_linked_step_reads_a_stale_cache() {
    const SIDE: usize = 20_480;
    const STEPS_PER_RUN: u32 = 2000;
    let steps = std::env::var("UBERKERNEL_STEPS").map_or(STEPS_PER_RUN, |steps| steps.parse().unwrap());
    let (engine, _queue, _) = linking(Engine::builder());
    let code = "kernel void rise(global const uint *restrict x, global uint *restrict y) {
        uint i = get_global_id(0), n = get_global_size(0);
        y[i] = min(x[i % 64 * (n / 64)], x[(i + n / 2) % n]) + 1;
    }";
    let [rise] = kernels(&engine, code, ["rise"]);
    let buffers = [(); 2].map(|()| engine.buffer::<u32>(SIDE).unwrap());
    let mut batch = Batch::new();
    for step in 0..STEPS_PER_RUN as usize {
        batch.push(rise.task(SIDE).arg(&buffers[step % 2]).arg(&buffers[1 - step % 2])).unwrap();
    }
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    assert_eq!(plan.launches(), 1);
    for runs in 1..=steps.div_ceil(STEPS_PER_RUN) {
        let _watchdog = watchdog();
        run(&mut plan);
        let wrong = buffers[0].read().unwrap().into_iter().find(|&value| value != runs * STEPS_PER_RUN);
        assert_eq!(wrong, None, "after {} steps", runs * STEPS_PER_RUN);
    }
    println!("{steps} linked steps on {}", engine.device().name);
}
