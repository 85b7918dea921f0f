//! A pool of host blocks for transfers that outlive the call that starts them.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};

use crate::device::{Device, Event, HostBlock, Queue};
use crate::engine::session::lock;
use crate::error::Result;

/// Pinning is slow, so blocks are kept; but pinned memory is scarce, so not many.
const MAX_SPARE_BLOCKS: usize = 32;
const MAX_SPARE_BYTES: usize = 128 << 20;
const LEAST_BLOCK_BYTES: usize = 64 << 10;

pub(super) struct Staging {
    /// Oldest first.
    spare: Mutex<VecDeque<Spare>>,
    mapper: Queue,
}

struct Spare {
    block: HostBlock,
    /// After this, no command uses it.
    busy_until: Option<Event>,
}

impl Spare {
    fn is_free(&self) -> bool {
        self.busy_until.as_ref().is_none_or(Event::has_ended)
    }
}

impl Staging {
    pub fn new(device: &Device) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { spare: Mutex::default(), mapper: device.queue()? }))
    }

    pub fn lease(self: &Arc<Self>, device: &Device, bytes: usize) -> Result<Lease> {
        let size = if bytes > MAX_SPARE_BYTES { bytes } else { bytes.max(LEAST_BLOCK_BYTES).next_power_of_two() };
        let mut spare = lock(&self.spare);
        // Commands end in order, so if the oldest blocks of a size are busy, all are.
        let mut oldest = (0..spare.len()).filter(|&index| spare[index].block.len() == size).take(2);
        let block = match oldest.find(|&index| spare[index].is_free()).and_then(|index| spare.remove(index)) {
            Some(free) => free.block,
            None => device.host_block(size, &self.mapper)?,
        };
        Ok(Lease { block: ManuallyDrop::new(block), state: State::Idle, pool: self.clone() })
    }

    fn take_back(&self, block: Spare) {
        let mut spare = lock(&self.spare);
        spare.push_back(block);
        while spare.len() > MAX_SPARE_BLOCKS
            || spare.iter().map(|spare| spare.block.len()).sum::<usize>() > MAX_SPARE_BYTES
        {
            let Some(index) = spare.iter().take(MAX_SPARE_BLOCKS).position(Spare::is_free) else { return };
            spare.remove(index);
        }
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // A block that a command may still use is leaked, not freed under it.
        lock(&self.spare).drain(..).filter(|spare| !spare.is_free()).for_each(std::mem::forget);
    }
}

/// A block on loan. It goes back to the pool when dropped.
pub(crate) struct Lease {
    block: ManuallyDrop<HostBlock>,
    state: State,
    pool: Arc<Staging>,
}

enum State {
    Idle,
    Until(Event),
    /// A command may use it, and we have no event to tell when that ends.
    Lost,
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
        let busy_until = match std::mem::replace(&mut self.state, State::Lost) {
            State::Idle => None,
            State::Until(event) => Some(event),
            State::Lost => return,
        };
        // SAFETY: the block is not used again.
        let block = unsafe { ManuallyDrop::take(&mut self.block) };
        self.pool.take_back(Spare { block, busy_until });
    }
}
