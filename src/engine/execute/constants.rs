//! Constant arenas: caches of the buffers that a launch's tasks take as `__constant` pointers.

use rustc_hash::FxHashMap;

use crate::device::{Mem, Queue};
use crate::engine::memory::{Heap, Memory};
use crate::engine::record::Recording;
use crate::error::Result;
use crate::schedule::{Bindings, ConstantEntry};
use crate::source::Uses;
use crate::work::{By, Id, Resource};

/// Once a plan's arenas take this much, further launches take turns in one, which costs copies at each run.
const MAX_DEDICATED_BYTES: u64 = 8 << 20;

/// When a copy was made.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stamp {
    /// At this count of writes to an engine's buffer.
    Version(u64),
    /// In this run, from memory that other code may write between runs.
    Run(u64),
}

pub(crate) struct ConstantArena {
    mem: Mem,
    bytes: u64,
    held: Vec<(ConstantEntry, Stamp)>,
}

/// The constant arenas of one plan. Launches with the same constants share one.
#[derive(Default)]
pub(super) struct Constants {
    arenas: By<ConstantArena>,
    by_entries: FxHashMap<Vec<ConstantEntry>, Id<ConstantArena>>,
    dedicated_bytes: u64,
    /// The one that launches take turns in.
    common: Option<Id<ConstantArena>>,
    /// Whether the plan itself may write to each; worked out when first needed.
    is_written: Option<By<Resource, bool>>,
    /// Whether it may write to any address; likewise.
    writes_anywhere: Option<bool>,
    /// The resources that the plan writes and any plan keeps a copy of.
    watched: Vec<Id<Resource>>,
    /// How many buffers the engine watched when that list was made.
    watched_as_of: u64,
    runs: u64,
}

impl Constants {
    /// `room` is the largest arena that any program of the plan can take.
    pub fn arena_for(
        &mut self,
        heap: &Heap,
        recording: &Recording,
        bindings: &Bindings,
        room: u64,
    ) -> Result<Option<Id<ConstantArena>>> {
        if bindings.constants.is_empty() {
            return Ok(None);
        }
        if let Some(&id) = self.by_entries.get(&bindings.constants) {
            return Ok(Some(id));
        }
        let queue = heap.session().queue();
        for entry in &bindings.constants {
            if let Memory::Own(allocation) = &recording.memories()[entry.resource] {
                allocation.watch();
            }
        }
        drop(queue);
        let needed = bindings.constant_bytes();
        let common_bytes = self.common.map_or(0, |common| self.arenas[common].bytes);
        let mut open = |bytes| {
            heap.device().buffer(bytes).map(|mem| self.arenas.push(ConstantArena { mem, bytes, held: Vec::new() }))
        };
        if self.dedicated_bytes < MAX_DEDICATED_BYTES {
            let id = open(needed)?;
            self.dedicated_bytes += needed;
            self.by_entries.insert(bindings.constants.clone(), id);
            return Ok(Some(id));
        }
        if self.common.is_none() || common_bytes < needed {
            // It doubles, so that needs that keep growing leave few behind.
            self.common = Some(open(needed.max((2 * common_bytes).min(room)))?);
        }
        Ok(self.common)
    }

    /// Tells other plans that what this one writes has changed. A count for every written buffer
    /// would cost more than the launch, so only those that some arena copies are counted.
    pub fn note_run(&mut self, heap: &Heap, recording: &Recording, _held: &Queue) {
        self.runs += 1;
        if *self.writes_anywhere.get_or_insert_with(|| recording.uses(Uses::ANY_ADDRESS)) {
            heap.note_write_anywhere();
        }
        let memories = recording.memories();
        if self.watched_as_of != heap.watched_buffers() {
            self.watched_as_of = heap.watched_buffers();
            let is_written = self.is_written.get_or_insert_with(|| recording.work().written_resources());
            let is_watched =
                |resource| matches!(&memories[resource], Memory::Own(allocation) if allocation.is_watched());
            self.watched = memories.ids().filter(|&resource| is_written[resource] && is_watched(resource)).collect();
        }
        self.watched.iter().for_each(|&resource| memories[resource].note_write());
    }

    /// Brings an arena up to date for the next launch.
    pub fn refresh(
        &mut self,
        id: Id<ConstantArena>,
        bindings: &Bindings,
        queue: &mut Queue,
        recording: &Recording,
    ) -> Result<&Mem> {
        let is_written = self.is_written.get_or_insert_with(|| recording.work().written_resources());
        let (arena, writes_anywhere) = (&mut self.arenas[id], recording.uses(Uses::ANY_ADDRESS));
        // If a copy fails, nothing is known to be held.
        let mut held = std::mem::take(&mut arena.held);
        held.truncate(bindings.constants.len());
        for (index, &entry) in bindings.constants.iter().enumerate() {
            let memory = &recording.memories()[entry.resource];
            let version = if let Memory::Own(allocation) = memory { allocation.version() } else { None };
            let wanted = (entry, version.map_or(Stamp::Run(self.runs), Stamp::Version));
            if entry.bytes > 0 && (held.get(index) != Some(&wanted) || is_written[entry.resource] || writes_anywhere) {
                queue.copy((memory.root(), memory.base() + entry.start), (&arena.mem, entry.offset), entry.bytes)?;
            }
            match held.get_mut(index) {
                Some(old) => *old = wanted,
                None => held.push(wanted),
            }
        }
        arena.held = held;
        Ok(&arena.mem)
    }
}
