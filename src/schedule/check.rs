//! An independent check of a schedule against the invariants at the top of this module.
//!
//! It shares no code with the scheduler. It plays each launch through, to find which tasks are sure to have ended before
//! each starts, and then looks at pairs of tasks one by one. In a large batch it takes the pairs within a few windows.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Schedule;
use super::command::{Command, Counter, Place, Stitched};
use super::problem::Problem;
use crate::error::{Error, Result};
use crate::work::{Argument, By, Hazard, Id, Resource, Span, Task, Work};

const WINDOW: usize = 2048;
const MAX_WINDOWS: usize = 4;

/// One argument of a task.
struct Use {
    task: Id<Task>,
    /// In memory, where temporaries may share bytes.
    span: Span,
    /// As it was recorded.
    resource: Option<Id<Resource>>,
    is_image: bool,
}

/// Some of a window's tasks.
#[derive(Clone, Copy)]
struct Tasks([u64; WINDOW / 64]);

impl Tasks {
    const NONE: Self = Self([0; WINDOW / 64]);

    fn add_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, its)| *own |= its);
    }

    fn has(&self, at: usize) -> bool {
        self.0[at / 64] >> (at % 64) & 1 == 1
    }
}

fn ensure(holds: bool, fault: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Internal(format!("a schedule is wrong: {}", fault()))) }
}

pub(super) fn check(schedule: &Schedule, problem: Problem<'_>) -> Result<()> {
    // Temporaries that share memory depend on each other.
    let placed = (!schedule.fusion.scratch.is_empty()).then(|| schedule.fusion.scratch.placed(problem.work));
    let (recorded, problem) = (problem.work, Problem { work: placed.as_ref().unwrap_or(problem.work), ..problem });
    let launches = launch_of_each(schedule, problem)?;
    schedule
        .commands
        .iter()
        .filter_map(Command::stitched)
        .try_for_each(|launch| check_limits(schedule, problem, launch))?;
    let windows = launches.len().div_ceil(WINDOW);
    (0..windows).step_by(windows.div_ceil(MAX_WINDOWS).max(1)).try_for_each(|window| {
        let tasks = window * WINDOW..launches.len().min((window + 1) * WINDOW);
        let mut order = Order { ended_before: vec![Tasks::NONE; tasks.len()], tasks, launches: &launches };
        order.play(schedule)?;
        order.check_pairs(problem, recorded)
    })
}

fn launch_of_each(schedule: &Schedule, Problem { work, .. }: Problem<'_>) -> Result<By<Task, Option<usize>>> {
    let mut launches = By::repeat(None, work.tasks().len());
    for (number, command) in schedule.commands.iter().enumerate() {
        let mut note =
            |&task: &Id<Task>| ensure(launches[task].replace(number).is_none(), || format!("task {task} runs twice"));
        match command {
            Command::Solo(solo) => note(&solo.task)?,
            Command::Stitched(launch) => {
                launch.places.iter().flat_map(|place| launch.tasks_at(place)).try_for_each(note)?
            }
        }
    }
    for (id, task) in work.tasks().entries() {
        let (runs, has_items) = (launches[id].is_some(), task.range.items() > 0);
        ensure(runs == has_items || (has_items && work.control().loops > 0), || {
            format!("task {id} is left out, or is empty")
        })?;
    }
    Ok(launches)
}

