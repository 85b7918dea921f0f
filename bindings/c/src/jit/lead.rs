//! Keeps the host from getting endlessly far ahead of the device.

use std::collections::VecDeque;

use crate::driver::{Held, Kind};
use crate::{Failure, Handle};

/// The host waits once it is this much data, or this many runs, ahead of the device.
const MAX_BYTES_AHEAD: usize = 256 << 20;
const MAX_RUNS_AHEAD: usize = 4096;
const RUNS_PER_MARK: usize = 256;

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
        oldest.as_ref().map_or(Ok(()), Held::wait)
    }
}
