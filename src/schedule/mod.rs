//! Work and a device profile to a list of commands, as plain data. It needs no device.
//!
//! `dependencies` finds what each task waits for. `bundles` says which cases share an uber-kernel, and
//! `solo` which tasks stay out. `waves` and `pipelines` each put the tasks in order, `pack` cuts such an
//! order into commands, and `layout` gives each task of a command its work-items. `cost` picks among them.
//!
//! A [`Schedule`] keeps these invariants:
//!
//! - Every task with a range that is not empty is in exactly one command.
//! - Of two tasks that conflict, the earlier one is in an earlier command, or earlier in the same pipeline.
//! - A stitched command is within every limit of the profile and of its cases.

mod bundles;
mod choices;
mod command;
mod cost;
mod dependencies;
mod history;
mod layout;
mod need;
mod pack;
mod partition;
mod pipelines;
mod problem;
mod sets;
mod slots;
mod solo;
mod waves;

pub(crate) use bundles::{Bundle, Bundles};
pub(crate) use command::{Bindings, Command, ConstantEntry, Place, Reason, Solo, Stitched};
pub(crate) use dependencies::Graph;
pub(crate) use problem::Problem;
pub use problem::Strategy;
pub(crate) use slots::slot_class;
pub(crate) use waves::{Levels, LongestWait};

use self::choices::Choices;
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
        let bundles = Bundles::new(problem);
        let choices = Choices::new(problem, &bundles);
        let waves = Levels::waves(&graph);
        let mut commands = pack::pack(problem, &choices, &waves)?;
        if problem.strategy != Strategy::Separate && waves.count() > 1 {
            // Pipelines never add a wave, but those of several group sizes can add launches.
            let walked = pack::pack(problem, &choices, &pipelines::find(problem, &choices, &graph))?;
            if cost::of(problem, &walked) < cost::of(problem, &commands) {
                commands = walked;
            }
        }
        Ok(Self { graph, bundles, commands })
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
