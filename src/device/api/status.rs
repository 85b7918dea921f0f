//! OpenCL status codes as errors.

use std::ffi::c_void;

use ocl::ffi;

use crate::error::{Error, Result};

#[inline]
pub(in crate::device) fn check(call: &'static str, status: i32) -> Result<()> {
    match status {
        ffi::CL_SUCCESS => Ok(()),
        ffi::CL_MEM_OBJECT_ALLOCATION_FAILURE => Err(Error::device_full(format!("{call} gave status {status}"))),
        ffi::CL_OUT_OF_HOST_MEMORY => Err(Error::host_full(format!("{call} gave status {status}"))),
        _ => Err(Error::Device { call, status }),
    }
}

/// Runs a call that returns an object and writes its status.
pub(in crate::device) fn create(call: &'static str, make: impl FnOnce(*mut i32) -> *mut c_void) -> Result<*mut c_void> {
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
