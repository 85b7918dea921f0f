//! Chains and their near misses, with and without temporaries, against one launch a task on ordinary buffers.

mod recipes;

use fastrand::Rng;
use recipes::{BUFFERS, KEPT, KERNELS, LEN, Layout, Recipe, Step};
use uberkernel::{Arg, Batch, Buffer, Engine, Module, Order, Plan, Source, Strategy, TaskId};

use crate::setting;
use crate::support::{run, watchdog};

#[derive(Debug, Default)]
struct Seen {
    batches: u64,
    chained_tasks: usize,
    chained_tasks_with_touches: usize,
    /// Dependent tasks that were kept apart because of the elements that they touch.
    near_misses: usize,
    unstored_temporaries: usize,
    plans_with_stored_temporaries: usize,
    chains_broken_by_a_change: usize,
}

struct World {
    engine: Engine,
    module: Module,
    buffers: Vec<Buffer<u32>>,
}

impl World {
    fn new(engine: &Engine, module: &Module, seed: u64, has_temporaries: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let buffer = |number| match number >= KEPT && has_temporaries {
            true => engine.temporary(LEN),
            false => engine.buffer_from(&(0..LEN).map(|_| rng.u32(..)).collect::<Vec<_>>()),
        };
        Self {
            engine: engine.clone(),
            module: module.clone(),
            buffers: (0..BUFFERS).map(buffer).map(Result::unwrap).collect(),
        }
    }

    fn plan(&self, recipe: &Recipe, strategy: Strategy) -> (Plan, Vec<TaskId>) {
        let mut batch = Batch::new();
        // An empty task of each kernel keeps their set the same, and so the programs few.
        let (_, true_steps, near_misses) = KERNELS.iter().find(|(layout, ..)| *layout == recipe.layout).unwrap();
        for kernel in true_steps.iter().chain(*near_misses).map(|name| self.module.kernel(name).unwrap()) {
            batch.push(kernel.task(0).arg(&self.buffers[0]).arg(&self.buffers[1]).arg(0).arg(0).arg(0).arg(0)).unwrap();
        }
        let mut ids = Vec::new();
        for step in &recipe.steps {
            let kernel = self.module.kernel(step.kernel).unwrap();
            let task = match recipe.layout {
                Layout::Plane => kernel.task(recipe.global).local([8, 4]),
                _ => kernel.task(recipe.global[0]).local(32),
            };
            let [input, output] = self.pointers(recipe, step);
            let task = task.arg(input).arg(output).arg(step.count).arg(step.input.offset).arg(step.output.offset);
            ids.push(batch.push(task.arg(step.scalar)).unwrap());
        }
        (self.engine.plan_with(&batch, strategy).unwrap(), ids)
    }

    fn pointers(&self, recipe: &Recipe, step: &Step) -> [Arg; 2] {
        [step.input, step.output].map(|operand| {
            let pointer = Arg::from(self.buffers[operand.buffer].slice(operand.start..).unwrap());
            if recipe.has_touches { pointer.touches(operand.offset..operand.offset + step.count) } else { pointer }
        })
    }

    fn kept(&self) -> Vec<Vec<u32>> {
        self.buffers[..KEPT].iter().map(|buffer| buffer.read().unwrap()).collect()
    }
}

fn apply(world: &World, plan: &mut Plan, ids: &[TaskId], old: &Recipe, recipe: &Recipe) {
    for ((&id, old), new) in ids.iter().zip(&old.steps).zip(&recipe.steps) {
        let scalars = |step: &Step| [step.count, step.input.offset, step.output.offset, step.scalar as usize];
        for ((name, old), new) in ["n", "from", "to", "k"].into_iter().zip(scalars(old)).zip(scalars(new)) {
            if old != new {
                plan.set_arg(id, name, new).unwrap();
            }
        }
        if recipe.has_touches {
            for (name, pointer) in ["in", "out"].into_iter().zip(world.pointers(recipe, new)) {
                plan.set_arg(id, name, pointer).unwrap();
            }
        }
    }
}

