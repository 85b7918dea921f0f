//! Runs every strategy from the same inputs, and compares.

use std::fmt;

use serde::Serialize;

use super::compare::{compare, element_types, last_writer};
use super::replica::{Contents, Outcome, Placement, Replica, Trespass, snapshot};
use super::unwritten::{self, Filling};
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
    ulp: u64,
    expected: Vec<(Region, Vec<u8>)>,
}

impl VerifyOptions {
    /// Lets floats differ by this many units in the last place. The default is bit for bit.
    pub fn ulp(self, ulp: u64) -> Self {
        Self { ulp, ..self }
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
    /// The device's name.
    pub device: String,
    /// The number of tasks.
    pub tasks: usize,
}

/// What a [`Difference`] lies between.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum DifferenceKind {
    /// A strategy and `separate`.
    Strategy,
    /// Two runs of `separate`, so the kernels themselves do not always give the same result.
    Nondeterministic,
    /// `separate` and the known values.
    Expected,
    /// A guard band before and after a run: a task wrote outside the buffer.
    OutOfBounds,
    /// Runs whose temporaries start with different contents: a task reads a part of one that nothing wrote.
    Unwritten,
}

/// The first element of a buffer that differs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// What was compared.
    pub kind: DifferenceKind,
    /// The strategy that gave `actual`.
    pub strategy: Strategy,
    /// The task that wrote out of bounds or read what nothing wrote, or the last that may write the element.
    pub task: Option<usize>,
    /// The buffer's name.
    pub buffer: String,
    /// The element; negative for a write before the buffer's start.
    pub index: i64,
    /// The value that it should have; empty for a write out of bounds.
    pub expected: String,
    /// The value that it has; empty for a write out of bounds.
    pub actual: String,
    /// How many elements of the buffer differ.
    pub count: usize,
    /// All this as a sentence, with the likely cause.
    pub message: String,
}

struct Verifier<'a> {
    engine: &'a Engine,
    recording: &'a Recording,
    initial: Contents,
    types: By<Resource, ScalarType>,
    ulp: u64,
    differences: Vec<Difference>,
}

/// Runs `separate` twice, then `stitched` and `auto`, each from the batch's present contents and
/// with guard bands round its buffers, and compares every buffer and image but the temporaries.
///
/// # Safety
/// As for [`Plan::run`](crate::Plan::run). The bands catch a write that strays by less than the
/// buffer's own size, from 1 to 64 KiB.
pub unsafe fn verify(engine: &Engine, batch: &Batch, options: &VerifyOptions) -> Result<Verification> {
    let recording = engine.recording_of(batch)?;
    log_overruns(engine.heap(), recording);
    let mut verifier = Verifier {
        engine,
        recording,
        initial: snapshot(engine, recording)?,
        types: element_types(recording),
        ulp: options.ulp,
        differences: Vec::new(),
    };
    // SAFETY: the caller's promise.
    unsafe { verifier.verify(&options.expected)? };
    let differences = verifier.differences;
    Ok(Verification {
        equal: differences.is_empty(),
        differences,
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
        known.iter().try_for_each(|(buffer, bytes)| self.check_known(buffer, bytes, &reference.contents))?;
        let mut is_settled = By::repeat(false, self.types.len());
        for strategy in [Strategy::Separate, Strategy::Stitched, Strategy::Auto] {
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
                is_settled[resource] = differs && kind == DifferenceKind::Nondeterministic;
            }
            // SAFETY: as above.
            if strategy == Strategy::Separate && unsafe { self.finds_unwritten(&temporaries, &is_settled)? } {
                break;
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
        // SAFETY: the caller's promise.
        unsafe { self.engine.plan_recording(first_tasks, strategy)?.run()? };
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
        let (buffer, index, len) = (
            self.recording.resource_name(resource),
            trespass.byte.div_euclid(size as i64),
            self.initial[resource].len() / size,
        );
        let message = format!(
            "{} writes out of bounds: element {index} of `{buffer}`, which has {len}. That can harm a neighbouring buffer, so nothing else was compared",
            self.recording.label(Id::new(clean))
        );
        let (kind, expected, actual) = (DifferenceKind::OutOfBounds, String::new(), String::new());
        self.differences.push(Difference {
            kind,
            strategy,
            task: Some(clean),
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
                let found = describe(
                    DifferenceKind::Expected,
                    Strategy::Separate,
                    view.scalar.unwrap_or(ScalarType::UChar),
                    (known, &actual),
                    self.ulp,
                    |_| None,
                );
                self.differences.extend(found.map(|difference| {
                    difference.named(view.memory.name().unwrap_or_else(|| "a buffer that no task uses".into()))
                }));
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
        let (recording, scalar) = (self.recording, self.types[resource]);
        if self.differences.len() >= MAX_DIFFERENCES {
            return false;
        }
        let writer = |index: usize| {
            last_writer(recording, resource, start + (index * scalar.size()) as u64)
                .map(|task| (task.index(), recording.label(task).to_string()))
        };
        let found = describe(kind, strategy, scalar, (expected, actual), self.ulp, writer);
        found.map(|difference| self.differences.push(difference.named(recording.resource_name(resource)))).is_some()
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

/// A difference whose message lacks the buffer's name at its start.
fn describe(
    kind: DifferenceKind,
    strategy: Strategy,
    scalar: ScalarType,
    values: (&[u8], &[u8]),
    ulp: u64,
    writer: impl FnOnce(usize) -> Option<(usize, String)>,
) -> Option<Difference> {
    let found = compare(scalar, values.0, values.1, ulp)?;
    let [expected, actual] =
        [values.0, values.1].map(|bytes| scalar.format(&bytes[found.index * scalar.size()..][..scalar.size()]));
    let (task, label) = writer(found.index).unzip();
    let cause = match kind {
        DifferenceKind::Nondeterministic => {
            "The kernels themselves are nondeterministic (a race, the order of atomics, or memory that nothing wrote), so this is not due to stitching"
        }
        _ if found.is_rounding => {
            "Only the last bits differ, which multiply-add contraction can cause: allow for it with `--ulp`, or add `#pragma OPENCL FP_CONTRACT OFF`"
        }
        DifferenceKind::Expected => "The kernels or the known values are wrong; stitching has no part in this",
        _ => {
            "Check any `access` promise and that tasks stay within their slices; marking the task solo tells whether stitching is the cause"
        }
    };
    let against = match kind {
        DifferenceKind::Nondeterministic => format!("in one run of `separate` but {expected} in another"),
        DifferenceKind::Expected => format!("but {expected} is expected"),
        _ => format!("under `{strategy}` but {expected} under `separate`"),
    };
    let by = label.map(|label| format!("; last written by {label}")).unwrap_or_default();
    let message =
        format!("[{}] is {actual} {against} (elements that differ: {}{by}). {cause}", found.index, found.count);
    Some(Difference {
        kind,
        strategy,
        task,
        buffer: String::new(),
        index: found.index as i64,
        expected,
        actual,
        count: found.count,
        message,
    })
}

impl Difference {
    fn named(self, buffer: String) -> Self {
        Self { message: format!("{buffer}{}", self.message), buffer, ..self }
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.equal {
            return write!(
                f,
                "equal: auto, stitched and separate give the same results for {} tasks on {}",
                self.tasks, self.device
            );
        }
        write!(f, "not equal, for {} tasks on {}:", self.tasks, self.device)?;
        self.differences.iter().try_for_each(|difference| write!(f, "\n  {}", difference.message))
    }
}
