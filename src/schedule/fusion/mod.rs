//! Chains and temporaries: what is settled before the tasks are put in order.
//!
//! A `survey` evaluates a task's accesses, and sums up each argument's as a `footprint`. From those, `rules` says
//! whether two tasks can run in one work-item, and `chains` finds such tasks. `fused_kernels` picks the temporaries that
//! never leave a chain, by the `holding` of each, and `scratch` gives the others memory. In the `merged` work each chain is one task, and
//! the rest of the scheduler sees only that. `margins` finds the tasks that keep to parts of one buffer, and
//! `promises` says what an author could do to lift any other wait.

mod chains;
mod footprint;
mod fused_kernels;
mod holding;
mod margins;
mod merged;
mod overruns;
mod promises;
mod review;
mod rules;
mod scratch;
mod survey;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub(super) use self::chains::ENOUGH_STEPS;
pub(super) use self::merged::Merged;
pub(crate) use self::overruns::{Overrun, overruns};
pub(crate) use self::promises::{Clash, Promise};
pub(crate) use self::review::{Correction, review, review_all};
pub(crate) use self::rules::Break;
pub(super) use self::rules::Conflict;
pub(crate) use self::scratch::{Scratch, ScratchLayout};
pub(super) use self::survey::Key as Indices;
pub(crate) use self::survey::Surveyor;
use super::graph::dependencies::Graph;
use super::launch::kernel_sets::KernelSets;
use super::problem::Problem;
use crate::work::{Argument, FusedKernel, Id, NdRange, Resource, Task};

/// After this many tries, no image is chained.
const TRIES_WITH_IMAGES: usize = 3;

/// Dependent tasks that each work-item runs one after another.
#[derive(Debug)]
pub(crate) struct Chain {
    /// At least two, in order.
    pub tasks: Vec<Id<Task>>,
    /// That of each task, with the group size of those that can tell.
    pub range: NdRange,
    /// The temporaries that it leaves unstored, in the order in which its fused kernel holds them.
    pub held: Vec<Id<Resource>>,
    /// Those of them that an earlier chain holds too.
    reused: Vec<Id<Resource>>,
    /// `None` if it is walked from the table.
    pub fused_kernel: Option<Arc<FusedKernel>>,
    /// The task in whose place it runs.
    anchor: Id<Task>,
}

#[derive(Default)]
pub(crate) struct Fusion {
    /// By each of its tasks.
    chains: FxHashMap<Id<Task>, Arc<Chain>>,
    /// The temporaries that never reach memory, sorted.
    pub unstored: Vec<Id<Resource>>,
    pub scratch: Scratch,
    /// The bytes of the by-value arguments that it was made for; none if it is empty.
    values: Vec<u8>,
}

impl Fusion {
    /// Unless it `fuses`, it only gives the temporaries memory.
    pub(super) fn new(problem: Problem<'_>, graph: &Graph, kernel_sets: &KernelSets, fuses: bool) -> Self {
        let mut surveyor = Surveyor::new(problem);
        let mut fusion = Self::default();
        if fuses {
            fusion.find_chains(&mut surveyor, graph, kernel_sets);
        }
        if problem.work.has_temporaries() {
            fusion.scratch = Scratch::new(&mut surveyor, graph, &fusion);
        }
        if !fusion.is_empty() {
            fusion.values = problem.work.values().to_vec();
        }
        fusion
    }

    /// The temporaries that would never reach memory, and of which nothing is read that the run has not written.
    pub fn would_leave_unstored(problem: Problem<'_>) -> Vec<Id<Resource>> {
        let (mut fusion, mut surveyor) = (Self::default(), Surveyor::new(problem));
        fusion.find_chains(&mut surveyor, &Graph::new(problem.work, problem.cases), &KernelSets::new(problem, None));
        let mut unsure = FxHashSet::default();
        for (_, chain) in fusion.chains.iter().filter(|&(&task, chain)| task == chain.anchor) {
            unsure.extend(
                chain
                    .held
                    .iter()
                    .copied()
                    .filter(|&held| !fused_kernels::is_self_contained(&mut surveyor, chain, held)),
            );
        }
        fusion.unstored.into_iter().filter(|resource| !unsure.contains(resource)).collect()
    }

    fn find_chains(&mut self, surveyor: &mut Surveyor<'_>, graph: &Graph, kernel_sets: &KernelSets) {
        if graph.edges.is_empty() || !surveyor.problem.profile.has_chains {
            return;
        }
        let work = surveyor.problem.work;
        let image_resource = |argument: &Argument| match *argument {
            Argument::Image { span, .. } => work.resources()[span.resource].is_temporary.then_some(span.resource),
            _ => None,
        };
        // A chain may pass through an image only if that is never stored, which shows only once all chains are known.
        let mut hoped: FxHashSet<Id<Resource>> = work.arguments().iter().filter_map(image_resource).collect();
        for tries in 1.. {
            let mut chains = chains::find(surveyor, graph, kernel_sets, &hoped);
            self.unstored = fused_kernels::choose(surveyor, kernel_sets, &mut chains);
            let before = hoped.len();
            hoped.retain(|image| self.unstored.binary_search(image).is_ok());
            if hoped.len() == before {
                for chain in chains.into_iter().map(Arc::new) {
                    self.chains.extend(chain.tasks.iter().map(|&task| (task, chain.clone())));
                }
                return;
            }
            if tries >= TRIES_WITH_IMAGES {
                hoped.clear();
            }
        }
    }

    /// Whether the work can be scheduled as it stands.
    pub fn is_empty(&self) -> bool {
        self.chains.is_empty() && self.scratch.is_empty()
    }

    pub fn has_chains(&self) -> bool {
        !self.chains.is_empty()
    }

    pub fn chain_of(&self, task: Id<Task>) -> Option<&Arc<Chain>> {
        self.chains.get(&task)
    }

    /// Whether it is still right, now that some scalars of these tasks may have changed.
    pub fn survives(&self, problem: Problem<'_>, mut changed: impl Iterator<Item = Id<Task>>) -> bool {
        if self.is_empty() {
            return true;
        }
        let mut surveyor = Surveyor::new(problem);
        let mut checked = FxHashSet::default();
        let has_new_index = |&task: &Id<Task>| problem.has_new_index(task, &self.values);
        changed.all(|task| {
            if has_new_index(&task) && surveyor.overruns_of_temporaries(task).next().is_some() {
                return false;
            }
            // A task that is back at its first scalars may no longer agree with the rest of its chain.
            let chain = self
                .chain_of(task)
                .filter(|chain| checked.insert(chain.anchor) && chain.tasks.iter().any(has_new_index));
            chain.is_none_or(|chain| {
                chains::still_holds(&mut surveyor, chain) && fused_kernels::still_holds(&mut surveyor, chain)
            })
        })
    }

    /// The task in whose place this one runs.
    fn anchor_of(&self, task: Id<Task>) -> Id<Task> {
        self.chain_of(task).map_or(task, |chain| chain.anchor)
    }
}

#[cfg(test)]
mod tests;
