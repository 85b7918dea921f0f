//! Whether two tasks can run in one work-item, and if not, why.

use smallvec::SmallVec;

use super::survey::{Reach, Surveyor};
use crate::source::{TokenAt, Uses};
use crate::work::{Argument, Id, NdRange, Resource, Span, Task};

/// A statement of a task's kernel.
pub(crate) type Line = (Id<Task>, TokenAt);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Break {
    #[error("one of the two uses barriers or local memory, prints, or must run solo")]
    NotFree,
    #[error("their ranges differ")]
    Ranges,
    #[error("both ask about their work-groups, whose sizes differ")]
    Groups,
    #[error("a `constant` argument shows only what earlier launches wrote")]
    Constant,
    #[error(
        "the image between them must be in memory, as it is not a temporary of floats or integers that only fused tasks use"
    )]
    StoredImage,
    #[error("it is not known which elements a work-item touches")]
    Unknown(Option<Line>),
    #[error("a work-item touches elements that belong to another")]
    Foreign(Line),
}

impl Break {
    pub fn line(self) -> Option<Line> {
        match self {
            Self::Unknown(line) => line,
            Self::Foreign(line) => Some(line),
            _ => None,
        }
    }
}

/// Two arguments that put their tasks in order.
pub(in crate::schedule) struct Conflict {
    pub parameters: [usize; 2],
    pub arguments: [Argument; 2],
    pub spans: [Span; 2],
}

impl Surveyor<'_> {
    pub(in crate::schedule) fn conflicts(&self, tasks: [Id<Task>; 2]) -> impl Iterator<Item = Conflict> {
        let problem = self.problem;
        let used = move |task: Id<Task>| {
            let task = problem.work.task(task);
            let all = problem.work.arguments_of(task).iter().zip(&problem.case(task).kernel.params).enumerate();
            all.filter_map(|(at, (argument, param))| Some((at, *argument, argument.span().filter(|_| param.is_used)?)))
        };
        used(tasks[0]).flat_map(move |a| {
            let others = used(tasks[1])
                .filter(move |b| a.2.touched().overlaps(b.2.touched()) && a.2.touch.conflicts_with(b.2.touch));
            others.map(move |b| Conflict { parameters: [a.0, b.0], arguments: [a.1, b.1], spans: [a.2, b.2] })
        })
    }

    pub fn is_free(&self, task: &Task) -> bool {
        let case = self.problem.case(task);
        let is_ordered_apart = case.has_side_effects() || case.reaches_any_buffer();
        !(case.is_cooperative() || is_ordered_apart || case.has_obstacle || task.is_solo || task.hazard.is_some())
    }

    /// `is_unstored` is asked of an image between them.
    pub fn check(&mut self, tasks: [Id<Task>; 2], is_unstored: &dyn Fn(Id<Resource>) -> bool) -> Result<(), Break> {
        let [earlier, later] = tasks.map(|task| self.problem.work.task(task));
        if !self.is_free(earlier) || !self.is_free(later) {
            return Err(Break::NotFree);
        }
        if (NdRange { local: later.range.local, ..earlier.range }) != later.range {
            return Err(Break::Ranges);
        }
        let asks = |task| self.problem.case(task).kernel.uses.contains(Uses::GROUPS);
        if asks(earlier) && asks(later) && earlier.range.local != later.range.local {
            return Err(Break::Groups);
        }
        let conflicts: SmallVec<[Conflict; 2]> = self.conflicts(tasks).collect();
        conflicts.iter().try_for_each(|conflict| self.check_conflict(tasks, conflict, is_unstored))
    }

    pub(super) fn check_conflict(
        &mut self,
        tasks: [Id<Task>; 2],
        Conflict { parameters, arguments, spans }: &Conflict,
        is_unstored: &dyn Fn(Id<Resource>) -> bool,
    ) -> Result<(), Break> {
        let has = |wanted: fn(&Argument) -> bool| arguments.iter().any(wanted);
        if has(|argument| matches!(argument, Argument::Constant(_))) {
            return Err(Break::Constant);
        }
        let reaches = [0, 1].map(|side| self.survey(tasks[side]).reaches[parameters[side]]);
        match reaches {
            [Reach::Nothing, _] | [_, Reach::Nothing] => {}
            [_, Reach::Unknown(at)] => return Err(Break::Unknown(at.map(|at| (tasks[1], at)))),
            [Reach::Unknown(at), _] => return Err(Break::Unknown(at.map(|at| (tasks[0], at)))),
            [Reach::Known(first, first_at), Reach::Known(second, second_at)] => {
                let (first, second) = (first.moved_by(spans[0].start), second.moved_by(spans[1].start));
                let ([first_start, first_end], [second_start, second_end]) = (first.extent(), second.extent());
                let are_apart = first_end <= second_start || second_end <= first_start;
                if !are_apart && !first.with(&second).is_some_and(|both| both.is_exclusive()) {
                    return Err(Break::Foreign(if first.is_exclusive() {
                        (tasks[1], second_at)
                    } else {
                        (tasks[0], first_at)
                    }));
                }
            }
        }
        if has(|argument| matches!(argument, Argument::Image { .. })) && !is_unstored(spans[0].resource) {
            return Err(Break::StoredImage);
        }
        Ok(())
    }
}