/// Gives the number of its chained tasks.
fn count(plan: &Plan, seen: &mut Seen) -> usize {
    let explanation = plan.explain();
    assert!(!explanation.warnings.iter().any(|warning| warning.contains("`touches`")), "{explanation}");
    let waits = || explanation.launches.iter().flat_map(|launch| &launch.tasks).filter_map(|task| task.waits.as_ref());
    seen.near_misses +=
        waits().filter(|wait| wait.why_no_chain.as_ref().is_some_and(|why| why.contains("elements"))).count();
    seen.unstored_temporaries += explanation.unstored.len();
    seen.plans_with_stored_temporaries += usize::from(explanation.scratch_bytes > 0);
    let chained = waits().filter(|wait| wait.order == Order::Chain).count();
    seen.chained_tasks += chained;
    chained
}

#[test]
fn chains_and_near_misses_give_the_results_of_separate_launches() {
    let (batches, seed) = (setting("UBERKERNEL_BATCHES", 48), setting("UBERKERNEL_SEED", 1));
    let per_recipe = setting("UBERKERNEL_BATCHES_PER_RECIPE", 4);
    let engine = Engine::builder()
        .no_cache()
        .check_schedules()
        .delay_groups(if seed % 2 == 1 { 5 } else { 0 }, 300)
        .build()
        .unwrap();
    let module = engine.register(Source::code(include_str!("kernels.cl")).name("chains")).unwrap();
    let [subject, reference] = [true, false].map(|has_temporaries| World::new(&engine, &module, seed, has_temporaries));
    let (mut rng, mut seen) = (Rng::with_seed(seed), Seen::default());
    let mut with_temporaries = Recipe::new(&mut rng, true);
    for number in 0..batches {
        let _watchdog = watchdog();
        // Each distinct chain with temporaries takes a build, so such a recipe serves several batches.
        if number % (2 * per_recipe) == 0 {
            with_temporaries = Recipe::new(&mut rng, true);
        }
        let mut recipe =
            if number % 2 == 0 { with_temporaries.clone() } else { Recipe::new(&mut rng, false) }.resized(&mut rng);
        recipe.has_touches = number % 3 == 2;
        let strategy = match number % 32 {
            6 | 7 => Strategy::Chains,
            14 => Strategy::Queues,
            22 => Strategy::Links,
            30 | 31 => Strategy::Auto,
            _ => Strategy::Stitched,
        };
        let (mut plan, ids) = subject.plan(&recipe, strategy);
        let mut chained = 0;
        for round in 0..if strategy == Strategy::Auto { 9 } else { 3 } {
            if round > 0 {
                let changed = recipe.changed(&mut rng);
                apply(&subject, &mut plan, &ids, &recipe, &changed);
                recipe = changed;
            }
            run(&mut plan);
            run(&mut reference.plan(&recipe, Strategy::Separate).0);
            assert!(subject.kept() == reference.kept(), "seed {seed}, batch {number}\n{}\n{recipe:#?}", plan.explain());
            let before = std::mem::replace(&mut chained, count(&plan, &mut seen));
            seen.chained_tasks_with_touches += if recipe.has_touches { chained } else { 0 };
            seen.chains_broken_by_a_change += usize::from(chained < before && strategy != Strategy::Auto);
        }
        seen.batches += 1;
    }
    println!("seed {seed} on {}, {} builds: {seen:?}", engine.device().name, engine.builds());
    let Seen { chained_tasks, near_misses, unstored_temporaries, plans_with_stored_temporaries, .. } = seen;
    let counts = [
        chained_tasks,
        near_misses,
        unstored_temporaries,
        plans_with_stored_temporaries,
        seen.chains_broken_by_a_change,
        seen.chained_tasks_with_touches,
    ];
    crate::assert_coverage(!counts.contains(&0), seen);
}
