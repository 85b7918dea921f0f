//! The results of packed reads.

use std::fmt;
use std::ops::Range;

use crate::device::{Event, Ledger};
use crate::engine::memory::{Element, Lease};
use crate::error::{Mistake, Result};
use crate::source::ScalarType;

/// The values that [`Engine::read_many`](crate::Engine::read_many) read, still in the memory that they arrived in.
pub struct Packed {
    pub(super) lease: Lease,
    pub(super) pieces: Vec<(Range<usize>, Option<ScalarType>)>,
}

impl Packed {
    /// The bytes of the buffer at this place in the list that was read.
    pub fn bytes(&self, index: usize) -> Option<&[u8]> {
        self.pieces.get(index).map(|(range, _)| &self.lease.bytes()[range.clone()])
    }

    /// The values of the buffer at this place in the list that was read.
    pub fn get<T: Element>(&self, index: usize) -> Result<&[T]> {
        let bytes = self.bytes(index).ok_or(Mistake::NoSuchRead { index, count: self.pieces.len() })?;
        let is_its_type = self.pieces[index].1.is_none_or(|own| own.transfers_as(T::TYPE));
        let values = bytemuck::try_cast_slice(bytes).ok().filter(|_| is_its_type);
        Ok(values.ok_or(Mistake::ReadType { index, wanted: T::TYPE })?)
    }
}

impl fmt::Debug for Packed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Packed").field("buffers", &self.pieces.len()).finish_non_exhaustive()
    }
}

/// A read that [`Engine::enqueue_read_many`](crate::Engine::enqueue_read_many) has started.
#[derive(Debug)]
pub struct PendingRead {
    pub(super) packed: Packed,
    pub(super) done: Event,
    pub(super) ledger: Ledger,
}

impl PendingRead {
    /// Completes when the values have arrived.
    pub fn event(&self) -> ocl::Event {
        self.done.clone().into_ocl()
    }

    /// Waits for the values.
    pub fn wait(self) -> Result<Packed> {
        self.ledger.after_wait(self.done.wait())?;
        Ok(self.packed)
    }
}
