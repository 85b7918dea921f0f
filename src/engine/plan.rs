//! Plans, and running them.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::compiled::Compiled;
use super::resident::Resident;
use super::{Batch, Engine, Recording};
use crate::device::Queue;
use crate::{Error, Result, Strategy};

/// How much must be worked out again before the next run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stale {
    Nothing,
    Addresses,
    Schedule,
    /// Some buffers may no longer be used, too.
    Memory,
}

/// The launches of a batch, ready to run any number of times.
///
/// It keeps its buffers alive. Its runs stay in order on any queue, and it can be changed while a
/// run is in flight: a change applies from the next run on.
///
/// ```
/// # use uberkernel::{Batch, Engine, Source};
/// # let engine = Engine::new()?;
/// let code = "kernel void add(global const int *from, global int *to, int n) { *to = *from + n; }";
/// let add = engine.register(Source::code(code))?.kernel("add")?;
/// let (a, b) = (engine.buffer::<i32>(1)?, engine.buffer::<i32>(1)?);
/// let mut batch = Batch::new();
/// let step = batch.push(add.task(1).arg(&a).arg(&b).arg(0))?;
/// let mut plan = engine.plan(&batch)?;
/// for n in 1..=4 {
///     plan.set_arg(step, "n", n)?;
///     // SAFETY: the kernel touches one element of each buffer.
///     unsafe { plan.start()? };
///     plan.swap(&a, &b)?;
/// }
/// assert_eq!(a.read()?, [10]);
/// # Ok::<(), uberkernel::Error>(())
/// ```
pub struct Plan {
    pub(super) engine: Engine,
    pub(super) strategy: Strategy,
    pub(super) recording: Arc<Recording>,
    pub(super) compiled: Compiled,
    pub(super) resident: Resident,
    pub(super) stale: Stale,
}

impl Engine {
    /// The fastest plan for a batch by the cost model. It builds an uber-kernel if none at hand serves.
    pub fn plan(&self, batch: &Batch) -> Result<Plan> {
        self.plan_with(batch, Strategy::Auto)
    }

    /// A plan by the given strategy.
    pub fn plan_with(&self, batch: &Batch, strategy: Strategy) -> Result<Plan> {
        self.plan_recording(batch.recording.clone(), strategy)
    }

    pub(crate) fn check_owns(&self, recording: &Recording) -> Result<()> {
        match recording.session() {
            Some(session) if !Arc::ptr_eq(session, &self.session) => {
                Err(Error::Input("the batch's kernels belong to another engine".into()))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn plan_recording(&self, recording: Arc<Recording>, strategy: Strategy) -> Result<Plan> {
        self.check_owns(&recording)?;
        let mut plan = Plan {
            engine: self.clone(),
            strategy,
            recording,
            compiled: Compiled::default(),
            resident: Resident::new(self.session.clone()),
            stale: Stale::Schedule,
        };
        plan.update()?;
        Ok(plan)
    }
}

impl Plan {
    /// Runs the plan and waits for it.
    ///
    /// # Safety
    /// As for any `ocl` kernel: each task must stay within the buffers that it is given.
    pub unsafe fn run(&mut self) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.submit(&[], false, |queue| Ok(queue.completion()))?() }
    }

    /// Queues a run with no event and no flush, as `ocl`'s `enq` does. It is the cheapest way to run in a loop.
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub unsafe fn start(&mut self) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.submit(&[], false, |_| Ok(())) }
    }

    /// Starts a run after everything that the engine has enqueued, and gives the event of its end.
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub unsafe fn enqueue(&mut self) -> Result<ocl::Event> {
        // SAFETY: the caller's promise.
        unsafe { self.enqueue_after(&[]) }
    }

    /// Like [`Self::enqueue`], and the run also waits for these events.
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub unsafe fn enqueue_after(&mut self, wait: &[ocl::Event]) -> Result<ocl::Event> {
        // SAFETY: the caller's promise.
        unsafe {
            self.submit(wait, true, |queue| queue.event().and_then(|event| queue.flush().map(|()| event.into_ocl())))
        }
    }

    unsafe fn submit<T>(
        &mut self,
        wait: &[ocl::Event],
        wants_event: bool,
        then: impl FnOnce(&mut Queue) -> Result<T>,
    ) -> Result<T> {
        self.update()?;
        let session = self.engine.session.clone();
        // SAFETY: the caller's promise.
        session.queue().after(wait, |queue| unsafe { self.enqueue_on(queue, wants_event) }.and_then(|()| then(queue)))
    }

    /// # Safety
    /// As for [`Self::run`], and no change is waiting to be applied.
    pub(super) unsafe fn enqueue_on(&mut self, queue: &mut Queue, wants_event: bool) -> Result<()> {
        if !self.compiled.is_inline {
            self.resident.upload(queue, &self.compiled.table.words)?;
        }
        // SAFETY: the caller's promise.
        let is_accepted =
            unsafe { self.compiled.enqueue(&self.engine, &self.recording, queue, self.resident.mem(), wants_event) };
        if !matches!(is_accepted, Ok(true)) {
            self.stale = Stale::Schedule;
        }
        is_accepted.map(drop)
    }

    /// Applies the changes since the last run, as the next run otherwise would. Call it before
    /// [`Self::launches`] or [`Self::explain`] to see their effect without a run.
    pub fn update(&mut self) -> Result<()> {
        if self.stale == Stale::Nothing {
            return Ok(());
        }
        if self.stale == Stale::Memory {
            Arc::make_mut(&mut self.recording).drop_unused();
        }
        // If this fails, the next try must start from nothing.
        let kept = (std::mem::replace(&mut self.stale, Stale::Schedule) == Stale::Addresses)
            .then(|| std::mem::take(&mut self.compiled.schedule));
        let new = Compiled::new(&self.engine, &self.recording, self.strategy, kept)?;
        if !new.is_inline {
            self.resident
                .replace(if self.compiled.is_inline { &[] } else { &self.compiled.table.words }, &new.table.words);
        }
        self.resident.recycle(std::mem::replace(&mut self.compiled, new).table);
        self.stale = Stale::Nothing;
        Ok(())
    }

    /// The number of kernel launches in one run.
    pub fn launches(&self) -> usize {
        self.compiled.steps.len()
    }

    /// The OpenCL C of each uber-kernel that it uses.
    pub fn sources(&self) -> Vec<String> {
        self.compiled.ubers().into_iter().map(|uber| uber.text.clone()).collect()
    }

    /// The time to build its uber-kernels past every cache, and to load them from ours; `None` if it has none.
    pub(crate) fn time_builds(&self) -> Result<Option<(Duration, Option<Duration>)>> {
        let (device, ubers) = (&self.engine.session.device, self.compiled.ubers());
        let (mut cold, mut cached) = (Duration::ZERO, Duration::ZERO);
        for uber in &ubers {
            let (one_cold, one_cached) = device.time_build(uber.build())?;
            (cold, cached) = (cold + one_cold, cached + one_cached);
        }
        Ok((!ubers.is_empty()).then_some((cold, device.cache.is_some().then_some(cached))))
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        self.resident.recycle(std::mem::take(&mut self.compiled.table));
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("strategy", &self.strategy)
            .field("launches", &self.launches())
            .finish_non_exhaustive()
    }
}
