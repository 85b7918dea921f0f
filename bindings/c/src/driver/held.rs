//! References of our own to OpenCL objects.

use std::ffi::c_void;
use std::ptr::null_mut;

use opencl_sys::{CL_MEM_COPY_HOST_PTR, CL_QUEUE_CONTEXT, CL_QUEUE_PROFILING_ENABLE};

use super::{ask, check, function, wait_list};
use crate::{Failure, Handle, Key};

#[derive(Clone, Copy)]
pub enum Kind {
    Queue,
    Memory,
    Program,
    Kernel,
    Event,
}

/// One reference, which is released when this is dropped.
pub struct Held(Kind, Key);

impl Held {
    /// # Safety
    /// The caller gives up a reference to a live object of this kind.
    pub unsafe fn own(kind: Kind, object: Handle) -> Self {
        Self(kind, object as Key)
    }

    /// # Safety
    /// The object is alive, and of this kind.
    pub unsafe fn retain(kind: Kind, object: Handle) -> Result<Self, Failure> {
        let retain = match kind {
            Kind::Queue => function!(clRetainCommandQueue),
            Kind::Memory => function!(clRetainMemObject),
            Kind::Program => function!(clRetainProgram),
            Kind::Kernel => function!(clRetainKernel),
            Kind::Event => function!(clRetainEvent),
        };
        // SAFETY: the caller's promise.
        check("clRetain", unsafe { retain?(object) }).map(|()| Self(kind, object as Key))
    }

    /// A buffer of zeros in the queue's context.
    ///
    /// # Safety
    /// The queue is alive.
    pub unsafe fn buffer(queue: Handle, bytes: usize) -> Result<Self, Failure> {
        // Until a buffer has contents, NVIDIA's driver makes a write to it at once, ahead of the commands before it.
        let mut zeros = vec![0u8; bytes];
        // SAFETY: the caller's promise.
        unsafe { Self::buffer_from(queue, CL_MEM_COPY_HOST_PTR, bytes, zeros.as_mut_ptr().cast()) }
    }

    /// One with no contents, for which drivers take no memory until it is used.
    ///
    /// # Safety
    /// The queue is alive.
    pub unsafe fn blank_buffer(queue: Handle, flags: u64, bytes: usize) -> Result<Self, Failure> {
        // SAFETY: the caller's promise.
        unsafe { Self::buffer_from(queue, flags, bytes, null_mut()) }
    }

    unsafe fn buffer_from(queue: Handle, flags: u64, bytes: usize, data: *mut c_void) -> Result<Self, Failure> {
        let mut status = 0;
        // SAFETY: the queue is alive, and the data is as the flags say.
        unsafe {
            let context: Key = ask(function!(clGetCommandQueueInfo), queue, CL_QUEUE_CONTEXT).unwrap_or(0);
            let buffer = function!(clCreateBuffer)?(context as Handle, flags, bytes, data, &mut status);
            check("clCreateBuffer", status).map(|()| Self::own(Kind::Memory, buffer))
        }
    }

    /// An in-order queue.
    ///
    /// # Safety
    /// The context is null or alive.
    pub unsafe fn queue(context: Handle, device: Handle, has_profiling: bool) -> Result<Self, Failure> {
        let (properties, mut status) = (if has_profiling { CL_QUEUE_PROFILING_ENABLE } else { 0 }, 0);
        // SAFETY: the caller's promise.
        unsafe {
            let queue = function!(clCreateCommandQueue)?(context, device, properties, &mut status);
            check("clCreateCommandQueue", status).map(|()| Self::own(Kind::Queue, queue))
        }
    }

    /// An event that completes after these, or with none after all that is in the queue. The queue is flushed.
    ///
    /// # Safety
    /// The queue and the events are alive.
    pub unsafe fn marker(queue: Handle, waits: &[Handle]) -> Result<Self, Failure> {
        let ((count, waits), mut event) = (wait_list(waits), null_mut());
        // SAFETY: the caller's promise.
        unsafe {
            let status = function!(clEnqueueMarkerWithWaitList)?(queue, count, waits, &mut event);
            let marker = check("clEnqueueMarkerWithWaitList", status).map(|()| Self::own(Kind::Event, event))?;
            check("clFlush", function!(clFlush)?(queue)).map(|()| marker)
        }
    }

    /// For an event.
    pub fn wait(&self) -> Result<(), Failure> {
        // SAFETY: we hold it, and the driver checks its kind.
        check("clWaitForEvents", unsafe { function!(clWaitForEvents)?(1, &self.handle()) })
    }

    pub fn handle(&self) -> Handle {
        self.1 as Handle
    }

    /// Hands our reference to the caller.
    pub fn into_handle(self) -> Handle {
        std::mem::ManuallyDrop::new(self).handle()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let release = match self.0 {
            Kind::Queue => function!(clReleaseCommandQueue),
            Kind::Memory => function!(clReleaseMemObject),
            Kind::Program => function!(clReleaseProgram),
            Kind::Kernel => function!(clReleaseKernel),
            Kind::Event => function!(clReleaseEvent),
        };
        if let Ok(release) = release {
            // SAFETY: this gives back the one reference that we hold.
            unsafe { release(self.handle()) };
        }
    }
}
