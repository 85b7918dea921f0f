//! A batch on copies of its memory, so that it can run many times from the same inputs.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::engine::{ImageObject, Memory, Recording, View};
use crate::schedule::Argument;
use crate::source::Uses;
use crate::{Engine, Result};

/// The bytes of each resource.
pub(super) type Contents = Vec<Vec<u8>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Placement {
    /// As the originals are: in arenas, or each in a buffer of its own.
    Alike,
    /// The same, with a guard band on each side of each buffer.
    Guarded,
    /// Each in a buffer of its own, as a program without this library has them.
    Apart,
}

/// Images cannot be packed, and a large buffer would only be copied once more.
fn is_packed(view: &View) -> bool {
    !matches!(view.memory, Memory::Image(_)) && view.bytes < 128 << 10
}

fn read(engine: &Engine, views: &[View]) -> Result<Contents> {
    let packed = engine.read_many(views.iter().filter(|view| is_packed(view)).cloned())?;
    let mut buffers = (0..).map_while(|index| packed.bytes(index));
    let one = |view: &View| {
        if is_packed(view) {
            return Ok(buffers.next().unwrap_or_default().to_vec());
        }
        let mut bytes = vec![0; view.bytes as usize];
        engine.session.read(view, &mut bytes).map(|()| bytes)
    };
    views.iter().map(one).collect()
}

/// What the batch's memory holds now.
pub(super) fn snapshot(engine: &Engine, recording: &Recording) -> Result<Contents> {
    read(engine, &recording.memories.iter().map(|memory| View::whole(memory.clone(), None)).collect::<Vec<_>>())
}

/// Differs between buffers, so that a copy from band to band shows, and reads as small floats, so that a sum does.
fn guard_byte(resource: usize, at: usize) -> u8 {
    0x30 | ((resource as u32).wrapping_mul(0x9e37_79b9).wrapping_add(at as u32).wrapping_mul(0x85eb_ca6b) >> 28) as u8
}

pub(super) struct Replica {
    pub engine: Engine,
    pub recording: Arc<Recording>,
    /// By resource of the original: the whole copy, and the width of its guard bands.
    views: Vec<View>,
    guards: Vec<usize>,
    originals: Vec<Memory>,
}

/// The contents after a run, and the first guard byte that changed: its resource, and its distance from the buffer's start.
pub(super) struct Outcome {
    pub contents: Contents,
    pub trespass: Option<(usize, i64)>,
}

impl Replica {
    /// Its contents are undefined until [`Self::reset`]. `engine` may be another than the batch's own.
    pub fn new(engine: &Engine, original: &Recording, placement: Placement) -> Result<Self> {
        let (session, device) = (&engine.session, &engine.session.device);
        let (mut memories, mut guards) = (Vec::new(), Vec::new());
        let under_images: HashSet<usize> = original.images.iter().map(|image| image.view().memory.key()).collect();
        for memory in &original.memories {
            // Some drivers make an image only over the start of a buffer of its own.
            let placement = if under_images.contains(&memory.key()) { Placement::Apart } else { placement };
            let bytes = memory.extent().1;
            let guard = bytes.clamp(1024, 64 << 10).next_multiple_of(device.profile.base_align.max(128));
            let is_guarded = placement == Placement::Guarded
                && !matches!(memory, Memory::Image(_))
                && bytes + 2 * guard <= device.info.max_buffer_bytes;
            let guard = if is_guarded { guard } else { 0 };
            guards.push(guard as usize);
            memories.push(match memory {
                Memory::Image(image) => Memory::Image(ImageObject::new(session, image.shape, None, image.scalar)?),
                Memory::Own(own) if placement != Placement::Apart => Memory::Own(session.allocate(
                    own.scalar,
                    (bytes + 2 * guard) as usize / own.scalar.size(),
                    false,
                )?),
                _ => Memory::Caller(device.standalone(bytes + 2 * guard)?),
            });
        }
        let mut images = original.images.clone();
        let mut recording = original.clone();
        for argument in &mut recording.work.arguments {
            if let Argument::Global(span) | Argument::Constant(span) | Argument::Image { span, .. } = argument {
                span.start += guards[span.resource as usize] as u64;
            }
            if let Argument::Image { image, span } = *argument
                && Arc::ptr_eq(&images[image as usize], &original.images[image as usize])
            {
                let image = &mut images[image as usize];
                *image = match &memories[span.resource as usize] {
                    Memory::Image(copy) => copy.clone(),
                    buffer => ImageObject::new(
                        session,
                        image.shape,
                        Some(View::whole(buffer.clone(), None).part(span.start, span.bytes)),
                        image.scalar,
                    )?,
                };
            }
        }
        recording.rebind(&memories, &images);
        let mut modules = HashMap::new();
        for kernel in recording.variants.iter_mut().map(|variant| &mut variant.kernel) {
            // Program-scope variables are memory too, so such a source gets a program of its own.
            let has_state = original.variants.iter().any(|other| {
                other.kernel.module.key() == kernel.module.key()
                    && other.kernel.info().uses.contains(Uses::PROGRAM_STATE)
            });
            if has_state || !Arc::ptr_eq(kernel.session(), session) {
                kernel.module =
                    modules.entry(kernel.module.key()).or_insert_with(|| kernel.module.anew(session)).clone();
            }
        }
        let views = memories.into_iter().map(|memory| View::whole(memory, None)).collect();
        Ok(Self {
            engine: engine.clone(),
            recording: Arc::new(recording),
            views,
            guards,
            originals: original.memories.clone(),
        })
    }

