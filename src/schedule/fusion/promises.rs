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

    /// Whether no task of this one's kernel gets to a write. An `access` is often written once for many of them.
    fn never_writes(&mut self, task: Id<Task>, parameter: usize) -> bool {
        let (problem, case) = (self.problem, self.problem.work.task(task).case);
        if let Some(&known) = self.unwritten.get(&(case, parameter)) {
            return known;
        }
        let accesses = &problem.cases[case].kernel.indexing.accesses;
        let never = problem.work.tasks().entries().filter(|(_, task)| task.case == case).all(|(task, _)| {
            let survey = self.survey(task);
            let mut made = survey.visits.iter().map(|visit| &accesses[visit.access]);
            !matches!(survey.reaches[parameter], Reach::Unknown(_))
                && made.all(|access| access.parameter != parameter || !access.is_write)
        });
        *self.unwritten.entry((case, parameter)).or_insert(never)
    }

    fn promise(&mut self, tasks: [Id<Task>; 2], conflict: &Conflict) -> Option<Promise> {
        let Conflict { parameters, arguments, spans } = conflict;
        if arguments.iter().any(|argument| matches!(argument, Argument::Image { .. })) {
            return None;
        }
        let (problem, surveys) = (self.problem, tasks.map(|task| self.survey(task)));
        let kernels = tasks.map(|task| &problem.case(problem.work.task(task)).kernel);
        let writes = |side: usize| kernels[side].params[parameters[side]].writes;
        let accesses = |side: usize| {
            let made = surveys[side].visits.iter().map(move |visit| &kernels[side].indexing.accesses[visit.access]);
            made.filter(move |access| access.parameter == parameters[side])
        };
        let only_reads =
            [0, 1].map(|side| !spans[side].touch.writes() || self.never_writes(tasks[side], parameters[side]));
        let only_reads = |side: usize| only_reads[side];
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
