//! A pool of host blocks for transfers that outlive the call that starts them.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::device::{Device, Event, HostBlock, Mem, Queue};
use crate::engine::session::lock;
use crate::error::Result;

/// Pinning is slow, so blocks are kept; but pinned memory is scarce, so not many.
const MAX_SPARE_BLOCKS: usize = 32;
const MAX_SPARE_BYTES: usize = 128 << 20;
const LEAST_BLOCK_BYTES: usize = 64 << 10;
const PATIENCE: Duration = Duration::from_millis(250);

pub(super) struct Staging {
    /// Oldest first.
    spare: Mutex<VecDeque<Spare>>,
    /// The block that small uploads share, and how much of it they have used.
    open: Mutex<Option<(Spare, usize)>>,
    mapper: Queue,
}

struct Spare {
    block: HostBlock,
    /// After this, no command uses it.
    busy_until: Option<Event>,
    was_waited_for: bool,
}

impl Spare {
    fn is_free(&self) -> bool {
        self.busy_until.as_ref().is_none_or(Event::has_ended)
    }
}

impl Staging {
    pub fn new(device: &Device) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { spare: Mutex::default(), open: Mutex::default(), mapper: device.queue()? }))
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

    /// Enqueues a write of bytes that may change as soon as this returns.
    pub fn upload(
        self: &Arc<Self>,
        device: &Device,
        queue: &mut Queue,
        (to, start): (&Mem, u64),
        bytes: &[u8],
    ) -> Result<()> {
        let mut open = lock(&self.open);
        let (mut lease, at) = match open.take() {
            Some((spare, used)) if used + bytes.len() <= spare.block.len() => {
                let state = spare.busy_until.map_or(State::Idle, State::Until);
                (Lease { block: ManuallyDrop::new(spare.block), state, pool: self.clone() }, used)
            }
            full => {
                full.into_iter().for_each(|(spare, _)| self.take_back(spare));
                self.let_device_catch_up(queue)?;
                (self.lease(device, bytes.len())?, 0)
            }
        };
        queue.want_event();
        // SAFETY: no command uses this part of the block yet, and it stays unchanged until the copy has ended.
        lease.transfer(queue, |queue, block| unsafe {
            let part = block.part(at, bytes.len());
            (*part).copy_from_slice(bytes);
            queue.write(to, start, part)
        })?;
        if lease.block.len() == LEAST_BLOCK_BYTES {
            *open = lease.end().map(|spare| (spare, (at + bytes.len()).next_multiple_of(16)));
        }
        Ok(())
    }

    /// Keeps a host that queues runs faster than the device ends them from holding a block for each.
    /// It waits only a while, and once for each block, since the oldest may stand behind a user event.
    fn let_device_catch_up(&self, queue: &Queue) -> Result<()> {
        let mut spare = lock(&self.spare);
        let is_crowded = spare.len() >= MAX_SPARE_BLOCKS;
        let Some(oldest) = spare.front_mut().filter(|oldest| is_crowded && !oldest.was_waited_for) else {
            return Ok(());
        };
        oldest.was_waited_for = true;
        let event = oldest.busy_until.clone();
        drop(spare);
        if let Some(event) = event.filter(|event| !event.has_ended()) {
            queue.flush()?;
            event.wait_at_most(PATIENCE);
        }
        Ok(())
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
        let open = lock(&self.open).take().map(|(open, _)| open);
        lock(&self.spare).drain(..).chain(open).filter(|spare| !spare.is_free()).for_each(std::mem::forget);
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

    /// Takes the block out, unless it is lost or has been taken.
    fn end(&mut self) -> Option<Spare> {
        let busy_until = match std::mem::replace(&mut self.state, State::Lost) {
            State::Idle => None,
            State::Until(event) => Some(event),
            State::Lost => return None,
        };
        // SAFETY: the state now says that the block is not to be used again.
        Some(Spare { block: unsafe { ManuallyDrop::take(&mut self.block) }, busy_until, was_waited_for: false })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(spare) = self.end() {
            self.pool.take_back(spare);
        }
    }
}
