//! Launches of the user's own text, untouched.
//!
//! A slice is a sub-buffer. One that starts off the device's base alignment, or overlaps another,
//! goes through a wrapper kernel that adds offsets; where a wrapper is unsafe, through a copy.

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
                    Build { text: &whole, options: &text.stitch_options, is_whole: true, needs_registers: false },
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
        let (is_aligned, overlaps) = (work.is_aligned(task, profile), work.has_partial_overlap(task));
        let wrapper =
            if (!is_aligned || overlaps) && Member::can_be_wrapped(kernel.info()) { kernel.wrapped()? } else { None };
        if wrapper.is_none() && overlaps && !is_aligned {
            let (label, align) = (recording.label(index), profile.base_align);
            return Err(Error::Input(format!(
                "{label}: it must run solo, where slices that overlap each other must start on multiples of {align} bytes"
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
        let aligned = |span: Span| span.start - work.address(span).1 % profile.base_align;
        for span in spans() {
            let bound = if launch.is_wrapped {
                // Slices that share an aligned block share one sub-buffer, since two that overlap are undefined.
                let mut hull = (aligned(span), span.end());
                while let Some(other) = spans().find(|other| {
                    other.resource == span.resource
                        && aligned(*other) < hull.1
                        && other.end() > hull.0
                        && (aligned(*other) < hull.0 || other.end() > hull.1)
                }) {
                    hull = (hull.0.min(aligned(other)), hull.1.max(other.end()));
                }
                (self.part(span.resource, hull.0, hull.1 - hull.0)?, span.start - hull.0)
            } else if aligned(span) == span.start || span.bytes == 0 {
                (self.part(span.resource, span.start, span.bytes)?, 0)
            } else {
                (launch.stage(self.session, span)?, 0)
            };
            launch.buffers.push(bound);
        }
        Ok(launch)
    }

    fn sampler(&mut self, sampler: Sampler) -> Result<SamplerObject> {
        let object = self.samplers.get(&sampler).cloned().map_or_else(|| self.session.device.sampler(sampler), Ok)?;
        Ok(self.samplers.entry(sampler).or_insert(object).clone())
    }

    fn part(&mut self, resource: u32, start: u64, bytes: u64) -> Result<Arc<Mem>> {
        if let Some(part) = self.parts.get(&(resource, start, bytes)) {
            return Ok(part.clone());
        }
        let part = match &self.recording.memories[resource as usize] {
            Memory::Caller(whole) if bytes == whole.root_bytes => whole.root.clone(),
            // An empty slice is never read, so any small buffer does.
            _ if bytes == 0 => self.session.device.buffer(1)?,
            memory => memory.root().sub_buffer(memory.extent().0 + start, bytes)?,
        };
        Ok(self.parts.entry((resource, start, bytes)).or_insert(Arc::new(part)).clone())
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
