//! The promise that could lift a wait. One is offered only where the source speaks for it.

use super::rules::Conflict;
use super::survey::{Reach, Surveyor};
use crate::source::Writes;
use crate::work::{Argument, Id, Resource, Task};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Promise {
    /// No write is in sight, but a pointer goes where it cannot be followed.
    MayOnlyRead,
    /// With these scalars no item gets to a write.
    OnlyReads,
    /// They keep to ranges that do not overlap.
    Apart,
    /// Both change it only by atomics that commute.
    Accumulates,
}

/// A buffer or an image that puts two tasks in order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clash {
    pub resource: Id<Resource>,
    /// For each task, the parameter through which it may write.
    pub writers: [Option<usize>; 2],
    pub promise: Option<Promise>,
}

impl Surveyor<'_> {
    /// One that no promise lifts comes first, since lifting the others would gain nothing.
    pub fn clash(&mut self, tasks: [Id<Task>; 2]) -> Option<Clash> {
        let conflicts: Vec<Conflict> = self.conflicts(tasks).collect();
        let clashes = conflicts.iter().map(|conflict| Clash {
            resource: conflict.spans[0].resource,
            writers: [0, 1].map(|side| conflict.spans[side].touch.writes().then_some(conflict.parameters[side])),
            promise: self.promise(tasks, conflict),
        });
        clashes.min_by_key(|clash| clash.promise.is_some())
    }

    fn promise(&mut self, tasks: [Id<Task>; 2], conflict: &Conflict) -> Option<Promise> {
        let Conflict { parameters, arguments, spans } = conflict;
        if arguments.iter().any(|argument| matches!(argument, Argument::Image { .. })) {
            return None;
        }
        let (problem, surveys) = (self.problem, tasks.map(|task| self.survey(task)));
        let kernels = tasks.map(|task| &problem.case(problem.work.task(task)).kernel);
        let reaches = [0, 1].map(|side| surveys[side].reaches[parameters[side]]);
        let writes = |side: usize| kernels[side].params[parameters[side]].writes;
        let accesses = |side: usize| {
            let made = surveys[side].visits.iter().map(move |visit| &kernels[side].indexing.accesses[visit.access]);
            made.filter(move |access| access.parameter == parameters[side])
        };
        let only_reads = |side: usize| {
            let is_in_sight = !matches!(reaches[side], Reach::Unknown(_));
            !spans[side].touch.writes() || (is_in_sight && accesses(side).all(|access| !access.is_write))
        };
        let extent = |side: usize| {
            let extent = surveys[side].extents[parameters[side]].filter(|[start, end]| start < end)?;
            Some(extent.map(|bound| bound + i128::from(spans[side].start)))
        };
        if (0..2).all(only_reads) {
            Some(Promise::OnlyReads)
        } else if extent(0).zip(extent(1)).is_some_and(|(first, second)| first[1] <= second[0] || second[1] <= first[0])
        {
            Some(Promise::Apart)
        } else if (0..2).all(|side| writes(side) == Writes::ACCUMULATES && accesses(side).next().is_none()) {
            Some(Promise::Accumulates)
        } else {
            (0..2).all(|side| only_reads(side) || writes(side) == Writes::UNSEEN).then_some(Promise::MayOnlyRead)
        }
    }
}
