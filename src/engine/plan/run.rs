//! Plans, and running them.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::current::Current;
use super::loading::{has_all_code, load_programs};
use super::planner::{Planned, Planner};
use super::tuner::{Builds, Parts, Tuner};
use crate::device::{Event, Queue};
use crate::engine::execute::bound::Reception;
use crate::engine::explain::advice::{log_overruns, log_refuted_promises};
use crate::engine::record::{Batch, Recording, Stale};
use crate::engine::session::QueueAccess;
use crate::engine::tune::timing::TimedRun;
use crate::engine::tune::trials::MAX_RUNS;
use crate::error::Result;
use crate::schedule::{Problem, Strategy};
use crate::work::{By, Case, Id, Task};

/// The launches of a batch, ready to run any number of times.
///
/// It keeps its buffers alive. Its runs stay in order on any queue, and it can be changed while a
/// run is in flight: a change applies from the next run on.
///
/// Under [`Strategy::Auto`] its first runs, at most 20, take turns among several strategies, whose floats may
/// differ in the last bits. [`Self::pin`] ends that.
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
    pub(super) recording: Arc<Recording>,
    pub(super) tuner: Tuner,
    pub(super) current: Current,
    pub(super) stale: Stale,
    /// The tasks in which a scalar that is part of an index has changed since the last run.
    pub(super) reindexed: FxHashSet<Id<Task>>,
    /// It has logged a promise that the source refutes.
    pub(super) has_warned: bool,
    pub(super) planner: Arc<Planner>,
}

impl Plan {
    /// By the end of this many calls of [`Self::run`], an unchanged plan has settled, unless it waits for a build.
    pub const MAX_RUNS_TO_SETTLE: usize = MAX_RUNS;

    pub(crate) fn new(
        planner: &Arc<Planner>,
        mut recording: Arc<Recording>,
        strategy: Strategy,
        builds: Builds,
    ) -> Result<Self> {
        planner.check_owns(&recording)?;
        let (tuner, planned) = Tuner::new(planner, &mut recording, strategy, builds)?;
        Self::of(planner, recording, (tuner, planned), builds)
    }

    /// `None` if it would have to wait for a compiler.
    pub(crate) fn if_built(
        planner: &Arc<Planner>,
        mut recording: Arc<Recording>,
        strategy: Strategy,
        builds: Builds,
    ) -> Result<Option<Self>> {
        planner.check_owns(&recording)?;
        let first = Tuner::if_built(planner, &mut recording, strategy, builds)?;
        let first = first.filter(|(_, planned)| has_all_code(planner, &planned.bound));
        first.map(|first| Self::of(planner, recording, first, builds)).transpose()
    }

    fn of(
        planner: &Arc<Planner>,
        recording: Arc<Recording>,
        (tuner, planned): (Tuner, Planned),
        builds: Builds,
    ) -> Result<Self> {
        let mut current = Current::new(planned);
        // To make the table's buffer takes longer than many a run.
        current.upload(planner, &mut planner.heap().session().queue())?;
        load_programs(planner, &recording, &current.bound, builds);
        Ok(Self {
            planner: planner.clone(),
            recording,
            tuner,
            current,
            stale: Stale::Nothing,
            reindexed: FxHashSet::default(),
            has_warned: false,
        })
    }

    /// False if the driver would have to generate code in the next run.
    pub(crate) fn has_all_code(&self) -> bool {
        has_all_code(&self.planner, &self.current.bound)
    }

    /// Itself, once its shape has had its warnings.
    pub(crate) fn with_warnings_logged(mut self) -> Self {
        if self.tuner.claim_warnings() {
            log_overruns(self.planner.heap(), &self.recording);
            self.has_warned = log_refuted_promises(&self.recording);
        }
        self
    }

    /// Runs the plan and waits for it.
    ///
    /// # Safety
    /// As for any `ocl` kernel: each task must stay within the buffers that it is given.
    pub unsafe fn run(&mut self) -> Result<()> {
        let is_timed = self.prepare_run(true)?;
        let heap = self.planner.heap().clone();
        let session = heap.session();
        if is_timed {
            // Earlier work is to be no part of the time.
            session.run_and_wait(|queue| self.current.upload(&self.planner, queue))?;
        }
        let start = is_timed.then(session.clock);
        let mut held = session.hold_queue();
        // SAFETY: the caller's promise.
        unsafe { self.enqueue_on(&mut held, false)? };
        held.wait()?;
        drop(held);
        if let Some(time) = start.map(|start| (session.clock)() - start) {
            let mut held = session.hold_queue();
            let rounds = self.current.bound.all_rounds(&heap, held.queue(), &self.current.resident)?;
            if !rounds.have_come() {
                held.wait()?;
            }
            self.tuner.with_trials(|trials| trials.note(self.current.strategy, time, rounds.total()));
        }
        Ok(())
    }

