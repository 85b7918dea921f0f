//! What a plan does, and why.

use std::fmt;

use serde::Serialize;

use super::compiled::Step;
use super::{Plan, Recording};
use crate::Strategy;
use crate::schedule::{Argument, Graph, Launch, LaunchKind, Levels, Place, Reason, Touch};
use crate::source::Uses;

/// A plan, described. `Display` gives it as text.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The device's name.
    pub device: String,
    /// How the plan was made.
    pub strategy: Strategy,
    /// The number of tasks.
    pub tasks: usize,
    /// The launches, in order.
    pub launches: Vec<LaunchReport>,
    /// What looks like a mistake.
    pub warnings: Vec<String>,
}

/// One launch of a plan.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LaunchReport {
    /// Whether it is of an uber-kernel.
    pub stitched: bool,
    /// Launches of one wave do not depend on each other.
    pub wave: usize,
    /// Its physical work-items.
    pub work_items: u64,
    /// Its physical group size.
    pub group_size: u64,
    /// Why its task is solo.
    pub reason: Option<String>,
    /// Its tasks.
    pub tasks: Vec<TaskReport>,
}

/// One task of a launch.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TaskReport {
    /// Its index in the batch.
    pub task: usize,
    /// Its own name, or else its kernel's.
    pub name: String,
    /// `source.kernel`.
    pub kernel: String,
    /// The items of its own range.
    pub items: u64,
    /// Where its padded range of `get_global_id(0)` starts.
    pub start: u64,
    /// The length of that range. A work-item may run several items.
    pub width: u64,
    /// The work-items in that range that run nothing.
    pub padding: u64,
    /// The first task of its pipeline, whose steps share one range.
    pub pipeline: Option<usize>,
    /// What it waits for longest.
    pub waits: Option<Wait>,
}

/// Why a task must follow another.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Wait {
    /// The earlier task.
    pub task: usize,
    /// The buffer or image that both touch.
    pub buffer: String,
    /// How to lift the wait, if it is not needed.
    pub advice: String,
}

/// A task that has a launch of its own.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SoloTask {
    /// Its index in the batch.
    pub task: usize,
    /// Its own name, or else its kernel's.
    pub name: String,
    /// Why.
    pub reason: String,
}

impl Plan {
    fn reason(&self, launch: &Launch) -> Option<(usize, String)> {
        let LaunchKind::Solo(reason) = launch.kind else { return None };
        let task = self.compiled.schedule.places[launch.places.start].task as usize;
        let obstacle = (reason == Reason::Obstacle).then(|| self.recording.kernel(task).obstacle()).flatten();
        Some((task, obstacle.unwrap_or_else(|| reason.text().to_owned())))
    }

    /// The tasks that run solo, and why.
    pub fn solo(&self) -> Vec<SoloTask> {
        let solo = self.compiled.schedule.launches.iter().filter_map(|launch| self.reason(launch));
        solo.map(|(task, reason)| SoloTask { task, name: self.recording.task_name(task), reason }).collect()
    }

    /// Each launch with its tasks, their ranges and padding, and the reasons for all of it.
    pub fn explain(&self) -> Explanation {
        let (recording, schedule) = (&*self.recording, &self.compiled.schedule);
        let waits = Levels::waves(&Graph::new(&recording.work, &recording.members())).waits;
        let report = |(launch, step): (&Launch, &Step)| {
            let (work_items, group_size) = match (step, launch.stitched()) {
                (Step::Solo(solo), _) => (
                    solo.range.global.iter().product::<usize>() as u64,
                    solo.range.local.iter().product::<usize>() as u64,
                ),
                (_, stitched) => {
                    stitched.map_or((0, 0), |stitched| (stitched.work_items.into(), stitched.group.into()))
                }
            };
            let mut tasks = Vec::new();
            for steps in schedule.places[launch.places.clone()].chunk_by(|step, _| step.continues) {
                tasks.extend(steps.iter().map(|place| {
                    let (task, items) = (place.task as usize, recording.work.tasks[place.task as usize].range.items());
                    let (start, width, padding) = if launch.stitched().is_some() {
                        (place.first.into(), place.width.into(), self.padding(place, group_size))
                    } else {
                        (0, items, 0)
                    };
                    let waits = waits
                        .binary_search_by_key(&place.task, |(task, ..)| *task)
                        .ok()
                        .map(|at| wait(recording, waits[at]));
                    let pipeline = (steps.len() > 1).then_some(steps[0].task as usize);
                    TaskReport {
                        task,
                        name: recording.task_name(task),
                        kernel: recording.kernel(task).full_name(),
                        items,
                        start,
                        width,
                        padding,
                        pipeline,
                        waits,
                    }
                }));
            }
            LaunchReport {
                stitched: launch.stitched().is_some(),
                wave: launch.wave as usize,
                work_items,
                group_size,
                reason: self.reason(launch).map(|(_, reason)| reason),
                tasks,
            }
        };
        Explanation {
            device: self.engine.device().name.clone(),
            strategy: self.strategy,
            tasks: recording.work.tasks.len(),
            launches: schedule.launches.iter().zip(&self.compiled.steps).map(report).collect(),
            warnings: warnings(recording),
        }
    }

