//! The entry points whose commands cannot be replayed.

use std::ffi::c_void;

use opencl_sys::{CL_OUT_OF_RESOURCES, CL_SUCCESS};

use super::enqueue::refuse;
use super::{made, on_success};
use crate::objects::memory::count_maps;
use crate::record::Call;
use crate::record::refusals::{GRAPHICS, HOST_CODE, HOST_READ, MAP, SVM};
use crate::{Handle, Status};

type Any = *const c_void;
type Waits = *const Handle;
type Done = *mut Handle;

intercept! {
    fn clEnqueueReadBuffer(
        queue: Handle, from: Handle, blocks: u32, start: usize, bytes: usize, data: Any, count: u32, waits: Waits,
        done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueReadBuffer", queue, count, waits, done).reading(from).blocking(blocks);
            refuse(call, forward, HOST_READ)
        }
    }
    fn clEnqueueReadBufferRect(
        queue: Handle, from: Handle, blocks: u32, from_origin: Any, to_origin: Any, region: Any, from_row: usize,
        from_slice: usize, to_row: usize, to_slice: usize, data: Any, count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueReadBufferRect", queue, count, waits, done).reading(from).blocking(blocks);
            refuse(call, forward, HOST_READ)
        }
    }
    fn clEnqueueReadImage(
        queue: Handle, from: Handle, blocks: u32, origin: Any, region: Any, row_pitch: usize, slice_pitch: usize,
        data: Any, count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueReadImage", queue, count, waits, done).reading(from).blocking(blocks);
            refuse(call, forward, HOST_READ)
        }
    }

    fn clEnqueueMapBuffer(
        queue: Handle, buffer: Handle, blocks: u32, flags: u64, start: usize, bytes: usize, count: u32, waits: Waits,
        done: Done, status: *mut Status
    ) -> Handle [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueMapBuffer", queue, count, waits, done).reading(buffer).blocking(blocks);
            mapped(refuse(call, forward, MAP), buffer, status)
        }
    }
    fn clEnqueueMapImage(
        queue: Handle, image: Handle, blocks: u32, flags: u64, origin: Any, region: Any, row_pitch: Any,
        slice_pitch: Any, count: u32, waits: Waits, done: Done, status: *mut Status
    ) -> Handle [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueMapImage", queue, count, waits, done).reading(image).blocking(blocks);
            mapped(refuse(call, forward, MAP), image, status)
        }
    }
    fn clEnqueueUnmapMemObject(
        queue: Handle, memory: Handle, data: Any, count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueUnmapMemObject", queue, count, waits, done).writing(memory);
            on_success(refuse(call, forward, MAP), || count_maps(memory, -1))
        }
    }

    fn clEnqueueSVMFree(
        queue: Handle, freed: u32, pointers: Any, free: Any, data: Any, count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueSVMFree", queue, count, waits, done).on_unknown_memory();
            refuse(call, forward, SVM)
        }
    }
    fn clEnqueueSVMMemcpy(
        queue: Handle, blocks: u32, to: Any, from: Any, bytes: usize, count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueSVMMemcpy", queue, count, waits, done).on_unknown_memory();
            refuse(call, forward, SVM)
        }
    }
    fn clEnqueueSVMMemFill(
        queue: Handle, to: Any, pattern: Any, width: usize, bytes: usize, count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueSVMMemFill", queue, count, waits, done).on_unknown_memory();
            refuse(call, forward, SVM)
        }
    }
    fn clEnqueueSVMMap(
        queue: Handle, blocks: u32, flags: u64, pointer: Any, bytes: usize, count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueSVMMap", queue, count, waits, done).on_unknown_memory();
            refuse(call, forward, SVM)
        }
    }
    fn clEnqueueSVMUnmap(queue: Handle, pointer: Any, count: u32, waits: Waits, done: Done) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueSVMUnmap", queue, count, waits, done).on_unknown_memory();
            refuse(call, forward, SVM)
        }
    }
    fn clEnqueueSVMMigrateMem(
        queue: Handle, moved: u32, pointers: Any, sizes: Any, flags: u64, count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueSVMMigrateMem", queue, count, waits, done).on_unknown_memory();
            refuse(call, forward, SVM)
        }
    }

    fn clEnqueueNativeKernel(
        queue: Handle, function: Any, arguments: Any, bytes: usize, used: u32, objects: Any, places: Any, count: u32,
        waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueNativeKernel", queue, count, waits, done).on_unknown_memory();
            refuse(call, forward, HOST_CODE)
        }
    }
    fn clEnqueueAcquireGLObjects(
        queue: Handle, shared: u32, objects: Any, count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueAcquireGLObjects", queue, count, waits, done).on_unknown_memory();
            refuse(call, forward, GRAPHICS)
        }
    }
    fn clEnqueueReleaseGLObjects(
        queue: Handle, shared: u32, objects: Any, count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueReleaseGLObjects", queue, count, waits, done).on_unknown_memory();
            refuse(call, forward, GRAPHICS)
        }
    }
    fn clEnqueueAcquireEGLObjectsKHR(
        queue: Handle, shared: u32, objects: Any, count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueAcquireEGLObjectsKHR", queue, count, waits, done).on_unknown_memory();
            refuse(call, forward, GRAPHICS)
        }
    }
    fn clEnqueueReleaseEGLObjectsKHR(
        queue: Handle, shared: u32, objects: Any, count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueReleaseEGLObjectsKHR", queue, count, waits, done).on_unknown_memory();
            refuse(call, forward, GRAPHICS)
        }
    }
}

/// A map that the driver has made fails too, if commands that were held before it have.
unsafe fn mapped(first: Handle, memory: Handle, status: *mut Status) -> Handle {
    if let Some(status @ &mut CL_SUCCESS) = unsafe { status.as_mut() }.filter(|_| first.is_null()) {
        *status = CL_OUT_OF_RESOURCES;
    }
    made(first, |_| count_maps(memory, 1))
}
