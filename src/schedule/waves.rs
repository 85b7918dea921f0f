//! Puts each task in a wave, and dependent tasks of one wave in pipelines.

use super::dependencies::{Edge, Graph, Set};
use super::{Problem, Reason, Strategy, Unit, cost};

/// The most items in a step that one group walks.
const MAX_STEP_ITEMS: u64 = 16_384;

/// What is settled of each task before it gets a wave.
#[derive(Clone, Copy)]
pub(super) struct Choices<'a> {
    pub units: &'a [Unit],
    /// By member.
    pub unit_of: &'a [usize],
    /// By task: why it runs solo.
    pub reasons: &'a [Option<Reason>],
}

/// Disjoint sets of tasks, each led by its lowest.
pub(super) struct Groups(Vec<u32>);

impl Groups {
    pub fn new(tasks: usize) -> Self {
        Self((0..tasks as u32).collect())
    }

    pub fn leader(&mut self, mut task: u32) -> u32 {
        while self.0[task as usize] != task {
            self.0[task as usize] = self.0[self.0[task as usize] as usize];
            task = self.0[task as usize];
        }
        task
    }

    pub fn join(&mut self, a: u32, b: u32) -> u32 {
        let (a, b) = (self.leader(a), self.leader(b));
        self.0[a.max(b) as usize] = a.min(b);
        a.min(b)
    }
}

pub(crate) struct Levels {
    /// By task.
    pub wave: Vec<u32>,
    /// By task, the first step of its pipeline; empty if there are no pipelines.
    pub(super) leader: Vec<u32>,
    /// For each task that waits: a task that it waits for longest, and through which parameter.
    pub waits: Vec<(u32, u32, Option<u16>)>,
}

/// The tasks of one pipeline, taken together.
#[derive(Clone, Copy)]
struct Pipeline {
    /// `None` if no group can walk it.
    unit: Option<usize>,
    /// The group size that its cooperative steps need, or 0.
    group: u32,
    walk_us: f32,
    /// How many launches its longest chain would take, a wave at a time.
    depth: u32,
}

impl Pipeline {
    fn merged(self, other: Self) -> Option<Self> {
        let fits = self.unit.is_some()
            && self.unit == other.unit
            && (self.group == other.group || self.group.min(other.group) == 0);
        fits.then_some(Self { group: self.group.max(other.group), walk_us: self.walk_us + other.walk_us, ..self })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SetState {
    Unknown,
    /// Those of its tasks that are in its last wave are one pipeline.
    Joined,
    /// They could not be made one, and are not tried again.
    Blocked,
}

impl Levels {
    pub fn count(&self) -> u32 {
        self.wave.iter().max().map_or(0, |last| last + 1)
    }

    /// Each task in the wave after the last that it depends on.
    pub fn waves(graph: &Graph) -> Self {
        Self::assign(graph, |_, _, _, _| false)
    }

    /// Visits the tasks that have edges. `joins` says whether one may stay in the last wave that it depends on.
    fn assign(graph: &Graph, mut joins: impl FnMut(&[Edge], u32, &[u32], &[u32]) -> bool) -> Self {
        let mut levels = Self { wave: vec![0; graph.tasks], leader: Vec::new(), waits: Vec::new() };
        // For each set, one of its tasks in its last wave.
        let mut latest = vec![0];
        for edges in graph.edges.chunk_by(|a, b| a.task == b.task) {
            let (task, wave) = (edges[0].task, &mut levels.wave);
            for link in graph.links[latest.len()..].iter().take_while(|link| link.task < task) {
                let other = latest[link.rest.index()];
                latest.push(if !link.rest.is_empty() && wave[other as usize] > wave[link.task as usize] {
                    other
                } else {
                    link.task
                });
            }
            let Some(longest) =
                edges.iter().max_by_key(|edge| (wave[latest[edge.on.index()] as usize], latest[edge.on.index()]))
            else {
                continue;
            };
            let last_wave = wave[latest[longest.on.index()] as usize];
            wave[task as usize] = last_wave + u32::from(!joins(edges, last_wave, wave, &latest));
            levels.waits.push((task, latest[longest.on.index()], longest.parameter));
        }
        levels
    }

    /// Like [`Self::waves`], but a task stays in its inputs' wave where one group can walk them all.
    pub(super) fn pipelines(problem: Problem<'_>, choices: Choices<'_>, graph: &Graph) -> Self {
        let alone = |(task, reason): (&super::Task, &Option<Reason>)| Pipeline {
            unit: (reason.is_none() && task.range.items() <= MAX_STEP_ITEMS)
                .then(|| choices.unit_of[task.member as usize]),
            group: if problem.member(task).is_cooperative() { task.range.group_size() } else { 0 },
            walk_us: cost::walk_us(problem, task),
            depth: 1,
        };
        let mut pipelines: Vec<Pipeline> = problem.work.tasks.iter().zip(choices.reasons).map(alone).collect();
        let mut groups = Groups::new(graph.tasks);
        let mut states = vec![SetState::Unknown; graph.links.len()];
        let (mut leaders, mut visited) = (Vec::new(), Vec::<Set>::new());
        let mut levels = Self::assign(graph, |edges, last_wave, wave, latest| {
            let task = edges[0].task;
            let is_late = |set: Set| !set.is_empty() && wave[latest[set.index()] as usize] == last_wave;
            let late_edges = || edges.iter().filter(|edge| is_late(edge.on));
            if pipelines[task as usize].unit.is_none() || late_edges().any(|edge| edge.needs_new_launch) {
                return false;
            }
            let (mut is_blocked, mut depth) = (false, 0);
            leaders.clear();
            visited.clear();
            for edge in late_edges() {
                let mut set = edge.on;
                while is_late(set) {
                    let (link, state) = (graph.links[set.index()], states[set.index()]);
                    let step = if state == SetState::Unknown { link.task } else { latest[set.index()] };
                    if wave[step as usize] == last_wave {
                        depth = depth.max(pipelines[step as usize].depth);
                        leaders.push(groups.leader(step));
                    }
                    is_blocked |= state == SetState::Blocked;
                    if state != SetState::Unknown {
                        break;
                    }
                    visited.push(set);
                    set = link.rest;
                }
            }
            leaders.sort_unstable();
            leaders.dedup();
            let merged = leaders
                .iter()
                .try_fold(pipelines[task as usize], |merged, &leader| merged.merged(pipelines[leader as usize]));
            let is_worthwhile = |merged: &Pipeline| {
                problem.strategy != Strategy::Auto || cost::may_walk(problem, merged.walk_us, depth + 1)
            };
            let merged = merged.filter(|merged| !is_blocked && is_worthwhile(merged));
            // Marking the sets keeps the work linear. One that holds a single task is cheap to try again.
            let state = if merged.is_some() { SetState::Joined } else { SetState::Blocked };
            visited
                .iter()
                .filter(|set| merged.is_some() || is_late(graph.links[set.index()].rest))
                .for_each(|set| states[set.index()] = state);
            let Some(merged) = merged else { return false };
            let leader = leaders.iter().fold(task, |joined, &leader| groups.join(joined, leader)) as usize;
            pipelines[leader] = Pipeline { depth: pipelines[leader].depth, ..merged };
            pipelines[task as usize].depth = depth + 1;
            true
        });
        levels.leader = (0..graph.tasks as u32).map(|task| groups.leader(task)).collect();
        levels
    }
}
