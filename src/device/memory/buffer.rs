//! Buffers and sub-buffers.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ocl::ffi;

use crate::device::api::handle::Mem;
use crate::device::api::status::check;
use crate::device::context::Device;
use crate::error::Result;
use crate::work::Forbidden;

/// A buffer that is not one of the engine's, as its root, which alone is ever bound.
#[derive(Clone, Debug)]
pub(crate) struct RootBuffer {
    pub root: Mem,
    pub root_bytes: u64,
    /// The sub-buffer that was given, where it holds its place in the root.
    pub part: Option<Mem>,
    pub context: usize,
    pub forbidden: Forbidden,
}

impl Device {
    /// A buffer whose contents are undefined.
    pub fn buffer(&self, bytes: u64) -> Result<Mem> {
        self.buffer_with(ffi::CL_MEM_READ_WRITE, bytes)
    }

    /// A buffer of its own, as a caller's is.
    pub fn standalone(&self, bytes: u64) -> Result<RootBuffer> {
        Ok(self.as_root(self.buffer(bytes)?, bytes))
    }

    /// The same with these contents. It takes no command, and so does not depend on any queue.
    pub fn standalone_with(&self, contents: &[u8]) -> Result<RootBuffer> {
        let (flags, host) = (ffi::CL_MEM_READ_WRITE | ffi::CL_MEM_COPY_HOST_PTR, contents.as_ptr().cast_mut().cast());
        // SAFETY: the driver only copies those bytes, and the new object is ours.
        let mem = unsafe {
            Mem::create(self.cl, "clCreateBuffer", |status| {
                (self.cl.clCreateBuffer)(self.context.raw(), flags, contents.len(), host, status)
            })?
        };
        Ok(self.as_root(mem, contents.len() as u64))
    }

    fn as_root(&self, root: Mem, root_bytes: u64) -> RootBuffer {
        RootBuffer { root, root_bytes, part: None, context: self.context_key(), forbidden: Forbidden::empty() }
    }

    pub(super) fn buffer_with(&self, flags: u64, bytes: u64) -> Result<Mem> {
        // SAFETY: no host pointer is passed, and the new object is ours.
        unsafe {
            Mem::create(self.cl, "clCreateBuffer", |status| {
                (self.cl.clCreateBuffer)(self.context.raw(), flags, bytes.max(1) as usize, null_mut(), status)
            })
        }
    }
}

impl Mem {
    /// `start` must be a multiple of the device's base alignment.
    pub fn sub_buffer(&self, start: u64, bytes: u64) -> Result<Mem> {
        let region = [start as usize, bytes as usize];
        // SAFETY: two sizes are a `cl_buffer_region`, and the new object is ours.
        unsafe {
            Mem::create(self.cl, "clCreateSubBuffer", |status| {
                (self.cl.clCreateSubBuffer)(
                    self.raw(),
                    0,
                    ffi::CL_BUFFER_CREATE_TYPE_REGION,
                    region.as_ptr().cast(),
                    status,
                )
            })
        }
    }

    /// A flag that is set once every reference to the object is gone and all work on it is done.
    pub fn watch_destruction(&self) -> Result<Arc<AtomicBool>> {
        extern "C" fn destroyed(_: ffi::cl_mem, flag: *mut c_void) {
            // SAFETY: the driver calls this once, with the reference that was leaked below.
            unsafe { Arc::from_raw(flag.cast::<AtomicBool>()) }.store(true, Ordering::Release);
        }
        let flag = Arc::new(AtomicBool::new(false));
        let leaked = Arc::into_raw(flag.clone()).cast_mut().cast();
        // SAFETY: the callback only touches the flag, which it keeps alive.
        check("clSetMemObjectDestructorCallback", unsafe {
            (self.cl.clSetMemObjectDestructorCallback)(self.raw(), Some(destroyed), leaked)
        })?;
        Ok(flag)
    }
}
