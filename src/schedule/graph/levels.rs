//! Puts each task in a dependency level.

use super::dependencies::{Edge, Graph};
use super::sets::{Node, Set};
use crate::work::{By, Id, Task};

/// An order of the tasks: in levels, and within a level in pipelines.
pub(crate) struct Levels {
    pub(super) level: By<Task, u32>,
    /// The first step of each task's pipeline; empty if there are no pipelines.
    pub(crate) leader: By<Task, Id<Task>>,
    has_waits: bool,
}

/// Of all that a task depends on, one in the last launch.
#[derive(Clone, Copy)]
pub(crate) struct LongestWait {
    pub task: Id<Task>,
    pub on: Id<Task>,
    /// `None` for output or program state.
    pub parameter: Option<u16>,
    pub needs_new_launch: bool,
}

/// The levels of the tasks so far.
pub(crate) struct Progress {
    pub level: By<Task, u32>,
    /// For each set, one of its tasks in its last level.
    pub latest: By<Node, Id<Task>>,
}

impl Progress {
    pub fn last_level(&self, set: Set) -> u32 {
        self.level[self.latest[set]]
    }

    /// Takes in the sets of the tasks before this one.
    fn advance_to(&mut self, task: Id<Task>, graph: &Graph) {
        while let Some(node) = graph.nodes.get(self.latest.next_id()).filter(|node| node.task < task) {
            let is_rest_later = !node.rest.is_empty() && self.last_level(node.rest) > self.level[node.task];
            self.latest.push(if is_rest_later { self.latest[node.rest] } else { node.task });
        }
    }
}

impl Levels {
    /// Each task in the level after the last that it depends on.
    pub fn of(graph: &Graph) -> Self {
        Self::assign(graph, |_, _, _| false)
    }

    /// Visits the tasks that have edges. `joins` says whether one may stay in the last level that it depends on.
    pub(crate) fn assign(graph: &Graph, mut joins: impl FnMut(&[Edge], u32, &Progress) -> bool) -> Self {
        let mut progress = Progress { level: By::repeat(0, graph.tasks), latest: By::repeat(Id::new(0), 1) };
        for edges in graph.edges.chunk_by(|a, b| a.task == b.task) {
            let task = edges[0].task;
            progress.advance_to(task, graph);
            let last_level = edges.iter().map(|edge| progress.last_level(edge.on)).fold(0, u32::max);
            progress.level[task] = last_level + u32::from(!joins(edges, last_level, &progress));
        }
        Self { level: progress.level, leader: By::default(), has_waits: !graph.edges.is_empty() }
    }

    pub fn count(&self) -> u32 {
        self.level.iter().max().map_or(0, |last| last + 1)
    }

    pub fn level(&self, task: Id<Task>) -> u32 {
        self.level[task]
    }

    /// For each task that waits, now that each has its launch.
    pub fn longest_waits(
        &self,
        graph: &Graph,
        launch: impl Fn(Id<Task>) -> Option<usize>,
    ) -> By<Task, Option<LongestWait>> {
        let mut latest: By<Node, Id<Task>> = By::default();
        for node in graph.nodes.iter() {
            let rest = (!node.rest.is_empty()).then(|| latest[node.rest]);
            let lateness = |&task: &Id<Task>| (launch(task), self.level.get(task), task);
            latest.push(rest.map_or(node.task, |rest| std::cmp::max_by_key(node.task, rest, lateness)));
        }
        let mut waits = By::repeat(None, graph.tasks);
        for edges in graph.edges.chunk_by(|a, b| a.task == b.task) {
            let all = edges.iter().map(|&Edge { task, on, parameter, needs_new_launch }| LongestWait {
                task,
                on: latest[on],
                parameter,
                needs_new_launch,
            });
            waits[edges[0].task] =
                all.max_by_key(|wait| (launch(wait.on), wait.needs_new_launch, self.level[wait.on], wait.on));
        }
        waits
    }

    pub(crate) fn has_pipelines(&self) -> bool {
        self.leader.entries().any(|(task, &leader)| task != leader)
    }

    pub(crate) fn has_waits(&self) -> bool {
        self.has_waits
    }

    /// The first step of the task's pipeline, or else the task itself.
    pub(crate) fn leader(&self, task: Id<Task>) -> Id<Task> {
        self.leader.get(task).copied().unwrap_or(task)
    }
}
