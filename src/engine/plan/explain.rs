//! Works out why a plan is as it is.

use super::bound::Launch;
use super::report::{LaunchReport, Order, SoloTask, TaskReport, Wait};
use crate::engine::record::Recording;
use crate::schedule::{
    Bundles, Graph, Levels, LongestWait, Place, Problem, Reason, Solo, Stitched, Surveyor, WaveCause,
};
use crate::work::{Argument, By, Id, Task};

pub(super) fn solo_task(recording: &Recording, solo: &Solo) -> SoloTask {
    let reason = match recording.kernel(solo.task).obstacle() {
        Some(obstacle) if solo.reason == Reason::Obstacle => obstacle.to_string(),
        _ => solo.reason.to_string(),
    };
    SoloTask { task: solo.task.index(), name: recording.task_name(solo.task), reason }
}

/// Where a task runs.
#[derive(Clone, Copy)]
struct Position {
    launch: usize,
    /// The first step of its pipeline, or else the task itself.
    leader: Id<Task>,
    /// The first task of its chain, or else the task itself.
    head: Id<Task>,
    must_be_solo: bool,
}

pub(super) struct Explainer<'a> {
    recording: &'a Recording,
    problem: Problem<'a>,
    graph: &'a Graph,
    bundles: &'a Bundles,
    waves: Levels,
    surveyor: Surveyor<'a>,
    positions: By<Task, Option<Position>>,
    has_links: bool,
}

impl<'a> Explainer<'a> {
    pub fn new(
        recording: &'a Recording,
        problem: Problem<'a>,
        graph: &'a Graph,
        bundles: &'a Bundles,
        launches: &[Launch],
    ) -> Self {
        let mut positions = By::repeat(None, recording.work().tasks().len());
        let mut has_links = false;
        for (index, launch) in launches.iter().enumerate() {
            match launch {
                Launch::Solo(solo, _) | Launch::DriverCall(solo) => {
                    let must_be_solo = solo.reason != Reason::NothingToShare;
                    positions[solo.task] =
                        Some(Position { launch: index, leader: solo.task, head: solo.task, must_be_solo });
                }
                Launch::Stitched(launch) => {
                    has_links |= launch.command.links.is_some();
                    for steps in launch.command.pipelines() {
                        for step in steps {
                            let position =
                                Position { launch: index, leader: steps[0].task, head: step.task, must_be_solo: false };
                            launch.command.tasks_at(step).iter().for_each(|&task| positions[task] = Some(position));
                        }
                    }
                }
            }
        }
        Self {
            recording,
            problem,
            graph,
            bundles,
            waves: Levels::waves(graph),
            surveyor: Surveyor::new(problem),
            positions,
            has_links,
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
            wave: solo.wave as usize,
            work_items: self.recording.work().task(solo.task).range.items(),
            group_size,
            reason: Some(solo_task(self.recording, solo).reason),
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
            wave: command.wave as usize,
            work_items: command.work_items.into(),
            group_size: command.group.into(),
            reason: None,
            tasks,
        }
    }

    /// As if it ran solo.
    fn task(&mut self, task: Id<Task>) -> TaskReport {
        let items = self.recording.work().task(task).range.items();
        TaskReport {
            task: task.index(),
            name: self.recording.task_name(task),
            kernel: self.recording.kernel(task).full_name(),
            items,
            start: 0,
            width: items,
            padding: 0,
            pipeline: None,
            chain: None,
            links: 0,
            waits: self.waves.longest_wait(task).map(|wait| self.wait(wait)),
        }
    }

    fn padding(&self, place: &Place, group: u64) -> u64 {
        let range = &self.recording.work().task(place.task).range;
        let width = u64::from(place.width);
        let busy = if self.recording.kernel(place.task).info().uses.is_cooperative() {
            width / group * u64::from(range.group_size())
        } else if self.problem.profile.loops_over_items {
            range.items().div_ceil(place.run(range.items() as u32).into())
        } else {
            range.items()
        };
        width.saturating_sub(busy)
    }

    fn wait(&mut self, wait: LongestWait) -> Wait {
        let (buffer, advice) = self.cause(wait);
        let (order, why_wave) = match [wait.on, wait.task].map(|task| self.positions[task]) {
            [Some(earlier), Some(later)] if earlier.head == later.head => (Order::Chain, None),
            [Some(earlier), Some(later)] if earlier.leader == later.leader => (Order::Pipeline, None),
            [Some(earlier), Some(later)] if earlier.launch == later.launch => (Order::Link, None),
            [Some(earlier), Some(later)] if earlier.must_be_solo || later.must_be_solo => {
                (Order::Wave, Some(WaveCause::Solo))
            }
            _ => (
                Order::Wave,
                Some(WaveCause::of(self.problem, self.graph, self.bundles, [wait.on, wait.task], self.has_links)),
            ),
        };
        let why_no_chain = (order != Order::Chain).then(|| self.why_no_chain([wait.on, wait.task]));
        Wait {
            task: wait.on.index(),
            buffer,
            advice,
            order,
            why_no_chain,
            why_wave: why_wave.map(|cause| cause.to_string()),
        }
    }

    fn why_no_chain(&mut self, tasks: [Id<Task>; 2]) -> String {
        match self.surveyor.check(tasks, &|_| false) {
            Err(cause) => match cause.line() {
                Some((task, statement)) => format!("{cause}, at {}", self.recording.kernel(task).place(statement)),
                None => cause.to_string(),
            },
            Ok(()) if !self.problem.profile.has_chains => "chains are off".into(),
            Ok(()) if !self.problem.strategy.makes_chains() => {
                format!("the strategy `{}` makes no chains", self.problem.strategy)
            }
            Ok(()) => {
                "the chain is full, another of its tasks or inputs stands in the way, or it would be slower".into()
            }
        }
    }

    /// What two tasks both touch, and how to lift the wait.
    fn cause(&self, LongestWait { task, on, parameter }: LongestWait) -> (String, String) {
        let work = self.recording.work();
        let arguments = |task| work.arguments_of(work.task(task));
        let name = |task, parameter: usize| &self.recording.kernel(task).info().params[parameter].name;
        let cause =
            parameter.map(usize::from).and_then(|parameter| Some((parameter, arguments(task)[parameter].span()?)));
        let Some((parameter, span)) = cause else {
            return ("printf output or program state".into(), "such tasks always keep their order".into());
        };
        let mut theirs =
            arguments(on).iter().map(Argument::span).enumerate().filter_map(|(at, other)| Some((at, other?)));
        let writer = match theirs.find(|(_, other)| other.overlaps(span) && other.touch.conflicts_with(span.touch)) {
            Some((at, other)) if other.touch.writes() => format!("task {on} may write it through `{}`", name(on, at)),
            _ => format!("this task may write it through `{}`", name(task, parameter)),
        };
        let advice = format!(
            "{writer}; if it does not, give that argument access \"read\"; \
             if the two touch different elements, pass slices, or give both access \"shared\""
        );
        (self.recording.resource_name(span.resource), advice)
    }
}
