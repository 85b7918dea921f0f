//! Changes to a plan between its runs.

use super::run::Plan;
use std::sync::Arc;

use super::current::Current;
use crate::engine::explain::advice::log_refuted_promises;
use crate::engine::memory::{Memory, Region};
use crate::engine::record::{Arg, ArgumentChange, Recording, Stale, TaskId};
use crate::error::{Result, Subject};
use crate::schedule::{review, review_all};
use crate::work::Dims;

impl Plan {
    /// Changes one argument, by its parameter's name.
    ///
    /// A scalar is patched in place, unless it is part of an index and breaks a chain. Anything else has the
    /// dependencies checked again, once, at the next run. A new buffer has only the promises that it is given here, so after a
    /// new offset, set the buffer too, with its new [`touches`](Arg::touches).
    ///
    /// A fill or a copy is checked as when it was made, and a fill then covers its new target, whatever its size.
    pub fn set_arg(&mut self, task: TaskId, parameter: &str, value: impl Into<Arg>) -> Result<()> {
        let recording = Arc::make_mut(&mut self.recording);
        match recording.set_arg(task, parameter, value.into())? {
            ArgumentChange::Other(stale) => self.stale = self.stale.max(stale),
            ArgumentChange::Value { task, position, value } => {
                let (kernel, bytes) =
                    (recording.case_kernels()[recording.work().task(task).case].info(), recording.work().value(value));
                let words = self.current.bound.table.set_value(task, kernel, position, bytes);
                if let Some(words) = words.filter(|_| !self.current.bound.is_inline) {
                    self.current.resident.dirty.mark(words);
                }
                // After any other change the copy is made anew, and its values may lie elsewhere.
                if let Some(placed) = self.current.placed.as_mut().filter(|_| self.stale == Stale::Nothing) {
                    placed.recording.set_value(value, bytes);
                }
                if kernel.indexing.decides(position) {
                    self.reindexed.insert(task);
                }
            }
        }
        Ok(())
    }

    /// Changes a task's global range; 0 skips the task. Its offset stays, and its local size if it was given one.
    pub fn set_range(&mut self, task: TaskId, global: impl Into<Dims>) -> Result<()> {
        let (task, range) = self.recording.resized(task, global.into())?;
        if range != self.recording.work().task(task).range {
            Arc::make_mut(&mut self.recording).set_range(task, range);
            self.stale = self.stale.max(Stale::Schedule);
        }
        Ok(())
    }

    /// Makes two buffers of one size and type trade places in every task, slices of them included.
    pub fn swap(&mut self, a: impl Into<Region>, b: impl Into<Region>) -> Result<()> {
        let heap = self.planner.heap();
        let swap = || Arc::make_mut(&mut self.recording).swap(a.into().view_in(heap)?, b.into().view_in(heap)?);
        self.stale = self.stale.max(swap().map_err(|mistake| mistake.about(Subject::Swap))?);
        Ok(())
    }

    /// Puts the second buffer of each pair in the place of the first, in every task. No dependency is checked again.
    pub(crate) fn rebind(&mut self, pairs: &[(&Memory, &Memory)]) -> Result<()> {
        let replacements = self.recording.replacements(pairs)?;
        self.stale = self.stale.max(Arc::make_mut(&mut self.recording).replace(&replacements));
        if self.stale > Stale::Nothing {
            return Ok(());
        }
        // If this fails, the launches must be made anew.
        self.stale = Stale::Addresses;
        let Current { bound, placed, .. } = &mut self.current;
        placed.iter_mut().for_each(|placed| _ = placed.recording.replace(&replacements));
        let recording = placed.as_ref().map_or(&*self.recording, |placed| &placed.recording);
        bound
            .prepare_again(self.planner.heap(), recording, |resource| replacements.iter().any(|it| it.0 == resource))?;
        self.stale = Stale::Nothing;
        Ok(())
    }

    /// Applies the changes since the last run, as the next run otherwise would. Call it before
    /// [`Self::launches`] or [`Self::explain`] to see their effect without a run.
    pub fn update(&mut self) -> Result<()> {
        self.apply_changes(false)
    }

    pub(crate) fn apply_changes(&mut self, is_in_run: bool) -> Result<()> {
        if !self.reindexed.is_empty() || self.stale >= Stale::Schedule {
            self.review_changes();
        }
        let kept = match self.stale {
            Stale::Nothing => return Ok(()),
            Stale::Addresses => Some(self.current.schedule.clone()),
            Stale::Schedule => None,
            Stale::Memory => {
                Arc::make_mut(&mut self.recording).drop_unused();
                None
            }
        };
        if kept.is_none() && !self.has_warned {
            self.has_warned = log_refuted_promises(&self.recording);
        }
        // If this fails, the next try must start from nothing.
        self.stale = Stale::Schedule;
        let (tuner, parts) = self.split();
        tuner.follow_change(parts, kept, is_in_run)?;
        self.stale = Stale::Nothing;
        Ok(())
    }

    /// Brings the recording's marks up to date, and finds out whether the schedule outlives the new indices.
    fn review_changes(&mut self) {
        let cases = self.recording.cases();
        let (problem, reindexed) = (self.problem(&cases), || self.reindexed.iter().copied());
        let (corrections, survives) = match self.stale >= Stale::Schedule {
            true => (review_all(problem), false),
            false => (review(problem, reindexed()), self.current.schedule.survives(problem, reindexed())),
        };
        if Recording::correct(&mut self.recording, &corrections) || !survives {
            self.stale = self.stale.max(Stale::Schedule);
        }
        self.reindexed.clear();
    }
}
