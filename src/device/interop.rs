//! The caller's own `ocl` objects, in and out.

use ocl::{OclPrm, core, ffi};

use super::discovery::{self, Id};
use super::handle::{CommandQueue, Context};
use super::image::{ADDRESSING, OBJECT_TYPES};
use super::info::query;
use super::{Device, Event, Filter, ImageShape, Mem, Queue, Sampler};
use crate::{Error, ImageKind, Result};

/// A buffer as a part of its root, which alone is ever bound.
#[derive(Clone, Debug)]
pub(crate) struct Imported {
    pub root: Mem,
    pub root_bytes: u64,
    /// The sub-buffer that was given, where it holds its place in the root.
    pub part: Option<Mem>,
    pub context: usize,
    /// Its flags forbid kernels to read it or to write it.
    pub is_one_way: bool,
}

/// The root, and the start and length in it.
fn resolve(buffer: ffi::cl_mem) -> Result<(Imported, u64, u64)> {
    let word = |mem: ffi::cl_mem, name| -> Result<usize> { query!(value, clGetMemObjectInfo(mem, name)) };
    let (parent, bytes) =
        (word(buffer, ffi::CL_MEM_ASSOCIATED_MEMOBJECT)? as ffi::cl_mem, word(buffer, ffi::CL_MEM_SIZE)?);
    let (root, start, root_bytes) = if parent.is_null() {
        (buffer, 0, bytes)
    } else {
        (parent, word(buffer, ffi::CL_MEM_OFFSET)?, word(parent, ffi::CL_MEM_SIZE)?)
    };
    let flags: u64 = query!(value, clGetMemObjectInfo(root, ffi::CL_MEM_FLAGS))?;
    let context = word(root, ffi::CL_MEM_CONTEXT)?;
    // SAFETY: the caller's buffer is alive, and keeps its root alive.
    let (root, part) = unsafe { (Mem::retain(root), (!parent.is_null()).then(|| Mem::retain(buffer))) };
    let is_one_way = flags & (ffi::CL_MEM_READ_ONLY | ffi::CL_MEM_WRITE_ONLY) != 0;
    Ok((Imported { root, part, root_bytes: root_bytes as u64, context, is_one_way }, start as u64, bytes as u64))
}

pub(crate) fn import_buffer<T: OclPrm>(buffer: &ocl::Buffer<T>) -> Result<(Imported, u64, u64)> {
    resolve(buffer.as_core().as_ptr())
}

pub(crate) struct ImportedImage {
    pub mem: Mem,
    pub shape: ImageShape,
    pub context: usize,
    /// The buffer that it lies over.
    pub buffer: Option<(Imported, u64, u64)>,
}

pub(crate) fn import_image<T: OclPrm>(image: &ocl::Image<T>) -> Result<ImportedImage> {
    let raw = image.as_core().as_ptr();
    let word = |name| -> Result<usize> { query!(value, clGetImageInfo(raw, name)) };
    let object_type: u32 = query!(value, clGetMemObjectInfo(raw, ffi::CL_MEM_TYPE))?;
    let kind = OBJECT_TYPES.iter().position(|&known| known == object_type).map(|index| ImageKind::ALL[index]);
    let kind = kind.ok_or_else(|| Error::Input("the memory object is not an image".into()))?;
    let second = if kind == ImageKind::Image1dArray { ffi::CL_IMAGE_ARRAY_SIZE } else { ffi::CL_IMAGE_HEIGHT };
    let third = if kind == ImageKind::Image2dArray { ffi::CL_IMAGE_ARRAY_SIZE } else { ffi::CL_IMAGE_DEPTH };
    let buffer = word(ffi::CL_IMAGE_BUFFER)
        .ok()
        .filter(|&buffer| buffer != 0)
        .map(|buffer| resolve(buffer as ffi::cl_mem))
        .transpose()?;
    let shape = ImageShape {
        kind,
        size: [word(ffi::CL_IMAGE_WIDTH)?, word(second)?.max(1), word(third)?.max(1)],
        pixel_bytes: word(ffi::CL_IMAGE_ELEMENT_SIZE)?,
        row_pitch: if buffer.is_some() && kind == ImageKind::Image2d { word(ffi::CL_IMAGE_ROW_PITCH)? } else { 0 },
        format: query!(value, clGetImageInfo(raw, ffi::CL_IMAGE_FORMAT))?,
    };
    // SAFETY: the caller's image is alive.
    let mem = unsafe { Mem::retain(raw) };
    Ok(ImportedImage { mem, shape, context: query!(value, clGetMemObjectInfo(raw, ffi::CL_MEM_CONTEXT))?, buffer })
}

