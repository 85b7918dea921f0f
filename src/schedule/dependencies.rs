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

/// What has touched each part of each resource so far.
struct History {
    /// One for each resource, one for side effects, and then the trees.
    cells: Vec<Cell>,
    /// By resource; shorter, or with no bounds, for those that are only used whole.
    trees: Vec<Tree>,
    is_written: Vec<bool>,
    has_image: Vec<bool>,
}

impl History {
    fn new(work: &Work) -> Self {
        let resources = work.resources.len();
        let mut history = Self {
            cells: vec![UNTOUCHED; resources + 1],
            trees: Vec::new(),
            is_written: work.written_resources(),
            has_image: vec![false; resources],
        };
        let spans = || work.arguments.iter().filter_map(Argument::span);
        for argument in &work.arguments {
            let Some(span) = argument.span() else { continue };
            let (resource, whole) = (span.resource as usize, work.resources[span.resource as usize].bytes);
            history.has_image[resource] |= matches!(argument, Argument::Image { .. });
            if span.bytes != whole && history.is_written[resource] {
                history.trees.resize_with(resources, Tree::default);
                let bounds = &mut history.trees[resource].bounds;
                if bounds.is_empty() {
                    bounds.extend([0, whole]);
                }
                bounds.extend([span.start, span.end()]);
            }
        }
        for tree in history.trees.iter_mut().filter(|tree| !tree.bounds.is_empty()) {
            tree.bounds.sort_unstable();
            tree.bounds.dedup();
            tree.first_cell = history.cells.len();
            history.cells.resize(tree.first_cell + 2 * tree.leaves(), UNTOUCHED);
        }
        if !history.trees.is_empty() {
            let mut cover = Vec::new();
            for span in spans() {
                history.cover(span, &mut cover);
                cover.drain(..).for_each(|(cell, is_inside)| history.cells[cell].is_asked |= is_inside);
            }
        }
        history
    }

    #[inline]
    fn cover(&self, span: Span, cells: &mut Vec<(usize, bool)>) {
        let resource = span.resource as usize;
        if span.bytes == 0 || !self.is_written[resource] {
            return;
        }
        match self.trees.get(resource) {
            Some(tree) if !tree.bounds.is_empty() => tree.cover(span, cells),
            _ => cells.push((resource, true)),
        }
    }
}

impl Graph {
    pub fn new(work: &Work, members: &[Member<'_>]) -> Self {
        let mut graph =
            Self { tasks: work.tasks.len(), edges: Vec::new(), links: Vec::with_capacity(work.tasks.len() + 1) };
        graph.links.push(Link { task: 0, rest: Set::EMPTY });
        let mut history = History::new(work);
        let (mut cover, mut touches) = (Vec::new(), Vec::new());
        for (index, task) in (0..).zip(&work.tasks).filter(|(_, task)| task.range.items() > 0) {
            // All of a task's edges come before any of its updates, or it would wait for itself.
            for (parameter, argument) in (0..).zip(work.arguments_of(task)) {
                let Some(span) = argument.span() else { continue };
                let needs_new_launch =
                    history.has_image[span.resource as usize] || matches!(argument, Argument::Constant(_));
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
                let (cell, edge) = (
                    work.resources.len(),
                    Edge { task: index, on: Set::EMPTY, parameter: None, needs_new_launch: false },
                );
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
