//! The work with each chain as one task, which has the arguments of all its steps.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Fusion;
use crate::error::{Invariant, Result};
use crate::schedule::command::Command;
use crate::schedule::launch::kernel_sets::KernelSets;
use crate::schedule::problem::Problem;
use crate::source::KernelInfo;
use crate::work::{By, Case, Id, Task, Work};

pub(in crate::schedule) struct Merged {
    pub work: Work,
    /// The problem's own, and then one for each distinct chain.
    pub cases: By<Case>,
    pub kernel_sets: KernelSets,
    /// For each task, the one that it stands for, or the first of its chain.
    originals: By<Task, Id<Task>>,
}

impl Merged {
    pub fn new(problem: Problem<'_>, kernel_sets: &KernelSets, fusion: &Fusion) -> Self {
        let work = problem.work;
        let (cases, kernel_sets) = (problem.cases.clone(), kernel_sets.clone());
        let mut merged = Self { work: work.without_tasks(), cases, kernel_sets, originals: By::default() };
        let mut known: FxHashMap<(Vec<Id<Case>>, bool), Id<Case>> = FxHashMap::default();
        for id in work.tasks().ids().filter(|&id| fusion.anchor_of(id) == id) {
            let (steps, task) = match fusion.chain_of(id) {
                None => (&[id][..], *work.task(id)),
                Some(chain) => {
                    let cases = chain.tasks.iter().map(|&step| work.task(step).case).collect();
                    let case = known.entry((cases, chain.fused_kernel.is_none()));
                    let case = *case.or_insert_with_key(|(cases, is_walked)| merged.add_case(cases, *is_walked));
                    (&chain.tasks[..], Task::new(case, chain.range))
                }
            };
            let start = merged.work.checkpoint();
            for &argument in steps.iter().flat_map(|&step| work.arguments_of(work.task(step))) {
                merged.work.push_argument(argument);
            }
            merged.work.push_task(task, start);
            merged.originals.push(steps[0]);
        }
        if !work.control().is_empty() {
            let anchors: Vec<Id<Task>> = merged.originals.iter().map(|&first| fusion.anchor_of(first)).collect();
            let control = merged.work.control_mut();
            control.clone_from(work.control());
            for mark in &mut control.marks {
                mark.before = Id::new(anchors.partition_point(|&anchor| anchor < mark.before));
            }
        }
        merged
    }

    pub fn original(&self, task: Id<Task>) -> Id<Task> {
        self.originals[task]
    }

    fn add_case(&mut self, steps: &[Id<Case>], is_walked: bool) -> Id<Case> {
        let first = &self.cases[steps[0]];
        let mut kernel = KernelInfo { indexing: Arc::default(), ..(*first.kernel).clone() };
        for step in steps[1..].iter().map(|&step| &self.cases[step].kernel) {
            kernel.params.extend_from_slice(&step.params);
            kernel.uses |= step.uses;
        }
        let case = Case { kernel: Arc::new(kernel), steps: steps.len() as u32, is_walked, ..first.clone() };
        self.kernel_sets.add_case_like(steps[0]);
        self.cases.push(case)
    }

    /// Makes commands that were made for it name the problem's own tasks.
    pub fn translate(&self, commands: &mut [Command], fusion: &Fusion) -> Result<()> {
        for command in commands {
            match command {
                Command::Solo(solo) => {
                    solo.task = self.originals[solo.task];
                    fusion.chain_of(solo.task).is_none().then_some(()).or_internal("a chain runs solo")?;
                }
                Command::Stitched(launch) => {
                    let launch = Arc::get_mut(launch).or_internal("a command is shared while it is made")?;
                    launch.places.iter_mut().for_each(|place| place.task = self.originals[place.task]);
                    let chain = |task| Some((task, fusion.chain_of(task)?.clone()));
                    launch.chains = launch.places.iter().filter_map(|place| chain(place.task)).collect();
                }
            }
        }
        Ok(())
    }
}
