//! Cuts each wave into commands.

use std::sync::Arc;

use super::choices::Choices;
use super::command::{Command, Place, Reason, Solo, Stitched};
use super::layout::{self, MAX_LAUNCH_GROUPS};
use super::need::{self, Need};
use super::problem::{Problem, Strategy};
use super::slots::Filler;
use super::waves::Levels;
use crate::error::{Error, Result};
use crate::work::{Id, Task};

struct Packer<'a> {
    problem: Problem<'a>,
    choices: &'a Choices<'a>,
    commands: Vec<Command>,
    wave: u32,
    /// What the launch that is being filled has so far.
    places: Vec<Place>,
    filler: Filler,
    groups: u64,
}

pub(super) fn pack(problem: Problem<'_>, choices: &Choices<'_>, levels: &Levels) -> Result<Vec<Command>> {
    let tasks = problem.work.tasks();
    let mut order: Vec<Id<Task>> = Vec::with_capacity(tasks.len());
    order.extend(tasks.ids().filter(|&task| tasks[task].range.items() > 0));
    // `separate` is the reference, so it keeps the user's order and trusts no analysis.
    if problem.strategy != Strategy::Separate && levels.has_waits() {
        order.sort_by_key(|&task| (levels.wave(task), levels.leader(task)));
    }
    let mut packer = Packer {
        problem,
        choices,
        commands: Vec::new(),
        wave: 0,
        places: Vec::new(),
        filler: Filler::default(),
        groups: 0,
    };
    let mut shared: Vec<(Need, &[Id<Task>])> = Vec::with_capacity(order.len());
    for wave in order.chunk_by(|&a, &b| levels.wave(a) == levels.wave(b)) {
        packer.wave = levels.wave(wave[0]);
        shared.clear();
        for steps in wave.chunk_by(|&a, &b| levels.leader(a) == levels.leader(b)) {
            match choices.reasons[steps[0]] {
                Some(reason) => packer.solo(steps[0], reason),
                None => shared.push((Need::of(problem, choices.bundles, steps), steps)),
            }
        }
        if shared.iter().any(|(need, _)| *need != shared[0].0) {
            need::merge(problem, &mut shared);
            shared.sort_by_key(|(need, _)| *need);
        }
        for alike in shared.chunk_by(|a, b| a.0 == b.0) {
            packer.fill(alike)?;
        }
    }
    Ok(packer.commands)
}

impl Packer<'_> {
    fn solo(&mut self, task: Id<Task>, reason: Reason) {
        self.commands.push(Command::Solo(Solo { wave: self.wave, task, reason }));
    }

    /// Fills launches with tasks of one need. A pipeline that overflows a launch goes on in the next.
    fn fill(&mut self, alike: &[(Need, &[Id<Task>])]) -> Result<()> {
        let (problem, need) = (self.problem, alike[0].0);
        let bundle = &self.choices.bundles[need.bundle];
        self.places.reserve_exact(alike.len());
        for (_, steps) in alike {
            for (position, &id) in steps.iter().enumerate() {
                let task = problem.work.task(id);
                let groups = layout::most_groups(problem, task, need.group_size());
                if self.groups + groups > MAX_LAUNCH_GROUPS || !self.filler.add(problem, bundle, task) {
                    self.close(need);
                    if !self.filler.add(problem, bundle, task) {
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
        let Some(last) = places.last_mut() else { return };
        last.continues = false;
        if let [only] = places[..]
            && problem.strategy == Strategy::Auto
            && problem.work.is_direct(problem.work.task(only.task), problem.profile)
        {
            return self.solo(only.task, Reason::NothingToShare);
        }
        let mut launch = Stitched {
            wave: self.wave,
            bundle: need.bundle,
            places,
            bindings,
            group: need.group_size(),
            work_items: 0,
            pool_bytes: 0,
            has_pipelines: false,
        };
        layout::lay_out(problem, &self.choices.bundles[need.bundle], &mut launch);
        self.commands.push(Command::Stitched(Arc::new(launch)));
    }
}
