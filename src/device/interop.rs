//! The caller's own `ocl` objects, in and out.

use ocl::{OclPrm, core, ffi};

use super::api::functions::{Functions, Raw};
use super::api::handle::{CommandQueue, Context, DeviceId, Event, Mem, SamplerObject};
use super::api::info::Query;
use super::context::Device;
use super::discovery;
use super::memory::buffer::RootBuffer;
use super::memory::image::{ImageShape, OBJECT_TYPES};
use super::memory::sampler::Sampler;
use super::queues::queue::Queue;
use crate::error::{Error, Mistake, Result};
use crate::source::ImageKind;
use crate::work::Forbidden;

/// A buffer of the caller's, as some bytes of its root.
pub(crate) struct ImportedBuffer {
    pub buffer: RootBuffer,
    pub start: u64,
    pub bytes: u64,
}

pub(crate) struct ImportedImage {
    pub mem: Mem,
    pub shape: ImageShape,
    pub context: usize,
    pub over: Option<ImportedBuffer>,
}

impl Mem {
    /// The object that an answer of the driver's names, if it names one.
    ///
    /// # Safety
    /// `answer` is 0, or a memory object that this one keeps alive.
    unsafe fn related(&self, answer: usize) -> Option<Self> {
        // SAFETY: the caller's promise.
        (answer != 0).then(|| unsafe { Self::retain(self.cl, answer as Raw) })
    }

    fn forbidden(&self) -> Result<Forbidden> {
        let flags: u64 = self.info(ffi::CL_MEM_FLAGS).value()?;
        let mut forbidden = Forbidden::empty();
        forbidden.set(Forbidden::KERNEL_READS, flags & ffi::CL_MEM_WRITE_ONLY != 0);
        forbidden.set(Forbidden::KERNEL_WRITES, flags & ffi::CL_MEM_READ_ONLY != 0);
        forbidden.set(Forbidden::HOST_READS, flags & (ffi::CL_MEM_HOST_NO_ACCESS | ffi::CL_MEM_HOST_WRITE_ONLY) != 0);
        forbidden.set(Forbidden::HOST_WRITES, flags & (ffi::CL_MEM_HOST_NO_ACCESS | ffi::CL_MEM_HOST_READ_ONLY) != 0);
        // Our kernels move up to 16 bytes at a time, and a CPU works on the host's memory where it lies.
        if flags & ffi::CL_MEM_USE_HOST_PTR != 0
            && !self.info(ffi::CL_MEM_HOST_PTR).value::<usize>()?.is_multiple_of(16)
        {
            forbidden |= Forbidden::KERNEL_READS | Forbidden::KERNEL_WRITES;
        }
        Ok(forbidden)
    }

    pub fn into_imported(self) -> Result<ImportedBuffer> {
        let word = |mem: &Self, name| mem.info(name).value::<usize>();
        let bytes = word(&self, ffi::CL_MEM_SIZE)? as u64;
        // SAFETY: a sub-buffer keeps its parent alive.
        let (start, root, part) = match unsafe { self.related(word(&self, ffi::CL_MEM_ASSOCIATED_MEMOBJECT)?) } {
            Some(parent) => (word(&self, ffi::CL_MEM_OFFSET)? as u64, parent, Some(self)),
            None => (0, self, None),
        };
        let buffer = RootBuffer {
            root_bytes: if part.is_some() { word(&root, ffi::CL_MEM_SIZE)? as u64 } else { bytes },
            context: word(&root, ffi::CL_MEM_CONTEXT)?,
            forbidden: root.forbidden()?,
            root,
            part,
        };
        Ok(ImportedBuffer { buffer, start, bytes })
    }
}

pub(crate) fn import_buffer<T: OclPrm>(buffer: &ocl::Buffer<T>) -> Result<ImportedBuffer> {
    // SAFETY: the buffer is alive, and `ocl` made it through the linked loader.
    unsafe { Mem::retain(Functions::linked(), buffer.as_core().as_ptr()) }.into_imported()
}

pub(crate) fn import_image<T: OclPrm>(image: &ocl::Image<T>) -> Result<ImportedImage> {
    // SAFETY: as for a buffer.
    ImportedImage::of(unsafe { Mem::retain(Functions::linked(), image.as_core().as_ptr()) })
}

