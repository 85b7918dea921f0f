//! Which temporaries stay in registers, and the fused kernels of the chains that hold them or have long stride loops.
//!
//! A temporary is unstored if every task that names it is in a chain, each of those chains can hold it, and none but
//! the first reads what an earlier one may have written.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Chain;
use super::holding::Holding;
use super::survey::{Reach, Surveyor, Visit};
use crate::schedule::launch::kernel_sets::{KernelSet, KernelSets};
use crate::source::Site;
use crate::work::{Argument, By, Edit, FusedKernel, FusedKernelStep, Id, Resource, Span, Task};

/// In one uber-kernel, since each step is compiled anew.
const MAX_FUSED_KERNELS: usize = 16;
const MAX_FUSED_KERNEL_STEPS: usize = 192;
/// Stride loops over this much take turns round by round, so that each has the values of the one before at hand.
const LEAST_BYTES_FOR_ROUNDS: i128 = 16 << 10;
/// After this many, the temporaries are all stored.
const MAX_PASSES: usize = 8;

/// Gives the chains their fused kernels, and returns the temporaries that are then unstored, sorted.
pub(super) fn choose(surveyor: &mut Surveyor<'_>, kernel_sets: &KernelSets, chains: &mut [Chain]) -> Vec<Id<Resource>> {
    let work = surveyor.problem.work;
    let mut is_unstored: By<Resource, bool> = work.resources().map(|resource| resource.is_temporary);
    if !is_unstored.contains(&true) && !chains.iter().any(|chain| surveyor.has_long_strides(chain)) {
        return Vec::new();
    }
    work.control().flags().for_each(|flag| is_unstored[flag.resource] = false);
    let chained: FxHashSet<Id<Task>> = chains.iter().flat_map(|chain| chain.tasks.iter().copied()).collect();
    for (id, _) in work.tasks().entries().filter(|(id, task)| task.range.items() > 0 && !chained.contains(id)) {
        surveyor.temporaries_of(&[id]).into_iter().for_each(|resource| is_unstored[resource] = false);
    }
    let mut is_used = By::repeat(false, is_unstored.len());
    for chain in chains.iter_mut() {
        chain.held = surveyor.temporaries_of(&chain.tasks);
        for &resource in &chain.held {
            // In a loop, a chain also comes after itself.
            let is_first = !std::mem::replace(&mut is_used[resource], true) && work.control().loops == 0;
            chain.reused.extend((!is_first).then_some(resource));
            let suits = |holding: Holding| is_first || holding.is_self_contained;
            is_unstored[resource] =
                is_unstored[resource] && surveyor.hold(&chain.tasks, resource, 0).is_some_and(suits);
        }
    }
    // A chain that gets no fused kernel stores its temporaries, which changes the fused kernels of others that use them.
    for pass in 1.. {
        if give_fused_kernels(surveyor, kernel_sets, chains, &mut is_unstored) {
            break;
        }
        if pass == MAX_PASSES {
            is_unstored.fill(false);
        }
    }
    is_unstored.ids().filter(|&resource| is_unstored[resource] && is_used[resource]).collect()
}

/// For a chain whose scalars may have changed.
pub(super) fn still_holds(surveyor: &mut Surveyor<'_>, chain: &Chain) -> bool {
    let Some(fused_kernel) = &chain.fused_kernel else { return true };
    chain.reused.iter().all(|&resource| is_self_contained(surveyor, chain, resource))
        && surveyor.fused_kernel(chain).as_ref() == Some(fused_kernel)
}

/// Whether the chain reads only those parts of a temporary that it has written.
pub(super) fn is_self_contained(surveyor: &mut Surveyor<'_>, chain: &Chain, resource: Id<Resource>) -> bool {
    surveyor.hold(&chain.tasks, resource, 0).is_some_and(|holding| holding.is_self_contained)
}

