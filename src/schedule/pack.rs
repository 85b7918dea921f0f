//! Cuts each wave into launches.

use super::layout::{self, MAX_LAUNCH_GROUPS};
use super::resources::Filler;
use super::waves::Choices;
use super::{Launch, LaunchKind, Levels, Place, Problem, Reason, Schedule, Stitched, Strategy, Task, cost};
use crate::source::Uses;

/// What a task or a pipeline asks of its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Need {
    unit: u32,
    group: Group,
    /// So much local memory that fewer groups would run at once.
    is_hungry: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Exactly(u32),
    AtLeast(u32),
    Any,
}

impl Group {
    fn size(self) -> u32 {
        match self {
            Self::Exactly(size) | Self::AtLeast(size) => size,
            Self::Any => 0,
        }
    }
}

struct Packer<'a> {
    problem: Problem<'a>,
    choices: Choices<'a>,
    schedule: Schedule,
    filler: Filler,
    wave: u32,
}

pub(super) fn pack(problem: Problem<'_>, choices: Choices<'_>, levels: &Levels) -> Schedule {
    let tasks = &problem.work.tasks;
    let leader = |task: u32| levels.leader.get(task as usize).copied().unwrap_or(task);
    let mut order: Vec<u32> = Vec::with_capacity(tasks.len());
    order.extend((0..tasks.len() as u32).filter(|&task| tasks[task as usize].range.items() > 0));
    // `separate` is the reference, so it keeps the user's order and trusts no analysis.
    if problem.strategy != Strategy::Separate && !levels.waits.is_empty() {
        order.sort_by_key(|&task| (levels.wave[task as usize], leader(task)));
    }
    let schedule = Schedule { places: Vec::with_capacity(order.len()), ..Schedule::default() };
    let mut packer = Packer { problem, choices, schedule, filler: Filler::default(), wave: 0 };
    let mut shared: Vec<(Need, &[u32])> = Vec::with_capacity(order.len());
    for wave in order.chunk_by(|&a, &b| levels.wave[a as usize] == levels.wave[b as usize]) {
        packer.wave = levels.wave[wave[0] as usize];
        shared.clear();
        for steps in wave.chunk_by(|&a, &b| leader(a) == leader(b)) {
            match choices.reasons[steps[0] as usize] {
                Some(reason) => packer.solo(steps[0], reason),
                None => shared.push((packer.need(steps), steps)),
            }
        }
        if shared.iter().any(|(need, _)| *need != shared[0].0) {
            packer.merge_needs(&mut shared);
            shared.sort_by_key(|(need, _)| *need);
        }
        shared.chunk_by(|a, b| a.0 == b.0).for_each(|alike| packer.fill(alike));
    }
    packer.schedule
}

