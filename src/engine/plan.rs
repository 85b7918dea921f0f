//! Plans: running them, and changing them between runs.

use std::fmt;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use super::binding::check_local_memory;
use super::compiled::Compiled;
use super::resident::Resident;
use super::{Arg, Batch, Dims, Engine, Memory, Recording, Region, TaskId, View};
use crate::device::{Event, Queue};
use crate::schedule::{Argument, Span};
use crate::source::ParamKind;
use crate::{Error, Result, Strategy, suggest};

/// How much must be worked out again before the next run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stale {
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
    resident: Resident,
    stale: Stale,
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
        unsafe { self.submit_with_event(wait) }.map(Event::into_ocl)
    }

    pub(super) unsafe fn submit_with_event(&mut self, wait: &[ocl::Event]) -> Result<Event> {
        // SAFETY: the caller's promise.
        unsafe { self.submit(wait, true, |queue| queue.event().and_then(|event| queue.flush().map(|()| event))) }
    }

    unsafe fn submit<T>(
        &mut self,
        wait: &[ocl::Event],
        wants_event: bool,
        then: impl FnOnce(&mut MutexGuard<'_, Queue>) -> Result<T>,
    ) -> Result<T> {
        self.update()?;
        let mut queue = self.engine.session.queue();
        if !self.compiled.is_inline {
            self.resident.upload(&mut queue, &self.compiled.table.words)?;
        }
        queue.wait_for(wait);
        // SAFETY: the caller's promise.
        if !unsafe {
            self.compiled.enqueue(&self.engine, &self.recording, &mut queue, self.resident.mem(), wants_event)
        }? {
            self.stale = Stale::Schedule;
        }
        then(&mut queue)
    }

    /// Applies the changes since the last run, as the next run otherwise would. Call it before
    /// [`Self::launches`] or [`Self::explain`] to see their effect without a run.
    pub fn update(&mut self) -> Result<()> {
        if self.stale == Stale::Nothing {
            return Ok(());
        }
        if self.stale == Stale::Memory {
            let recording = Arc::make_mut(&mut self.recording);
            let (memories, images) = (std::mem::take(&mut recording.memories), std::mem::take(&mut recording.images));
            recording.rebind(&memories, &images);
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

    fn task_index(&self, task: TaskId) -> Result<usize> {
        let count = self.recording.work.tasks.len();
        Some(task.index())
            .filter(|&index| index < count)
            .ok_or_else(|| Error::Input(format!("there is no task {} in a plan of {count}", task.index())))
    }

    /// Changes one argument, by its parameter's name.
    ///
    /// A scalar is patched in place. Anything else has the dependencies checked again, once, at the next run.
    pub fn set_arg(&mut self, task: TaskId, parameter: &str, value: impl Into<Arg>) -> Result<()> {
        let index = self.task_index(task)?;
        let recording = Arc::make_mut(&mut self.recording);
        let task = recording.work.tasks[index];
        let mut variant = recording.variants[task.member as usize].clone();
        let params = &variant.kernel.info().params;
        let Some(position) = params.iter().position(|param| param.name == parameter) else {
            let hint = suggest::hint(parameter, params.iter().map(|param| param.name.as_str()));
            return Err(Error::Input(format!(
                "{}: the kernel has no parameter `{parameter}`{hint}",
                recording.label(index)
            )));
        };
        let nth_sampler = params[..position].iter().filter(|param| param.kind == ParamKind::Sampler).count();
        let bound = recording.bind(&variant.kernel, params[position].kind, value.into(), |sampler| {
            variant.samplers[nth_sampler] = sampler
        });
        let wrong = |recording: &Recording, cause| {
            Error::Input(format!("{}, parameter `{parameter}`: {cause}", recording.label(index)))
        };
        let (new, slot) = (bound.map_err(|cause| wrong(recording, cause))?, task.first_argument as usize + position);
        let old = recording.work.arguments[slot];
        if let (Argument::Value { at, bytes }, Argument::Value { at: from, bytes: new_bytes }) = (old, new)
            && bytes == new_bytes
        {
            let values = &mut recording.work.values;
            values.copy_within(from as usize.., at as usize);
            values.truncate(from as usize);
            let words = self.compiled.table.set_value(
                index,
                variant.kernel.info(),
                position,
                &values[at as usize..][..bytes as usize],
            );
            words.filter(|_| !self.compiled.is_inline).into_iter().for_each(|words| self.resident.mark(words));
            return Ok(());
        }
        recording.work.arguments[slot] = new;
        if let Err(cause) = check_local_memory(&variant.kernel, recording.work.arguments_of(&task)) {
            recording.work.arguments[slot] = old;
            return Err(wrong(recording, cause));
        }
        recording.work.tasks[index].member = recording.member(&variant.kernel, &variant.samplers);
        if new != old || new == Argument::Sampler {
            self.stale = Stale::Memory;
        }
        Ok(())
    }

    /// Changes a task's global range; 0 skips the task. Its offset stays, and its local size if it was given one.
    pub fn set_range(&mut self, task: TaskId, global: impl Into<Dims>) -> Result<()> {
        let (index, global) = (self.task_index(task)?, global.into());
        let task = self.recording.work.tasks[index];
        let mut range = task.range;
        if global.is_empty() {
            range.global[0] = 0;
        } else {
            let (local, offset) = task.given_dims();
            range = global.range();
            self.recording
                .kernel(index)
                .settle(&mut range, local.as_ref(), offset.as_ref())
                .map_err(|cause| Error::Input(format!("{}: {cause}", self.recording.label(index))))?;
        }
        if range != task.range {
            Arc::make_mut(&mut self.recording).work.tasks[index].range = range;
            self.stale = self.stale.max(Stale::Schedule);
        }
        Ok(())
    }

    /// Makes two buffers of one size and type trade places in every task, slices of them included.
    pub fn swap(&mut self, a: impl Into<Region>, b: impl Into<Region>) -> Result<()> {
        let wrong = |cause: String| Error::Input(format!("swap: {cause}"));
        let (a, b) =
            (self.engine.session.adopt(a.into()).map_err(wrong)?, self.engine.session.adopt(b.into()).map_err(wrong)?);
        if (a.bytes, a.scalar) != (b.bytes, b.scalar) || a.overlaps(&b) {
            return Err(wrong("the buffers must have the same size and type, and must not overlap".into()));
        }
        let recording = Arc::make_mut(&mut self.recording);
        let is_whole = |view: &View| view.bytes == view.memory.extent().1;
        if let (Some(first), Some(second), true) = (
            recording.find(&a.memory),
            recording.find(&b.memory),
            is_whole(&a) && is_whole(&b) && recording.images.is_empty(),
        ) {
            // Dependencies stay as they are, and within one arena the slots do too.
            let shares_slot = matches!(a.memory, Memory::Own(_)) && a.memory.root().key() == b.memory.root().key();
            recording.trade(first, second);
            self.stale = self.stale.max(if shares_slot { Stale::Addresses } else { Stale::Schedule });
            return Ok(());
        }
        let [a, b] = [a, b].map(|view| recording.span(view, crate::schedule::Touch::Read));
        self.stale = Stale::Memory;
        let moved = |span: Span| {
            let Some((from, to)) = [(a, b), (b, a)].into_iter().find(|(from, _)| from.overlaps(span)) else {
                return Some(span);
            };
            (from.start <= span.start && span.end() <= from.end()).then(|| Span {
                resource: to.resource,
                start: to.start + span.start - from.start,
                ..span
            })
        };
        let can_move = |argument: &Argument| match *argument {
            Argument::Image { span, .. } => moved(span) == Some(span),
            _ => argument.buffer().is_none_or(|span| moved(span).is_some()),
        };
        if !recording.work.arguments.iter().all(can_move) {
            return Err(wrong("an image lies over one of the buffers, or an argument lies only partly in one".into()));
        }
        for argument in &mut recording.work.arguments {
            if let Argument::Global(span) | Argument::Constant(span) = argument {
                *span = moved(*span).unwrap_or(*span);
            }
        }
        Ok(())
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
