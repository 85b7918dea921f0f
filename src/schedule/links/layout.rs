//! Gives each task of a linked launch whole groups, in the order of the places.
//!
//! Every group costs a ticket and a post, so a wide level gets few groups that each do several rounds of work.

use super::draft::Draft;
use crate::schedule::command::{Links, Place, Stitched};
use crate::schedule::launch::kernel_sets::KernelSet;
use crate::schedule::problem::Problem;
use crate::work::{Hazard, Task};

/// A free task gets no more than one group for this many items.
const LEAST_GROUP_ITEMS: u64 = 128;
/// Where work-items are iterations of a loop, a group takes at least this many, to pay for its ticket.
const CPU_GROUP_ITEMS: u64 = 4096;
/// Up to this many rounds, a level takes half the device, so that the next gets ready in the other half.
const FEW_ROUNDS: u64 = 4;
/// Past this many, more groups cost little and even out the load.
const MAX_ROUNDS: u64 = 16;

/// An upper bound on the groups that the task takes.
pub(super) fn most_groups(problem: Problem<'_>, task: &Task) -> u64 {
    if takes_one_round(task) {
        return task.range.groups();
    }
    let wanted = if problem.case(task).is_cooperative() {
        task.range.groups()
    } else {
        task.range.items().div_ceil(spread_group(problem, task).unwrap_or(LEAST_GROUP_ITEMS))
    };
    wanted.min(4 * u64::from(problem.profile.costs.groups_at_once))
}

/// Items that have left early would start a next round while the others are still at this one's barriers.
fn takes_one_round(task: &Task) -> bool {
    task.hazard == Some(Hazard::SkipsBarriers)
}

/// The small group by which its author spreads a task of few, long items over the compute units.
fn spread_group(problem: Problem<'_>, task: &Task) -> Option<u64> {
    let is_narrow = task.range.items() < LEAST_GROUP_ITEMS * u64::from(problem.profile.compute_units);
    let group = u64::from(task.range.group_size().max(problem.profile.warp));
    let loops = problem.case(task).has_long_loops();
    (loops && is_narrow && task.keeps_local && group < LEAST_GROUP_ITEMS).then_some(group)
}

pub(super) fn lay_out(
    problem: Problem<'_>,
    kernel_set: &KernelSet,
    level: u32,
    draft: Draft,
    mut links: Links,
) -> Stitched {
    let unit_items = items_per_unit(problem, kernel_set);
    let group = group_size(problem, kernel_set, &draft, unit_items);
    let at_once = groups_at_once(problem, group, unit_items);
    let Draft { need, mut places, levels, bindings, .. } = draft;
    let mut end = 0;
    for (index, &start) in levels.iter().enumerate() {
        let level_end = levels.get(index + 1).copied().unwrap_or(places.len());
        place_level(problem, &mut places[start..level_end], group, at_once, &mut end);
    }
    for (place, link) in places.iter().zip(&links.by_place) {
        link.posts.iter().for_each(|&counter| links.targets[counter] += place.width / group);
    }
    links.levels = levels;
    let pool_bytes = |place: &Place| {
        let task = problem.work.task(place.task);
        problem.case(task).pool_bytes(problem.work.arguments_of(task))
    };
    Stitched {
        pool_bytes: places.iter().map(pool_bytes).fold(0, u64::max),
        has_pipelines: places.iter().any(|place| place.continues),
        places,
        bindings,
        work_items: end,
        links: Some(links),
        ..Stitched::empty(level, need.kernel_set, group)
    }
}

/// How many work-items a compute unit holds at once.
fn items_per_unit(problem: Problem<'_>, kernel_set: &KernelSet) -> u64 {
    let profile = problem.profile;
    let registers = kernel_set.cases.iter().map(|&case| problem.cases[case].linked_registers).fold(0, u32::max);
    let by_registers = profile.register_report.map_or(u32::MAX, |report| report.max_group(registers));
    (profile.costs.full_device() / u64::from(profile.compute_units)).min(by_registers.into())
}

fn group_size(problem: Problem<'_>, kernel_set: &KernelSet, draft: &Draft, unit_items: u64) -> u32 {
    let profile = problem.profile;
    let tasks = || draft.places.iter().map(|place| problem.work.task(place.task));
    let free = || tasks().filter(|task| !problem.case(task).is_cooperative());
    if draft.need.is_exact() || free().next().is_none() {
        return draft.need.group_size();
    }
    // A unit holds at least two groups, so that one can get ready while the other works. A cooperative task
    // leaves the rest of a large group idle, which matters once it has more groups than there are units.
    let is_crowded =
        |task: &Task| problem.case(task).is_cooperative() && task.range.groups() > profile.compute_units.into();
    // Long items must reach every unit, too.
    let needs_small_groups =
        |task: &Task| is_crowded(task) || (problem.case(task).has_long_loops() && !problem.case(task).is_cooperative());
    let most = if tasks().any(needs_small_groups) { 256 } else { 1 << (unit_items / 2).max(1).ilog2() };
    let mean_items = free().map(|task| task.range.items()).sum::<u64>() / free().count() as u64;
    let by_width = (mean_items / 16).next_power_of_two().max(LEAST_GROUP_ITEMS).min(most);
    let wanted = free().map(|task| spread_group(problem, task).unwrap_or(by_width)).fold(0, u64::max) as u32;
    let size = if profile.loops_over_items { profile.warp } else { wanted.max(profile.warp) }.min(kernel_set.max_group);
    let whole_warps = if size >= profile.warp { size / profile.warp * profile.warp } else { size };
    whole_warps.max(draft.need.group_size())
}

fn groups_at_once(problem: Problem<'_>, group: u32, unit_items: u64) -> u64 {
    let per_unit = if problem.profile.loops_over_items { 2 } else { unit_items / u64::from(group.max(64)) };
    per_unit.max(1) * u64::from(problem.profile.compute_units)
}

/// `end` is the number of work-items so far.
fn place_level(problem: Problem<'_>, places: &mut [Place], group: u32, at_once: u64, end: &mut u32) {
    let group_items = if problem.profile.loops_over_items { CPU_GROUP_ITEMS } else { group.into() };
    let groups_for_one_round = |steps: &[Place]| match problem.work.task(steps[0].task) {
        _ if steps.len() > 1 => 1,
        task if problem.case(task).is_cooperative() => task.range.groups(),
        task => task.range.items().div_ceil(group_items),
    };
    let all: u64 = places.chunk_by(|step, _| step.continues).map(groups_for_one_round).sum();
    let on_half = all.div_ceil(at_once.div_ceil(2));
    let rounds = if on_half <= FEW_ROUNDS { on_half } else { all.div_ceil(at_once).min(MAX_ROUNDS) };
    for steps in places.chunk_by_mut(|step, _| step.continues) {
        let task = problem.work.task(steps[0].task);
        let rounds = if takes_one_round(task) { 1 } else { rounds };
        let width = groups_for_one_round(steps).div_ceil(rounds).min(most_groups(problem, task)) as u32 * group;
        for step in steps {
            step.first = *end;
            step.width = width;
        }
        *end += width;
    }
}
