//! Why a task runs in a launch of its own.

use super::kernel_sets::KernelSet;
use super::layout::MAX_TASK_GROUPS;
use super::slots::Filler;
use crate::schedule::command::Reason;
use crate::schedule::cost;
use crate::schedule::problem::Problem;
use crate::schedule::strategy::LongTasks;
use crate::source::Uses;
use crate::work::{Hazard, Task};

/// Aligning the pool can take this much, where the driver keeps a few bytes for itself.
const POOL_ALIGNMENT: u64 = 128;

#[inline]
pub(crate) fn reason(problem: Problem<'_>, task: &Task, kernel_set: &KernelSet) -> Option<Reason> {
    let (case, range, profile) = (problem.case(task), &task.range, problem.profile);
    if case.is_chain() {
        return None;
    }
    let is_cooperative = case.is_cooperative();
    // Neither sub-buffers, a wrapper nor copies can give such a task its arguments, so only stitching can run it.
    let can_be_solo = || {
        profile.can_wrap(&case.kernel)
            || problem.work.is_direct(task, profile)
            || !problem.work.has_partial_overlap(task)
    };
    Some(if problem.work.needs_driver_call(task) {
        Reason::DriverCall
    } else if task.hazard == Some(Hazard::Overrun) {
        Reason::Overrun
    } else if problem.options().is_all_solo && can_be_solo() {
        Reason::Separate
    } else if case.has_obstacle {
        Reason::Obstacle
    } else if task.is_solo && can_be_solo() {
        Reason::Requested
    } else if task.hazard == Some(Hazard::SkipsBarriers) && !profile.spare_items_may_exit && can_be_solo() {
        Reason::SkipsBarriers
    } else if !case.kernel.fetched.is_empty() && problem.work.needs_host_read(task) {
        Reason::HostRead
    } else if range.items() >= 1 << 31
        || range.offset.iter().any(|&offset| offset >= 1 << 31)
        || (is_cooperative && range.groups() > MAX_TASK_GROUPS)
    {
        Reason::HugeRange
    } else if !range.is_uniform() {
        Reason::NonUniformGroups
    } else if is_cooperative && range.group_size() > kernel_set.max_group {
        Reason::GroupSize
    } else if is_cooperative && range.group_size() < profile.least_shared_group && can_be_solo() {
        Reason::TinyGroups
    } else if case.kernel.uses.contains(Uses::SUB_GROUPS)
        && !(profile.keeps_sub_groups && range.group_size() == range.local_sides()[0])
    {
        Reason::SubGroups
    } else if is_cooperative && case.pool_bytes(problem.work.arguments_of(task)) + POOL_ALIGNMENT > profile.local_bytes
    {
        Reason::LocalMemory
    } else if !Filler::fits_alone(problem, kernel_set, task) {
        Reason::Arguments
    } else if problem.options().weighs_costs
        && (cost::is_faster_alone(problem, task)
            || (problem.options().long_tasks == LongTasks::Solo && cost::may_be_long(problem, task)))
        && (problem.work.is_direct(task, profile) || profile.can_wrap(&case.kernel))
    {
        Reason::FasterAlone
    } else {
        return None;
    })
}