impl<'a> Packer<'a> {
    fn task(&self, index: u32) -> &'a Task {
        &self.problem.work.tasks[index as usize]
    }

    fn solo(&mut self, task: u32, reason: Reason) {
        let at = self.schedule.places.len();
        self.schedule.places.push(Place { task, ..Place::default() });
        self.schedule.launches.push(Launch { wave: self.wave, places: at..at + 1, kind: LaunchKind::Solo(reason) });
    }

    #[inline]
    fn need(&self, steps: &[u32]) -> Need {
        let mut need = Need {
            unit: self.choices.unit_of[self.task(steps[0]).member as usize] as u32,
            group: Group::Any,
            is_hungry: false,
        };
        for task in steps.iter().map(|&step| self.task(step)) {
            let member = self.problem.member(task);
            if member.is_cooperative() {
                let size = task.range.group_size();
                let may_have_spares = self.problem.profile.spare_items_may_exit
                    && steps.len() == 1
                    && !member.kernel.uses.intersects(Uses::COLLECTIVE | Uses::SUB_GROUPS);
                need.group = if may_have_spares { Group::AtLeast(size) } else { Group::Exactly(size) };
                need.is_hungry |=
                    member.pool_bytes(self.problem.work.arguments_of(task)) > 64 * u64::from(size.max(128));
            }
        }
        need
    }

    /// Moves tasks that can live with another launch's group size into that launch.
    fn merge_needs(&self, shared: &mut [(Need, &[u32])]) {
        let items = shared.iter().flat_map(|(_, steps)| *steps).map(|&step| self.task(step).range.items()).sum();
        let wants_fewest = self.problem.strategy == Strategy::Stitched || cost::is_small(self.problem, items);
        let keeps_apart = !wants_fewest && !self.problem.profile.loops_over_items;
        shared.iter_mut().for_each(|(need, _)| need.is_hungry &= keeps_apart);
        let mut needs: Vec<Need> = shared.iter().map(|(need, _)| *need).collect();
        needs.sort_unstable();
        needs.dedup();
        let host = |guest: Need| {
            let size = guest.group.size();
            let suits = |host: &&Need| {
                let (room, warp) = (host.group.size(), self.problem.profile.warp);
                let wastes_little = match guest.group {
                    Group::Any => room >= 128 && room.is_multiple_of(warp),
                    _ => room.next_power_of_two() <= size.next_power_of_two().max(64),
                };
                host.unit == guest.unit
                    && host.is_hungry == guest.is_hungry
                    && room >= size.max(1)
                    && (wants_fewest || wastes_little)
            };
            match guest.group {
                Group::Exactly(_) => guest,
                // The largest, so that a host never moves on itself; of two alike, the one that cannot move.
                _ => needs
                    .iter()
                    .filter(suits)
                    .max_by_key(|host| (host.group.size(), matches!(host.group, Group::Exactly(_))))
                    .copied()
                    .unwrap_or(guest),
            }
        };
        let hosts: Vec<Need> = needs.iter().map(|&need| host(host(need))).collect();
        shared.iter_mut().for_each(|(need, _)| *need = hosts[needs.partition_point(|other| other < need)]);
    }

    /// Fills launches with tasks of one need. A pipeline that overflows a launch goes on in the next.
    fn fill(&mut self, alike: &[(Need, &[u32])]) {
        let (problem, need) = (self.problem, alike[0].0);
        let unit = &self.choices.units[need.unit as usize];
        let (mut start, mut groups) = (self.schedule.places.len(), 0);
        for (_, steps) in alike {
            for (position, &index) in steps.iter().enumerate() {
                let task = self.task(index);
                let own_groups = layout::most_groups(problem, task, need.group.size());
                if groups + own_groups > MAX_LAUNCH_GROUPS || !self.filler.add(problem, unit, task) {
                    self.close(start, need);
                    (start, groups) = (self.schedule.places.len(), 0);
                    self.filler.add(problem, unit, task);
                }
                groups += own_groups;
                self.schedule.places.push(Place {
                    task: index,
                    continues: position + 1 < steps.len(),
                    ..Place::default()
                });
            }
        }
        self.close(start, need);
    }

    fn close(&mut self, start: usize, need: Need) {
        let (problem, bindings) = (self.problem, self.filler.take());
        let places = &mut self.schedule.places[start..];
        let Some(last) = places.last_mut() else { return };
        last.continues = false;
        let task = &problem.work.tasks[last.task as usize];
        let kind =
            if places.len() == 1 && problem.strategy == Strategy::Auto && problem.work.is_direct(task, problem.profile)
            {
                LaunchKind::Solo(Reason::NothingToShare)
            } else {
                let has_pipelines = places.iter().any(|place| place.continues);
                LaunchKind::Stitched(Box::new(Stitched {
                    unit: need.unit as usize,
                    group: need.group.size(),
                    has_pipelines,
                    bindings,
                    ..Stitched::default()
                }))
            };
        self.schedule.launches.push(Launch { wave: self.wave, places: start..self.schedule.places.len(), kind });
    }
}
