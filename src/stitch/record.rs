//! The words of the task table. `docs/architecture.md` has a picture.
//!
//! Each launch has a *map* with one word for each physical group. The word is the position of a
//! task's *record*, or, with [`PACKED`] set, of a list of records with one for each warp. Position 0
//! means no task, and holds the table's length.
//! A record is the [`FIELDS`], then the global pointers, then the other arguments. That of a fused kernel has those of all its steps.

use crate::schedule::LINK_LOCAL_BYTES;
use crate::source::{KernelInfo, ParamKind, Space};

pub(super) const PACKED: u32 = 1 << 31;
/// In `KIND`: the next task of its chain has the record straight after it.
pub(super) const CHAINED: u32 = 1 << 18;
/// In `KIND`: the task's tiles are parts of columns.
pub(super) const BY_COLUMNS: u32 = 1 << 19;
/// The slot of a null pointer, and the offset of a null constant pointer.
pub(super) const NULL: u32 = 0xffff;
pub(super) const NULL_CONSTANT: u32 = u32::MAX;

/// `KIND` is the case, the dimensions << 16, [`CHAINED`], [`BY_COLUMNS`] and the number of global pointers << 20.
/// `FIRST`, `STRIDE` and `COUNT` are in items for a free task and in groups for a cooperative one. `NEXT` is the next step.
pub(super) const FIELDS: [(&str, usize); 9] = [
    ("KIND", 0),
    ("FIRST", 1),
    ("STRIDE", 2),
    ("COUNT", 3),
    ("NEXT", NEXT),
    ("OFFSET", 5),
    ("SIZE", 8),
    ("LOCAL", 11),
    ("POINTERS", HEADER_WORDS),
];
pub(super) const NEXT: usize = 4;
pub(super) const HEADER_WORDS: usize = 14;

/// In a linked launch, these stand so many words before each record. `POST` is the first counter that the task adds
/// to, or 0. Before them come a counter and its target for each of the `WAITS`, and then the `MORE_POSTS`.
pub(super) const LINK_FIELDS: [(&str, usize); 5] =
    [("WAITS", 1), ("MORE_POSTS", 2), ("POST", 3), ("LINK_WORDS", LINK_WORDS), ("COPIED_BEFORE", COPIED_BEFORE)];
const LINK_WORDS: usize = 3;
/// A group may copy a window round its record to local memory: from its first four waits on, and at most this many
/// words. So a linked launch has that much room at each end.
pub(super) const COPIED_BEFORE: usize = LINK_WORDS + 2 * 4;
pub(super) const MAX_COPIED_WORDS: usize = LINK_LOCAL_BYTES as usize * 5 / 8 / size_of::<u32>();
/// Each counter has a cache line of its own.
pub(super) const COUNTER_WORDS: usize = 32;

/// Where a kernel's arguments lie in its records.
pub(super) struct RecordLayout {
    /// By parameter.
    pub positions: Vec<usize>,
    pub pointers: usize,
    pub words: usize,
}

impl RecordLayout {
    pub fn of(kernel: &KernelInfo) -> Self {
        Self::of_steps([kernel].into_iter())
    }

    /// As for one kernel with the parameters of all.
    pub fn of_steps<'a>(kernels: impl Iterator<Item = &'a KernelInfo> + Clone) -> Self {
        let params = kernels.flat_map(|kernel| &kernel.params);
        let is_pointer = |kind: ParamKind| matches!(kind, ParamKind::Pointer { space: Space::Global, .. });
        let pointers = params.clone().filter(|param| is_pointer(param.kind)).count();
        let mut next_pointer = HEADER_WORDS;
        let mut words = HEADER_WORDS + 2 * pointers;
        let mut positions = Vec::new();
        for param in params {
            let (next, size) = match param.kind {
                kind if is_pointer(kind) => (&mut next_pointer, 2),
                // A kernel with a value of unknown size runs solo, and so has no records.
                ParamKind::Value(value) => (&mut words, value.size().unwrap_or(0).div_ceil(4)),
                ParamKind::Sampler => (&mut words, 0),
                _ => (&mut words, 1),
            };
            positions.push(*next);
            *next += size;
        }
        Self { positions, pointers, words }
    }
}
