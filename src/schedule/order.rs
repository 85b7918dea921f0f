//! Tries each way to put tasks in order that the strategy allows, and keeps the cheapest.

use super::command::Command;
use super::control::{self, Flow, HostBlock};
use super::cost;
use super::fusion::{Fusion, Merged};
use super::graph::dependencies::Graph;
use super::graph::levels::Levels;
use super::launch::choices::Choices;
use super::launch::kernel_sets::Bundles;
use super::launch::pack;
use super::links;
use super::pipelines;
use super::pipelines::MAX_STEP_ITEMS;
use super::problem::Problem;
use super::queues;
use super::strategy::{LongTasks, Strategy};
use crate::error::{Invariant, Result};

pub(super) struct Order {
    pub way: Strategy,
    pub commands: Vec<Command>,
    pub lanes: Vec<u8>,
    pub flow: Option<Flow>,
    pub on_host: Vec<HostBlock>,
}

impl Order {
    pub fn new(problem: Problem<'_>, graph: &Graph, waves: &Levels, bundles: &Bundles) -> Result<Self> {
        if !problem.work.control().is_empty() {
            return control::order(problem, bundles);
        }
        let choices = Choices::new(problem, bundles);
        let may_link = waves.has_waits() && problem.profile.links.is_some() && problem.options().links;
        let may_walk = waves.has_waits() && problem.options().pipelines;
        let mut lists = Vec::new();
        if problem.options().by_levels || !(may_walk || may_link) {
            lists.push((Strategy::Waves, pack::pack(problem, &choices, waves)?));
        }
        if may_walk {
            // Pipelines never add a wave, but those of several group sizes can add launches.
            let walked = pipelines::find(problem, &choices, graph, |task| task.range.items() <= MAX_STEP_ITEMS);
            lists.push((Strategy::Pipelines, pack::pack(problem, &choices, &walked)?));
        }
        let is_risky = |task| cost::is_risky_to_link(problem, task);
        let is_wary = problem.options().long_tasks == LongTasks::SoloIfLinked;
        if may_link && is_wary && problem.work.tasks().iter().any(is_risky) {
            let mixed = Problem { strategy: Strategy::Mixed, ..problem };
            lists.push((Strategy::Mixed, Self::new(mixed, graph, waves, bundles)?.commands));
        } else if may_link {
            let walked = pipelines::find(problem, &choices, graph, |task| cost::is_one_round(problem, task));
            lists.push((Strategy::Links, links::link(problem, &choices, graph, &walked)?));
            if walked.has_pipelines() {
                lists.push((Strategy::Links, links::link(problem, &choices, graph, waves)?));
            }
        }
        let (way, commands) = cost::cheapest(problem, lists).or_internal("a strategy allows no order")?;
        let has_lanes = problem.options().has_queues;
        let lanes = if has_lanes { queues::assign(problem, graph, &commands) } else { Vec::new() };
        Ok(Self { way, commands, lanes, flow: None, on_host: Vec::new() })
    }

    /// With each temporary in its place, and each chain as one task. Both change what waits for what.
    pub fn of_fused(problem: Problem<'_>, bundles: &Bundles, fusion: &Fusion) -> Result<Self> {
        let placed = (!fusion.scratch.is_empty()).then(|| fusion.scratch.placed(problem.work));
        let merged = Merged::new(Problem { work: placed.as_ref().unwrap_or(problem.work), ..problem }, bundles, fusion);
        let problem = Problem { work: &merged.work, cases: &merged.cases, ..problem };
        let graph = Graph::new(problem.work, problem.cases);
        let mut order = Self::new(problem, &graph, &Levels::waves(&graph), &merged.bundles)?;
        merged.translate(&mut order.commands, fusion)?;
        for block in &mut order.on_host {
            (block.first_task, block.culprit) = (merged.original(block.first_task), merged.original(block.culprit));
        }
        Ok(order)
    }
}
