//! Where the pieces of a packed transfer lie in host memory, as plain data.
//!
//! Pieces that are neighbours on the device form a *run*, which is one copy to or from pinned memory.
//! Many short runs travel as one copy through a scratch buffer, and a stitched launch spreads or gathers them.

use std::ops::Range;

/// From this size on, a copy of its own costs little beside its bytes.
const LONG_RUN: u64 = 128 << 10;
/// This many short copies cost less than one more launch.
const FEW_RUNS: usize = 6;
/// Reading this many bytes that nobody wants costs less than gathering.
const MAX_READ_GAP: u64 = 4608;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    ToDevice,
    ToHost,
}

/// One buffer or slice of a transfer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    /// Tells root buffers apart.
    pub root: usize,
    pub address: u64,
    pub bytes: u64,
    /// Bytes after it that a write may cross.
    pub padding: u64,
    /// Whether a kernel may spread or gather it.
    pub suits_kernels: bool,
}

impl Piece {
    fn end(&self) -> u64 {
        self.address + self.bytes
    }
}

/// One copy between the host block and a root buffer.
#[derive(Clone, Debug)]
pub(super) struct Run {
    /// The piece that it starts with.
    pub first: usize,
    pub bytes: u64,
    /// Its start in the host block.
    pub at: usize,
    /// Its pieces, as positions in [`Layout::order`].
    positions: Range<usize>,
}

pub(super) struct Layout {
    /// Those that go through the scratch buffer come first, and end at `packed_bytes`.
    runs: Vec<Run>,
    packed_runs: usize,
    pub packed_bytes: usize,
    pub bytes: usize,
    /// The pieces that are not empty, by address.
    order: Vec<usize>,
    /// By piece, its start in the block.
    pub starts: Vec<usize>,
}

impl Layout {
    pub fn new(pieces: &[Piece], direction: Direction) -> Self {
        let mut order: Vec<usize> = (0..pieces.len()).filter(|&piece| pieces[piece].bytes > 0).collect();
        order.sort_by_key(|&piece| (pieces[piece].root, pieces[piece].address));
        // Of writes that overlap the last one wins, so those keep their order and are not merged.
        let overlap = |a: &Piece, b: &Piece| a.root == b.root && b.address < a.end();
        let keeps_order = direction == Direction::ToDevice
            && order.windows(2).any(|pair| overlap(&pieces[pair[0]], &pieces[pair[1]]));
        if keeps_order {
            order.sort_unstable();
        }
        let mut runs = find_runs(pieces, &order, direction, !keeps_order);

        let is_short = |run: &Run| run.bytes < LONG_RUN && pieces[run.first].suits_kernels;
        let short_runs = runs.iter().filter(|run| is_short(run)).count();
        let packed_runs = if short_runs > FEW_RUNS && !keeps_order { short_runs } else { 0 };
        if packed_runs > 0 {
            runs.sort_by_key(|run| !is_short(run));
        }

        let mut starts = vec![0; pieces.len()];
        let mut end = 0usize;
        for run in &mut runs {
            let address = pieces[run.first].address;
            // Aligned as on the device, so that elements and wide copies are.
            run.at = end.next_multiple_of(16) + address as usize % 16;
            end = run.at + run.bytes as usize;
            for &piece in &order[run.positions.clone()] {
                starts[piece] = run.at + (pieces[piece].address - address) as usize;
            }
        }
        let packed_bytes = runs[..packed_runs].last().map_or(0, |last| last.at + last.bytes as usize);
        Self { runs, packed_runs, packed_bytes, bytes: end, order, starts }
    }

    /// The pieces that go through the scratch buffer.
    pub fn packed_pieces(&self) -> impl Iterator<Item = usize> {
        self.runs[..self.packed_runs].iter().flat_map(|run| &self.order[run.positions.clone()]).copied()
    }

    /// The runs that are copied directly.
    pub fn direct_runs(&self) -> &[Run] {
        &self.runs[self.packed_runs..]
    }
}

fn find_runs(pieces: &[Piece], order: &[usize], direction: Direction, may_merge: bool) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for (position, &index) in order.iter().enumerate() {
        let piece = &pieces[index];
        if let Some(run) = runs.last_mut().filter(|_| may_merge) {
            let first = &pieces[run.first];
            let gap = if direction == Direction::ToHost { MAX_READ_GAP } else { pieces[order[position - 1]].padding };
            if first.root == piece.root && piece.address <= first.address + run.bytes + gap {
                run.positions.end = position + 1;
                run.bytes = run.bytes.max(piece.end() - first.address);
                continue;
            }
        }
        runs.push(Run { first: index, bytes: piece.bytes, at: 0, positions: position..position + 1 });
    }
    runs
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn piece(root: usize, address: u64, bytes: u64) -> Piece {
        Piece { root, address, bytes, padding: 0, suits_kernels: true }
    }

    #[test]
    fn a_write_crosses_only_padding_and_a_read_crosses_any_short_gap() {
        let pieces = [piece(0, 256, 8), Piece { padding: 120, ..piece(0, 0, 8) }, piece(0, 128, 8)];
        let sizes =
            |direction| Layout::new(&pieces, direction).direct_runs().iter().map(|run| run.bytes).collect::<Vec<_>>();
        assert_eq!(sizes(Direction::ToDevice), [136, 8]);
        assert_eq!(sizes(Direction::ToHost), [264]);
    }

    #[test]
    fn many_short_runs_are_packed_but_not_long_ones_or_those_that_kernels_may_not_touch() {
        let mut pieces: Vec<Piece> = (0..7).map(|root| piece(root, 4, 40)).collect();
        assert_eq!(Layout::new(&pieces[..6], Direction::ToHost).packed_bytes, 0);
        pieces.extend([piece(7, 0, LONG_RUN), Piece { suits_kernels: false, ..piece(8, 0, 4) }]);
        let layout = Layout::new(&pieces, Direction::ToHost);
        assert!(layout.packed_pieces().eq(0..7));
        assert!(layout.direct_runs().iter().map(|run| run.first).eq([7, 8]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_packed_write_leaves_what_single_writes_would(places in prop::collection::vec((0..8usize, 0..200u64, 0..24u64), 0..24)) {
            let pieces: Vec<Piece> = places.iter().map(|&(root, address, bytes)| piece(root, address, bytes)).collect();
            let layout = Layout::new(&pieces, Direction::ToDevice);
            let mut block = vec![u8::MAX; layout.bytes];
            let mut expected = vec![[0u8; 224]; 8];
            let mut device = expected.clone();
            for (index, piece) in pieces.iter().enumerate() {
                expected[piece.root][piece.address as usize..piece.end() as usize].fill(index as u8 + 1);
                block[layout.starts[index]..][..piece.bytes as usize].fill(index as u8 + 1);
            }
            let direct = layout.direct_runs().iter().map(|run| (run.first, run.bytes));
            for (first, bytes) in direct.chain(layout.packed_pieces().map(|index| (index, pieces[index].bytes))) {
                let Piece { root, address, .. } = pieces[first];
                prop_assert_eq!(layout.starts[first] % 16, address as usize % 16);
                device[root][address as usize..][..bytes as usize].copy_from_slice(&block[layout.starts[first]..][..bytes as usize]);
            }
            prop_assert_eq!(device, expected);
        }
    }
}
