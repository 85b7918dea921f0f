//! Takes the host's data to the device without waiting.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl_sys::{CL_COMPLETE, CL_FALSE, CL_SUCCESS};

use super::{Held, Kind, check, function};
use crate::{Failure, Handle};

/// Writes a copy of the data, so the caller may change its own at once.
///
/// # Safety
/// The queue is alive, and the buffer has room for the data from that start.
pub unsafe fn upload(queue: Handle, (to, start): (Handle, usize), data: &[u8]) -> Result<(), Failure> {
    extern "C" fn free(_event: Handle, _status: i32, copy: *mut c_void) {
        // SAFETY: it was leaked below, and the driver calls this once.
        drop(unsafe { Box::from_raw(copy.cast::<Vec<u8>>()) });
    }
    let (write, on_end) = (function!(clEnqueueWriteBuffer)?, function!(clSetEventCallback)?);
    let (copy, mut event) = (Box::new(data.to_vec()), null_mut());
    // SAFETY: the caller's promise, and the copy lives until the write has ended.
    unsafe {
        let status = write(queue, to, CL_FALSE, start, copy.len(), copy.as_ptr().cast(), 0, null(), &mut event);
        let event = check("clEnqueueWriteBuffer", status).map(|()| Held::own(Kind::Event, event))?;
        let copy = Box::into_raw(copy).cast();
        if on_end(event.handle(), CL_COMPLETE, Some(free), copy) != CL_SUCCESS {
            event.wait()?;
            free(null_mut(), 0, copy);
        }
    }
    Ok(())
}
