//! Owning handles. Dropping one ignores the driver's answer, which after a fault is always an error.

use std::time::{Duration, Instant};

use ocl::ffi;

use super::functions::{Functions, Raw};
use super::info::{Query, query};
use super::status::{check, create};
use crate::error::Result;

macro_rules! handle {
    ($($name:ident $retain:ident $release:ident)*) => {$(
        #[derive(Debug)]
        pub(crate) struct $name {
            raw: Raw,
            pub(in crate::device) cl: &'static Functions,
        }

        // SAFETY: OpenCL objects may be used from any thread. The exception, setting a kernel's
        // arguments, is behind `&mut KernelObject`.
        unsafe impl Send for $name {}
        // SAFETY: as above.
        unsafe impl Sync for $name {}

        #[allow(dead_code, reason = "not every kind of object needs every method")]
        impl $name {
            /// # Safety
            /// The caller gives up one reference to a live object of this kind, which `cl` can work on.
            pub(in crate::device) unsafe fn own(cl: &'static Functions, raw: Raw) -> Self {
                Self { raw, cl }
            }

            /// Runs a call that returns an object and writes its status.
            ///
            /// # Safety
            /// What `make` returns on success is as for [`Self::own`].
            pub(in crate::device) unsafe fn create(
                cl: &'static Functions,
                call: &'static str,
                make: impl FnOnce(*mut i32) -> Raw,
            ) -> Result<Self> {
                Ok(Self { raw: create(call, make)?, cl })
            }

            /// # Safety
            /// `raw` is a live object of this kind, which `cl` can work on.
            pub unsafe fn retain(cl: &'static Functions, raw: Raw) -> Self {
                // SAFETY: the caller's promise.
                unsafe { (cl.$retain)(raw) };
                Self { raw, cl }
            }

            pub(in crate::device) fn raw(&self) -> Raw {
                self.raw
            }

            /// Hands our reference to the caller.
            pub fn into_raw(self) -> Raw {
                std::mem::ManuallyDrop::new(self).raw
            }

            /// Tells live objects apart.
            pub fn key(&self) -> usize {
                self.raw as usize
            }
        }

        impl Clone for $name {
            fn clone(&self) -> Self {
                // SAFETY: our reference keeps the object alive.
                unsafe { Self::retain(self.cl, self.raw) }
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: this gives back the one reference that we hold.
                unsafe { (self.cl.$release)(self.raw) };
            }
        }
    )*};
}

handle! {
    DeviceId clRetainDevice clReleaseDevice
    Context clRetainContext clReleaseContext
    CommandQueue clRetainCommandQueue clReleaseCommandQueue
    Mem clRetainMemObject clReleaseMemObject
    SamplerObject clRetainSampler clReleaseSampler
    Program clRetainProgram clReleaseProgram
    Kernel clRetainKernel clReleaseKernel
    Event clRetainEvent clReleaseEvent
}

macro_rules! queries {
    ($($name:ident.$method:ident: $function:ident($($extra:ident: $ty:ty => $passed:expr),*);)*) => {$(
        impl $name {
            pub(in crate::device) fn $method(&self, $($extra: $ty,)* name: u32) -> impl Query {
                let cl = self.cl;
                // SAFETY: the result borrows every object in the call.
                unsafe { query!(cl.$function(self.raw, $($passed,)* name)) }
            }
        }
    )*};
}

queries! {
    DeviceId.info: clGetDeviceInfo();
    CommandQueue.info: clGetCommandQueueInfo();
    Mem.info: clGetMemObjectInfo();
    Mem.image_info: clGetImageInfo();
    SamplerObject.info: clGetSamplerInfo();
    Program.info: clGetProgramInfo();
    Program.build_info: clGetProgramBuildInfo(device: &DeviceId => device.raw);
    Kernel.info: clGetKernelInfo();
    Kernel.argument_info: clGetKernelArgInfo(index: u32 => index);
    Kernel.group_info: clGetKernelWorkGroupInfo(device: &DeviceId => device.raw);
    Event.info: clGetEventInfo();
    Event.profiling_info: clGetEventProfilingInfo();
}

impl DeviceId {
    pub(in crate::device) fn platform(&self) -> Result<Raw> {
        Ok(self.info(ffi::CL_DEVICE_PLATFORM).value::<usize>()? as Raw)
    }

    pub(in crate::device) fn platform_name(&self) -> Result<String> {
        let (cl, platform) = (self.cl, self.platform()?);
        // SAFETY: a platform lives for ever.
        unsafe { query!(cl.clGetPlatformInfo(platform, ffi::CL_PLATFORM_NAME)) }.text()
    }

    pub(in crate::device) fn has_extension(&self, name: &str) -> bool {
        let all = self.info(ffi::CL_DEVICE_EXTENSIONS).text();
        all.is_ok_and(|all| all.split_whitespace().any(|extension| extension == name))
    }
}

impl Event {
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the list is our one live event.
        check("clWaitForEvents", unsafe { (self.cl.clWaitForEvents)(1, &self.raw) })
    }

    /// 0 once its command has finished, and negative once it has failed.
    pub(in crate::device) fn final_status(&self) -> Option<i32> {
        self.info(ffi::CL_EVENT_COMMAND_EXECUTION_STATUS).value().ok().filter(|&status| status <= ffi::CL_COMPLETE)
    }

    /// Whether its command no longer touches host memory.
    pub fn has_ended(&self) -> bool {
        self.final_status().is_some()
    }

    /// Whether it ended in time. It is for commands that may stand behind a user event. Flush their queue first.
    pub fn wait_at_most(&self, limit: Duration) -> bool {
        let start = Instant::now();
        while !self.has_ended() {
            if start.elapsed() > limit {
                return false;
            }
            std::thread::sleep(start.elapsed() / 8);
        }
        true
    }
}
