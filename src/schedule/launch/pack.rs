//! Cuts each level into commands.

use std::sync::Arc;

use super::choices::Choices;
use super::layout::{self, MAX_LAUNCH_GROUPS};
use super::need::{self, Need};
use super::slots::Filler;
use super::watchdog::Clock;
use crate::error::{Error, Result};
use crate::schedule::command::{Command, Place, Reason, Solo, Stitched};
use crate::schedule::graph::levels::Levels;
use crate::schedule::problem::Problem;
use crate::work::{Id, Task};

pub(crate) struct Packer<'a> {
    problem: Problem<'a>,
    choices: &'a Choices<'a>,
    commands: Vec<Command>,
    level: u32,
    /// What the launch that is being filled has so far.
    places: Vec<Place>,
    filler: Filler,
    groups: u64,
    clock: Clock,
}

/// The tasks that run, by level and within a level by pipeline.
pub(crate) fn order(problem: Problem<'_>, levels: &Levels) -> Vec<Id<Task>> {
    let tasks = problem.work.tasks();
    let mut order: Vec<Id<Task>> = Vec::with_capacity(tasks.len());
    order.extend(tasks.ids().filter(|&task| tasks[task].range.items() > 0));
    // `separate` is the reference, so it keeps the user's order and trusts no analysis.
    if !problem.options().is_all_solo && levels.has_waits() {
        order.sort_by_key(|&task| (levels.level(task), levels.leader(task)));
    }
    order
}

pub(crate) fn pack(problem: Problem<'_>, choices: &Choices<'_>, levels: &Levels) -> Result<Vec<Command>> {
    let mut packer = Packer::new(problem, choices);
    for level in order(problem, levels).chunk_by(|&a, &b| levels.level(a) == levels.level(b)) {
        packer.pack_level(levels.level(level[0]), level.chunk_by(|&a, &b| levels.leader(a) == levels.leader(b)))?;
    }
    Ok(packer.into_commands())
}

impl<'a> Packer<'a> {
    pub fn new(problem: Problem<'a>, choices: &'a Choices<'a>) -> Self {
        let (filler, clock) = Default::default();
        Self { problem, choices, commands: Vec::new(), level: 0, places: Vec::new(), filler, groups: 0, clock }
    }

    pub fn push(&mut self, command: Command) {
        self.commands.push(command);
    }

    pub fn into_commands(self) -> Vec<Command> {
        self.commands
    }

    /// The pipelines, many of them of one step, do not depend on each other.
    pub fn pack_level<'t>(&mut self, level: u32, pipelines: impl Iterator<Item = &'t [Id<Task>]>) -> Result<()> {
        self.level = level;
        let mut shared: Vec<(Need, &[Id<Task>])> = Vec::with_capacity(pipelines.size_hint().1.unwrap_or(0));
        for steps in pipelines {
            match self.choices.reasons[steps[0]] {
                Some(reason) => self.solo(steps[0], reason),
                None => shared.push((Need::of(self.problem, self.choices.kernel_sets, steps), steps)),
            }
        }
        if shared.iter().any(|(need, _)| *need != shared[0].0) {
            need::merge(self.problem, &mut shared);
            shared.sort_by_key(|(need, _)| *need);
        }
        shared.chunk_by(|a, b| a.0 == b.0).try_for_each(|alike| self.fill(alike))
    }

    fn solo(&mut self, task: Id<Task>, reason: Reason) {
        self.commands.push(Command::Solo(Solo { level: self.level, task, reason }));
    }

    /// Fills launches with tasks of one need. A pipeline that overflows a launch goes on in the next.
    fn fill(&mut self, alike: &[(Need, &[Id<Task>])]) -> Result<()> {
        let (problem, need) = (self.problem, alike[0].0);
        let kernel_set = &self.choices.kernel_sets[need.kernel_set];
        self.places.reserve_exact(alike.len());
        for (_, steps) in alike {
            for (position, &id) in steps.iter().enumerate() {
                let task = problem.work.task(id);
                let groups = layout::most_groups(problem, task, need.group_size());
                self.clock = self.clock.with(problem, task, position > 0);
                if self.groups + groups > MAX_LAUNCH_GROUPS
                    || self.clock.is_over()
                    || !self.filler.add(problem, kernel_set, task)
                {
                    self.close(need);
                    self.clock = self.clock.with(problem, task, false);
                    if !self.filler.add(problem, kernel_set, task) {
                        return Err(Error::Internal(format!("task {id} is not solo, yet fits no launch")));
                    }
                }
                self.groups += groups;
                self.places.push(Place { task: id, first: 0, width: 0, continues: position + 1 < steps.len() });
            }
        }
        self.close(need);
        Ok(())
    }

    fn close(&mut self, need: Need) {
        let problem = self.problem;
        let bindings = self.filler.take();
        let mut places = std::mem::take(&mut self.places);
        self.groups = 0;
        self.clock = Clock::default();
        let Some(last) = places.last_mut() else { return };
        last.continues = false;
        if let [only] = places[..]
            && problem.options().weighs_costs
            && !problem.case(problem.work.task(only.task)).is_chain()
            && problem.work.is_direct(problem.work.task(only.task), problem.profile)
        {
            return self.solo(only.task, Reason::NothingToShare);
        }
        let mut launch =
            Stitched { places, bindings, ..Stitched::empty(self.level, need.kernel_set, need.group_size()) };
        layout::lay_out(problem, &self.choices.kernel_sets[need.kernel_set], &mut launch);
        self.commands.push(Command::Stitched(Arc::new(launch)));
    }
}
