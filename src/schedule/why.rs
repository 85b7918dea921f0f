//! Why a task is solo, and why two tasks are not ordered in a cheaper way.

use super::command::Reason;
use super::cost;
use super::fusion::{ENOUGH_STEPS, Surveyor};
use super::graph::levels::LongestWait;
use super::launch::need::Need;
use super::pipelines::MAX_STEP_ITEMS;
use super::problem::Problem;
use super::strategy::Strategy;
use crate::work::{Argument, Id, Task, are_related};

/// Where a task runs.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub task: Id<Task>,
    pub launch: usize,
    /// The first step of its pipeline, or else the task itself.
    pub leader: Id<Task>,
    /// The first task of its chain, or else the task itself.
    pub head: Id<Task>,
    pub chain_len: usize,
    /// Set if it would run solo in any company.
    pub solo: Option<Reason>,
    pub pipeline_need: Need,
    pub launch_need: Need,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum LevelCause {
    #[error("one of the two runs solo")]
    Solo(Id<Task>, Reason),
    #[error("a `constant` argument shows only what earlier launches wrote")]
    Constant,
    #[error("an image shows only what earlier launches wrote")]
    Image,
    #[error("tasks that print would overflow the buffer of one launch")]
    Output,
    #[error("one of the two follows a pointer from memory, which may lead into any buffer")]
    Address,
    #[error("their kernels are in different uber-kernels, since their sources differ in build options or pragmas")]
    Families,
    #[error("their kernels are in different uber-kernels, since one would be too large or slow the lighter kernels")]
    Programs,
    #[error("they need work-groups of different sizes, {} and {}", .0[0], .0[1])]
    GroupSizes([u32; 2]),
    #[error("the tasks beside them need work-groups of different sizes, {} and {}", .0[0], .0[1])]
    NeighboursGroupSizes([u32; 2]),
    #[error("one takes so much local memory that it would slow the other")]
    LocalMemory,
    #[error("a condition or a loop stands between them, or holds one of them")]
    Control,
    #[error("work-groups may not wait for each other on this device")]
    LinksOff,
    #[error("the cost model finds that quicker than a wait on a counter")]
    Quicker,
    #[error("the strategy `{0}` does not wait on counters")]
    Strategy(Strategy),
    #[error("other launches must run between them")]
    Between,
    #[error("the launch before is as long as this device's watchdog allows, or is full")]
    Watchdog,
    #[error("the launch before has no room for more buffers, images, constant data or work-groups")]
    Full,
}

impl LevelCause {
    /// Whether it rules out a pipeline as well as a link.
    pub fn rules_out_sharing(self) -> bool {
        use LevelCause::*;
        matches!(self, Solo(..) | Constant | Image | Output | Address | Families | Programs | GroupSizes(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NoPipeline {
    #[error("the strategy `{0}` gives each task its own work-groups")]
    Strategy(Strategy),
    #[error("a condition or a loop stands between them")]
    Control,
    #[error("one has {items} items, and a task that shares one may have at most {most}")]
    Size { items: u64, most: u64 },
    #[error("they or their neighbours need work-groups of different sizes, {} and {}", .0[0], .0[1])]
    GroupSizes([u32; 2]),
    #[error("some work-items of one of them may skip a barrier, and must then end")]
    SkipsBarriers,
    #[error("one work-group would be slower, or could not also run the other tasks that they wait for")]
    Slower,
}

/// For two tasks that the rules would let one work-item run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NoChain {
    #[error("kernel fusion is off")]
    Off,
    #[error("the strategy `{0}` does not fuse kernels")]
    Strategy(Strategy),
    #[error("their kernels are in different uber-kernels")]
    Programs,
    #[error("a condition or a loop stands between them")]
    Control,
    #[error("one has a loop that may be long, and they pass on no temporary")]
    LongLoop,
    #[error("one of the two runs solo")]
    Solo,
    #[error("at most {ENOUGH_STEPS} tasks are fused, or twice that with temporaries")]
    Full,
    #[error("other tasks that they are fused with or wait for stand in the way, or they are quicker side by side")]
    Others,
}

/// Why a task is taken to be faster alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Alone {
    #[error("it is large enough to run faster alone, with {items} items against a limit of {limit}")]
    Size { items: u64, limit: u64 },
    #[error("its loops may be long, and its {items} items are more than the {round} that one work-group runs at once")]
    Loops { items: u64, round: u64 },
}

impl Alone {
    pub fn of(problem: Problem<'_>, task: &Task) -> Self {
        let items = task.range.items();
        if cost::is_faster_alone(problem, task) {
            Self::Size { items, limit: cost::least_items_alone(problem, task) }
        } else if cost::is_risky_to_link(problem, task) {
            Self::Loops { items, round: cost::round_items(problem, task) }
        } else {
            Self::Size { items, limit: cost::least_long_items(problem) }
        }
    }
}

/// Answers for pairs of tasks of one plan, the earlier first.
#[derive(Clone, Copy)]
pub(crate) struct Inquiry<'a> {
    pub problem: Problem<'a>,
    /// Whether any launch of the plan has.
    pub has_links: bool,
}

/// The sizes of two needs that no launch meets together.
fn clashing_sizes(needs: [Need; 2]) -> Option<[u32; 2]> {
    needs[0].with(needs[1]).is_none().then(|| needs.map(Need::group_size))
}

impl Inquiry<'_> {
    /// For two tasks in different launches, of which the later waits for the earlier.
    pub fn why_wave(self, wait: LongestWait, pair: [Position; 2]) -> LevelCause {
        let problem = self.problem;
        if let Some((task, reason)) = pair.iter().rev().find_map(|position| Some((position.task, position.solo?))) {
            LevelCause::Solo(task, reason)
        } else if wait.needs_new_launch {
            let arguments = problem.work.arguments_of(problem.work.task(wait.task));
            match wait.parameter.map(|parameter| arguments[usize::from(parameter)]) {
                Some(Argument::Constant(_)) => LevelCause::Constant,
                Some(_) => LevelCause::Image,
                None if pair.iter().any(|it| problem.case(problem.work.task(it.task)).reaches_any_buffer()) => {
                    LevelCause::Address
                }
                None => LevelCause::Output,
            }
        } else if let Some(cause) = self.why_never_together(pair) {
            cause
        } else if self.are_parted(pair) {
            LevelCause::Control
        } else if problem.profile.links.is_none() {
            LevelCause::LinksOff
        } else if !problem.options().links {
            LevelCause::Strategy(problem.strategy)
        } else if let Some(sizes) = clashing_sizes(pair.map(|position| position.launch_need)) {
            LevelCause::NeighboursGroupSizes(sizes)
        } else if problem.options().weighs_costs && !self.has_links {
            LevelCause::Quicker
        } else if pair[0].launch + 1 < pair[1].launch {
            LevelCause::Between
        } else {
            self.why_full()
        }
    }

