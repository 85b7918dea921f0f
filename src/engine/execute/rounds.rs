//! How many rounds all the loops of a run made together, read without a wait.

use crate::device::{Event, Mem, Queue};
use crate::engine::memory::{Heap, Lease};
use crate::error::Result;
use crate::stitch::ROUNDS_BYTES;

#[derive(Default)]
pub(crate) struct Rounds {
    by_host: u64,
    /// A copy of each loop's counter, with its length and the end of its transfer.
    by_device: Option<(Lease, usize, Event)>,
}

impl Rounds {
    /// For the run that is last in the queue, whose loops the host has counted as far as it ran them.
    pub(super) fn read(heap: &Heap, queue: &mut Queue, by_host: &[u64], counters: &Mem) -> Result<Self> {
        let bytes = ROUNDS_BYTES as usize * by_host.len();
        let mut lease = heap.lease(bytes)?;
        queue.want_event();
        // SAFETY: the lease keeps the block until the read has ended.
        let end = lease.transfer(queue, |queue, block| unsafe { queue.read(counters, 0, block.part(0, bytes)) })?;
        queue.flush().map(|()| Self { by_host: by_host.iter().sum(), by_device: Some((lease, bytes, end)) })
    }

    pub fn have_come(&self) -> bool {
        self.by_device.as_ref().is_none_or(|(.., end)| end.has_ended())
    }

    /// Once they have come.
    pub fn total(&self) -> u64 {
        let counts =
            self.by_device.iter().flat_map(|(lease, bytes, _)| lease.bytes()[..*bytes].chunks(ROUNDS_BYTES as usize));
        counts.map(bytemuck::pod_read_unaligned).fold(self.by_host, u64::saturating_add)
    }
}
