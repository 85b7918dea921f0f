//! A pool of host blocks for transfers that outlive the call that starts them.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::{Session, lock};
use crate::Result;
use crate::device::{Event, HostBlock, Queue};

/// Pinning is slow, so blocks are kept; but pinned memory is scarce, so not many.
const MAX_SPARE_BLOCKS: usize = 32;
const MAX_SPARE_BYTES: usize = 128 << 20;

pub(super) struct Staging {
    /// Oldest first, each with the event after which no command uses it.
    spare: Vec<(HostBlock, Option<Event>)>,
    mapper: Queue,
}

impl Staging {
    pub fn new(mapper: Queue) -> Self {
        Self { spare: Vec::new(), mapper }
    }

    fn trim(&mut self) {
        while self.spare.len() > MAX_SPARE_BLOCKS
            || self.spare.iter().map(|(block, _)| block.len()).sum::<usize>() > MAX_SPARE_BYTES
        {
            match self.spare.iter().take(MAX_SPARE_BLOCKS).position(|(_, busy)| is_free(busy)) {
                Some(index) => drop(self.spare.remove(index)),
                None => return,
            }
        }
    }
}

fn is_free(busy: &Option<Event>) -> bool {
    busy.as_ref().is_none_or(Event::has_ended)
}

/// A block on loan. It goes back to the pool when dropped.
pub(super) struct Lease {
    block: ManuallyDrop<HostBlock>,
    state: State,
    session: Arc<Session>,
}

enum State {
    Idle,
    Until(Event),
    /// A command may use it, and we have no event to tell when that ends.
    Lost,
}

impl Session {
    pub(super) fn lease(self: &Arc<Self>, bytes: usize) -> Result<Lease> {
        let size = if bytes > MAX_SPARE_BYTES { bytes } else { bytes.max(1 << 16).next_power_of_two() };
        let mut staging = lock(&self.staging);
        // Commands end in order, so if the oldest blocks of a size are busy, all are.
        let found = staging
            .spare
            .iter()
            .enumerate()
            .filter(|(_, (block, _))| block.len() == size)
            .take(2)
            .find(|(_, (_, busy))| is_free(busy));
        let block = match found.map(|(index, _)| index) {
            Some(index) => staging.spare.remove(index).0,
            None => self.device.host_block(size, &staging.mapper)?,
        };
        Ok(Lease { block: ManuallyDrop::new(block), state: State::Idle, session: self.clone() })
    }
}

impl Lease {
    pub fn bytes(&self) -> &[u8] {
        self.block.bytes()
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.block.bytes_mut()
    }

    /// Runs commands that use the block, and keeps it out of the pool until they have ended.
    pub fn transfer(
        &mut self,
        queue: &mut Queue,
        commands: impl FnOnce(&mut Queue, &HostBlock) -> Result<()>,
    ) -> Result<Event> {
        self.state = State::Lost;
        let outcome = commands(queue, &self.block);
        let event = queue.event().inspect(|event| self.state = State::Until(event.clone()));
        outcome.and(event)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let busy = match std::mem::replace(&mut self.state, State::Lost) {
            State::Idle => None,
            State::Until(event) => Some(event),
            State::Lost => return,
        };
        let mut staging = lock(&self.session.staging);
        // SAFETY: the block is not used again.
        staging.spare.push((unsafe { ManuallyDrop::take(&mut self.block) }, busy));
        staging.trim();
    }
}
