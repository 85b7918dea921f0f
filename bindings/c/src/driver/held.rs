//! References of our own to OpenCL objects.

use std::ptr::null_mut;

use opencl_sys::{CL_MEM_COPY_HOST_PTR, CL_QUEUE_CONTEXT};

use super::{ask, check, function, wait_list};
use crate::{Failure, Handle, Key};

#[derive(Clone, Copy)]
pub enum Kind {
    Queue,
    Memory,
    Program,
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
        let (mut status, mut zeros) = (0, vec![0u8; bytes]);
        // SAFETY: the caller's promise.
        unsafe {
            let context: Key = ask(function!(clGetCommandQueueInfo), queue, CL_QUEUE_CONTEXT).unwrap_or(0);
            let create = function!(clCreateBuffer)?;
            let buffer = create(context as Handle, CL_MEM_COPY_HOST_PTR, bytes, zeros.as_mut_ptr().cast(), &mut status);
            check("clCreateBuffer", status).map(|()| Self::own(Kind::Memory, buffer))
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
            Kind::Event => function!(clReleaseEvent),
        };
        if let Ok(release) = release {
            // SAFETY: this gives back the one reference that we hold.
            unsafe { release(self.handle()) };
        }
    }
}
