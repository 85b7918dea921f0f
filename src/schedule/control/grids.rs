//! Whether a grid can run some items, and whether it should.

use super::Context;
use super::flow::{Flow, Stretch};
use super::launches;
use super::phases::Phases;
use super::supersteps::{self, Superstep};
use crate::error::Result;
use crate::schedule::command::{GRID_LOCAL_BYTES, Reason};
use crate::schedule::cost;
use crate::schedule::launch::kernel_sets::KernelSet;
use crate::schedule::launch::layout::{MAX_LAUNCH_GROUPS, most_groups};
use crate::schedule::launch::{solo, watchdog};
use crate::schedule::strategy::{Loops, Strategy};
use crate::work::{Argument, Block, Forbidden, Id, Item, Span, Task};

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
pub(super) type Refusal = (HostReason, Option<Id<Task>>);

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
        let (kernel_set, group) = common_need(context, &tasks)?;
        check_memory(context, &tasks, &flow)?;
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

/// The uber-kernel and the group size of all the tasks. A worker's items never leave, so none of them can be spare.
fn common_need(
    Context { problem, kernel_sets, .. }: Context<'_>,
    tasks: &[Id<Task>],
) -> Result<(Id<KernelSet>, u32), Refusal> {
    let kernel_set = kernel_sets.of(problem.work.task(*tasks.first().ok_or((HostReason::Empty, None))?).case);
    let mut group = None;
    for &id in tasks {
        let (task, refuse) = (problem.work.task(id), |reason| Err((reason, Some(id))));
        let (case, size) = (problem.case(task), task.range.group_size());
        if let Some(reason) = solo::reason(problem, task, &kernel_sets[kernel_sets.of(task.case)]) {
            return refuse(HostReason::Solo(reason));
        } else if kernel_sets.of(task.case) != kernel_set {
            return refuse(HostReason::Programs);
        } else if case.has_side_effects() {
            return refuse(HostReason::Output);
        } else if case.reaches_any_buffer() {
            return refuse(HostReason::Address);
        } else if task.hazard.is_some() {
            return refuse(HostReason::SkipsBarriers);
        } else if case.pool_bytes(problem.work.arguments_of(task)) + GRID_LOCAL_BYTES > problem.profile.local_bytes {
            return refuse(HostReason::Full);
        } else if case.is_cooperative() && *group.get_or_insert(size) != size {
            return refuse(HostReason::GroupSizes([group.unwrap_or(0), size]));
        }
    }
    Ok((
        kernel_set,
        group.unwrap_or_else(|| crate::schedule::launch::layout::free_group(problem, &kernel_sets[kernel_set], 0, 0)),
    ))
}

fn check_memory(context: Context<'_>, tasks: &[Id<Task>], flow: &Flow) -> Result<(), Refusal> {
    let work = context.problem.work;
    if flow.flags().any(|flag| work.resources()[flag.resource].forbidden.contains(Forbidden::KERNEL_READS)) {
        return Err((HostReason::UnreadableFlag, None));
    }
    let arguments =
        || tasks.iter().flat_map(|&id| work.arguments_of(work.task(id)).iter().map(move |argument| (id, argument)));
    let written = arguments().filter_map(|(_, argument)| argument.touched()).filter(|span| span.touch.writes());
    let mut written: Vec<_> = written.map(|span| (span.resource, span.start, span.end())).collect();
    written.sort_unstable();
    // Each then ends where the furthest so far does.
    for later in 1..written.len() {
        if written[later - 1].0 == written[later].0 {
            written[later].2 = written[later].2.max(written[later - 1].2);
        }
    }
    let is_written = |span: Span| {
        let starting_before_its_end =
            written.partition_point(|&(resource, start, _)| (resource, start) < (span.resource, span.end()));
        written[..starting_before_its_end]
            .last()
            .is_some_and(|&(resource, _, end)| resource == span.resource && end > span.start)
    };
    let stale = arguments().find(|(_, argument)| match **argument {
        Argument::Constant(span) | Argument::Image { span, .. } => is_written(span),
        _ => false,
    });
    stale.map_or(Ok(()), |(task, _)| Err((HostReason::Cached, Some(task))))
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
