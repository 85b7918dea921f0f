//! What a capture in Python needs beyond the C library: the program's variables, and its lines.

use std::ffi::{c_char, c_void};

use serde_json::json;
use uberkernel_c::api::{PlanId, c_str, end_capture, hand_over};
use uberkernel_c::{
    Failure, Handle, Site, Status, Variables, guard, last_site, number_and_start, set_locator, with_plan,
};

/// Like `ukEndCapture`. `variables` is JSON, from `_variables.py`.
#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyEndCapture(queue: Handle, variables: *const c_char, plan: *mut PlanId) -> Status {
    guard(|| unsafe {
        let variables: Variables = serde_json::from_slice(c_str(variables, "the variables")?.to_bytes())
            .map_err(|error| Failure::invalid(error.to_string()))?;
        end_capture(queue, Some(&variables), plan)
    })
}

/// As JSON: `{"warnings", "buffers"}`.
#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyPlanFacts(plan: PlanId, text: *mut *mut c_char) -> Status {
    with_plan(plan, |replay| {
        let facts = json!({"warnings": replay.warnings(), "buffers": replay.storages().collect::<Vec<_>>()});
        unsafe { hand_over(&facts.to_string(), text) };
        Ok(())
    })
}

/// Writes the number of the buffer that a `cl_mem` is a part of, and its start in that. False if it is not known.
#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyFindBuffer(memory: Handle, number: *mut u64, start: *mut usize) -> bool {
    number_and_start(memory).map(|found| unsafe { (*number, *start) = found }).is_some()
}

/// `locate` gives a number for the calling thread's Python stack.
#[unsafe(no_mangle)]
unsafe extern "C" fn ukPySetLocator(locate: extern "C" fn() -> Site) {
    type ThreadState = Option<extern "C" fn() -> *mut c_void>;
    let found = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"PyGILState_GetThisThreadState".as_ptr()) };
    if let Some(thread_state) = unsafe { std::mem::transmute::<*mut c_void, ThreadState>(found) } {
        // A native library's own thread must not wait for the GIL, whose holder may be waiting for that thread.
        set_locator(move || if thread_state().is_null() { 0 } else { locate() });
    }
}

/// What the locator gave for the call that caused this thread's last failure, or 0.
#[unsafe(no_mangle)]
extern "C" fn ukPyLastSite() -> Site {
    last_site()
}
