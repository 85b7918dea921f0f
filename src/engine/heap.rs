//! The arenas that the engine's buffers share, so that thousands of them take one kernel argument.
//!
//! Space is reused as soon as it is freed. That is safe because the engine's commands run in order:
//! whatever uses the space next was enqueued after whatever used it last. A buffer that has been a
//! sub-buffer waits until the driver has destroyed that, since other code may still hold or use it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::{Session, lock};
use crate::device::Mem;
use crate::{Error, Result, ScalarType};

/// Zeroing runs this far ahead of what has been handed out, so that small buffers need no command each.
const ZERO_AHEAD: u64 = 1 << 20;

/// One buffer's place in an arena.
pub(crate) struct Allocation {
    pub session: Arc<Session>,
    pub root: Arc<Mem>,
    pub base: u64,
    pub bytes: u64,
    /// With the padding after it, which is its own.
    pub reserved: u64,
    pub scalar: ScalarType,
    pub is_alone: bool,
    /// Unique among live buffers and reused, so that a batch can find them in a list.
    pub id: u32,
    arena: u32,
    /// Its sub-buffer, and the flag of that object's destruction.
    object: OnceLock<(Arc<Mem>, Arc<AtomicBool>)>,
    pub name: Mutex<Option<Box<str>>>,
    /// Counts writes, once it is watched, so that a constant arena knows when its copy is old.
    pub version: AtomicU64,
    pub is_watched: AtomicBool,
    /// Other code has a handle, and may write at any time.
    pub is_exported: AtomicBool,
}

impl Allocation {
    /// It as a memory object of its own.
    pub fn object(&self) -> Result<Arc<Mem>> {
        if self.object.get().is_none() {
            let mem = self.root.sub_buffer(self.base, self.bytes.max(1))?;
            let is_destroyed = mem.watch_destruction()?;
            let _ = self.object.set((Arc::new(mem), is_destroyed));
        }
        Ok(self.object.get().map_or(&self.root, |(mem, _)| mem).clone())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if *self.is_exported.get_mut() {
            lock(&self.session.exported).remove(&(self.root.key(), self.base));
        }
        let is_destroyed = self.object.take().map(|(_, is_destroyed)| is_destroyed);
        let mut heap = lock(&self.session.heap);
        heap.free_ids.push(self.id);
        match is_destroyed.filter(|is_destroyed| !is_destroyed.load(Ordering::Acquire)) {
            Some(is_destroyed) => heap.lingering.push_back((is_destroyed, self.arena, self.base, self.reserved)),
            None => heap.free(self.arena, self.base, self.reserved),
        }
    }
}

struct Arena {
    mem: Arc<Mem>,
    bytes: u64,
    /// Nothing from here on has been handed out.
    untouched_from: u64,
    zeroed_to: u64,
}

#[derive(Default)]
pub(super) struct Heap {
    arenas: BTreeMap<u32, Arena>,
    /// Each free block twice: by place, to merge it with its neighbours, and by size, to find the best fit.
    by_place: BTreeMap<(u32, u64), u64>,
    by_size: BTreeSet<(u64, u32, u64)>,
    /// An arena with nothing in it, kept for a program that makes and drops its buffers each frame.
    idle: Option<u32>,
    ids: u32,
    free_ids: Vec<u32>,
    /// Blocks that are free once their flag is set.
    lingering: VecDeque<(Arc<AtomicBool>, u32, u64, u64)>,
}

impl Heap {
    pub fn bytes(&self) -> u64 {
        self.arenas.values().map(|arena| arena.bytes).sum()
    }

    pub fn has_arena(&self, key: usize) -> bool {
        self.arenas.values().any(|arena| arena.mem.key() == key)
    }

    fn insert_block(&mut self, arena: u32, start: u64, bytes: u64) {
        if bytes > 0 {
            self.by_place.insert((arena, start), bytes);
            self.by_size.insert((bytes, arena, start));
        }
    }

    fn remove_block(&mut self, arena: u32, start: u64) -> u64 {
        let bytes = self.by_place.remove(&(arena, start)).unwrap_or(0);
        self.by_size.remove(&(bytes, arena, start));
        bytes
    }

    fn free(&mut self, arena: u32, mut start: u64, mut bytes: u64) {
        bytes += self.remove_block(arena, start + bytes);
        if let Some((&(_, before), &length)) = self.by_place.range((arena, 0)..(arena, start)).next_back()
            && before + length == start
        {
            (start, bytes) = (before, bytes + self.remove_block(arena, before));
        }
        self.insert_block(arena, start, bytes);
        if bytes == self.arenas[&arena].bytes {
            let other = self.idle.replace(arena);
            // Of two, the larger stays, unless it is too large to hold on to.
            let order = |id: &u32| Some(self.arenas[id].bytes).filter(|&bytes| bytes <= 1 << 30);
            self.idle = other.into_iter().chain([arena]).max_by_key(order).filter(|id| order(id).is_some());
            for unused in other.into_iter().chain([arena]).filter(|&id| Some(id) != self.idle).collect::<Vec<_>>() {
                self.remove_arena(unused);
            }
        }
    }