    /// For tasks of two launches that do not depend on each other.
    pub fn why_apart(self, pair: [Position; 2]) -> LevelCause {
        let needs = pair.map(|position| position.launch_need);
        match (self.why_never_together(pair), clashing_sizes(needs)) {
            (Some(cause), _) => cause,
            _ if self.are_parted(pair) => LevelCause::Control,
            (None, Some(sizes)) => LevelCause::NeighboursGroupSizes(sizes),
            _ if needs[0].group_size() != needs[1].group_size() => LevelCause::GroupSizes(needs.map(Need::group_size)),
            _ if needs[0].is_hungry != needs[1].is_hungry => LevelCause::LocalMemory,
            _ => self.why_full(),
        }
    }

    fn why_never_together(self, pair: [Position; 2]) -> Option<LevelCause> {
        let needs = pair.map(|position| position.pipeline_need);
        let [first, second] = pair.map(|position| self.problem.case(self.problem.work.task(position.task)).family);
        if needs[0].kernel_set == needs[1].kernel_set {
            clashing_sizes(needs).map(LevelCause::GroupSizes)
        } else {
            Some(if are_related(first, second) { LevelCause::Programs } else { LevelCause::Families })
        }
    }

    fn are_parted(self, pair: [Position; 2]) -> bool {
        !self.problem.work.control().are_in_one_stretch(pair.map(|position| position.task))
    }

    fn why_full(self) -> LevelCause {
        if self.problem.profile.has_watchdog { LevelCause::Watchdog } else { LevelCause::Full }
    }

    /// For two tasks that could share a launch.
    pub fn why_no_pipeline(self, pair: [Position; 2]) -> NoPipeline {
        let problem = self.problem;
        let tasks = pair.map(|position| problem.work.task(position.task));
        let too_large = |task: &&Task| {
            let most = if self.has_links { cost::round_items(problem, task) } else { MAX_STEP_ITEMS };
            (task.range.items() > most).then_some(NoPipeline::Size { items: task.range.items(), most })
        };
        let sizes = pair.map(|position| position.pipeline_need.group_size());
        if self.are_parted(pair) {
            NoPipeline::Control
        } else if !problem.options().pipelines && !self.has_links {
            NoPipeline::Strategy(problem.strategy)
        } else if tasks.iter().any(|task| task.hazard.is_some()) {
            NoPipeline::SkipsBarriers
        } else if let Some(cause) = tasks.iter().find_map(too_large) {
            cause
        } else if sizes[0] != sizes[1] && !sizes.contains(&0) {
            NoPipeline::GroupSizes(sizes)
        } else {
            NoPipeline::Slower
        }
    }

    pub fn why_no_chain(self, surveyor: &mut Surveyor<'_>, pair: [Position; 2]) -> NoChain {
        let strategy = self.problem.strategy;
        if !self.problem.profile.has_chains {
            NoChain::Off
        } else if !strategy.options().fuses {
            NoChain::Strategy(strategy)
        } else if pair[0].pipeline_need.kernel_set != pair[1].pipeline_need.kernel_set {
            NoChain::Programs
        } else if self.are_parted(pair) {
            NoChain::Control
        } else if pair[0].chain_len >= ENOUGH_STEPS {
            NoChain::Full
        } else if strategy.options().weighs_costs
            && pair.iter().any(|position| position.chain_len == 1 && surveyor.has_long_items(position.task))
        {
            NoChain::LongLoop
        } else if pair.iter().any(|position| position.solo.is_some()) {
            NoChain::Solo
        } else {
            NoChain::Others
        }
    }
}
