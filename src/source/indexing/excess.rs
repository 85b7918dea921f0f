//! How far the accesses through a pointer go past either end of its argument.

use super::affine::{Affine, Bounds, GROUP, LOCAL};
use super::evaluate::{Evaluator, Reached};
use super::term::TermId;
use super::{Access, TokenAt};

/// Each time, the guards and the wish to be outside narrow the box further. One for each axis is enough for nested strides.
const NARROWINGS: usize = 4;

/// The bytes by which accesses pass one end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Excess {
    /// No access that can be followed goes further. It is `u64::MAX` where only the direction is known.
    pub possible: u64,
    /// The furthest that some item is sure to go, with the statement that does.
    pub sure: Option<(u64, TokenAt)>,
    pub sure_write: Option<(u64, TokenAt)>,
}

/// An argument of `bytes`, and one access through it.
#[derive(Clone, Copy)]
struct Question<'a> {
    access: &'a Access,
    bytes: i128,
}

impl Question<'_> {
    /// How far an access at either of two offsets may go before the start and after the end.
    fn at_most(self, [first, last]: [i128; 2]) -> [i128; 2] {
        [-first, last + i128::from(self.access.bytes) - self.bytes]
    }

    /// The same at the least. An access to a part of an element may touch any one byte of it.
    fn at_least(self, offsets: [i128; 2]) -> [i128; 2] {
        let unsure = if self.access.is_whole { 0 } else { i128::from(self.access.bytes) - 1 };
        self.at_most(offsets).map(|excess| excess - unsure)
    }

    /// A form that is at most 0 where the access passes this end.
    fn outside(self, at: &Affine, end: usize) -> Option<Affine> {
        let first_outside = self.bytes + 1 - i128::from(self.access.bytes);
        if end == 0 { at.plus(1, &Affine::of(1)) } else { Affine::of(first_outside).plus(-1, at) }
    }
}

impl Excess {
    fn note_possible(&mut self, bytes: i128) {
        self.possible = self.possible.max(saturated(bytes));
    }

    fn note_sure(&mut self, bytes: i128, access: &Access) {
        let found = (bytes > 0).then_some((saturated(bytes), access.statement));
        self.sure = self.sure.max(found);
        self.sure_write = self.sure_write.max(found.filter(|_| access.is_write));
    }
}

fn saturated(bytes: i128) -> u64 {
    bytes.clamp(0, u64::MAX.into()) as u64
}

impl Evaluator<'_> {
    /// Before the start and after the end of an argument of this size. An index that is read from memory counts for nothing.
    pub fn excess(&mut self, parameter: usize, bytes: u64) -> [Excess; 2] {
        let mut ends = [Excess::default(); 2];
        let is_followed = |access: &&Access| access.parameter == parameter && access.at[0] != TermId::UNKNOWN;
        for access in self.indexing.accesses.iter().filter(is_followed) {
            let question = Question { access, bytes: bytes.into() };
            match self.reach(access) {
                Some(reached) if reached.at[0].is_some() => self.note_affine(question, &reached, &mut ends),
                Some(reached) => self.try_corners(question, &reached.bounds, &mut ends, true),
                None => {}
            }
        }
        ends
    }

    fn note_affine(&self, question: Question<'_>, reached: &Reached, ends: &mut [Excess; 2]) {
        let Some((at, offsets)) = reached.at[0].zip(reached.offsets()) else { return };
        for (end, most) in question.at_most(offsets).into_iter().enumerate().filter(|&(_, most)| most > 0) {
            if let Some(offsets) = reached.sure_offsets() {
                ends[end].note_possible(most);
                ends[end].note_sure(question.at_least(offsets)[end], question.access);
            } else if let Some(bounds) = self.items_outside(question, reached, question.outside(&at, end)) {
                ends[end].note_possible(most);
                self.try_corners(question, &bounds, ends, false);
            }
        }
    }

    /// A box round the items for which `outside` can be at most 0. `None` if the guards keep all those from the access.
    fn items_outside(&self, question: Question<'_>, reached: &Reached, outside: Option<Affine>) -> Option<Bounds> {
        let (Some(outside), mut bounds) = (outside, reached.bounds) else { return Some(reached.bounds) };
        for _ in 0..NARROWINGS {
            let narrower = Self::of_items(self.indexing, self.task, bounds.ids(), Some(outside));
            let mut scope = narrower.scope(question.access.guard);
            scope.keep_up_to_zero(&outside, None);
            if scope.bounds.is_empty() {
                return None;
            }
            if std::mem::replace(&mut bounds, scope.bounds).ids() == bounds.ids() {
                break;
            }
        }
        Some(bounds)
    }

    /// For a single item every formula has a value, so the items at the corners of a box can be asked outright.
    fn try_corners(&self, question: Question<'_>, bounds: &Bounds, ends: &mut [Excess; 2], has_no_form: bool) {
        let [xs, ys, zs] = [0, 1, 2].map(|axis| {
            let (size, _, local) = self.task.axis(axis);
            let local = local.map_or(1, i128::from);
            let by_group = |side: usize| bounds.0[GROUP + axis][side] * local + bounds.0[LOCAL + axis][side];
            let mut ids = Vec::from_iter(bounds.0[axis].into_iter().chain([0, 1].map(by_group)));
            ids.retain(|&id| id < size.into());
            ids.sort_unstable();
            ids.dedup();
            ids
        });
        for ids in xs.iter().flat_map(|x| ys.iter().flat_map(|y| zs.iter().map(|z| [*x, *y, *z]))) {
            let mut one = Self::of_items(self.indexing, self.task, ids.map(|id| [id; 2]), None);
            let Some(reached) = one.reach(question.access) else { continue };
            for (end, excess) in ends.iter_mut().enumerate() {
                if has_no_form && reached.offsets().is_some_and(|offsets| question.at_most(offsets)[end] > 0) {
                    excess.possible = u64::MAX;
                }
                if let Some(offsets) = reached.sure_offsets() {
                    excess.note_sure(question.at_least(offsets)[end], question.access);
                }
            }
        }
    }
}
