//! The ways to cut a batch into launches.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Mistake, Result};

/// How a batch is cut into launches. All but `Auto` keep to one plan, run after run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Strategy {
    /// Starts with the best plan by a cost model, lets its first runs take turns among the others, and keeps the fastest.
    #[default]
    Auto,
    /// The fewest launches.
    Stitched,
    /// One launch a task, of the user's own text.
    Separate,
    /// Only tasks that do not depend on each other share a launch.
    Waves,
    /// One group also walks dependent tasks, where they are small.
    Pipelines,
    /// Dependent tasks also wait for each other on counters, where the device can link.
    Links,
    /// Large tasks and those with long loops run solo, and the rest as the cost model says.
    Mixed,
    /// As `Separate`, with tasks that have nothing to do with each other on several queues of the engine's.
    Queues,
    /// Dependent tasks run in one work-item where their items keep to their own elements, and the rest as the cost model says.
    Chains,
}

impl Strategy {
    pub(crate) const NAMES: [(Self, &str); 9] = [
        (Self::Auto, "auto"),
        (Self::Stitched, "stitched"),
        (Self::Separate, "separate"),
        (Self::Waves, "waves"),
        (Self::Pipelines, "pipelines"),
        (Self::Links, "links"),
        (Self::Mixed, "mixed"),
        (Self::Queues, "queues"),
        (Self::Chains, "chains"),
    ];

    /// Whether it spends a launch where the cost model says that this saves time.
    pub(super) fn weighs_costs(self) -> bool {
        self != Self::Stitched && !self.is_all_solo()
    }

    pub(crate) fn is_all_solo(self) -> bool {
        matches!(self, Self::Separate | Self::Queues)
    }

    /// Whether it may order tasks in this way, which is `Waves`, `Pipelines` or `Links`.
    pub(super) fn allows(self, way: Self) -> bool {
        self == way || self.makes_chains()
    }

    pub(crate) fn makes_chains(self) -> bool {
        matches!(self, Self::Auto | Self::Stitched | Self::Mixed | Self::Chains)
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::NAMES[*self as usize].1)
    }
}

impl FromStr for Strategy {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::NAMES.into_iter().find(|(_, known)| known.eq_ignore_ascii_case(name));
        found.map(|(strategy, _)| strategy).ok_or_else(|| Mistake::NoSuchStrategy(name.to_owned()).into())
    }
}
