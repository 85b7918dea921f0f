//! A call of a `clEnqueue` function, as the program made it.

use std::sync::Arc;

use opencl_sys::CL_EVENT_COMMAND_QUEUE;
use uberkernel::foreign::Usage;

use super::Refusal;
use crate::driver::{self, function};
use crate::objects::kernels::{Function, Given};
use crate::objects::memory::Storage;
use crate::{Failure, Handle, Key, list, objects};

/// What all such calls have in common. The driver has not checked any of it yet.
pub struct Call<'a> {
    pub name: &'static str,
    pub queue: Handle,
    pub waits: &'a [Handle],
    /// Its count is 0 just if its pointer is null.
    pub has_valid_wait_list: bool,
    done: *mut Handle,
    pub blocks: bool,
    pub kernel: Option<Handle>,
    from: Option<Handle>,
    to: Option<Handle>,
    names_its_memory: bool,
}

/// How a call uses a buffer or an image.
#[derive(Clone)]
pub enum Use {
    Transfer(Usage),
    /// As this argument of a kernel.
    Argument(Arc<Function>, usize),
}

impl Use {
    pub fn usage(&self) -> Usage {
        match self {
            Self::Transfer(usage) => *usage,
            Self::Argument(function, position) => function.usage(*position),
        }
    }
}

impl<'a> Call<'a> {
    /// # Safety
    /// The pointers are those of a call, and the result does not outlive it.
    #[inline(always)]
    pub unsafe fn new(name: &'static str, queue: Handle, count: u32, waits: *const Handle, done: *mut Handle) -> Self {
        let has_valid_wait_list = (count == 0) == waits.is_null();
        // SAFETY: the caller's promise.
        let waits = unsafe { list(waits, count) };
        Self {
            name,
            queue,
            waits,
            has_valid_wait_list,
            done,
            blocks: false,
            kernel: None,
            from: None,
            to: None,
            names_its_memory: true,
        }
    }

    #[inline(always)]
    pub fn of_kernel(self, kernel: Handle) -> Self {
        Self { kernel: Some(kernel), ..self }
    }

    #[inline(always)]
    pub fn reading(self, memory: Handle) -> Self {
        Self { from: Some(memory), ..self }
    }

    #[inline(always)]
    pub fn writing(self, memory: Handle) -> Self {
        Self { to: Some(memory), ..self }
    }

    #[inline(always)]
    pub fn on_unknown_memory(self) -> Self {
        Self { names_its_memory: false, ..self }
    }

    #[inline(always)]
    pub fn blocking(self, blocks: u32) -> Self {
        Self { blocks: blocks != 0, ..self }
    }

    /// The buffers and images that it names, with what they lie over.
    pub fn uses(&self) -> Vec<(Arc<Storage>, Use)> {
        let objects = objects::all();
        let mut uses = Vec::new();
        let mut add = |handle: Handle, how: Use| {
            let storages = objects.memories.get(handle).into_iter().flat_map(|memory| memory.storage.with_base());
            uses.extend(storages.map(|storage| (storage.clone(), how.clone())));
        };
        for (memory, usage) in [(self.from, Usage::Reads), (self.to, Usage::Writes)] {
            memory.into_iter().for_each(|memory| add(memory, Use::Transfer(usage)));
        }
        if let Some(kernel) = self.kernel.and_then(|kernel| objects.kernels.get(kernel)) {
            for (position, given) in kernel.arguments.iter().enumerate() {
                if let Given::Memory { handle, .. } = *given {
                    add(handle as Handle, Use::Argument(kernel.function.clone(), position));
                }
            }
        }
        uses
    }

    /// Whether it reads or maps device memory for the host.
    pub fn reads_for_host(&self) -> bool {
        self.from.is_some() && self.to.is_none()
    }

    /// Whether it may reach memory that [`Self::uses`] does not list.
    pub fn has_unknown_uses(&self) -> bool {
        let objects = objects::all();
        let is_plain = |kernel| {
            objects.kernels.get(kernel).is_some_and(|kernel| {
                !kernel.has_execution_info && !kernel.arguments.iter().any(|given| matches!(given, Given::Pointer))
            })
        };
        !self.names_its_memory || !self.kernel.is_none_or(is_plain)
    }

    /// Each event that it waits for, with its queue, which is `None` for a user event.
    ///
    /// # Safety
    /// The events are alive.
    pub unsafe fn awaited(&self) -> impl Iterator<Item = (Handle, Option<Key>)> {
        // SAFETY: the caller's promise.
        let queue_of = |event| unsafe { driver::ask::<Key>(function!(clGetEventInfo), event, CL_EVENT_COMMAND_QUEUE) };
        self.waits.iter().map(move |&event| (event, queue_of(event).filter(|&queue| queue != 0)))
    }

    /// The event that the program has been given for it.
    ///
    /// # Safety
    /// The driver has accepted the call.
    pub unsafe fn event(&self) -> Option<Key> {
        // SAFETY: the caller's promise.
        unsafe { self.done.as_ref() }.map(|&event| event as Key)
    }

    pub fn wants_event(&self) -> bool {
        !self.done.is_null()
    }

    /// # Safety
    /// It [wants one](Self::wants_event), and the driver is not given the call.
    pub unsafe fn give_event(&self, event: Handle) {
        // SAFETY: the caller's promise.
        unsafe { *self.done = event };
    }

    pub fn failure(&self, refusal: Refusal) -> Failure {
        Failure::not_replayable(self.name, refusal)
    }
}
