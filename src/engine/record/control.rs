//! Records conditions and loops.

use std::sync::Arc;

use super::batch::Batch;
use super::objects::Counts;
use super::recording::Recording;
use crate::engine::memory::{Heap, Region};
use crate::error::{Mistake, Result};
use crate::work::{Checkpoint, Flag, Id, Loop, MAX_DEPTH, Mark, MarkKind, Touch};

/// When a loop ends, for [`Batch::repeat`].
///
/// A flag is the first element of a buffer or slice of integers. It is read after each round.
#[derive(Clone, Debug)]
#[must_use]
pub struct Repeat {
    most: u32,
    stop: Option<Stop>,
}

/// A flag, and whether 0 is the value that ends the block.
pub(crate) type Stop = (Region, bool);

impl Repeat {
    /// After this many rounds, unless a flag ends it sooner.
    pub fn times(most: u32) -> Self {
        Self { most, stop: None }
    }

    /// Also after a round that leaves the flag other than 0.
    pub fn until(self, flag: impl Into<Region>) -> Self {
        Self { stop: Some((flag.into(), false)), ..self }
    }

    /// Also after a round that leaves the flag 0.
    pub fn while_set(self, flag: impl Into<Region>) -> Self {
        Self { stop: Some((flag.into(), true)), ..self }
    }
}

/// A loop of a batch, for [`Plan::rounds`](crate::Plan::rounds).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoopId(pub(crate) Id<Loop>);

/// A block that has begun, with all that it takes to forget it.
pub(crate) struct Opened {
    mark: usize,
    loops: usize,
    start: Checkpoint,
    counts: Counts,
}

impl Batch {
    /// Records tasks that run only if the flag is not 0 when their turn comes. It is read once, before the first.
    ///
    /// The flag is the first element of a buffer or slice of integers. After an error the batch is as it was.
    pub fn when<T>(&mut self, flag: impl Into<Region>, record: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let opened = self.recording_mut().open()?;
        let outcome =
            record(self).and_then(|value| Ok(self.recording_mut().close_when(&opened, flag.into()).map(|()| value)?));
        outcome.inspect_err(|_| self.recording_mut().abandon(&opened))
    }

    /// Records tasks once, to run round after round. After an error the batch is as it was.
    ///
    /// ```
    /// # use uberkernel::{Batch, Engine, Repeat, Source};
    /// # let engine = Engine::new()?;
    /// let code = "kernel void halve(global int *x) { *x /= 2; }";
    /// let halve = engine.register(Source::code(code))?.kernel("halve")?;
    /// let x = engine.buffer_from(&[1000])?;
    /// let mut batch = Batch::new();
    /// let halving = batch.repeat(Repeat::times(99).while_set(&x), |batch| batch.push(halve.task(1).arg(&x)))?;
    /// let mut plan = engine.plan(&batch)?;
    /// // SAFETY: the kernel touches one element.
    /// unsafe { plan.run()? };
    /// assert_eq!(plan.rounds(halving)?, 10);
    /// # Ok::<(), uberkernel::Error>(())
    /// ```
    pub fn repeat<T>(&mut self, repeat: Repeat, record: impl FnOnce(&mut Self) -> Result<T>) -> Result<LoopId> {
        let (opened, id) = self.recording_mut().open_loop()?;
        let outcome = record(self).and_then(|_| {
            let recording = self.recording_mut();
            recording.end_round(repeat.stop)?;
            Ok(recording.close_loop(&opened, id, repeat.most).map(|()| id)?)
        });
        outcome.inspect_err(|_| self.recording_mut().abandon(&opened))
    }
}

/// A block's first mark is written when it closes, since only a task tells which engine its flag must belong to.
impl Recording {
    pub(crate) fn open(&mut self) -> Result<Opened, Mistake> {
        if self.open_blocks == MAX_DEPTH {
            return Err(Mistake::NestedTooDeeply(MAX_DEPTH));
        }
        let control = self.work.control();
        let (mark, loops) = (control.marks.len(), control.loops);
        let opened = Opened { mark, loops, start: self.work.checkpoint(), counts: self.objects.counts() };
        self.mark(MarkKind::Unfinished);
        self.open_blocks += 1;
        Ok(opened)
    }

    pub(crate) fn open_loop(&mut self) -> Result<(Opened, LoopId), Mistake> {
        let opened = self.open()?;
        self.work.control_mut().loops += 1;
        let id = LoopId(Id::new(opened.loops));
        Ok((opened, id))
    }

    pub(crate) fn end_round(&mut self, stop: Option<Stop>) -> Result<(), Mistake> {
        let heap = self.heap().cloned();
        let flag = stop.map(|stop| self.flag(&heap.ok_or(Mistake::FlagWithoutTasks)?, stop)).transpose()?;
        self.mark(MarkKind::Round(flag));
        Ok(())
    }

    pub(crate) fn close_loop(&mut self, opened: &Opened, LoopId(id): LoopId, most: u32) -> Result<(), Mistake> {
        self.close(opened, MarkKind::Loop { id, most })
    }

    pub(crate) fn close_when(&mut self, opened: &Opened, flag: Region) -> Result<(), Mistake> {
        let Some(heap) = self.heap().cloned() else {
            // There is no task to skip, so only loops with nothing in them could tell.
            if self.work.control().loops > opened.loops {
                return Err(Mistake::FlagWithoutTasks);
            }
            self.abandon(opened);
            return Ok(());
        };
        let flag = self.flag(&heap, (flag, true))?;
        self.close(opened, MarkKind::When(flag))
    }

    fn close(&mut self, opened: &Opened, kind: MarkKind) -> Result<(), Mistake> {
        let first = self.work.control_mut().marks.get_mut(opened.mark).filter(|mark| mark.kind == MarkKind::Unfinished);
        first.ok_or(Mistake::UnfinishedBlock)?.kind = kind;
        self.mark(MarkKind::End);
        self.open_blocks -= 1;
        Ok(())
    }

    fn abandon(&mut self, opened: &Opened) {
        // The closure may have cleared the batch, and then there is nothing to take back.
        let Some(first) = self.work.control().marks.get(opened.mark).filter(|mark| mark.kind == MarkKind::Unfinished)
        else {
            return;
        };
        let first_task = first.before;
        self.work.rewind(opened.start);
        self.objects.rewind(&mut self.work, opened.counts);
        self.names.retain(|&task, _| task < first_task);
        self.authors.truncate(first_task);
        self.open_blocks -= 1;
        let control = self.work.control_mut();
        control.marks.truncate(opened.mark);
        control.loops = opened.loops;
    }

    fn mark(&mut self, kind: MarkKind) {
        let before = self.work.tasks().next_id();
        self.work.control_mut().marks.push(Mark { before, kind });
    }

    fn flag(&mut self, heap: &Arc<Heap>, (region, stops_if_zero): Stop) -> Result<Flag, Mistake> {
        let view = region.view_in(heap)?;
        let scalar = view.scalar.filter(|scalar| !scalar.is_float()).ok_or(Mistake::FlagType)?;
        let bytes = Some(scalar.size() as u64).filter(|&bytes| bytes <= view.bytes).ok_or(Mistake::EmptyFlag)?;
        Ok(Flag { span: self.objects.span(&mut self.work, view.part(0, bytes), Touch::Read), stops_if_zero })
    }
}
