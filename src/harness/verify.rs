//! Runs every strategy from the same inputs, and compares.

use std::fmt;

use serde::Serialize;

use super::compare::last_writer;
use super::difference::{Comparison, Difference, DifferenceKind, Judge};
use super::elements::Elements;
use super::replica::{Contents, Outcome, Placement, Replica, Trespass, snapshot, snapshot_of};
use super::tolerance::Tolerance;
use super::unwritten::{self, Filling};
use super::{not_numbers, promises};
use crate::engine::{Recording, log_overruns};
use crate::error::Mistake;
use crate::work::{By, Id, Resource, Task};
use crate::{Batch, Engine, Region, Result, ScalarType, Strategy};

/// One wrong task tends to spoil many buffers, and the first few tell the story.
const MAX_DIFFERENCES: usize = 32;

/// Settings for [`verify`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct VerifyOptions {
    tolerance: Tolerance,
    expected: Vec<(Region, Vec<u8>)>,
}

impl VerifyOptions {
    /// Lets floats differ by this many units in the last place. The default is bit for bit.
    pub fn ulp(mut self, ulp: u64) -> Self {
        self.tolerance.ulp = ulp;
        self
    }

    /// Lets floats differ by up to `atol + rtol * |expected|`, as NumPy's `isclose` does. Both default to 0.
    pub fn rtol(mut self, rtol: f64) -> Self {
        self.tolerance.relative = rtol;
        self
    }

    /// See [`Self::rtol`].
    pub fn atol(mut self, atol: f64) -> Self {
        self.tolerance.absolute = atol;
        self
    }

    /// Also checks that a buffer ends up holding these bytes.
    pub fn expect(mut self, buffer: impl Into<Region>, bytes: Vec<u8>) -> Self {
        self.expected.push((buffer.into(), bytes));
        self
    }
}

/// What [`verify`] found. `Display` gives it as text.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// Whether there are no differences.
    pub equal: bool,
    /// At most one for each buffer and strategy, and at most 32.
    pub differences: Vec<Difference>,
    /// What is no difference but looks wrong: NaNs in the results of every strategy.
    pub warnings: Vec<String>,
    /// The device's name.
    pub device: String,
    /// The number of tasks.
    pub tasks: usize,
}

struct Verifier<'a> {
    engine: &'a Engine,
    recording: &'a Recording,
    /// The same tasks on the kernel objects of a captured program.
    original: Option<&'a Recording>,
    initial: Contents,
    types: By<Resource, Elements>,
    judge: Judge,
    differences: Vec<Difference>,
    warnings: Vec<String>,
}

/// Runs `separate` twice, then `stitched` and `auto`, each from the batch's present contents and
/// with guard bands round its buffers, and compares every buffer and image but the temporaries.
/// A task with a [`touches`](crate::Arg::touches) promise also runs by itself, to see what it changes.
///
/// # Safety
/// As for [`Plan::run`](crate::Plan::run). The bands catch a write that strays by less than the
/// buffer's own size, from 1 to 64 KiB.
pub unsafe fn verify(engine: &Engine, batch: &Batch, options: &VerifyOptions) -> Result<Verification> {
    // SAFETY: the caller's promise.
    unsafe { verify_against(engine, batch, None, options) }
}

/// Like [`verify`], and also compares with `original`, which has the same tasks and memory but other kernels.
///
/// # Safety
/// As for [`verify`].
pub unsafe fn verify_against(
    engine: &Engine,
    batch: &Batch,
    original: Option<&Batch>,
    options: &VerifyOptions,
) -> Result<Verification> {
    let recording = engine.recording_of(batch)?;
    log_overruns(engine.heap(), recording);
    let mut verifier = Verifier {
        engine,
        recording,
        original: original.map(|batch| engine.recording_of(batch)).transpose()?,
        initial: snapshot(engine, recording)?,
        types: Elements::of_each(recording),
        judge: Judge::new(recording, options.tolerance.checked()?),
        differences: Vec::new(),
        warnings: Vec::new(),
    };
    // SAFETY: the caller's promise.
    unsafe { verifier.verify(&options.expected)? };
    let Verifier { differences, warnings, .. } = verifier;
    Ok(Verification {
        equal: differences.is_empty(),
        differences,
        warnings,
        device: engine.device().name.clone(),
        tasks: batch.len(),
    })
}

