//! The cost model, which picks the first plan of `auto`. It reads ranges and source facts, and never runs a task.

use super::command::{Command, Links, Place, Stitched};
use super::problem::Problem;
use super::strategy::Strategy;
use crate::source::Uses;
use crate::work::Task;

/// The time of one group over a thousand items of a kernel with no loop.
const ROUND_US: f32 = 1.0;
/// The least that such a round has been seen to take.
pub(crate) const LEAST_ROUND_US: f32 = 0.1;
/// The least that a step of a compiled loop takes.
const LEAST_COMPILED_STEP_US: f32 = 0.03;
/// The time of a read by the host, in launches.
pub(crate) const READ_LAUNCHES: f32 = 3.0;
/// A loop's length is not known, so it is taken to be long enough to matter.
const LOOP_FACTOR: f32 = 8.0;
/// How many items of a kernel with loops a compute unit runs with none slowing another.
const LOOPING_ITEMS: u64 = 128;

fn round_us(problem: Problem<'_>, task: &Task) -> f32 {
    let case = problem.case(task);
    case.steps as f32 * if case.has_loops() { ROUND_US * LOOP_FACTOR } else { ROUND_US }
}

fn walk_rounds(problem: Problem<'_>, task: &Task) -> u64 {
    if problem.case(task).is_cooperative() { task.range.groups() } else { task.range.items().div_ceil(1024) }
}

/// The time that one group takes over a whole task.
pub(super) fn walk_us(problem: Problem<'_>, task: &Task) -> f32 {
    walk_rounds(problem, task) as f32 * round_us(problem, task)
}

/// Whether a pipeline could still beat a launch a level. It keeps a task that feeds many from drawing them all into one group.
pub(super) fn may_walk(problem: Problem<'_>, walk_us: f32, depth: u32) -> bool {
    walk_us <= depth as f32 * (problem.profile.costs.launch_us + LOOP_FACTOR * ROUND_US)
}

/// Whether the task is so long that sharing a launch saves less than the uber-kernel may cost it.
pub(super) fn is_faster_alone(problem: Problem<'_>, task: &Task) -> bool {
    task.range.items() >= least_items_alone(problem, task)
}

pub(super) fn least_items_alone(problem: Problem<'_>, task: &Task) -> u64 {
    let (case, costs) = (problem.case(task), &problem.profile.costs);
    // A CPU's work-item goes row by row, which loses what tiles bought.
    let loses_tiles = problem.profile.loops_over_items && task.range.is_tiled();
    let is_heavy = loses_tiles
        || case.is_cooperative()
        || case.weight() > 0
        || case.kernel.uses.intersects(Uses::LOOPS | Uses::IMAGES);
    if is_heavy { costs.large_heavy_task } else { costs.large_free_task }
}

/// Whether the task may be long enough, and wide enough, to suffer where its groups are not spread evenly. A link cannot see
/// to that, since a group starts wherever an earlier one has ended.
pub(super) fn is_risky_to_link(problem: Problem<'_>, task: &Task) -> bool {
    problem.case(task).has_long_loops() && !is_one_round(problem, task)
}

/// Whether the task could outlast a launch, which only a run can tell.
pub(super) fn may_be_long(problem: Problem<'_>, task: &Task) -> bool {
    is_risky_to_link(problem, task) || task.range.items() >= least_long_items(problem)
}

pub(super) fn least_long_items(problem: Problem<'_>) -> u64 {
    problem.profile.costs.full_device().max(1 << 16)
}

/// A time that the commands cannot beat, however light their kernels are.
pub(super) fn least_us(problem: Problem<'_>, commands: &[Command]) -> f32 {
    let costs = &problem.profile.costs;
    let step_us = |step: &Place| walk_rounds(problem, problem.work.task(step.task)) as f32 * LEAST_ROUND_US;
    let inside_us = |launch: &Stitched| {
        let pipelines = launch.pipelines().filter(|steps| steps.len() > 1);
        let longest_us = pipelines.map(|steps| steps.iter().map(step_us).sum()).fold(0.0, f32::max);
        let compiled_us = launch.compiled.as_ref().map_or(0.0, |_| launch.places.len() as f32 * LEAST_COMPILED_STEP_US);
        longest_us
            .max(compiled_us)
            .max(launch.links.as_ref().map_or(0.0, |links| links.levels.len() as f32 * costs.link_us))
    };
    let device_us: f32 = commands.iter().filter_map(Command::stitched).map(inside_us).sum();
    costs.launch_us + device_us.max(commands.len() as f32 * costs.least_launch_us)
}

/// Whether one group runs the task as soon as many could, so that a pipeline beats a link.
pub(super) fn is_one_round(problem: Problem<'_>, task: &Task) -> bool {
    task.range.items() <= round_items(problem, task)
}

