//! A program's buffers, images and samplers as arguments.

use std::sync::Arc;

use super::{Handle, events};
use crate::device::{ImportedImage, Mem, Pixels, SamplerObject};
use crate::engine::{self, ImageObject, View};
use crate::error::{Invariant, Mistake};
use crate::work::{Forbidden, ImageTransfer};
use crate::{AnyBuffer, Arg, Engine, ImageKind, Plan, Region, Result};

/// Some bytes of a buffer, or an image. It keeps them alive.
#[derive(Clone)]
pub struct Memory {
    pub(super) view: View,
    image: Option<Arc<ImageObject>>,
}

impl Memory {
    /// # Safety
    /// `buffer` is a live buffer or sub-buffer.
    pub unsafe fn buffer(engine: &Engine, buffer: Handle) -> Result<Self> {
        // SAFETY: the caller's promise.
        let found = unsafe { Mem::retain(engine.heap().device().functions(), buffer) }.into_imported()?;
        Ok(Self { view: Region::from(View::imported(found, None)).view_in(engine.heap())?, image: None })
    }

    /// # Safety
    /// `image` is a live image.
    pub unsafe fn image(engine: &Engine, image: Handle) -> Result<Self> {
        // SAFETY: the caller's promise.
        let found = ImportedImage::of(unsafe { Mem::retain(engine.heap().device().functions(), image) })?;
        Ok(Self::of_image(ImageObject::imported(found)))
    }

    /// A buffer of zeros that has no type, as a program's own has none.
    pub fn zeros(engine: &Engine, bytes: usize) -> Result<Self> {
        let view = View::whole(engine::Memory::Caller(engine.heap().device().standalone(bytes as u64)?));
        let mut queue = engine.heap().session().queue();
        queue.fill((view.memory.root(), 0), view.bytes, &[0])?;
        Ok(Self { view, image: None })
    }

    /// A buffer that holds these bytes. It waits for nothing, since the queue may be held up by a user event.
    pub fn holding(engine: &Engine, bytes: &[u8]) -> Result<Self> {
        Ok(Self {
            view: View::whole(engine::Memory::Caller(engine.heap().device().standalone_with(bytes)?)),
            image: None,
        })
    }

    fn of_image(image: Arc<ImageObject>) -> Self {
        Self { view: image.view(), image: Some(image) }
    }

    /// `None` for a buffer.
    pub fn image_kind(&self) -> Option<ImageKind> {
        self.image.as_ref().map(|image| image.shape().kind)
    }

    /// False for a buffer whose flags or alignment keep a kernel from reading it or from writing it.
    pub fn is_open_to_kernels(&self) -> bool {
        !self.view.memory.forbidden().intersects(Forbidden::KERNEL_READS | Forbidden::KERNEL_WRITES)
    }

    /// Some bytes of a buffer.
    pub fn part(&self, start: usize, bytes: usize) -> Result<Self> {
        let (start, end, len) = (start as u128, start as u128 + bytes as u128, self.view.bytes);
        if self.image.is_some() || end > len.into() {
            return Err(Mistake::SliceOutside { start, end, len }.into());
        }
        Ok(Self { view: self.view.part(start as u64, bytes as u64), image: None })
    }

    /// A buffer, for a fill.
    pub fn region(&self) -> Region {
        self.view.clone().into()
    }

    /// As an argument of a task.
    pub fn arg(&self) -> Arg {
        self.image.clone().map_or_else(|| self.region().into(), Arg::image)
    }

    /// A copy of a whole buffer, or of an image that lies over none, as it is after these events. It is not waited for.
    ///
    /// # Safety
    /// Each of `waits` is a live event.
    pub unsafe fn snapshot(&self, engine: &Engine, waits: &[Handle]) -> Result<Self> {
        let is_whole = self.view.is_whole() && self.image.is_some() == self.view.memory.is_image();
        is_whole.then_some(()).or_internal("a snapshot is taken of a part of a buffer")?;
        let copy = self.view.memory.blank_copy(engine.heap(), 0, false)?;
        let (from, to) = ((self.view.memory.root(), 0), (copy.root(), 0));
        // SAFETY: the caller's promise.
        engine.heap().session().queue().after(unsafe { events(engine, waits) }, |queue| {
            match &self.image {
                None => queue.copy(from, to, self.view.bytes)?,
                Some(image) => {
                    let pixels = Pixels { region: image.shape().size, ..Pixels::default() };
                    queue.transfer_pixels(ImageTransfer::Copy, from, to, &pixels)?;
                }
            }
            queue.hold_back_others()
        })?;
        Ok(match copy {
            engine::Memory::Image(image) => Self::of_image(image),
            buffer => Self { view: View::whole(buffer), image: None },
        })
    }
}

impl From<AnyBuffer> for Memory {
    fn from(buffer: AnyBuffer) -> Self {
        Self { view: buffer.into_view(), image: None }
    }
}

/// Puts the second buffer of each pair in the place of the first, in all tasks of a plan and from its next run on.
///
/// Each stands for the whole buffer that it is a part of. It costs at most a patch of the table, unless a new buffer's flags differ.
pub fn rebind<'a>(plan: &mut Plan, pairs: impl IntoIterator<Item = (&'a Memory, &'a Memory)>) -> Result<()> {
    plan.rebind(&Vec::from_iter(pairs.into_iter().map(|(old, new)| (&old.view.memory, &new.view.memory))))
}

/// # Safety
/// `sampler` is a live sampler.
pub unsafe fn sampler(engine: &Engine, sampler: Handle) -> Result<crate::Sampler> {
    // SAFETY: the caller's promise.
    unsafe { SamplerObject::retain(engine.heap().device().functions(), sampler) }.describe()
}
