//! Generates batches, changes their plans between runs, and compares with one launch a task.
//!
//! `UBERKERNEL_BATCHES` sets how many, `UBERKERNEL_BATCHES_PER_SOURCE` how many share their kernels
//! and group sizes (building dominates on a CPU), and `UBERKERNEL_SEED` the first source's seed.

mod kernels;
#[path = "../support/mod.rs"]
mod support;
mod world;

use std::ops::Range;

use fastrand::Rng;
use kernels::{SHAPES, Shape};
use support::{embedded, run, watchdog};
use uberkernel::{Kernel, Plan, Source, Strategy, TaskId};
use world::{CALLER, ENGINE, FLOATS, IMAGES, LEN, Slice, Step, Task, World, dims};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

struct Generator {
    rng: Rng,
    /// Few, because a CPU's driver compiles anew for each group size.
    groups: Vec<Vec<usize>>,
    /// What this batch draws from.
    buffers: Range<usize>,
    has_images: bool,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let lines: [&[usize]; 6] = [&[1], &[3], &[32], &[64], &[100], &[256]];
        let blocks: [&[usize]; 5] = [&[8, 8], &[5, 3], &[16, 2], &[2, 3, 2], &[4, 4, 4]];
        let groups = vec![rng.choice(lines).unwrap().to_vec(), rng.choice(blocks).unwrap().to_vec()];
        Self { rng, groups, buffers: ENGINE, has_images: false }
    }

    fn slice(&mut self, buffer: usize, len: usize) -> Slice {
        let start = match self.rng.u8(..4) {
            0 => 0,
            1 => self.rng.usize(..=LEN - len),
            _ => self.rng.usize(..=LEN - len) / 128 * 128,
        };
        let end = if self.rng.u8(..6) == 0 { LEN } else { start + len };
        Slice { buffer, range: start..end }
    }

    fn global(&mut self, group: &[usize]) -> Vec<usize> {
        let most = [(1500 / group[0]).min(70), 5, 3][group.len() - 1];
        group.iter().map(|side| side * self.rng.usize(1..=most)).collect()
    }

    fn task(&mut self, step: Step) -> Task {
        let shape = if let Step::Kernel(index) = step { Some(SHAPES[index]) } else { None };
        let group = self.groups[self.rng.usize(..2)].clone();
        let global = self.global(&group);
        let items = global.iter().product::<usize>().max(4);
        let buffers = if shape == Some(Shape::Floats) { FLOATS } else { self.buffers.clone() };
        let buffer = self.rng.usize(buffers.clone());
        let mut output = self.slice(buffer, items);
        let read = if step == Step::Copy { items } else { self.rng.usize(1..600) };
        let mut input = loop {
            let buffer = self.rng.usize(buffers.clone());
            let input = self.slice(buffer, read);
            if buffer != output.buffer
                || input.range.start + read <= output.range.start
                || input.range.start >= output.range.start + items
            {
                break input;
            }
        };
        if matches!(shape, None | Some(Shape::Constant)) {
            input.range.end = input.range.start + read;
            output.range.end = output.range.start + items;
        }
        let offset = global.iter().map(|_| if self.rng.bool() { 0 } else { self.rng.usize(..1000) }).collect();
        // A default group size is a new one nearly every time, so most tasks give theirs.
        let local = (shape != Some(Shape::Map)
            || group.len() == 1
            || global.iter().product::<usize>() > 2 * group.iter().product::<usize>())
        .then_some(group);
        Task {
            step,
            global,
            local,
            offset,
            input,
            read,
            output,
            image: self.rng.usize(..IMAGES),
            scalar: self.rng.u32(..1 << 20),
            is_solo: self.rng.u8(..40) == 0,
        }
    }

    fn batch(&mut self) -> Vec<Task> {
        self.buffers = [ENGINE, ENGINE, 2..CALLER.start + 2, 0..CALLER.end][self.rng.usize(..4)].clone();
        self.has_images = self.rng.u8(..3) == 0;
        let kernels = if self.has_images { SHAPES.len() } else { SHAPES.len() - 2 };
        // An empty task of each kernel keeps their set the same, and so the programs few.
        let mut tasks: Vec<Task> = (0..kernels)
            .flat_map(|index| [0, 1].map(|image| (index, image)))
            .map(|(index, image)| {
                let task = self.task(Step::Kernel(index));
                Task { global: vec![0; task.global.len()], image, ..task }
            })
            .collect();
        for _ in 0..[3, 12, 60][self.rng.usize(..3)] {
            let step = match self.rng.usize(..kernels + 2) {
                index if index < kernels => Step::Kernel(index),
                index if index == kernels => Step::Fill,
                _ => Step::Copy,
            };
            tasks.push(self.task(step));
        }
        tasks.extend([Step::Fill, Step::Copy].map(|step| self.task(step)));
        tasks
    }

    /// Makes one change to both the plan and the description.
    fn change(&mut self, world: &World, plan: &mut Plan, ids: &[TaskId], tasks: &mut [Task]) {
        let index = self.rng.usize(..tasks.len());
        let (id, task) = (ids[index], &mut tasks[index]);
        match (self.rng.u8(..5), task.step.clone()) {
            (0, _) => {
                let first = self.rng.usize(self.buffers.clone());
                let second = self.buffers.start
                    + (first - self.buffers.start + self.rng.usize(1..self.buffers.len())) % self.buffers.len();
                plan.swap(world.whole(first), world.whole(second)).unwrap();
                for slice in tasks
                    .iter_mut()
                    .flat_map(|task| [&mut task.input, &mut task.output])
                    .filter(|slice| [first, second].contains(&slice.buffer))
                {
                    slice.buffer = first + second - slice.buffer;
                }
            }
            (1, Step::Kernel(_)) => {
                let last = task.global.len() - 1;
                task.global[last] =
                    task.local.as_ref().map_or(0, |local| task.global[last] / local[last] / 2 * local[last]);
                plan.set_range(id, dims(&task.global)).unwrap();
            }
            (2, Step::Kernel(kernel)) if !matches!(SHAPES[kernel], Shape::Floats | Shape::ReadsImage) => {
                let buffer = self.rng.usize(self.buffers.clone());
                if buffer != task.output.buffer {
                    task.input = self.slice(buffer, task.read);
                    plan.set_arg(id, "in", world.region(&task.input)).unwrap();
                }
            }
            (_, Step::Copy) => {}
            (_, step) => {
                task.scalar = self.rng.u32(..1 << 20);
                plan.set_arg(id, if step == Step::Fill { "value" } else { "k" }, task.scalar).unwrap();
            }
        }
    }
}

