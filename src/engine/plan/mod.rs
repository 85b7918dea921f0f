//! A batch to launches, and running them.
//!
//! The [`Planner`] works in three steps: it schedules the recording, gets the programs for that schedule, and binds
//! addresses and scalars. It keeps the schedules of recent `shapes`, and sees to the `loading` of new programs. It can
//! leave a build to the `background`.
//!
//! A [`Plan`] can `run` its `current` launches, be `inspect`ed and take `changes`, after which it redoes as few steps as
//! it can. Before each run, its `tuner` may make another strategy's launches the current ones.

mod background;
mod changes;
mod current;
mod inspect;
mod loading;
mod planner;
mod run;
mod shapes;
mod tuner;

pub(super) use planner::Planner;
pub use run::Plan;
pub(super) use tuner::Builds;
