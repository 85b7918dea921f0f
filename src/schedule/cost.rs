//! The cost model of the `auto` strategy. It reads ranges and source facts, and never runs a task.

use super::{Problem, Schedule, Task};
use crate::source::Uses;

/// The time of one group over a thousand items of a kernel with no loop.
const ROUND_US: f32 = 1.0;
/// A loop's length is not known, so it is taken to be long enough to matter.
const LOOP_FACTOR: f32 = 8.0;

fn round_us(problem: Problem<'_>, task: &Task) -> f32 {
    if problem.member(task).kernel.uses.contains(Uses::LOOPS) { ROUND_US * LOOP_FACTOR } else { ROUND_US }
}

/// The time that one group takes over a whole task.
pub(super) fn walk_us(problem: Problem<'_>, task: &Task) -> f32 {
    let rounds =
        if problem.member(task).is_cooperative() { task.range.groups() } else { task.range.items().div_ceil(1024) };
    rounds as f32 * round_us(problem, task)
}

/// Whether a pipeline could still beat a launch a wave. It keeps a task that feeds many from drawing them all into one group.
pub(super) fn may_walk(problem: Problem<'_>, walk_us: f32, depth: u32) -> bool {
    walk_us <= depth as f32 * (problem.profile.costs.launch_us + LOOP_FACTOR * ROUND_US)
}

/// Whether the task is so long that sharing a launch saves less than the uber-kernel may cost it.
pub(super) fn is_faster_alone(problem: Problem<'_>, task: &Task) -> bool {
    let (member, costs) = (problem.member(task), &problem.profile.costs);
    let is_heavy =
        member.is_cooperative() || member.weight() > 0 || member.kernel.uses.intersects(Uses::LOOPS | Uses::IMAGES);
    task.range.items() >= if is_heavy { costs.large_heavy_task } else { costs.large_free_task }
}

/// Whether so many items run at once anyway, so that occupancy does not matter and launches do.
pub(super) fn is_small(problem: Problem<'_>, items: u64) -> bool {
    items <= problem.profile.costs.full_device()
}

pub(super) fn estimate(problem: Problem<'_>, schedule: &Schedule) -> f32 {
    let costs = &problem.profile.costs;
    let mut total = 0.0;
    for launch in &schedule.launches {
        let (mut longest, mut work) = (0f32, 0.0);
        let mut arguments = 0;
        for steps in schedule.places[launch.places.clone()].chunk_by(|step, _| step.continues) {
            let mut chain = 0.0;
            for task in steps.iter().map(|step| &problem.work.tasks[step.task as usize]) {
                chain += if steps.len() > 1 { walk_us(problem, task) } else { round_us(problem, task) };
                work += task.range.items() as f32 / 1024.0 * round_us(problem, task);
                arguments = problem.work.arguments_of(task).iter().filter(|argument| argument.span().is_some()).count();
            }
            longest = longest.max(chain);
        }
        if let Some(stitched) = launch.stitched() {
            arguments = stitched.bindings.roots.len() + stitched.bindings.images.len();
        }
        total +=
            costs.launch_us + arguments as f32 * costs.argument_us + longest.max(work / costs.groups_at_once as f32);
    }
    total
}
