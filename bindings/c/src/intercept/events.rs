//! The entry points of flushes, of waits and of events.

use std::ffi::c_void;

use opencl_sys::{CL_INVALID_EVENT, CL_SUCCESS};

use super::{answer, made, on_success};
use crate::capture::{self, profiling};
use crate::failure::observe;
use crate::stream::events::{self, Callback};
use crate::{Handle, Status, list, stream, trace};

intercept! {
    fn clFlush(queue: Handle) -> Status {
        |forward| stream::flush(queue, forward)
    }
    fn clFinish(queue: Handle) -> Status {
        |forward| on_success(stream::finish(queue, forward), || {
            if capture::is_interested() {
                capture::after_finish_of(queue);
            }
            trace::after_finish_of(queue);
        })
    }
    fn clWaitForEvents(count: u32, awaited: *const Handle) -> Status {
        |_, forward_with| {
            let forward = || {
                with_events_of_driver!(count, awaited, true);
                forward_with(count, awaited)
            };
            on_success(stream::wait_for(list(awaited, count), forward), || trace::after_wait_for(list(awaited, count)))
        }
    }

    fn clRetainEvent(event: Handle) -> Status {
        |forward| if events::count(event, 1) { CL_SUCCESS } else { on_success(forward(), || count(event, 1)) }
    }
    fn clReleaseEvent(event: Handle) -> Status {
        |forward| {
            observe(|| count(event, -1));
            if events::count(event, -1) { CL_SUCCESS } else { forward() }
        }
    }
    fn clGetEventInfo(event: Handle, name: u32, room: usize, value: *mut c_void, size: *mut usize) -> Status {
        |forward| events::find(event).map_or_else(forward, |ours| answer(ours.info(name), room, value, size))
    }
    fn clGetEventProfilingInfo(event: Handle, name: u32, room: usize, value: *mut c_void, size: *mut usize) -> Status {
        |forward, forward_with| {
            // The event itself answers first, since there is no profile until the run has ended.
            let status = events::find(event).map_or_else(forward, |ours| {
                answer(ours.profile(name).map(u64::to_ne_bytes), room, value, size)
            });
            if status == CL_SUCCESS && stream::is_on() && !value.is_null() {
                events::note_stamp(value.cast::<u64>().read_unaligned());
            }
            let is_wanted = status == CL_SUCCESS && profiling::has_events();
            let start = is_wanted.then(|| observe(|| profiling::substitute(event, name))).flatten().flatten();
            start.map_or(status, |(start, name)| forward_with(start.handle(), name, room, value, size))
        }
    }
    fn clSetEventCallback(event: Handle, at_status: Status, callback: Option<Callback>, data: *mut c_void) -> Status {
        |forward| {
            stream::note_callback(event);
            events::find(event).map_or_else(forward, |ours| ours.set_callback(at_status, callback, data).err().unwrap_or(CL_SUCCESS))
        }
    }

    fn clCreateUserEvent(context: Handle, status: *mut Status) -> Handle {
        |forward| made(forward(), |_| stream::add_user_event())
    }
    fn clSetUserEventStatus(event: Handle, status: Status) -> Status {
        |forward| match events::find(event) {
            Some(_) => CL_INVALID_EVENT,
            None => on_success(forward(), || stream::note_user_event_set(status)),
        }
    }
}

#[inline(always)]
fn count(event: Handle, change: i32) {
    if profiling::has_events() {
        profiling::count(event, change);
    }
}
