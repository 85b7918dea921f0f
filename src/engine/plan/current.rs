//! The launches that a plan runs now, with their table on the device.

use std::sync::Arc;

use super::planner::{Planned, Planner};
use crate::device::Queue;
use crate::engine::execute::bound::{Bound, Reception};
use crate::engine::execute::resident::Resident;
use crate::engine::execute::scratch::Placed;
use crate::engine::record::Recording;
use crate::engine::session::QueueAccess;
use crate::error::Result;
use crate::schedule::{Schedule, Strategy};

pub(super) struct Current {
    /// What it was planned with.
    pub strategy: Strategy,
    pub schedule: Arc<Schedule>,
    pub bound: Bound,
    /// Where it is set, the launches are of this recording, and not of the plan's own.
    pub placed: Option<Placed>,
    pub resident: Resident,
}

impl Current {
    pub fn new(Planned { strategy, schedule, bound, placed }: Planned) -> Self {
        let mut resident = Resident::default();
        resident.dirty.mark_differences(&[], bound.resident_words());
        Self { strategy, schedule, bound, placed, resident }
    }

    pub fn replace(&mut self, planner: &Planner, Planned { strategy, schedule, bound, placed }: Planned) {
        self.resident.are_counters_valid &= Arc::ptr_eq(&self.schedule, &schedule);
        self.resident.dirty.mark_differences(self.bound.resident_words(), bound.resident_words());
        self.strategy = strategy;
        self.schedule = schedule;
        planner.recycle(std::mem::replace(&mut self.bound, bound).take_table());
        self.placed = placed;
    }

    /// Brings the device's table and counters up to date.
    pub fn upload(&mut self, planner: &Planner, queue: &mut Queue) -> Result<()> {
        let (heap, spares) = (planner.heap(), &planner.spare_buffers);
        self.resident.upload(heap, spares, queue, self.bound.resident_words())?;
        self.resident.prepare_counters(heap, spares, queue, self.bound.table.counter_bytes())
    }

    /// # Safety
    /// Every task stays within its arguments, and the recording is the one that was planned.
    pub unsafe fn enqueue(
        &mut self,
        planner: &Planner,
        recording: &Recording,
        access: &mut dyn QueueAccess,
        wants_event: bool,
    ) -> Result<Reception> {
        self.upload(planner, access.queue())?;
        let recording = self.placed.as_ref().map_or(recording, |placed| &placed.recording);
        // SAFETY: the table has just been uploaded; the rest is the caller's promise.
        unsafe { self.bound.enqueue(planner.heap(), recording, access, &self.resident, wants_event) }
    }

    /// Leaves its memory to later plans.
    pub fn retire(&mut self, planner: &Planner) {
        self.resident.retire(&planner.spare_buffers);
        planner.recycle(self.bound.take_table());
    }
}
