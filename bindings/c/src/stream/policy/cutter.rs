//! Divides a program's commands into *sequences*, which end wherever the host needs the device, and those into *pieces*,
//! each of which becomes one plan.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Kind;

/// To plan fewer commands costs more than their launches do.
pub const MIN_PIECE: usize = 4;
/// Longer pieces of a loop would save little more, and take longer to plan and to gather.
const PIECE: usize = 128;
/// Where its first kind does not come again, a piece ends when it is as long as the sequence before it, within these bounds.
/// So the device starts early, and a loop with long rounds is found all the same.
const LONGEST_PIECE: std::ops::RangeInclusive<usize> = 2 * PIECE..=1024;
/// After this many short sequences in a row, the next with the same start is taken to be short too.
const SHORT_STREAK: u8 = 2;
const MAX_STARTS: usize = 4096;

/// What is known of a piece without its commands.
#[derive(Clone, Copy)]
pub struct Outline {
    pub commands: usize,
    /// It is equal for pieces that are likely to need the same programs.
    pub signature: u64,
    /// It is a loop of many rounds in itself.
    pub repeats: bool,
}

#[derive(Default)]
pub struct Cutter {
    piece: Vec<Kind>,
    /// For each start of the piece, the length of the longest shorter start that it also ends with.
    borders: Vec<usize>,
    /// The commands of the sequence so far.
    length: usize,
    /// The first kinds of the last sequence and of this one.
    start: [Kind; 2],
    seems_short: bool,
    short_streaks: FxHashMap<[Kind; 2], u8>,
    /// The host can see the effect of a command that it has not waited for.
    must_wait: bool,
}

impl Cutter {
    /// Whether the piece ends before such a command. It ends after whole rounds of its loop, so that the next one is like it.
    pub fn is_full_before(&self, kind: Kind) -> bool {
        let commands = self.piece.len();
        if commands < PIECE {
            return false;
        }
        let longest = self.length.saturating_sub(commands).clamp(*LONGEST_PIECE.start(), *LONGEST_PIECE.end());
        let period = commands - self.borders[commands - 1];
        let is_between_rounds = 2 * period > commands || commands.is_multiple_of(period);
        (is_between_rounds && self.piece[0] == kind) || commands >= longest
    }

    /// Counts a command of the sequence. False if it should go straight to the driver, since a wait is likely to follow.
    pub fn count(&mut self, kind: Kind) -> bool {
        if self.length == 0 {
            self.start = [self.start[1], kind];
            self.seems_short = self.short_streaks.get(&self.start) == Some(&SHORT_STREAK);
        }
        self.length += 1;
        !self.seems_short || self.length > MIN_PIECE
    }

    /// Adds the command that was counted last to the piece.
    pub fn add(&mut self, kind: Kind) {
        // Knuth, Morris and Pratt's failure function.
        let mut shorter =
            std::iter::successors(self.borders.last(), |&&border| self.borders.get(border.checked_sub(1)?));
        let border = shorter.find(|&&border| self.piece[border] == kind).map_or(0, |border| border + 1);
        self.borders.push(border);
        self.piece.push(kind);
    }

    pub fn end_piece(&mut self) -> Outline {
        let commands = self.piece.len();
        self.piece.sort_unstable();
        self.piece.dedup();
        let signature = FxBuildHasher.hash_one((&self.piece, commands.max(1).ilog2().min(PIECE.ilog2())));
        let repeats = commands >= (PIECE / 2).max(2 * self.piece.len());
        self.piece.clear();
        self.borders.clear();
        Outline { commands, signature, repeats }
    }

    /// Call it after [`Self::end_piece`].
    pub fn end_sequence(&mut self) {
        match std::mem::take(&mut self.length) {
            0 => {}
            1..MIN_PIECE => {
                if self.short_streaks.len() == MAX_STARTS {
                    self.short_streaks.clear();
                }
                let streak = self.short_streaks.entry(self.start).or_default();
                *streak = SHORT_STREAK.min(*streak + 1);
            }
            _ => drop(self.short_streaks.remove(&self.start)),
        }
    }

    /// For a command whose effect the host can see, and whether it has waited for that in the same call.
    pub fn note_visible(&mut self, blocks: bool) {
        self.must_wait = !blocks;
    }

    /// Whether a wait ends the sequence. A lazy one does so only if it guards something.
    pub fn ends_at_wait(&mut self, is_lazy: bool) -> bool {
        std::mem::take(&mut self.must_wait) || !is_lazy
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pieces of one sequence, and the number of its commands that go straight through.
    fn cut(cutter: &mut Cutter, kinds: impl IntoIterator<Item = Kind>) -> (Vec<Outline>, usize) {
        let (mut pieces, mut passed) = (Vec::new(), 0);
        for kind in kinds {
            pieces.extend(cutter.is_full_before(kind).then(|| cutter.end_piece()));
            if cutter.count(kind) { cutter.add(kind) } else { passed += 1 }
        }
        pieces.push(cutter.end_piece());
        cutter.end_sequence();
        (pieces, passed)
    }

    #[test]
    fn a_long_loop_is_cut_at_multiples_of_its_period_into_like_pieces() {
        let (pieces, passed) = cut(&mut Cutter::default(), (0..7 * 1000).map(|at| at % 7));
        let lengths = Vec::from_iter(pieces.iter().map(|piece| piece.commands));
        assert_eq!((&lengths[..52], passed), (&[133; 52][..], 0));
        assert!(pieces.iter().all(|piece| piece.commands % 7 == 0 && piece.repeats));
        assert_eq!(pieces[4].signature, pieces[5].signature);
    }

    #[test]
    fn a_kind_that_comes_twice_in_a_round_does_not_end_a_piece_half_way() {
        let round = [1, 2, 3, 1, 4, 1, 2, 3, 5, 6, 7];
        let (pieces, _) = cut(&mut Cutter::default(), round.repeat(500));
        assert!(pieces.len() > 10 && pieces.iter().all(|piece| piece.commands % round.len() == 0));
    }

    #[test]
    fn rounds_that_are_longer_than_a_piece_each_become_one() {
        let (pieces, _) = cut(&mut Cutter::default(), (0..700 * 10).map(|at| at % 700));
        assert!(pieces.iter().rev().skip(1).take(6).all(|piece| piece.commands == 700));
    }

    #[test]
    fn a_sequence_that_never_repeats_is_cut_too() {
        let (pieces, _) = cut(&mut Cutter::default(), 0..5000);
        assert!(pieces.iter().all(|piece| piece.commands <= *LONGEST_PIECE.end() && !piece.repeats));
    }

    #[test]
    fn lone_launches_go_straight_through_until_their_sequences_grow() {
        let cutter = &mut Cutter::default();
        let passed = [1, 1, 1, 1, 1, 20, 20].map(|length| cut(cutter, vec![9; length]).1);
        assert_eq!(passed, [0, 0, 0, 1, 1, MIN_PIECE, 0]);
    }

    #[test]
    fn a_lazy_wait_ends_a_sequence_only_after_a_command_that_the_host_can_see() {
        let cutter = &mut Cutter::default();
        assert!(cutter.ends_at_wait(false) && !cutter.ends_at_wait(true));
        cutter.note_visible(false);
        assert!(cutter.ends_at_wait(true) && !cutter.ends_at_wait(true));
    }
}
