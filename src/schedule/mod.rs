//! Work and a device profile to a list of commands, as plain data. It needs no device.
//!
//! `dependencies` finds what each task waits for. `bundles` says which cases share an uber-kernel, and
//! `solo` which tasks stay out. `waves` and `pipelines` each put the tasks in order, `pack` cuts such an
//! order into commands, and `layout` gives each task of a command its work-items. `links` instead
//! keeps such an order in few launches. `watchdog` bounds their length, and `cost` picks among all these.
//! `why` says afterwards what kept two tasks in different launches.
//!
//! A [`Schedule`] keeps these invariants:
//!
//! - Every task with a range that is not empty is in exactly one command.
//! - Of two tasks that conflict, the earlier one is in an earlier command, earlier in the same
//!   pipeline, or before a chain of links to the later one.
//! - A stitched command is within every limit of the profile and of its cases.

mod bundles;
mod choices;
mod command;
mod cost;
mod dependencies;
mod history;
mod layout;
mod links;
mod need;
mod pack;
mod partition;
mod pipelines;
mod problem;
mod sets;
mod slots;
mod solo;
mod watchdog;
mod waves;
mod why;

pub(crate) use bundles::{Bundle, Bundles, LINK_PARAMETERS};
pub(crate) use command::{
    Bindings, Command, ConstantEntry, Counter, LINK_LOCAL_BYTES, Link, Place, Reason, Solo, Stitched,
};
pub(crate) use dependencies::Graph;
pub(crate) use problem::Problem;
pub use problem::Strategy;
pub(crate) use slots::slot_class;
pub(crate) use waves::{Levels, LongestWait};
pub(crate) use why::WaveCause;

use self::choices::Choices;
use self::cost::Cheapest;
use self::pipelines::MAX_STEP_ITEMS;
use crate::error::Result;

/// What to launch, in order. It depends on no scalar, and on no address but for its alignment.
#[derive(Default)]
pub(crate) struct Schedule {
    graph: Graph,
    bundles: Bundles,
    commands: Vec<Command>,
}

impl Schedule {
    pub fn new(problem: Problem<'_>) -> Result<Self> {
        let graph = Graph::new(problem.work, problem.cases);
        let waves = Levels::waves(&graph);
        let has_waits = problem.strategy != Strategy::Separate && waves.has_waits();
        let may_link = has_waits && problem.profile.links.is_some();
        let bundles = Bundles::new(problem, may_link.then_some(&waves));
        let choices = Choices::new(problem, &bundles);
        let mut best = Cheapest::new(problem, pack::pack(problem, &choices, &waves)?);
        if has_waits {
            // Pipelines never add a wave, but those of several group sizes can add launches.
            let walked = pipelines::find(problem, &choices, &graph, |task| task.range.items() <= MAX_STEP_ITEMS);
            best.consider(pack::pack(problem, &choices, &walked)?);
        }
        if may_link {
            let walked = pipelines::find(problem, &choices, &graph, |task| cost::is_one_round(problem, task));
            best.consider(links::link(problem, &choices, &graph, &walked)?);
            if walked.has_pipelines() {
                best.consider(links::link(problem, &choices, &graph, &waves)?);
            }
        }
        Ok(Self { graph, bundles, commands: best.into_commands() })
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
