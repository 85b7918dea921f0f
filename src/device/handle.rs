//! Owning handles. Dropping one ignores the driver's answer, which after a fault is always an error.

use std::ffi::c_void;

use ocl::ffi;

use super::status::check;
use crate::Result;

macro_rules! handle {
    ($($name:ident $retain:ident $release:ident)*) => {$(
        #[derive(Debug)]
        pub(crate) struct $name(*mut c_void);

        // SAFETY: OpenCL objects may be used from any thread. The exception, setting a kernel's
        // arguments, is behind `&mut KernelObject`.
        unsafe impl Send for $name {}
        // SAFETY: as above.
        unsafe impl Sync for $name {}

        #[allow(dead_code, reason = "not every kind of object needs every method")]
        impl $name {
            /// # Safety
            /// The caller gives up one reference to a live object of this kind.
            pub(super) unsafe fn own(raw: *mut c_void) -> Self {
                Self(raw)
            }

            /// # Safety
            /// `raw` is a live object of this kind.
            pub(super) unsafe fn retain(raw: *mut c_void) -> Self {
                // SAFETY: the caller's promise.
                unsafe { ffi::$retain(raw) };
                Self(raw)
            }

            pub(super) fn raw(&self) -> *mut c_void {
                self.0
            }

            /// Tells live objects apart.
            pub fn key(&self) -> usize {
                self.0 as usize
            }
        }

        impl Clone for $name {
            fn clone(&self) -> Self {
                // SAFETY: our reference keeps the object alive.
                unsafe { Self::retain(self.0) }
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: this gives back the one reference that we hold.
                unsafe { ffi::$release(self.0) };
            }
        }
    )*};
}

handle! {
    Context clRetainContext clReleaseContext
    SubDevice clRetainDevice clReleaseDevice
    CommandQueue clRetainCommandQueue clReleaseCommandQueue
    Mem clRetainMemObject clReleaseMemObject
    SamplerObject clRetainSampler clReleaseSampler
    Program clRetainProgram clReleaseProgram
    Kernel clRetainKernel clReleaseKernel
    Event clRetainEvent clReleaseEvent
}

impl Event {
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the list is our one live event.
        check("clWaitForEvents", unsafe { ffi::clWaitForEvents(1, &self.0) })
    }

    /// Whether its command has finished or failed, so that it no longer touches host memory.
    pub fn has_ended(&self) -> bool {
        super::info::query!(value, clGetEventInfo(self.0, ffi::CL_EVENT_COMMAND_EXECUTION_STATUS))
            .is_ok_and(|status: i32| status <= ffi::CL_COMPLETE)
    }

    /// The time on the device, for a command of a profiling queue.
    pub fn nanoseconds(&self) -> Result<u64> {
        let at = |moment| -> Result<u64> { super::info::query!(value, clGetEventProfilingInfo(self.0, moment)) };
        Ok(at(ffi::CL_PROFILING_COMMAND_END)?.saturating_sub(at(ffi::CL_PROFILING_COMMAND_START)?))
    }
}
