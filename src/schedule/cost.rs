//! The cost model of the `auto` strategy. It reads ranges and source facts, and never runs a task.

use super::command::{Command, Stitched};
use super::problem::{Problem, Strategy};
use crate::source::Uses;
use crate::work::Task;

/// The time of one group over a thousand items of a kernel with no loop.
const ROUND_US: f32 = 1.0;
/// A loop's length is not known, so it is taken to be long enough to matter.
const LOOP_FACTOR: f32 = 8.0;

fn round_us(problem: Problem<'_>, task: &Task) -> f32 {
    if problem.case(task).kernel.uses.contains(Uses::LOOPS) { ROUND_US * LOOP_FACTOR } else { ROUND_US }
}

/// The time that one group takes over a whole task.
pub(super) fn walk_us(problem: Problem<'_>, task: &Task) -> f32 {
    let rounds =
        if problem.case(task).is_cooperative() { task.range.groups() } else { task.range.items().div_ceil(1024) };
    rounds as f32 * round_us(problem, task)
}

/// Whether a pipeline could still beat a launch a wave. It keeps a task that feeds many from drawing them all into one group.
pub(super) fn may_walk(problem: Problem<'_>, walk_us: f32, depth: u32) -> bool {
    walk_us <= depth as f32 * (problem.profile.costs.launch_us + LOOP_FACTOR * ROUND_US)
}

/// Whether the task is so long that sharing a launch saves less than the uber-kernel may cost it.
pub(super) fn is_faster_alone(problem: Problem<'_>, task: &Task) -> bool {
    let (case, costs) = (problem.case(task), &problem.profile.costs);
    let is_heavy =
        case.is_cooperative() || case.weight() > 0 || case.kernel.uses.intersects(Uses::LOOPS | Uses::IMAGES);
    task.range.items() >= if is_heavy { costs.large_heavy_task } else { costs.large_free_task }
}

/// What the strategy wants least of: time under `auto`, and otherwise launches.
pub(super) fn of(problem: Problem<'_>, commands: &[Command]) -> f32 {
    if problem.strategy != Strategy::Auto {
        return commands.len() as f32;
    }
    let command_us = |command: &Command| match command {
        Command::Solo(solo) => solo_us(problem, problem.work.task(solo.task)),
        Command::Stitched(stitched) => stitched_us(problem, stitched),
    };
    commands.iter().map(command_us).sum()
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
    let mut longest_us = 0f32;
    let mut all_us = 0.0;
    for steps in launch.pipelines() {
        let mut group_us = 0.0;
        for task in steps.iter().map(|step| problem.work.task(step.task)) {
            group_us += if steps.len() > 1 { walk_us(problem, task) } else { round_us(problem, task) };
            all_us += work_us(problem, task);
        }
        longest_us = longest_us.max(group_us);
    }
    launch_us(problem, launch.bindings.roots.len() + launch.bindings.images.len(), longest_us, all_us)
}
