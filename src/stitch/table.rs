//! The task table, and changes to it in place.

use std::ops::Range;

use super::grids::GRID_FIELDS;
use super::record::{COPIED_BEFORE, COUNTER_WORDS, MAX_COPIED_WORDS, PACKED, RecordLayout};
use super::variant::Mode;
use crate::source::KernelInfo;
use crate::work::{By, Id, Task};

#[derive(Default)]
pub(crate) struct Table {
    pub(super) words: Vec<u32>,
    /// Where each task's record is; 0 if it has none. For a step of a fused kernel, where it would be for its values to lie as they do.
    pub(super) records: By<Task, u32>,
    /// How many counters its loops and launches have together.
    pub(super) counters: u32,
}

/// Where a launch finds what is its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    /// The position of its map in the table.
    pub map: u32,
    /// The counter that gives out its tickets. Its other counters follow.
    pub tickets: u32,
    /// How many counters from there on must be zeros before each launch.
    pub counters_to_zero: u32,
}

const COUNTER_BYTES: u64 = (COUNTER_WORDS * size_of::<u32>()) as u64;

impl Origin {
    /// Their start and their length in the buffer of counters.
    pub fn bytes_to_zero(self) -> (u64, u64) {
        (u64::from(self.tickets) * COUNTER_BYTES, u64::from(self.counters_to_zero) * COUNTER_BYTES)
    }
}

impl Table {
    /// The table of a launch of so many groups, each of so many warps, none of which has a task.
    pub fn idle(mode: Mode, groups: u32, warps: u32) -> (Self, Origin) {
        const NO_CASE: u32 = 0xffff;
        let (after_map, room) = (1 + groups, MAX_COPIED_WORDS.max(COPIED_BEFORE));
        let (entry, rest) = match mode {
            Mode::Plain | Mode::Pipelines => (PACKED | after_map, vec![0; warps as usize]),
            Mode::Links => (after_map + room as u32, [vec![0; room], vec![NO_CASE], vec![0; room]].concat()),
            // A grid of one with no operation.
            Mode::Grids => (after_map, vec![1, 0, 0, after_map + GRID_FIELDS.len() as u32]),
            Mode::Compiled => (0, Vec::new()),
        };
        let words = [vec![after_map + rest.len() as u32], vec![entry; groups as usize], rest].concat();
        let table = Self { words, counters: mode.has_counters().into(), ..Self::default() };
        (table, Origin { map: 1, tickets: 0, counters_to_zero: 0 })
    }

    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// The size of the buffer of counters, which starts as zeros.
    pub fn counter_bytes(&self) -> u64 {
        u64::from(self.counters) * COUNTER_BYTES
    }

    /// The memory that it holds on to.
    pub fn capacity_bytes(&self) -> usize {
        self.words.capacity() * size_of::<u32>()
    }

    /// Appends zeros, up to the fixed size of a table that is passed by value.
    pub fn pad_to(&mut self, words: usize) {
        self.words.resize(words.max(self.words.len()), 0);
    }

    /// Overwrites a by-value argument, and gives the words that it takes; `None` if the task has no record.
    pub fn set_value(
        &mut self,
        task: Id<Task>,
        kernel: &KernelInfo,
        parameter: usize,
        bytes: &[u8],
    ) -> Option<Range<usize>> {
        let record = *self.records.get(task).filter(|&&record| record != 0)? as usize;
        let start = record + RecordLayout::of(kernel).positions[parameter];
        write_bytes(&mut self.words[start..], bytes);
        Some(start..start + bytes.len().div_ceil(4))
    }
}

pub(super) fn write_bytes(words: &mut [u32], bytes: &[u8]) {
    match <[u8; 4]>::try_from(bytes) {
        Ok(word) => words[0] = u32::from_ne_bytes(word),
        Err(_) => bytemuck::cast_slice_mut::<u32, u8>(words)[..bytes.len()].copy_from_slice(bytes),
    }
}
