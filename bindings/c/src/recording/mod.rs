//! Enqueued calls as commands, for the captures and the trace that are under way. Outside those, a call is only passed on.

pub mod capture;
mod command;
pub mod host;
pub mod refusals;
mod seen;
mod trace;

use std::sync::Arc;

use uberkernel::ocl::ffi::{CL_EVENT_COMMAND_QUEUE, CL_SUCCESS};

pub use command::{Argument, Bytes, Command, Launch, Log, Origin, Range, Rect};
use seen::Seen;

use crate::doors::driver;
use crate::failure::observe;
use crate::objects::memory::Storage;
use crate::objects::{self};
use crate::{Failure, Handle, Key, Status, list};

/// Why a command cannot be replayed, and what to do about it.
pub type Refusal = &'static str;

/// What an enqueue returns: a status, or a mapped pointer.
pub trait Outcome: Copy {
    fn is_success(self) -> bool;
}

impl Outcome for Status {
    fn is_success(self) -> bool {
        self == CL_SUCCESS
    }
}

impl Outcome for Handle {
    fn is_success(self) -> bool {
        !self.is_null()
    }
}

/// What all calls of `clEnqueue` functions have in common. The driver has not checked any of it yet.
pub struct Call<'a> {
    name: &'static str,
    queue: Handle,
    waits: &'a [Handle],
    done: *mut Handle,
    blocks: bool,
    kernel: Option<Handle>,
    memories: &'a [Handle],
}

impl<'a> Call<'a> {
    /// # Safety
    /// The pointers are those of a call, and the result does not outlive it.
    #[inline(always)]
    pub unsafe fn new(name: &'static str, queue: Handle, count: u32, waits: *const Handle, done: *mut Handle) -> Self {
        // SAFETY: the caller's promise.
        Self { name, queue, waits: unsafe { list(waits, count) }, done, blocks: false, kernel: None, memories: &[] }
    }

    #[inline(always)]
    pub fn of_kernel(self, kernel: Handle) -> Self {
        Self { kernel: Some(kernel), ..self }
    }

    #[inline(always)]
    pub fn on(self, memories: &'a [Handle]) -> Self {
        Self { memories, ..self }
    }

    #[inline(always)]
    pub fn blocking(self, blocks: u32) -> Self {
        Self { blocks: blocks != 0, ..self }
    }

    /// Makes the call. Only once the driver has accepted it may `describe` be asked to read its pointers.
    #[inline(always)]
    pub fn run<T: Outcome>(
        self,
        forward: impl FnOnce() -> T,
        describe: impl Fn(&Seen) -> Result<Command, Refusal>,
    ) -> T {
        if !capture::is_any_open() && !trace::is_on() {
            return forward();
        }
        observe(|| trace::before(&self));
        let outcome = forward();
        if outcome.is_success() {
            observe(|| {
                capture::after(&self, &describe);
                trace::after(&self, &describe);
            });
        }
        outcome
    }

    #[inline(always)]
    pub fn refuse<T: Outcome>(self, forward: impl FnOnce() -> T, refusal: Refusal) -> T {
        self.run(forward, |_| Err(refusal))
    }

    /// The buffers and images that it names, with what they lie over.
    fn storages(&self) -> Vec<Arc<Storage>> {
        let objects = objects::all();
        let arguments = self.kernel.and_then(|kernel| objects.kernels.get(kernel)).map(|kernel| kernel.memories());
        let handles = arguments.into_iter().flatten().chain(self.memories.iter().copied());
        let known = handles.filter_map(|handle| objects.memories.get(handle));
        known.flat_map(|reference| reference.0.storage.with_base()).cloned().collect()
    }

    fn check_waits(&self) -> Result<(), Refusal> {
        // SAFETY: the driver has accepted the events.
        let queue_of = |&event: &Handle| unsafe { driver::ask::<Key>("clGetEventInfo", event, CL_EVENT_COMMAND_QUEUE) };
        match self.waits.iter().map(queue_of).find(|&queue| queue != Some(self.queue as Key)) {
            None => Ok(()),
            Some(Some(0)) => Err(refusals::USER_EVENT),
            Some(_) => Err(refusals::OTHER_QUEUE),
        }
    }

    /// The event that the program has been given for it.
    fn event(&self) -> Option<Key> {
        // SAFETY: the driver has written it.
        unsafe { self.done.as_ref() }.map(|&event| event as Key)
    }

    fn failure(&self, refusal: Refusal) -> Failure {
        Failure::not_replayable(self.name, refusal)
    }
}

/// `read` copies the host's data with which a buffer or an image has just been made.
pub fn note_first_contents(storage: &Arc<Storage>, read: impl FnOnce() -> Result<Bytes, Refusal>) {
    if storage.starts_with_host_data() && capture::is_any_open() {
        capture::note_first_contents(storage, read());
    }
}

pub fn after_finish_of(queue: Handle) {
    if trace::is_on() {
        observe(|| trace::after_finish_of(queue));
    }
}

pub fn after_wait_for(events: &[Handle]) {
    if trace::is_on() {
        observe(|| trace::after_wait_for(events));
    }
}

/// No one can end a capture or a run on a queue that the program has let go of.
pub fn before_release_of(queue: Handle) {
    observe(|| {
        if objects::all().is_last_reference_to_queue(queue) {
            drop(capture::take(queue));
            trace::forget(queue);
        }
    });
}
