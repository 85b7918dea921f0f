//! Tasks and a device profile to launches, as plain data. It needs no device.
//!
//! A [`Schedule`] keeps these invariants:
//!
//! - Every task with a range that is not empty is in exactly one launch.
//! - Of two tasks that conflict, the earlier one is in an earlier launch, or earlier in the same pipeline.
//! - A stitched launch is within every limit of the profile and of its members.

mod cost;
mod dependencies;
mod layout;
mod pack;
mod profile;
mod resources;
mod solo;
mod units;
mod waves;
mod work;

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

pub(crate) use dependencies::Graph;
pub(crate) use profile::{Costs, Profile};
pub(crate) use resources::{Bindings, ConstantEntry, slot_class};
pub(crate) use solo::Reason;
pub(crate) use units::{Unit, assign as units};
pub(crate) use waves::Levels;
pub(crate) use work::{Argument, Member, NdRange, Resource, Span, Task, Touch, Work};

/// How a batch is cut into launches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Strategy {
    /// The fastest plan by the cost model.
    #[default]
    Auto,
    /// The fewest launches.
    Stitched,
    /// One launch a task, of the user's own text.
    Separate,
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["auto", "stitched", "separate"][*self as usize])
    }
}

impl FromStr for Strategy {
    type Err = crate::Error;

    fn from_str(name: &str) -> crate::Result<Self> {
        let found = [Self::Auto, Self::Stitched, Self::Separate]
            .into_iter()
            .find(|strategy| strategy.to_string().eq_ignore_ascii_case(name));
        found.ok_or_else(|| crate::Error::Input(format!("`{name}` is not a strategy; use auto, stitched or separate")))
    }
}

/// Everything that scheduling reads.
#[derive(Clone, Copy)]
pub(crate) struct Problem<'a> {
    pub work: &'a Work,
    pub members: &'a [Member<'a>],
    pub profile: &'a Profile,
    pub strategy: Strategy,
}

impl<'a> Problem<'a> {
    fn member(&self, task: &Task) -> &'a Member<'a> {
        &self.members[task.member as usize]
    }
}

#[derive(Debug, Default)]
pub(crate) struct Schedule {
    pub units: Vec<Unit>,
    pub launches: Vec<Launch>,
    /// The tasks, launch by launch.
    pub places: Vec<Place>,
}

/// A task's place in its launch.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place {
    pub task: u32,
    /// Its padded range of `get_global_id(0)`.
    pub first: u32,
    pub width: u32,
    /// The next place is the next step of its pipeline.
    pub continues: bool,
}

impl Place {
    /// Where work-items are iterations of a loop, the items of a free task that each takes: enough to vectorise.
    pub fn run(&self, items: u32) -> u32 {
        items.div_ceil(self.width).max(1).next_multiple_of(64)
    }
}

#[derive(Debug)]
pub(crate) struct Launch {
    pub wave: u32,
    pub places: Range<usize>,
    pub kind: LaunchKind,
}

impl Launch {
    pub fn stitched(&self) -> Option<&Stitched> {
        match &self.kind {
            LaunchKind::Stitched(stitched) => Some(stitched),
            LaunchKind::Solo(_) => None,
        }
    }
}

#[derive(Debug)]
pub(crate) enum LaunchKind {
    Solo(Reason),
    Stitched(Box<Stitched>),
}

#[derive(Debug, Default)]
pub(crate) struct Stitched {
    pub unit: usize,
    /// The physical group size; 0 until the layout chooses one, where no task needs any.
    pub group: u32,
    pub work_items: u32,
    pub pool_bytes: u64,
    pub has_pipelines: bool,
    pub bindings: Bindings,
}

pub(crate) fn schedule(problem: Problem<'_>) -> Schedule {
    let graph = Graph::new(problem.work, problem.members);
    let (units, unit_of) = units(problem);
    let reasons: Vec<_> = problem
        .work
        .tasks
        .iter()
        .map(|task| solo::reason(problem, task, &units[unit_of[task.member as usize]]))
        .collect();
    let choices = waves::Choices { units: &units, unit_of: &unit_of, reasons: &reasons };
    let waves = Levels::waves(&graph);
    let mut schedule = if problem.strategy == Strategy::Separate || waves.count() < 2 {
        pack::pack(problem, choices, &waves)
    } else {
        // Pipelines never add a wave, but those of several group sizes can add launches.
        let candidates =
            [waves, Levels::pipelines(problem, choices, &graph)].map(|levels| pack::pack(problem, choices, &levels));
        let [plain, walked] = candidates.each_ref().map(|schedule| match problem.strategy {
            Strategy::Auto => cost::estimate(problem, schedule),
            _ => schedule.launches.len() as f32,
        });
        let [by_waves, by_pipelines] = candidates;
        if walked < plain { by_pipelines } else { by_waves }
    };
    for launch in &mut schedule.launches {
        if let LaunchKind::Stitched(stitched) = &mut launch.kind {
            layout::lay_out(problem, &units[stitched.unit], stitched, &mut schedule.places[launch.places.clone()]);
        }
    }
    schedule.units = units;
    schedule
}

#[cfg(test)]
mod tests;
