//! Tries each way to put tasks in order that the strategy allows, and keeps the cheapest.

use super::command::Command;
use super::control::{self, Flow, HostBlock};
use super::cost;
use super::fusion::{Fusion, Merged};
use super::graph::dependencies::Graph;
use super::graph::levels::Levels;
use super::launch::choices::Choices;
use super::launch::kernel_sets::KernelSets;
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
    pub queue_numbers: Vec<u8>,
    pub flow: Option<Flow>,
    pub on_host: Vec<HostBlock>,
}

impl Order {
    pub fn new(problem: Problem<'_>, graph: &Graph, levels: &Levels, kernel_sets: &KernelSets) -> Result<Self> {
        if !problem.work.control().is_empty() {
            return control::order(problem, kernel_sets);
        }
        let choices = Choices::new(problem, kernel_sets);
        let may_link = levels.has_waits() && problem.profile.links.is_some() && problem.options().links;
        let may_walk = levels.has_waits() && problem.options().pipelines;
        let mut lists = Vec::new();
        if problem.options().by_levels || !(may_walk || may_link) {
            lists.push((Strategy::Waves, pack::pack(problem, &choices, levels)?));
        }
        if may_walk {
            // Pipelines never add a level, but those of several group sizes can add launches.
            let walked = pipelines::find(problem, &choices, graph, |task| task.range.items() <= MAX_STEP_ITEMS);
            lists.push((Strategy::Pipelines, pack::pack(problem, &choices, &walked)?));
        }
        let is_risky = |task| cost::is_risky_to_link(problem, task);
        let is_wary = problem.options().long_tasks == LongTasks::SoloIfLinked;
        if may_link && is_wary && problem.work.tasks().iter().any(is_risky) {
            let mixed = Problem { strategy: Strategy::Mixed, ..problem };
            lists.push((Strategy::Mixed, Self::new(mixed, graph, levels, kernel_sets)?.commands));
        } else if may_link {
            let walked = pipelines::find(problem, &choices, graph, |task| cost::is_one_round(problem, task));
            lists.push((Strategy::Links, links::link(problem, &choices, graph, &walked)?));
            if walked.has_pipelines() {
                lists.push((Strategy::Links, links::link(problem, &choices, graph, levels)?));
            }
        }
        let (way, commands) = cost::cheapest(problem, lists).or_internal("a strategy allows no order")?;
        let has_queues = problem.options().has_queues;
        let queue_numbers = if has_queues { queues::assign(problem, graph, &commands) } else { Vec::new() };
        Ok(Self { way, commands, queue_numbers, flow: None, on_host: Vec::new() })
    }

    /// With each temporary in its place, and each chain as one task. Both change what waits for what.
    pub fn of_fused(problem: Problem<'_>, kernel_sets: &KernelSets, fusion: &Fusion) -> Result<Self> {
        let placed = (!fusion.scratch.is_empty()).then(|| fusion.scratch.placed(problem.work));
        let merged =
            Merged::new(Problem { work: placed.as_ref().unwrap_or(problem.work), ..problem }, kernel_sets, fusion);
        let problem = Problem { work: &merged.work, cases: &merged.cases, ..problem };
        let graph = Graph::new(problem.work, problem.cases);
        let mut order = Self::new(problem, &graph, &Levels::of(&graph), &merged.kernel_sets)?;
        merged.translate(&mut order.commands, fusion)?;
        for block in &mut order.on_host {
            (block.first_task, block.culprit) = (merged.original(block.first_task), merged.original(block.culprit));
        }
        Ok(order)
    }
}
