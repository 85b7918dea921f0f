//! Works out why a plan is as it is.

use super::report::{CompiledReport, LaunchReport, Order, SoloTask, TaskReport, Wait};
use super::wording::{Dependency, Wording};
use crate::engine::execute::bound::Launch;
use crate::engine::record::Recording;
use crate::schedule::{
    Graph, Inquiry, KernelSets, LevelCause, Levels, LongestWait, Need, Place, Position, Problem, Reason, Solo,
    Stitched, Surveyor,
};
use crate::work::{self, By, CompiledLoop, Id, Task};

pub(crate) fn solo_task(wording: Wording<'_>, solo: &Solo) -> SoloTask {
    let name = wording.recording.task_name(solo.task);
    SoloTask { task: solo.task.index(), name, reason: wording.solo_reason(solo.task, solo.reason) }
}

pub(crate) struct Explainer<'a> {
    pub wording: Wording<'a>,
    pub inquiry: Inquiry<'a>,
    pub surveyor: Surveyor<'a>,
    /// `None` for a task with an empty range.
    pub positions: By<Task, Option<Position>>,
    waits: By<Task, Option<LongestWait>>,
}

fn positions(problem: Problem<'_>, kernel_sets: &KernelSets, launches: &[Launch]) -> By<Task, Option<Position>> {
    let mut positions = By::repeat(None, problem.work.tasks().len());
    let alone = |task, launch| {
        let need = Need::of(problem, kernel_sets, &[task]);
        Position {
            task,
            launch,
            leader: task,
            head: task,
            chain_len: 1,
            solo: None,
            pipeline_need: need,
            launch_need: need,
        }
    };
    for (index, launch) in launches.iter().enumerate() {
        let command = match launch {
            Launch::Solo(solo, _) | Launch::DriverCall(solo) => {
                let reason = Some(solo.reason).filter(|&reason| reason != Reason::NothingToShare);
                positions[solo.task] = Some(Position { solo: reason, ..alone(solo.task, index) });
                continue;
            }
            Launch::Stitched(launch) => &launch.command,
        };
        let need_of =
            |steps: &[Place]| Need::of(problem, kernel_sets, &Vec::from_iter(steps.iter().map(|step| step.task)));
        let together = command.pipelines().map(need_of).reduce(|all, next| all.with(next).unwrap_or(all));
        for steps in command.pipelines() {
            let (leader, pipeline_need) = (steps[0].task, need_of(steps));
            let launch_need = together.unwrap_or(pipeline_need);
            for step in steps {
                let chain = command.tasks_at(step);
                let (head, chain_len) = (step.task, chain.len());
                for &task in chain {
                    let own = alone(task, index);
                    positions[task] = Some(Position { leader, head, chain_len, pipeline_need, launch_need, ..own });
                }
            }
        }
        // One worker needs only barriers, so all its tasks are as one pipeline.
        let lone_grids = command.grids.iter().flatten().filter(|grid| grid.workers == 1).map(|grid| {
            Vec::from_iter(grid.supersteps.iter().flatten().flat_map(|(places, _)| &command.places[places.clone()]))
        });
        let lone_loop = command.compiled.iter().filter(|compiled| compiled.code.workers == 1);
        for places in lone_grids.chain(lone_loop.map(|_| Vec::from_iter(&command.places))) {
            let mut leader = None;
            for &task in places.into_iter().flat_map(|place| command.tasks_at(place)) {
                positions[task].iter_mut().for_each(|position| position.leader = *leader.get_or_insert(task));
            }
        }
    }
    positions
}

fn describe_compiled(code: &CompiledLoop) -> CompiledReport {
    let (steps, workers) = (code.steps(), code.workers);
    let count = |is: fn(work::Wait) -> bool| steps.iter().filter(|step| workers > 1 && is(step.wait)).count();
    CompiledReport {
        workers,
        steps: steps.len(),
        full_waits: count(|wait| wait == work::Wait::All),
        partial_waits: count(|wait| matches!(wait, work::Wait::Within(1..))),
    }
}

impl<'a> Explainer<'a> {
    pub fn new(
        recording: &'a Recording,
        problem: Problem<'a>,
        graph: &Graph,
        kernel_sets: &KernelSets,
        launches: &[Launch],
    ) -> Self {
        let positions = positions(problem, kernel_sets, launches);
        let is_linked = |launch: &Launch| matches!(launch, Launch::Stitched(launch) if launch.command.has_counters());
        Self {
            wording: Wording { recording, problem },
            inquiry: Inquiry { problem, has_links: launches.iter().any(is_linked) },
            surveyor: Surveyor::new(problem),
            waits: Levels::of(graph).longest_waits(graph, |task| Some(positions.get(task).copied()??.launch)),
            positions,
        }
    }

