//! Copies that a solo launch gets in place of its own memory: of a slice that cannot be bound, or of a buffer that
//! the task overruns.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::device::{Mem, Queue};
use crate::engine::memory::Heap;
use crate::engine::record::Recording;
use crate::error::{Mistake, Result, Subject};
use crate::schedule::{Overrun, Problem, Strategy, Surveyor};
use crate::work::{Hazard, Id, Span, Task, Touch};

/// A task that strays further has a wild index, not a range that is rounded up.
const MAX_ROOM_BYTES: u64 = 256 << 20;

pub(super) struct Staged {
    /// What is copied, and where that starts in the copy.
    span: Span,
    start: u64,
    copy: Arc<Mem>,
    /// It is of a whole buffer, with room round it.
    is_padded: bool,
}

impl Staged {
    pub fn has_room_round(&self, span: Span) -> bool {
        self.is_padded && self.span.resource == span.resource
    }

    pub fn copy_in(&self, queue: &mut Queue, recording: &Recording) -> Result<()> {
        self.original(recording).map_or(Ok(()), |from| queue.copy(from, (&self.copy, self.start), self.span.bytes))
    }

    pub fn copy_back(&self, queue: &mut Queue, recording: &Recording) -> Result<()> {
        let to = self.original(recording).filter(|_| self.span.touch.writes());
        to.map_or(Ok(()), |to| queue.copy((&self.copy, self.start), to, self.span.bytes))
    }

    fn original<'a>(&self, recording: &'a Recording) -> Option<(&'a Mem, u64)> {
        let root = recording.memories()[self.span.resource].root();
        (self.span.bytes > 0).then(|| (root, recording.work().address(self.span).1))
    }
}

/// Makes the copies of a plan's launches, which share their buffers.
pub(super) struct Stager<'a> {
    heap: &'a Heap,
    recording: &'a Recording,
    /// By its place among the copies of a launch, and its size.
    copies: FxHashMap<(usize, u64), Arc<Mem>>,
}

impl<'a> Stager<'a> {
    pub fn new(heap: &'a Heap, recording: &'a Recording) -> Self {
        Self { heap, recording, copies: FxHashMap::default() }
    }

    /// One for each buffer whose neighbours the task would harm.
    pub fn with_room_for_overruns(&mut self, task: Id<Task>) -> Result<Vec<Staged>> {
        let (work, profile, mut staged) = (self.recording.work(), self.heap.profile(), Vec::new());
        if work.task(task).hazard != Some(Hazard::Overrun) {
            return Ok(staged);
        }
        let problem = Problem { work, cases: &self.recording.cases(), profile, strategy: Strategy::Separate };
        let mut overruns: Vec<Overrun> = Surveyor::new(problem).overruns_of(task, |_| true).collect();
        overruns.sort_by_key(|overrun| overrun.resource);
        for of_buffer in overruns.chunk_by(|a, b| a.resource == b.resource) {
            let harmful = of_buffer.iter().filter(|overrun| overrun.is_harmful);
            let Some(&furthest) = harmful.max_by_key(|overrun| overrun.bytes) else { continue };
            let room = |side| of_buffer.iter().filter(|it| it.side == side).map(|it| it.room).fold(0, u64::max);
            let whole = Span::new(furthest.resource, Touch::Write, 0, work.resources()[furthest.resource].bytes);
            let most = MAX_ROOM_BYTES.min(profile.max_buffer_bytes.saturating_sub(whole.bytes + profile.arena_align()));
            if room(0).saturating_add(room(1)) > most {
                return Err(Mistake::WildWrite(self.recording.describe_overrun(furthest)).into());
            }
            let start = room(0).next_multiple_of(profile.arena_align());
            let copy = self.buffer(staged.len(), start + whole.bytes + room(1))?;
            staged.push(Staged { span: whole, start, copy, is_padded: true });
        }
        Ok(staged)
    }

    /// What to bind for an argument, and the offset for the wrapper to add. A new copy is added to `staged`.
    pub fn bind(
        &mut self,
        staged: &mut Vec<Staged>,
        (task, span): (Id<Task>, Span),
        is_wrapped: bool,
    ) -> Result<(Arc<Mem>, u64)> {
        let profile = self.heap.profile();
        let mut wanted = span.with_halo();
        wanted.bytes = wanted.bytes.min(self.recording.work().resources()[span.resource].bytes - wanted.start);
        let known = staged.iter().position(|it| it.has_room_round(span) || it.span.key() == wanted.key());
        let at = known.unwrap_or(staged.len());
        if known.is_none() {
            // So that the argument itself starts where a sub-buffer can.
            let before = span.start - wanted.start;
            let start = before.next_multiple_of(profile.base_align) - before;
            staged.push(Staged { span: wanted, start, copy: self.buffer(at, start + wanted.bytes)?, is_padded: false });
        }
        let Staged { span: copied, start, copy, .. } = &mut staged[at];
        copied.touch = if span.touch.writes() { span.touch } else { copied.touch };
        let offset = *start + span.start - copied.start;
        if offset == 0 || is_wrapped {
            Ok((copy.clone(), offset))
        } else if profile.has_sub_buffers && offset.is_multiple_of(profile.base_align) {
            Ok((Arc::new(copy.sub_buffer(offset, span.bytes.max(1))?), 0))
        } else {
            Err(Mistake::OutsideWithoutWrapper.about(Subject::Task(self.recording.label(task))).into())
        }
    }

    fn buffer(&mut self, place: usize, needed: u64) -> Result<Arc<Mem>> {
        // Sizes are rounded up, so that few buffers serve all launches, but never past a limit of the device.
        let device = self.heap.device();
        let limits = [device.profile().constant_bytes, device.info().max_buffer_bytes];
        let rounded = needed.next_multiple_of((needed.next_power_of_two() / 8).max(1));
        let bytes = limits.into_iter().filter(|&limit| limit >= needed).fold(rounded, u64::min);
        Ok(match self.copies.entry((place, bytes)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(Arc::new(device.buffer(bytes)?)).clone(),
        })
    }
}