impl Verifier<'_> {
    unsafe fn verify(&mut self, known: &[(Region, Vec<u8>)]) -> Result<()> {
        let tasks = self.recording.work().tasks().len();
        if let Some((task, resource)) = unwritten::read_before_any_write(self.recording) {
            self.note_unwritten(task, resource);
            return Ok(());
        }
        let temporaries = unwritten::temporaries(self.recording);
        unwritten::fill(&mut self.initial, self.recording, &temporaries, Filling::Zeros);
        // SAFETY: the caller's promise, here and below.
        let reference = unsafe { self.run(Strategy::Separate, tasks)? };
        if let Some(trespass) = reference.trespass {
            // SAFETY: as above.
            return unsafe { self.blame(Strategy::Separate, trespass) };
        }
        // SAFETY: as above.
        self.differences = unsafe { promises::broken(self.engine, self.recording, &self.initial, &self.types)? };
        if !self.differences.is_empty() {
            self.differences.truncate(MAX_DIFFERENCES);
            return Ok(());
        }
        known.iter().try_for_each(|(buffer, bytes)| self.check_known(buffer, bytes, &reference.contents))?;
        let mut is_settled = By::repeat(false, self.types.len());
        let mut is_shared = By::repeat(true, self.types.len());
        let compiled = self.engine.heap().profile().compiles_loops().then_some(Strategy::Compiled);
        for strategy in [Strategy::Separate, Strategy::Stitched, Strategy::Auto].into_iter().chain(compiled) {
            // SAFETY: as above.
            let outcome = unsafe { self.run(strategy, tasks)? };
            if let Some(trespass) = outcome.trespass {
                // SAFETY: as above.
                return unsafe { self.blame(strategy, trespass) };
            }
            let kind = if strategy == Strategy::Separate {
                DifferenceKind::Nondeterministic
            } else {
                DifferenceKind::Strategy
            };
            for resource in self.types.ids() {
                if is_settled[resource] {
                    continue;
                }
                let differs = self.note(
                    kind,
                    strategy,
                    (resource, 0),
                    &reference.contents[resource],
                    &outcome.contents[resource],
                );
                is_shared[resource] &= !differs;
                is_settled[resource] = differs && kind == DifferenceKind::Nondeterministic;
            }
            // SAFETY: as above.
            if strategy == Strategy::Separate && unsafe { self.finds_unwritten(&temporaries, &is_settled)? } {
                return Ok(());
            }
        }
        // SAFETY: as above.
        unsafe { self.compare_with_original(&reference.contents, &is_settled)? };
        if self.differences.len() < MAX_DIFFERENCES {
            self.warnings =
                not_numbers::warnings(self.recording, &self.types, &reference.contents, |resource| is_shared[resource]);
        }
        Ok(())
    }

    unsafe fn compare_with_original(&mut self, separate: &Contents, varies: &By<Resource, bool>) -> Result<()> {
        let Some(original) = self.original else { return Ok(()) };
        let ours = original.memories().map(|memory| self.recording.find(memory));
        // Each batch has its own copy of the data that its writes take from the host.
        let mut initial = snapshot_of(self.engine, original, |theirs| ours[theirs].is_none())?;
        for (theirs, ours) in ours.entries().filter_map(|(theirs, ours)| Some((theirs, (*ours)?))) {
            initial[theirs].clone_from(&self.initial[ours]);
        }
        let replica = Replica::new(self.engine, original, Placement::Apart)?;
        replica.reset(&initial, |_| true)?;
        // SAFETY: the caller's promise.
        unsafe { self.engine.plan_recording(replica.recording.clone(), Strategy::Separate)?.run()? };
        for (theirs, expected) in replica.outcome()?.contents.entries() {
            if let Some(resource) = ours[theirs].filter(|&resource| !varies[resource]) {
                self.note(DifferenceKind::Program, Strategy::Separate, (resource, 0), expected, &separate[resource]);
            }
        }
        Ok(())
    }

    /// Runs the first `tasks` tasks.
    unsafe fn run(&self, strategy: Strategy, tasks: usize) -> Result<Outcome> {
        let placement = if strategy == Strategy::Separate { Placement::GuardedAndStored } else { Placement::Guarded };
        let replica = Replica::new(self.engine, self.recording, placement)?;
        let first_tasks = std::sync::Arc::new(replica.recording.first_tasks(tasks));
        replica.reset(&self.initial, |_| true)?;
        let mut plan = self.engine.plan_recording(first_tasks, strategy)?;
        // A missing wait may give the right values by luck.
        plan.check_schedule()?;
        // SAFETY: the caller's promise.
        unsafe { plan.run()? };
        replica.outcome()
    }

    /// Whether results depend on what the temporaries held before the run. It then finds one and its reader, by halving.
    unsafe fn finds_unwritten(&mut self, temporaries: &[Id<Resource>], varies: &By<Resource, bool>) -> Result<bool> {
        let tasks = self.recording.work().tasks().len();
        for filling in [Filling::Ones, Filling::NotNumbers].into_iter().filter(|_| !temporaries.is_empty()) {
            let mut matters = |resources: &[Id<Resource>], tasks: usize| {
                let mut contents = |filling| {
                    unwritten::fill(&mut self.initial, self.recording, resources, filling);
                    // SAFETY: the caller's promise.
                    unsafe { self.run(Strategy::Separate, tasks) }.map(|outcome| outcome.contents)
                };
                let (filled, zeroed) = (contents(filling)?, contents(Filling::Zeros)?);
                Ok(varies.entries().any(|(resource, &varies)| !varies && filled[resource] != zeroed[resource]))
            };
            if matters(temporaries, tasks)? {
                let resource =
                    temporaries[first_that(temporaries.len(), |count| matters(&temporaries[..count], tasks))?];
                let showing = first_that(tasks, |count| matters(&[resource], count))?;
                self.note_unwritten(unwritten::last_user(self.recording, resource, showing), resource);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn note_unwritten(&mut self, task: Id<Task>, resource: Id<Resource>) {
        let (buffer, label) = (self.recording.resource_name(resource), self.recording.label(task));
        self.differences.push(Difference {
            kind: DifferenceKind::Unwritten,
            strategy: Strategy::Separate,
            task: Some(task.index()),
            message: format!(
                "{label} reads elements of the temporary `{buffer}` that nothing wrote, whose values are unspecified. \
                 Write them first, or do not mark it temporary"
            ),
            buffer,
            index: 0,
            expected: String::new(),
            actual: String::new(),
            count: 1,
        });
    }

    /// Finds the first task that writes to a guard band, by halving the batch.
    unsafe fn blame(&mut self, strategy: Strategy, mut trespass: Trespass) -> Result<()> {
        let clean = first_that(self.recording.work().tasks().len(), |count| {
            // SAFETY: the caller's promise.
            let earlier = unsafe { self.run(strategy, count)? }.trespass;
            trespass = earlier.unwrap_or(trespass);
            Ok(earlier.is_some())
        })?;
        let (resource, size) = (trespass.resource, self.types[trespass.resource].size());
        // A loop's later rounds run only once all of its tasks are there.
        let has_loops = self.recording.work().control().loops > 0;
        let culprit = if has_loops { unwritten::last_user(self.recording, resource, clean) } else { Id::new(clean) };
        let (buffer, index, len) = (
            self.recording.resource_name(resource),
            trespass.byte.div_euclid(size as i64),
            self.initial[resource].len() / size,
        );
        let message = format!(
            "{} writes out of bounds: element {index} of `{buffer}`, which has {len}. That can harm a neighbouring buffer, so nothing else was compared",
            self.recording.label(culprit)
        );
        let (kind, expected, actual) = (DifferenceKind::OutOfBounds, String::new(), String::new());
        self.differences.push(Difference {
            kind,
            strategy,
            task: Some(culprit.index()),
            buffer,
            index,
            expected,
            actual,
            count: 1,
            message,
        });
        Ok(())
    }

    fn check_known(&mut self, buffer: &Region, known: &[u8], contents: &Contents) -> Result<()> {
        let view = buffer.clone().view_in(self.engine.heap())?.kept()?;
        if view.bytes != known.len() as u64 {
            return Err(Mistake::ExpectedLength { given: known.len(), bytes: view.bytes }.into());
        }
        match self.recording.find(&view.memory) {
            Some(resource) => {
                let actual = &contents[resource][view.start as usize..][..known.len()];
                self.note(DifferenceKind::Expected, Strategy::Separate, (resource, view.start), known, actual);
            }
            // No task uses it, so it ends as it is now.
            None => {
                let mut actual = vec![0; known.len()];
                view.read(self.engine.heap(), &mut actual)?;
                let elements = Elements {
                    scalar: view.scalar.unwrap_or(ScalarType::UChar),
                    compound: view.memory.compound().cloned(),
                };
                let comparison = Comparison {
                    kind: DifferenceKind::Expected,
                    strategy: Strategy::Separate,
                    elements: &elements.within(view.start, known.len()),
                    expected: known,
                    actual: &actual,
                };
                let name = || view.memory.name().unwrap_or_else(|| "a buffer that no task uses".into());
                self.differences.extend(self.judge.difference(comparison, name, |_| None));
            }
        }
        Ok(())
    }

    fn note(
        &mut self,
        kind: DifferenceKind,
        strategy: Strategy,
        (resource, start): (Id<Resource>, u64),
        expected: &[u8],
        actual: &[u8],
    ) -> bool {
        let (recording, elements) = (self.recording, &self.types[resource].within(start, expected.len()));
        if self.differences.len() >= MAX_DIFFERENCES {
            return false;
        }
        let writer = |index: usize| {
            last_writer(recording, resource, start + (index * elements.size()) as u64)
                .map(|task| (task.index(), recording.label(task).to_string()))
        };
        let comparison = Comparison { kind, strategy, elements, expected, actual };
        let found = self.judge.difference(comparison, || recording.resource_name(resource), writer);
        found.map(|difference| self.differences.push(difference)).is_some()
    }
}

/// The position of the first of `len` things that a test of the first so many needs in order to pass. It passes with all.
fn first_that(len: usize, mut passes: impl FnMut(usize) -> Result<bool>) -> Result<usize> {
    let (mut failing, mut passing) = (0, len);
    while passing - failing > 1 {
        let middle = failing.midpoint(passing);
        *if passes(middle)? { &mut passing } else { &mut failing } = middle;
    }
    Ok(failing)
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tasks, device) = (format!("{} task{}", self.tasks, if self.tasks == 1 { "" } else { "s" }), &self.device);
        if self.equal {
            write!(f, "equal: auto, stitched and separate give the same results for {tasks} on {device}")?;
        } else {
            write!(f, "not equal, for {tasks} on {device}:")?;
        }
        self.differences.iter().try_for_each(|difference| write!(f, "\n  {}", difference.message))?;
        self.warnings.iter().try_for_each(|warning| write!(f, "\nwarning: {warning}"))
    }
}
