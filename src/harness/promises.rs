//! Finds tasks that leave the range that they promise with `touches`.
//!
//! A stray write may land where a later task writes anyway, so final results cannot show it. The batch is run in steps
//! instead, with a look at the buffer before and after each task that has a promise.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::difference::{Difference, DifferenceKind};
use super::replica::{Contents, Placement, Replica};
use crate::engine::Recording;
use crate::schedule::Flow;
use crate::source::ParamKind;
use crate::work::{By, Id, Resource, Span, Task};
use crate::{Engine, Plan, Result, ScalarType, Strategy};

/// An access outside a promise.
struct Stray {
    argument: (usize, Span),
    /// From the argument's start.
    byte: i128,
    is_write: bool,
}

/// The first for each parameter of each kernel.
///
/// # Safety
/// As for [`verify`](super::verify).
pub(super) unsafe fn broken(
    engine: &Engine,
    recording: &Recording,
    initial: &Contents,
    types: &By<Resource, ScalarType>,
) -> Result<Vec<Difference>> {
    let tasks = recording.work().tasks();
    let has_promise = |&id: &Id<Task>| tasks[id].range.items() > 0 && recording.promises(id).next().is_some();
    if !tasks.ids().any(|id| has_promise(&id)) {
        return Ok(Vec::new());
    }
    let replica = Replica::new(engine, recording, Placement::GuardedAndStored)?;
    replica.reset(initial, |_| true)?;
    let mut stepper = Stepper { replica: &replica, plans: FxHashMap::default() };
    let (mut differences, mut named) = (Vec::new(), FxHashSet::default());
    let (flow, stretches) = Flow::of_work(recording.work())?;
    let mut cursor = flow.start(recording.work().control().loops);
    while let Some(stretch) = cursor.next(|flag| stepper.is_zero(flag))? {
        for alike in stretches[stretch].tasks.chunk_by(|a, b| !has_promise(a) && !has_promise(b)) {
            let id = alike[0];
            if !has_promise(&id) {
                // SAFETY: the caller's promise.
                unsafe { stepper.run(id.index()..alike[alike.len() - 1].index() + 1)? };
                continue;
            }
            // SAFETY: the caller's promise.
            let mut strays = unsafe { stepper.strays(recording, id)? };
            strays.retain(|stray| named.insert((tasks[id].case, stray.argument.0)));
            differences.extend(strays.iter().map(|stray| stray.difference(recording, id, types)));
        }
    }
    Ok(differences)
}

/// Runs a replica a few tasks at a time.
struct Stepper<'a> {
    replica: &'a Replica,
    /// Kept where loops may need them again.
    plans: FxHashMap<Range<usize>, Plan>,
}

impl Stepper<'_> {
    unsafe fn run(&mut self, tasks: Range<usize>) -> Result<()> {
        let Replica { engine, recording, .. } = self.replica;
        let mut plan = match self.plans.remove(&tasks) {
            Some(plan) => plan,
            None => engine.plan_recording(Arc::new(recording.part(tasks.clone())?), Strategy::Separate)?,
        };
        // SAFETY: the caller's promise.
        unsafe { plan.run()? };
        if recording.work().control().loops > 0 {
            self.plans.insert(tasks, plan);
        }
        Ok(())
    }

    /// `flag` is one of the original.
    fn is_zero(&self, flag: Span) -> Result<bool> {
        Ok(self.replica.inside(flag.resource, flag.start..flag.end())?.iter().all(|&byte| byte == 0))
    }

    /// Runs one task of the original.
    unsafe fn strays(&mut self, recording: &Recording, id: Id<Task>) -> Result<Vec<Stray>> {
        let replica = self.replica;
        let contents = |resource| replica.inside(resource, 0..recording.memories()[resource].bytes());
        let promised = recording.promises(id).filter(|&(parameter, _)| may_write(recording, id, parameter));
        let mut watched: Vec<Id<Resource>> = promised.map(|(_, span)| span.resource).collect();
        watched.sort_unstable();
        watched.dedup();
        let before = watched.iter().map(|&resource| contents(resource)).collect::<Result<Vec<_>>>()?;
        // SAFETY: the caller's promise.
        unsafe { self.run(id.index()..id.index() + 1)? };
        let mut strays = Vec::new();
        for (&resource, before) in watched.iter().zip(before) {
            strays.extend(stray_write(recording, id, resource, before, &contents(resource)?));
        }
        // No run shows a read, or a write of the value that was there, but the source may.
        strays.extend(recording.promises(id).filter_map(|argument| {
            let breach = recording.breach(id, argument.0)?;
            Some(Stray { argument, byte: breach.byte, is_write: breach.is_write })
        }));
        Ok(strays)
    }
}

/// By the source, whatever `access` the argument has.
fn may_write(recording: &Recording, task: Id<Task>, parameter: usize) -> bool {
    !matches!(recording.kernel(task).info().params[parameter].kind, ParamKind::Pointer { is_written: false, .. })
}

/// The first byte of a resource that the task has changed, and that none of its arguments allows it to.
fn stray_write(
    recording: &Recording,
    task: Id<Task>,
    resource: Id<Resource>,
    mut expected: Vec<u8>,
    actual: &[u8],
) -> Option<Stray> {
    let allowed = |span: Span| {
        let bytes = span.promised().unwrap_or(0..span.bytes);
        (span.start + bytes.start) as usize..(span.start + bytes.end) as usize
    };
    let arguments = recording.work().arguments_of(recording.work().task(task)).iter().enumerate();
    let writers: Vec<(usize, Span)> = arguments
        .filter_map(|(parameter, argument)| Some((parameter, argument.span()?)))
        .filter(|&(parameter, span)| span.resource == resource && may_write(recording, task, parameter))
        .collect();
    for &(_, span) in &writers {
        expected[allowed(span)].copy_from_slice(&actual[allowed(span)]);
    }
    if expected == actual {
        return None;
    }
    let at = expected.iter().zip(actual).position(|(expected, actual)| expected != actual)?;
    // Where several pointers go into one buffer, the one that the source refutes is to blame, or else the nearest.
    let distance = |bytes: Range<usize>| bytes.start.saturating_sub(at).max((at + 1).saturating_sub(bytes.end));
    let promised = writers.into_iter().filter(|(_, span)| span.promised().is_some());
    let argument = promised.min_by_key(|&(_, span)| (!span.is_refuted, distance(allowed(span))))?;
    Some(Stray { argument, byte: at as i128 - i128::from(argument.1.start), is_write: true })
}

impl Stray {
    fn difference(&self, recording: &Recording, task: Id<Task>, types: &By<Resource, ScalarType>) -> Difference {
        let Span { resource, start, .. } = self.argument.1;
        let what = recording.outside_promise(task, self.argument, self.byte, self.is_write);
        Difference {
            kind: DifferenceKind::OutsidePromise,
            strategy: Strategy::Separate,
            task: Some(task.index()),
            buffer: recording.resource_name(resource),
            index: (self.byte + i128::from(start)).div_euclid(types[resource].size() as i128) as i64,
            expected: String::new(),
            actual: String::new(),
            count: 1,
            message: format!("{what}. Tasks may then run in a wrong order, so nothing else was compared"),
        }
    }
}
