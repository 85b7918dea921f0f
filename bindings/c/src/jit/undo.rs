//! Copies of the buffers that a step overwrites, so that a step that fails because it is being watched can start again.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use uberkernel::foreign::Usage;

use crate::driver::{Held, Kind, check, function, wait_list};
use crate::objects::memory::Storage;
use crate::record::Call;
use crate::{Failure, Handle, objects};

const MAX_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Undo {
    /// By the number of a storage: itself, a reference to it, and its copy.
    saved: FxHashMap<u64, (Arc<Storage>, Held, Held)>,
    bytes: usize,
    queue: Option<Held>,
}

impl Undo {
    /// Call it before the driver sees the call. `None` if the call cannot be undone.
    pub fn save(&mut self, call: &Call, is_new: impl Fn(&Storage) -> bool) -> Option<()> {
        objects::all().queues.get(call.queue)?;
        // SAFETY: the program holds the queue.
        let queue = self.queue.get_or_insert(unsafe { Held::retain(Kind::Queue, call.queue) }.ok()?).handle();
        (queue == call.queue && !call.has_unknown_uses()).then_some(())?;
        for (storage, how) in call.uses() {
            if is_new(&storage) || self.saved.contains_key(&storage.number) || how.usage() == Usage::Reads {
                continue;
            }
            self.bytes += storage.bytes;
            (!storage.is_image && self.bytes <= MAX_BYTES).then_some(())?;
            // SAFETY: the program holds what it uses in a call, and the driver checks the events.
            unsafe {
                let (original, spare) = (
                    Held::retain(Kind::Memory, storage.handle as Handle).ok()?,
                    Held::buffer(queue, storage.bytes).ok()?,
                );
                copy(queue, [&original, &spare], storage.bytes, call.waits).ok()?;
                self.saved.insert(storage.number, (storage, original, spare));
            }
        }
        Some(())
    }

    pub fn restore(self) -> Result<(), Failure> {
        let Some(queue) = &self.queue else { return Ok(()) };
        // SAFETY: we hold the queue and the buffers.
        self.saved.values().try_for_each(|(storage, original, spare)| unsafe {
            barrier(queue.handle())?;
            copy(queue.handle(), [spare, original], storage.bytes, &[])
        })
    }
}

/// All later commands follow it, on an out-of-order queue too.
unsafe fn copy(queue: Handle, [from, to]: [&Held; 2], bytes: usize, waits: &[Handle]) -> Result<(), Failure> {
    let (copy, (count, waits)) = (function!(clEnqueueCopyBuffer)?, wait_list(waits));
    // SAFETY: the caller has a live queue.
    unsafe {
        check("clEnqueueCopyBuffer", copy(queue, from.handle(), to.handle(), 0, 0, bytes, count, waits, null_mut()))?;
        barrier(queue)
    }
}

unsafe fn barrier(queue: Handle) -> Result<(), Failure> {
    // SAFETY: the caller has a live queue.
    check("clEnqueueBarrierWithWaitList", unsafe {
        function!(clEnqueueBarrierWithWaitList)?(queue, 0, null(), null_mut())
    })
}
