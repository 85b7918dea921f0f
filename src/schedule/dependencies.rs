//! Which earlier tasks each task must wait for.
//!
//! A thousand readers before a thousand writers would be a million edges, so an edge leads to a
//! [`Set`] of tasks, and sets share their tails. The spans of a sliced resource are kept in a
//! segment tree, so that every access costs a logarithm of their number, however they overlap.

use super::{Argument, Member, Span, Touch, Work};

/// A list of tasks that grows at its head.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Set(u32);

impl Set {
    const EMPTY: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    pub task: u32,
    pub rest: Set,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub task: u32,
    pub on: Set,
    /// The parameter that causes it; `None` for output or program state.
    pub parameter: Option<u16>,
    /// The data passes a cache that only a new launch refreshes.
    pub needs_new_launch: bool,
}

pub(crate) struct Graph {
    pub(super) tasks: usize,
    /// Both are in the order of their tasks. The first link stands for the empty set.
    pub(super) edges: Vec<Edge>,
    pub(super) links: Vec<Link>,
}

const TOUCHES: [Touch; 3] = [Touch::Read, Touch::Shared, Touch::Write];

/// A node of a segment tree. The arrays are by [`Touch`].
#[derive(Clone, Copy)]
struct Cell {
    /// The tasks that touched all of it.
    whole: [Set; 3],
    /// The tasks that touched only a part.
    part: [Set; 3],
    /// Some span covers it exactly, so someone will ask for `part`.
    is_asked: bool,
}

const UNTOUCHED: Cell = Cell { whole: [Set::EMPTY; 3], part: [Set::EMPTY; 3], is_asked: false };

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
const SIDE_EFFECTS: usize = 0;

/// What has touched each part of each resource so far.
struct History {
    cells: Vec<Cell>,
    trees: Vec<Tree>,
    /// By resource.
    homes: Vec<Home>,
    usage: Vec<Usage>,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    count: u8,
    is_written: bool,
    is_sliced: bool,
    has_image: bool,
}

impl Usage {
    fn can_conflict(self) -> bool {
        self.is_written && self.count > 1
    }

    fn of(work: &Work) -> Vec<Self> {
        let mut all = vec![Self::default(); work.resources.len()];
        for argument in &work.arguments {
            let Some(span) = argument.span() else { continue };
            let usage = &mut all[span.resource as usize];
            usage.count = usage.count.saturating_add(1);
            usage.is_written |= span.touch != Touch::Read;
            usage.is_sliced |= span.bytes != work.resources[span.resource as usize].bytes;
            usage.has_image |= matches!(argument, Argument::Image { .. });
        }
        all
    }
}

impl History {
    fn new(work: &Work, usage: Vec<Usage>) -> Self {
        let (mut cells, mut trees) = (vec![UNTOUCHED], Vec::new());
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
        let spans = || work.arguments.iter().filter_map(Argument::span);
        for span in spans() {
            if let Home::Tree(tree) = self.homes[span.resource as usize] {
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

    #[inline]
    fn cover(&self, span: Span, cells: &mut Vec<(usize, bool)>) {
        match self.homes[span.resource as usize] {
            Home::Cell(cell) if span.bytes > 0 => cells.push((cell as usize, true)),
            Home::Tree(tree) if span.bytes > 0 => self.trees[tree as usize].cover(span, cells),
            _ => {}
        }
    }
}

impl Graph {
    pub fn new(work: &Work, members: &[Member<'_>]) -> Self {
        let mut graph =
            Self { tasks: work.tasks.len(), edges: Vec::new(), links: vec![Link { task: 0, rest: Set::EMPTY }] };
        let usage = Usage::of(work);
        if !usage.iter().any(|usage| usage.can_conflict()) && !members.iter().any(Member::has_side_effects) {
            return graph;
        }
        let mut history = History::new(work, usage);
        let (mut cover, mut touches) = (Vec::new(), Vec::new());
        for (index, task) in (0..).zip(&work.tasks).filter(|(_, task)| task.range.items() > 0) {
            // All of a task's edges come before any of its updates, or it would wait for itself.
            for (parameter, argument) in (0..).zip(work.arguments_of(task)) {
                let Some(span) = argument.span() else { continue };
                let needs_new_launch =
                    history.usage[span.resource as usize].has_image || matches!(argument, Argument::Constant(_));
                let edge = Edge { task: index, on: Set::EMPTY, parameter: Some(parameter), needs_new_launch };
                history.cover(span, &mut cover);
                for (cell, is_inside) in cover.drain(..) {
                    graph.wait_for(&history.cells[cell], is_inside, span.touch, edge);
                    if is_inside || history.cells[cell].is_asked {
                        touches.push((cell, is_inside, span.touch));
                    }
                }
            }
            if members[task.member as usize].has_side_effects() {
                let (cell, edge) =
                    (SIDE_EFFECTS, Edge { task: index, on: Set::EMPTY, parameter: None, needs_new_launch: false });
                graph.wait_for(&history.cells[cell], true, Touch::Write, edge);
                touches.push((cell, true, Touch::Write));
            }
            for (cell, is_inside, touch) in touches.drain(..) {
                let cell = &mut history.cells[cell];
                if is_inside && touch == Touch::Write {
                    // Whoever waits for this task waits for those that it waited for.
                    *cell = Cell { is_asked: cell.is_asked, ..UNTOUCHED };
                }
                let set = if is_inside { &mut cell.whole[touch as usize] } else { &mut cell.part[touch as usize] };
                graph.links.push(Link { task: index, rest: *set });
                *set = Set(graph.links.len() as u32 - 1);
            }
        }
        graph
    }

    #[inline]
    fn wait_for(&mut self, cell: &Cell, is_inside: bool, touch: Touch, edge: Edge) {
        for other in TOUCHES.into_iter().filter(|&other| touch.conflicts_with(other)) {
            let part = if is_inside { cell.part[other as usize] } else { Set::EMPTY };
            for on in [cell.whole[other as usize], part] {
                if !on.is_empty() {
                    self.edges.push(Edge { on, ..edge });
                }
            }
        }
    }

    /// For each task, the lowest task that it is connected to by dependencies in either direction.
    pub fn components(&self) -> Vec<u32> {
        let mut groups = super::waves::Groups::new(self.tasks);
        let mut is_joined = vec![false; self.links.len()];
        for edge in &self.edges {
            let mut set = edge.on;
            while !set.is_empty() {
                groups.join(edge.task, self.links[set.index()].task);
                if std::mem::replace(&mut is_joined[set.index()], true) {
                    break;
                }
                set = self.links[set.index()].rest;
            }
        }
        (0..self.tasks as u32).map(|task| groups.leader(task)).collect()
    }
}
