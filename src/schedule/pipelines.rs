//! Keeps a task in the level of its inputs where one group can walk them all.

use super::cost;
use super::graph::dependencies::{Edge, Graph};
use super::graph::levels::{Levels, Progress};
use super::graph::partition::Partition;
use super::graph::sets::{Node, Set};
use super::launch::choices::Choices;
use super::launch::kernel_sets::KernelSet;
use super::problem::Problem;
use crate::work::{By, Id, Task};

/// The most items in a step that one group walks.
pub(super) const MAX_STEP_ITEMS: u64 = 16_384;

/// The tasks of one pipeline, taken together.
#[derive(Clone, Copy)]
struct Pipeline {
    /// `None` if no group can walk it.
    kernel_set: Option<Id<KernelSet>>,
    /// The group size that its cooperative steps need, or 0.
    group: u32,
    walk_us: f32,
}

impl Pipeline {
    fn merged(self, other: Self) -> Option<Self> {
        let fits = self.kernel_set.is_some()
            && self.kernel_set == other.kernel_set
            && (self.group == other.group || self.group.min(other.group) == 0);
        fits.then_some(Self { group: self.group.max(other.group), walk_us: self.walk_us + other.walk_us, ..self })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SetState {
    Unknown,
    /// Those of its tasks that are in its last level are one pipeline.
    Joined,
    /// They could not be made one, and are not tried again.
    Blocked,
}

/// What a task depends on in the last level that it depends on.
#[derive(Default)]
struct Inputs {
    leaders: Vec<Id<Task>>,
    /// The sets that were looked into.
    visited: Vec<Set>,
    depth: u32,
    is_blocked: bool,
}

struct Finder<'a> {
    problem: Problem<'a>,
    graph: &'a Graph,
    partition: Partition,
    /// Only those of leaders are up to date.
    pipelines: By<Task, Pipeline>,
    /// How many launches the steps up to this one would take, a level at a time.
    depths: By<Task, u32>,
    states: By<Node, SetState>,
}

/// Only a task that `suits` can be a step.
pub(super) fn find(
    problem: Problem<'_>,
    choices: &Choices<'_>,
    graph: &Graph,
    suits: impl Fn(&Task) -> bool,
) -> Levels {
    let alone = |(id, task): (Id<Task>, &Task)| {
        // Items that have skipped a barrier would meet the others' at the one between steps.
        let can_be_walked = choices.reasons[id].is_none() && task.hazard.is_none() && suits(task);
        Pipeline {
            kernel_set: can_be_walked.then(|| choices.kernel_sets.of(task.case)),
            group: if problem.case(task).is_cooperative() { task.range.group_size() } else { 0 },
            walk_us: cost::walk_us(problem, task),
        }
    };
    let mut finder = Finder {
        problem,
        graph,
        partition: Partition::new(graph.tasks),
        pipelines: problem.work.tasks().entries().map(alone).collect(),
        depths: By::repeat(1, graph.tasks),
        states: By::repeat(SetState::Unknown, graph.nodes.len()),
    };
    let mut inputs = Inputs::default();
    let mut levels = Levels::assign(graph, |edges, level, progress| finder.join(edges, level, progress, &mut inputs));
    levels.leader = finder.partition.into_leaders();
    levels
}

impl Finder<'_> {
    /// Makes one pipeline of a task and its inputs in `level`, if that is possible and worthwhile.
    fn join(&mut self, edges: &[Edge], level: u32, progress: &Progress, inputs: &mut Inputs) -> bool {
        let task = edges[0].task;
        let is_late = |set: Set| !set.is_empty() && progress.last_level(set) == level;
        if self.pipelines[task].kernel_set.is_none()
            || edges.iter().any(|edge| edge.needs_new_launch && is_late(edge.on))
        {
            return false;
        }
        self.gather(edges, level, progress, inputs);
        let merged = self.merged(task, inputs);
        // Marking the sets keeps the work linear. One that holds a single task is cheap to try again.
        for &set in &inputs.visited {
            if merged.is_some() {
                self.states[set] = SetState::Joined;
            } else if is_late(self.graph.nodes[set].rest) {
                self.states[set] = SetState::Blocked;
            }
        }
        let Some(merged) = merged else { return false };
        let leader = inputs.leaders.iter().fold(task, |joined, &leader| self.partition.join(joined, leader));
        self.pipelines[leader] = merged;
        self.depths[task] = inputs.depth + 1;
        true
    }

    /// `inputs` only lends its memory.
    fn gather(&mut self, edges: &[Edge], level: u32, progress: &Progress, inputs: &mut Inputs) {
        inputs.leaders.clear();
        inputs.visited.clear();
        inputs.depth = 0;
        inputs.is_blocked = false;
        for edge in edges {
            let mut set = edge.on;
            while !set.is_empty() && progress.last_level(set) == level {
                let (node, state) = (self.graph.nodes[set], self.states[set]);
                let step = if state == SetState::Unknown { node.task } else { progress.latest[set] };
                if progress.level[step] == level {
                    inputs.depth = inputs.depth.max(self.depths[step]);
                    inputs.leaders.push(self.partition.leader(step));
                }
                inputs.is_blocked |= state == SetState::Blocked;
                if state != SetState::Unknown {
                    break;
                }
                inputs.visited.push(set);
                set = node.rest;
            }
        }
        inputs.leaders.sort_unstable();
        inputs.leaders.dedup();
    }

    fn merged(&self, task: Id<Task>, inputs: &Inputs) -> Option<Pipeline> {
        let mut merged = self.pipelines[task];
        for &leader in &inputs.leaders {
            merged = merged.merged(self.pipelines[leader])?;
        }
        let is_worthwhile =
            !self.problem.options().weighs_costs || cost::may_walk(self.problem, merged.walk_us, inputs.depth + 1);
        (is_worthwhile && !inputs.is_blocked).then_some(merged)
    }
}
