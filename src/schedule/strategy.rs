//! The ways to cut a batch into launches.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Mistake, Result};

/// How a batch is cut into launches. All but `Auto` keep to one plan, run after run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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
    /// One work-group also runs small dependent tasks, with a barrier between them.
    Pipelines,
    /// Dependent tasks also wait for each other on counters, where the device allows it.
    Links,
    /// Large tasks and those with long loops run solo, and the rest as the cost model says.
    Mixed,
    /// As `Separate`, with tasks that have nothing to do with each other on several queues of the engine's.
    Queues,
    /// Element-wise tasks are fused, and the rest as the cost model says.
    Chains,
    /// A persistent kernel is generated for just this sequence of kernels and ranges. What it cannot take is as under `Stitched`.
    Compiled,
}

impl Strategy {
    pub(crate) const NAMES: [(Self, &str); 10] = [
        (Self::Auto, "auto"),
        (Self::Stitched, "stitched"),
        (Self::Separate, "separate"),
        (Self::Waves, "waves"),
        (Self::Pipelines, "pipelines"),
        (Self::Links, "links"),
        (Self::Mixed, "mixed"),
        (Self::Queues, "queues"),
        (Self::Chains, "chains"),
        (Self::Compiled, "compiled"),
    ];

    pub(crate) const fn options(self) -> Options {
        const ALL: Options = Options {
            is_all_solo: false,
            has_queues: false,
            by_levels: true,
            pipelines: true,
            links: true,
            fuses: true,
            weighs_costs: true,
            long_tasks: LongTasks::SoloIfLinked,
            loops: Loops::Cheapest,
        };
        const NONE: Options = Options {
            by_levels: false,
            pipelines: false,
            links: false,
            fuses: false,
            long_tasks: LongTasks::Shared,
            loops: Loops::OnHost,
            ..ALL
        };
        match self {
            Self::Auto | Self::Chains => ALL,
            Self::Stitched | Self::Compiled => {
                Options { weighs_costs: false, long_tasks: LongTasks::Shared, loops: Loops::OnDevice, ..ALL }
            }
            Self::Mixed => Options { long_tasks: LongTasks::Solo, ..ALL },
            Self::Separate => Options { is_all_solo: true, weighs_costs: false, ..NONE },
            Self::Queues => Options { has_queues: true, ..Self::Separate.options() },
            Self::Waves => Options { by_levels: true, ..NONE },
            Self::Pipelines => Options { pipelines: true, loops: Loops::OnDevice, ..NONE },
            Self::Links => Options { links: true, loops: Loops::OnSeveralGroups, ..NONE },
        }
    }
}

/// What a schedule may do. Each strategy is a preset of these.
#[derive(Clone, Copy)]
pub(crate) struct Options {
    /// It keeps the user's order and trusts no analysis, so it can serve as the reference.
    pub is_all_solo: bool,
    /// Solo launches that have nothing to do with each other go to several queues.
    pub has_queues: bool,
    /// The ways to order dependent tasks. A launch for each dependency level also serves where neither other one can.
    pub by_levels: bool,
    pub pipelines: bool,
    pub links: bool,
    pub fuses: bool,
    /// It spends a launch where the cost model says that this saves time.
    pub weighs_costs: bool,
    pub long_tasks: LongTasks,
    pub loops: Loops,
}

/// Where tasks go that are large or have long loops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LongTasks {
    Shared,
    /// Solo if one of them would otherwise be linked, where the cost model cannot tell what it loses.
    SoloIfLinked,
    Solo,
}

/// Where conditions and loops run, if they can.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Loops {
    OnHost,
    Cheapest,
    OnDevice,
    OnSeveralGroups,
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
