//! Finds tasks that leave the range that they promise with `touches`.
//!
//! A stray write may land where a later task writes anyway, so final results cannot show it. The batch is run in steps
//! instead. To look at a whole buffer after each would take the square of the job's size, so a first run only finds where
//! something strays, and a second looks there before and after each task that has a promise.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::difference::{Difference, DifferenceKind};
use super::elements::Elements;
use super::replica::{Contents, Placement, Replica};
use crate::engine::Recording;
use crate::error::Invariant;
use crate::schedule::Flow;
use crate::source::ParamKind;
use crate::work::{By, Id, Resource, Span, Task};
use crate::{Engine, Plan, Result, Strategy};

/// How far the second run looks, on each side of a buffer's first stray write.
const LOOK_BYTES: u64 = 32 << 10;

/// By resource, the bytes to look at.
type Windows = FxHashMap<Id<Resource>, Range<u64>>;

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
    types: &By<Resource, Elements>,
) -> Result<Vec<Difference>> {
    let tasks = recording.work().tasks();
    let promises = || tasks.ids().filter(|&id| has_promise(recording, id)).flat_map(|id| recording.promises(id));
    if promises().next().is_none() {
        return Ok(Vec::new());
    }
    let replica = Replica::new(engine, recording, Placement::GuardedAndStored)?;
    let mut stepper = Stepper { recording, replica: &replica, plans: FxHashMap::default() };
    // SAFETY: the caller's promise.
    let windows = unsafe { stepper.find_windows(initial, promises().map(|(_, span)| span.resource))? };
    if windows.is_empty() && promises().all(|(_, span)| !span.is_refuted) {
        return Ok(Vec::new());
    }
    let (mut differences, mut named) = (Vec::new(), FxHashSet::default());
    replica.reset(initial, |_| true)?;
    stepper.follow(|stepper, step| {
        let id = step[0];
        // SAFETY: the caller's promise.
        let mut strays = unsafe { stepper.strays(step, &windows)? };
        strays.retain(|stray| named.insert((tasks[id].case, stray.argument.0)));
        differences.extend(strays.iter().map(|stray| stray.difference(recording, id, types)));
        Ok(())
    })?;
    Ok(differences)
}

fn has_promise(recording: &Recording, task: Id<Task>) -> bool {
    recording.work().task(task).range.items() > 0 && recording.promises(task).next().is_some()
}

/// Runs a replica a few tasks at a time.
struct Stepper<'a> {
    /// The original.
    recording: &'a Recording,
    replica: &'a Replica,
    /// Kept where loops may need them again.
    plans: FxHashMap<Range<usize>, Plan>,
}

