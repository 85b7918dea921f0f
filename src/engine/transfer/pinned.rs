//! Packed transfers that are laid out once, and whose host memory the caller uses in place.

use std::fmt;
use std::sync::Arc;

use super::copies::{Transfer, Transfers};
use super::packed::Packed;
use super::packing::Direction;
use crate::device::Event;
use crate::engine::memory::{Element, Heap, Region};
use crate::error::Result;

/// A packed write or read of a fixed list of buffers, with host memory of its own that the device copies fastest.
///
/// It comes from [`Engine::pinned_write`](crate::Engine::pinned_write) or
/// [`Engine::pinned_read`](crate::Engine::pinned_read), starts as zeros, and can be made any number of times.
///
/// ```
/// let engine = uberkernel::Engine::new()?;
/// let (a, b) = (engine.buffer::<f32>(2)?, engine.buffer::<i32>(1)?);
/// let (mut up, mut down) = (engine.pinned_write([&a])?, engine.pinned_read([&b])?);
/// for frame in 0..3 {
///     up.get_mut(0)?.fill(frame as f32);
///     up.start()?;
///     // A plan would start here.
///     down.start()?;
///     assert_eq!(down.wait()?.get::<i32>(0)?, [0]);
/// }
/// assert_eq!(a.read()?, [2.0, 2.0]);
/// # Ok::<(), uberkernel::Error>(())
/// ```
pub struct Pinned {
    transfer: Transfer,
    /// The end of the last copy, until it has been waited for.
    in_flight: Option<Event>,
    heap: Arc<Heap>,
}

impl Pinned {
    pub(crate) fn new(
        transfers: &Transfers<'_>,
        regions: impl Iterator<Item = Region>,
        direction: Direction,
    ) -> Result<Self> {
        let mut transfer = transfers.of_regions(regions, direction)?;
        transfer.block.zero();
        Ok(Self { transfer, in_flight: None, heap: transfers.planner.heap().clone() })
    }

    /// Starts the copy after everything that the engine has enqueued, and returns at once.
    pub fn start(&mut self) -> Result<()> {
        self.submit(&[]).map(drop)
    }

    /// Like [`Self::start`], and the copy also waits for these events. It gives the event of its end.
    pub fn enqueue_after(&mut self, wait: &[ocl::Event]) -> Result<ocl::Event> {
        self.submit(wait).map(|done| done.clone().into_ocl())
    }

    /// Waits for the last copy, and gives the host's values.
    pub fn wait(&mut self) -> Result<&Packed> {
        if let Some(done) = &self.in_flight {
            let ledger = self.heap.session().queue().ledger().clone();
            ledger.after_wait(done.wait())?;
            self.in_flight = None;
        }
        Ok(&self.transfer.block)
    }

    /// Waits for the last copy, and gives the host's values of the buffer at this place in the list, to change.
    pub fn get_mut<T: Element>(&mut self, index: usize) -> Result<&mut [T]> {
        self.wait()?;
        self.transfer.block.get_mut(index)
    }

    fn submit(&mut self, wait: &[ocl::Event]) -> Result<&Event> {
        self.transfer.update()?;
        let mut queue = self.heap.session().queue();
        match queue.after(Event::from_ocl(wait), |queue| self.transfer.enqueue(queue)) {
            Ok(done) => Ok(self.in_flight.insert(done)),
            Err(error) => {
                // Some of its commands may be using the host's values.
                self.in_flight = Some(queue.event()?);
                Err(error)
            }
        }
    }
}

impl fmt::Debug for Pinned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pinned").field(&self.transfer.block).finish()
    }
}
