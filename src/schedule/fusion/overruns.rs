//! Tasks that are sure to pass the end of an argument.

use super::survey::Surveyor;
use crate::schedule::problem::Problem;
use crate::source::TokenAt;
use crate::work::{By, Id, Span, Task};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Overrun {
    pub task: Id<Task>,
    pub parameter: usize,
    pub span: Span,
    /// From the span's start.
    pub end: u64,
    pub statement: TokenAt,
}

impl Surveyor<'_> {
    pub(super) fn overruns_of(&mut self, task: Id<Task>) -> impl Iterator<Item = Overrun> {
        let (survey, work) = (self.survey(task), self.problem.work);
        work.arguments_of(work.task(task)).iter().enumerate().filter_map(move |(parameter, argument)| {
            let (span, (end, statement)) = (argument.buffer()?, survey.furthest[parameter]?);
            let end = u64::try_from(end).ok().filter(|&end| end > span.bytes)?;
            Some(Overrun { task, parameter, span, end, statement })
        })
    }
}

/// The first of each kernel.
pub(crate) fn overruns(problem: Problem<'_>) -> Vec<Overrun> {
    let mut surveyor = Surveyor::new(problem);
    let mut is_done: By<_, bool> = problem.cases.map(|case| case.kernel.indexing.accesses.is_empty());
    let mut found = Vec::new();
    for (id, task) in problem.work.tasks().entries() {
        if !is_done[task.case]
            && task.range.items() > 0
            && let Some(overrun) = surveyor.overruns_of(id).next()
        {
            is_done[task.case] = true;
            found.push(overrun);
        }
    }
    found
}