impl Stepper<'_> {
    /// Hands over each step when its turn comes: one task with a promise, or some with none.
    fn follow(&mut self, mut take: impl FnMut(&mut Self, &[Id<Task>]) -> Result<()>) -> Result<()> {
        let recording = self.recording;
        let (flow, stretches) = Flow::of_work(recording.work())?;
        let mut cursor = flow.start(recording.work().control().loops);
        while let Some(stretch) = cursor.next(|flag| self.is_zero(flag))? {
            let mut steps =
                stretches[stretch].tasks.chunk_by(|&a, &b| !has_promise(recording, a) && !has_promise(recording, b));
            steps.try_for_each(|step| take(self, step))?;
        }
        Ok(())
    }

    /// Keeps a copy of each resource, with only what each step may write. A stray write shows when a later step
    /// is about to write there, or else at the end.
    unsafe fn find_windows(
        &mut self,
        initial: &Contents,
        resources: impl Iterator<Item = Id<Resource>>,
    ) -> Result<Windows> {
        let Self { recording, replica, .. } = *self;
        replica.reset(initial, |_| true)?;
        let whole = |resource| 0..recording.memories()[resource].bytes();
        let copy = |resource| Ok((resource, replica.inside(resource, whole(resource))?));
        let mut copies = FxHashSet::from_iter(resources).into_iter().map(copy).collect::<Result<FxHashMap<_, _>>>()?;
        let mut windows = Windows::default();
        let mut check = |resource, bytes: Range<u64>, copy: &[u8]| -> Result<()> {
            if let Some(at) = first_difference(&copy[as_index(&bytes)], &replica.inside(resource, bytes.clone())?) {
                let at = bytes.start + at as u64;
                windows
                    .entry(resource)
                    .or_insert(at.saturating_sub(LOOK_BYTES)..whole(resource).end.min(at + LOOK_BYTES));
            }
            Ok(())
        };
        self.follow(|stepper, step| {
            let spans =
                step.iter().flat_map(|&task| writers(recording, task)).map(|(_, span)| (span.resource, allowed(span)));
            let written: FxHashSet<_> = spans.filter(|(resource, _)| copies.contains_key(resource)).collect();
            written.iter().try_for_each(|(resource, bytes)| check(*resource, bytes.clone(), &copies[resource]))?;
            // SAFETY: the caller's promise.
            unsafe { stepper.run(step)? };
            for (resource, bytes) in written {
                let copy = copies.get_mut(&resource).or_internal("a watched buffer has no copy")?;
                copy[as_index(&bytes)].copy_from_slice(&replica.inside(resource, bytes.clone())?);
            }
            Ok(())
        })?;
        copies.iter().try_for_each(|(&resource, copy)| check(resource, whole(resource), copy))?;
        Ok(windows)
    }

    unsafe fn run(&mut self, step: &[Id<Task>]) -> Result<()> {
        let tasks = step[0].index()..step[step.len() - 1].index() + 1;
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

    /// Runs one step.
    unsafe fn strays(&mut self, step: &[Id<Task>], windows: &Windows) -> Result<Vec<Stray>> {
        let (recording, replica, id) = (self.recording, self.replica, step[0]);
        let contents = |resource| replica.inside(resource, windows[&resource].clone());
        let promised = writers(recording, id).filter(|(_, span)| span.promised().is_some());
        let mut watched: Vec<_> =
            promised.map(|(_, span)| span.resource).filter(|resource| windows.contains_key(resource)).collect();
        watched.sort_unstable();
        watched.dedup();
        let before = watched.iter().map(|&resource| contents(resource)).collect::<Result<Vec<_>>>()?;
        // SAFETY: the caller's promise.
        unsafe { self.run(step)? };
        let mut strays = Vec::new();
        for (&resource, before) in watched.iter().zip(before) {
            strays.extend(stray_write(recording, id, (resource, &windows[&resource]), before, &contents(resource)?));
        }
        // No run shows a read, or a write of the value that was there, but the source may.
        strays.extend(recording.promises(id).filter_map(|argument| {
            let breach = recording.breach(id, argument.0)?;
            Some(Stray { argument, byte: breach.byte, is_write: breach.is_write })
        }));
        Ok(strays)
    }
}

/// The arguments that the source may write, whatever their `access`, each with its parameter.
fn writers(recording: &Recording, task: Id<Task>) -> impl Iterator<Item = (usize, Span)> {
    let arguments = recording.work().arguments_of(recording.work().task(task)).iter();
    let all = arguments.zip(&recording.kernel(task).info().params).enumerate();
    all.filter(|(_, (_, param))| !matches!(param.kind, ParamKind::Pointer { is_written: false, .. }))
        .filter_map(|(parameter, (argument, _))| Some((parameter, argument.span()?)))
}

/// Counted from the resource's start.
fn allowed(span: Span) -> Range<u64> {
    let bytes = span.promised().unwrap_or(0..span.bytes);
    span.start + bytes.start..span.start + bytes.end
}

fn as_index(bytes: &Range<u64>) -> Range<usize> {
    bytes.start as usize..bytes.end as usize
}

fn first_difference(a: &[u8], b: &[u8]) -> Option<usize> {
    // To compare whole slices is many times quicker.
    (a != b).then(|| a.iter().zip(b).position(|(a, b)| a != b))?
}

/// The first byte of a window that the task has changed, and that none of its arguments allows it to.
fn stray_write(
    recording: &Recording,
    task: Id<Task>,
    (resource, window): (Id<Resource>, &Range<u64>),
    mut expected: Vec<u8>,
    actual: &[u8],
) -> Option<Stray> {
    let writers = || writers(recording, task).filter(|(_, span)| span.resource == resource);
    for Range { start, end } in writers().map(|(_, span)| allowed(span)) {
        let [start, end] = [start, end].map(|at| (at.clamp(window.start, window.end) - window.start) as usize);
        expected[start..end].copy_from_slice(&actual[start..end]);
    }
    let at = window.start + first_difference(&expected, actual)? as u64;
    // Where several pointers go into one buffer, the one that the source refutes is to blame, or else the nearest.
    let distance = |bytes: Range<u64>| bytes.start.saturating_sub(at).max((at + 1).saturating_sub(bytes.end));
    let promised = writers().filter(|(_, span)| span.promised().is_some());
    let argument = promised.min_by_key(|&(_, span)| (!span.is_refuted, distance(allowed(span))))?;
    Some(Stray { argument, byte: i128::from(at) - i128::from(argument.1.start), is_write: true })
}

impl Stray {
    fn difference(&self, recording: &Recording, task: Id<Task>, types: &By<Resource, Elements>) -> Difference {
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
