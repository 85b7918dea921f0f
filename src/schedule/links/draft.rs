//! A launch while tasks may still join it.

use super::layout;
use crate::schedule::command::{Bindings, Place};
use crate::schedule::launch::kernel_sets::{KernelSet, LINK_PARAMETERS};
use crate::schedule::launch::need::Need;
use crate::schedule::launch::slots::Filler;
use crate::schedule::launch::watchdog::Clock;
use crate::schedule::problem::Problem;
use crate::work::{Id, Task};

pub(super) struct Draft {
    pub need: Need,
    /// False if its tasks leave no room for what links take: some local memory, and two parameters.
    pub can_link: bool,
    pub places: Vec<Place>,
    /// Where each level starts among the places. The tasks of a level depend on each other only within pipelines.
    pub levels: Vec<usize>,
    /// Empty until no more tasks can join.
    pub bindings: Bindings,
    last_level: Option<u32>,
    groups: u64,
    clock: Clock,
}

/// A task that is looking for a launch.
#[derive(Clone, Copy)]
pub(super) struct Entrant {
    pub task: Id<Task>,
    pub level: u32,
    /// That of its whole pipeline.
    pub need: Need,
    pub can_link: bool,
    /// It is the next step after the draft's last place.
    pub continues: bool,
}

/// Whether the parameters of links still fit if each of the task's buffers is a new root.
pub(super) fn has_slots_for_links(problem: Problem<'_>, kernel_set: &KernelSet, roots: usize, task: &Task) -> bool {
    let buffers =
        problem.work.arguments_of(task).iter().filter_map(|argument| argument.buffer().or(argument.fetched())).count();
    let most_roots = (roots + buffers).min(problem.work.root_count());
    most_roots + LINK_PARAMETERS as usize <= kernel_set.max_buffer_slots as usize
}

impl Draft {
    pub fn new(first: &Entrant) -> Self {
        Self {
            need: first.need,
            can_link: first.can_link,
            places: Vec::new(),
            levels: Vec::new(),
            bindings: Bindings::default(),
            last_level: None,
            groups: 0,
            clock: Clock::default(),
        }
    }

    /// False, with nothing changed, if the task does not fit.
    pub fn add(
        &mut self,
        problem: Problem<'_>,
        kernel_set: &KernelSet,
        filler: &mut Filler,
        entrant: &Entrant,
    ) -> bool {
        let task = problem.work.task(entrant.task);
        let Some(need) = self.need.with(entrant.need).filter(|_| self.can_link == entrant.can_link) else {
            return false;
        };
        let groups = self.groups + layout::most_groups(problem, task);
        let most_groups = u64::from(u32::MAX / problem.profile.max_group.max(1024));
        let starts_level = self.last_level != Some(entrant.level);
        let clock =
            if starts_level { self.clock.next_level() } else { self.clock }.with(problem, task, entrant.continues);
        let is_too_long = clock.is_over() && !self.places.is_empty();
        let lacks_slots = self.can_link && !has_slots_for_links(problem, kernel_set, filler.roots(), task);
        if groups > most_groups || is_too_long || lacks_slots || !filler.add(problem, kernel_set, task) {
            return false;
        }
        if let Some(previous) = self.places.last_mut() {
            previous.continues = entrant.continues;
        }
        self.levels.extend(starts_level.then_some(self.places.len()));
        self.places.push(Place { task: entrant.task, first: 0, width: 0, continues: false });
        self.need = need;
        self.last_level = Some(entrant.level);
        self.groups = groups;
        self.clock = clock;
        true
    }
}
