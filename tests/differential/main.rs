//! Generates batches, changes their plans between runs, and compares with one launch a task.
//!
//! `UBERKERNEL_BATCHES` sets how many, `UBERKERNEL_BATCHES_PER_SOURCE` how many share their kernels
//! and group sizes (building dominates on a CPU), and `UBERKERNEL_SEED` the first source's seed. `chains` has
//! batches of its own, of which `UBERKERNEL_BATCHES_PER_RECIPE` with temporaries share their kernels. `control` adds
//! conditions, loops and scalars from the device. `compiled` makes `UBERKERNEL_LOOPS` loops of stencils.

mod batches;
mod chains;
mod compiled;
mod control;
mod kernels;
#[path = "../support/mod.rs"]
mod support;
mod world;

use batches::Generator;
use support::{embedded_with, run, watchdog};
use uberkernel::{Engine, Kernel, Strategy};
use world::{Step, Task, World};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// `UBERKERNEL_STRATEGY` names one for all batches.
fn forced_strategy() -> Option<Strategy> {
    std::env::var("UBERKERNEL_STRATEGY").ok().map(|name| name.parse().unwrap())
}

/// The default seed must reach every kind of case, or the generator has gone blunt. Another seed may miss some.
#[track_caller]
fn assert_coverage(is_complete: bool, seen: impl std::fmt::Debug) {
    assert!(is_complete || std::env::var_os("UBERKERNEL_SEED").is_some(), "{seen:?}");
}

#[derive(Debug, Default)]
struct Seen {
    batches: u64,
    stitched_tasks: usize,
    pipeline_steps: usize,
    image_tasks: usize,
    tasks_with_touches: usize,
    linked_tasks: usize,
    compiled_tasks: usize,
    /// Linked tasks of more items than one group would walk, and those that wait on several counters.
    wide_steps: usize,
    fan_ins: usize,
}

/// Calls `compare` with one seed after another, and the number of batches to make from each.
fn over_sources<S: Default>(compare: fn(u64, u64, &mut S)) -> S {
    let (batches, per_source) = (setting("UBERKERNEL_BATCHES", 40), setting("UBERKERNEL_BATCHES_PER_SOURCE", 1000));
    let mut seen = S::default();
    for (seed, done) in (setting("UBERKERNEL_SEED", 1)..).zip((0..batches).step_by(per_source as usize)) {
        compare(seed, per_source.min(batches - done), &mut seen);
    }
    seen
}

/// Generated kernels, and the same memory twice over.
struct Trial {
    engine: Engine,
    generator: Generator,
    code: String,
    kernels: Vec<Kernel>,
    subject: World,
    reference: World,
}

impl Trial {
    fn new(seed: u64) -> Self {
        // Late groups show a missing link where the device would hide it.
        let builder = Engine::builder().delay_groups(if seed % 2 == 1 { 5 } else { 0 }, 300);
        let (engine, queue, _) = embedded_with(builder, seed % 4 != 3);
        let mut generator = Generator::new(seed);
        let (code, kernels) = kernels::register(&engine, &mut generator.rng);
        let (subject, reference) = (World::new(&engine, &queue, seed), World::new(&engine, &queue, seed));
        Self { engine, generator, code, kernels, subject, reference }
    }
}

fn compare_one_source(seed: u64, batches: u64, seen: &mut Seen) {
    let Trial { engine, mut generator, code, kernels, subject, reference } = Trial::new(seed);
    for number in 0..batches {
        let _watchdog = watchdog();
        let mut tasks = generator.batch();
        let (batch, ids) = subject.record(&kernels, &tasks);
        let others = [
            Strategy::Auto,
            Strategy::Waves,
            Strategy::Auto,
            Strategy::Pipelines,
            Strategy::Links,
            Strategy::Mixed,
            Strategy::Queues,
            Strategy::Compiled,
        ];
        let strategy = if number % 4 == 3 { others[number as usize / 4 % others.len()] } else { Strategy::Stitched };
        let strategy = forced_strategy().unwrap_or(strategy);
        let mut plan = engine.plan_with(&batch, strategy).unwrap();
        // `auto` gets the runs to try other strategies.
        for round in 0..if strategy == Strategy::Auto { 9 } else { 3 } {
            for _ in 0..[0, 1, 4][round % 3] {
                generator.change(&subject, &mut plan, &ids, &mut tasks);
            }
            // SAFETY: every generated slice covers its task's range.
            drop(unsafe { plan.enqueue() }.unwrap());
            let on_slices: Vec<Task> = tasks.iter().map(|task| Task { lead: None, ..task.clone() }).collect();
            run(&mut engine.plan_with(&reference.record(&kernels, &on_slices).0, Strategy::Separate).unwrap());
        }
        let explanation = plan.explain();
        let wrong = subject.first_difference(&reference);
        assert_eq!(wrong, None, "seed {seed}, batch {number}\n{explanation}\n{tasks:?}\n{code}");
        assert!(!explanation.warnings.iter().any(|warning| warning.contains("`touches`")), "{explanation}");
        let is_asked_for = |solo: &uberkernel::SoloTask| tasks[solo.task].is_solo || strategy != Strategy::Stitched;
        assert!(plan.solo().iter().all(is_asked_for), "seed {seed}, batch {number}: {:?}", plan.solo());
        for task in explanation.launches.iter().filter(|launch| launch.stitched).flat_map(|launch| &launch.tasks) {
            seen.stitched_tasks += 1;
            let Task { step, lead, .. } = &tasks[task.task];
            seen.tasks_with_touches += usize::from(matches!(step, Step::Kernel(_)) && lead.is_some());
            seen.linked_tasks += usize::from(task.links > 0);
            seen.wide_steps += usize::from(task.links > 0 && task.items > 16_384);
            seen.fan_ins += usize::from(task.links > 2);
            seen.pipeline_steps += usize::from(task.pipeline.is_some());
            seen.image_tasks += usize::from(matches!(tasks[task.task].step, Step::Kernel(8 | 9)));
        }
        let compiled = explanation.launches.iter().filter(|launch| launch.compiled.is_some());
        seen.compiled_tasks += compiled.map(|launch| launch.tasks.len()).sum::<usize>();
        seen.batches += 1;
    }
    println!("seed {seed} on {}, {} builds: {seen:?}", engine.device().name, engine.builds());
}

#[test]
fn generated_batches_give_the_results_of_separate_launches() {
    let seen = over_sources(compare_one_source);
    assert_coverage(seen.pipeline_steps > 0 && seen.image_tasks > 0 && seen.tasks_with_touches > 0, &seen);
    assert_coverage(seen.linked_tasks == 0 || seen.wide_steps > 0 && seen.fan_ins > 0, &seen);
}
