//! Work and a device profile to a list of commands, as plain data. It needs no device.
//!
//! `dependencies` finds what each task waits for. `kernel_sets` says which cases share an uber-kernel, `fusion`
//! which tasks share a work-item and where temporaries lie, and `solo` which tasks stay out. `waves` and `pipelines` each put the tasks in order, `pack` cuts such an
//! order into commands, and `layout` gives each task of a command its work-items. `links` instead
//! keeps such an order in few launches. `watchdog` bounds their length, and `order` picks among all these by their `cost`.
//! `queues` deals solo launches out to several queues. Where the work has conditions or loops, `control` takes the lead.
//! `compiled` gives one sequence a kernel of its own.
//! `why` says afterwards what kept two tasks in different launches, and `candidates` which other strategies are worth a run.
//!
//! A [`Schedule`] keeps these invariants:
//!
//! - Every task with a range that is not empty is in exactly one command, unless its loop has no rounds.
//! - Of two tasks that conflict, the earlier one is in an earlier command of the same queue, earlier in the same
//!   chain or pipeline, in an earlier superstep of the same grid, earlier in the same compiled loop, or before a path of links to the later one.
//! - A stitched command is within every limit of the profile and of its cases.

mod candidates;
mod check;
mod command;
mod compiled;
mod control;
mod cost;
mod fusion;
mod graph;
mod launch;
mod links;
mod order;
mod pipelines;
mod problem;
mod queues;
mod strategy;
mod why;

pub(crate) use candidates::Scale;
pub(crate) use command::{
    Bindings, Command, ConstantEntry, Counter, GRID_COPY_WORDS, LINK_LOCAL_BYTES, Link, Place, Reason, Solo, Stitched,
};
pub(crate) use compiled::{Compiled, MAX_STEPS as MAX_COMPILED_STEPS, NEAR_WORDS, Operand};
pub(crate) use control::{Check, Flow, Grid, HostBlock, HostReason, Op};
pub(crate) use cost::{LEAST_ROUND_US, READ_LAUNCHES};
pub(crate) use fusion::{
    Break, Chain, Clash, Correction, Fusion, Overrun, Promise, Scratch, ScratchLayout, Surveyor, overruns, review,
    review_all,
};
pub(crate) use graph::dependencies::Graph;
pub(crate) use graph::levels::{Levels, LongestWait};
pub(crate) use launch::kernel_sets::{KernelSet, KernelSets, LINK_PARAMETERS};
pub(crate) use launch::need::Need;
pub(crate) use launch::slots::slot_class;
pub(crate) use problem::Problem;
pub use strategy::Strategy;
pub(crate) use why::{Alone, Inquiry, LevelCause, NoPipeline, Position};

use std::sync::Arc;

use self::order::Order;
use crate::error::Result;
use crate::work::{Id, Task};

/// What to launch, in order. Only its fusion and the waits of a compiled loop depend on scalars, and it depends on no address but for its alignment.
pub(crate) struct Schedule {
    graph: Graph,
    kernel_sets: KernelSets,
    fusion: Fusion,
    commands: Vec<Command>,
    queue_numbers: Vec<u8>,
    flow: Option<Arc<Flow>>,
    on_host: Vec<HostBlock>,
    strategy: Strategy,
    scale: Scale,
}

impl Schedule {
    pub fn new(problem: Problem<'_>) -> Result<Self> {
        let graph = Graph::new(problem.work, problem.cases);
        let levels = Levels::of(&graph);
        let can_link = levels.has_waits() && problem.profile.links.is_some();
        let kernel_sets = KernelSets::new(problem, can_link.then_some(&levels));
        let scale = Scale::of(problem.work, &levels);
        let (fusion, order) = match Self::compiled(problem, &graph, &kernel_sets)? {
            Some(compiled) => compiled,
            None => match Fusion::new(problem, &graph, &kernel_sets, problem.options().fuses) {
                fusion if fusion.is_empty() => (fusion, Order::new(problem, &graph, &levels, &kernel_sets)?),
                fusion => Order::of_fused(problem, &kernel_sets, &fusion).map(|order| (fusion, order))?,
            },
        };
        let strategy = match problem.strategy {
            Strategy::Auto if fusion.has_chains() => Strategy::Chains,
            Strategy::Auto => order.way,
            asked => asked,
        };
        let Order { commands, queue_numbers, flow, on_host, .. } = order;
        let schedule = Self {
            graph,
            kernel_sets,
            fusion,
            commands,
            queue_numbers,
            flow: flow.map(Arc::new),
            on_host,
            strategy,
            scale,
        };
        if problem.profile.checks_schedules {
            schedule.check(problem)?;
        }
        Ok(schedule)
    }

