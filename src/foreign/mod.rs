//! The engine for a program that has only OpenCL's raw handles. `bindings/c` is built on it; it is not part of the API.
//!
//! Wherever a function takes a [`Handle`], it must be of a live object of the stated kind, in the engine's context.

mod ahead;
pub mod exec;
mod headers;
mod kernels;
mod memory;
mod operations;
mod sources;

use std::ffi::c_void;

pub use ahead::{
    Busy, Moment, build_ahead, cache_folder, load_device_note, plan_if_built, prepare_uploads, register_transfers,
    share_builds, store_device_note, suits_compiled_loop, update_if_built,
};
pub use kernels::{
    Takes, has_hidden_effects, has_obstacle, has_required_group, kernel_of_program, launch, needs_own_program,
    on_own_program, parameter_count, sides,
};
pub use memory::{Memory, rebind, sampler};
pub use operations::Operations;
pub use sources::{BuiltSource, Usage};

pub use crate::device::Pixels;
use crate::device::{Cache, Event};
pub use crate::harness::verify_against;
pub use crate::work::ImageTransfer;
use crate::{Engine, Functions, Plan, Result};

/// Any OpenCL object.
pub type Handle = *mut c_void;

/// An engine on a program's own queue.
///
/// # Safety
/// `queue` is a live queue, which `functions` can work on.
pub unsafe fn engine(functions: &'static Functions, queue: Handle) -> Result<Engine> {
    // SAFETY: the caller's promise.
    unsafe { Engine::on_raw_queue(functions, queue) }
}

/// # Safety
/// Each is a live event.
unsafe fn events(engine: &Engine, handles: &[Handle]) -> Vec<Event> {
    // SAFETY: the caller's promise.
    handles.iter().map(|&event| unsafe { Event::retain(engine.heap().device().functions(), event) }).collect()
}

/// Makes all the engine's later commands wait for these events.
///
/// # Safety
/// Each of `waits` is a live event.
pub unsafe fn wait_for(engine: &Engine, waits: &[Handle]) -> Result<()> {
    // SAFETY: the caller's promise.
    engine.heap().session().queue().after(unsafe { events(engine, waits) }, |queue| queue.barrier())
}

/// Starts a run of one of the engine's plans after these events. The event of its end is the caller's to release.
///
/// # Safety
/// As for [`Plan::run`], and each of `waits` is a live event.
pub unsafe fn enqueue(engine: &Engine, plan: &mut Plan, waits: &[Handle], wants_event: bool) -> Result<Option<Handle>> {
    // SAFETY: the caller's promise.
    unsafe {
        plan.submit(events(engine, waits), wants_event, |queue| {
            let event = wants_event.then(|| queue.event()).transpose()?;
            // The program's own commands wait for none of our events.
            queue.hold_back_others()?;
            event.map(|event| queue.flush().map(|()| event.into_raw())).transpose()
        })
    }
}

/// How many of a plan's launches are of one task.
pub fn solo_launches(plan: &Plan) -> usize {
    plan.solo_launches()
}

/// Keeps a note in the disk cache, for any process that later has the same `subject`.
pub fn store_note(subject: &[u8; 32], note: Vec<u8>) {
    if let Some(cache) = Cache::from_environment() {
        cache.store_note((*subject).into(), note);
    }
}

/// What [`store_note`] kept, if it is still there.
pub fn load_note(subject: &[u8; 32]) -> Option<Vec<u8>> {
    Cache::from_environment()?.load_note((*subject).into())
}
