//! A device and the one queue on which an engine orders all its commands.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::device::{Device, ExtraQueues, Moment, Queue, Stopwatch};
use crate::error::Result;

pub(crate) struct Session {
    queue: Mutex<Queue>,
    /// Made when first needed.
    stopwatch: Mutex<Option<Stopwatch>>,
    extra_queues: Mutex<ExtraQueues>,
    pub clock: fn() -> Instant,
    device: Device,
}

impl Session {
    pub fn new(device: Device, mut queue: Queue) -> Self {
        if !device.profile().finish_reports_failures {
            queue.keep_ledger();
        }
        Self {
            queue: Mutex::new(queue),
            stopwatch: Mutex::default(),
            extra_queues: Mutex::default(),
            clock: Instant::now,
            device,
        }
    }

    #[inline]
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Making a buffer takes the heap's lock and then this one, so none may be made or dropped while it is held.
    pub fn queue(&self) -> MutexGuard<'_, Queue> {
        lock(&self.queue)
    }

    /// The queue, for commands between which the caller may have to wait.
    pub fn hold_queue(&self) -> HeldQueue<'_> {
        HeldQueue { session: self, guard: None }
    }

    /// Enqueues commands, and waits for them with the queue free for other threads.
    pub fn run_and_wait(&self, commands: impl FnOnce(&mut Queue) -> Result<()>) -> Result<()> {
        let mut held = self.hold_queue();
        commands(held.queue())?;
        held.wait()
    }

    /// When all that is in the queue, which the caller holds, will have ended.
    pub fn end_of(&self, queue: &mut Queue) -> Result<Moment> {
        match &mut *lock(&self.stopwatch) {
            Some(stopwatch) => stopwatch.end_of(queue),
            none => none.insert(Stopwatch::new(&self.device)?).end_of(queue),
        }
    }

    /// Take it only while holding the queue.
    pub fn extra_queues(&self) -> MutexGuard<'_, ExtraQueues> {
        lock(&self.extra_queues)
    }

    pub fn finish(&self) -> Result<()> {
        self.run_and_wait(|_| Ok(()))
    }
}

/// A queue, and the way to wait for it.
pub(crate) trait QueueAccess {
    fn queue(&mut self) -> &mut Queue;

    /// Other threads' commands may come between those before and those after.
    fn wait(&mut self) -> Result<()>;
}

/// A session's queue, which is locked from its first use up to each wait. The wait may be for a user event that
/// another thread sets only once it has used the engine.
pub(crate) struct HeldQueue<'a> {
    session: &'a Session,
    guard: Option<MutexGuard<'a, Queue>>,
}

impl QueueAccess for HeldQueue<'_> {
    fn queue(&mut self) -> &mut Queue {
        self.guard.get_or_insert_with(|| self.session.queue())
    }

    fn wait(&mut self) -> Result<()> {
        let wait = self.queue().completion();
        self.guard = None;
        wait()
    }
}

impl QueueAccess for Queue {
    fn queue(&mut self) -> &mut Queue {
        self
    }

    fn wait(&mut self) -> Result<()> {
        self.finish()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if !self.queue().close() {
            self.extra_queues().abandon();
        }
    }
}

/// Our locks guard no invariant that a panic elsewhere could break.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
