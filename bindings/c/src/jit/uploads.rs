//! Takes the host's data to the device without waiting, and keeps the host from getting endlessly far ahead.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl_sys::{CL_COMPLETE, CL_FALSE, CL_SUCCESS};

use crate::driver::{Held, Kind, check, function};
use crate::{Failure, Handle};

/// The host waits once it is this much data, or this many runs, ahead of the device.
const MAX_BYTES_AHEAD: usize = 256 << 20;
const MAX_RUNS_AHEAD: usize = 4096;
const RUNS_PER_MARK: usize = 256;

/// Writes a copy of the data, so the caller may change its own at once.
///
/// # Safety
/// The queue is alive, and the buffer is as large as the data.
pub unsafe fn upload(queue: Handle, to: &Held, data: &[u8]) -> Result<(), Failure> {
    extern "C" fn free(_event: Handle, _status: i32, copy: *mut c_void) {
        // SAFETY: it was leaked below, and the driver calls this once.
        drop(unsafe { Box::from_raw(copy.cast::<Vec<u8>>()) });
    }
    let (write, on_end) = (function!(clEnqueueWriteBuffer)?, function!(clSetEventCallback)?);
    let (copy, mut event) = (Box::new(data.to_vec()), null_mut());
    // SAFETY: the caller's promise, and the copy lives until the write has ended.
    unsafe {
        let status = write(queue, to.handle(), CL_FALSE, 0, copy.len(), copy.as_ptr().cast(), 0, null(), &mut event);
        let event = check("clEnqueueWriteBuffer", status).map(|()| Held::own(Kind::Event, event))?;
        let copy = Box::into_raw(copy).cast();
        if on_end(event.handle(), CL_COMPLETE, Some(free), copy) != CL_SUCCESS {
            wait_for(&event)?;
            free(null_mut(), 0, copy);
        }
    }
    Ok(())
}

fn wait_for(event: &Held) -> Result<(), Failure> {
    // SAFETY: we hold the event.
    check("clWaitForEvents", unsafe { function!(clWaitForEvents)?(1, &event.handle()) })
}

/// The ends of some earlier runs, oldest first.
#[derive(Default)]
pub struct Lead {
    marks: VecDeque<Held>,
    /// Since the last mark.
    runs: usize,
    bytes: usize,
}

impl Lead {
    /// # Safety
    /// The event is alive.
    pub unsafe fn note_run(&mut self, end: Handle, uploaded_bytes: usize) -> Result<(), Failure> {
        const MAX_MARKS: usize = MAX_RUNS_AHEAD / RUNS_PER_MARK;
        (self.runs, self.bytes) = (self.runs + 1, self.bytes + uploaded_bytes);
        if self.runs == RUNS_PER_MARK || self.bytes >= MAX_BYTES_AHEAD / MAX_MARKS {
            (self.runs, self.bytes) = (0, 0);
            // SAFETY: the caller's promise.
            self.marks.push_back(unsafe { Held::retain(Kind::Event, end)? });
        }
        let oldest = if self.marks.len() > MAX_MARKS { self.marks.pop_front() } else { None };
        oldest.as_ref().map_or(Ok(()), wait_for)
    }
}
