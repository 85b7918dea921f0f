//! Whether a grid can run some items, and whether it should.

use super::Context;
use super::flow::{Flow, Stretch};
use super::launches;
use super::needs::{check_memory, common_need};
use super::phases::Phases;
use super::supersteps::{self, Superstep};
use crate::error::Result;
use crate::schedule::command::{GRID_LOCAL_BYTES, Reason};
use crate::schedule::cost;
use crate::schedule::launch::kernel_sets::KernelSet;
use crate::schedule::launch::layout::{MAX_LAUNCH_GROUPS, free_group, most_groups};
use crate::schedule::launch::watchdog;
use crate::schedule::strategy::{Loops, Strategy};
use crate::work::{Block, Id, Item, Task};

/// A grid runs the conditions and loops within its own one after another. With more than this many that could run side by side, the
/// host runs the outer block, and each inner one gets a grid.
const MAX_BLOCKS_IN_A_ROW: usize = 4;
/// A lone loop with this many tasks and no flag loses little to a launch a round, and its launches can have links.
const LONG_ROUND: usize = 256;

/// Why the host runs a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum HostReason {
    #[error("the strategy is `{0}`")]
    Strategy(Strategy),
    #[error("one of its tasks runs solo")]
    Solo(Reason),
    #[error("its kernels are in different uber-kernels")]
    Programs,
    #[error("its tasks need work-groups of different sizes, {} and {}", .0[0], .0[1])]
    GroupSizes([u32; 2]),
    #[error("one of its tasks prints, or has program-scope variables")]
    Output,
    #[error("one of its tasks follows a pointer from memory, which may lead into any buffer")]
    Address,
    #[error("some work-items of one of its tasks may skip a barrier, and must then end")]
    SkipsBarriers,
    #[error("it writes an image or a `constant` argument, which show only what earlier launches wrote")]
    Cached,
    #[error("its buffers, images, constant data, local memory or work-groups are more than one launch can take")]
    Full,
    #[error("kernels may not read the buffer of its flag")]
    UnreadableFlag,
    #[error("with all its rounds it could outlast this device's watchdog")]
    Watchdog,
    #[error("the conditions and loops within it then run side by side")]
    InnerBlocks,
    #[error("the cost model finds that quicker")]
    Quicker,
    #[error("it has no tasks")]
    Empty,
}

/// With the task at fault, if one is.
pub(in crate::schedule) type Refusal = (HostReason, Option<Id<Task>>);

/// A grid that has no launch yet.
pub(super) struct Draft {
    pub kernel_set: Id<KernelSet>,
    pub group: u32,
    pub workers: u32,
    /// It runs stretches.
    pub flow: Flow,
    /// By stretch.
    pub supersteps: Vec<Vec<Superstep>>,
}

impl Draft {
    /// `peers` counts the grids that may run at the same time, this one too.
    pub fn new(context: Context<'_>, items: &[&Item], peers: usize) -> Result<Result<Self, Refusal>> {
        let strategy = context.problem.strategy;
        if strategy.options().loops == Loops::OnHost {
            return Ok(Err((HostReason::Strategy(strategy), None)));
        }
        let (flow, stretches) = Flow::in_order(context.problem.work, items)?;
        Ok(Self::of_flow(context, items, (flow, &stretches), peers))
    }

    fn of_flow(
        context: Context<'_>,
        items: &[&Item],
        (flow, stretches): (Flow, &[Stretch]),
        peers: usize,
    ) -> Result<Self, Refusal> {
        let problem = context.problem;
        let tasks: Vec<Id<Task>> = stretches.iter().flat_map(|stretch| &stretch.tasks).copied().collect();
        let (kernel_set, group) = common_need(problem, context.kernel_sets, &tasks, GRID_LOCAL_BYTES)?;
        let group = group.unwrap_or_else(|| free_group(problem, &context.kernel_sets[kernel_set], 0, 0));
        check_memory(problem.work, &tasks, &flow)?;
        let groups = |&task: &Id<Task>| most_groups(problem, problem.work.task(task), group);
        if !launches::fits_alone(context, kernel_set, &tasks, &flow)
            || tasks.iter().map(groups).sum::<u64>() > MAX_LAUNCH_GROUPS
        {
            return Err((HostReason::Full, None));
        }

        let choice = supersteps::choose(context, stretches, group, peers);
        if watchdog::may_be_outlasted(problem, stretches, choice.workers) {
            return Err((HostReason::Watchdog, None));
        }
        if problem.options().loops == Loops::Cheapest {
            if has_many_side_by_side(context, items) {
                return Err((HostReason::InnerBlocks, None));
            }
            let reads = flow.checks().filter(|check| check.flag.is_some());
            let reads: f32 = reads.map(|check| check.counter.map_or(1.0, |_| choice.rounds_of_a_loop)).sum();
            let host_us = choice.launches_us + reads * cost::READ_LAUNCHES * problem.profile.costs.launch_us;
            if host_us < choice.grid_us || (reads == 0.0 && peers == 1 && tasks.len() >= LONG_ROUND) {
                return Err((HostReason::Quicker, None));
            }
        }
        Ok(Self { kernel_set, group, workers: choice.workers, flow, supersteps: choice.supersteps })
    }
}

/// Whether some block among the items, at any depth, holds many that do not depend on each other.
fn has_many_side_by_side(context: Context<'_>, items: &[&Item]) -> bool {
    let has_many = |items: &Vec<Item>| {
        let items = Vec::from_iter(items);
        let blocks = || (0..items.len()).filter(|&item| items[item].block().is_some());
        (blocks().count() > MAX_BLOCKS_IN_A_ROW
            && Phases::new(context, &items).most_side_by_side(blocks()) > MAX_BLOCKS_IN_A_ROW)
            || has_many_side_by_side(context, &items)
    };
    items.iter().filter_map(|item| item.block()).any(|block| match block {
        Block::When(_, items) => has_many(items),
        Block::Loop { rounds, .. } => rounds.iter().any(|round| has_many(&round.items)),
    })
}
