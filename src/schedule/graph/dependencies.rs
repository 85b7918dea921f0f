//! Which earlier tasks each task must wait for.
//!
//! A thousand readers before a thousand writers would be a million edges, so an edge leads to a [`Set`] of tasks.

use super::history::{ALL_MEMORY, Cell, History, SIDE_EFFECTS, UNTOUCHED, Usage};
use super::partition::Partition;
use super::sets::{Node, Set};
use crate::work::{Argument, By, Case, Id, Task, Touch, Work};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    pub task: Id<Task>,
    pub on: Set,
    /// The parameter that causes it; `None` for output, program state, or a pointer from memory.
    pub parameter: Option<u16>,
    /// The data passes a cache that only a new launch refreshes, or fills the launch's `printf` buffer.
    pub needs_new_launch: bool,
}

#[derive(Default)]
pub(crate) struct Graph {
    pub(crate) tasks: usize,
    /// Both are in the order of their tasks.
    pub(crate) edges: Vec<Edge>,
    pub(crate) nodes: By<Node>,
}

const TOUCHES: [Touch; 3] = [Touch::Read, Touch::Shared, Touch::Write];

impl Graph {
    pub fn new(work: &Work, cases: &By<Case>) -> Self {
        let nodes = By::repeat(Node { task: Id::new(0), rest: Set::EMPTY }, 1);
        let mut graph = Self { tasks: work.tasks().len(), edges: Vec::new(), nodes };
        let usage = Usage::of(work);
        let follows_addresses = cases.iter().any(Case::reaches_any_buffer);
        if !usage.iter().any(|usage| usage.can_conflict())
            && !cases.iter().any(Case::has_side_effects)
            && !follows_addresses
        {
            return graph;
        }
        let mut history = History::new(work, usage);
        let (mut cover, mut touches) = (Vec::new(), Vec::new());
        for (id, task) in work.tasks().entries().filter(|(_, task)| task.range.items() > 0) {
            // All of a task's edges come before any of its updates, or it would wait for itself.
            for (parameter, argument) in (0..).zip(work.arguments_of(task)) {
                let is_used = cases[task.case].kernel.params[usize::from(parameter)].is_used;
                let Some(span) = argument.touched().filter(|_| is_used) else { continue };
                let needs_new_launch =
                    history.usage[span.resource].has_image || matches!(argument, Argument::Constant(_));
                let edge = Edge { task: id, on: Set::EMPTY, parameter: Some(parameter), needs_new_launch };
                history.cover(span, &mut cover);
                for (cell, is_inside) in cover.drain(..) {
                    graph.wait_for(&history.cells[cell], is_inside, span.touch, edge);
                    if is_inside || history.cells[cell].is_asked {
                        touches.push((cell, is_inside, span.touch));
                    }
                }
            }
            let case = &cases[task.case];
            let on_all_memory = if case.reaches_any_buffer() { Touch::Write } else { Touch::Read };
            let unnamed = [
                case.has_side_effects().then_some((SIDE_EFFECTS, Touch::Write)),
                follows_addresses.then_some((ALL_MEMORY, on_all_memory)),
            ];
            for (cell, touch) in unnamed.into_iter().flatten() {
                let edge = Edge { task: id, on: Set::EMPTY, parameter: None, needs_new_launch: true };
                graph.wait_for(&history.cells[cell], true, touch, edge);
                touches.push((cell, true, touch));
            }
            for (cell, is_inside, touch) in touches.drain(..) {
                let cell = &mut history.cells[cell];
                if is_inside && touch == Touch::Write {
                    // Whoever waits for this task waits for those that it waited for.
                    *cell = Cell { is_asked: cell.is_asked, ..UNTOUCHED };
                }
                let set = if is_inside { &mut cell.whole[touch as usize] } else { &mut cell.part[touch as usize] };
                *set = graph.nodes.push(Node { task: id, rest: *set });
            }
        }
        graph
    }

    pub(crate) fn edges_of(&self, task: Id<Task>) -> &[Edge] {
        let from_task = &self.edges[self.edges.partition_point(|edge| edge.task < task)..];
        &from_task[..from_task.iter().take_while(|edge| edge.task == task).count()]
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
    pub fn components(&self) -> By<Task, Id<Task>> {
        let mut partition = Partition::new(self.tasks);
        let mut is_joined = By::repeat(false, self.nodes.len());
        for edge in &self.edges {
            let mut set = edge.on;
            while !set.is_empty() {
                partition.join(edge.task, self.nodes[set].task);
                if std::mem::replace(&mut is_joined[set], true) {
                    break;
                }
                set = self.nodes[set].rest;
            }
        }
        partition.into_leaders()
    }
}