    /// Looks at some lingering blocks, in turn.
    fn sweep(&mut self, count: usize) {
        for _ in 0..count.min(self.lingering.len()) {
            match self.lingering.pop_front() {
                Some((is_destroyed, arena, start, bytes)) if is_destroyed.load(Ordering::Acquire) => {
                    self.free(arena, start, bytes)
                }
                still_held => self.lingering.extend(still_held),
            }
        }
    }

    fn remove_arena(&mut self, arena: u32) {
        self.remove_block(arena, 0);
        self.arenas.remove(&arena);
    }

    /// Each arena is several times all before it, so there are few.
    fn grow(&mut self, session: &Session, needed: u64, align: u64, is_exact: bool) -> Result<u32> {
        if let Some(idle) = self.idle.take_if(|_| !is_exact) {
            self.remove_arena(idle);
        }
        let (info, held) = (&session.device.info, self.bytes());
        let room = info.global_memory.saturating_sub(held);
        if needed > room {
            return Err(Error::OutOfMemory(format!(
                "{needed} bytes were asked for, with {held} of its {} in use",
                info.global_memory
            )));
        }
        let first = (info.global_memory / 1024).min(64 << 20);
        let wanted =
            (3 * held).max(first).min(info.global_memory / 16).min(info.max_buffer_bytes).min(room) / align * align;
        let wanted = if is_exact { needed } else { wanted };
        let open = |bytes: u64| {
            let mem = session.device.buffer(bytes)?;
            // Drivers allocate at the first use, and only then say that they cannot.
            session.queue().zero(&mem, 0, align)?;
            Ok::<_, Error>(Arena { mem: Arc::new(mem), bytes, untouched_from: 0, zeroed_to: align })
        };
        let arena =
            open(wanted.max(needed)).or_else(|error| if wanted > needed { open(needed) } else { Err(error) })?;
        let id = self.arenas.last_key_value().map_or(0, |(last, _)| last + 1);
        self.insert_block(id, 0, arena.bytes);
        self.arenas.insert(id, arena);
        Ok(id)
    }
}

impl Session {
    pub(crate) fn allocate(
        self: &Arc<Self>,
        scalar: ScalarType,
        len: usize,
        is_zeroed: bool,
    ) -> Result<Arc<Allocation>> {
        self.place(scalar, len, is_zeroed, false)
    }

    /// Zeros in an arena of their own.
    pub(crate) fn allocate_alone(self: &Arc<Self>, scalar: ScalarType, len: usize) -> Result<Arc<Allocation>> {
        self.place(scalar, len, true, true)
    }

    fn place(
        self: &Arc<Self>,
        scalar: ScalarType,
        len: usize,
        is_zeroed: bool,
        is_alone: bool,
    ) -> Result<Arc<Allocation>> {
        let most = self.device.info.max_buffer_bytes;
        let Some(bytes) = (len as u64).checked_mul(scalar.size() as u64).filter(|&bytes| bytes <= most) else {
            return Err(Error::Input(format!(
                "a buffer of {len} {scalar} values passes the device's limit of {most} bytes"
            )));
        };
        let align = self.device.profile.base_align.max(128);
        let reserved = bytes.max(1).next_multiple_of(align);
        let mut heap = lock(&self.heap);
        let is_full = heap.by_size.range((reserved, 0, 0)..).next().is_none();
        heap.sweep(if is_full { usize::MAX } else { 4 });
        let (id, base) = match heap.by_size.range((reserved, 0, 0)..).next() {
            Some(&(_, id, base)) if !is_alone => (id, base),
            _ => (heap.grow(self, reserved, align, is_alone)?, 0),
        };
        let Some(arena) = heap.arenas.get_mut(&id) else { return Err(Error::OutOfMemory("an arena was lost".into())) };
        let end = base + reserved;
        let from = if base < arena.untouched_from { base } else { arena.zeroed_to.max(base) };
        let to = if end > arena.zeroed_to && is_zeroed { (end + ZERO_AHEAD).min(arena.bytes) } else { end };
        if is_zeroed && from < to {
            self.queue().zero(&arena.mem, from, to - from)?;
        }
        (arena.untouched_from, arena.zeroed_to) = (arena.untouched_from.max(end), arena.zeroed_to.max(to));
        let root = arena.mem.clone();
        let block = heap.remove_block(id, base);
        heap.insert_block(id, end, block - reserved);
        heap.idle = heap.idle.filter(|&idle| idle != id);
        let number = heap.free_ids.pop().unwrap_or(heap.ids);
        heap.ids = heap.ids.max(number + 1);
        Ok(Arc::new(Allocation {
            id: number,
            is_alone,
            session: self.clone(),
            root,
            base,
            bytes,
            reserved,
            scalar,
            arena: id,
            object: OnceLock::new(),
            name: Mutex::default(),
            version: AtomicU64::new(0),
            is_watched: AtomicBool::new(false),
            is_exported: AtomicBool::new(false),
        }))
    }
}
