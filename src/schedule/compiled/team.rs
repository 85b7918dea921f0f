//! How many workers a compiled loop has, and how large they are.

use crate::schedule::control::Stretch;
use crate::schedule::launch::kernel_sets::KernelSet;
use crate::schedule::problem::Problem;
use crate::work::Task;

/// A GPU's compute unit is given this many work-items. Any kernel can be built so that they all fit.
const UNIT_ITEMS: u32 = 1024;
const LEAST_SHARED_GROUP: u32 = 256;
/// A work-item whose stores are deferred runs this many items in little more than the time of one, and smaller groups meet sooner.
const ITEMS_AT_ONCE: u64 = 4;
const CPU_GROUP: u32 = 64;
/// What it costs workers to meet, in the times that one takes for an item of a light kernel in each work-item.
const MEETING: u64 = 6;
/// The same for a kernel with loops or barriers.
const HEAVY_ITEM: u64 = 4;
/// Where workers may not wait for each other, one does not take on more than this many times the work of many.
const MAX_LOSS: u64 = 16;

/// The size of their groups, which is the `needed` one if there is one, and their number.
pub(super) fn choose(
    problem: Problem<'_>,
    kernel_set: &KernelSet,
    stretches: &[Stretch],
    needed: Option<u32>,
) -> Option<[u32; 2]> {
    let profile = problem.profile;
    let tasks = |stretch: &'_ Stretch| Vec::from_iter(stretch.tasks.iter().map(|&task| problem.work.task(task)));
    let all = Vec::from_iter(stretches.iter().map(|stretch| (stretch.most_runs.min(100.0) as u64, tasks(stretch))));
    let widest = all.iter().flat_map(|(_, tasks)| tasks).map(|task| task.range.items()).max()?;
    let is_light = all.iter().flat_map(|(_, tasks)| tasks).all(|task| super::can_defer_stores(problem, task));
    let group_for = |items: u64| {
        let items = if is_light { items.min((items / ITEMS_AT_ONCE).max(LEAST_SHARED_GROUP.into())) } else { items };
        let most = kernel_set.max_group.min(if profile.loops_over_items { CPU_GROUP } else { UNIT_ITEMS });
        needed.unwrap_or(items.next_power_of_two().max(profile.warp.into()).min(1 << most.ilog2()) as u32)
    };
    let alone = [group_for(widest), 1];
    let group = group_for((widest / u64::from(profile.compute_units)).max(LEAST_SHARED_GROUP.into()));
    let per_unit = if profile.loops_over_items || is_light { 1 } else { (UNIT_ITEMS / group).clamp(1, 4) };
    let groups = widest.div_ceil(group.into());
    let together = [group, groups.div_ceil(groups.div_ceil((per_unit * profile.compute_units).into())) as u32];

    let cost = |[group, workers]: [u32; 2]| -> u64 {
        let of_step = |task: &&Task| {
            let case = problem.case(task);
            let weight = if case.has_loops() || case.is_cooperative() { HEAVY_ITEM } else { 1 };
            weight * task.range.items().div_ceil((group * workers).into()) + if workers > 1 { MEETING } else { 0 }
        };
        all.iter()
            .map(|(runs, tasks)| runs.saturating_mul(tasks.iter().map(of_step).sum()))
            .fold(0, u64::saturating_add)
    };
    match profile.links {
        Some(_) => Some(if cost(alone) <= cost(together) { alone } else { together }),
        None => (cost(alone) / MAX_LOSS <= cost(together)).then_some(alone),
    }
}
