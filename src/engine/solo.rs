//! Launches of the user's own text, untouched.
//!
//! A buffer of the engine's is a sub-buffer of its arena, and so is a slice where the device allows.
//! Any other slice goes through a wrapper kernel that adds offsets; where a wrapper is unsafe, through a copy.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::{Kernel, Memory, Recording, Session, lock};
use crate::device::{Build, Geometry, KernelObject, Mem, Program, Queue, SamplerObject};
use crate::schedule::{Argument, Member, Span, Touch};
use crate::{Error, Result, Sampler, stitch};

/// A kernel that is ready to be given arguments.
pub(super) struct Callable {
    program: Program,
    name: String,
    object: Mutex<KernelObject>,
}

impl Callable {
    fn new(program: Program, name: &str) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { object: Mutex::new(program.kernel(name)?), program, name: name.to_owned() }))
    }
}

impl Kernel {
    fn direct(&self) -> Result<Arc<Callable>> {
        let mut held = lock(&self.state().direct);
        let callable = held.clone().map_or_else(|| Callable::new(self.module.program()?, &self.facts().name), Ok)?;
        Ok(held.insert(callable).clone())
    }

    fn wrapped(&self) -> Result<Option<Arc<Callable>>> {
        let mut held = lock(&self.state().wrapped);
        if let Some(known) = &*held {
            return Ok(known.clone());
        }
        let (text, facts) = (self.module.text(), self.facts());
        let built = stitch::wrapper(self.info(), text.unit.as_ref(), facts.required_group, facts.name != self.name())
            .map_err(Error::Compile)
            .and_then(|wrapper| {
                let whole = [&text.flattened, wrapper.as_bytes()].concat();
                self.session().device.program(
                    Build {
                        text: &whole,
                        options: &text.stitch_options,
                        may_be_cached: self.module.caches_binary(),
                        needs_registers: false,
                    },
                    None,
                )
            });
        let callable = match built {
            Err(Error::Compile(log)) => {
                log::info!("slices for {} are copied, since its wrapper does not build: {log}", self.full_name());
                None
            }
            built => Some(Callable::new(built?.0, stitch::WRAPPER)?),
        };
        Ok(held.insert(callable).clone())
    }
}

/// A slice that the kernel gets as a copy.
struct Staged {
    span: Span,
    copy: Arc<Mem>,
    is_written: bool,
}

pub(crate) struct SoloLaunch {
    pub task: usize,
    pub range: Geometry,
    callable: Arc<Callable>,
    is_wrapped: bool,
    /// For each buffer argument, what to bind and the offset for the wrapper to add.
    buffers: Vec<(Arc<Mem>, u64)>,
    samplers: Vec<SamplerObject>,
    staged: Vec<Staged>,
}

/// Makes solo launches, which share their sub-buffers and samplers.
pub(crate) struct Preparer<'a> {
    session: &'a Session,
    recording: &'a Recording,
    parts: FxHashMap<(u32, u64, u64), Arc<Mem>>,
    samplers: FxHashMap<Sampler, SamplerObject>,
}

impl<'a> Preparer<'a> {
    pub fn new(session: &'a Session, recording: &'a Recording) -> Self {
        Self { session, recording, parts: FxHashMap::default(), samplers: FxHashMap::default() }
    }

    pub fn prepare(&mut self, index: usize) -> Result<SoloLaunch> {
        let (recording, profile) = (self.recording, &self.session.device.profile);
        let (work, task) = (&recording.work, &recording.work.tasks[index]);
        let variant = &recording.variants[task.member as usize];
        let (kernel, spans) = (&variant.kernel, || work.arguments_of(task).iter().filter_map(Argument::buffer));
        let (arguments, overlaps) = (work.arguments_of(task), work.has_partial_overlap(task));
        let needs_shift = arguments
            .iter()
            .any(|argument| matches!(argument, Argument::Global(_)) && !work.binds_directly(argument, profile));
        let wrapper = if (needs_shift || overlaps) && Member::can_be_wrapped(kernel.info(), profile) {
            kernel.wrapped()?
        } else {
            None
        };
        if wrapper.is_none() && overlaps && needs_shift {
            let label = recording.label(index);
            return Err(Error::Input(format!(
                "{label}: it must run solo with no wrapper, so its slices cannot overlap each other; pass one buffer and offsets"
            )));
        }
        let local = task.range.local.unwrap_or_else(|| kernel.default_group(&task.range));
        let mut launch = SoloLaunch {
            task: index,
            range: Geometry {
                dimensions: task.range.dimensions.into(),
                global: task.range.global.map(|side| side as usize),
                local: local.map(usize::from),
                offset: task.range.offset.map(|offset| offset as usize),
            },
            is_wrapped: wrapper.is_some(),
            callable: wrapper.map_or_else(|| kernel.direct(), Ok)?,
            buffers: Vec::with_capacity(spans().count()),
            samplers: variant.samplers.iter().map(|&sampler| self.sampler(sampler)).collect::<Result<_>>()?,
            staged: Vec::new(),
        };
        for (argument, span) in arguments.iter().filter_map(|argument| Some((argument, argument.buffer()?))) {
            let bound = match argument {
                Argument::Global(_) if launch.is_wrapped => (
                    self.whole(span.resource)?,
                    if profile.has_sub_buffers { span.start } else { work.address(span).1 },
                ),
                _ if !work.binds_directly(argument, profile) => (launch.stage(self.session, span)?, 0),
                _ => (self.part(span)?, 0),
            };
            launch.buffers.push(bound);
        }
        Ok(launch)
    }

