//! The steps of `jit`. Python owns each `Step`, and frees it once no thread uses it.

use std::ffi::c_char;
use std::ptr::null_mut;

use uberkernel_c::api::{c_str, hand_over};
use uberkernel_c::jit::{self, Boundary, Given, Runner};
use uberkernel_c::{Failure, Handle, Status, guard};

/// One recorded call.
pub struct Step(Runner);

#[unsafe(no_mangle)]
extern "C" fn ukPyBeginStep(may_undo: bool) {
    jit::begin(may_undo);
}

#[unsafe(no_mangle)]
extern "C" fn ukPyNoteAllocation(buffer: usize) {
    jit::note_allocation(buffer as Handle);
}

/// True if it was asked to undo the step's writes, and could.
#[unsafe(no_mangle)]
extern "C" fn ukPyDiscardStep(undoes: bool) -> bool {
    jit::discard(undoes)
}

/// `boundary` and `facts` are JSON.
#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyEndStep(boundary: *const c_char, step: *mut *mut Step, facts: *mut *mut c_char) -> Status {
    guard(|| unsafe {
        let boundary: Boundary = serde_json::from_slice(c_str(boundary, "the boundary")?.to_bytes())
            .map_err(|error| Failure::invalid(error.to_string()))?;
        let recorded = jit::end(&boundary)?;
        hand_over(&recorded.facts().to_string(), facts);
        *step = Box::into_raw(Box::new(Step(Runner::new(recorded))));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyReleaseStep(step: *mut Step) {
    drop(unsafe { Box::from_raw(step) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyPrepareStep(step: &Step) -> Status {
    guard(|| unsafe { step.0.prepare() })
}

#[unsafe(no_mangle)]
extern "C" fn ukPyBuildStep(step: &Step) -> Status {
    guard(|| step.0.build())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ukPySetChangingScalars(step: &Step, count: usize, numbers: *const usize) {
    step.0.set_changing(unsafe { std::slice::from_raw_parts(numbers, count) });
}

#[unsafe(no_mangle)]
extern "C" fn ukPyStepIsReady(step: &Step) -> bool {
    step.0.is_ready()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyStepFits(step: &Step, count: usize, buffers: *const usize) -> bool {
    step.0.recorded().fits(unsafe { std::slice::from_raw_parts(buffers.cast(), count) })
}

/// Returns the event of the run's end, 0 if the step does not fit, or a negative status.
///
/// Each argument costs Python time, so `words` holds the buffers, then the addresses of `host_arrays` arrays, then `waits` events.
#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyRunStep(
    step: &Step,
    words: *const usize,
    buffers: usize,
    host_arrays: usize,
    waits: usize,
    scalars: *const c_char,
    scalar_bytes: usize,
) -> isize {
    let mut end = null_mut();
    let status = guard(|| unsafe {
        let waits = std::slice::from_raw_parts(words.add(buffers + host_arrays).cast(), waits);
        let given =
            Given { buffers: words.cast(), scalars: scalars.cast(), host_arrays: words.add(buffers).cast(), waits };
        step.0.run(given, scalar_bytes).map(|event| end = event.unwrap_or(null_mut()))
    });
    if status == 0 { end as isize } else { status as isize }
}

#[unsafe(no_mangle)]
extern "C" fn ukPyStepBytes(step: &Step) -> usize {
    step.0.bytes()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyExplainStep(step: &Step, text: *mut *mut c_char) -> Status {
    guard(|| {
        unsafe { hand_over(&step.0.explain(), text) };
        Ok(())
    })
}
