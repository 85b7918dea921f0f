//! The entry points that make, retain and release queues, memory and samplers.

use std::ffi::c_void;

use opencl_sys::CL_MEM_REFERENCE_COUNT;

use super::{made, on_success};
use crate::driver::loaders;
use crate::failure::observe;
use crate::objects::memory::Storage;
use crate::objects::{self, Kind, memory};
use crate::record::host::{self, HostData};
use crate::record::staging;
use crate::translate::Session;
use crate::{Handle, Status, capture, jit, list, stream, trace};

type Out = *mut Status;
type Any = *const c_void;
type Description = *const opencl_sys::cl_image_desc;

intercept! {
    fn clCreateCommandQueue(context: Handle, device: Handle, properties: u64, status: Out) -> Handle {
        |forward| made(forward(), new_queue)
    }
    fn clCreateCommandQueueWithProperties(context: Handle, device: Handle, properties: Any, status: Out) -> Handle {
        |forward| made(forward(), new_queue)
    }
    fn clRetainCommandQueue(queue: Handle) -> Status {
        |forward| retain(Kind::Queue, queue, forward)
    }
    fn clReleaseCommandQueue(queue: Handle) -> Status {
        |forward| {
            observe(|| before_release_of(queue));
            release(Kind::Queue, queue, forward)
        }
    }

    fn clCreateBuffer(context: Handle, flags: u64, bytes: usize, data: Any, status: Out) -> Handle {
        |forward| made(forward(), |buffer| new_buffer(buffer, context, flags, bytes, data))
    }
    fn clCreateBufferWithProperties(
        context: Handle, properties: Any, flags: u64, bytes: usize, data: Any, status: Out
    ) -> Handle {
        |forward| made(forward(), |buffer| new_buffer(buffer, context, flags, bytes, data))
    }
    fn clCreateSubBuffer(parent: Handle, flags: u64, kind: u32, region: *const [usize; 2], status: Out) -> Handle {
        |forward| made(forward(), |buffer| memory::add_sub_buffer(buffer, parent, *region))
    }
    fn clCreateImage(
        context: Handle, flags: u64, format: Any, description: Description, data: Any, status: Out
    ) -> Handle {
        |forward| made(forward(), |image| new_described_image(image, flags, description, data))
    }
    fn clCreateImageWithProperties(
        context: Handle, properties: Any, flags: u64, format: Any, description: Description, data: Any, status: Out
    ) -> Handle {
        |forward| made(forward(), |image| new_described_image(image, flags, description, data))
    }
    fn clCreateImage2D(
        context: Handle, flags: u64, format: Any, width: usize, height: usize, row_pitch: usize, data: Any, status: Out
    ) -> Handle {
        |forward| made(forward(), |image| new_image(image, flags, None, [row_pitch, 0], data))
    }
    fn clCreateImage3D(
        context: Handle, flags: u64, format: Any, width: usize, height: usize, depth: usize,
        row_pitch: usize, slice_pitch: usize, data: Any, status: Out
    ) -> Handle {
        |forward| made(forward(), |image| new_image(image, flags, None, [row_pitch, slice_pitch], data))
    }
    fn clRetainMemObject(memory: Handle) -> Status {
        |forward| retain(Kind::Memory, memory, forward)
    }
    fn clReleaseMemObject(memory: Handle) -> Status {
        |forward| {
            let storage = stream::is_on().then(|| memory::storage_of(memory)).flatten();
            let status = release(Kind::Memory, memory, forward);
            let gone = storage.iter().flat_map(|storage| storage.with_base()).filter(|storage| !storage.is_held());
            gone.for_each(|storage| stream::forget_storage(storage));
            status
        }
    }
    fn clGetMemObjectInfo(memory: Handle, name: u32, room: usize, value: *mut c_void, size: *mut usize) -> Status {
        |forward| {
            // Tests look for leaks by this count.
            if name == CL_MEM_REFERENCE_COUNT && stream::is_on() {
                stream::send_all();
                memory::storage_of(memory).inspect(|storage| stream::forget_storage(storage));
            }
            forward()
        }
    }
    fn clSetMemObjectDestructorCallback(memory: Handle, notify: Any, data: Any) -> Status {
        |forward| on_success(forward(), || {
            memory::note_destructor(memory);
            memory::storage_of(memory).iter().flat_map(Storage::with_base).for_each(|it| stream::forget_storage(it));
        })
    }

    fn clCreateSampler(context: Handle, is_normalized: u32, addressing: u32, filter: u32, status: Out) -> Handle {
        |forward| made(forward(), new_sampler)
    }
    fn clCreateSamplerWithProperties(context: Handle, properties: Any, status: Out) -> Handle {
        |forward| made(forward(), new_sampler)
    }
    fn clRetainSampler(sampler: Handle) -> Status {
        |forward| retain(Kind::Sampler, sampler, forward)
    }
    fn clReleaseSampler(sampler: Handle) -> Status {
        |forward| release(Kind::Sampler, sampler, forward)
    }
}

pub fn retain(kind: Kind, handle: Handle, forward: impl FnOnce() -> Status) -> Status {
    on_success(forward(), || objects::count(kind, handle, 1))
}

/// It is noted first, since another thread may then be given a new object with the same handle.
pub fn release(kind: Kind, handle: Handle, forward: impl FnOnce() -> Status) -> Status {
    observe(|| objects::count(kind, handle, -1));
    forward()
}

pub fn new_queue(queue: Handle) {
    objects::all().queues.add(queue, ());
    // A library that is given this queue may call through another loader, and its objects must be seen being made.
    loaders::wake_all();
    unsafe { stream::add_queue(queue) };
}

/// No one can end a capture or a run on a queue that the program has let go of.
fn before_release_of(queue: Handle) {
    if objects::is_last_reference_to_queue(queue) {
        stream::remove_queue(queue);
        drop(capture::discard(queue));
        trace::forget(queue);
        staging::forget(queue);
        Session::forget(queue);
    }
}

fn new_sampler(sampler: Handle) {
    objects::all().samplers.add(sampler, ());
}

unsafe fn new_buffer(buffer: Handle, context: Handle, flags: u64, bytes: usize, data: Any) {
    let storage = memory::add_buffer(buffer, context, flags, bytes);
    capture::note_first_contents(&storage, || Ok(unsafe { list(data.cast::<u8>(), bytes) }.into()));
    if storage.starts_with_host_data() {
        jit::note_first_contents(&storage, unsafe { list(data.cast(), bytes) });
    }
}

unsafe fn new_described_image(image: Handle, flags: u64, description: Description, data: Any) {
    let description = unsafe { &*description };
    let over = Some(description.buffer).filter(|buffer| !buffer.is_null());
    unsafe { new_image(image, flags, over, [description.image_row_pitch, description.image_slice_pitch], data) };
}

unsafe fn new_image(image: Handle, flags: u64, over: Option<Handle>, pitches: [usize; 2], data: Any) {
    let storage = memory::add_image(image, flags, over);
    capture::note_first_contents(&storage, || unsafe {
        Ok(HostData::pixels(image, host::image_size(image)?, pitches, data)?.to_vec().into())
    });
}
