//! Why a task is in a later launch than one that it depends on.

use super::bundles::Bundles;
use super::dependencies::Graph;
use super::need::Need;
use super::problem::Problem;
use super::strategy::Strategy;
use crate::work::{Argument, Id, Task};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum WaveCause {
    #[error("one of the two runs solo")]
    Solo,
    #[error("a `constant` argument shows only what earlier launches wrote")]
    Constant,
    #[error("an image shows only what earlier launches wrote")]
    Image,
    #[error("tasks that print would overflow the buffer of one launch")]
    Output,
    #[error("their kernels are in different uber-kernels")]
    Programs,
    #[error("they need groups of different sizes")]
    GroupSizes,
    #[error("links are off on this device")]
    LinksOff,
    #[error("the cost model finds that quicker than a link")]
    Quicker,
    #[error("the strategy `{0}` makes no links")]
    Strategy(Strategy),
    #[error("the launch before is as long as this device's watchdog allows, or is full")]
    Watchdog,
    #[error("the launch before is full, or another of the task's inputs comes after it")]
    Full,
}

impl WaveCause {
    /// For two tasks that could each be stitched. `has_links` is whether any launch of their plan has.
    pub fn of(
        problem: Problem<'_>,
        graph: &Graph,
        bundles: &Bundles,
        [earlier, later]: [Id<Task>; 2],
        has_links: bool,
    ) -> Self {
        if let Some(edge) = graph.edges_of(later).iter().find(|edge| edge.needs_new_launch) {
            let arguments = problem.work.arguments_of(problem.work.task(later));
            return match edge.parameter.map(|parameter| arguments[usize::from(parameter)]) {
                Some(Argument::Constant(_)) => Self::Constant,
                Some(_) => Self::Image,
                None => Self::Output,
            };
        }
        let [first, second] = [earlier, later].map(|task| Need::of(problem, bundles, &[task]));
        if first.bundle != second.bundle {
            Self::Programs
        } else if first.with(second).is_none() {
            Self::GroupSizes
        } else if problem.profile.links.is_none() {
            Self::LinksOff
        } else if !problem.strategy.allows(Strategy::Links) {
            Self::Strategy(problem.strategy)
        } else if problem.strategy.weighs_costs() && !has_links {
            Self::Quicker
        } else if problem.profile.has_watchdog {
            Self::Watchdog
        } else {
            Self::Full
        }
    }
}
