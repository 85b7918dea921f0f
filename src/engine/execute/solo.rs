//! Launches of the user's own text, untouched.
//!
//! A buffer of the engine's is a sub-buffer of its arena, and so is a slice where the device allows.
//! Any other slice goes through a wrapper kernel that adds offsets; where a wrapper is unsafe, through a copy.
//! So does a buffer that the task overruns.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::driver_call;
use super::host_reads;
use super::staged::{Staged, Stager};
use crate::device::{Geometry, KernelObject, Mem, Queue, Sampler, SamplerObject};
use crate::engine::memory::{Heap, Memory};
use crate::engine::module::Callable;
use crate::engine::record::Recording;
use crate::engine::session::QueueAccess;
use crate::error::{Invariant, Mistake, Result, Subject};
use crate::work::{Argument, Hazard, Id, Resource, Span, Task};

pub(crate) struct SoloLaunch {
    task: Id<Task>,
    range: Geometry,
    callable: Arc<Callable>,
    is_wrapped: bool,
    /// For each buffer argument, what to bind and the offset for the wrapper to add.
    buffers: Vec<(Arc<Mem>, u64)>,
    samplers: Vec<SamplerObject>,
    staged: Vec<Staged>,
    /// The elements that the host reads for its scalars.
    fetched: Vec<Span>,
    /// A command of the driver's runs in place of the kernel. Only a baseline prepares such a task as a launch.
    is_driver_call: bool,
}

/// Makes solo launches, which share their sub-buffers, samplers and the buffers for their copies.
pub(crate) struct Preparer<'a> {
    heap: &'a Heap,
    recording: &'a Recording,
    parts: FxHashMap<(Id<Resource>, u64, u64), Arc<Mem>>,
    samplers: FxHashMap<Sampler, SamplerObject>,
    stager: Stager<'a>,
}

impl<'a> Preparer<'a> {
    pub fn new(heap: &'a Heap, recording: &'a Recording) -> Self {
        Self {
            heap,
            recording,
            parts: FxHashMap::default(),
            samplers: FxHashMap::default(),
            stager: Stager::new(heap, recording),
        }
    }

    pub fn prepare(&mut self, id: Id<Task>) -> Result<SoloLaunch> {
        let (work, profile) = (self.recording.work(), self.heap.profile());
        let task = work.task(id);
        let case = &self.recording.case_kernels()[task.case];
        let wrapper = self.wrapper(id)?;
        let local = task.range.local.unwrap_or_else(|| case.kernel.default_group(&task.range));
        let mut launch = SoloLaunch {
            task: id,
            range: Geometry {
                dimensions: task.range.dimensions.into(),
                global: task.range.global.map(|side| side as usize),
                local: local.map(usize::from),
                offset: task.range.offset.map(|offset| offset as usize),
                leaves_group_to_driver: task.leaves_group_to_driver,
            },
            is_wrapped: wrapper.is_some(),
            callable: wrapper.map_or_else(|| case.kernel.direct(), Ok)?,
            buffers: Vec::new(),
            samplers: case.samplers.iter().map(|&sampler| self.sampler(sampler)).collect::<Result<_>>()?,
            staged: Vec::new(),
            fetched: work.arguments_of(task).iter().filter_map(Argument::fetched).collect(),
            is_driver_call: task.operation.is_left_to_driver(),
        };
        if launch.is_driver_call {
            return Ok(launch);
        }
        launch.staged = self.stager.with_room_for_overruns(id)?;
        for argument in work.arguments_of(task) {
            let Some(span) = argument.buffer() else { continue };
            let is_overrun = launch.staged.iter().any(|staged| staged.has_room_round(span));
            let bound = if !is_overrun && launch.is_wrapped && matches!(argument, Argument::Global(_)) {
                (self.whole(span.resource)?, if profile.has_sub_buffers { span.start } else { work.address(span).1 })
            } else if !is_overrun && work.binds_directly(argument, profile) {
                (self.part(span)?, 0)
            } else {
                self.stager.bind(&mut launch.staged, (id, span), launch.is_wrapped)?
            };
            launch.buffers.push(bound);
        }
        Ok(launch)
    }

    /// Compiles what [`Self::prepare`] would.
    pub fn build(&self, id: Id<Task>) -> Result<()> {
        self.wrapper(id)?.map_or_else(|| self.recording.kernel(id).direct(), Ok).map(drop)
    }

    /// Whether [`Self::prepare`] would compile nothing.
    pub fn is_built(&self, id: Id<Task>) -> bool {
        self.recording.kernel(id).is_built(self.wants_wrapper(id))
    }

    fn needs_shift(&self, task: &Task) -> bool {
        let (work, profile) = (self.recording.work(), self.heap.profile());
        let is_shifted =
            |argument: &Argument| matches!(argument, Argument::Global(_)) && !work.binds_directly(argument, profile);
        work.arguments_of(task).iter().any(is_shifted)
    }

    fn wants_wrapper(&self, id: Id<Task>) -> bool {
        let work = self.recording.work();
        let task = work.task(id);
        let starts_within_copy = task.hazard == Some(Hazard::Overrun)
            || work.arguments_of(task).iter().any(|it| matches!(it, Argument::Constant(span) if span.halo[0] > 0));
        (self.needs_shift(task) || work.has_partial_overlap(task) || starts_within_copy)
            && self.heap.profile().can_wrap(self.recording.kernel(id).info())
    }

