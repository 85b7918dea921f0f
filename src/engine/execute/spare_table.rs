//! The table of a plan that is done with. Fresh pages would cost more than planning does, and a batch that is recorded
//! anew needs only new arguments in it.

use std::sync::{Arc, Weak};

use super::programs::Programs;
use super::stitched::StitchedLaunch;
use crate::engine::compile::Uber;
use crate::error::Result;
use crate::schedule::{Command, Problem, Schedule, Stitched};
use crate::stitch::{Encoder, Origin, Table, inline_words};

#[derive(Default)]
pub(crate) struct SpareTable {
    table: Table,
    /// Set if it was written for one plain launch.
    only_launch: Option<(Weak<Stitched>, Weak<Uber>, Origin)>,
}

impl SpareTable {
    pub(super) fn new(table: Table, only_launch: Option<&StitchedLaunch>) -> Self {
        let plain = only_launch.filter(|launch| launch.command.is_plain());
        Self { table, only_launch: plain.map(|it| (Arc::downgrade(&it.command), Arc::downgrade(&it.uber), it.origin)) }
    }

    pub fn capacity_bytes(&self) -> usize {
        self.table.capacity_bytes()
    }

    /// The table of a schedule, and the origin of each of its stitched commands.
    pub(super) fn rewritten(
        self,
        problem: Problem<'_>,
        schedule: &Schedule,
        programs: &Programs,
    ) -> Result<(Table, Vec<Origin>)> {
        if let (Some((command, uber, origin)), [Command::Stitched(only)]) = (&self.only_launch, schedule.commands())
            && command.as_ptr() == Arc::as_ptr(only)
            && uber.as_ptr() == Arc::as_ptr(&programs.of(only)?.uber)
        {
            return Ok((Encoder::refresh(problem, self.table, only)?, vec![*origin]));
        }
        let mut encoder = Encoder::new(problem, self.table);
        let stitched = schedule.commands().iter().filter_map(Command::stitched);
        let origins =
            stitched.map(|launch| encoder.launch(launch, &programs.of(launch)?.numbers)).collect::<Result<_>>()?;
        let mut table = encoder.finish()?;
        if programs.is_inline {
            table.pad_to(inline_words(problem.profile));
        }
        Ok((table, origins))
    }
}