pub(crate) fn import_sampler(sampler: &ocl::Sampler) -> Result<Sampler> {
    // SAFETY: the pointer is only used while `sampler` is borrowed.
    let raw = unsafe { sampler.as_ptr() };
    let word = |name| -> Result<u32> { query!(value, clGetSamplerInfo(raw, name)) };
    let mode = word(ffi::CL_SAMPLER_ADDRESSING_MODE)?;
    let addressing =
        ADDRESSING.iter().find(|(_, known)| *known == mode).map(|(addressing, _)| *addressing).unwrap_or_default();
    let filter =
        if word(ffi::CL_SAMPLER_FILTER_MODE)? == ffi::CL_FILTER_LINEAR { Filter::Linear } else { Filter::Nearest };
    Ok(Sampler::new().normalized(word(ffi::CL_SAMPLER_NORMALIZED_COORDS)? != 0).addressing(addressing).filter(filter))
}

impl Event {
    /// `None` for an empty event.
    pub fn from_ocl(event: &ocl::Event) -> Option<Self> {
        // SAFETY: the pointer is retained while `event` is borrowed.
        unsafe { Some(*event.as_core().as_ptr_ref()).filter(|raw| !raw.is_null()).map(|raw| Self::retain(raw)) }
    }

    pub fn into_ocl(self) -> ocl::Event {
        // SAFETY: our one reference passes to the new owner.
        unsafe { core::Event::from_raw_create_ptr(std::mem::ManuallyDrop::new(self).raw()) }.into()
    }
}

fn from_ocl(error: ocl::Error) -> Error {
    Error::Device {
        call: "a call of the ocl crate",
        status: error.api_status().map_or(ffi::CL_INVALID_VALUE, |status| status as i32),
    }
}

impl Device {
    pub fn of_queue(queue: &ocl::Queue) -> Result<(Self, Queue)> {
        let raw = queue.as_core().as_ptr();
        let word = |name| -> Result<usize> { query!(value, clGetCommandQueueInfo(raw, name)) };
        let id = Id(word(ffi::CL_QUEUE_DEVICE)? as ffi::cl_device_id);
        let properties: u64 = query!(value, clGetCommandQueueInfo(raw, ffi::CL_QUEUE_PROPERTIES))?;
        // SAFETY: the caller's queue is alive, and keeps its context alive.
        let (context, queue) =
            unsafe { (Context::retain(word(ffi::CL_QUEUE_CONTEXT)? as ffi::cl_context), CommandQueue::retain(raw)) };
        let index = discovery::all()?.iter().position(|(other, _)| *other == id).unwrap_or(0);
        let is_in_order = properties & ffi::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        Ok((Self::in_context(id, id.describe(index)?, context)?, Queue::ordered(queue, is_in_order)))
    }

    /// `ocl` cannot wrap an existing queue or buffer, so one is made and its handle is replaced.
    pub fn export_queue(&self, queue: &Queue) -> Result<ocl::Queue> {
        // SAFETY: all three are alive, and the `copied` constructors retain them.
        let (context, device, queue) = unsafe {
            (
                core::Context::from_raw_copied_ptr(self.context.raw()),
                core::DeviceId::from_raw(self.id.0),
                core::CommandQueue::from_raw_copied_ptr(queue.raw()),
            )
        };
        let mut exported = ocl::Queue::new(&context.into(), device.into(), None).map_err(from_ocl)?;
        *exported = queue;
        Ok(exported)
    }

    pub fn export_buffer<T: OclPrm>(&self, mem: &Mem, len: usize, queue: &Queue) -> Result<ocl::Buffer<T>> {
        let mut exported =
            ocl::Buffer::builder().queue(self.export_queue(queue)?).len(len).build().map_err(from_ocl)?;
        // SAFETY: `mem` is alive, and the constructor retains it.
        *exported = unsafe { core::Mem::from_raw_copied_ptr(mem.raw()) };
        Ok(exported)
    }
}
