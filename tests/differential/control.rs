//! Batches with conditions, loops and scalars from the device, against a host that reads each when its turn comes.

use std::ops::Range;

use uberkernel::{Batch, Engine, Kernel, LoopId, Repeat, Result, Strategy, TaskId};

use crate::batches::Generator;
use crate::kernels::{SHAPES, Shape};
use crate::support::{run, watchdog};
use crate::world::{CALLER, ENGINE, Slice, Step, Task, World};
use crate::{Trial, over_sources};

#[derive(Debug)]
enum Node {
    Task(usize),
    When(usize, Vec<Node>),
    /// `stop` is a flag, and whether 0 ends the loop.
    Loop {
        number: usize,
        most: u32,
        stop: Option<(usize, bool)>,
        body: Vec<Node>,
    },
}

/// Tasks and flags are numbered, so that a change to a plan can be made here too.
#[derive(Debug, Default)]
struct Program {
    nodes: Vec<Node>,
    tasks: Vec<Task>,
    flags: Vec<Slice>,
    loops: usize,
}

impl Program {
    /// Mostly several systems on buffers of their own, and sometimes one on all.
    fn new(generator: &mut Generator) -> Self {
        let mut program = Self::default();
        let suits_grids = generator.rng.u8(..4) > 0;
        let systems: Vec<Range<usize>> = match generator.rng.u8(..3) {
            0 => vec![[ENGINE, 0..CALLER.end][generator.rng.usize(..2)].clone(); 2],
            _ => (0..generator.rng.usize(1..6)).map(|system| 2 * system..2 * system + 2).collect(),
        };
        for task in generator.begin(suits_grids) {
            let node = program.task(task);
            program.nodes.push(node);
        }
        for buffers in systems {
            generator.buffers = buffers;
            let nodes = program.list(generator, 0);
            program.nodes.extend(nodes);
        }
        program
    }

    fn task(&mut self, task: Task) -> Node {
        self.tasks.push(task);
        Node::Task(self.tasks.len() - 1)
    }

    fn list(&mut self, generator: &mut Generator, depth: usize) -> Vec<Node> {
        let mut nodes = Vec::new();
        for _ in 0..generator.rng.usize(usize::from(depth == 0)..4) {
            match generator.rng.usize(..4 + 3 * depth) {
                0 => {
                    let flag = self.flag(generator, &mut nodes);
                    nodes.push(Node::When(flag, self.list(generator, depth + 1)));
                }
                1 | 2 => nodes.push(self.repeat(generator, depth)),
                _ => {
                    for mut task in generator.some_tasks() {
                        if let Step::Kernel(kernel) = task.step
                            && generator.rng.u8(..4) == 0
                        {
                            // Such a scalar may force its task solo, and this kernel is then refused overlapping slices.
                            task.fetched = Some(generator.element()).filter(|_| SHAPES[kernel] != Shape::LocalVariable);
                        }
                        nodes.push(self.task(task));
                    }
                }
            }
        }
        nodes
    }

    fn repeat(&mut self, generator: &mut Generator, depth: usize) -> Node {
        let number = self.loops;
        self.loops += 1;
        let mut body = self.list(generator, depth + 1);
        let stop = (generator.rng.u8(..4) > 0).then(|| (self.flag(generator, &mut body), generator.rng.bool()));
        body.extend(self.list(generator, depth + 2));
        Node::Loop { number, most: generator.rng.u32(..6), stop, body }
    }

    /// An element that any task may write over, and that a new one usually sets to a small number.
    fn flag(&mut self, generator: &mut Generator, nodes: &mut Vec<Node>) -> usize {
        let decision = generator.decision();
        self.flags.push(decision.output.clone());
        if generator.rng.u8(..8) > 0 {
            nodes.push(self.task(decision));
        }
        self.flags.len() - 1
    }
}

struct Recorder<'a> {
    program: &'a Program,
    world: &'a World,
    kernels: &'a [Kernel],
    ids: Vec<TaskId>,
    loops: Vec<(usize, LoopId)>,
}

impl Recorder<'_> {
    fn record(&mut self, batch: &mut Batch, nodes: &[Node]) -> Result<()> {
        let (program, world) = (self.program, self.world);
        for node in nodes {
            match node {
                Node::Task(task) => self.ids.push(batch.push(world.task(self.kernels, &program.tasks[*task]))?),
                Node::When(flag, body) => {
                    batch.when(world.region(&program.flags[*flag]), |batch| self.record(batch, body))?
                }
                Node::Loop { number, most, stop, body } => {
                    let repeat =
                        match stop.map(|(flag, stops_if_zero)| (world.region(&program.flags[flag]), stops_if_zero)) {
                            Some((flag, true)) => Repeat::times(*most).while_set(flag),
                            Some((flag, false)) => Repeat::times(*most).until(flag),
                            None => Repeat::times(*most),
                        };
                    let id = batch.repeat(repeat, |batch| self.record(batch, body))?;
                    self.loops.push((*number, id));
                }
            }
        }
        Ok(())
    }
}

