//! Finds what holds a plan back: the cause of each further launch, and of each step on a launch's longest path.

use std::iter::successors;
use std::mem::{Discriminant, discriminant};

use super::explainer::Explainer;
use super::fold::fold;
use super::repeats::Repeats;
use super::report::{LaunchReport, Limit, Order};
use super::wording::Dependency;
use super::wording::{Wording, host_remedy, remedy, remedy_of_wait};
use crate::schedule::{HostBlock, HostReason, LEAST_ROUND_US, LevelCause, Position, READ_LAUNCHES, Reason, Schedule};
use crate::work::{Argument, By, Case, Id, Task};

/// What one launch, link or barrier is put down to.
#[derive(Clone, Copy)]
enum Blame {
    Solo(Id<Task>, Reason),
    Wait(Dependency),
    /// The later does not wait for the earlier, yet has a launch of its own.
    Apart([Position; 2], LevelCause),
    /// The first launch comes again in each round of a loop that the host runs.
    Again(Id<Task>),
}

#[derive(PartialEq, Eq, Hash)]
enum Kind {
    /// The kernel is left out where the reason holds for all.
    Solo(Option<Id<Case>>, Discriminant<Reason>),
    Wait([Id<Case>; 2], Order, Option<Discriminant<LevelCause>>),
    Apart(Discriminant<LevelCause>),
    Again,
}

/// Most costly first.
pub(crate) fn limits(explainer: &mut Explainer<'_>, launches: &[LaunchReport], schedule: &Schedule) -> Vec<Limit> {
    let runs = &Repeats::of_tasks(explainer.inquiry.problem.work);
    let of_launches = of_launches(explainer, launches, &Repeats::of_launches(schedule.flow().map(AsRef::as_ref)));
    let blames = of_launches.into_iter().chain(of_steps(explainer, launches, runs));
    let kinds = fold(blames, |(blame, _)| blame.kind(explainer));
    let count = |alike: &[(Blame, usize)]| alike.iter().map(|&(_, times)| times).fold(0, usize::saturating_add);
    let mut described: Vec<_> = kinds.iter().map(|alike| alike[0].0.describe(explainer, count(alike))).collect();
    described.extend(of_host_reads(explainer.wording, schedule.on_host()));
    described.extend(of_scalar_reads(explainer, launches, runs));
    let by_cause = fold(&described, |&limit| (limit.order, &limit.reasons, &limit.remedies));
    let mut limits: Vec<_> = by_cause.iter().map(|alike| merged(alike)).collect();
    let cost = |limit: &Limit| limit.count as f32 * cost_us(explainer, limit.order);
    limits.sort_by(|a, b| cost(b).total_cmp(&cost(a)));
    limits
}

/// One for some that differ only in their kernels.
fn merged(alike: &[&Limit]) -> Limit {
    let others = match alike.len() - 1 {
        0 => String::new(),
        1 => "; 1 more kind of task does likewise".into(),
        more => format!("; {more} more kinds of task do likewise"),
    };
    let subject = format!("{} (first at task {}{others})", alike[0].subject, alike[0].task);
    Limit { count: alike.iter().map(|limit| limit.count).fold(0, usize::saturating_add), subject, ..alike[0].clone() }
}

fn cost_us(explainer: &Explainer<'_>, order: Order) -> f32 {
    let costs = &explainer.inquiry.problem.profile.costs;
    match order {
        Order::Chain => 0.0,
        Order::Pipeline => LEAST_ROUND_US,
        Order::Link => costs.link_us,
        Order::Wave => costs.launch_us,
        Order::Read => READ_LAUNCHES * costs.launch_us,
    }
}