    fn padding(&self, place: &Place, group: u64) -> u64 {
        let (range, width) = (&self.recording.work.tasks[place.task as usize].range, u64::from(place.width));
        let busy = if self.recording.kernel(place.task as usize).info().uses.is_cooperative() {
            width / group * u64::from(range.group_size())
        } else if self.engine.session.device.profile.loops_over_items {
            range.items().div_ceil(place.run(range.items() as u32).into())
        } else {
            range.items()
        };
        width.saturating_sub(busy)
    }
}

fn wait(recording: &Recording, (task, earlier, parameter): (u32, u32, Option<u16>)) -> Wait {
    let arguments = |task: u32| recording.work.arguments_of(&recording.work.tasks[task as usize]);
    let name = |task: u32, parameter: usize| &recording.kernel(task as usize).info().params[parameter].name;
    let Some((parameter, span)) =
        parameter.map(usize::from).and_then(|parameter| Some((parameter, arguments(task)[parameter].span()?)))
    else {
        return Wait {
            task: earlier as usize,
            buffer: "printf output or program state".into(),
            advice: "such tasks always keep their order".into(),
        };
    };
    let conflicts = |argument: &Argument| {
        argument.span().is_some_and(|other| other.overlaps(span) && other.touch.conflicts_with(span.touch))
    };
    let theirs =
        arguments(earlier).iter().position(conflicts).and_then(|at| Some((at, arguments(earlier)[at].span()?.touch)));
    let read = match theirs {
        Some((at, Touch::Write | Touch::Shared)) => {
            format!("task {earlier} may write it through `{}`", name(earlier, at))
        }
        _ => format!("this task may write it through `{}`", name(task, parameter)),
    };
    let advice = format!(
        "{read}; if it does not, give that argument access \"read\"; if the two touch different elements, pass slices, or give both access \"shared\""
    );
    Wait { task: earlier as usize, buffer: recording.resource_name(span.resource), advice }
}

fn warnings(recording: &Recording) -> Vec<String> {
    let mut is_named = vec![false; recording.variants.len()];
    let blind = recording.work.tasks.iter().enumerate().filter(|(index, task)| {
        let is_blind = task.range.items() > 1 && !recording.kernel(*index).info().uses.contains(Uses::ID);
        is_blind && !std::mem::replace(&mut is_named[task.member as usize], true)
    });
    let warning = |(index, task): (usize, &crate::schedule::Task)| {
        format!(
            "{} never reads its id but is launched on {} items, so all do the same work; a `global` of 1 may be meant",
            recording.label(index),
            task.range.items()
        )
    };
    blind.map(warning).collect()
}

fn count(number: usize, noun: &str) -> String {
    format!(
        "{number} {noun}{}",
        if number == 1 {
            ""
        } else if noun.ends_with('h') {
            "es"
        } else {
            "s"
        }
    )
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} in {} on {} ({})",
            count(self.tasks, "task"),
            count(self.launches.len(), "launch"),
            self.device,
            self.strategy
        )?;
        self.warnings.iter().try_for_each(|warning| write!(f, "\nwarning: {warning}"))?;
        let mut advised = std::collections::HashSet::new();
        for (number, launch) in self.launches.iter().enumerate() {
            let kind = launch.reason.as_ref().map_or_else(
                || format!("stitched, {}", count(launch.tasks.len(), "task")),
                |reason| format!("solo, because {reason}"),
            );
            write!(
                f,
                "\n\nlaunch {number}, wave {}: {kind}; {} work-items in groups of {}",
                launch.wave, launch.work_items, launch.group_size
            )?;
            for task in &launch.tasks {
                let name = if task.name == task.kernel {
                    task.name.clone()
                } else {
                    format!("{} ({})", task.name, task.kernel)
                };
                write!(f, "\n  task {} {name}: {} items", task.task, task.items)?;
                if launch.stitched {
                    write!(f, " on ids {}..{}, padding {}", task.start, task.start + task.width, task.padding)?;
                }
                task.pipeline.map_or(Ok(()), |first| write!(f, ", in the pipeline of task {first}"))?;
                if let Some(wait) = &task.waits {
                    write!(f, "\n    waits for task {} because of `{}`", wait.task, wait.buffer)?;
                    // Once for each kernel is enough to read.
                    if advised.insert(&task.kernel) {
                        write!(f, ": {}", wait.advice)?;
                    }
                }
            }
        }
        Ok(())
    }
}
