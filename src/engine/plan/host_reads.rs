//! The host's reads within a run: of a flag, or of a scalar for a solo launch.

use crate::device::{Mem, Queue};
use crate::engine::record::Recording;
use crate::error::{Invariant, Result};
use crate::work::{Forbidden, Span};

/// The bytes of one element, and then zeros, once all that is in the queue has run.
pub(crate) fn read_element(queue: &mut Queue, recording: &Recording, span: Span) -> Result<[u8; 8]> {
    let memory = &recording.memories()[span.resource];
    let from = (memory.root(), recording.work().address(span).1);
    if !memory.forbidden().contains(Forbidden::HOST_READS) {
        return read_now(queue, from, span.bytes);
    }
    let copy = recording.heap().or_internal("a batch with no task reads an element")?.device().buffer(span.bytes)?;
    queue.copy(from, (&copy, 0), span.bytes)?;
    read_now(queue, (&copy, 0), span.bytes)
}

pub(crate) fn is_zero(queue: &mut Queue, recording: &Recording, flag: Span) -> Result<bool> {
    Ok(read_element(queue, recording, flag)? == [0; 8])
}

/// At most eight bytes.
pub(super) fn read_now(queue: &mut Queue, (from, start): (&Mem, u64), bytes: u64) -> Result<[u8; 8]> {
    let mut element = [0; 8];
    // SAFETY: the call waits for the copy.
    unsafe { queue.read(from, start, &raw mut element[..bytes as usize])? };
    queue.finish().map(|()| element)
}
