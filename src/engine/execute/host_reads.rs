//! The host's reads within a run: of a flag, or of a scalar for a solo launch.

use crate::device::Mem;
use crate::engine::record::Recording;
use crate::engine::session::QueueAccess;
use crate::error::{Invariant, Result};
use crate::work::{Forbidden, Span};

/// The bytes of one element, and then zeros, once all that is in the queue has run.
pub(crate) fn read_element(access: &mut dyn QueueAccess, recording: &Recording, span: Span) -> Result<[u8; 8]> {
    let memory = &recording.memories()[span.resource];
    let from = (memory.root(), recording.work().address(span).1);
    if !memory.forbidden().contains(Forbidden::HOST_READS) {
        return read_now(access, from, span.bytes);
    }
    let copy = recording.heap().or_internal("a batch with no task reads an element")?.device().buffer(span.bytes)?;
    access.queue().copy(from, (&copy, 0), span.bytes)?;
    read_now(access, (&copy, 0), span.bytes)
}

pub(crate) fn is_zero(access: &mut dyn QueueAccess, recording: &Recording, flag: Span) -> Result<bool> {
    Ok(read_element(access, recording, flag)? == [0; 8])
}

/// At most eight bytes.
pub(super) fn read_now(access: &mut dyn QueueAccess, (from, start): (&Mem, u64), bytes: u64) -> Result<[u8; 8]> {
    let mut element = [0; 8];
    // SAFETY: the call waits for the copy.
    unsafe { access.queue().read(from, start, &raw mut element[..bytes as usize])? };
    access.wait().map(|()| element)
}
