//! What a benchmark measured.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::{Plan, Result, Strategy, Trial};

/// What [`bench`](super::bench()) measured. `Display` gives it as a table.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Benchmark {
    /// The device's name.
    pub device: String,
    /// The number of tasks.
    pub tasks: usize,
    /// The time of one empty kernel.
    pub floor_us: f64,
    /// The best baseline's median over that of `auto`. It is NaN, and `null` in JSON, unless both were timed.
    pub speedup: f64,
    /// By name, each strategy that ran.
    pub strategies: BTreeMap<String, Timing>,
    /// By name, each strategy that could not or was dropped, and why.
    pub unavailable: BTreeMap<String, String>,
    /// The time to get the uber-kernels of `stitched`, if that was asked for and there are any.
    pub build: Option<BuildTimes>,
    /// After this many runs, `auto` has saved the time of a cold build of its uber-kernels. `None` if it never does, or
    /// if builds were not timed.
    pub break_even_runs: Option<u64>,
    /// The strategy that `auto` kept; `Auto` itself if it was not timed.
    pub settled_on: Strategy,
    /// The times by which it chose.
    pub trials: Vec<Trial>,
    /// The time in each kernel, longest first, if that was asked for.
    pub kernels: Vec<KernelTime>,
    /// What the check of the results had to allow for.
    pub notes: Vec<String>,
}

/// The times of one strategy, each from the first call to the end of the wait.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Timing {
    /// The median.
    pub median_us: f64,
    /// A tenth of the runs were faster.
    pub p10_us: f64,
    /// A tenth of the runs were slower.
    pub p90_us: f64,
    /// Its very first run, in which the driver may load or generate code.
    pub first_run_us: f64,
    /// The kernel launches in one run.
    pub launches: usize,
    /// How many runs were timed.
    pub samples: usize,
    /// Whether it launches each task on its own.
    pub baseline: bool,
}

impl Timing {
    pub(super) fn of(mut times_us: Vec<f64>, launches: usize, baseline: bool) -> Self {
        times_us.sort_by(f64::total_cmp);
        let at = |share: f64| times_us[((times_us.len() - 1) as f64 * share).round() as usize];
        Self {
            median_us: at(0.5),
            p10_us: at(0.1),
            p90_us: at(0.9),
            first_run_us: 0.0,
            launches,
            samples: times_us.len(),
            baseline,
        }
    }
}

/// The time to get a plan's uber-kernels.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BuildTimes {
    /// From source, past every cache.
    pub cold_ms: f64,
    /// From the disk cache, if the engine has one.
    pub cached_ms: Option<f64>,
}

impl BuildTimes {
    /// `None` if the plan has no uber-kernel.
    pub(super) fn of(plan: &Plan) -> Result<Option<Self>> {
        let ms = |time: std::time::Duration| time.as_secs_f64() * 1e3;
        Ok(plan.time_builds()?.map(|(cold, cached)| Self { cold_ms: ms(cold), cached_ms: cached.map(ms) }))
    }
}

/// The time on the device of all tasks of one kernel, launched one by one.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KernelTime {
    /// `source.kernel`.
    pub kernel: String,
    /// How many tasks it has.
    pub tasks: usize,
    /// Their sum.
    pub total_us: f64,
}

impl Benchmark {
    /// The name and times of the fastest baseline.
    pub fn best_baseline(&self) -> Option<(&str, &Timing)> {
        let baselines = self.strategies.iter().filter(|(_, timing)| timing.baseline);
        baselines.min_by(|a, b| a.1.median_us.total_cmp(&b.1.median_us)).map(|(name, timing)| (name.as_str(), timing))
    }
}

impl fmt::Display for Benchmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} tasks on {}; one empty kernel takes {:.1} µs\n", self.tasks, self.device, self.floor_us)?;
        writeln!(
            f,
            "{:<16}{:>9}{:>13}{:>13}{:>13}{:>14}",
            "strategy", "launches", "median µs", "p10 µs", "p90 µs", "first run µs"
        )?;
        let mut rows: Vec<_> = self.strategies.iter().collect();
        rows.sort_by(|a, b| a.1.baseline.cmp(&b.1.baseline).then(a.1.median_us.total_cmp(&b.1.median_us)));
        for (name, timing) in rows {
            writeln!(
                f,
                "{name:<16}{:>9}{:>13.1}{:>13.1}{:>13.1}{:>14.1}",
                timing.launches, timing.median_us, timing.p10_us, timing.p90_us, timing.first_run_us
            )?;
        }
        self.unavailable.iter().try_for_each(|(name, why)| writeln!(f, "{name:<16} not timed: {why}"))?;
        if !self.kernels.is_empty() {
            writeln!(f, "\n{:>13}{:>9}  kernel, launched task by task", "device µs", "tasks")?;
            self.kernels
                .iter()
                .try_for_each(|time| writeln!(f, "{:>13.1}{:>9}  {}", time.total_us, time.tasks, time.kernel))?;
        }
        if self.strategies.contains_key("auto") && !self.trials.is_empty() {
            write!(f, "\nauto settled on `{}`:", self.settled_on)?;
        }
        self.trials.iter().try_for_each(|trial| write!(f, "\n  {trial}"))?;
        if let Some(build) = &self.build {
            let cached = build
                .cached_ms
                .map_or_else(|| "the disk cache is off".to_owned(), |ms| format!("{ms:.1} ms from the disk cache"));
            write!(f, "\nbuilding the uber-kernel: {:.0} ms cold, {cached}", build.cold_ms)?;
        }
        if let Some(runs) = self.break_even_runs.filter(|&runs| runs > 0) {
            write!(f, "\nauto has paid for a cold build after {runs} run{}", if runs == 1 { "" } else { "s" })?;
        }
        self.notes.iter().try_for_each(|note| write!(f, "\nnote: {note}"))?;
        match self.best_baseline().filter(|_| !self.speedup.is_nan()) {
            Some((name, _)) => write!(f, "\nauto is {:.2} times as fast as the best baseline, {name}", self.speedup),
            None => Ok(()),
        }
    }
}
