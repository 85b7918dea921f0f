//! A plan's table on the device, of which only what changed is uploaded.

use std::ops::Range;
use std::sync::Arc;

use super::{Session, lock};
use crate::Result;
use crate::device::{Mem, Queue};
use crate::stitch::Table;

/// A command costs about as much as uploading this many more words.
const WORDS_PER_COMMAND: usize = 16 << 10;
const MAX_SPARE_TABLES: usize = 8;
const MAX_SPARE_BYTES: u64 = 16 << 20;

pub(super) struct Resident {
    session: Arc<Session>,
    /// With its size in bytes.
    buffer: Option<(Mem, u64)>,
    /// The words in which the device's copy differs from the host's.
    stale: Vec<Range<usize>>,
}

impl Resident {
    pub fn new(session: Arc<Session>) -> Self {
        Self { session, buffer: None, stale: Vec::new() }
    }

    pub fn mem(&self) -> Option<&Mem> {
        self.buffer.as_ref().map(|(mem, _)| mem)
    }

    /// Keeps the memory of a table that is done with for the next one.
    pub fn recycle(&self, table: Table) {
        if (1..=MAX_SPARE_BYTES / 4).contains(&(table.words.capacity() as u64)) {
            *lock(&self.session.spare_table) = table;
        }
    }

    pub fn mark(&mut self, words: Range<usize>) {
        match self.stale.last_mut() {
            Some(last)
                if words.start <= last.end + WORDS_PER_COMMAND && last.start <= words.end + WORDS_PER_COMMAND =>
            {
                *last = last.start.min(words.start)..last.end.max(words.end);
            }
            _ => self.stale.push(words),
        }
    }

    /// Notes that the table `old`, which may be empty, has become `new`.
    pub fn replace(&mut self, old: &[u32], new: &[u32]) {
        const CHUNK: usize = 64;
        let common = old.len().min(new.len());
        for (index, (old, new)) in old[..common].chunks(CHUNK).zip(new[..common].chunks(CHUNK)).enumerate() {
            if old != new {
                self.mark(index * CHUNK..index * CHUNK + new.len());
            }
        }
        if new.len() > common {
            self.mark(common..new.len());
        }
    }

    /// The upload follows earlier runs in the queue, so it is safe while they are in flight.
    pub fn upload(&mut self, queue: &mut Queue, words: &[u32]) -> Result<()> {
        if self.stale.is_empty() {
            return Ok(());
        }
        let bytes = size_of_val(words) as u64;
        if self.buffer.as_ref().is_none_or(|(_, size)| *size < bytes) {
            let size = if bytes > MAX_SPARE_BYTES { bytes } else { bytes.next_power_of_two().max(4096) };
            let spare = lock(&self.session.spare_buffers).extract_if(.., |(_, other)| *other == size).next();
            self.buffer = Some(spare.map_or_else(|| self.session.device.buffer(size).map(|mem| (mem, size)), Ok)?);
            self.stale = std::iter::once(0..words.len()).collect();
        }
        let mut marks = std::mem::take(&mut self.stale);
        marks.sort_unstable_by_key(|range| range.start);
        marks
            .into_iter()
            .filter(|range| range.start < words.len())
            .for_each(|range| self.mark(range.start..range.end.min(words.len())));
        let Some((mem, _)) = &self.buffer else { return Ok(()) };
        for range in &self.stale {
            let changed: &[u8] = bytemuck::cast_slice(&words[range.clone()]);
            let mut lease = self.session.lease(changed.len())?;
            lease.bytes_mut()[..changed.len()].copy_from_slice(changed);
            queue.want_event();
            // SAFETY: the lease keeps the block unchanged until the copy has ended.
            lease.transfer(queue, |queue, block| unsafe {
                queue.write(mem, 4 * range.start as u64, block.part(0, changed.len()))
            })?;
        }
        self.stale.clear();
        Ok(())
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        let mut spare = lock(&self.session.spare_buffers);
        spare.extend(self.buffer.take().filter(|(_, size)| *size <= MAX_SPARE_BYTES));
        if spare.len() > MAX_SPARE_TABLES {
            spare.remove(0);
        }
    }
}