fn check_limits(schedule: &Schedule, problem: Problem<'_>, launch: &Stitched) -> Result<()> {
    let (kernel_set, profile) = (&schedule.kernel_sets[launch.kernel_set], problem.profile);
    let fits = launch.group <= kernel_set.max_group
        && launch.bindings.roots.len() <= kernel_set.max_buffer_slots as usize
        && launch.bindings.constant_bytes() <= profile.constant_bytes
        && launch.pool_bytes <= profile.local_bytes;
    ensure(fits, || "a launch passes a limit of the device".into())?;
    for (steps, place) in launch.pipelines().flat_map(|steps| steps.iter().map(move |place| (steps.len(), place))) {
        let (task, is_alone) =
            (problem.work.task(place.task), steps == 1 && launch.grids.is_none() && launch.compiled.is_none());
        let (size, is_cooperative) = (task.range.group_size(), problem.case(task).is_cooperative());
        let has_its_groups = launch.group == size || (profile.spare_items_may_exit && is_alone && launch.group > size);
        let unit = if is_cooperative {
            launch.group
        } else if launch.group.is_multiple_of(profile.warp) {
            profile.warp
        } else {
            1
        };
        let is_safe = match task.hazard {
            Some(Hazard::SkipsBarriers) => is_alone && u64::from(place.width / launch.group) == task.range.groups(),
            hazard => hazard.is_none(),
        };
        let is_aligned = place.first % unit == 0 && place.width % unit == 0;
        ensure((has_its_groups || !is_cooperative) && is_aligned && is_safe, || {
            format!("task {} has no fit place", place.task)
        })?;
    }
    supersteps(launch).into_iter().flatten().try_for_each(|(places, work_items)| {
        let starts =
            launch.places[places].chunk_by(|step, _| step.continues).map(|steps| (steps[0].first, steps[0].width));
        let mut ranges = Vec::from_iter(starts.chain([(work_items, u32::MAX)]));
        ranges.sort_unstable();
        let are_apart = ranges.is_sorted_by(|a, b| a.1 > 0 && a.0.checked_add(a.1).is_some_and(|end| end <= b.0));
        ensure(are_apart, || "two tasks share work-items".into())
    })
}

/// For each set of groups that keep in step, the places that it runs together and their work-items, in order.
fn supersteps(launch: &Stitched) -> Vec<Vec<(Range<usize>, u32)>> {
    match &launch.grids {
        Some(grids) => grids.iter().map(|grid| grid.supersteps.concat()).collect(),
        None if launch.compiled.is_some() => {
            vec![(0..launch.places.len()).map(|at| (at..at + 1, launch.work_items)).collect()]
        }
        None => vec![vec![(0..launch.places.len(), launch.work_items)]],
    }
}

/// The order of the tasks of one window.
struct Order<'a> {
    tasks: Range<usize>,
    launches: &'a By<Task, Option<usize>>,
    ended_before: Vec<Tasks>,
}

