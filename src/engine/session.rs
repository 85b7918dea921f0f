//! The device, its queue and its pools, which live as long as any buffer, module or plan does.

use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, MutexGuard};

use super::heap::Heap;
use super::region::ExportIndex;
use super::staging::Staging;
use super::{Memory, View, lock};
use crate::Result;
use crate::device::{Device, Mem, Queue};
use crate::stitch::Table;

/// Locks are taken in the order of the fields, so no buffer may be dropped while the queue is held.
pub(crate) struct Session {
    pub(super) heap: Mutex<Heap>,
    queue: Mutex<Queue>,
    pub(super) staging: Mutex<Staging>,
    /// The table buffers of dropped plans, with their sizes.
    pub(super) spare_buffers: Mutex<Vec<(Mem, u64)>>,
    /// The host's copy of the last table that was dropped. Fresh pages would cost more than planning does.
    pub(super) spare_table: Mutex<Table>,
    pub(super) exported: Mutex<ExportIndex>,
    /// How many buffers have ever been the source of a constant arena.
    pub(super) watched_buffers: AtomicU64,
    pub device: Device,
}

impl Session {
    pub(super) fn new(device: Device, queue: Queue) -> Result<Self> {
        Ok(Self {
            heap: Mutex::default(),
            queue: Mutex::new(queue),
            staging: Mutex::new(Staging::new(device.queue(true)?)),
            spare_buffers: Mutex::default(),
            spare_table: Mutex::default(),
            exported: Mutex::default(),
            watched_buffers: AtomicU64::new(0),
            device,
        })
    }

    pub fn queue(&self) -> MutexGuard<'_, Queue> {
        lock(&self.queue)
    }

    pub fn finish(&self) -> Result<()> {
        let wait = self.queue().completion();
        wait()
    }
}

impl Session {
    /// Waits for the copy, so `bytes` is never used after the call.
    fn copy_now(&self, command: impl FnOnce(&mut Queue) -> Result<()>) -> Result<()> {
        let mut queue = self.queue();
        command(&mut queue)?;
        let wait = queue.completion();
        drop(queue);
        wait()
    }

    pub(crate) fn read(&self, view: &View, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: `copy_now` waits, and an image's view has the image's size.
        self.copy_now(|queue| unsafe {
            match &view.memory {
                _ if bytes.is_empty() => Ok(()),
                Memory::Image(image) => queue.read_image(&image.mem, &image.shape, bytes),
                memory => queue.read(memory.root(), view.address(), bytes),
            }
        })
    }

    pub(crate) fn write(&self, view: &View, bytes: &[u8]) -> Result<()> {
        // SAFETY: as in `read`.
        self.copy_now(|queue| unsafe {
            view.memory.note_write();
            match &view.memory {
                _ if bytes.is_empty() => Ok(()),
                Memory::Image(image) => queue.write_image(&image.mem, &image.shape, bytes),
                memory => queue.write(memory.root(), view.address(), bytes),
            }
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Some runtimes crash at exit when work is still in flight.
        let _ = self.finish();
    }
}
