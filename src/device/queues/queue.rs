//! Command queues.

use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ocl::ffi;

use super::ledger::Ledger;
use crate::device::api::functions::{Functions, Raw};
use crate::device::api::handle::{CommandQueue, Event, Mem};
use crate::device::api::status::check;
use crate::device::programs::kernel::KernelObject;
use crate::error::Result;

/// The range of one launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub dimensions: u32,
    pub global: [usize; 3],
    pub local: [usize; 3],
    pub offset: [usize; 3],
    /// The driver is not told `local`.
    pub leaves_group_to_driver: bool,
}

impl Geometry {
    pub fn line(global: usize, local: usize) -> Self {
        Self {
            dimensions: 1,
            global: [global, 1, 1],
            local: [local, 1, 1],
            offset: [0; 3],
            leaves_group_to_driver: false,
        }
    }

    pub(in crate::device) fn local_or_null(&self) -> *const usize {
        if self.leaves_group_to_driver { null() } else { self.local.as_ptr() }
    }

    pub(in crate::device) fn offset_or_null(&self) -> *const usize {
        if self.offset == [0; 3] { null() } else { self.offset.as_ptr() }
    }
}

#[derive(Clone)]
pub(crate) struct Queue {
    /// Shared on our side, since each release of a queue makes the driver flush it.
    queue: Arc<CommandQueue>,
    /// Each command waits for the one before by its event, which makes any queue an in-order one.
    chains: bool,
    /// What the next command waits for.
    waits: Vec<Event>,
    wants_event: bool,
    /// The event of the last command, if it has one.
    last: Option<Event>,
    ledger: Ledger,
    /// The caller has had a hand in it, so a command may wait for a user event that is never set.
    may_be_gated: bool,
    /// How many commands it has been given, and how many of those a wait has seen to their end.
    submitted: u64,
    ended: Arc<AtomicU64>,
    /// Set while its last command only joins these queues. The host learns of their end sooner than of the join's.
    joined: Vec<Arc<CommandQueue>>,
}

impl Queue {
    /// Its commands run in order: by themselves if `is_in_order`, and otherwise through their events.
    pub(in crate::device) fn new(queue: impl Into<Arc<CommandQueue>>, is_in_order: bool) -> Self {
        Self {
            queue: queue.into(),
            chains: !is_in_order,
            waits: Vec::new(),
            wants_event: false,
            last: None,
            ledger: Ledger::default(),
            may_be_gated: false,
            submitted: 0,
            ended: Arc::default(),
            joined: Vec::new(),
        }
    }

    /// From now on every command has an event, by which a later wait finds out whether it failed.
    pub fn keep_ledger(&mut self) {
        self.ledger = Ledger::kept();
    }

