//! Makes the profile of a run's event span the whole run, and not only its last launch.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use opencl_sys::{
    CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_SUBMIT,
};

use crate::driver::Held;
use crate::objects::Table;
use crate::{Handle, lock};

/// By the event of a run's end, for as long as the program holds that, a marker from just before the run.
static STARTS: Mutex<Table<Arc<Held>>> = Mutex::new(Table::new());
static EVENTS: AtomicUsize = AtomicUsize::new(0);

pub(super) fn add(end: Handle, start: Held) {
    lock(&STARTS).add(end, Arc::new(start));
    EVENTS.fetch_add(1, Ordering::Relaxed);
}

#[inline(always)]
pub fn has_events() -> bool {
    EVENTS.load(Ordering::Relaxed) > 0
}

/// Adds to an event's references.
pub fn count(event: Handle, change: i32) {
    let start = lock(&STARTS).count(event, change);
    EVENTS.fetch_sub(start.is_some().into(), Ordering::Relaxed);
}

/// The event to ask in place of this one, and the question.
pub fn substitute(event: Handle, name: u32) -> Option<(Arc<Held>, u32)> {
    let name = match name {
        CL_PROFILING_COMMAND_QUEUED | CL_PROFILING_COMMAND_SUBMIT => name,
        CL_PROFILING_COMMAND_START => CL_PROFILING_COMMAND_END,
        _ => return None,
    };
    Some((lock(&STARTS).get(event)?.clone(), name))
}
