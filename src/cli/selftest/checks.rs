//! What the engine assumes of a device, as checks that compare its results with those of one launch for each task.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::work::{KERNELS, Recorded, Work};
use crate::{DeviceInfo, DeviceKind, Engine, EngineBuilder, LaunchReport, Result, Source, Strategy};

/// A fault of ordering may show in only one run of many.
const TIME_FOR_RUNS: Duration = Duration::from_millis(250);

pub struct Check {
    pub name: String,
    strategy: Strategy,
    /// Its work-groups wait for each other, which the engine does not risk on every device.
    needs_links: bool,
    works: fn(&DeviceInfo) -> Vec<Work>,
    /// Whether a launch is of the kind that it is about.
    is_subject: fn(&LaunchReport) -> bool,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "outcome", content = "why", rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed(String),
    NotApplicable(String),
}

/// A small step stays in each compute unit's cache, where it goes stale. A large one keeps stores on their way for longer.
fn small_and_large(device: &DeviceInfo, work: impl Fn(usize) -> Work) -> Vec<Work> {
    [1 << 14, large(device)].map(work).into()
}

/// Several items for each work-item that the device can hold.
fn large(device: &DeviceInfo) -> usize {
    (device.compute_units as usize * 4096).next_power_of_two().max(1 << 15)
}

pub fn all() -> Vec<Check> {
    let check = |name: &str, strategy, needs_links, works, is_subject| Check {
        name: name.into(),
        strategy,
        needs_links,
        works,
        is_subject,
    };
    let of_strategy =
        |(strategy, name)| check(&format!("strategy {name}"), strategy, false, |_| vec![Work::Mixture], |_| true);
    let has_workers = |launch: &LaunchReport| launch.teams.iter().any(|&workers| workers > 1);
    let others = [
        check("images", Strategy::Stitched, false, |_| vec![Work::Images], |launch| launch.stitched),
        check(
            "ordering in a work-group",
            Strategy::Pipelines,
            false,
            |_| vec![Work::Steps("mirror", 1000)],
            |launch| launch.tasks.iter().any(|task| task.pipeline.is_some()),
        ),
        check(
            "ordering by links",
            Strategy::Links,
            true,
            |device| small_and_large(device, |items| Work::Steps("mirror", items)),
            |launch| launch.linked,
        ),
        check(
            "ordering in a persistent grid",
            Strategy::Links,
            true,
            |device| small_and_large(device, |items| Work::Loops(1, items)),
            has_workers,
        ),
        check(
            "ordering in a compiled loop",
            Strategy::Compiled,
            true,
            |device| small_and_large(device, |items| Work::Steps("mirror", items)),
            |launch| launch.compiled.as_ref().is_some_and(|compiled| compiled.workers > 1),
        ),
        check(
            "ordering between neighbours",
            Strategy::Compiled,
            true,
            |device| small_and_large(device, |items| Work::Steps("neighbours", items)),
            |launch| launch.compiled.as_ref().is_some_and(|compiled| compiled.partial_waits > 0),
        ),
        // Each has far more work-groups than can run at once.
        check(
            "forward progress of links",
            Strategy::Links,
            true,
            |device| vec![Work::Steps("neighbours", large(device))],
            |launch| launch.linked,
        ),
        check(
            "forward progress of grids",
            Strategy::Links,
            true,
            |device| vec![Work::Loops(if device.kind == DeviceKind::Cpu { 16 } else { 400 }, 1 << 13)],
            has_workers,
        ),
    ];
    Strategy::NAMES.into_iter().map(of_strategy).chain(others).collect()
}

impl Check {
    /// Whether the engine counts on it, with its present settings.
    pub fn is_required(&self, engine: &Engine) -> bool {
        !self.needs_links || engine.heap().profile().links.is_some()
    }

    pub fn run(&self, builder: &EngineBuilder) -> Result<Outcome> {
        let (is_of_waits, mut outcome) = (self.needs_links, Outcome::NotApplicable(String::new()));
        // Work-groups that are late show a wait that does not hold, and those on time a fence that does not.
        for late_one_in in [0, 5].into_iter().take(1 + usize::from(is_of_waits)) {
            let builder = builder.clone().no_cache().check_schedules().delay_groups(late_one_in, 300);
            let engine = match if is_of_waits { builder.links(true) } else { builder }.build() {
                Err(error) if is_of_waits && error.is_bad_input() => {
                    return Ok(Outcome::NotApplicable(error.to_string()));
                }
                engine => engine?,
            };
            for work in (self.works)(engine.device()) {
                match self.compare(&engine, work)? {
                    failure @ Outcome::Failed(_) => return Ok(failure),
                    _ if matches!(outcome, Outcome::Passed) => {}
                    other => outcome = other,
                }
            }
        }
        Ok(outcome)
    }

    fn compare(&self, engine: &Engine, work: Work) -> Result<Outcome> {
        if matches!(work, Work::Images) && !engine.device().images {
            return Ok(Outcome::NotApplicable("the device has no images".into()));
        }
        let module = engine.register(Source::code(KERNELS).name("selftest"))?;
        let (subject, reference) = (Recorded::new(engine, &module, work)?, Recorded::new(engine, &module, work)?);
        let mut plans =
            [engine.plan_with(&subject.batch, self.strategy)?, engine.plan_with(&reference.batch, Strategy::Separate)?];
        if !plans[0].explain().launches.iter().any(self.is_subject) {
            return Ok(Outcome::NotApplicable("the engine makes no such launch on this device".into()));
        }
        let (mut runs, mut since_first) = (0, None);
        while runs < 3
            || since_first.is_some_and(|start: Instant| start.elapsed() < TIME_FOR_RUNS)
            || !plans[0].is_settled()
        {
            plans[0].wait_for_builds();
            // SAFETY: each buffer has an element for each item of its tasks.
            plans.iter_mut().try_for_each(|plan| unsafe { plan.run() })?;
            runs += 1;
            since_first.get_or_insert_with(Instant::now);
        }
        for (number, (own, other)) in subject.buffers.iter().zip(&reference.buffers).enumerate() {
            let wrong = own.read()?.into_iter().zip(other.read()?).filter(|(own, other)| own != other).count();
            if wrong > 0 {
                return Ok(Outcome::Failed(format!(
                    "after {runs} runs, {wrong} of the {} values in buffer {number} are wrong",
                    own.len()
                )));
            }
        }
        Ok(Outcome::Passed)
    }
}
