//! The three steps of planning, and what the plans of one engine share.

use std::sync::{Arc, Mutex};

use super::bound::Bound;
use super::programs::Programs;
use super::resident::SpareBuffers;
use crate::engine::compile::{Answer, Store};
use crate::engine::memory::Heap;
use crate::engine::record::Recording;
use crate::engine::session::lock;
use crate::error::{Mistake, Result};
use crate::schedule::{Problem, Schedule, Strategy};
use crate::stitch::Table;

const MAX_SPARE_TABLE_BYTES: usize = 16 << 20;

pub(crate) struct Planner {
    /// The host's copy of the last table that was dropped. Fresh pages would cost more than planning does.
    spare_table: Mutex<Table>,
    pub(super) spare_buffers: SpareBuffers,
    store: Store,
}

pub(super) struct Planned {
    pub schedule: Schedule,
    pub bound: Bound,
    /// False if it is the schedule that was kept.
    pub is_new: bool,
}

impl Planner {
    pub fn new(heap: Arc<Heap>) -> Self {
        Self { store: Store::new(heap), spare_table: Mutex::default(), spare_buffers: SpareBuffers::default() }
    }

    #[inline]
    pub fn heap(&self) -> &Arc<Heap> {
        self.store.heap()
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn check_owns(&self, recording: &Recording) -> Result<(), Mistake> {
        match recording.heap() {
            Some(heap) if !Arc::ptr_eq(heap, self.heap()) => Err(Mistake::BatchOfAnotherEngine),
            _ => Ok(()),
        }
    }

    /// `kept` is a schedule that still holds, though addresses have changed.
    pub(super) fn plan(
        &self,
        recording: &Recording,
        strategy: Strategy,
        mut kept: Option<Schedule>,
    ) -> Result<Planned> {
        // Each further round follows a build, which has made a program or set some kernel apart, so this ends.
        loop {
            let cases = recording.cases();
            let problem = Problem { work: recording.work(), cases: &cases, profile: self.heap().profile(), strategy };
            let is_new = kept.is_none();
            let schedule = kept.take().map_or_else(|| Schedule::new(problem), Ok)?;
            if let Answer::Ready(programs) = Programs::choose(&self.store, recording, problem, &schedule)? {
                let spare = std::mem::take(&mut *lock(&self.spare_table));
                let bound = Bound::new(self.heap(), recording, problem, &schedule, &programs, spare)?;
                return Ok(Planned { schedule, bound, is_new });
            }
        }
    }

    /// Keeps the memory of a table that is done with for the next one.
    pub(super) fn recycle(&self, table: Table) {
        if (1..=MAX_SPARE_TABLE_BYTES).contains(&table.capacity_bytes()) {
            *lock(&self.spare_table) = table;
        }
    }
}