    /// Puts `initial` in the resources that `wanted` picks.
    pub fn reset(&self, initial: &Contents, wanted: impl Fn(usize) -> bool) -> Result<()> {
        let (session, mut writes) = (&self.engine.session, Vec::new());
        for (resource, (view, bytes)) in
            self.views.iter().zip(initial).enumerate().filter(|(resource, _)| wanted(*resource))
        {
            let (guard, original) = (self.guards[resource], &self.originals[resource]);
            let inside = view.part(guard as u64, bytes.len() as u64);
            if is_packed(view) {
                writes.push((inside, Cow::Borrowed(&bytes[..])));
            } else if matches!(original, Memory::Image(_)) || original.check_owner(session).is_err() {
                session.write(&inside, bytes)?;
            } else {
                // The originals never change, and a copy on the device is many times faster.
                session.queue().copy(
                    (original.root(), original.extent().0),
                    (inside.memory.root(), inside.address()),
                    inside.bytes,
                )?;
                inside.memory.note_write();
            }
            for start in [0, guard + bytes.len()].into_iter().filter(|_| guard > 0) {
                writes.push((
                    view.part(start as u64, guard as u64),
                    (start..start + guard).map(|at| guard_byte(resource, at)).collect(),
                ));
            }
        }
        self.engine.write_many(writes.iter().map(|(view, bytes)| (view.clone(), &bytes[..])))
    }

    /// The contents of the resources that `wanted` picks; the others are left empty.
    pub fn contents(&self, wanted: &[bool]) -> Result<Contents> {
        let views = self.views.iter().zip(wanted).filter(|(_, wanted)| **wanted).map(|(view, _)| view.clone());
        let mut found = read(&self.engine, &views.collect::<Vec<_>>())?.into_iter();
        Ok(wanted.iter().map(|&wanted| wanted.then(|| found.next()).flatten().unwrap_or_default()).collect())
    }

    pub fn outcome(&self) -> Result<Outcome> {
        let (mut contents, mut trespass) = (read(&self.engine, &self.views)?, None);
        for (resource, (bytes, &guard)) in contents.iter_mut().zip(&self.guards).enumerate() {
            let end = bytes.len() - guard;
            let changed = (end..bytes.len()).chain((0..guard).rev()).find(|&at| bytes[at] != guard_byte(resource, at));
            trespass = trespass.or(changed.map(|at| (resource, at as i64 - guard as i64)));
            bytes.truncate(end);
            bytes.drain(..guard);
            bytes.shrink_to_fit();
        }
        Ok(Outcome { contents, trespass })
    }
}