/// One for each reason why the host reads flags.
fn of_host_reads(wording: Wording<'_>, on_host: &[HostBlock]) -> Vec<Limit> {
    let reading = on_host.iter().filter(|block| block.most_reads > 0);
    let kinds = fold(reading, |block| {
        (block.is_loop, discriminant(&block.reason), wording.recording.work().task(block.culprit).case)
    });
    let describe = |alike: &Vec<&HostBlock>| {
        let HostBlock { first_task, culprit, reason, is_loop, .. } = *alike[0];
        let why = match reason {
            HostReason::Solo(solo) => {
                format!("{} runs solo, because {}", wording.kernel(culprit), wording.solo_reason(culprit, solo))
            }
            _ if culprit != first_task => format!("{reason}, at {}", wording.kernel(culprit)),
            _ => reason.to_string(),
        };
        Limit {
            order: Order::Read,
            count: alike.iter().map(|block| block.most_reads as usize).fold(0, usize::saturating_add),
            depends_on_flags: true,
            task: first_task.index(),
            subject: format!("the host runs a {}", if is_loop { "loop" } else { "condition" }),
            reasons: vec![why],
            remedies: host_remedy(reason).map(String::from).into_iter().collect(),
        }
    };
    kinds.iter().map(describe).collect()
}

/// One for each kernel whose solo tasks take scalars from the device.
fn of_scalar_reads(explainer: &Explainer<'_>, launches: &[LaunchReport], runs: &Repeats) -> Vec<Limit> {
    let (wording, work) = (explainer.wording, explainer.inquiry.problem.work);
    let scalars = |task| work.arguments_of(work.task(task)).iter().filter_map(Argument::fetched).count();
    let reading = launches.iter().filter(|launch| !launch.stitched).flat_map(tasks).filter(|&task| scalars(task) > 0);
    let describe = |alike: &Vec<Id<Task>>| {
        let reason = explainer.positions[alike[0]].and_then(|position| position.solo).unwrap_or(Reason::NothingToShare);
        Limit {
            order: Order::Read,
            count: alike
                .iter()
                .map(|&task| runs.runs(task.index()).saturating_mul(scalars(task)))
                .fold(0, usize::saturating_add),
            depends_on_flags: work.control().flags().next().is_some(),
            task: alike[0].index(),
            subject: format!("the host reads the scalars of {}", wording.kernel(alike[0])),
            reasons: vec![format!("it runs solo, because {}", wording.solo_reason(alike[0], reason))],
            remedies: remedy(LevelCause::Solo(alike[0], reason)).map(String::from).into_iter().collect(),
        }
    };
    fold(reading, |&task| work.task(task).case).iter().map(describe).collect()
}

fn tasks(launch: &LaunchReport) -> impl Iterator<Item = Id<Task>> {
    launch.tasks.iter().map(|task| Id::new(task.task))
}

/// One for each launch but the first that is not forced to be solo, with how often a run makes it.
fn of_launches(explainer: &Explainer<'_>, launches: &[LaunchReport], repeats: &Repeats) -> Vec<(Blame, usize)> {
    let mut blames = Vec::new();
    // The last launch that could have taken more tasks, and the last that could not.
    let (mut shared, mut forced) = (None::<Position>, None);
    for (number, launch) in launches.iter().enumerate() {
        let times = repeats.runs(number);
        let Some(first) = tasks(launch).find_map(|task| explainer.positions[task]) else { continue };
        if let Some(reason) = first.solo {
            forced = Some(Blame::Solo(first.task, reason));
            blames.extend(forced.filter(|_| launches.len() > 1 || times > 1).map(|blame| (blame, times)));
            continue;
        }
        let Some(before) = shared.replace(first) else {
            blames.extend((times > 1).then(|| (Blame::Again(first.task), times - 1)));
            continue;
        };
        let waits = tasks(launch).filter_map(|task| explainer.dependency(task));
        let from_outside = waits.filter(|wait| wait.order == Order::Wave && wait.pair[0].launch >= before.launch);
        let latest = from_outside.max_by_key(|wait| (wait.pair[0].launch, std::cmp::Reverse(wait.wait.task)));
        let apart = Blame::Apart([before, first], explainer.inquiry.why_apart([before, first]));
        let blame = match latest {
            Some(Dependency { cause: Some(LevelCause::Solo(task, reason)), .. }) => Blame::Solo(task, reason),
            Some(wait) => Blame::Wait(wait),
            None if launch.wave == launches[before.launch].wave => apart,
            None => forced.unwrap_or(apart),
        };
        blames.push((blame, times));
    }
    blames
}

