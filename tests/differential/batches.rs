//! Generates batches: tasks at random, and among them the shapes of graph that real programs have.

use std::ops::Range;

use fastrand::Rng;
use uberkernel::{Plan, TaskId};

use crate::kernels::{SHAPES, Shape};
use crate::world::{CALLER, ENGINE, FLOATS, IMAGES, LEN, Slice, Step, Task, World, dims};

/// The most items of a wide step, and of any other.
const WIDE: usize = 20_000;
const NARROW: usize = 1500;
/// The kernels of `SHAPES` that take any two integer buffers, and write an element for each item.
const STEPS: [usize; 5] = [0, 1, 3, 4, 7];

pub struct Generator {
    pub rng: Rng,
    /// Few, because a CPU's driver compiles anew for each group size.
    groups: Vec<Vec<usize>>,
    /// What this batch draws from.
    pub buffers: Range<usize>,
    has_images: bool,
    /// Then it keeps to one group size, and has no task that is solo or takes images or `constant` data.
    suits_grids: bool,
    grid_group: usize,
    /// Where this batch's slices end, so that its tasks meet often or seldom.
    len: usize,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let lines: [&[usize]; 6] = [&[1], &[3], &[32], &[64], &[100], &[256]];
        let blocks: [&[usize]; 5] = [&[8, 8], &[5, 3], &[16, 2], &[2, 3, 2], &[4, 4, 4]];
        let groups = vec![rng.choice(lines).unwrap().to_vec(), rng.choice(blocks).unwrap().to_vec()];
        Self { rng, groups, buffers: ENGINE, has_images: false, suits_grids: false, grid_group: 0, len: LEN }
    }

    fn slice(&mut self, buffer: usize, len: usize) -> Slice {
        let last = self.len.max(len) - len;
        let start = match self.rng.u8(..4) {
            0 => 0,
            1 => self.rng.usize(..=last),
            _ => self.rng.usize(..=last) / 128 * 128,
        };
        let end = if self.rng.u8(..6) == 0 { LEN } else { start + len };
        Slice { buffer, range: start..end }
    }

    fn group(&mut self) -> Vec<usize> {
        self.groups[if self.suits_grids { self.grid_group } else { self.rng.usize(..2) }].clone()
    }

    fn global(&mut self, group: &[usize]) -> Vec<usize> {
        let most = [(NARROW / group[0]).min(70), 5, 3][group.len() - 1];
        group.iter().map(|side| side * self.rng.usize(1..=most)).collect()
    }

    fn lead(&mut self, shape: Option<Shape>) -> Option<usize> {
        match self.rng.u8(..6) {
            // A whole buffer would pass the limit on `constant` data.
            0 if shape != Some(Shape::Constant) => Some(LEN),
            0 | 1 => Some(self.rng.usize(..1000)),
            _ => None,
        }
    }

    fn task(&mut self, step: Step) -> Task {
        let shape = if let Step::Kernel(index) = step { Some(SHAPES[index]) } else { None };
        let group = self.group();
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
            fetched: None,
            is_solo: self.rng.u8(..40) == 0 && !self.suits_grids,
            lead: self.lead(shape),
        }
    }

    /// A task of about this many items, which reads all over `input` and writes from `start` on.
    fn step(&mut self, input: &Slice, buffer: usize, start: usize, items: usize) -> Task {
        let kernel = self.rng.choice(STEPS).unwrap();
        let task = self.task(Step::Kernel(kernel));
        let group = self.group();
        let mut global = group.clone();
        let axis = self.rng.usize(..group.len());
        global[axis] *= (items / group.iter().product::<usize>()).max(1);
        let output = Slice { buffer, range: start..start + global.iter().product::<usize>() };
        let (read, offset) = (input.range.len(), vec![0; global.len()]);
        Task { global, local: Some(group), offset, input: input.clone(), read, output, ..task }
    }

    fn two_buffers(&mut self) -> [usize; 2] {
        let first = self.rng.usize(..self.buffers.len());
        let second = (first + self.rng.usize(1..self.buffers.len())) % self.buffers.len();
        [first, second].map(|index| self.buffers.start + index)
    }

    /// Wide steps to and fro, so that each writes over what other groups have just read.
    fn wide_steps(&mut self) -> Vec<Task> {
        let [mut from, mut to] = self.two_buffers();
        let items = self.rng.usize(NARROW..WIDE);
        let mut tasks = Vec::new();
        for _ in 0..self.rng.usize(2..5) {
            tasks.push(self.step(&Slice { buffer: from, range: 0..items }, to, 0, items));
            (from, to) = (to, from);
        }
        tasks
    }

    /// One task feeds many, each with a piece of its own; then one, or many, read all pieces and write over the first buffer.
    fn fan(&mut self) -> Vec<Task> {
        let [hub, pieces] = self.two_buffers();
        let (count, piece) = (self.rng.usize(2..14), self.rng.usize(256..NARROW));
        let [whole_hub, all_pieces] = [hub, pieces].map(|buffer| Slice { buffer, range: 0..count * piece });
        let mut tasks = vec![self.step(&all_pieces, hub, 0, count * piece)];
        tasks.extend((0..count).map(|index| self.step(&whole_hub, pieces, index * piece, piece)));
        let readers = if self.rng.bool() { 1 } else { count };
        tasks.extend((0..readers).map(|index| self.step(&all_pieces, hub, index * piece, piece)));
        tasks
    }

    fn kernels(&self) -> usize {
        if self.has_images { SHAPES.len() } else { SHAPES.len() - 2 }
    }

    /// Starts a batch with an empty task of each kernel, which keeps their set the same, and so the programs few.
    pub fn begin(&mut self, suits_grids: bool) -> Vec<Task> {
        self.len = [4096, LEN][self.rng.usize(..2)];
        self.buffers = [ENGINE, ENGINE, 2..CALLER.start + 2, 0..CALLER.end][self.rng.usize(..4)].clone();
        self.has_images = self.rng.u8(..3) == 0 && !suits_grids;
        self.suits_grids = suits_grids;
        self.grid_group = usize::from(suits_grids && self.rng.bool());
        (0..self.kernels())
            .flat_map(|index| [0, 1].map(|image| (index, image)))
            .map(|(index, image)| {
                let task = self.task(Step::Kernel(index));
                Task { global: vec![0; task.global.len()], image, ..task }
            })
            .collect()
    }

    /// One at random, and now and then a shape of graph after it.
    pub fn some_tasks(&mut self) -> Vec<Task> {
        let kernels = self.kernels();
        let step = match self.rng.usize(..kernels + 2) {
            index if index < kernels && !(self.suits_grids && SHAPES[index] == Shape::Constant) => Step::Kernel(index),
            index if index == kernels => Step::Fill,
            _ => Step::Copy,
        };
        let mut tasks = vec![self.task(step)];
        match self.rng.u8(..if self.suits_grids { 6 } else { 24 }) {
            0 => tasks.extend(self.wide_steps()),
            1 => tasks.extend(self.fan()),
            _ => {}
        }
        tasks
    }

    pub fn batch(&mut self) -> Vec<Task> {
        let mut tasks = self.begin(false);
        for _ in 0..[3, 12, 60][self.rng.usize(..3)] {
            tasks.extend(self.some_tasks());
        }
        tasks.extend([Step::Fill, Step::Copy].map(|step| self.task(step)));
        tasks
    }

    pub fn element(&mut self) -> Slice {
        let (buffer, start) = (self.rng.usize(self.buffers.clone()), self.rng.usize(..self.len));
        Slice { buffer, range: start..start + 1 }
    }

    /// A task that sets a flag.
    pub fn decision(&mut self) -> Task {
        let [input, output] = self.two_buffers().map(|buffer| Slice { buffer, ..self.element() });
        Task { step: Step::Decide, input, output, scalar: self.rng.u32(2..7), ..self.task(Step::Fill) }
    }

    /// Makes one change to both the plan and the description. Returns the buffers that it has swapped, if any.
    pub fn change(&mut self, world: &World, plan: &mut Plan, ids: &[TaskId], tasks: &mut [Task]) -> Option<[usize; 2]> {
        let index = self.rng.usize(..tasks.len());
        let (id, task) = (ids[index], &mut tasks[index]);
        match (self.rng.u8(..5), task.step.clone()) {
            (0, _) => {
                let [first, second] = self.two_buffers();
                plan.swap(world.whole(first), world.whole(second)).unwrap();
                let slices = tasks
                    .iter_mut()
                    .flat_map(|task| [&mut task.input, &mut task.output].into_iter().chain(&mut task.fetched));
                slices.for_each(|slice| slice.swap_buffers([first, second]));
                return Some([first, second]);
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
                    if SHAPES[kernel] == Shape::Constant {
                        task.input.range.end = task.input.range.start + task.read;
                    }
                    let (input, from) = world.pointer(&task.input, task.read, task.lead);
                    plan.set_arg(id, "from", from).unwrap();
                    plan.set_arg(id, "in", input).unwrap();
                }
            }
            (_, Step::Copy | Step::Decide) => {}
            (_, step) => {
                task.scalar = self.rng.u32(..1 << 20);
                task.fetched = task.fetched.take().filter(|_| self.rng.bool()).map(|_| self.element());
                plan.set_arg(id, if step == Step::Fill { "value" } else { "k" }, world.scalar(task)).unwrap();
            }
        }
        None
    }
}