impl Order<'_> {
    fn play(&mut self, schedule: &Schedule) -> Result<()> {
        let mut ended_by_queue: FxHashMap<u8, Tasks> = FxHashMap::default();
        for (number, command) in schedule.commands.iter().enumerate() {
            let ended =
                ended_by_queue.entry(schedule.queue_numbers.get(number).copied().unwrap_or(0)).or_insert(Tasks::NONE);
            let before = *ended;
            match command {
                Command::Solo(solo) => self.run(solo.task, ended),
                Command::Stitched(launch) => {
                    for in_step in supersteps(launch) {
                        let mut so_far = before;
                        in_step
                            .into_iter()
                            .try_for_each(|(places, _)| self.play_places(launch, places, &mut so_far))?;
                        ended.add_all(&so_far);
                    }
                }
            }
        }
        Ok(())
    }

    /// One group at a time, so it also shows that each counter is full before any group waits on it.
    fn play_places(&mut self, launch: &Stitched, places: Range<usize>, all: &mut Tasks) -> Result<()> {
        let mut posted: FxHashMap<Id<Counter>, (u32, Tasks)> = FxHashMap::default();
        let (before, mut ended, mut last_first) = (*all, *all, 0);
        for (at, place @ &Place { task, first, width, continues }) in places.clone().zip(&launch.places[places]) {
            let link = launch.links.as_ref().map(|links| (&links.by_place[at], &links.targets));
            for (&counter, targets) in
                link.iter().flat_map(|(link, targets)| link.waits.iter().map(move |it| (it, targets)))
            {
                let (count, tasks) = posted.get(&counter).unwrap_or(&(0, Tasks::NONE));
                ensure(*count == targets[counter] && last_first <= first, || format!("task {task} may wait for ever"))?;
                ended.add_all(tasks);
            }
            launch.tasks_at(place).iter().for_each(|&task| self.run(task, &mut ended));
            for &counter in link.iter().flat_map(|(link, _)| &link.posts) {
                let (count, tasks) = posted.entry(counter).or_insert((0, Tasks::NONE));
                *count += width / launch.group;
                tasks.add_all(&ended);
            }
            all.add_all(&ended);
            (ended, last_first) = (if continues { ended } else { before }, last_first.max(first));
        }
        let mut targets = launch.links.iter().flat_map(|links| links.targets.entries());
        let are_full = targets.all(|(counter, &target)| posted.get(&counter).map_or(0, |it| it.0) == target);
        ensure(are_full, || "a counter misses its target".into())
    }

    fn run(&mut self, task: Id<Task>, ended: &mut Tasks) {
        if self.tasks.contains(&task.index()) {
            let at = task.index() - self.tasks.start;
            self.ended_before[at] = *ended;
            ended.0[at / 64] |= 1 << (at % 64);
        }
    }

    fn check_pairs(&self, problem: Problem<'_>, recorded: &Work) -> Result<()> {
        let mut earlier_uses: FxHashMap<Id<Resource>, Vec<Use>> = FxHashMap::default();
        let (mut all_earlier, mut unusual, mut is_lower_first) = (Vec::new(), Vec::new(), FxHashMap::default());
        for later in self.tasks.clone().map(Id::new).filter(|&task| self.launches[task].is_some()) {
            let (task, case) = (problem.work.task(later), problem.case(problem.work.task(later)));
            let arguments = problem.work.arguments_of(task).iter().zip(recorded.arguments_of(task));
            for ((argument, as_recorded), _) in arguments.zip(&case.kernel.params).filter(|(_, param)| param.is_used) {
                let Some(span) = argument.touched() else { continue };
                let (resource, is_image) =
                    (as_recorded.span().map(|it| it.resource), matches!(argument, Argument::Image { .. }));
                let uses = earlier_uses.entry(span.resource).or_default();
                let conflicts =
                    |it: &&Use| it.task != later && it.span.overlaps(span) && it.span.touch.conflicts_with(span.touch);
                for earlier in uses.iter().filter(conflicts) {
                    let mut pair = [(earlier.task, earlier.resource), (later, resource)];
                    // Two temporaries may take turns in either order, but all uses of one come before all of the other.
                    if earlier.resource != resource {
                        pair.sort_by_key(|(_, resource)| *resource);
                        let key = pair.map(|(_, resource)| resource);
                        if !*is_lower_first.entry(key).or_insert_with(|| self.follows(pair.map(|(task, _)| task))) {
                            pair.reverse();
                        }
                    }
                    let is_constant = matches!(argument, Argument::Constant(_)) && pair[1].0 == later;
                    self.check_pair(pair.map(|(task, _)| task), is_constant || is_image || earlier.is_image)?;
                }
                uses.push(Use { task: later, span, resource, is_image });
            }
            for &earlier in if case.reaches_any_buffer() { &all_earlier } else { &unusual } {
                let other = problem.case(problem.work.task(earlier));
                if case.reaches_any_buffer() || other.reaches_any_buffer() || case.has_side_effects() {
                    self.check_pair([earlier, later], true)?;
                }
            }
            all_earlier.push(later);
            unusual.extend((case.reaches_any_buffer() || case.has_side_effects()).then_some(later));
        }
        Ok(())
    }

    fn follows(&self, [earlier, later]: [Id<Task>; 2]) -> bool {
        self.ended_before[later.index() - self.tasks.start].has(earlier.index() - self.tasks.start)
    }

    fn check_pair(&self, [earlier, later]: [Id<Task>; 2], needs_new_launch: bool) -> Result<()> {
        let is_ordered =
            self.follows([earlier, later]) && !(needs_new_launch && self.launches[earlier] == self.launches[later]);
        ensure(is_ordered, || format!("task {later} does not wait for task {earlier}"))
    }
}