/// False if some temporary has turned out to be stored after all.
fn give_fused_kernels(
    surveyor: &mut Surveyor<'_>,
    kernel_sets: &KernelSets,
    chains: &mut [Chain],
    is_unstored: &mut By<Resource, bool>,
) -> bool {
    let problem = surveyor.problem;
    let mut known: FxHashSet<Arc<FusedKernel>> = FxHashSet::default();
    let mut taken: FxHashMap<Id<KernelSet>, (usize, usize)> = FxHashMap::default();
    let mut largest_first: Vec<&mut Chain> = chains.iter_mut().collect();
    largest_first.sort_by_key(|chain| (chain.held.is_empty(), std::cmp::Reverse(chain.range.items())));
    let mut is_settled = true;
    for chain in largest_first {
        chain.held.retain(|&resource| is_unstored[resource]);
        chain.reused.retain(|&resource| is_unstored[resource]);
        let kernel_set = kernel_sets.of(problem.work.task(chain.anchor).case);
        let free_arms = (problem.profile.max_switch_arms as usize).saturating_sub(kernel_sets[kernel_set].cases.len());
        let is_worthwhile = !chain.held.is_empty() || surveyor.has_long_strides(chain);
        chain.fused_kernel = is_worthwhile.then(|| surveyor.fused_kernel(chain)).flatten().and_then(|fused_kernel| {
            let (fused_kernels, steps) = taken.entry(kernel_set).or_default();
            if !known.contains(&fused_kernel)
                && *fused_kernels < MAX_FUSED_KERNELS.min(free_arms)
                && *steps + fused_kernel.steps.len() <= MAX_FUSED_KERNEL_STEPS
            {
                (*fused_kernels, *steps) = (*fused_kernels + 1, *steps + fused_kernel.steps.len());
                known.insert(Arc::new(fused_kernel.clone()));
            }
            known.get(&fused_kernel).cloned()
        });
        if chain.fused_kernel.is_none() {
            is_settled &= chain.held.is_empty();
            chain.held.drain(..).for_each(|resource| is_unstored[resource] = false);
        }
    }
    is_settled
}

