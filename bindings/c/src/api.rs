//! The `uk` functions. `include/uberkernel.h` documents each, and what its pointers must be.

#![allow(clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks, missing_docs, reason = "the header has that")]
#![allow(non_snake_case, reason = "the names follow OpenCL's")]

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;

use opencl_sys::CL_INVALID_EVENT_WAIT_LIST;

pub use crate::capture::plans::PlanId;
use crate::capture::{self, Replay, Variables, plans, with_plan};
use crate::failure::{self, UK_RESULTS_DIFFER, c_text};
use crate::stream::events::WaitList;
use crate::{Failure, Handle, Status, guard, list, stream};

const UK_EVERY_LAUNCH: usize = usize::MAX;

/// `what` names the argument in an error.
pub unsafe fn c_str<'a>(text: *const c_char, what: &str) -> Result<&'a CStr, Failure> {
    if text.is_null() { Err(Failure::invalid(format!("{what} is null"))) } else { Ok(unsafe { CStr::from_ptr(text) }) }
}

/// Gives the caller a text, if it wants one, which it frees with `ukReleaseText`.
pub unsafe fn hand_over(text: &str, place: *mut *mut c_char) {
    if let Some(place) = unsafe { place.as_mut() } {
        *place = c_text(text).into_raw();
    }
}

unsafe fn clear<T>(place: *mut *mut T) {
    if let Some(place) = unsafe { place.as_mut() } {
        *place = null_mut();
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn ukLastError() -> *const c_char {
    failure::last_message()
}

#[unsafe(no_mangle)]
pub extern "C" fn ukBeginCapture(queue: Handle) -> Status {
    stream::stop();
    guard(|| capture::begin(queue))
}

/// What `ukEndCapture` does, with what a language's binding has seen of the program's variables.
pub unsafe fn end_capture(queue: Handle, variables: Option<&Variables>, plan: *mut PlanId) -> Result<(), Failure> {
    let Some(plan) = (unsafe { plan.as_mut() }) else { return capture::discard(queue) };
    *plan = 0;
    capture::end(queue, variables).map(|made| *plan = made)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ukEndCapture(queue: Handle, plan: *mut PlanId) -> Status {
    guard(|| unsafe { end_capture(queue, None, plan) })
}

#[unsafe(no_mangle)]
pub extern "C" fn ukReleasePlan(plan: PlanId) -> Status {
    guard(|| plans::release(plan))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ukEnqueuePlan(plan: PlanId, count: u32, waits: *const Handle, event: *mut Handle) -> Status {
    with_plan(plan, |replay| {
        let events = unsafe { list(waits, count) };
        if events.len() != count as usize || events.iter().any(|event| event.is_null()) {
            return Err(Failure::new(CL_INVALID_EVENT_WAIT_LIST, "the wait list, or an event in it, is null"));
        }
        let replaced = WaitList::of(events, true);
        let events = replaced.as_ref().map_or(events, |it| &it.events);
        if let Some(end) = unsafe { replay.enqueue(events, !event.is_null())? } {
            unsafe { *event = end };
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ukRunPlan(plan: PlanId) -> Status {
    with_plan(plan, |replay| unsafe { replay.run() })
}

fn count(plan: PlanId, of: fn(&Replay) -> usize) -> usize {
    let mut count = 0;
    with_plan(plan, |replay| {
        count = of(replay);
        Ok(())
    });
    count
}

#[unsafe(no_mangle)]
pub extern "C" fn ukPlanTasks(plan: PlanId) -> usize {
    count(plan, Replay::tasks)
}

#[unsafe(no_mangle)]
pub extern "C" fn ukPlanLaunches(plan: PlanId) -> usize {
    count(plan, Replay::launches)
}

/// What `ukSetPlanScalar` does, with a value that can depend on the parameter's type.
pub unsafe fn set_scalar(
    plan: PlanId,
    [kernel, parameter]: [*const c_char; 2],
    launch: usize,
    bytes_for: impl Fn(uberkernel::ParameterKind) -> Result<Vec<u8>, String>,
) -> Status {
    with_plan(plan, |replay| {
        let kernel = unsafe { c_str(kernel, "the kernel's name")? }.to_string_lossy();
        let parameter = unsafe { c_str(parameter, "the parameter's name")? }.to_string_lossy();
        replay.set_scalar((&kernel, &parameter), (launch != UK_EVERY_LAUNCH).then_some(launch), bytes_for)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ukSetPlanScalar(
    plan: PlanId,
    kernel: *const c_char,
    parameter: *const c_char,
    launch: usize,
    size: usize,
    value: *const c_void,
) -> Status {
    let bytes_for = |_| {
        if value.is_null() { Err("the value is null".into()) } else { Ok(unsafe { list(value.cast(), size) }.to_vec()) }
    };
    unsafe { set_scalar(plan, [kernel, parameter], launch, bytes_for) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ukExplainPlan(plan: PlanId, text: *mut *mut c_char) -> Status {
    unsafe { clear(text) };
    with_plan(plan, |replay| replay.explain().map(|explanation| unsafe { hand_over(&explanation, text) }))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ukVerifyPlan(plan: PlanId, ulp: u64, report: *mut *mut c_char) -> Status {
    unsafe { clear(report) };
    with_plan(plan, |replay| match unsafe { replay.verify(ulp)? } {
        (true, text) => {
            unsafe { hand_over(&text, report) };
            Ok(())
        }
        (false, text) => Err(Failure::new(UK_RESULTS_DIFFER, text)),
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ukBenchPlan(plan: PlanId, ulp: u64, report: *mut *mut c_char) -> Status {
    unsafe { clear(report) };
    with_plan(plan, |replay| unsafe { replay.bench(ulp).map(|text| hand_over(&text, report)) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ukSavePlan(plan: PlanId, folder: *const c_char) -> Status {
    with_plan(plan, |replay| {
        replay.save(OsStr::from_bytes(unsafe { c_str(folder, "the folder")? }.to_bytes()).as_ref())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ukReleaseText(text: *mut c_char) {
    if !text.is_null() {
        drop(unsafe { CString::from_raw(text) });
    }
}
