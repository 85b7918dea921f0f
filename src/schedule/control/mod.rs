//! Schedules work that has conditions or loops.
//!
//! A block goes to a grid where it can: some groups of one launch, which run its tasks superstep by superstep and read its flags
//! themselves. `grids` drafts one that meets their `needs`, with its `supersteps`, and `launches` puts those that do not depend on each other together. The host runs
//! any other block, and reads its flags between launches. Either follows a [`Flow`]. `phases` finds which blocks can
//! run side by side, and the tasks between blocks are scheduled as any others are, each list as an `excerpt`.

mod excerpt;
mod flow;
mod grids;
mod launches;
mod needs;
mod phases;
mod supersteps;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::excerpt::Excerpt;
use self::flow::Nest;
pub(crate) use self::flow::{Check, Flow, Op, Stretch};
pub(crate) use self::grids::HostReason;
use self::grids::{Draft, Refusal};
pub(crate) use self::launches::{Grid, Grids};
pub(super) use self::needs::{bind, check_memory, common_need, room_of};
use self::phases::Phases;
use super::command::Command;
use super::cost;
use super::graph::dependencies::Graph;
use super::graph::levels::Levels;
use super::launch::kernel_sets::KernelSets;
use super::order::Order;
use super::problem::Problem;
use super::strategy::Strategy;
use crate::error::{Invariant, Result};
use crate::work::{Block, By, Case, Id, Item, Leaf, Task};

/// A block that the host runs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HostBlock {
    pub first_task: Id<Task>,
    /// The task to which the reason applies.
    pub culprit: Id<Task>,
    pub reason: HostReason,
    pub is_loop: bool,
    /// How often the host may have to read its flag in one run.
    pub most_reads: u64,
}

#[derive(Clone, Copy)]
struct Context<'a> {
    problem: Problem<'a>,
    kernel_sets: &'a KernelSets,
    /// The problem's own, and last one that stands for the read of a flag.
    cases_and_flag: &'a By<Case>,
}

struct Writer<'a> {
    context: Context<'a>,
    commands: Vec<Command>,
    on_host: Vec<HostBlock>,
}

pub(super) fn order(problem: Problem<'_>, kernel_sets: &KernelSets) -> Result<Order> {
    let cases_and_flag = &phases::cases_and_flag(problem.cases);
    let context = Context { problem, kernel_sets, cases_and_flag };
    let (mut writer, mut flow) = (Writer { context, commands: Vec::new(), on_host: Vec::new() }, Flow::default());
    writer.write(&mut flow, &Vec::from_iter(&problem.work.outline()?), Nest::OUTSIDE)?;
    // It allows all that `Auto` does, and weighs the same costs.
    let way = Strategy::Chains;
    Ok(Order { way, commands: writer.commands, queue_numbers: Vec::new(), flow: Some(flow), on_host: writer.on_host })
}