impl Surveyor<'_> {
    /// In the order of their first use.
    fn temporaries_of(&self, tasks: &[Id<Task>]) -> Vec<Id<Resource>> {
        let work = self.problem.work;
        let mut all = Vec::new();
        for span in tasks.iter().flat_map(|&task| work.arguments_of(work.task(task))).filter_map(Argument::span) {
            if work.resources()[span.resource].is_temporary && !all.contains(&span.resource) {
                all.push(span.resource);
            }
        }
        all
    }

    /// The resources in memory that one step writes and a later one takes.
    fn handed_on(&self, chain: &Chain) -> Vec<Id<Resource>> {
        let pairs =
            chain.tasks.iter().enumerate().flat_map(|(at, &a)| chain.tasks[at + 1..].iter().map(move |&b| [a, b]));
        let mut all = Vec::new();
        for [written, _] in pairs.flat_map(|pair| self.conflicts(pair)).map(|conflict| conflict.spans) {
            if written.touch.writes() && !chain.held.contains(&written.resource) && !all.contains(&written.resource) {
                all.push(written.resource);
            }
        }
        all
    }

    /// Whether its first step is a long stride loop.
    fn has_long_strides(&mut self, chain: &Chain) -> bool {
        let survey = self.survey(chain.tasks[0]);
        let is_long = |&[start, end]: &[i128; 2]| start < end && end - start >= LEAST_BYTES_FOR_ROUNDS;
        survey.strides_by_range && survey.extents.iter().flatten().any(is_long)
    }

    /// `None` if the chain cannot have one. One that holds nothing goes by rounds.
    fn fused_kernel(&mut self, chain: &Chain) -> Option<FusedKernel> {
        let problem = self.problem;
        if !chain.tasks.iter().all(|&task| problem.case(problem.work.task(task)).can_be_copied) {
            return None;
        }
        let step =
            |&task| FusedKernelStep { case: problem.work.task(task).case, edits: Vec::new(), writes: Vec::new() };
        let mut fused_kernel = FusedKernel {
            steps: chain.tasks.iter().map(step).collect(),
            held: Vec::new(),
            goes_by_rounds: chain.held.is_empty(),
        };
        for &resource in &chain.held {
            self.hold(&chain.tasks, resource, fused_kernel.held.len())?.add_to(&mut fused_kernel);
        }
        // With few items, nothing hides the wait for a value that the step before has just stored.
        for resource in if fused_kernel.goes_by_rounds { self.handed_on(chain) } else { Vec::new() } {
            let holding = self.hold(&chain.tasks, resource, fused_kernel.held.len());
            if let Some(mut holding) = holding.filter(|it| it.is_self_contained && it.is_one_element && it.has_rounds) {
                holding.held.is_kept = true;
                holding.add_to(&mut fused_kernel);
            }
        }
        let is_paced = fused_kernel.is_paced(problem.profile);
        for (position, (step, &task)) in fused_kernel.steps.iter_mut().zip(&chain.tasks).enumerate() {
            if fused_kernel.goes_by_rounds {
                step.edits.push(self.round_edit(task, &chain.tasks)?);
            }
            if is_paced {
                let prefetches = self.prefetches(task, &chain.tasks[..position], &step.edits);
                step.edits.extend(prefetches);
            }
            step.edits.sort_unstable();
            step.edits.dedup();
            step.writes.dedup();
            chain.tasks[..position].iter().all(|&earlier| self.agree_on_types([earlier, task])).then_some(())?;
        }
        Some(fused_kernel)
    }

    /// A work-item has only one round under way, which would wait for memory at each buffer that it is the first to read.
    fn prefetches(&mut self, task: Id<Task>, earlier: &[Id<Task>], edits: &[Edit]) -> Vec<Edit> {
        let (survey, kernel, work) = (self.survey(task), self.kernel(task), self.problem.work);
        let arguments = |task: Id<Task>| work.arguments_of(work.task(task));
        let prefetch = |visit: &Visit| {
            let access = &kernel.indexing.accesses[visit.access];
            let (Site::Element { first, last, .. }, Argument::Global(span)) =
                (access.site, arguments(task)[access.parameter])
            else {
                return None;
            };
            let mut earlier_spans = earlier.iter().flat_map(|&step| arguments(step)).filter_map(Argument::buffer);
            let is_held = edits.iter().any(|edit| matches!(edit, Edit::Access { site, .. } if *site == access.site));
            let is_first_read = !access.is_write && !is_held && !earlier_spans.any(|other| other.overlaps(span));
            (is_first_read && visit.goes_by_rounds && visit.footprint?.is_dense())
                .then_some(Edit::Prefetch { tokens: [first, last] })
        };
        survey.visits.iter().filter_map(prefetch).collect()
    }

    /// A compiler that sees both steps may reorder accesses of different types.
    pub(in crate::schedule) fn agree_on_types(&self, tasks: [Id<Task>; 2]) -> bool {
        self.conflicts(tasks).all(|conflict| {
            let types = |side: usize| {
                let accesses = self.kernel(tasks[side]).indexing.accesses.iter();
                accesses.filter(move |access| access.parameter == conflict.parameters[side]).map(|access| access.scalar)
            };
            types(0).all(|a| types(1).all(|b| a.zip(b).is_some_and(|(a, b)| a.same_but_for_sign(b))))
        })
    }

    /// `None` unless the task touches all that its chain writes only in its stride loop, each round in a place of its own.
    fn round_edit(&mut self, task: Id<Task>, chain: &[Id<Task>]) -> Option<Edit> {
        let (survey, kernel, work) = (self.survey(task), self.kernel(task), self.problem.work);
        let spans = |task: Id<Task>| work.arguments_of(work.task(task)).iter().map(Argument::touched);
        let is_written = |span: Span| {
            chain
                .iter()
                .flat_map(|&step| spans(step))
                .flatten()
                .any(|other| other.touch.writes() && other.overlaps(span))
        };
        let changes: Vec<bool> = spans(task).map(|span| span.is_some_and(is_written)).collect();
        let is_in_turn = |visit: &Visit| {
            let access = &kernel.indexing.accesses[visit.access];
            visit.goes_by_rounds || !(access.is_write || changes[access.parameter])
        };
        let is_seen = |(&changes, reach): (&bool, &Reach)| !changes || !matches!(reach, Reach::Unknown(_));
        let is_sound = survey.visits.iter().all(is_in_turn) && changes.iter().zip(&survey.reaches).all(is_seen);
        (survey.strides_by_range && is_sound).then_some(Edit::Round { test: kernel.indexing.stride_loop?.test })
    }
}
