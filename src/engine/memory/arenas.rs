//! The large buffers that the engine's own lie in.
//!
//! Space is reused as soon as it is freed. That is safe because the engine's commands run in order:
//! whatever uses the space next was enqueued after whatever used it last. A block that has been a
//! sub-buffer *lingers* until the driver has destroyed that, since other code may still hold or use it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::{FxHashMap, FxHashSet};

use super::free_list::{Block, FreeList};
use crate::device::Mem;
use crate::engine::session::Session;
use crate::error::{Error, Invariant, Result};

/// Zeroing runs this far ahead of what has been handed out, so that small buffers need no command each.
const ZERO_AHEAD: u64 = 1 << 20;
const MAX_IDLE_BYTES: u64 = 1 << 30;

/// What a new buffer starts as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Contents {
    Undefined,
    Zeros,
    /// Zeros, in an arena of their own.
    ZerosAlone,
}

struct Arena {
    mem: Arc<Mem>,
    bytes: u64,
    /// Nothing from here on has been handed out.
    untouched_from: u64,
    zeroed_to: u64,
}

impl Arena {
    fn open(session: &Session, bytes: u64) -> Result<Self> {
        let mem = session.device().buffer(bytes)?;
        // Drivers allocate at the first use, and only then say that they cannot.
        let zeroed_to = alignment(session);
        session.queue().zero(&mem, 0, zeroed_to)?;
        Ok(Self { mem: Arc::new(mem), bytes, untouched_from: 0, zeroed_to })
    }

    fn hand_out(&mut self, session: &Session, block: Block, contents: Contents) -> Result<()> {
        let mut end = block.end();
        if contents != Contents::Undefined {
            let start = if block.start < self.untouched_from { block.start } else { self.zeroed_to.max(block.start) };
            if end > self.zeroed_to {
                end = (end + ZERO_AHEAD).min(self.bytes);
            }
            if start < end {
                session.queue().zero(&self.mem, start, end - start)?;
            }
        }
        self.untouched_from = self.untouched_from.max(block.end());
        self.zeroed_to = self.zeroed_to.max(end);
        Ok(())
    }
}

fn alignment(session: &Session) -> u64 {
    session.device().profile().arena_align()
}

#[derive(Default)]
pub(super) struct Arenas {
    by_number: FxHashMap<u64, Arena>,
    opened: u64,
    /// Those of their memory objects.
    keys: FxHashSet<usize>,
    bytes: u64,
    free: FreeList,
    /// An arena with nothing in it, kept for a program that makes and drops its buffers each frame.
    idle: Option<u64>,
    /// Blocks that are free once their flag is set.
    lingering: VecDeque<(Block, Arc<AtomicBool>)>,
}

impl Arenas {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn contains(&self, mem: &Mem) -> bool {
        self.keys.contains(&mem.key())
    }

    /// A block of at least this size, and its arena.
    pub fn allocate(&mut self, session: &Session, bytes: u64, contents: Contents) -> Result<(Block, Arc<Mem>)> {
        let bytes = bytes.max(1).next_multiple_of(alignment(session));
        let is_alone = contents == Contents::ZerosAlone;
        let is_full = !is_alone && self.free.best_fit(bytes).is_none();
        self.sweep(if is_full { usize::MAX } else { 4 });
        let block = match self.free.best_fit(bytes) {
            Some(block) if !is_alone => block,
            _ => Block { arena: self.grow(session, bytes, is_alone)?, start: 0, bytes },
        };
        let arena = self.by_number.get_mut(&block.arena).or_internal("a free block lies in no arena")?;
        arena.hand_out(session, block, contents)?;
        self.free.take(block).or_internal("a block that was chosen is not free")?;
        self.idle = self.idle.filter(|&idle| idle != block.arena);
        Ok((block, arena.mem.clone()))
    }

    /// `is_destroyed` is the flag of the block's sub-buffer, if it had one.
    pub fn release(&mut self, block: Block, is_destroyed: Option<Arc<AtomicBool>>) {
        if let Some(is_destroyed) = is_destroyed.filter(|flag| !flag.load(Ordering::Acquire)) {
            return self.lingering.push_back((block, is_destroyed));
        }
        let merged = self.free.release(block);
        if merged.bytes < self.by_number[&block.arena].bytes {
            return;
        }
        // Of two empty arenas the larger stays, unless it is too large to hold on to.
        let is_larger = self.idle.is_none_or(|idle| self.by_number[&idle].bytes <= merged.bytes);
        let unused = if is_larger && merged.bytes <= MAX_IDLE_BYTES {
            self.idle.replace(block.arena)
        } else {
            Some(block.arena)
        };
        if let Some(unused) = unused {
            self.close(unused);
        }
    }

    /// Looks at some lingering blocks, in turn.
    fn sweep(&mut self, count: usize) {
        for _ in 0..count.min(self.lingering.len()) {
            if let Some((block, is_destroyed)) = self.lingering.pop_front() {
                self.release(block, Some(is_destroyed));
            }
        }
    }

    fn close(&mut self, number: u64) {
        self.free.remove(number, 0);
        if let Some(arena) = self.by_number.remove(&number) {
            self.keys.remove(&arena.mem.key());
            self.bytes -= arena.bytes;
        }
    }

    /// Each arena is several times all before it, so there are few.
    fn grow(&mut self, session: &Session, needed: u64, is_exact: bool) -> Result<u64> {
        if let Some(idle) = self.idle.take_if(|_| !is_exact) {
            self.close(idle);
        }
        let (info, held) = (session.device().info(), self.bytes);
        let room = info.global_memory.saturating_sub(held);
        if needed > room {
            let all = info.global_memory;
            return Err(Error::device_full(format!("{needed} bytes were asked for, with {held} of its {all} in use")));
        }
        let least = (info.global_memory / 1024).min(64 << 20);
        let most = (info.global_memory / 16).min(info.max_buffer_bytes).min(room);
        let roomy = (3 * held).max(least).min(most) / alignment(session) * alignment(session);
        let arena = if is_exact || roomy <= needed {
            Arena::open(session, needed)?
        } else {
            Arena::open(session, roomy).or_else(|_| Arena::open(session, needed))?
        };
        self.opened += 1;
        self.bytes += arena.bytes;
        self.keys.insert(arena.mem.key());
        self.free.release(Block { arena: self.opened, start: 0, bytes: arena.bytes });
        self.by_number.insert(self.opened, arena);
        Ok(self.opened)
    }
}