/// Launches one task at a time, and uses no condition, loop, promise or fetched scalar of the library's.
struct Host<'a> {
    program: &'a Program,
    world: &'a World,
    kernels: &'a [Kernel],
    engine: &'a Engine,
    rounds: Vec<u64>,
}

impl Host<'_> {
    fn run(&mut self, nodes: &[Node]) {
        let Self { program, world, .. } = *self;
        let is_zero = |flag: usize| world.element(&program.flags[flag]) == 0;
        for node in nodes {
            match node {
                Node::Task(task) => {
                    let task = &program.tasks[*task];
                    let scalar = task.fetched.as_ref().map_or(task.scalar, |element| world.element(element));
                    let plain = Task { lead: None, fetched: None, scalar, ..task.clone() };
                    run(&mut self
                        .engine
                        .plan_with(&world.record(self.kernels, &[plain]).0, Strategy::Separate)
                        .unwrap());
                }
                Node::When(flag, _) if is_zero(*flag) => {}
                Node::When(_, body) => self.run(body),
                Node::Loop { number, most, stop, body } => {
                    for _ in 0..*most {
                        self.run(body);
                        self.rounds[*number] += 1;
                        if stop.is_some_and(|(flag, stops_if_zero)| is_zero(flag) == stops_if_zero) {
                            break;
                        }
                    }
                }
            }
        }
    }
}

#[derive(Debug, Default)]
struct Seen {
    batches: u64,
    grids: usize,
    grids_of_several_groups: usize,
    launches_of_several_grids: usize,
    host_loops: usize,
    compiled_loops: usize,
    stitched_fetches: usize,
    loops_ended_by_flags: usize,
}

fn compare_one_source(seed: u64, batches: u64, seen: &mut Seen) {
    let Trial { engine, mut generator, code, kernels, subject, reference } = Trial::new(seed);
    for number in 0..batches {
        let _watchdog = watchdog();
        let mut program = Program::new(&mut generator);
        let mut batch = Batch::new();
        let mut recorder =
            Recorder { program: &program, world: &subject, kernels: &kernels, ids: Vec::new(), loops: Vec::new() };
        recorder.record(&mut batch, &program.nodes).unwrap();
        let Recorder { ids, loops, .. } = recorder;
        let others = [
            Strategy::Links,
            Strategy::Auto,
            Strategy::Pipelines,
            Strategy::Links,
            Strategy::Waves,
            Strategy::Separate,
            Strategy::Compiled,
        ];
        let strategy = if number % 2 == 1 { others[number as usize / 2 % others.len()] } else { Strategy::Stitched };
        let mut plan = engine.plan_with(&batch, crate::forced_strategy().unwrap_or(strategy)).unwrap();
        for changes in [0, 0, 4] {
            for _ in 0..changes {
                if let Some(buffers) = generator.change(&subject, &mut plan, &ids, &mut program.tasks) {
                    program.flags.iter_mut().for_each(|flag| flag.swap_buffers(buffers));
                }
            }
            // SAFETY: every generated slice covers its task's range.
            drop(unsafe { plan.enqueue() }.unwrap());
            let rounds = vec![0; program.loops];
            let mut host = Host { program: &program, world: &reference, kernels: &kernels, engine: &engine, rounds };
            host.run(&program.nodes);
            let case = || format!("seed {seed}, batch {number}\n{:#}\n{program:?}\n{code}", plan.explain());
            assert_eq!(subject.first_difference(&reference), None, "{}", case());
            for &(number, id) in &loops {
                assert_eq!(plan.rounds(id).unwrap(), host.rounds[number], "loop {number}, {}", case());
            }
            let is_cut_short = |node: &&Node| matches!(**node, Node::Loop { number, most, .. } if (2..most.into()).contains(&host.rounds[number]));
            seen.loops_ended_by_flags += program.nodes.iter().filter(is_cut_short).count();
        }
        let explanation = plan.explain();
        seen.host_loops += explanation.limits.iter().filter(|limit| limit.order == uberkernel::Order::Read).count();
        for launch in explanation.launches.iter().filter(|launch| launch.stitched) {
            seen.grids += launch.teams.len();
            seen.compiled_loops += usize::from(launch.compiled.is_some());
            seen.grids_of_several_groups += launch.teams.iter().filter(|&&groups| groups > 1).count();
            seen.launches_of_several_grids += usize::from(launch.teams.len() > 1);
            seen.stitched_fetches +=
                launch.tasks.iter().filter(|task| program.tasks[task.task].fetched.is_some()).count();
        }
        seen.batches += 1;
    }
    println!("seed {seed} on {}, {} builds: {seen:?}", engine.device().name, engine.builds());
}

#[test]
fn generated_conditions_and_loops_give_the_results_of_a_host_that_reads_the_flags() {
    let seen = over_sources(compare_one_source);
    let Seen { grids, launches_of_several_grids, host_loops, stitched_fetches, loops_ended_by_flags, .. } = seen;
    crate::assert_coverage(
        ![grids, launches_of_several_grids, host_loops, stitched_fetches, loops_ended_by_flags].contains(&0),
        seen,
    );
}
