//! Launches of grids that do not depend on each other.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Context;
use super::flow::Flow;
use super::grids::Draft;
use super::needs::{bind, room_of};
use crate::error::{Invariant, Result};
use crate::schedule::command::{Command, Stitched};
use crate::schedule::launch::kernel_sets::KernelSet;
use crate::schedule::launch::layout::MAX_LAUNCH_GROUPS;
use crate::schedule::launch::slots::Filler;
use crate::work::{Argument, Id, Resource, Span, Task, Work};

/// Each has its groups after those of the one before.
pub(crate) type Grids = Vec<Grid>;

#[derive(Debug)]
pub(crate) struct Grid {
    /// The most groups that it has. It makes do with those that start in time.
    pub workers: u32,
    /// It runs stretches.
    pub flow: Flow,
    /// By stretch, its supersteps: for each, some of the launch's places, and their work-items.
    pub supersteps: Vec<Vec<(Range<usize>, u32)>>,
    /// By resource, the bytes that a superstep may write straight after a check.
    written_after_checks: FxHashMap<Id<Resource>, Range<u64>>,
}

impl Grid {
    /// Whether one worker could change the flag while another has still to read it, unless the next superstep waits for that.
    pub fn is_raced(&self, flag: Span) -> bool {
        self.written_after_checks
            .get(&flag.resource)
            .is_some_and(|bytes| bytes.start < flag.end() && flag.start < bytes.end)
    }
}

pub(super) fn fits_alone(context: Context<'_>, kernel_set: Id<KernelSet>, tasks: &[Id<Task>], flow: &Flow) -> bool {
    bind(
        context.problem,
        &room_of(&context.kernel_sets[kernel_set]),
        &mut Filler::default(),
        tasks.iter().copied(),
        flow,
    )
}

pub(super) fn pack(context: Context<'_>, mut drafts: Vec<Draft>) -> Result<Vec<Command>> {
    drafts.sort_by_key(|draft| (draft.kernel_set, draft.group));
    let (mut commands, mut filler) = (Vec::new(), Filler::default());
    let mut drafts = drafts.into_iter().peekable();
    while let Some(first) = drafts.peek() {
        let (kernel_set, group, room) =
            (first.kernel_set, first.group, room_of(&context.kernel_sets[first.kernel_set]));
        let mut launch = Stitched::empty(0, kernel_set, group);
        let mut grids = Grids::new();
        while let Some(draft) = drafts.next_if(|draft| {
            let tasks =
                draft.supersteps.iter().flatten().flat_map(|superstep| &superstep.places).map(|place| place.task);
            (draft.kernel_set, draft.group) == (kernel_set, group)
                && u64::from(launch.work_items / group + draft.workers) <= MAX_LAUNCH_GROUPS
                && bind(context.problem, &room, &mut filler, tasks, &draft.flow)
        }) {
            grids.push(add(context, &mut launch, draft));
        }
        (!grids.is_empty()).then_some(()).or_internal("a grid fits no launch")?;
        commands.push(Command::Stitched(Arc::new(Stitched { bindings: filler.take(), grids: Some(grids), ..launch })));
    }
    Ok(commands)
}

fn add(context: Context<'_>, launch: &mut Stitched, Draft { workers, flow, supersteps, .. }: Draft) -> Grid {
    let problem = context.problem;
    let first_supersteps = supersteps.iter().filter_map(|supersteps| supersteps.first()).filter(|_| workers > 1);
    let written_after_checks =
        written_by(problem.work, first_supersteps.flat_map(|superstep| &superstep.places).map(|place| place.task));
    let mut append = |superstep: super::supersteps::Superstep| {
        for task in superstep.places.iter().map(|place| problem.work.task(place.task)) {
            launch.pool_bytes = launch.pool_bytes.max(problem.case(task).pool_bytes(problem.work.arguments_of(task)));
        }
        let first = launch.places.len();
        launch.places.extend(superstep.places);
        (first..launch.places.len(), superstep.work_items)
    };
    let supersteps =
        supersteps.into_iter().map(|supersteps| supersteps.into_iter().map(&mut append).collect()).collect();
    launch.work_items += workers * launch.group;
    Grid { workers, flow, supersteps, written_after_checks }
}

/// By resource, from the first byte to the last.
fn written_by(work: &Work, tasks: impl Iterator<Item = Id<Task>>) -> FxHashMap<Id<Resource>, Range<u64>> {
    let mut written: FxHashMap<_, Range<u64>> = FxHashMap::default();
    let spans = tasks.flat_map(|task| work.arguments_of(work.task(task))).filter_map(Argument::touched);
    for span in spans.filter(|span| span.touch.writes()) {
        let bytes = written.entry(span.resource).or_insert(span.start..span.end());
        *bytes = bytes.start.min(span.start)..bytes.end.max(span.end());
    }
    written
}
