//! Finds tasks that leave the range that they promise with `touches`.
//!
//! A stray write may land where a later task writes anyway, so final results cannot show it. The batch is run in steps
//! instead, with a look at the buffer before and after each task that has a promise.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::difference::{Difference, DifferenceKind};
use super::replica::{Contents, Placement, Replica};
use crate::engine::Recording;
use crate::source::ParamKind;
use crate::work::{By, Id, Resource, Span, Task};
use crate::{Engine, Result, ScalarType, Strategy};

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
    let run = |tasks: Range<usize>| {
        if tasks.is_empty() {
            return Ok(());
        }
        let part = Arc::new(replica.recording.part(tasks)?);
        // SAFETY: the caller's promise.
        unsafe { engine.plan_recording(part, Strategy::Separate)?.run() }
    };
    let (mut differences, mut named, mut done) = (Vec::new(), FxHashSet::default(), 0);
    for id in tasks.ids().filter(has_promise) {
        run(done..id.index())?;
        done = id.index() + 1;
        let promised = recording.promises(id).filter(|&(parameter, _)| may_write(recording, id, parameter));
        let mut watched: Vec<Id<Resource>> = promised.map(|(_, span)| span.resource).collect();
        watched.sort_unstable();
        watched.dedup();
        let before = watched.iter().map(|&resource| replica.inside(resource)).collect::<Result<Vec<_>>>()?;
        run(id.index()..done)?;
        let mut strays = Vec::new();
        for (&resource, before) in watched.iter().zip(before) {
            strays.extend(stray_write(recording, id, resource, before, &replica.inside(resource)?));
        }
        // No run shows a read, or a write of the value that was there, but the source may.
        strays.extend(recording.promises(id).filter_map(|argument| {
            let breach = recording.breach(id, argument.0)?;
            Some(Stray { argument, byte: breach.byte, is_write: breach.is_write })
        }));
        strays.retain(|stray| named.insert((tasks[id].case, stray.argument.0)));
        differences.extend(strays.iter().map(|stray| stray.difference(recording, id, types)));
    }
    Ok(differences)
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
