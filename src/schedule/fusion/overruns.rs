//! Tasks that are sure to pass either end of a buffer.

use super::survey::Surveyor;
use crate::schedule::problem::Problem;
use crate::source::TokenAt;
use crate::work::{By, Id, Resource, Span, Task};

/// Past what is sure, this much more is set aside for accesses that are only possible.
const MAX_SPARE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Overrun {
    pub task: Id<Task>,
    pub parameter: usize,
    pub resource: Id<Resource>,
    /// 0 for the buffer's start, and 1 for its end.
    pub side: usize,
    /// How far outside it is sure to go, and the room that makes it harmless.
    pub bytes: u64,
    pub room: u64,
    pub statement: TokenAt,
    /// It writes past the buffer's own padding, to where a neighbour in its arena may lie.
    pub is_harmful: bool,
}

impl<'a> Surveyor<'a> {
    /// Through the arguments that are `wanted`.
    pub fn overruns_of<F: Fn(Span) -> bool>(
        &mut self,
        task: Id<Task>,
        wanted: F,
    ) -> impl Iterator<Item = Overrun> + use<'a, F> {
        let (excesses, Problem { work, profile, .. }) = (self.excesses(task, wanted), self.problem);
        let arguments = work.arguments_of(work.task(task));
        (0..2 * arguments.len()).filter_map(move |at| {
            let (parameter, side) = (at / 2, at % 2);
            let ((sure, statement), excess) = (excesses[parameter][side].sure?, excesses[parameter][side]);
            let span = arguments[parameter].buffer()?;
            let Resource { bytes: size, is_in_arena, .. } = work.resources()[span.resource];
            let inside = [span.start, size - span.end()][side];
            let padding = [0, size.max(1).next_multiple_of(profile.arena_align()) - size][side];
            Some(Overrun {
                task,
                parameter,
                resource: span.resource,
                side,
                bytes: sure.checked_sub(inside).filter(|&bytes| bytes > 0)?,
                room: excess.possible.clamp(sure, sure.saturating_add(MAX_SPARE_BYTES)) - inside,
                statement,
                is_harmful: is_in_arena && excess.sure_write.is_some_and(|(written, _)| written > inside + padding),
            })
        })
    }

    pub(super) fn overruns_of_temporaries(&mut self, task: Id<Task>) -> impl Iterator<Item = Overrun> + use<'a> {
        let work = self.problem.work;
        self.overruns_of(task, move |span| work.resources()[span.resource].is_temporary)
    }
}

/// The first of each kernel.
pub(crate) fn overruns(problem: Problem<'_>) -> Vec<Overrun> {
    let mut surveyor = Surveyor::new(problem);
    let mut is_done: By<_, bool> = problem.cases.map(|case| case.kernel.indexing.accesses.is_empty());
    let mut found = Vec::new();
    for (id, task) in problem.work.tasks().entries() {
        if !is_done[task.case]
            && let Some(overrun) = surveyor.overruns_of(id, |_| true).min_by_key(|overrun| !overrun.is_harmful)
        {
            is_done[task.case] = true;
            found.push(overrun);
        }
    }
    found
}
