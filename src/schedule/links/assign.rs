//! Gives each task the first launch that it may join.

use std::collections::VecDeque;
use std::sync::Arc;

use super::counters::find_links;
use super::draft::{Draft, Entrant, has_slots_for_links};
use super::layout;
use super::sets::Sets;
use crate::error::{Error, Result};
use crate::schedule::command::{Command, LINK_LOCAL_BYTES};
use crate::schedule::graph::dependencies::Graph;
use crate::schedule::graph::levels::Levels;
use crate::schedule::launch::choices::Choices;
use crate::schedule::launch::need::Need;
use crate::schedule::launch::pack::{self, Packer};
use crate::schedule::launch::slots::Filler;
use crate::schedule::problem::Problem;
use crate::work::{Id, Task};

/// Only the last few drafts take tasks, which keeps the work linear.
const MAX_OPEN: usize = 8;

enum Entry {
    Solo(Id<Task>),
    Draft(Draft),
}

struct Linker<'a> {
    problem: Problem<'a>,
    choices: &'a Choices<'a>,
    graph: &'a Graph,
    sets: Sets<'a>,
    /// One for each launch, in order.
    entries: Vec<Entry>,
    /// The drafts that still take tasks, oldest first.
    open: VecDeque<(usize, Filler)>,
}

pub(in crate::schedule) fn link(
    problem: Problem<'_>,
    choices: &Choices<'_>,
    graph: &Graph,
    levels: &Levels,
) -> Result<Vec<Command>> {
    let mut linker =
        Linker { problem, choices, graph, sets: Sets::new(graph), entries: Vec::new(), open: VecDeque::new() };
    for steps in pack::order(problem, levels).chunk_by(|&a, &b| levels.leader(a) == levels.leader(b)) {
        if choices.reasons[steps[0]].is_some() {
            linker.sets.place(steps[0], linker.entries.len(), 0);
            linker.entries.push(Entry::Solo(steps[0]));
        } else {
            linker.add_pipeline(steps, levels.level(steps[0]))?;
        }
    }
    while linker.close_oldest().is_some() {}
    linker.into_commands()
}

impl Linker<'_> {
    /// A step that cannot follow the one before starts a pipeline of its own.
    fn add_pipeline(&mut self, steps: &[Id<Task>], level: u32) -> Result<()> {
        let problem = self.problem;
        let need = Need::of(problem, self.choices.kernel_sets, steps);
        let has_room = |&step: &Id<Task>| {
            let task = problem.work.task(step);
            let local_bytes = problem.case(task).pool_bytes(problem.work.arguments_of(task)) + LINK_LOCAL_BYTES;
            local_bytes <= problem.profile.local_bytes
                && has_slots_for_links(problem, &self.choices.kernel_sets[need.kernel_set], 0, task)
        };
        let can_link = steps.iter().all(has_room);
        let mut previous = None;
        for &task in steps {
            let entrant = Entrant { task, level, need, can_link, continues: false };
            let [earliest_if_linked, earliest_unlinked] = self.earliest_launches(task)?;
            let next_step = Entrant { continues: true, ..entrant };
            if previous.is_some_and(|launch| {
                launch >= earliest_if_linked && self.join(launch..launch + 1, &next_step).is_some()
            }) {
                continue;
            }
            let earliest = if can_link { earliest_if_linked } else { earliest_unlinked };
            previous = Some(match self.join(earliest..usize::MAX, &entrant) {
                Some(launch) => launch,
                None => self.open_for(&entrant)?,
            });
        }
        Ok(())
    }

    /// The first launch that the task may be in, with links and without.
    fn earliest_launches(&mut self, task: Id<Task>) -> Result<[usize; 2]> {
        let (mut linked, mut unlinked) = (0, 0);
        for edge in self.graph.edges_of(task) {
            let last = self.sets.reach(edge.on)?.last as usize;
            linked = linked.max(last + usize::from(edge.needs_new_launch));
            unlinked = unlinked.max(last + 1);
        }
        Ok([linked, unlinked])
    }

    fn join(&mut self, among: std::ops::Range<usize>, entrant: &Entrant) -> Option<usize> {
        let kernel_set = &self.choices.kernel_sets[entrant.need.kernel_set];
        for (launch, filler) in self.open.iter_mut().filter(|(launch, _)| among.contains(launch)) {
            if let Entry::Draft(draft) = &mut self.entries[*launch]
                && draft.add(self.problem, kernel_set, filler, entrant)
            {
                self.sets.place(entrant.task, *launch, draft.places.len() - 1);
                return Some(*launch);
            }
        }
        None
    }

    fn open_for(&mut self, entrant: &Entrant) -> Result<usize> {
        let filler = if self.open.len() == MAX_OPEN { self.close_oldest() } else { None };
        let launch = self.entries.len();
        self.open.push_back((launch, filler.unwrap_or_default()));
        self.entries.push(Entry::Draft(Draft::new(entrant)));
        self.join(launch..launch + 1, entrant)
            .ok_or_else(|| Error::Internal(format!("task {} is not solo, yet fits no launch", entrant.task)))
    }

    /// Gives its filler, which is then empty.
    fn close_oldest(&mut self) -> Option<Filler> {
        let (launch, mut filler) = self.open.pop_front()?;
        if let Entry::Draft(draft) = &mut self.entries[launch] {
            draft.bindings = filler.take();
        }
        Some(filler)
    }

    fn into_commands(mut self) -> Result<Vec<Command>> {
        let mut packer = Packer::new(self.problem, self.choices);
        let (mut level, mut level_start) = (0, 0);
        for (launch, entry) in (0..).zip(std::mem::take(&mut self.entries)) {
            let tasks: Vec<Id<Task>> = match &entry {
                Entry::Solo(task) => vec![*task],
                Entry::Draft(draft) => draft.places.iter().map(|place| place.task).collect(),
            };
            if self.last_launch_waited_for(&tasks, launch)? >= Some(level_start) {
                level += 1;
                level_start = launch;
            }
            let Entry::Draft(draft) = entry else {
                packer.pack_level(level, [&tasks[..]].into_iter())?;
                continue;
            };
            if let Some(links) = find_links(self.graph, &mut self.sets, launch, &draft.places)? {
                let kernel_set = &self.choices.kernel_sets[draft.need.kernel_set];
                packer.push(Command::Stitched(Arc::new(layout::lay_out(
                    self.problem,
                    kernel_set,
                    level,
                    draft,
                    links,
                ))));
            } else {
                let mut rest = &tasks[..];
                let lengths = draft.places.chunk_by(|step, _| step.continues).map(<[_]>::len);
                packer.pack_level(level, lengths.filter_map(|steps| rest.split_off(..steps)))?;
            }
        }
        Ok(packer.into_commands())
    }

    /// Other than the tasks' own.
    fn last_launch_waited_for(&mut self, tasks: &[Id<Task>], own: u32) -> Result<Option<u32>> {
        let mut latest = None;
        for edge in tasks.iter().flat_map(|&task| self.graph.edges_of(task)) {
            let reach = self.sets.reach(edge.on)?;
            latest = latest.max(if reach.last == own { reach.before } else { Some(reach.last) });
        }
        Ok(latest)
    }
}