    /// The wrapper for a task that needs one and can have one.
    fn wrapper(&self, id: Id<Task>) -> Result<Option<Arc<Callable>>> {
        let work = self.recording.work();
        if work.task(id).operation.is_left_to_driver() {
            return Ok(None);
        }
        let wrapper = if self.wants_wrapper(id) { self.recording.kernel(id).wrapped()? } else { None };
        if wrapper.is_none() && self.needs_shift(work.task(id)) && work.has_partial_overlap(work.task(id)) {
            return Err(Mistake::OverlapWithoutWrapper.about(Subject::Task(self.recording.label(id))).into());
        }
        Ok(wrapper)
    }

    fn sampler(&mut self, sampler: Sampler) -> Result<SamplerObject> {
        Ok(match self.samplers.entry(sampler) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(self.heap.device().sampler(sampler)?).clone(),
        })
    }

    /// The resource as one memory object, or its root where the device is given no sub-buffers.
    fn whole(&self, resource: Id<Resource>) -> Result<Arc<Mem>> {
        match &self.recording.memories()[resource] {
            Memory::Own(allocation) if self.heap.profile().has_sub_buffers => allocation.object(),
            _ => Ok(self.recording.root(self.recording.work().resources()[resource].root).clone()),
        }
    }

    fn part(&mut self, span: Span) -> Result<Arc<Mem>> {
        let memory = &self.recording.memories()[span.resource];
        if span.bytes == 0 {
            // It is never read, so any small buffer does.
            return self.heap.device().buffer(1).map(Arc::new);
        }
        if span.bytes == memory.bytes() || !self.recording.work().can_be_cut(span, self.heap.profile()) {
            return self.whole(span.resource);
        }
        Ok(match self.parts.entry(span.key()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => {
                new.insert(Arc::new(memory.root().sub_buffer(memory.base() + span.start, span.bytes)?)).clone()
            }
        })
    }
}

impl SoloLaunch {
    pub fn task(&self) -> Id<Task> {
        self.task
    }

    pub fn range(&self) -> &Geometry {
        &self.range
    }

    /// Whether it takes other commands than a kernel's launch.
    pub fn has_copies(&self) -> bool {
        !self.staged.is_empty() || self.is_driver_call || !self.fetched.is_empty()
    }

    /// A kernel object of its own with the arguments set, as a hand-written loop would keep.
    pub fn dedicated(&self, recording: &Recording) -> Result<KernelObject> {
        let mut object = self.callable.new_object()?;
        self.set_arguments(&mut object, recording, &vec![[0; 8]; self.fetched.len()])?;
        Ok(object)
    }

    fn set_arguments(&self, object: &mut KernelObject, recording: &Recording, fetched: &[[u8; 8]]) -> Result<()> {
        if self.is_driver_call {
            return Ok(());
        }
        let work = recording.work();
        let mut set = object.arguments();
        let mut buffers = self.buffers.iter();
        let (mut samplers, mut fetched) = (self.samplers.iter(), fetched.iter());
        for argument in work.arguments_of(work.task(self.task)) {
            let mut shift = None;
            match *argument {
                Argument::Global(_) | Argument::Constant(_) => {
                    let (mem, offset) = buffers.next().or_internal("a solo launch lacks a buffer")?;
                    shift = Some(*offset);
                    set.memory(Some(mem))?;
                }
                Argument::Null => {
                    shift = Some(0);
                    set.memory(None)?;
                }
                Argument::Local(bytes) => set.local(bytes.into())?,
                Argument::Value(value) => set.value(work.value(value))?,
                Argument::Fetched(span) => {
                    set.value(&fetched.next().or_internal("a solo launch lacks a scalar")?[..span.bytes as usize])?;
                }
                Argument::Image { image, .. } => set.memory(Some(recording.images()[image].mem()))?,
                Argument::Sampler => set.sampler(samplers.next().or_internal("a solo launch lacks a sampler")?)?,
            }
            if let Some(shift) = shift.filter(|_| self.is_wrapped) {
                set.value(&shift.to_ne_bytes())?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// The task stays within its arguments.
    pub(super) unsafe fn enqueue(
        &self,
        access: &mut dyn QueueAccess,
        recording: &Recording,
        wants_event: bool,
    ) -> Result<()> {
        let fetched = self.fetched.iter().map(|&span| host_reads::read_element(access, recording, span));
        let (fetched, queue) = (fetched.collect::<Result<Vec<_>>>()?, access.queue());
        let mut object = self.callable.shared_object();
        self.set_arguments(&mut object, recording, &fetched)?;
        if wants_event && !self.has_copies() {
            queue.want_event();
        }
        // SAFETY: the caller's promise.
        unsafe { self.enqueue_object(&object, queue, recording) }
    }

    /// # Safety
    /// The task stays within its arguments, and `object` is from [`Self::dedicated`].
    #[inline]
    pub unsafe fn enqueue_as(&self, object: &KernelObject, queue: &mut Queue, recording: &Recording) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.fetched.is_empty() {
                self.enqueue_object(object, queue, recording)
            } else {
                self.enqueue(queue, recording, false)
            }
        }
    }

    #[inline]
    unsafe fn enqueue_object(&self, object: &KernelObject, queue: &mut Queue, recording: &Recording) -> Result<()> {
        if self.is_driver_call {
            // SAFETY: the caller's promise.
            return unsafe { driver_call::enqueue(queue, recording, self.task) };
        }
        self.staged.iter().try_for_each(|staged| staged.copy_in(queue, recording))?;
        // SAFETY: the caller's promise.
        unsafe { queue.launch(object, &self.range)? };
        self.staged.iter().try_for_each(|staged| staged.copy_back(queue, recording))
    }
}
