//! Gives each task of a stitched launch its padded range of `get_global_id(0)`.
//!
//! Pipelines, cooperative tasks and large free tasks take whole groups. Small free tasks follow,
//! packed by warp.

use super::kernel_sets::KernelSet;
use crate::schedule::command::{Place, Stitched};
use crate::schedule::problem::Problem;
use crate::work::Task;

/// These keep every physical id under 2^32 for any group size up to [`MAX_GROUP`].
pub(crate) const MAX_LAUNCH_GROUPS: u64 = (1 << 20) - 1;
pub(super) const MAX_TASK_GROUPS: u64 = MAX_LAUNCH_GROUPS;
const MAX_GROUP: u32 = 4096;
/// A longer free task gives each work-item more items, which keeps the table small.
const MAX_FREE_GROUPS: u64 = 1 << 14;

const FREE_GROUP: u64 = 256;
const PIPELINE_GROUP: u64 = 1024;
/// On a GPU, more items than this for each work-item gain nothing.
const ITEMS_PER_LANE: u64 = 8;
/// With more, what one step of a chain writes has left the cache before the next reads it.
const WALKED_ITEMS_PER_LANE: u64 = 4;
/// On a CPU, the items of one work-item: enough to pay for its lookup, few enough to spread over the cores.
pub(crate) const RUN: std::ops::RangeInclusive<u64> = 64..=4096;

/// An upper bound on the groups that the task takes in a launch with groups of `group`, or of any size if that is 0.
#[inline]
pub(crate) fn most_groups(problem: Problem<'_>, task: &Task, group: u32) -> u64 {
    if problem.case(task).is_cooperative() {
        return task.range.groups();
    }
    // Free tasks get groups under 64 only where they are few, or from a CPU, whose work-items take long runs.
    let least_items = if group == 0 { problem.profile.max_group.min(64) } else { group };
    let groups = (task.range.items() >> least_items.ilog2()) + 1;
    if problem.profile.gives_one_item(&problem.case(task).kernel) { groups } else { groups.min(MAX_FREE_GROUPS) }
}

pub(crate) fn free_group(problem: Problem<'_>, kernel_set: &KernelSet, pipelines: u64, longest_step: u64) -> u32 {
    let (warp, costs) = (problem.profile.warp, &problem.profile.costs);
    // A wide group walks faster, as long as all pipelines still run at once; registers allow about half of a full device.
    let resident = 1 << (costs.full_device() / 2 / pipelines.max(1)).max(1).ilog2();
    let wide = longest_step.next_power_of_two().min(resident).clamp(FREE_GROUP, PIPELINE_GROUP) as u32;
    let wanted = if problem.profile.loops_over_items { warp } else { wide.max(warp) };
    let size = wanted.min(kernel_set.max_group).min(MAX_GROUP);
    if size >= warp { size / warp * warp } else { size }
}

/// The largest group that still gives each compute unit some of these items. It matters where each item is long.
fn spreading_group(problem: Problem<'_>, items: u64) -> u32 {
    let warp = problem.profile.warp;
    let warps_per_unit = items / u64::from(warp) / u64::from(problem.profile.compute_units);
    warp << warps_per_unit.clamp(1, MAX_GROUP.into()).ilog2()
}

/// Fills in all that follows from a launch's tasks. If its group size is 0, no task needs any, and one is chosen.
pub(super) fn lay_out(problem: Problem<'_>, kernel_set: &KernelSet, launch: &mut Stitched) {
    let mut items = 0;
    let mut longest_step = 0;
    let mut has_long_loops = false;
    let mut has_walked_chains = false;
    for place in &launch.places {
        let task = problem.work.task(place.task);
        items += task.range.items();
        longest_step = longest_step.max(if place.continues { task.range.items() } else { 0 });
        launch.pool_bytes = launch.pool_bytes.max(problem.case(task).pool_bytes(problem.work.arguments_of(task)));
        launch.has_pipelines |= place.continues;
        has_long_loops |= problem.case(task).has_long_loops();
        has_walked_chains |= problem.case(task).is_walked;
    }
    if launch.group == 0 {
        let pipelines = launch.pipelines().filter(|steps| steps.len() > 1).count();
        launch.group = free_group(problem, kernel_set, pipelines as u64, longest_step);
        if has_long_loops && pipelines == 0 {
            launch.group = launch.group.min(spreading_group(problem, items));
        }
    }
    let per_lane = items_per_lane(problem, items, launch.group, has_walked_chains);
    let warp = problem.profile.warp;
    let granule = if launch.group.is_multiple_of(warp) { warp } else { launch.group };
    launch.work_items = place(problem, &mut launch.places, [launch.group, granule], per_lane);
}

/// How many items of a free task each work-item takes, in a launch of this many.
fn items_per_lane(problem: Problem<'_>, items: u64, group: u32, has_walked_chains: bool) -> u64 {
    let profile = problem.profile;
    if profile.loops_over_items {
        (items / (u64::from(group) * 16 * u64::from(profile.compute_units))).clamp(*RUN.start(), *RUN.end())
    } else {
        let most = if has_walked_chains { WALKED_ITEMS_PER_LANE } else { ITEMS_PER_LANE };
        items.div_ceil(profile.costs.full_device()).clamp(1, most).next_power_of_two()
    }
}

/// Gives each place its range, and returns the work-items of all. A small task takes a multiple of `granule`.
pub(crate) fn place(problem: Problem<'_>, places: &mut [Place], [group, granule]: [u32; 2], per_lane: u64) -> u32 {
    let free_width = |(items, takes_one_item): (u64, bool)| {
        let lanes =
            if takes_one_item { items } else { items.div_ceil(per_lane).min(MAX_FREE_GROUPS * u64::from(group)) }
                as u32;
        lanes.next_multiple_of(if lanes > group / 2 { group } else { granule })
    };
    let mut end = 0;
    // Neighbours are often of one size, which spares the divisions.
    let (mut last_kind, mut last_width) = ((0, false), 0);
    for steps in places.chunk_by_mut(|step, _| step.continues) {
        let task = problem.work.task(steps[0].task);
        let width = if steps.len() > 1 {
            group
        } else if problem.case(task).is_cooperative() {
            task.range.groups() as u32 * group
        } else {
            let kind = (task.range.items(), problem.profile.gives_one_item(&problem.case(task).kernel));
            if last_kind != kind {
                (last_kind, last_width) = (kind, free_width(kind));
            }
            last_width
        };
        for step in steps {
            step.first = end;
            step.width = width;
        }
        end += if width >= group { width } else { 0 };
    }
    for small in places.iter_mut().filter(|place| place.width < group) {
        small.first = end;
        end += small.width;
    }
    end.next_multiple_of(group)
}
