//! Which items of a list depend on which, with each block taken as a whole.
//!
//! A phase runs its tasks first and then its blocks, so its blocks never depend on each other.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Context;
use super::excerpt::Excerpt;
use crate::schedule::graph::dependencies::Graph;
use crate::schedule::graph::partition::Partition;
use crate::schedule::graph::sets::Node;
use crate::source::{KernelInfo, Param, ParamKind, Space, Uses};
use crate::work::{Argument, By, Case, Dims, Id, Item, Leaf, Task};

pub(super) struct Phases {
    /// The first phase that each can be in.
    pub of_item: Vec<u32>,
    /// The positions of items that are connected by dependencies, in order.
    pub components: Vec<Vec<usize>>,
}

/// To the dependencies, the read of a flag is a task of one more kernel.
pub(super) fn cases_and_flag(cases: &By<Case>) -> By<Case> {
    let flag =
        Param::unread("flag".into(), ParamKind::Pointer { space: Space::Global, element: None, is_written: false });
    let mut all = cases.clone();
    all.push(Case::light(Arc::new(KernelInfo::unread("check", vec![flag], Uses::empty(), String::new()))));
    all
}

impl Phases {
    pub fn new(context: Context<'_>, items: &[&Item]) -> Self {
        let work = context.problem.work;
        let check = Task::new(Id::new(context.problem.cases.len()), Dims::from(1).range());
        let (mut excerpt, mut item_of): (_, By<Task, usize>) = (Excerpt::default(), By::default());
        for (position, item) in items.iter().enumerate() {
            item.visit(&mut |leaf| {
                match leaf {
                    Leaf::Task(id) => excerpt.push(work, *work.task(id), work.arguments_of(work.task(id))),
                    Leaf::Flag(span) => excerpt.push(work, check, &[Argument::Global(span)]),
                }
                item_of.push(position);
            });
        }
        let graph = Graph::new(&excerpt.work, context.cases_and_flag);
        Self { of_item: phases(&graph, items, &item_of), components: components(&graph, items.len(), &item_of) }
    }

    /// Of these items, the most that are in one phase.
    pub fn most_side_by_side(&self, items: impl Iterator<Item = usize>) -> usize {
        let mut phases: Vec<u32> = items.map(|item| self.of_item[item]).collect();
        phases.sort_unstable();
        phases.chunk_by(u32::eq).map(<[_]>::len).fold(0, usize::max)
    }
}

fn phases(graph: &Graph, items: &[&Item], item_of: &By<Task, usize>) -> Vec<u32> {
    let mut phases = Vec::with_capacity(items.len());
    // For each set, the first phase of an item that waits for it.
    let mut after: By<Node, u32> = By::repeat(0, 1);
    let mut edges = graph.edges.iter().peekable();
    for (position, item) in items.iter().enumerate() {
        // An item does not wait for itself, so its own sets first count only what earlier items put in them.
        let first_own = after.len();
        while let Some(node) = graph.nodes.get(after.next_id()).filter(|node| item_of[node.task] == position) {
            after.push(after[node.rest]);
        }
        let own_edges = std::iter::from_fn(|| edges.next_if(|edge| item_of[edge.task] == position));
        let phase = own_edges.map(|edge| after[edge.on]).fold(0, u32::max);
        let next = phase + u32::from(item.block().is_some());
        (*after)[first_own..].iter_mut().for_each(|first| *first = next.max(*first));
        phases.push(phase);
    }
    phases
}

fn components(graph: &Graph, items: usize, item_of: &By<Task, usize>) -> Vec<Vec<usize>> {
    let mut partition = Partition::new(items);
    for (task, &leader) in graph.components().entries() {
        partition.join(Id::new(item_of[task]), Id::new(item_of[leader]));
    }
    let (mut components, mut numbers) = (Vec::<Vec<usize>>::new(), FxHashMap::default());
    for (item, &leader) in partition.into_leaders().iter().enumerate() {
        let number = *numbers.entry(leader).or_insert(components.len());
        components.extend((number == components.len()).then(Vec::new));
        components[number].push(item);
    }
    components
}