/// One for each link and barrier on the longest path through each launch, with how often a run passes it.
fn of_steps(explainer: &Explainer<'_>, launches: &[LaunchReport], runs: &Repeats) -> Vec<(Blame, usize)> {
    let times = |step: Dependency| runs.together([step.wait.on.index(), step.wait.task.index()]);
    let within = |task| explainer.dependency(task).filter(|wait| wait.order != Order::Wave);
    let mut start_us: By<Task, f32> = By::default();
    for task in explainer.positions.ids() {
        let after = |wait: Dependency| start_us[wait.wait.on] + times(wait) as f32 * cost_us(explainer, wait.order);
        start_us.push(within(task).map_or(0.0, after));
    }
    let mut blames = Vec::new();
    for launch in launches {
        let last = tasks(launch).min_by(|&a, &b| start_us[b].total_cmp(&start_us[a]));
        let path = successors(last.and_then(within), |step| within(step.wait.on));
        let steps: Vec<_> =
            path.filter(|step| step.order != Order::Chain).map(|step| (Blame::Wait(step), times(step))).collect();
        blames.extend(steps.into_iter().rev());
    }
    blames
}

impl Blame {
    fn kind(self, explainer: &Explainer<'_>) -> Kind {
        let case = |task| explainer.inquiry.problem.work.task(task).case;
        match self {
            Self::Solo(task, reason) => {
                Kind::Solo((reason != Reason::Separate).then(|| case(task)), discriminant(&reason))
            }
            Self::Wait(Dependency { pair, order, cause, .. }) => {
                Kind::Wait(pair.map(|position| case(position.task)), order, cause.as_ref().map(discriminant))
            }
            Self::Apart(_, cause) => Kind::Apart(discriminant(&cause)),
            Self::Again(_) => Kind::Again,
        }
    }

    fn describe(self, explainer: &mut Explainer<'_>, count: usize) -> Limit {
        let wording = explainer.wording;
        let depends_on_flags = wording.recording.work().control().flags().next().is_some();
        let of_launch = |task: Id<Task>, subject, reason, cause| Limit {
            order: Order::Wave,
            count,
            depends_on_flags,
            task: task.index(),
            subject,
            reasons: vec![reason],
            remedies: remedy(cause).map(String::from).into_iter().collect(),
        };
        match self {
            Self::Solo(task, reason) => {
                let who = if reason == Reason::Separate { "each task".into() } else { wording.kernel(task) };
                of_launch(
                    task,
                    format!("{who} runs solo"),
                    wording.solo_reason(task, reason),
                    LevelCause::Solo(task, reason),
                )
            }
            Self::Apart(pair, cause) => {
                let [first, second] = pair.map(|position| wording.kernel(position.task));
                let subject = format!("independent tasks, such as of {first} and {second}, share no launch");
                of_launch(pair[1].task, subject, wording.level_cause(cause), cause)
            }
            Self::Again(task) => {
                let subject = format!("{} is launched again in each round", wording.kernel(task));
                of_launch(task, subject, "the host runs a loop that holds it".into(), LevelCause::Control)
            }
            Self::Wait(dependency) => {
                let (tasks, wait) = (dependency.pair.map(|position| position.task), explainer.wait(dependency));
                let [earlier, later] = tasks.map(|task| wording.kernel(task));
                let clash = dependency.wait.parameter.and_then(|_| explainer.surveyor.clash(tasks));
                let promise = clash.and_then(|clash| wording.promise(tasks, clash));
                Limit {
                    order: dependency.order,
                    count,
                    depends_on_flags,
                    task: tasks[1].index(),
                    subject: format!("{later} waits for {earlier} because of `{}`", wait.buffer),
                    reasons: wait.reasons().collect(),
                    remedies: promise.into_iter().chain(remedy_of_wait(explainer.inquiry, dependency)).collect(),
                }
            }
        }
    }
}
