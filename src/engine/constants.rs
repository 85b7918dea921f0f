//! Constant arenas: caches of the buffers that a launch's tasks take as `__constant` pointers.

use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;

use super::{Memory, Recording, Session};
use crate::Result;
use crate::device::{Mem, Queue};
use crate::schedule::{Bindings, ConstantEntry};

/// When a copy was made.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stamp {
    Never,
    /// At this count of writes to an engine's buffer.
    Version(u64),
    /// In this run, from memory that other code may write between runs.
    Run(u64),
}

struct Arena {
    mem: Mem,
    entries: Vec<(ConstantEntry, Stamp)>,
}

/// The constant arenas of one plan. Launches with the same constants share one.
#[derive(Default)]
pub(super) struct Constants {
    arenas: Vec<Arena>,
    numbers: FxHashMap<Vec<ConstantEntry>, usize>,
    /// By resource, whether the plan itself may write to it; worked out when first needed.
    is_written: Option<Vec<bool>>,
    /// The resources that the plan writes and any plan keeps a copy of, as of this count of such buffers.
    watched: (u64, Vec<usize>),
    runs: u64,
}

impl Constants {
    pub fn arena_for(
        &mut self,
        session: &Session,
        recording: &Recording,
        bindings: &Bindings,
    ) -> Result<Option<usize>> {
        if bindings.constants.is_empty() {
            return Ok(None);
        }
        if let Some(&number) = self.numbers.get(&bindings.constants) {
            return Ok(Some(number));
        }
        // With the queue held, so that no run sees a flag before the count that announces it.
        let queue = session.queue();
        for entry in &bindings.constants {
            if let Memory::Own(allocation) = &recording.memories[entry.resource as usize]
                && !allocation.is_watched.swap(true, Ordering::SeqCst)
            {
                session.watched_buffers.fetch_add(1, Ordering::SeqCst);
            }
        }
        drop(queue);
        let entries = bindings.constants.iter().map(|&entry| (entry, Stamp::Never)).collect();
        self.arenas.push(Arena { mem: session.device.buffer(bindings.constant_bytes())?, entries });
        self.numbers.insert(bindings.constants.clone(), self.arenas.len() - 1);
        Ok(Some(self.arenas.len() - 1))
    }

    /// Tells other plans that what this one writes has changed. A count for every written buffer
    /// would cost more than the launch, so only those that some arena copies are counted.
    pub fn start_run(&mut self, session: &Session, recording: &Recording) {
        self.runs += 1;
        let watched_buffers = session.watched_buffers.load(Ordering::SeqCst);
        if watched_buffers != self.watched.0 {
            let is_written = self.is_written.get_or_insert_with(|| recording.work.written_resources());
            let is_watched = |resource: usize| matches!(&recording.memories[resource], Memory::Own(allocation) if allocation.is_watched.load(Ordering::SeqCst));
            self.watched = (
                watched_buffers,
                (0..is_written.len()).filter(|&resource| is_written[resource] && is_watched(resource)).collect(),
            );
        }
        self.watched.1.iter().for_each(|&resource| recording.memories[resource].note_write());
    }

    /// Brings an arena up to date for the next launch.
    pub fn refresh(&mut self, number: usize, queue: &mut Queue, recording: &Recording) -> Result<&Mem> {
        let is_written = self.is_written.get_or_insert_with(|| recording.work.written_resources());
        let arena = &mut self.arenas[number];
        for (entry, stamp) in arena.entries.iter_mut().filter(|(entry, _)| entry.bytes > 0) {
            let memory = &recording.memories[entry.resource as usize];
            let now = match memory {
                Memory::Own(allocation) if !allocation.is_exported.load(Ordering::Relaxed) => {
                    Stamp::Version(allocation.version.load(Ordering::Relaxed))
                }
                _ => Stamp::Run(self.runs),
            };
            if *stamp != now || is_written[entry.resource as usize] {
                queue.copy(
                    (memory.root(), memory.extent().0 + entry.start),
                    (&arena.mem, entry.offset),
                    entry.bytes,
                )?;
                *stamp = now;
            }
        }
        Ok(&arena.mem)
    }
}
