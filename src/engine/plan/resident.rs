//! A plan's table on the device, of which only what changed is uploaded.

use std::sync::Mutex;

use super::dirty::Dirty;
use crate::device::{Mem, Queue};
use crate::engine::memory::Heap;
use crate::engine::session::lock;
use crate::error::Result;

const MAX_SPARE_BUFFERS: usize = 8;
const MAX_SPARE_BYTES: u64 = 16 << 20;

struct TableBuffer {
    mem: Mem,
    bytes: u64,
}

/// The table buffers of dropped plans.
#[derive(Default)]
pub(super) struct SpareBuffers(Mutex<Vec<TableBuffer>>);

impl SpareBuffers {
    fn take(&self, heap: &Heap, needed: u64) -> Result<TableBuffer> {
        let bytes = if needed > MAX_SPARE_BYTES { needed } else { needed.next_power_of_two().max(4096) };
        let spare = lock(&self.0).extract_if(.., |spare| spare.bytes == bytes).next();
        spare.map_or_else(|| Ok(TableBuffer { mem: heap.device().buffer(bytes)?, bytes }), Ok)
    }
}

#[derive(Default)]
pub(super) struct Resident {
    buffer: Option<TableBuffer>,
    pub dirty: Dirty,
}

impl Resident {
    pub fn mem(&self) -> Option<&Mem> {
        self.buffer.as_ref().map(|buffer| &buffer.mem)
    }

    /// The upload follows earlier runs in the queue, so it is safe while they are in flight.
    pub fn upload(&mut self, heap: &Heap, spares: &SpareBuffers, queue: &mut Queue, words: &[u32]) -> Result<()> {
        if self.dirty.is_empty() || words.is_empty() {
            return Ok(());
        }
        let needed = size_of_val(words) as u64;
        let buffer = match &mut self.buffer {
            Some(buffer) if buffer.bytes >= needed => buffer,
            too_small => {
                self.dirty.mark(0..words.len());
                too_small.insert(spares.take(heap, needed)?)
            }
        };
        for piece in self.dirty.pieces(words.len()) {
            heap.upload(queue, (&buffer.mem, 4 * piece.start as u64), bytemuck::cast_slice(&words[piece.clone()]))?;
        }
        self.dirty.clear();
        Ok(())
    }

    /// Leaves its buffer to later plans.
    pub fn retire(&mut self, spares: &SpareBuffers) {
        let mut spares = lock(&spares.0);
        spares.extend(self.buffer.take().filter(|buffer| buffer.bytes <= MAX_SPARE_BYTES));
        if spares.len() > MAX_SPARE_BUFFERS {
            spares.remove(0);
        }
    }
}
