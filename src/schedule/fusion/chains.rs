//! Gathers dependent tasks into chains.
//!
//! A task may join the last of the chains that it depends on, and runs in that one's place: all else that it needs comes
//! earlier. A chain on which nothing else depends yet can move down to there too, as the two sides of `2 * x + 3 * y` do.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Chain;
use super::survey::Surveyor;
use crate::schedule::command::Reason;
use crate::schedule::graph::dependencies::{Edge, Graph};
use crate::schedule::graph::sets::Node;
use crate::schedule::launch::kernel_sets::{KernelSet, KernelSets, LINK_PARAMETERS};
use crate::schedule::launch::solo;
use crate::schedule::problem::Problem;
use crate::source::Uses;
use crate::work::{Argument, By, Id, NdRange, Resource, Task};

/// A fused kernel reads all its steps' arguments into registers, and each new task is checked against all.
const MAX_STEPS: usize = 32;
/// Past this, a chain goes on only to read a temporary, so that it ends where none is alive.
pub(in crate::schedule) const ENOUGH_STEPS: usize = 16;
/// A task that depends on more than this many starts a chain of its own.
const MAX_INPUTS: usize = 2 * MAX_STEPS;
const MAX_ARGUMENTS: usize = 64;

type Tasks = SmallVec<[Id<Task>; 8]>;

struct Finder<'a, 'b> {
    surveyor: &'b mut Surveyor<'a>,
    problem: Problem<'a>,
    graph: &'b Graph,
    kernel_sets: &'b KernelSets,
    unstored_images: &'b FxHashSet<Id<Resource>>,
    /// For each task, the one in whose place it runs.
    anchors: By<Task, Id<Task>>,
    /// By anchor, the tasks of each chain.
    members: FxHashMap<Id<Task>, Tasks>,
    /// By anchor: a task outside depends on it, so it cannot move.
    is_pinned: By<Task, bool>,
    /// The longest path of dependencies within its chain that ends at each task.
    depths: By<Task, u8>,
    /// All the tasks of the set are pinned.
    is_set_pinned: By<Node, bool>,
}

pub(super) fn find(
    surveyor: &mut Surveyor<'_>,
    graph: &Graph,
    kernel_sets: &KernelSets,
    unstored_images: &FxHashSet<Id<Resource>>,
) -> Vec<Chain> {
    let problem = surveyor.problem;
    let mut finder = Finder {
        surveyor,
        problem,
        graph,
        kernel_sets,
        unstored_images,
        anchors: problem.work.tasks().ids().collect(),
        members: FxHashMap::default(),
        is_pinned: By::repeat(false, graph.tasks),
        depths: By::repeat(1, graph.tasks),
        is_set_pinned: By::repeat(false, graph.nodes.len()),
    };
    for edges in graph.edges.chunk_by(|a, b| a.task == b.task) {
        match finder.inputs(edges) {
            Some(inputs) => finder.join(edges[0].task, &inputs),
            None => finder.pin_all(edges),
        }
    }
    let chain = |(anchor, tasks): (Id<Task>, Tasks)| Chain {
        range: common_range(problem, &tasks),
        tasks: tasks.into_vec(),
        held: Vec::new(),
        reused: Vec::new(),
        fused_kernel: None,
        anchor,
    };
    let mut chains: Vec<Chain> = finder.members.into_iter().map(chain).collect();
    chains.sort_unstable_by_key(|chain| chain.anchor);
    chains
}

/// For a chain whose scalars may have changed.
pub(super) fn still_holds(surveyor: &mut Surveyor<'_>, chain: &Chain) -> bool {
    let mut pairs = chain
        .tasks
        .iter()
        .enumerate()
        .flat_map(|(at, &later)| chain.tasks[..at].iter().map(move |&earlier| [earlier, later]));
    pairs.all(|pair| surveyor.check(pair, &|image| chain.held.contains(&image)).is_ok())
}

fn common_range(problem: Problem<'_>, tasks: &[Id<Task>]) -> NdRange {
    let all = || tasks.iter().map(|&task| problem.work.task(task));
    let asking = all().find(|task| problem.case(task).kernel.uses.contains(Uses::GROUPS));
    asking.or_else(|| all().find(|task| task.range.local.is_some())).unwrap_or(problem.work.task(tasks[0])).range
}

impl Finder<'_, '_> {
    /// What the task depends on; `None` if it cannot join a chain.
    fn inputs(&mut self, edges: &[Edge]) -> Option<Tasks> {
        if !self.may_be_step(edges[0].task) {
            return None;
        }
        let mut inputs = Tasks::new();
        for edge in edges {
            let mut set = edge.on;
            while !set.is_empty() {
                if inputs.len() == MAX_INPUTS {
                    return None;
                }
                inputs.push(self.graph.nodes[set].task);
                set = self.graph.nodes[set].rest;
            }
        }
        Some(inputs)
    }

    fn pin_all(&mut self, edges: &[Edge]) {
        for edge in edges {
            let mut set = edge.on;
            while !set.is_empty() && !std::mem::replace(&mut self.is_set_pinned[set], true) {
                self.is_pinned[self.anchors[self.graph.nodes[set].task]] = true;
                set = self.graph.nodes[set].rest;
            }
        }
    }

