//! Work and a device profile to a list of commands, as plain data. It needs no device.
//!
//! `dependencies` finds what each task waits for. `bundles` says which cases share an uber-kernel, and
//! `solo` which tasks stay out. `waves` and `pipelines` each put the tasks in order, `pack` cuts such an
//! order into commands, and `layout` gives each task of a command its work-items. `links` instead
//! keeps such an order in few launches. `watchdog` bounds their length, and `cost` picks among all these.
//! `lanes` deals solo launches out to queues.
//! `why` says afterwards what kept two tasks in different launches, and `rivals` which other strategies are worth a run.
//!
//! A [`Schedule`] keeps these invariants:
//!
//! - Every task with a range that is not empty is in exactly one command.
//! - Of two tasks that conflict, the earlier one is in an earlier command of the same lane, earlier in the same
//!   pipeline, or before a chain of links to the later one.
//! - A stitched command is within every limit of the profile and of its cases.

mod bundles;
mod choices;
mod command;
mod cost;
mod dependencies;
mod history;
mod lanes;
mod layout;
mod links;
mod need;
mod pack;
mod partition;
mod pipelines;
mod problem;
mod rivals;
mod sets;
mod slots;
mod solo;
mod strategy;
mod watchdog;
mod waves;
mod why;

pub(crate) use bundles::{Bundle, Bundles, LINK_PARAMETERS};
pub(crate) use command::{
    Bindings, Command, ConstantEntry, Counter, LINK_LOCAL_BYTES, Link, Place, Reason, Solo, Stitched,
};
pub(crate) use dependencies::Graph;
pub(crate) use problem::Problem;
pub(crate) use rivals::Scale;
pub(crate) use slots::slot_class;
pub use strategy::Strategy;
pub(crate) use waves::{Levels, LongestWait};
pub(crate) use why::WaveCause;

use self::choices::Choices;
use self::pipelines::MAX_STEP_ITEMS;
use crate::error::{Invariant, Result};

/// What to launch, in order. It depends on no scalar, and on no address but for its alignment.
pub(crate) struct Schedule {
    graph: Graph,
    bundles: Bundles,
    commands: Vec<Command>,
    lanes: Vec<u8>,
    strategy: Strategy,
    scale: Scale,
}

impl Schedule {
    pub fn new(problem: Problem<'_>) -> Result<Self> {
        let graph = Graph::new(problem.work, problem.cases);
        let waves = Levels::waves(&graph);
        let can_link = waves.has_waits() && problem.profile.links.is_some();
        let bundles = Bundles::new(problem, can_link.then_some(&waves));
        let choices = Choices::new(problem, &bundles);
        let may_link = can_link && problem.strategy.allows(Strategy::Links);
        let may_walk = waves.has_waits() && problem.strategy.allows(Strategy::Pipelines);
        let mut lists = Vec::new();
        if problem.strategy.allows(Strategy::Waves) || !(may_walk || may_link) {
            lists.push((Strategy::Waves, pack::pack(problem, &choices, &waves)?));
        }
        if may_walk {
            // Pipelines never add a wave, but those of several group sizes can add launches.
            let walked = pipelines::find(problem, &choices, &graph, |task| task.range.items() <= MAX_STEP_ITEMS);
            lists.push((Strategy::Pipelines, pack::pack(problem, &choices, &walked)?));
        }
        let is_risky = |task| cost::is_risky_to_link(problem, task);
        if may_link && problem.strategy == Strategy::Auto && problem.work.tasks().iter().any(is_risky) {
            lists.push((Strategy::Mixed, Self::new(Problem { strategy: Strategy::Mixed, ..problem })?.commands));
        } else if may_link {
            let walked = pipelines::find(problem, &choices, &graph, |task| cost::is_one_round(problem, task));
            lists.push((Strategy::Links, links::link(problem, &choices, &graph, &walked)?));
            if walked.has_pipelines() {
                lists.push((Strategy::Links, links::link(problem, &choices, &graph, &waves)?));
            }
        }
        let (way, commands) = cost::cheapest(problem, lists).or_internal("a strategy allows no order")?;
        let strategy = if problem.strategy == Strategy::Auto { way } else { problem.strategy };
        let lanes = if strategy == Strategy::Queues { lanes::assign(problem, &graph, &commands) } else { Vec::new() };
        Ok(Self { scale: Scale::of(problem.work, &waves), graph, bundles, commands, lanes, strategy })
    }

    /// For each command its queue, from 0. It is empty if there is only one.
    pub fn lanes(&self) -> &[u8] {
        &self.lanes
    }

    /// The strategy that gives this schedule, and is not `Auto`.
    pub fn strategy(&self) -> Strategy {
        self.strategy
    }

    pub fn scale(&self) -> Scale {
        self.scale
    }

    /// The other strategies that may give another schedule and beat this time, the safest first.
    pub fn rivals(&self, problem: Problem<'_>, time_us: f32) -> Vec<Strategy> {
        rivals::list(problem, self.strategy, &self.commands, self.scale, time_us)
    }

    /// A time that it cannot beat.
    pub fn least_us(&self, problem: Problem<'_>) -> f32 {
        cost::least_us(problem, &self.commands)
    }

    /// The same for schedules of one work that launch the same.
    pub fn fingerprint(&self) -> u64 {
        rivals::fingerprint(&self.commands) ^ self.lanes.len() as u64
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    pub fn bundles(&self) -> &Bundles {
        &self.bundles
    }

    pub fn commands(&self) -> &[Command] {
        &self.commands
    }
}

#[cfg(test)]
mod tests;
