//! What Python's `jit` needs of OpenCL: to record one call of a function, and to repeat it on other buffers and scalars.
//!
//! This file hands a thread's calls to the step that it has `open`, which can `undo` them. A `recorded` step knows the role of
//! each buffer, and becomes a `runner`, whose `lead` over the device is bounded. A run also sets the
//! `left_arguments` of kernels.

mod lead;
mod left_arguments;
mod open;
mod recorded;
mod runner;
mod undo;

use std::cell::RefCell;
use std::sync::Arc;

use opencl_sys::CL_INVALID_OPERATION;

use self::open::OpenStep;
pub use self::recorded::{Boundary, Recorded};
pub use self::runner::{Given, Runner};
use crate::objects::memory::Storage;
use crate::record::{Call, Describe};
use crate::{Failure, Handle, capture};

thread_local! {
    static OPEN: RefCell<Option<OpenStep>> = const { RefCell::new(None) };
}

/// `None` unless this thread is recording.
fn with_open<T>(work: impl FnOnce(&mut OpenStep) -> T) -> Option<T> {
    // The step is borrowed already if a destructor of the program's makes a call while we record another.
    OPEN.try_with(|open| open.try_borrow_mut().ok()?.as_mut().map(work)).ok().flatten()
}

fn take() -> Result<OpenStep, Failure> {
    OPEN.take().ok_or_else(|| Failure::new(CL_INVALID_OPERATION, "this thread is recording no step"))
}

/// Starts to record this thread's commands, on whichever queues. They run as usual.
pub fn begin(may_undo: bool) {
    OPEN.set(Some(OpenStep::new(may_undo)));
}

/// A pool has handed out this buffer, which is thus as good as new.
pub fn note_allocation(buffer: Handle) {
    with_open(|step| step.note_allocation(buffer));
}

/// Ends the recording, and fails if it cannot be replayed.
pub fn end(boundary: &Boundary) -> Result<Recorded, Failure> {
    Recorded::new(take()?, boundary)
}

/// Ends the recording. If asked, it puts back what the step has written, and says whether it could.
pub fn discard(undoes: bool) -> bool {
    take().is_ok_and(|step| undoes && step.undo.is_some_and(|undo| undo.restore().is_ok()))
}

pub(crate) fn before(call: &Call) {
    with_open(|step| step.save_for_undo(call));
}

/// Notes a call that the driver has accepted. `host_address` is that of a write's data, if it has no gaps.
pub(crate) fn after(call: &Call, describe: Describe, host_address: Option<usize>) {
    if with_open(|step| step.failure.is_none()) == Some(true) {
        let site = capture::locate();
        with_open(|step| step.failure = step.record(call, describe, host_address, site).err().map(|it| it.at(site)));
    }
}

/// A buffer has just been made with this data of the host's.
pub(crate) fn note_first_contents(storage: &Arc<Storage>, data: &[u8]) {
    with_open(|step| step.first_contents.insert(storage.number, (data.into(), data.as_ptr().addr())));
}