impl ImportedImage {
    pub fn of(mem: Mem) -> Result<Self> {
        let word = |name| mem.image_info(name).value::<usize>();
        let object_type: u32 = mem.info(ffi::CL_MEM_TYPE).value()?;
        let kind =
            ImageKind::ALL[OBJECT_TYPES.iter().position(|&known| known == object_type).ok_or(Mistake::NotAnImage)?];
        let second = if kind == ImageKind::Image1dArray { ffi::CL_IMAGE_ARRAY_SIZE } else { ffi::CL_IMAGE_HEIGHT };
        let third = if kind == ImageKind::Image2dArray { ffi::CL_IMAGE_ARRAY_SIZE } else { ffi::CL_IMAGE_DEPTH };
        // SAFETY: an image keeps its buffer alive.
        let buffer = word(ffi::CL_IMAGE_BUFFER).ok().and_then(|buffer| unsafe { mem.related(buffer) });
        let over = buffer.map(Mem::into_imported).transpose()?;
        let shape = ImageShape {
            kind,
            size: [word(ffi::CL_IMAGE_WIDTH)?, word(second)?.max(1), word(third)?.max(1)],
            pixel_bytes: word(ffi::CL_IMAGE_ELEMENT_SIZE)?,
            row_pitch: if over.is_some() && kind == ImageKind::Image2d { word(ffi::CL_IMAGE_ROW_PITCH)? } else { 0 },
            format: mem.image_info(ffi::CL_IMAGE_FORMAT).value()?,
        };
        let context = mem.info(ffi::CL_MEM_CONTEXT).value()?;
        Ok(Self { mem, shape, context, over })
    }
}

pub(crate) fn import_sampler(sampler: &ocl::Sampler) -> Result<Sampler> {
    // SAFETY: as for a buffer.
    unsafe { SamplerObject::retain(Functions::linked(), sampler.as_ptr()) }.describe()
}

impl Event {
    /// Leaves out those that are empty.
    pub fn from_ocl(events: &[ocl::Event]) -> Vec<Self> {
        let import = |event: &ocl::Event| {
            // SAFETY: the pointer is retained while `event` is borrowed.
            unsafe {
                let raw = *event.as_core().as_ptr_ref();
                (!raw.is_null()).then(|| Self::retain(Functions::linked(), raw))
            }
        };
        events.iter().filter_map(import).collect()
    }

    pub fn into_ocl(self) -> ocl::Event {
        // SAFETY: our one reference passes to the new owner.
        unsafe { core::Event::from_raw_create_ptr(self.into_raw()) }.into()
    }
}

fn from_ocl(error: ocl::Error) -> Error {
    Error::Device {
        call: "a call of the ocl crate",
        status: error.api_status().map_or(ffi::CL_INVALID_VALUE, |status| status as i32),
    }
}

impl Device {
    /// # Safety
    /// `queue` is a live queue, which `cl` can work on.
    pub unsafe fn of_queue(cl: &'static Functions, queue: Raw) -> Result<(Self, Queue)> {
        // SAFETY: the caller's promise.
        let queue = unsafe { CommandQueue::retain(cl, queue) };
        let object = |name| queue.info(name).value::<usize>().map(|address| address as Raw);
        // SAFETY: a queue keeps its device alive.
        let id = unsafe { DeviceId::retain(cl, object(ffi::CL_QUEUE_DEVICE)?) };
        // SAFETY: and its context.
        let context = unsafe { Context::retain(cl, object(ffi::CL_QUEUE_CONTEXT)?) };
        let properties: u64 = queue.info(ffi::CL_QUEUE_PROPERTIES).value()?;
        let is_in_order = properties & ffi::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        // A sub-device is in no list.
        let index = discovery::all(cl)?.iter().position(|(other, _)| other.key() == id.key()).unwrap_or(0);
        let info = discovery::describe(&id, index)?;
        let mut queue = Queue::new(queue, is_in_order);
        queue.share_with_caller();
        Ok((Self::in_context(id, info, context)?, queue))
    }

    /// `ocl` cannot wrap an existing queue or buffer, so one is made and its handle is replaced.
    pub fn export_queue(&self, queue: &mut Queue) -> Result<ocl::Queue> {
        queue.share_with_caller();
        // SAFETY: all three are alive, and the `copied` constructors retain them.
        let (context, device, queue) = unsafe {
            (
                core::Context::from_raw_copied_ptr(self.context.raw()),
                core::DeviceId::from_raw(self.id().raw()),
                core::CommandQueue::from_raw_copied_ptr(queue.raw()),
            )
        };
        let mut exported = ocl::Queue::new(&context.into(), device.into(), None).map_err(from_ocl)?;
        *exported = queue;
        Ok(exported)
    }

    pub fn export_buffer<T: OclPrm>(&self, mem: &Mem, len: usize, queue: &mut Queue) -> Result<ocl::Buffer<T>> {
        let mut exported =
            ocl::Buffer::builder().queue(self.export_queue(queue)?).len(len).build().map_err(from_ocl)?;
        // SAFETY: `mem` is alive, and the constructor retains it.
        *exported = unsafe { core::Mem::from_raw_copied_ptr(mem.raw()) };
        Ok(exported)
    }
}
