//! The entry points of waits and of events.

use std::ffi::c_void;

use opencl_sys::CL_SUCCESS;

use super::on_success;
use crate::capture::{self, profiling};
use crate::failure::observe;
use crate::{Handle, Status, list, trace};

intercept! {
    fn clFinish(queue: Handle) -> Status {
        |forward| on_success(forward(), || {
            if capture::is_interested() {
                capture::after_finish_of(queue);
            }
            trace::after_finish_of(queue);
        })
    }
    fn clWaitForEvents(count: u32, events: *const Handle) -> Status {
        |forward| on_success(forward(), || trace::after_wait_for(list(events, count)))
    }

    fn clRetainEvent(event: Handle) -> Status {
        |forward| on_success(forward(), || count(event, 1))
    }
    fn clReleaseEvent(event: Handle) -> Status {
        |forward| {
            observe(|| count(event, -1));
            forward()
        }
    }
    fn clGetEventProfilingInfo(event: Handle, name: u32, room: usize, value: *mut c_void, size: *mut usize) -> Status {
        |forward, forward_with| {
            // The event itself answers first, since there is no profile until the run has ended.
            let status = forward();
            let is_wanted = status == CL_SUCCESS && profiling::has_events();
            let start = is_wanted.then(|| observe(|| profiling::substitute(event, name))).flatten().flatten();
            start.map_or(status, |(start, name)| forward_with(start.handle(), name, room, value, size))
        }
    }
}

#[inline(always)]
fn count(event: Handle, change: i32) {
    if profiling::has_events() {
        profiling::count(event, change);
    }
}
