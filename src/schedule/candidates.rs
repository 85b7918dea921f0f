//! Which strategies are worth a run, and when the outcome of such runs holds for other work.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::Schedule;
use super::command::Command;
use super::cost;
use super::graph::levels::Levels;
use super::problem::Problem;
use super::strategy::Strategy;
use crate::work::Work;

/// With fewer dependency levels, or longer ones, a compiled loop saves too little to be worth its build.
const LEAST_COMPILED_LEVELS: u64 = 4;
const MAX_COMPILED_LEVEL_US: f32 = 30.0;
/// One work-group alone does not try a loop that has a task of more items than this.
const MAX_WALKED_ITEMS: u64 = 1 << 16;

/// The rough size of some work. Which strategy is fastest for the same kernels goes by this.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Scale {
    items_per_task: u64,
    tasks_per_level: u64,
    has_waits: bool,
}

impl Scale {
    pub(super) fn of(work: &Work, levels: &Levels) -> Self {
        let tasks = work.tasks().len() as u64;
        let items: u64 = work.tasks().iter().map(|task| task.range.items()).sum();
        Self {
            items_per_task: items / tasks.max(1),
            tasks_per_level: tasks / u64::from(levels.count().max(1)),
            has_waits: levels.has_waits(),
        }
    }

    pub fn is_like(self, other: Self) -> bool {
        let is_near = |a: u64, b: u64| a.max(b) <= a.min(b).saturating_mul(2);
        self.has_waits == other.has_waits
            && is_near(self.items_per_task, other.items_per_task)
            && is_near(self.tasks_per_level, other.tasks_per_level)
    }
}

/// It leaves out what it can tell without scheduling.
pub(super) fn list(problem: Problem<'_>, schedule: &Schedule, time_us: f32) -> Vec<Strategy> {
    let (tasks, costs) = (problem.work.tasks(), &problem.profile.costs);
    let running = tasks.iter().filter(|task| task.range.items() > 0).count();
    let long = tasks.iter().filter(|task| cost::may_be_long(problem, task)).count();
    let may_win = |launches: usize| costs.launch_us + launches as f32 * costs.least_launch_us < time_us;
    let (scale, may_compile) = (schedule.scale, problem.profile.compiles_loops());
    let levels = tasks.len() as u64 / scale.tasks_per_level.max(1);
    let candidates = [
        (Strategy::Separate, may_win(running)),
        (Strategy::Queues, may_win(running) && running > 1),
        (Strategy::Chains, scale.has_waits),
        (Strategy::Links, scale.has_waits && problem.profile.links.is_some()),
        (Strategy::Pipelines, scale.has_waits),
        (Strategy::Waves, true),
        (Strategy::Mixed, (1..running).contains(&long) && may_win(long + 1)),
        (Strategy::Stitched, schedule.commands.len() > 1),
        (
            Strategy::Compiled,
            may_compile && levels >= LEAST_COMPILED_LEVELS && time_us / (levels as f32) < MAX_COMPILED_LEVEL_US,
        ),
    ];
    let with_control = [
        (Strategy::Stitched, true),
        (Strategy::Links, problem.profile.links.is_some()),
        (Strategy::Pipelines, tasks.iter().all(|task| task.range.items() <= MAX_WALKED_ITEMS)),
        (Strategy::Waves, true),
        (Strategy::Compiled, may_compile),
    ];
    let all = if schedule.flow.is_some() { &with_control[..] } else { &candidates };
    all.iter()
        .filter(|&&(strategy, is_plausible)| is_plausible && strategy != schedule.strategy)
        .map(|&(strategy, _)| strategy)
        .collect()
}

pub(super) fn fingerprint(commands: &[Command]) -> u64 {
    // A sum, since the order of launches makes no difference worth a run.
    commands.iter().map(fingerprint_of_one).fold(0, u64::wrapping_add)
}

fn fingerprint_of_one(command: &Command) -> u64 {
    let mut hasher = FxHasher::default();
    match command {
        Command::Solo(solo) => (true, solo.task).hash(&mut hasher),
        Command::Stitched(launch) => {
            (launch.group, launch.links.is_some(), launch.compiled.is_some()).hash(&mut hasher);
            launch.grids.iter().flatten().for_each(|grid| grid.workers.hash(&mut hasher));
            launch.places.iter().for_each(|place| (place.task, place.width, place.continues).hash(&mut hasher));
        }
    }
    hasher.finish()
}
