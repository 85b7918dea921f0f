//! OpenCL status codes as errors.

use std::ffi::c_void;

use ocl::ffi;

use crate::{Error, Result};

#[inline]
pub(super) fn check(call: &'static str, status: i32) -> Result<()> {
    match status {
        ffi::CL_SUCCESS => Ok(()),
        ffi::CL_MEM_OBJECT_ALLOCATION_FAILURE | ffi::CL_OUT_OF_HOST_MEMORY => {
            Err(Error::OutOfMemory(format!("{call} gave status {status}")))
        }
        _ => Err(Error::Device { call, status }),
    }
}

/// Runs a call that returns an object and writes its status.
pub(super) fn create(call: &'static str, make: impl FnOnce(*mut i32) -> *mut c_void) -> Result<*mut c_void> {
    let mut status = ffi::CL_SUCCESS;
    let object = make(&mut status);
    check(call, status)?;
    if object.is_null() { Err(Error::Device { call, status: ffi::CL_INVALID_VALUE }) } else { Ok(object) }
}

impl Error {
    /// Whether a launch may have failed for the size of its groups. A fault in an earlier kernel looks the same.
    pub(crate) fn may_be_a_rejected_launch(&self) -> bool {
        matches!(
            self,
            Self::Device {
                call: "clEnqueueNDRangeKernel",
                status: ffi::CL_OUT_OF_RESOURCES | ffi::CL_INVALID_WORK_GROUP_SIZE
            }
        )
    }
}

/// The name of a status, and what to do about it.
pub(crate) fn describe_status(status: i32) -> String {
    const FAULT: &str = "a kernel may have faulted, most often by reaching out of bounds; \
        look for it with `uberkernel verify` or Oclgrind, and restart the program, since the driver may not recover";
    const GROUP: &str = "give the task a smaller `local` size";
    let (name, advice) = match status {
        -2 => ("CL_DEVICE_NOT_AVAILABLE", "another program may hold the device"),
        -3 => ("CL_COMPILER_NOT_AVAILABLE", "install the driver's compiler"),
        -5 => ("CL_OUT_OF_RESOURCES", FAULT),
        -10 | -39 => ("an image format that the device does not support", "use four channels, which every device has"),
        -14 => ("CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST", FAULT),
        -34 => ("CL_INVALID_CONTEXT", "events, buffers and images must come from the engine's context"),
        -36 => ("CL_INVALID_COMMAND_QUEUE", FAULT),
        -40 => ("CL_INVALID_IMAGE_SIZE", "use a smaller image"),
        -51 => ("CL_INVALID_ARG_SIZE", "check the size of each by-value argument"),
        -54 => ("CL_INVALID_WORK_GROUP_SIZE", GROUP),
        -55 => ("CL_INVALID_WORK_ITEM_SIZE", GROUP),
        -59 => ("CL_INVALID_OPERATION", "the device or the memory's flags do not allow this"),
        -63 => ("CL_INVALID_GLOBAL_WORK_SIZE", "split the task into smaller ones"),
        -9999 => ("NVIDIA's error for a bad memory access", FAULT),
        _ => return format!("status {status}: check the driver with `clinfo`, and restart the program"),
    };
    format!("{name} ({status}): {advice}")
}