    pub(super) fn share_ledger_of(&mut self, other: &Self) {
        self.ledger = other.ledger.clone();
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub(in crate::device) fn share_with_caller(&mut self) {
        self.may_be_gated = true;
    }

    /// Waits for all commands, since some runtimes crash at exit when work is in flight; but not for ever.
    /// False if it gave up.
    pub fn close(&mut self) -> bool {
        const PATIENCE: Duration = Duration::from_secs(1);
        self.joined.clear();
        if self.submitted == 0 {
            return true;
        }
        if !self.may_be_gated {
            drop(self.completion()());
            return true;
        }
        let Ok(end) = self.event().and_then(|end| self.flush().map(|()| end)) else { return true };
        let has_ended = end.wait_at_most(PATIENCE);
        if !has_ended {
            // To release a queue is to wait for it, on some drivers.
            std::mem::forget(self.queue.clone());
        }
        has_ended
    }

    /// The next command waits for this too.
    pub(super) fn wait_for(&mut self, event: Event) {
        self.waits.push(event);
    }

    /// Whether all its commands are known to have ended. That is never known of a queue that the caller can reach.
    pub(super) fn is_idle(&self) -> bool {
        !self.may_be_gated && self.ended.load(Ordering::Acquire) == self.submitted
    }

    /// All later commands follow those of these queues, which follow all earlier ones.
    pub(super) fn join(&mut self, others: &mut [Self]) -> Result<()> {
        let ends = others.iter_mut().map(|other| other.event().and_then(|end| other.flush().map(|()| end)));
        let (ends, failures): (Vec<_>, Vec<_>) = ends.partition(Result::is_ok);
        self.waits.extend(ends.into_iter().flatten());
        self.barrier()?;
        self.flush()?;
        failures.into_iter().try_for_each(|failure| failure.map(drop))?;
        self.joined.extend(others.iter().map(|other| other.queue.clone()));
        Ok(())
    }

    pub(in crate::device) fn raw(&self) -> Raw {
        self.queue.raw()
    }

    /// Runs commands of which the first, and so all, wait for `events`. If none is enqueued, no later one waits.
    pub fn after<T>(&mut self, events: Vec<Event>, commands: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.wait_for_all(events);
        let outcome = commands(self);
        self.forget_waits();
        outcome
    }

    /// The next command waits for these events of the caller's, unless [`Self::forget_waits`] comes first.
    pub fn wait_for_all(&mut self, events: Vec<Event>) {
        self.may_be_gated |= !events.is_empty();
        self.waits.extend(events);
    }

    pub fn forget_waits(&mut self) {
        self.waits.clear();
    }

    /// Says that [`Self::event`] will be called after the next command, which saves a marker.
    pub fn want_event(&mut self) {
        self.wants_event = true;
    }

    /// An event that completes when all commands so far have.
    pub fn event(&mut self) -> Result<Event> {
        loop {
            if let Some(event) = self.last.as_ref().filter(|_| self.waits.is_empty()) {
                let event = event.clone();
                if !self.chains {
                    self.last = None;
                }
                return Ok(event);
            }
            self.want_event();
            // SAFETY: `submit` supplies a valid list and a place for the event.
            self.submit("clEnqueueMarkerWithWaitList", |cl, queue, count, waits, event| unsafe {
                (cl.clEnqueueMarkerWithWaitList)(queue, count, waits, event)
            })?;
        }
    }

    #[inline]
    pub(in crate::device) fn submit(
        &mut self,
        call: &'static str,
        enqueue: impl FnOnce(&Functions, Raw, u32, *const Raw, *mut Raw) -> i32,
    ) -> Result<()> {
        let previous = self.last.as_ref().filter(|_| self.chains);
        let waits: smallvec::SmallVec<[Raw; 4]> = self.waits.iter().chain(previous).map(Event::raw).collect();
        let mut event = null_mut();
        let wants_event = std::mem::take(&mut self.wants_event) || self.chains;
        let needs_event = wants_event || self.ledger.is_kept();
        let status = enqueue(
            self.queue.cl,
            self.raw(),
            waits.len() as u32,
            if waits.is_empty() { null() } else { waits.as_ptr() },
            if needs_event { &mut event } else { null_mut() },
        );
        check(call, status)?;
        self.submitted += 1;
        self.joined.clear();
        self.waits.clear();
        self.last = None;
        if !event.is_null() {
            // SAFETY: the command gave us this event.
            let event = unsafe { Event::own(self.queue.cl, event) };
            self.last = wants_event.then(|| event.clone());
            self.ledger.note(call, event);
        } else if wants_event {
            return check(call, ffi::CL_INVALID_EVENT);
        }
        Ok(())
    }

    pub fn flush(&self) -> Result<()> {
        flush(&self.queue)
    }

    pub fn finish(&self) -> Result<()> {
        finish(&self.queue)
    }

    /// A wait for all commands so far that does not borrow the queue, so that no lock is held during it.
    pub fn completion(&self) -> impl FnOnce() -> Result<()> + use<> {
        let (queue, last) = (self.queue.clone(), self.chains.then(|| self.last.clone()));
        let joined = if self.may_be_gated { Vec::new() } else { self.joined.clone() };
        let (ledger, ended, submitted) = (self.ledger.clone(), self.ended.clone(), self.submitted);
        move || {
            // Each waits even after a failure, since a command may be using host memory.
            ledger.after_wait(match last {
                Some(last) => flush(&queue).and(last.map_or(Ok(()), |event| event.wait())),
                None if joined.is_empty() => finish(&queue),
                None => joined.iter().map(|extra| finish(extra)).fold(Ok(()), Result::and),
            })?;
            ended.fetch_max(submitted, Ordering::Release);
            Ok(())
        }
    }

    /// Makes the owner's later commands follow ours, as they do by themselves on an in-order queue.
    pub fn hold_back_others(&mut self) -> Result<()> {
        if self.chains { self.barrier() } else { Ok(()) }
    }

    pub fn barrier(&mut self) -> Result<()> {
        // SAFETY: `submit` supplies a valid list and a place for the event.
        self.submit("clEnqueueBarrierWithWaitList", |cl, queue, count, waits, event| unsafe {
            (cl.clEnqueueBarrierWithWaitList)(queue, count, waits, event)
        })
    }

    /// # Safety
    /// The kernel, with the arguments that it has, stays within the memory that it is given.
    #[inline]
    pub unsafe fn launch(&mut self, kernel: &KernelObject, range: &Geometry) -> Result<()> {
        // SAFETY: the arrays have a value for every dimension; the rest is the caller's promise.
        self.submit("clEnqueueNDRangeKernel", |cl, queue, count, waits, event| unsafe {
            (cl.clEnqueueNDRangeKernel)(
                queue,
                kernel.raw(),
                range.dimensions,
                range.offset_or_null(),
                range.global.as_ptr(),
                range.local_or_null(),
                count,
                waits,
                event,
            )
        })
    }

    /// # Safety
    /// `data` stays alive and unchanged until the command has ended.
    pub unsafe fn write(&mut self, to: &Mem, start: u64, data: *const [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        self.submit("clEnqueueWriteBuffer", |cl, queue, count, waits, event| unsafe {
            (cl.clEnqueueWriteBuffer)(
                queue,
                to.raw(),
                ffi::CL_FALSE,
                start as usize,
                data.len(),
                data.cast(),
                count,
                waits,
                event,
            )
        })
    }

    /// # Safety
    /// `data` stays alive and untouched until the command has ended.
    pub unsafe fn read(&mut self, from: &Mem, start: u64, data: *mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        self.submit("clEnqueueReadBuffer", |cl, queue, count, waits, event| unsafe {
            (cl.clEnqueueReadBuffer)(
                queue,
                from.raw(),
                ffi::CL_FALSE,
                start as usize,
                data.len(),
                data.cast(),
                count,
                waits,
                event,
            )
        })
    }

    pub fn copy(&mut self, (from, from_start): (&Mem, u64), (to, to_start): (&Mem, u64), bytes: u64) -> Result<()> {
        // SAFETY: the driver checks both ranges.
        self.submit("clEnqueueCopyBuffer", |cl, queue, count, waits, event| unsafe {
            (cl.clEnqueueCopyBuffer)(
                queue,
                from.raw(),
                to.raw(),
                from_start as usize,
                to_start as usize,
                bytes as usize,
                count,
                waits,
                event,
            )
        })
    }

    /// Both `start` and `bytes` are multiples of 16.
    pub fn zero(&mut self, mem: &Mem, start: u64, bytes: u64) -> Result<()> {
        self.fill((mem, start), bytes, &[0; 16])
    }

    /// Both `start` and `bytes` are multiples of the pattern's length.
    pub fn fill(&mut self, (mem, start): (&Mem, u64), bytes: u64, pattern: &[u8]) -> Result<()> {
        // SAFETY: the driver checks the range, and copies the pattern.
        self.submit("clEnqueueFillBuffer", |cl, queue, count, waits, event| unsafe {
            (cl.clEnqueueFillBuffer)(
                queue,
                mem.raw(),
                pattern.as_ptr().cast(),
                pattern.len(),
                start as usize,
                bytes as usize,
                count,
                waits,
                event,
            )
        })
    }
}

fn flush(queue: &CommandQueue) -> Result<()> {
    // SAFETY: the queue is alive.
    check("clFlush", unsafe { (queue.cl.clFlush)(queue.raw()) })
}

fn finish(queue: &CommandQueue) -> Result<()> {
    // SAFETY: the queue is alive.
    check("clFinish", unsafe { (queue.cl.clFinish)(queue.raw()) })
}
