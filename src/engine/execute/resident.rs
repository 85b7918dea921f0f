//! A plan's table on the device, of which only what changed is uploaded, and its counters.

use std::sync::Mutex;

use super::dirty::Dirty;
use crate::device::{Mem, Queue};
use crate::engine::memory::Heap;
use crate::engine::session::lock;
use crate::error::Result;

const MAX_SPARE_BUFFERS: usize = 8;
const MAX_SPARE_BYTES: u64 = 16 << 20;

struct SizedBuffer {
    mem: Mem,
    bytes: u64,
}

/// The buffers of dropped plans.
#[derive(Default)]
pub(crate) struct SpareBuffers(Mutex<Vec<SizedBuffer>>);

impl SpareBuffers {
    fn take(&self, heap: &Heap, needed: u64) -> Result<SizedBuffer> {
        let bytes = if needed > MAX_SPARE_BYTES { needed } else { needed.next_power_of_two().max(4096) };
        let spare = lock(&self.0).extract_if(.., |spare| spare.bytes == bytes).next();
        spare.map_or_else(|| Ok(SizedBuffer { mem: heap.device().buffer(bytes)?, bytes }), Ok)
    }
}

#[derive(Default)]
pub(crate) struct Resident {
    buffer: Option<SizedBuffer>,
    pub dirty: Dirty,
    counters: Option<SizedBuffer>,
    /// Whole runs of this schedule are all that has touched the counters since they were zeros.
    pub are_counters_valid: bool,
}

impl Resident {
    pub fn counters(&self) -> Option<&Mem> {
        self.counters.as_ref().map(|buffer| &buffer.mem)
    }

    pub fn table(&self) -> Option<&Mem> {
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

    /// Only a new schedule takes a command.
    pub fn prepare_counters(
        &mut self,
        heap: &Heap,
        spares: &SpareBuffers,
        queue: &mut Queue,
        bytes: u64,
    ) -> Result<()> {
        if self.are_counters_valid || bytes == 0 {
            return Ok(());
        }
        let buffer = match &mut self.counters {
            Some(buffer) if buffer.bytes >= bytes => buffer,
            too_small => too_small.insert(spares.take(heap, bytes)?),
        };
        queue.zero(&buffer.mem, 0, bytes)?;
        self.are_counters_valid = true;
        Ok(())
    }

    /// Leaves its buffers to later plans.
    pub fn retire(&mut self, spares: &SpareBuffers) {
        let mut spares = lock(&spares.0);
        let own = [self.buffer.take(), self.counters.take()].into_iter().flatten();
        spares.extend(own.filter(|buffer| buffer.bytes <= MAX_SPARE_BYTES));
        while spares.len() > MAX_SPARE_BUFFERS {
            spares.remove(0);
        }
    }
}