    /// `None` unless the strategy asks for a compiled loop, and the work can have one.
    fn compiled(problem: Problem<'_>, graph: &Graph, kernel_sets: &KernelSets) -> Result<Option<(Fusion, Order)>> {
        if problem.strategy != Strategy::Compiled {
            return Ok(None);
        }
        let fusion = Fusion::new(problem, graph, kernel_sets, false);
        let placed = (!fusion.scratch.is_empty()).then(|| fusion.scratch.placed(problem.work));
        let order = compiled::order(Problem { work: placed.as_ref().unwrap_or(problem.work), ..problem }, kernel_sets)?;
        Ok(order.map(|order| (fusion, order)))
    }

    /// Whether it is still right, now that some scalars of these tasks may have changed.
    pub fn survives(&self, problem: Problem<'_>, changed: impl Iterator<Item = Id<Task>> + Clone) -> bool {
        self.compiled_loop().is_none_or(|compiled| compiled.survives(problem, changed.clone()))
            && self.fusion.survives(problem, changed)
    }

    pub fn compiled_loop(&self) -> Option<&Compiled> {
        let may_have_one = if self.strategy == Strategy::Compiled { &self.commands[..] } else { &[] };
        may_have_one.iter().find_map(|command| command.stitched()?.compiled.as_ref())
    }

    /// An [`Error::Internal`](crate::Error::Internal) if it breaks an invariant.
    pub fn check(&self, problem: Problem<'_>) -> Result<()> {
        check::check(self, problem)
    }

    /// The order in which the host launches the commands, if the work has conditions or loops.
    pub fn flow(&self) -> Option<&Arc<Flow>> {
        self.flow.as_ref()
    }

    /// The blocks that no grid runs.
    pub fn on_host(&self) -> &[HostBlock] {
        &self.on_host
    }

    /// Whether the host may wait for the device in the middle of a run, to read a flag or a scalar.
    pub fn may_wait_for_host(&self, problem: Problem<'_>) -> bool {
        let reads_scalar = |command: &Command| match command {
            Command::Solo(solo) => !problem.case(problem.work.task(solo.task)).kernel.fetched.is_empty(),
            Command::Stitched(_) => false,
        };
        !self.on_host.is_empty() || self.commands.iter().any(reads_scalar)
    }

    /// For each command its queue, from 0. It is empty if there is only one.
    pub fn queue_numbers(&self) -> &[u8] {
        &self.queue_numbers
    }

    /// The strategy that gives this schedule, and is not `Auto`.
    pub fn strategy(&self) -> Strategy {
        self.strategy
    }

    pub fn scale(&self) -> Scale {
        self.scale
    }

    /// The other strategies that may give another schedule and beat this time, the safest first.
    pub fn candidates(&self, problem: Problem<'_>, time_us: f32) -> Vec<Strategy> {
        candidates::list(problem, self, time_us)
    }

    /// A time that it cannot beat.
    pub fn least_us(&self, problem: Problem<'_>) -> f32 {
        cost::least_us(problem, &self.commands)
    }

    /// The same for schedules of one work that launch the same.
    pub fn fingerprint(&self) -> u64 {
        candidates::fingerprint(&self.commands) ^ self.queue_numbers.len() as u64
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    pub fn kernel_sets(&self) -> &KernelSets {
        &self.kernel_sets
    }

    pub fn fusion(&self) -> &Fusion {
        &self.fusion
    }

    pub fn commands(&self) -> &[Command] {
        &self.commands
    }
}

#[cfg(test)]
mod tests;
