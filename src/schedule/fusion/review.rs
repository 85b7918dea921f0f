//! What the range and the scalars of a task make of its kernel: halos beyond slices, parts of buffers that it
//! leaves alone, overruns and skipped barriers.
//!
//! A plan marks these in its work before it is scheduled, so they are part of its shape.

use super::margins;
use super::survey::Surveyor;
use crate::schedule::problem::Problem;
use crate::source::{Evaluator, Uses};
use crate::work::{Argument, Given, Hazard, Id, Operation, Span, Task, Work};

/// One way in which the marks of a work are out of date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Correction {
    Halo { task: Id<Task>, parameter: usize, halo: [u32; 2] },
    Margins { task: Id<Task>, parameter: usize, margins: [u64; 2] },
    Hazard(Id<Task>, Option<Hazard>),
}

impl Correction {
    pub fn apply(self, work: &mut Work) {
        match self {
            Self::Halo { task, parameter, halo } => {
                work.argument_mut(task, parameter).span_mut().into_iter().for_each(|span| span.halo = halo);
            }
            Self::Margins { task, parameter, margins } => {
                if let Some(span) = work.argument_mut(task, parameter).span_mut() {
                    (span.margins, span.is_proven) = (margins, margins != [0; 2]);
                }
            }
            Self::Hazard(task, hazard) => work.task_mut(task).hazard = hazard,
        }
    }
}

/// A [`review`] of all the tasks, which also looks for margins that set tasks apart.
pub(crate) fn review_all(problem: Problem<'_>) -> Vec<Correction> {
    let mut corrections = review(problem, problem.work.tasks().ids());
    corrections.extend(margins::worth_marking(problem));
    corrections
}

pub(crate) fn review(problem: Problem<'_>, tasks: impl Iterator<Item = Id<Task>>) -> Vec<Correction> {
    let (work, mut surveyor, mut corrections) = (problem.work, Surveyor::new(problem), Vec::new());
    let is_slice = |span: Span| span.bytes < work.resources()[span.resource].bytes;
    let matters = |span: Span| is_slice(span) || (span.touch.writes() && work.resources()[span.resource].is_in_arena);
    for id in tasks {
        let task = work.task(id);
        let (kernel, spans) = (&problem.case(task).kernel, || work.arguments_of(task).iter().map(Argument::buffer));
        let is_asked = task.operation == Operation::Kernel && spans().flatten().any(matters);
        let excesses = is_asked.then(|| surveyor.excesses(id, matters));
        let mut is_outside = false;
        for (parameter, span) in spans().enumerate().filter_map(|(parameter, span)| Some((parameter, span?))) {
            let ends = excesses.as_ref().map_or_else(Default::default, |excesses| excesses[parameter]);
            let inside = [span.start, work.resources()[span.resource].bytes - span.end()];
            let halo = [0, 1].map(|side| ends[side].possible.min(inside[side]).try_into().unwrap_or(u32::MAX));
            corrections.extend((halo != span.halo).then_some(Correction::Halo { task: id, parameter, halo }));
            if span.is_proven {
                let margins = surveyor.margins(id, parameter);
                let hold = margins[0] >= span.margins[0] && margins[1] >= span.margins[1];
                corrections.extend((!hold).then_some(Correction::Margins { task: id, parameter, margins }));
            }
            is_outside |= ends.iter().any(|end| end.sure_write.is_some());
        }
        let may_diverge = kernel.uses.contains(Uses::DIVERGENT_BARRIERS) && task.range.group_size() > 1;
        let hazard = if is_outside && surveyor.overruns_of(id, matters).any(|overrun| overrun.is_harmful) {
            Some(Hazard::Overrun)
        } else if may_diverge && !Evaluator::new(&kernel.indexing, &Given(work, task)).keeps_groups_together() {
            Some(Hazard::SkipsBarriers)
        } else {
            None
        };
        corrections.extend((hazard != task.hazard).then_some(Correction::Hazard(id, hazard)));
    }
    corrections
}
