//! Command queues, and what watches their commands.

pub(super) mod extra;
pub(super) mod ledger;
mod poller;
pub(super) mod queue;
pub(super) mod stopwatch;
