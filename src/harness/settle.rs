//! Lets `auto` settle on copies of a batch's memory.

use std::time::Instant;

use super::replica::{Placement, Replica, snapshot};
use crate::{Batch, Engine, Plan, Result, Strategy, Trial};

/// What [`settle`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settled {
    /// The fastest strategy.
    pub strategy: Strategy,
    /// The times that decided.
    pub trials: Vec<Trial>,
}

/// Runs the batch, each time from the same inputs, until `auto` has found its fastest strategy.
///
/// # Safety
/// As for [`Plan::run`].
pub unsafe fn settle(engine: &Engine, batch: &Batch) -> Result<Settled> {
    let recording = engine.recording_of(batch)?;
    let (initial, is_written) = (snapshot(engine, recording)?, recording.work().written_resources());
    let replica = Replica::new(engine, recording, Placement::Alike)?;
    replica.reset(&initial, |_| true)?;
    // SAFETY: the caller's promise.
    let (plan, _) =
        unsafe { settled_plan(&replica, Strategy::Auto, || replica.reset(&initial, |resource| is_written[resource]))? };
    let (strategy, trials) = plan.standing();
    Ok(Settled { strategy, trials })
}

/// With the time of its first run. `reset` comes before each later one.
///
/// # Safety
/// As for [`Plan::run`].
pub(super) unsafe fn settled_plan(
    replica: &Replica,
    strategy: Strategy,
    reset: impl Fn() -> Result<()>,
) -> Result<(Plan, f64)> {
    let mut plan = replica.engine.plan_recording(replica.recording.clone(), strategy)?;
    // SAFETY: the caller's promise.
    let first_run_us = time_us(|| unsafe { plan.run() })?;
    // After a first run, a launch that the driver rejects has been planned round.
    plan.update()?;
    // One more run starts the build of a compiled loop.
    for _ in 0..Plan::MAX_RUNS_TO_SETTLE {
        if !plan.is_settled() {
            plan.wait_for_builds();
            reset()?;
            // SAFETY: the caller's promise.
            unsafe { plan.run()? };
        }
    }
    Ok((plan, first_run_us))
}

pub(super) fn time_us(run: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    run()?;
    Ok(start.elapsed().as_secs_f64() * 1e6)
}
