//! What a task or a pipeline asks of its launch, and which such needs one launch can meet.

use super::kernel_sets::{KernelSet, KernelSets};
use crate::schedule::problem::Problem;
use crate::source::Uses;
use crate::work::{Id, Task};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Need {
    pub(crate) kernel_set: Id<KernelSet>,
    group: Group,
    /// So much local memory that fewer groups would run at once.
    pub(crate) is_hungry: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Exactly(u32),
    AtLeast(u32),
    Any,
}

impl Group {
    fn size(self) -> u32 {
        match self {
            Self::Exactly(size) | Self::AtLeast(size) => size,
            Self::Any => 0,
        }
    }
}

impl Need {
    #[inline]
    pub fn of(problem: Problem<'_>, kernel_sets: &KernelSets, steps: &[Id<Task>]) -> Self {
        let mut need =
            Self { kernel_set: kernel_sets.of(problem.work.task(steps[0]).case), group: Group::Any, is_hungry: false };
        for task in steps.iter().map(|&step| problem.work.task(step)) {
            let case = problem.case(task);
            if case.is_cooperative() {
                let size = task.range.group_size();
                let may_have_spares = problem.profile.spare_items_may_exit
                    && steps.len() == 1
                    && !case.kernel.uses.intersects(Uses::COLLECTIVE | Uses::SUB_GROUPS);
                need.group = if may_have_spares { Group::AtLeast(size) } else { Group::Exactly(size) };
                need.is_hungry |= case.pool_bytes(problem.work.arguments_of(task)) > 64 * u64::from(size.max(128));
            }
        }
        need
    }

    /// 0 if any will do.
    pub fn group_size(self) -> u32 {
        self.group.size()
    }

    pub fn is_exact(self) -> bool {
        matches!(self.group, Group::Exactly(_))
    }

    /// What one launch for both would need, if there can be one.
    pub fn with(self, other: Self) -> Option<Self> {
        let group = match (self.group.min(other.group), self.group.max(other.group)) {
            (Group::Exactly(a), Group::Exactly(b)) if a != b => return None,
            (Group::Exactly(size), Group::AtLeast(least)) if size < least => return None,
            (Group::AtLeast(_), larger @ Group::AtLeast(_)) => larger,
            (stricter, _) => stricter,
        };
        (self.kernel_set == other.kernel_set).then_some(Self { group, ..self })
    }

    /// The need among `all` whose launch this one can join, or else itself.
    fn host(self, all: &[Self], warp: u32, wants_fewest: bool) -> Self {
        if matches!(self.group, Group::Exactly(_)) {
            return self;
        }
        let size = self.group.size();
        let suits = |host: &Self| {
            let room = host.group.size();
            let wastes_little = match self.group {
                Group::Any => room >= 128 && room.is_multiple_of(warp),
                _ => room.next_power_of_two() <= size.next_power_of_two().max(64),
            };
            let is_alike = host.kernel_set == self.kernel_set && host.is_hungry == self.is_hungry;
            is_alike && room >= size.max(1) && (wants_fewest || wastes_little)
        };
        // The largest, so that a host never moves on itself; of two alike, the one that cannot move.
        let rank = |host: &Self| (host.group.size(), matches!(host.group, Group::Exactly(_)));
        all.iter().copied().filter(suits).max_by_key(rank).unwrap_or(self)
    }
}

/// Moves tasks that can live with another launch's group size into that launch.
pub(super) fn merge(problem: Problem<'_>, pipelines: &mut [(Need, &[Id<Task>])]) {
    let tasks = pipelines.iter().flat_map(|(_, steps)| *steps);
    let items = tasks.map(|&task| problem.work.task(task).range.items()).sum();
    let wants_fewest = !problem.options().weighs_costs || problem.profile.costs.is_small(items);
    let keeps_hungry_apart = !wants_fewest && !problem.profile.loops_over_items;
    for (need, _) in pipelines.iter_mut() {
        need.is_hungry &= keeps_hungry_apart;
    }
    let mut needs: Vec<Need> = pipelines.iter().map(|(need, _)| *need).collect();
    needs.sort_unstable();
    needs.dedup();
    let host = |guest: Need| guest.host(&needs, problem.profile.warp, wants_fewest);
    let hosts: Vec<Need> = needs.iter().map(|&need| host(host(need))).collect();
    for (need, _) in pipelines {
        *need = hosts[needs.partition_point(|other| other < need)];
    }
}