#[derive(Debug, Default)]
struct Seen {
    batches: u64,
    stitched_tasks: usize,
    pipeline_steps: usize,
    image_tasks: usize,
}

fn compare_one_source(seed: u64, batches: u64, seen: &mut Seen) {
    let (engine, queue, _) = embedded(seed % 4 != 3);
    let mut generator = Generator::new(seed);
    let code = kernels::source(&mut generator.rng);
    let module = engine.register(Source::code(&code)).unwrap();
    let kernels: Vec<Kernel> = (0..SHAPES.len()).map(|index| module.kernel(&format!("k{index}")).unwrap()).collect();
    let (subject, reference) = (World::new(&engine, &queue, seed), World::new(&engine, &queue, seed));
    for number in 0..batches {
        let _watchdog = watchdog();
        let mut tasks = generator.batch();
        let (batch, ids) = subject.record(&kernels, &tasks);
        let strategy = if number % 4 == 3 { Strategy::Auto } else { Strategy::Stitched };
        let mut plan = engine.plan_with(&batch, strategy).unwrap();
        for round in 0..3 {
            for _ in 0..[0, 1, 4][round] {
                generator.change(&subject, &mut plan, &ids, &mut tasks);
            }
            // SAFETY: every generated slice covers its task's range.
            drop(unsafe { plan.enqueue() }.unwrap());
            run(&mut engine.plan_with(&reference.record(&kernels, &tasks).0, Strategy::Separate).unwrap());
        }
        let explanation = plan.explain();
        for (buffer, (actual, expected)) in subject.contents().iter().zip(reference.contents()).enumerate() {
            let wrong = actual.iter().zip(&expected).position(|(a, b)| a != b);
            assert_eq!(wrong, None, "seed {seed}, batch {number}, buffer {buffer}\n{explanation}\n{tasks:?}\n{code}");
        }
        let is_asked_for = |solo: &uberkernel::SoloTask| tasks[solo.task].is_solo || strategy == Strategy::Auto;
        assert!(plan.solo().iter().all(is_asked_for), "seed {seed}, batch {number}: {:?}", plan.solo());
        for task in explanation.launches.iter().filter(|launch| launch.stitched).flat_map(|launch| &launch.tasks) {
            seen.stitched_tasks += 1;
            seen.pipeline_steps += usize::from(task.pipeline.is_some());
            seen.image_tasks += usize::from(matches!(tasks[task.task].step, Step::Kernel(8 | 9)));
        }
        seen.batches += 1;
    }
    println!("seed {seed} on {}, {} builds: {seen:?}", engine.device().name, engine.builds());
}

#[test]
fn generated_batches_give_the_results_of_separate_launches() {
    let (batches, per_source) = (setting("UBERKERNEL_BATCHES", 40), setting("UBERKERNEL_BATCHES_PER_SOURCE", 1000));
    let mut seen = Seen::default();
    for seed in setting("UBERKERNEL_SEED", 1).. {
        if seen.batches == batches {
            break;
        }
        compare_one_source(seed, per_source.min(batches - seen.batches), &mut seen);
    }
    assert!(seen.pipeline_steps > 0 && seen.image_tasks > 0, "{seen:?}");
}