    fn may_be_step(&mut self, id: Id<Task>) -> bool {
        let (problem, task) = (self.problem, self.problem.work.task(id));
        let arguments = problem.work.arguments_of(task);
        if !self.surveyor.is_free(task) || arguments.len() > MAX_ARGUMENTS {
            return false;
        }
        let reason = solo::reason(problem, task, &self.kernel_sets[self.kernel_sets.of(task.case)]);
        if reason.is_some_and(|reason| reason != Reason::FasterAlone) {
            return false;
        }
        // A heavy kernel may lose more in an uber-kernel than its chain saves, unless that is a temporary's memory.
        let loses_tiles = reason.is_some() && problem.profile.loops_over_items && task.range.is_tiled();
        let is_heavy = loses_tiles || self.surveyor.has_long_items(id);
        !is_heavy || !problem.options().weighs_costs || self.temporaries(id).next().is_some()
    }

    /// With whether the task may write to each.
    fn temporaries(&self, task: Id<Task>) -> impl Iterator<Item = (Id<Resource>, bool)> {
        let work = self.problem.work;
        let spans = work.arguments_of(work.task(task)).iter().filter_map(Argument::span);
        spans
            .filter(|span| work.resources()[span.resource].is_temporary)
            .map(|span| (span.resource, span.touch.writes()))
    }

    fn join(&mut self, task: Id<Task>, inputs: &[Id<Task>]) {
        let mut anchors: Tasks = inputs.iter().map(|&input| self.anchors[input]).collect();
        anchors.sort_unstable_by(|a, b| b.cmp(a));
        anchors.dedup();
        let mut chain = Tasks::from_slice(&[task]);
        for (position, &anchor) in anchors.iter().enumerate() {
            let may_take = position == 0 || (chain.len() > 1 && !self.is_pinned[anchor]);
            match may_take.then(|| self.grown(&chain, anchor, task, inputs)).flatten() {
                Some(grown) => {
                    self.members.remove(&anchor);
                    chain = grown;
                }
                None => self.is_pinned[anchor] = true,
            }
        }
        if chain.len() > 1 {
            self.depths[task] = self.depth(&chain, inputs);
            chain.iter().for_each(|&member| self.anchors[member] = anchors[0]);
            self.members.insert(anchors[0], chain);
        }
    }

    fn depth(&self, chain: &[Id<Task>], inputs: &[Id<Task>]) -> u8 {
        1 + inputs.iter().filter(|input| chain.contains(input)).map(|&input| self.depths[input]).fold(0, u8::max)
    }

    /// `chain`, which ends with `task`, together with the chain of this anchor.
    fn grown(&mut self, chain: &[Id<Task>], anchor: Id<Task>, task: Id<Task>, inputs: &[Id<Task>]) -> Option<Tasks> {
        let (problem, images) = (self.problem, self.unstored_images);
        problem.work.control().are_in_one_stretch([anchor, task]).then_some(())?;
        let others = self.members.get(&anchor).cloned().unwrap_or_else(|| Tasks::from_slice(&[anchor]));
        let [own_kernel_set, kernel_set] = [task, anchor].map(|task| self.kernel_sets.of(problem.work.task(task).case));
        let mut all: Tasks = chain.iter().chain(&others).copied().collect();
        all.sort_unstable();
        let is_among_others =
            |resource| others.iter().any(|&other| self.temporaries(other).any(|(own, _)| own == resource));
        let reads_temporary =
            self.temporaries(task).any(|(resource, is_written)| !is_written && is_among_others(resource));
        let depth = all.iter().map(|&member| self.depths[member]).fold(self.depth(&all, inputs), u8::max);
        // Tasks that could run side by side are not put in a row, unless each fills the device.
        let is_wide = problem.work.task(task).range.items() >= problem.profile.costs.full_device();
        let is_worthwhile =
            reads_temporary || (all.len() <= ENOUGH_STEPS && (is_wide || all.len() <= 2 * usize::from(depth)));
        if own_kernel_set != kernel_set || all.len() > MAX_STEPS || !is_worthwhile || !self.may_be_step(anchor) {
            return None;
        }
        let mut pairs = others.iter().flat_map(|&other| chain.iter().map(move |&own| [other.min(own), other.max(own)]));
        let agree = pairs.all(|pair| self.surveyor.check(pair, &|image| images.contains(&image)).is_ok());
        (agree && fits_one_launch(problem, &self.kernel_sets[kernel_set], &all)).then_some(all)
    }
}

/// It errs on the safe side, since temporaries have no place yet.
fn fits_one_launch(problem: Problem<'_>, kernel_set: &KernelSet, tasks: &[Id<Task>]) -> bool {
    let work = problem.work;
    let (mut roots, mut images) = (SmallVec::<[_; 16]>::new(), SmallVec::<[_; 16]>::new());
    let mut constant_bytes = 0;
    for argument in tasks.iter().flat_map(|&task| work.arguments_of(work.task(task))) {
        match *argument {
            Argument::Global(span) | Argument::Fetched(span) => {
                let resource = &work.resources()[span.resource];
                roots.push((resource.root, resource.is_temporary.then_some(span.resource)));
            }
            Argument::Constant(span) => constant_bytes += span.bytes + 256,
            Argument::Image { image, .. } => images.push(image),
            _ => {}
        }
    }
    roots.sort_unstable();
    roots.dedup();
    images.sort_unstable();
    images.dedup();
    roots.len() + LINK_PARAMETERS as usize <= kernel_set.max_buffer_slots as usize
        && constant_bytes <= kernel_set.constant_room
        && kernel_set.max_image_slots.iter().all(|&(_, slots)| images.len() <= slots as usize)
}
