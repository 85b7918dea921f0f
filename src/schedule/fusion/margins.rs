//! Finds the tasks that take one large buffer and keep to parts of it, as kernels with an offset argument do.
//!
//! A margin ties the schedule to the scalars that prove it. So a buffer's tasks get margins only if that lifts some wait.

use super::review::Correction;
use super::survey::Surveyor;
use crate::schedule::problem::Problem;
use crate::work::{Argument, By, Id, Operation, Resource, Span, Task};

/// Each pair of tasks with new scalars costs an analysis. So once this many have overlapped in a buffer, only a sample is looked at.
const PAIRS_IN_FULL: u32 = 16;
/// A prime, so as not to keep in step with a loop.
const SAMPLE_PERIOD: u32 = 7;

/// An argument of a task.
#[derive(Clone, Copy)]
struct Use {
    task: Id<Task>,
    parameter: usize,
    span: Span,
}

/// Of one resource, each as a task and a parameter. Whole spans would take more memory than the batch does.
#[derive(Clone, Copy, Default)]
struct Latest {
    any: Option<(Id<Task>, u16)>,
    write: Option<(Id<Task>, u16)>,
}

pub(super) fn worth_marking(problem: Problem<'_>) -> Vec<Correction> {
    let (work, mut surveyor) = (problem.work, Surveyor::new(problem));
    let arguments = |task| work.arguments_of(work.task(task));
    let use_of = |task, parameter: usize| Some(Use { task, parameter, span: arguments(task)[parameter].buffer()? });
    let uses_of = |task| (0..arguments(task).len()).filter_map(move |parameter| use_of(task, parameter));
    let mut latest: By<Resource, Latest> = By::repeat(Latest::default(), work.resources().len());
    let mut pairs: By<Resource, u32> = By::repeat(0, work.resources().len());
    let mut is_worthwhile: By<Resource, bool> = By::repeat(false, work.resources().len());
    for task in work.tasks().ids() {
        for later in uses_of(task) {
            let (Latest { any, write }, resource) = (latest[later.span.resource], later.span.resource);
            if let Some((task, parameter)) = if later.span.touch.writes() { any } else { write }
                && !is_worthwhile[resource]
                && let Some(earlier) = use_of(task, parameter.into())
                && earlier.span.touch.conflicts_with(later.span.touch)
                && earlier.span.overlaps(later.span)
            {
                pairs[resource] += 1;
                let is_sampled = pairs[resource] <= PAIRS_IN_FULL || pairs[resource].is_multiple_of(SAMPLE_PERIOD);
                is_worthwhile[resource] = is_sampled && !surveyor.narrowed(earlier).overlaps(surveyor.narrowed(later));
            }
        }
        for own in uses_of(task) {
            let Latest { any, write } = &mut latest[own.span.resource];
            *any = own.parameter.try_into().ok().map(|parameter| (task, parameter));
            *write = if own.span.touch.writes() { *any } else { *write };
        }
    }
    if !is_worthwhile.contains(&true) {
        return Vec::new();
    }
    let uses = work.tasks().ids().flat_map(uses_of);
    let correct = |Use { task, parameter, span }| {
        let margins = surveyor.margins(task, parameter);
        (margins != span.margins).then_some(Correction::Margins { task, parameter, margins })
    };
    uses.filter(|one| is_worthwhile[one.span.resource] && one.span.promised().is_none()).filter_map(correct).collect()
}

impl Surveyor<'_> {
    /// The bytes at the start and at the end of an argument that no item touches.
    pub(super) fn margins(&mut self, id: Id<Task>, parameter: usize) -> [u64; 2] {
        let task = self.problem.work.task(id);
        let (Argument::Global(span), Operation::Kernel) =
            (self.problem.work.arguments_of(task)[parameter], task.operation)
        else {
            return [0; 2];
        };
        match self.extent(id, parameter) {
            Some([start, end]) if start >= end => [span.bytes, 0],
            Some([start, end]) if start >= 0 && end <= span.bytes.into() => [start as u64, span.bytes - end as u64],
            _ => [0; 2],
        }
    }

    fn narrowed(&mut self, Use { task, parameter, span }: Use) -> Span {
        let margins = if span.promised().is_some() { span.margins } else { self.margins(task, parameter) };
        Span { margins, ..span }.touched()
    }
}
