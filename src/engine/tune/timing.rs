//! The times of runs that were queued with no wait, which come in later.

use std::time::Duration;

use super::trials::Trials;
use crate::device::Moment;
use crate::engine::execute::rounds::Rounds;
use crate::schedule::Strategy;

pub(crate) struct TimedRun {
    pub strategy: Strategy,
    pub start: Moment,
    pub end: Moment,
    /// A loop of runs is no faster than the host can enqueue them.
    pub host_time: Duration,
    pub rounds: Rounds,
}

/// Oldest first.
#[derive(Default)]
pub(crate) struct RunsInFlight(Vec<TimedRun>);

impl RunsInFlight {
    pub fn push(&mut self, run: TimedRun) {
        self.0.push(run);
    }

    /// Tells the trials of those that have ended, and says whether any are left.
    pub fn collect(&mut self, trials: &mut Trials) -> bool {
        let ended = self.0.iter().take_while(|run| run.end.has_come() && run.rounds.have_come()).count();
        for run in self.0.drain(..ended) {
            match run.end.since(&run.start) {
                Ok(device_time) => trials.note(run.strategy, device_time.max(run.host_time), run.rounds.total()),
                Err(error) => log::debug!("a run could not be timed: {error}"),
            }
        }
        !self.0.is_empty()
    }
}
