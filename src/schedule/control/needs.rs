//! What some tasks need in order to stay on the device together, in work-groups that never leave.

use super::flow::Flow;
use super::grids::{HostReason, Refusal};
use crate::schedule::launch::kernel_sets::{KernelSet, KernelSets, LINK_PARAMETERS};
use crate::schedule::launch::slots::Filler;
use crate::schedule::launch::solo;
use crate::schedule::problem::Problem;
use crate::work::{Argument, Forbidden, Id, Span, Task, Work};

/// The uber-kernel of all the tasks, and the group size if some need one. A worker's items never leave, so none of them can be
/// spare. It keeps `own_bytes` of local memory for itself.
pub(in crate::schedule) fn common_need(
    problem: Problem<'_>,
    kernel_sets: &KernelSets,
    tasks: &[Id<Task>],
    own_bytes: u64,
) -> Result<(Id<KernelSet>, Option<u32>), Refusal> {
    let kernel_set = kernel_sets.of(problem.work.task(*tasks.first().ok_or((HostReason::Empty, None))?).case);
    let mut group = None;
    for &id in tasks {
        let (task, refuse) = (problem.work.task(id), |reason| Err((reason, Some(id))));
        let (case, size) = (problem.case(task), task.range.group_size());
        if let Some(reason) = solo::reason(problem, task, &kernel_sets[kernel_sets.of(task.case)]) {
            return refuse(HostReason::Solo(reason));
        } else if kernel_sets.of(task.case) != kernel_set {
            return refuse(HostReason::Programs);
        } else if case.has_side_effects() {
            return refuse(HostReason::Output);
        } else if case.reaches_any_buffer() {
            return refuse(HostReason::Address);
        } else if task.hazard.is_some() {
            return refuse(HostReason::SkipsBarriers);
        } else if case.pool_bytes(problem.work.arguments_of(task)) + own_bytes > problem.profile.local_bytes {
            return refuse(HostReason::Full);
        } else if case.is_cooperative() && *group.get_or_insert(size) != size {
            return refuse(HostReason::GroupSizes([group.unwrap_or(0), size]));
        }
    }
    Ok((kernel_set, group))
}

pub(in crate::schedule) fn check_memory(work: &Work, tasks: &[Id<Task>], flow: &Flow) -> Result<(), Refusal> {
    if flow.flags().any(|flag| work.resources()[flag.resource].forbidden.contains(Forbidden::KERNEL_READS)) {
        return Err((HostReason::UnreadableFlag, None));
    }
    let arguments =
        || tasks.iter().flat_map(|&id| work.arguments_of(work.task(id)).iter().map(move |argument| (id, argument)));
    let written = arguments().filter_map(|(_, argument)| argument.touched()).filter(|span| span.touch.writes());
    let mut written: Vec<_> = written.map(|span| (span.resource, span.start, span.end())).collect();
    written.sort_unstable();
    // Each then ends where the furthest so far does.
    for later in 1..written.len() {
        if written[later - 1].0 == written[later].0 {
            written[later].2 = written[later].2.max(written[later - 1].2);
        }
    }
    let is_written = |span: Span| {
        let starting_before_its_end =
            written.partition_point(|&(resource, start, _)| (resource, start) < (span.resource, span.end()));
        written[..starting_before_its_end]
            .last()
            .is_some_and(|&(resource, _, end)| resource == span.resource && end > span.start)
    };
    let stale = arguments().find(|(_, argument)| match **argument {
        Argument::Constant(span) | Argument::Image { span, .. } => is_written(span),
        _ => false,
    });
    stale.map_or(Ok(()), |(task, _)| Err((HostReason::Cached, Some(task))))
}

/// With the slots that the parameters for counters leave.
pub(in crate::schedule) fn room_of(kernel_set: &KernelSet) -> KernelSet {
    let mut room = kernel_set.clone();
    room.max_buffer_slots = room.max_buffer_slots.saturating_sub(LINK_PARAMETERS);
    room
}

/// After a failure some of their memory stays bound, which does no harm.
pub(in crate::schedule) fn bind(
    problem: Problem<'_>,
    room: &KernelSet,
    filler: &mut Filler,
    mut tasks: impl Iterator<Item = Id<Task>>,
    flow: &Flow,
) -> bool {
    tasks.all(|task| filler.add(problem, room, problem.work.task(task)))
        && flow.flags().all(|flag| filler.add_flag(problem, room, flag))
}
