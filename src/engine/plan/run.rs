//! Plans: running them, and changing them between runs.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::advice::{
    blind_kernels, could_be_temporary, log_overruns, log_refuted_promises, overrun_warnings, refuted_promises,
};
use super::bound::{Launch, Reception};
use super::current::Current;
use super::explain::{Explainer, solo_task};
use super::limits::limits;
use super::loading::load_programs;
use super::planner::Planner;
use super::report::{Explanation, SoloTask};
use super::steering::{Builds, Parts, Steering};
use super::timing::TimedRun;
use super::trials::MAX_RUNS;
use super::wording::Wording;
use crate::device::{Event, Queue};
use crate::engine::memory::{Memory, Region};
use crate::engine::record::{Arg, ArgumentChange, Batch, LoopId, Recording, Stale, TaskId};
use crate::engine::session::QueueAccess;
use crate::error::{Mistake, Result, Subject};
use crate::schedule::{Bundles, Graph, Problem, Strategy, review};
use crate::work::{By, Case, Dims, Id, Task};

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
    recording: Arc<Recording>,
    steering: Steering,
    current: Current,
    stale: Stale,
    /// The tasks in which a scalar that is part of an index has changed since the last run.
    reindexed: FxHashSet<Id<Task>>,
    /// It has logged a promise that the source refutes.
    has_warned: bool,
    planner: Arc<Planner>,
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
        let (steering, planned) = Steering::new(planner, &mut recording, strategy, builds)?;
        let mut current = Current::new(planned);
        // To make the table's buffer takes longer than many a run.
        current.upload(planner, &mut planner.heap().session().queue())?;
        load_programs(planner, &recording, &current.bound, builds);
        Ok(Self {
            planner: planner.clone(),
            recording,
            steering,
            current,
            stale: Stale::Nothing,
            reindexed: FxHashSet::default(),
            has_warned: false,
        })
    }

    /// Itself, once its shape has had its warnings.
    pub(crate) fn with_warnings_logged(mut self) -> Self {
        if self.steering.claim_warnings() {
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
        if let Some(start) = start {
            self.steering.with_trials(|trials| trials.note(self.current.strategy, (session.clock)() - start));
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
                if let Ok(end) = session.end_of(held.queue()) {
                    self.steering.note_later(TimedRun { strategy, start, end, host_time });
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
        let (steering, parts) = self.split();
        steering.before_run(parts, may_wait)
    }

    fn split(&mut self) -> (&mut Steering, Parts<'_>) {
        (&mut self.steering, Parts { planner: &self.planner, recording: &self.recording, current: &mut self.current })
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
        let (steering, parts) = self.split();
        steering.pin(parts)
    }

    /// Its tasks as they are now, with every change, to verify, benchmark or save.
    pub fn batch(&self) -> Batch {
        Batch::of(self.recording.clone())
    }

    /// Whether its launches are the final ones: it has no more strategies to try, and waits for no build.
    pub fn is_settled(&self) -> bool {
        self.steering.is_settled(&self.current)
    }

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

    fn apply_changes(&mut self, is_in_run: bool) -> Result<()> {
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
        let (steering, parts) = self.split();
        steering.follow_change(parts, kept, is_in_run)?;
        self.stale = Stale::Nothing;
        Ok(())
    }

    /// Brings the recording's marks up to date, and finds out whether the schedule outlives the new indices.
    fn review_changes(&mut self) {
        let cases = self.recording.cases();
        let (problem, reindexed) = (self.problem(&cases), || self.reindexed.iter().copied());
        let (corrections, survives) = match self.stale >= Stale::Schedule {
            true => (review(problem, problem.work.tasks().ids()), false),
            false => (review(problem, reindexed()), self.current.schedule.fusion().survives(problem, reindexed())),
        };
        if Recording::correct(&mut self.recording, &corrections) || !survives {
            self.stale = self.stale.max(Stale::Schedule);
        }
        self.reindexed.clear();
    }

    /// The names of the temporaries that never reach memory, as of the last run or update.
    pub fn unstored(&self) -> Vec<String> {
        let placed = self.current.placed.iter();
        let unstored = &self.current.schedule.fusion().unstored;
        placed.flat_map(|placed| unstored.iter().map(|&resource| placed.recording.resource_name(resource))).collect()
    }

    /// The number of kernel launches in one run, as of the last. It can change until the plan [is settled](Self::is_settled).
    pub fn launches(&self) -> usize {
        let bound = &self.current.bound;
        bound.last_run.as_ref().map_or(bound.launches.len(), |run| run.launches)
    }

    /// How many rounds a loop made in the last run, which it waits for. For one within another, that is their sum.
    ///
    /// # Errors
    /// If the plan has had no run since it was made, or since an update planned it anew.
    pub fn rounds(&self, LoopId(id): LoopId) -> Result<u64> {
        if id.index() >= self.recording.work().control().loops {
            return Err(Mistake::NoSuchLoop.into());
        }
        self.current.bound.rounds(id, &mut self.planner.heap().session().hold_queue(), &self.current.resident)
    }

    /// The OpenCL C of each uber-kernel that it uses.
    pub fn sources(&self) -> Vec<String> {
        self.current.bound.ubers().into_iter().map(|uber| uber.text().to_owned()).collect()
    }

    /// The tasks that run solo, and why.
    pub fn solo(&self) -> Vec<SoloTask> {
        let cases = self.recording.cases();
        let wording = Wording { recording: &self.recording, problem: self.problem(&cases) };
        let solo = self.current.bound.launches.iter().filter_map(|launch| match launch {
            Launch::Solo(solo, _) | Launch::DriverCall(solo) => Some(solo_task(wording, solo)),
            Launch::Stitched(_) => None,
        });
        solo.collect()
    }

    /// Each launch with its tasks, their ranges and padding, and the reasons for all of it.
    pub fn explain(&self) -> Explanation {
        let heap = self.planner.heap();
        let cases = self.recording.cases();
        let problem = self.problem(&cases);
        // After a change, the schedule no longer tells what waits for what.
        let changed =
            (self.stale != Stale::Nothing).then(|| (Graph::new(problem.work, &cases), Bundles::new(problem, None)));
        let (graph, bundles) = changed
            .as_ref()
            .map_or((self.current.schedule.graph(), self.current.schedule.bundles()), |(graph, bundles)| {
                (graph, bundles)
            });
        let mut explainer = Explainer::new(&self.recording, problem, graph, bundles, &self.current.bound.launches);
        let launches: Vec<_> = self.current.bound.launches.iter().map(|launch| explainer.launch(launch)).collect();
        Explanation {
            device: heap.device().info().name.clone(),
            strategy: self.steering.asked(),
            running: self.current.schedule.strategy(),
            settled: self.is_settled(),
            trials: self.trials(),
            tasks: self.recording.work().unrolled_len(),
            limits: limits(&mut explainer, &launches, &self.current.schedule),
            launches,
            host_loops: self.current.schedule.on_host().iter().filter(|block| block.is_loop).count(),
            warnings: blind_kernels(&self.recording)
                .chain(overrun_warnings(&self.recording, problem))
                .chain(refuted_promises(&self.recording))
                .collect(),
            unstored: self.unstored(),
            scratch_bytes: self.current.schedule.fusion().scratch.layout.bytes(),
            could_be_temporary: could_be_temporary(&self.recording, problem),
        }
    }

    fn problem<'a>(&'a self, cases: &'a By<Case>) -> Problem<'a> {
        let (work, profile) = (self.recording.work(), self.planner.heap().profile());
        Problem { work, cases, profile, strategy: self.current.strategy }
    }

    pub(crate) fn check_schedule(&self) -> Result<()> {
        self.current.schedule.check(self.problem(&self.recording.cases()))
    }

    /// The strategy of its launches, and the trials that led to it.
    pub(crate) fn standing(&self) -> (Strategy, Vec<crate::Trial>) {
        (self.current.schedule.strategy(), self.trials())
    }

    /// A plan with conditions or loops has no rivals.
    fn trials(&self) -> Vec<crate::Trial> {
        if self.current.schedule.flow().is_some() { Vec::new() } else { self.steering.report() }
    }

    /// The time to build its uber-kernels past every cache, and to load them from ours; `None` if it has none.
    pub(crate) fn time_builds(&self) -> Result<Option<(Duration, Option<Duration>)>> {
        let mut total = None;
        for uber in self.current.bound.ubers() {
            let (cold, cached) = self.planner.heap().device().time_build(uber.build())?;
            let (all_cold, all_cached) = total.get_or_insert((Duration::ZERO, Some(Duration::ZERO)));
            *all_cold += cold;
            *all_cached = all_cached.zip(cached).map(|(so_far, one)| so_far + one);
        }
        Ok(total)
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
            .field("strategy", &self.steering.asked())
            .field("launches", &self.launches())
            .finish_non_exhaustive()
    }
}
