//! Which tasks have touched each part of each resource.
//!
//! The spans of a sliced resource are kept in a segment tree, so that every access costs a logarithm of
//! their number, however they overlap.

use super::sets::Set;
use crate::work::{Argument, By, Resource, Span, Work};

/// A node of a segment tree. The arrays are by `Touch`.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    /// The tasks that touched all of it.
    pub whole: [Set; 3],
    /// The tasks that touched only a part.
    pub part: [Set; 3],
    /// Some span covers it exactly, so someone will ask for `part`.
    pub is_asked: bool,
}

pub(super) const UNTOUCHED: Cell = Cell { whole: [Set::EMPTY; 3], part: [Set::EMPTY; 3], is_asked: false };

/// The segment tree of a resource, whose leaves lie between neighbouring `bounds`.
#[derive(Default)]
struct Tree {
    bounds: Vec<u64>,
    first_cell: usize,
}

impl Tree {
    fn leaves(&self) -> usize {
        (self.bounds.len() - 1).next_power_of_two()
    }

    /// The cells that make up `span` (true), and those above them (false).
    fn cover(&self, span: Span, cells: &mut Vec<(usize, bool)>) {
        let [start, end] =
            [span.start, span.end()].map(|bound| self.leaves() + self.bounds.partition_point(|&other| other < bound));
        // Nothing lies past the last bound, and a span that takes that in too needs fewer cells.
        let end = if end - self.leaves() == self.bounds.len() - 1 { 2 * self.leaves() } else { end };
        let (mut low, mut high) = (start, end);
        while low < high {
            if low % 2 == 1 {
                cells.push((self.first_cell + low, true));
            }
            if high % 2 == 1 {
                cells.push((self.first_cell + high - 1, true));
            }
            (low, high) = (low.div_ceil(2), high / 2);
        }
        for height in 1..=self.leaves().ilog2() {
            let (left, right) = (start >> height, (end - 1) >> height);
            let sticks_out = |cell: usize| cell << height < start || (cell + 1) << height > end;
            cells.extend(sticks_out(left).then_some((self.first_cell + left, false)));
            cells.extend((right != left && sticks_out(right)).then_some((self.first_cell + right, false)));
        }
    }
}

/// Where a resource's history is kept.
#[derive(Clone, Copy)]
enum Home {
    /// It is only read, or is one argument of one task.
    Nowhere,
    Cell(u32),
    Tree(u32),
}

/// The cell of printf output and program state.
pub(super) const SIDE_EFFECTS: usize = 0;
/// The cell that a task writes if it may reach any buffer, and that all other tasks then read.
pub(super) const ALL_MEMORY: usize = 1;

/// What has touched each part of each resource so far.
pub(super) struct History {
    pub cells: Vec<Cell>,
    trees: Vec<Tree>,
    homes: By<Resource, Home>,
    pub usage: By<Resource, Usage>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    count: u8,
    is_written: bool,
    is_sliced: bool,
    pub has_image: bool,
}

impl Usage {
    pub fn can_conflict(self) -> bool {
        self.is_written && self.count > 1
    }

    pub fn of(work: &Work) -> By<Resource, Self> {
        let mut all = By::repeat(Self::default(), work.resources().len());
        for argument in work.arguments() {
            let Some(span) = argument.touched() else { continue };
            let usage = &mut all[span.resource];
            usage.count = usage.count.saturating_add(1);
            usage.is_written |= span.touch.writes();
            usage.is_sliced |= span.bytes != work.resources()[span.resource].bytes;
            usage.has_image |= matches!(argument, Argument::Image { .. });
        }
        all
    }
}

impl History {
    pub fn new(work: &Work, usage: By<Resource, Usage>) -> Self {
        let (mut cells, mut trees) = (vec![UNTOUCHED; 2], Vec::new());
        let home = |usage: &Usage| match usage {
            _ if !usage.can_conflict() => Home::Nowhere,
            Usage { is_sliced: true, .. } => {
                trees.push(Tree::default());
                Home::Tree(trees.len() as u32 - 1)
            }
            _ => {
                cells.push(UNTOUCHED);
                Home::Cell(cells.len() as u32 - 1)
            }
        };
        let homes = usage.iter().map(home).collect();
        let mut history = Self { cells, trees, homes, usage };
        if !history.trees.is_empty() {
            history.grow_trees(work);
        }
        history
    }

    fn grow_trees(&mut self, work: &Work) {
        let spans = || work.arguments().iter().filter_map(Argument::touched);
        for span in spans() {
            if let Home::Tree(tree) = self.homes[span.resource] {
                self.trees[tree as usize].bounds.extend([span.start, span.end()]);
            }
        }
        for tree in &mut self.trees {
            tree.bounds.sort_unstable();
            tree.bounds.dedup();
            tree.first_cell = self.cells.len();
            self.cells.resize(tree.first_cell + 2 * tree.leaves(), UNTOUCHED);
        }
        let mut cover = Vec::new();
        for span in spans() {
            self.cover(span, &mut cover);
            cover.drain(..).for_each(|(cell, is_inside)| self.cells[cell].is_asked |= is_inside);
        }
    }

    /// Appends the cells that make up `span` (true), and those above them (false).
    #[inline]
    pub fn cover(&self, span: Span, cells: &mut Vec<(usize, bool)>) {
        match self.homes[span.resource] {
            Home::Cell(cell) if span.bytes > 0 => cells.push((cell as usize, true)),
            Home::Tree(tree) if span.bytes > 0 => self.trees[tree as usize].cover(span, cells),
            _ => {}
        }
    }
}