    pub fn launch(&mut self, launch: &Launch) -> LaunchReport {
        match launch {
            Launch::Solo(solo, launch) => self.solo(solo, launch.range().local.iter().product::<usize>() as u64),
            Launch::DriverCall(solo) => self.solo(solo, 1),
            Launch::Stitched(launch) => self.stitched(&launch.command),
        }
    }

    fn solo(&mut self, solo: &Solo, group_size: u64) -> LaunchReport {
        LaunchReport {
            stitched: false,
            linked: false,
            teams: Vec::new(),
            compiled: None,
            wave: solo.level as usize,
            work_items: self.wording.recording.work().task(solo.task).range.items(),
            group_size,
            reason: Some(self.wording.solo_reason(solo.task, solo.reason)),
            tasks: vec![self.task(solo.task)],
        }
    }

    fn stitched(&mut self, command: &Stitched) -> LaunchReport {
        let mut tasks = Vec::new();
        let mut links = command.links.iter().flat_map(|links| &links.by_place);
        for steps in command.pipelines() {
            for place in steps {
                let (chain, mut waits) = (command.tasks_at(place), links.next().map_or(0, |link| link.waits.len()));
                for &task in chain {
                    tasks.push(TaskReport {
                        start: place.first.into(),
                        width: place.width.into(),
                        padding: self.padding(place, command.group.into()),
                        pipeline: (steps.len() > 1 || chain.len() > 1).then_some(steps[0].task.index()),
                        chain: (chain.len() > 1).then_some(place.task.index()),
                        links: std::mem::take(&mut waits),
                        ..self.task(task)
                    });
                }
            }
        }
        LaunchReport {
            stitched: true,
            linked: command.links.is_some(),
            teams: command.grids.iter().flatten().map(|grid| grid.workers).collect(),
            compiled: command.compiled.as_ref().map(|compiled| describe_compiled(&compiled.code)),
            wave: command.level as usize,
            work_items: command.work_items.into(),
            group_size: command.group.into(),
            reason: None,
            tasks,
        }
    }

    /// As if it ran solo.
    fn task(&mut self, task: Id<Task>) -> TaskReport {
        let items = self.wording.recording.work().task(task).range.items();
        TaskReport {
            task: task.index(),
            name: self.wording.recording.task_name(task),
            kernel: self.wording.recording.kernel(task).full_name(),
            items,
            start: 0,
            width: items,
            padding: 0,
            pipeline: None,
            chain: None,
            links: 0,
            waits: self.dependency(task).map(|dependency| self.wait(dependency)),
        }
    }

    fn padding(&self, place: &Place, group: u64) -> u64 {
        let range = &self.wording.recording.work().task(place.task).range;
        let width = u64::from(place.width);
        let busy = if self.wording.recording.kernel(place.task).info().uses.is_cooperative() {
            width / group * u64::from(range.group_size())
        } else if self.inquiry.problem.profile.loops_over_items {
            range.items().div_ceil(place.run(range.items() as u32).into())
        } else {
            range.items()
        };
        width.saturating_sub(busy)
    }

    pub fn dependency(&self, task: Id<Task>) -> Option<Dependency> {
        let wait = self.waits[task]?;
        let pair @ [earlier, later] = [self.positions[wait.on]?, self.positions[task]?];
        let order = if earlier.head == later.head {
            Order::Chain
        } else if earlier.leader == later.leader {
            Order::Pipeline
        } else if earlier.launch == later.launch {
            Order::Link
        } else {
            Order::Wave
        };
        Some(Dependency { wait, pair, order, cause: (order == Order::Wave).then(|| self.inquiry.why_wave(wait, pair)) })
    }

    pub fn wait(&mut self, Dependency { wait, pair, order, cause }: Dependency) -> Wait {
        let clash = wait.parameter.and_then(|_| self.surveyor.clash([wait.on, wait.task]));
        let (buffer, advice) = self.wording.clash(wait, clash);
        let could_share = !cause.is_some_and(LevelCause::rules_out_sharing);
        let lacks_pipeline = matches!(order, Order::Link | Order::Wave) && could_share;
        Wait {
            task: wait.on.index(),
            buffer,
            advice,
            order,
            why_no_chain: (order != Order::Chain).then(|| self.why_no_chain(pair)),
            why_no_pipeline: lacks_pipeline.then(|| self.inquiry.why_no_pipeline(pair).to_string()),
            why_wave: cause.map(|cause| self.wording.level_cause(cause)),
        }
    }

    fn why_no_chain(&mut self, pair: [Position; 2]) -> String {
        let tasks = pair.map(|position| position.task);
        match self.surveyor.check(tasks, &|_| false) {
            Err(cause) => self.wording.broken_rule(tasks, cause),
            Ok(()) => self.inquiry.why_no_chain(&mut self.surveyor, pair).to_string(),
        }
    }
}
