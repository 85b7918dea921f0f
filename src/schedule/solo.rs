//! Why a task runs in a launch of its own.

use super::layout::MAX_TASK_GROUPS;
use super::resources::Filler;
use super::{Member, Problem, Strategy, Task, Unit, cost};
use crate::source::Uses;

/// Aligning the pool can take this much, where the driver keeps a few bytes for itself.
const POOL_ALIGNMENT: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Separate,
    Requested,
    /// Its kernel says why.
    Obstacle,
    HugeRange,
    NonUniformGroups,
    GroupSize,
    SubGroups,
    LocalMemory,
    Arguments,
    FasterAlone,
    NothingToShare,
    Rejected,
}

impl Reason {
    pub fn text(self) -> &'static str {
        match self {
            Self::Separate => "the strategy is `separate`",
            Self::Requested => "it is marked solo",
            Self::Obstacle => "its kernel cannot be stitched",
            Self::HugeRange => "its range is too large for the 32-bit task table",
            Self::NonUniformGroups => "its range is not a whole number of groups",
            Self::GroupSize => "its group is larger than an uber-kernel that holds its kernel can run",
            Self::SubGroups => "it uses sub-groups, whose layout an uber-kernel cannot keep on this device",
            Self::LocalMemory => "its local memory does not fit the pool",
            Self::Arguments => "its constant buffers, images or buffers are more than one uber-kernel can take",
            Self::FasterAlone => "it is large enough to run faster alone",
            Self::NothingToShare => "no other task could share its launch",
            Self::Rejected => "the driver rejected the launch of its uber-kernel",
        }
    }
}

#[inline]
pub(super) fn reason(problem: Problem<'_>, task: &Task, unit: &Unit) -> Option<Reason> {
    let (member, range, profile) = (problem.member(task), &task.range, problem.profile);
    let is_cooperative = member.is_cooperative();
    // Neither sub-buffers, a wrapper nor copies can give such a task its arguments, so only stitching can run it.
    let can_be_solo = || {
        Member::can_be_wrapped(member.kernel, profile)
            || problem.work.is_direct(task, profile)
            || !problem.work.has_partial_overlap(task)
    };
    Some(if problem.strategy == Strategy::Separate && can_be_solo() {
        Reason::Separate
    } else if member.has_obstacle {
        Reason::Obstacle
    } else if task.is_solo && can_be_solo() {
        Reason::Requested
    } else if range.items() >= 1 << 31
        || range.offset.iter().any(|&offset| offset >= 1 << 31)
        || (is_cooperative && range.groups() > MAX_TASK_GROUPS)
    {
        Reason::HugeRange
    } else if !range.is_uniform() {
        Reason::NonUniformGroups
    } else if is_cooperative && range.group_size() > unit.max_group {
        Reason::GroupSize
    } else if member.kernel.uses.contains(Uses::SUB_GROUPS)
        && !(profile.keeps_sub_groups && range.group_size() == range.local_sides()[0])
    {
        Reason::SubGroups
    } else if is_cooperative
        && member.pool_bytes(problem.work.arguments_of(task)) + POOL_ALIGNMENT > profile.local_bytes
    {
        Reason::LocalMemory
    } else if !Filler::fits_alone(problem, unit, task) {
        Reason::Arguments
    } else if problem.strategy == Strategy::Auto
        && cost::is_faster_alone(problem, task)
        && (problem.work.is_direct(task, profile) || Member::can_be_wrapped(member.kernel, profile))
    {
        Reason::FasterAlone
    } else {
        return None;
    })
}