/// The items of the task that one group runs at once.
pub(super) fn round_items(problem: Problem<'_>, task: &Task) -> u64 {
    match problem.case(task) {
        case if case.is_cooperative() => task.range.group_size().into(),
        case if case.has_loops() => LOOPING_ITEMS,
        _ => 1024,
    }
}

/// Of lists of commands, each with the way in which it orders tasks, the best. Of two that cost the same, the first.
pub(super) fn cheapest(
    problem: Problem<'_>,
    mut lists: Vec<(Strategy, Vec<Command>)>,
) -> Option<(Strategy, Vec<Command>)> {
    if lists.len() == 1 {
        return lists.pop();
    }
    let costed = lists.into_iter().map(|list| (of(problem, &list.1), list));
    costed.reduce(|best, next| if next.0 < best.0 { next } else { best }).map(|(_, list)| list)
}

/// What the strategy wants least of: launches, unless it weighs costs, and then time.
fn of(problem: Problem<'_>, commands: &[Command]) -> (usize, f32) {
    let command_us = |command: &Command| match command {
        Command::Solo(solo) => solo_us(problem, problem.work.task(solo.task)),
        Command::Stitched(stitched) => stitched_us(problem, stitched),
    };
    (if problem.options().weighs_costs { 0 } else { commands.len() }, commands.iter().map(command_us).sum())
}

/// The time of all groups over a task, added up.
fn work_us(problem: Problem<'_>, task: &Task) -> f32 {
    task.range.items() as f32 / 1024.0 * round_us(problem, task)
}

/// A launch lasts as long as its longest group, or as its work spread over the device.
fn launch_us(problem: Problem<'_>, arguments: usize, longest_us: f32, work_us: f32) -> f32 {
    let costs = &problem.profile.costs;
    costs.launch_us + arguments as f32 * costs.argument_us + longest_us.max(work_us / costs.groups_at_once as f32)
}

fn solo_us(problem: Problem<'_>, task: &Task) -> f32 {
    let arguments = problem.work.arguments_of(task).iter().filter(|argument| argument.span().is_some()).count();
    launch_us(problem, arguments, round_us(problem, task), work_us(problem, task))
}

fn stitched_us(problem: Problem<'_>, launch: &Stitched) -> f32 {
    let arguments = launch.bindings.roots.len() + launch.bindings.images.len();
    if let Some(links) = &launch.links {
        return launch_us(problem, arguments + 1, linked_us(problem, launch, links), 0.0);
    }
    let (longest_us, all_us) = longest_and_all_us(problem, &launch.places);
    launch_us(problem, arguments, longest_us, all_us)
}

/// As if each level waited for all of the one before.
fn linked_us(problem: Problem<'_>, launch: &Stitched, links: &Links) -> f32 {
    let costs = &problem.profile.costs;
    let ends = links.levels.iter().skip(1).copied().chain([launch.places.len()]);
    let level_us = |(&start, end): (&usize, usize)| {
        let places = &launch.places[start..end];
        let (longest_us, all_us) = longest_and_all_us(problem, places);
        let groups: u32 = places.chunk_by(|step, _| step.continues).map(|steps| steps[0].width / launch.group).sum();
        let work_us = longest_us.max(costs.linked_slowdown * all_us / costs.groups_at_once as f32);
        costs.link_us + work_us.max(groups as f32 * costs.ticket_us)
    };
    links.levels.iter().zip(ends).map(level_us).sum()
}

/// The time of the longest group, and that of all groups added up.
pub(super) fn longest_and_all_us(problem: Problem<'_>, places: &[Place]) -> (f32, f32) {
    // In a few pipelines, the long items of a kernel with loops crowd a few compute units and leave the rest idle.
    let are_few = places.iter().filter(|place| !place.continues).count() < problem.profile.compute_units as usize / 4;
    let step_us = |task: &Task| {
        let is_crowded = are_few && !problem.profile.loops_over_items && problem.case(task).has_loops();
        let crowded_us = task.range.items() as f32 / LOOPING_ITEMS as f32 * round_us(problem, task);
        walk_us(problem, task).max(if is_crowded && !problem.case(task).is_cooperative() { crowded_us } else { 0.0 })
    };
    let mut longest_us = 0f32;
    let mut all_us = 0.0;
    for steps in places.chunk_by(|step, _| step.continues) {
        let mut group_us = 0.0;
        for task in steps.iter().map(|step| problem.work.task(step.task)) {
            group_us += if steps.len() > 1 { step_us(task) } else { round_us(problem, task) };
            all_us += work_us(problem, task);
        }
        longest_us = longest_us.max(group_us);
    }
    (longest_us, all_us)
}
