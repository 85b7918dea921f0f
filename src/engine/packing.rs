//! Where the pieces of a packed transfer lie in host memory.
//!
//! Pieces that are neighbours on the device form a *run*, which is one copy to or from pinned memory.
//! Many short runs travel as one copy through a scratch buffer, and a stitched launch spreads or gathers them.

use std::ops::Range;

use super::{Memory, View};

/// From this size on, a copy of its own costs little beside its bytes.
const LONG_RUN: u64 = 128 << 10;
/// This many short copies cost less than one more launch.
const FEW_RUNS: usize = 6;
/// Reading this many bytes that nobody wants costs less than gathering.
const MAX_READ_GAP: u64 = 4608;

struct Run {
    /// Its bytes in the root, as a part of its first piece that may reach past that piece.
    view: View,
    pieces: Range<usize>,
    /// Its start in the host block.
    at: usize,
}

/// Where each piece of a transfer lies in the host block.
pub(super) struct Layout {
    /// Those that go through the scratch buffer come first, and end at `packed_bytes`.
    runs: Vec<Run>,
    packed_runs: usize,
    pub packed_bytes: usize,
    pub bytes: usize,
    /// The pieces by address, and by piece its start in the block.
    order: Vec<usize>,
    pub starts: Vec<usize>,
}

impl Layout {
    pub fn new(views: &[View], is_write: bool) -> Self {
        let place = |piece: &usize| (views[*piece].memory.root().key(), views[*piece].address());
        let mut order: Vec<usize> = (0..views.len()).filter(|&piece| views[piece].bytes > 0).collect();
        order.sort_by_key(place);
        // Of writes that overlap the last one wins, so those keep their order and are not merged.
        let overlaps = is_write && order.windows(2).any(|pair| views[pair[0]].overlaps(&views[pair[1]]));
        if overlaps {
            order.sort_unstable();
        }
        let mut runs: Vec<Run> = Vec::new();
        for (position, piece) in order.iter().enumerate() {
            let view = &views[*piece];
            let extends = |run: &&mut Run| {
                let (end, previous) = (run.view.address() + run.view.bytes, &views[order[position - 1]]);
                // A write may cross a buffer's padding, which is that buffer's own.
                let gap = match &previous.memory {
                    _ if !is_write => MAX_READ_GAP,
                    Memory::Own(own) if previous.start + previous.bytes == own.bytes => own.reserved - own.bytes,
                    _ => 0,
                };
                !overlaps && run.view.memory.root().key() == place(piece).0 && view.address() <= end + gap
            };
            match runs.last_mut().filter(extends) {
                Some(run) => {
                    (run.pieces.end, run.view.bytes) =
                        (position + 1, run.view.bytes.max(view.address() + view.bytes - run.view.address()))
                }
                None => runs.push(Run { view: view.clone(), pieces: position..position + 1, at: 0 }),
            }
        }
        let is_short = |run: &Run| {
            run.view.bytes < LONG_RUN && !matches!(&run.view.memory, Memory::Caller(caller) if caller.is_one_way)
        };
        let packed_runs = Some(runs.iter().filter(|run| is_short(run)).count())
            .filter(|&short| short > FEW_RUNS && !overlaps)
            .unwrap_or(0);
        if packed_runs > 0 {
            runs.sort_by_key(|run| !is_short(run));
        }
        let (mut end, mut starts) = (0usize, vec![0; views.len()]);
        for run in &mut runs {
            // Aligned as on the device, so that elements and wide copies are.
            run.at = end.next_multiple_of(16) + run.view.address() as usize % 16;
            end = run.at + run.view.bytes as usize;
            order[run.pieces.clone()]
                .iter()
                .for_each(|&piece| starts[piece] = run.at + (views[piece].address() - run.view.address()) as usize);
        }
        let packed_bytes = runs[..packed_runs].last().map_or(0, |last| last.at + last.view.bytes as usize);
        Self { runs, packed_runs, packed_bytes, bytes: end, order, starts }
    }

    /// The pieces that go through the scratch buffer.
    pub fn packed_pieces(&self) -> impl Iterator<Item = usize> {
        self.runs[..self.packed_runs].iter().flat_map(|run| &self.order[run.pieces.clone()]).copied()
    }

    /// The copies to make, as bytes on the device and their start in the block.
    pub fn copies<'a>(&'a self, scratch: Option<&'a View>) -> impl Iterator<Item = (&'a View, usize)> {
        scratch
            .into_iter()
            .map(|scratch| (scratch, 0))
            .chain(self.runs[self.packed_runs..].iter().map(|run| (&run.view, run.at)))
    }
}
