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
        Ok(bytemuck::cast_slice(&self.lease.bytes()[self.place_of::<T>(index)?]))
    }

    pub(super) fn zero(&mut self) {
        self.pieces.iter().for_each(|(place, _)| self.lease.bytes_mut()[place.clone()].fill(0));
    }

    pub(super) fn get_mut<T: Element>(&mut self, index: usize) -> Result<&mut [T]> {
        let place = self.place_of::<T>(index)?;
        Ok(bytemuck::cast_slice_mut(&mut self.lease.bytes_mut()[place]))
    }

    /// Where a buffer's bytes are, if they can be taken as such values.
    fn place_of<T: Element>(&self, index: usize) -> Result<Range<usize>, Mistake> {
        let (place, own) = self.pieces.get(index).ok_or(Mistake::NoSuchRead { index, count: self.pieces.len() })?;
        let suits = own.is_none_or(|own| own.transfers_as(T::TYPE))
            && bytemuck::try_cast_slice::<u8, T>(&self.lease.bytes()[place.clone()]).is_ok();
        suits.then(|| place.clone()).ok_or(Mistake::ReadType { index, wanted: T::TYPE })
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
