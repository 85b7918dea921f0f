//! `cl_khr_command_buffer`, a baseline for the benchmark.
//!
//! The extension is provisional. Only the calls whose binary form is the same in every version up
//! to 1.0 are used, so copies are not recorded, and a later major version counts as absent.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use ocl::ffi;

use crate::device::api::info::Query;
use crate::device::api::status::{check, create};
use crate::device::context::Device;
use crate::device::programs::kernel::KernelObject;
use crate::device::queues::queue::{Geometry, Queue};
use crate::error::{Error, Result};

const EXTENSION: &str = "cl_khr_command_buffer";
const EXTENSIONS_WITH_VERSION: u32 = 0x1060;

type Object = *mut c_void;
type Create = unsafe extern "system" fn(u32, *const Object, *const u64, *mut i32) -> Object;
type Simple = unsafe extern "system" fn(Object) -> i32;
type Launch = unsafe extern "system" fn(
    Object,
    Object,
    *const u64,
    Object,
    u32,
    *const usize,
    *const usize,
    *const usize,
    u32,
    *const u32,
    *mut u32,
    *mut Object,
) -> i32;
type Enqueue = unsafe extern "system" fn(u32, *mut Object, Object, u32, *const Object, *mut Object) -> i32;

pub(crate) struct CommandBuffer {
    raw: Object,
    queue: Queue,
    launch: Launch,
    finalize: Simple,
    enqueue: Enqueue,
    release: Simple,
}

impl Device {
    fn has_known_command_buffers(&self) -> bool {
        // Each entry is a version, whose top ten bits are the major one, and a name of 64 bytes.
        let entries = self.id().info(EXTENSIONS_WITH_VERSION).bytes().unwrap_or_default();
        entries.chunks_exact(68).any(|entry| {
            CStr::from_bytes_until_nul(&entry[4..]).is_ok_and(|name| name.to_bytes() == EXTENSION.as_bytes())
                && bytemuck::pod_read_unaligned::<u32>(&entry[..4]) >> 22 <= 1
        })
    }

    /// An empty command buffer on `queue`; `None` if the device has none.
    pub fn command_buffer(&self, queue: Queue) -> Result<Option<CommandBuffer>> {
        if !self.has_known_command_buffers() {
            return Ok(None);
        }
        let platform = self.id().platform()?;
        let find = |name: &CStr| {
            // SAFETY: the name ends in a NUL.
            let address = unsafe { (self.cl.clGetExtensionFunctionAddressForPlatform)(platform, name.as_ptr()) };
            if address.is_null() {
                Err(Error::Device { call: "clGetExtensionFunctionAddressForPlatform", status: ffi::CL_INVALID_VALUE })
            } else {
                Ok(address)
            }
        };
        // SAFETY: these are the functions' signatures in the versions that were accepted above.
        unsafe {
            use std::mem::transmute;
            let new = transmute::<Object, Create>(find(c"clCreateCommandBufferKHR")?);
            Ok(Some(CommandBuffer {
                launch: transmute::<Object, Launch>(find(c"clCommandNDRangeKernelKHR")?),
                finalize: transmute::<Object, Simple>(find(c"clFinalizeCommandBufferKHR")?),
                enqueue: transmute::<Object, Enqueue>(find(c"clEnqueueCommandBufferKHR")?),
                release: transmute::<Object, Simple>(find(c"clReleaseCommandBufferKHR")?),
                raw: create("clCreateCommandBufferKHR", |status| new(1, &queue.raw(), null(), status))?,
                queue,
            }))
        }
    }
}

impl CommandBuffer {
    /// Records a launch that follows the commands `after`, and gives its own number.
    pub fn record(&mut self, kernel: &KernelObject, range: &Geometry, after: &[u32]) -> Result<u32> {
        let (mut point, waits) = (0, if after.is_empty() { null() } else { after.as_ptr() });
        // SAFETY: every list has the stated length.
        check("clCommandNDRangeKernelKHR", unsafe {
            let (global, local) = (range.global.as_ptr(), range.local_or_null());
            (self.launch)(
                self.raw,
                null_mut(),
                null(),
                kernel.raw(),
                range.dimensions,
                range.offset_or_null(),
                global,
                local,
                after.len() as u32,
                waits,
                &mut point,
                null_mut(),
            )
        })?;
        Ok(point)
    }

    pub fn finalize(&mut self) -> Result<()> {
        // SAFETY: the buffer is alive.
        check("clFinalizeCommandBufferKHR", unsafe { (self.finalize)(self.raw) })
    }

    /// Runs the commands and waits for them.
    ///
    /// # Safety
    /// As for [`Queue::launch`], for each recorded kernel.
    pub unsafe fn run(&mut self) -> Result<()> {
        let enqueue = || {
            // SAFETY: the caller's promise.
            unsafe { (self.enqueue)(0, null_mut(), self.raw, 0, null(), null_mut()) }
        };
        // The driver may still count the last run as pending for a moment after the queue is finished.
        let is_settled = |status: &i32| *status != ffi::CL_INVALID_OPERATION;
        let status = std::iter::repeat_with(|| (std::thread::yield_now(), enqueue()).1).take(10_000).find(is_settled);
        check("clEnqueueCommandBufferKHR", status.unwrap_or(ffi::CL_INVALID_OPERATION))?;
        self.queue.finish()
    }
}

impl Drop for CommandBuffer {
    fn drop(&mut self) {
        // SAFETY: this gives back the one reference that we hold.
        unsafe { (self.release)(self.raw) };
    }
}