impl Writer<'_> {
    fn write(&mut self, flow: &mut Flow, items: &[&Item], nest: Nest) -> Result<()> {
        let strategy = self.context.problem.strategy;
        // `separate` is the reference, so it keeps the user's order and trusts no analysis.
        if strategy.options().is_all_solo || items.iter().all(|item| item.block().is_none()) {
            return items.chunk_by(|a, b| a.block().is_none() && b.block().is_none()).try_for_each(|alike| {
                self.write_tasks(flow, alike)?;
                self.write_blocks(flow, alike, nest)
            });
        }
        let phases = Phases::new(self.context, items);
        let rest = self.write_whole_components(flow, items, &phases)?;
        let mut by_phase: BTreeMap<u32, Vec<&Item>> = BTreeMap::new();
        rest.into_iter().for_each(|item| by_phase.entry(phases.of_item[item]).or_default().push(items[item]));
        by_phase.values().try_for_each(|phase| {
            self.write_tasks(flow, phase)?;
            self.write_blocks(flow, phase, nest)
        })
    }

    /// Gives a grid all of a component whose blocks follow each other, which saves the launches between them.
    /// Returns the positions of the other items, in order.
    fn write_whole_components(&mut self, flow: &mut Flow, items: &[&Item], phases: &Phases) -> Result<Vec<usize>> {
        let problem = self.context.problem;
        let is_block = |&item: &usize| items[item].block().is_some();
        let peers = phases.components.iter().filter(|component| component.iter().any(is_block)).count();
        let is_large = |&item: &usize| match *items[item] {
            Item::Task(task) => problem.work.task(task).range.items() >= cost::least_long_items(problem),
            Item::Block(_) => false,
        };
        let (mut drafts, mut rest) = (Vec::new(), Vec::new());
        for component in &phases.components {
            let suits = phases.most_side_by_side(component.iter().copied().filter(is_block)) == 1
                && !(problem.options().weighs_costs && component.iter().any(is_large));
            let all = || component.iter().map(|&item| items[item]).collect::<Vec<_>>();
            match suits.then(|| Draft::new(self.context, &all(), peers)).transpose()? {
                Some(Ok(draft)) => drafts.push(draft),
                _ => rest.extend(component),
            }
        }
        self.write_grids(flow, drafts)?;
        rest.sort_unstable();
        Ok(rest)
    }

    fn write_tasks(&mut self, flow: &mut Flow, items: &[&Item]) -> Result<()> {
        self.append(flow, order_tasks(self.context.problem, self.context.kernel_sets, items)?)
    }

    /// Those of the items that are blocks, which do not depend on each other.
    fn write_blocks(&mut self, flow: &mut Flow, items: &[&Item], nest: Nest) -> Result<()> {
        let blocks: Vec<(&Item, &Block)> = items.iter().filter_map(|&item| Some((item, item.block()?))).collect();
        let mut drafts = Vec::new();
        for &(item, block) in &blocks {
            match Draft::new(self.context, &[item], blocks.len())? {
                Ok(draft) => drafts.push(draft),
                Err(refusal) => {
                    self.note_host_block(item, block, refusal, nest);
                    flow.write_block(block, nest, &mut |flow, items, nest| self.write(flow, items, nest))?;
                }
            }
        }
        self.write_grids(flow, drafts)
    }

    fn note_host_block(&mut self, item: &Item, block: &Block, (reason, culprit): Refusal, nest: Nest) {
        let mut first_task = None;
        item.visit(&mut |leaf| first_task = first_task.or(if let Leaf::Task(task) = leaf { Some(task) } else { None }));
        let Some(first_task) = first_task else { return };
        let (is_loop, reads) = match block {
            Block::When(..) => (false, 1),
            Block::Loop { most, rounds, .. } => {
                (true, *most * u32::from(rounds.iter().any(|round| round.stop.is_some())))
            }
        };
        let (culprit, most_reads) = (culprit.unwrap_or(first_task), (nest.most_runs * f64::from(reads)) as u64);
        self.on_host.push(HostBlock { first_task, culprit, reason, is_loop, most_reads });
    }

    fn write_grids(&mut self, flow: &mut Flow, drafts: Vec<Draft>) -> Result<()> {
        self.append(flow, launches::pack(self.context, drafts)?)
    }

    fn append(&mut self, flow: &mut Flow, commands: Vec<Command>) -> Result<()> {
        (self.commands.len()..).take(commands.len()).for_each(|number| flow.push_run(number));
        append(&mut self.commands, commands)
    }
}

/// The commands for those of the items that are tasks.
pub(super) fn order_tasks(problem: Problem<'_>, kernel_sets: &KernelSets, items: &[&Item]) -> Result<Vec<Command>> {
    let excerpt = Excerpt::of(problem.work, items.iter().filter_map(|item| item.task()));
    let problem = Problem { work: &excerpt.work, ..problem };
    let graph = Graph::new(problem.work, problem.cases);
    let mut commands = Order::new(problem, &graph, &Levels::of(&graph), kernel_sets)?.commands;
    commands.iter_mut().try_for_each(|command| excerpt.translate(command))?;
    Ok(commands)
}

/// The levels of the later ones are numbered from 0, and follow all so far.
pub(super) fn append(commands: &mut Vec<Command>, later: Vec<Command>) -> Result<()> {
    let first_level = commands.last().map_or(0, |last| last.level() + 1);
    for mut command in later {
        match &mut command {
            Command::Solo(solo) => solo.level += first_level,
            Command::Stitched(launch) => {
                Arc::get_mut(launch).or_internal("a command is shared while it is made")?.level += first_level;
            }
        }
        commands.push(command);
    }
    Ok(())
}
