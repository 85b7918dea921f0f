//! The watched functions that make, retain and release queues, memory and samplers.

use std::ffi::c_void;

use crate::objects::{self, Kind, memory};
use crate::recording::{self, host};
use crate::{Handle, Status};

type Out = *mut Status;
type Any = *const c_void;
type Description = *const uberkernel::ocl::ffi::cl_image_desc;

watch! {
    fn clCreateCommandQueue(context: Handle, device: Handle, properties: u64, status: Out) -> Handle {
        |forward| objects::made(forward(), objects::add_queue)
    }
    fn clCreateCommandQueueWithProperties(context: Handle, device: Handle, properties: Any, status: Out) -> Handle {
        |forward| objects::made(forward(), objects::add_queue)
    }
    fn clRetainCommandQueue(queue: Handle) -> Status {
        |forward| objects::retain(Kind::Queue, queue, forward)
    }
    fn clReleaseCommandQueue(queue: Handle) -> Status {
        |forward| {
            recording::before_release_of(queue);
            objects::release(Kind::Queue, queue, forward)
        }
    }

    fn clCreateBuffer(context: Handle, flags: u64, bytes: usize, data: Any, status: Out) -> Handle {
        |forward| objects::made(forward(), |buffer| new_buffer(buffer, flags, bytes, data))
    }
    fn clCreateBufferWithProperties(
        context: Handle, properties: Any, flags: u64, bytes: usize, data: Any, status: Out
    ) -> Handle {
        |forward| objects::made(forward(), |buffer| new_buffer(buffer, flags, bytes, data))
    }
    fn clCreateSubBuffer(parent: Handle, flags: u64, kind: u32, region: *const [usize; 2], status: Out) -> Handle {
        |forward| objects::made(forward(), |buffer| memory::add_sub_buffer(buffer, parent, *region))
    }
    fn clCreateImage(
        context: Handle, flags: u64, format: Any, description: Description, data: Any, status: Out
    ) -> Handle {
        |forward| objects::made(forward(), |image| new_described_image(image, flags, description, data))
    }
    fn clCreateImageWithProperties(
        context: Handle, properties: Any, flags: u64, format: Any, description: Description, data: Any, status: Out
    ) -> Handle {
        |forward| objects::made(forward(), |image| new_described_image(image, flags, description, data))
    }
    fn clCreateImage2D(
        context: Handle, flags: u64, format: Any, width: usize, height: usize, row_pitch: usize, data: Any, status: Out
    ) -> Handle {
        |forward| objects::made(forward(), |image| new_image(image, flags, None, [row_pitch, 0], data))
    }
    fn clCreateImage3D(
        context: Handle, flags: u64, format: Any, width: usize, height: usize, depth: usize,
        row_pitch: usize, slice_pitch: usize, data: Any, status: Out
    ) -> Handle {
        |forward| objects::made(forward(), |image| new_image(image, flags, None, [row_pitch, slice_pitch], data))
    }
    fn clRetainMemObject(memory: Handle) -> Status {
        |forward| objects::retain(Kind::Memory, memory, forward)
    }
    fn clReleaseMemObject(memory: Handle) -> Status {
        |forward| objects::release(Kind::Memory, memory, forward)
    }

    fn clCreateSampler(context: Handle, is_normalized: u32, addressing: u32, filter: u32, status: Out) -> Handle {
        |forward| objects::made(forward(), objects::add_sampler)
    }
    fn clCreateSamplerWithProperties(context: Handle, properties: Any, status: Out) -> Handle {
        |forward| objects::made(forward(), objects::add_sampler)
    }
    fn clRetainSampler(sampler: Handle) -> Status {
        |forward| objects::retain(Kind::Sampler, sampler, forward)
    }
    fn clReleaseSampler(sampler: Handle) -> Status {
        |forward| objects::release(Kind::Sampler, sampler, forward)
    }
}

unsafe fn new_buffer(buffer: Handle, flags: u64, bytes: usize, data: Any) {
    let storage = memory::add_buffer(buffer, flags, bytes);
    recording::note_first_contents(&storage, || Ok(unsafe { host::bytes(data, bytes) }));
}

unsafe fn new_described_image(image: Handle, flags: u64, description: Description, data: Any) {
    let description = unsafe { &*description };
    let over = Some(description.buffer).filter(|buffer| !buffer.is_null());
    unsafe { new_image(image, flags, over, [description.image_row_pitch, description.image_slice_pitch], data) };
}

unsafe fn new_image(image: Handle, flags: u64, over: Option<Handle>, pitches: [usize; 2], data: Any) {
    let storage = memory::add_image(image, flags, over);
    recording::note_first_contents(&storage, || unsafe {
        host::pixels(image, host::image_size(image)?, pitches, data)
    });
}