    /// Queues a run with no event and no flush, as `ocl`'s `enq` does. It is the cheapest way to run in a loop.
    /// The few runs that `Auto` times are flushed.
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub unsafe fn start(&mut self) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.submit(Vec::new(), false, |_| Ok(())) }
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
            self.submit(Event::from_ocl(wait), true, |queue| {
                queue.event().and_then(|event| queue.flush().map(|()| event.into_ocl()))
            })
        }
    }

    /// # Safety
    /// As for [`Self::run`].
    pub(crate) unsafe fn submit<T>(
        &mut self,
        wait: Vec<Event>,
        wants_event: bool,
        then: impl FnOnce(&mut Queue) -> Result<T>,
    ) -> Result<T> {
        let is_timed = self.prepare_run(false)?;
        let heap = self.planner.heap().clone();
        let (session, mut held) = (heap.session(), heap.session().hold_queue());
        held.queue().wait_for_all(wait);
        let run = || {
            let mut begun = None;
            if is_timed {
                self.current.upload(&self.planner, held.queue())?;
                // A run that cannot be timed is still to be made.
                begun = session.end_of(held.queue()).ok().map(|start| (start, (session.clock)()));
            }
            // SAFETY: the caller's promise.
            unsafe { self.enqueue_on(&mut held, wants_event)? };
            let outcome = then(held.queue())?;
            if let Some((start, host_start)) = begun {
                let (strategy, host_time) = (self.current.strategy, (session.clock)() - host_start);
                if let Ok(end) = session.end_of(held.queue())
                    && let Ok(rounds) = self.current.bound.all_rounds(&heap, held.queue(), &self.current.resident)
                {
                    self.tuner.note_later(TimedRun { strategy, start, end, host_time, rounds });
                }
            }
            Ok(outcome)
        };
        let outcome = run();
        held.queue().forget_waits();
        outcome
    }

    /// Whether the run is to be timed.
    fn prepare_run(&mut self, may_wait: bool) -> Result<bool> {
        self.apply_changes(true)?;
        let (tuner, parts) = self.split();
        tuner.before_run(parts, may_wait)
    }

    pub(super) fn split(&mut self) -> (&mut Tuner, Parts<'_>) {
        (&mut self.tuner, Parts { planner: &self.planner, recording: &self.recording, current: &mut self.current })
    }

    /// # Safety
    /// As for [`Self::run`], and no change is waiting to be applied.
    pub(crate) unsafe fn enqueue_on(&mut self, access: &mut dyn QueueAccess, wants_event: bool) -> Result<()> {
        // SAFETY: the caller's promise.
        let reception = unsafe { self.current.enqueue(&self.planner, &self.recording, access, wants_event) };
        if !matches!(reception, Ok(Reception::Accepted)) {
            self.stale = self.stale.max(Stale::Schedule);
        }
        reception.map(drop)
    }

    /// Keeps to the fastest strategy so far, and gives it. Every later run then rounds floats in the same way, as does a
    /// plan that [`Engine::plan_with`](crate::Engine::plan_with) makes of that strategy.
    ///
    /// No run of a pinned plan compiles. After a change that needs a new program, a run is an error until
    /// [`Self::update`] has built it.
    pub fn pin(&mut self) -> Result<Strategy> {
        self.update()?;
        let (tuner, parts) = self.split();
        tuner.pin(parts)
    }

    /// Its tasks as they are now, with every change, to verify, benchmark or save.
    pub fn batch(&self) -> Batch {
        Batch::of(self.recording.clone())
    }

    /// Whether its launches are the final ones: it has no more strategies to try, and waits for no build.
    pub fn is_settled(&self) -> bool {
        self.tuner.is_settled(&self.current)
    }

    pub(crate) fn wait_for_builds(&self) {
        self.planner.background.wait();
    }

    pub(super) fn problem<'a>(&'a self, cases: &'a By<Case>) -> Problem<'a> {
        let (work, profile) = (self.recording.work(), self.planner.heap().profile());
        Problem { work, cases, profile, strategy: self.current.strategy }
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        self.current.retire(&self.planner);
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("strategy", &self.tuner.asked())
            .field("launches", &self.launches())
            .finish_non_exhaustive()
    }
}
