//! The part of each set of tasks that a link must wait for, and where those tasks went.
//!
//! A task that joins a set after some other has waited for that set conflicts with that other, and so
//! follows it and all that it waited for. So only the members since the last wait count, and each is walked once.

use crate::error::{Invariant, Result};
use crate::schedule::graph::dependencies::Graph;
use crate::schedule::graph::sets::{Node, Set};
use crate::work::{By, Id, Task};

/// A task's launch, as a position in the list of them, and its place there.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub launch: u32,
    pub place: u32,
}

/// The last launch that holds some of a set, and the one before that.
#[derive(Clone, Copy, Default)]
pub(super) struct Reach {
    pub last: u32,
    pub before: Option<u32>,
}

pub(super) struct Sets<'a> {
    graph: &'a Graph,
    is_waited_for: By<Node, bool>,
    reaches: By<Node, Option<Reach>>,
    pub positions: By<Task, Option<Position>>,
}

impl<'a> Sets<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let mut is_waited_for = By::repeat(false, graph.nodes.len());
        graph.edges.iter().for_each(|edge| is_waited_for[edge.on] = true);
        Self {
            graph,
            is_waited_for,
            reaches: By::repeat(None, graph.nodes.len()),
            positions: By::repeat(None, graph.tasks),
        }
    }

    /// Where the members that count have gone.
    pub fn members(&self, set: Set) -> impl Iterator<Item = Result<Position>> {
        let rest =
            |&set: &Set| Some(self.graph.nodes[set].rest).filter(|&rest| !rest.is_empty() && !self.is_waited_for[rest]);
        let tasks = std::iter::successors(Some(set), rest).map(|set| self.graph.nodes[set].task);
        tasks.map(|task| self.positions[task].or_internal("a task is placed before one that it waits for"))
    }

    pub fn reach(&mut self, set: Set) -> Result<Reach> {
        if let Some(known) = self.reaches[set] {
            return Ok(known);
        }
        let (mut last, mut before) = (None, None);
        for member in self.members(set) {
            let launch = Some(member?.launch);
            if launch != last {
                before = before.max(launch.min(last));
                last = last.max(launch);
            }
        }
        Ok(*self.reaches[set].insert(Reach { last: last.or_internal("a task waits for an empty set")?, before }))
    }

    pub fn place(&mut self, task: Id<Task>, launch: usize, place: usize) {
        self.positions[task] = Some(Position { launch: launch as u32, place: place as u32 });
    }
}
