//! Keeps a launch short on a device that kills long ones, which GPUs with a display do after about two seconds.

use crate::schedule::control::Stretch;
use crate::schedule::problem::Problem;
use crate::work::Task;

const MAX_LAUNCH_US: f32 = 100_000.0;
/// The time of one group over a thousand items, on a slow device.
const ROUND_US: f32 = 4.0;
/// The same with a loop. Its length is not known, so this errs far on the long side.
const LOOP_ROUND_US: f32 = 1000.0;

/// The time of one round, and that of all the task's rounds.
#[inline]
fn round_and_work_us(problem: Problem<'_>, task: &Task) -> (f32, f32) {
    let case = problem.case(task);
    let round_us = case.steps as f32 * if case.has_loops() { LOOP_ROUND_US } else { ROUND_US };
    (round_us, task.range.items() as f32 / 1024.0 * round_us)
}

/// Whether a grid of so many groups could take too long, if no flag ends any of its loops.
pub(crate) fn may_be_outlasted(problem: Problem<'_>, stretches: &[Stretch], workers: u32) -> bool {
    let stretch_us = |stretch: &Stretch| {
        let times = stretch.tasks.iter().map(|&task| round_and_work_us(problem, problem.work.task(task)));
        stretch.most_runs as f32 * times.map(|(round_us, work_us)| round_us.max(work_us / workers as f32)).sum::<f32>()
    };
    problem.profile.has_watchdog && stretches.iter().map(stretch_us).sum::<f32>() > MAX_LAUNCH_US
}

/// A long guess at the time of a launch so far. It stays at 0 where there is no watchdog.
#[derive(Clone, Copy, Default)]
pub(crate) struct Clock {
    /// All work, spread over the device, and the longest pipeline of each level before this one.
    settled_us: f32,
    longest_pipeline_us: f32,
    pipeline_us: f32,
}

impl Clock {
    /// With one more task, which may be the next step of the last pipeline.
    #[inline]
    pub fn with(self, problem: Problem<'_>, task: &Task, continues: bool) -> Self {
        if !problem.profile.has_watchdog {
            return self;
        }
        let (round_us, work_us) = round_and_work_us(problem, task);
        let pipeline_us = if continues { self.pipeline_us + work_us.max(round_us) } else { round_us };
        Self {
            settled_us: self.settled_us + work_us / problem.profile.costs.groups_at_once as f32,
            longest_pipeline_us: self.longest_pipeline_us.max(pipeline_us),
            pipeline_us,
        }
    }

    /// For tasks that may wait for all so far.
    pub fn next_level(self) -> Self {
        Self { settled_us: self.settled_us + self.longest_pipeline_us, ..Self::default() }
    }

    #[inline]
    pub fn is_over(self) -> bool {
        self.settled_us + self.longest_pipeline_us > MAX_LAUNCH_US
    }
}