    fn sampler(&mut self, sampler: Sampler) -> Result<SamplerObject> {
        let object = self.samplers.get(&sampler).cloned().map_or_else(|| self.session.device.sampler(sampler), Ok)?;
        Ok(self.samplers.entry(sampler).or_insert(object).clone())
    }

    /// The resource as one memory object, or its root where the device is given no sub-buffers.
    fn whole(&mut self, resource: u32) -> Result<Arc<Mem>> {
        match &self.recording.memories[resource as usize] {
            Memory::Own(allocation) if self.session.device.profile.has_sub_buffers => allocation.object(),
            other => {
                Ok(self.parts.entry((resource, 0, u64::MAX)).or_insert_with(|| Arc::new(other.root().clone())).clone())
            }
        }
    }

    fn part(&mut self, span: Span) -> Result<Arc<Mem>> {
        let (memory, key) = (&self.recording.memories[span.resource as usize], (span.resource, span.start, span.bytes));
        if span.bytes == 0 {
            // It is never read, so any small buffer does.
            return self.session.device.buffer(1).map(Arc::new);
        }
        if span.bytes == memory.extent().1 || !self.recording.work.can_be_cut(span, &self.session.device.profile) {
            return self.whole(span.resource);
        }
        let cut = || memory.root().sub_buffer(memory.extent().0 + span.start, span.bytes).map(Arc::new);
        let part = self.parts.get(&key).cloned().map_or_else(cut, Ok)?;
        Ok(self.parts.entry(key).or_insert(part).clone())
    }
}

impl SoloLaunch {
    fn stage(&mut self, session: &Session, span: Span) -> Result<Arc<Mem>> {
        let is_written = span.touch != Touch::Read;
        if let Some(same) = self.staged.iter_mut().find(|staged| Span { touch: span.touch, ..staged.span } == span) {
            same.is_written |= is_written;
            return Ok(same.copy.clone());
        }
        let copy = Arc::new(session.device.buffer(span.bytes)?);
        self.staged.push(Staged { span, copy: copy.clone(), is_written });
        Ok(copy)
    }

    pub fn has_copies(&self) -> bool {
        !self.staged.is_empty()
    }

    /// A kernel object of its own with the arguments set, as a hand-written loop would keep.
    pub fn dedicated(&self, recording: &Recording) -> Result<KernelObject> {
        let mut object = self.callable.program.kernel(&self.callable.name)?;
        self.set_arguments(&mut object, recording)?;
        Ok(object)
    }

    fn set_arguments(&self, object: &mut KernelObject, recording: &Recording) -> Result<()> {
        let (work, mut set) = (&recording.work, object.arguments());
        let (mut buffers, mut samplers) = (self.buffers.iter(), self.samplers.iter());
        for argument in work.arguments_of(&work.tasks[self.task]) {
            match *argument {
                Argument::Global(_) | Argument::Constant(_) | Argument::Null => {
                    let bound = if *argument == Argument::Null { None } else { buffers.next() };
                    set.memory(bound.map(|(mem, _)| &**mem))?;
                    if self.is_wrapped {
                        set.value(&bound.map_or(0, |(_, shift)| *shift).to_ne_bytes())?;
                    }
                }
                Argument::Local(bytes) => set.local(bytes.into())?,
                Argument::Value { at, bytes } => set.value(&work.values[at as usize..][..bytes as usize])?,
                Argument::Image { image, .. } => set.memory(Some(&recording.images[image as usize].mem))?,
                Argument::Sampler => samplers.next().map_or(Ok(()), |sampler| set.sampler(sampler))?,
            }
        }
        Ok(())
    }

    /// # Safety
    /// The task stays within its arguments.
    pub unsafe fn enqueue(&self, queue: &mut Queue, recording: &Recording, wants_event: bool) -> Result<()> {
        let mut object = lock(&self.callable.object);
        self.set_arguments(&mut object, recording)?;
        if wants_event && !self.has_copies() {
            queue.want_event();
        }
        // SAFETY: the caller's promise.
        unsafe { self.enqueue_as(&object, queue, recording) }
    }

    /// # Safety
    /// As for [`Self::enqueue`], and `object` has this launch's arguments.
    #[inline]
    pub unsafe fn enqueue_as(&self, object: &KernelObject, queue: &mut Queue, recording: &Recording) -> Result<()> {
        let original = |span: Span| (recording.memories[span.resource as usize].root(), recording.work.address(span).1);
        self.staged
            .iter()
            .try_for_each(|staged| queue.copy(original(staged.span), (&staged.copy, 0), staged.span.bytes))?;
        // SAFETY: the caller's promise.
        unsafe { queue.launch(object, &self.range)? };
        self.staged
            .iter()
            .filter(|staged| staged.is_written)
            .try_for_each(|staged| queue.copy((&staged.copy, 0), original(staged.span), staged.span.bytes))
    }
}
