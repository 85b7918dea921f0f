//! One difference that `verify` found, with its likely cause.

use std::collections::BTreeSet;

use serde::Serialize;

use super::compare::compare;
use super::elements::Elements;
use super::tolerance::Tolerance;
use crate::Strategy;
use crate::engine::Recording;
use crate::source::{Param, ParamKind};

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
    /// What a task does and what its `touches` promises.
    OutsidePromise,
    /// `separate` and the kernel objects of the program that was captured.
    Program,
}

/// The first element of a buffer that differs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// What was compared.
    pub kind: DifferenceKind,
    /// The strategy that gave `actual`.
    pub strategy: Strategy,
    /// The task that wrote out of bounds, broke a promise or read what nothing wrote, or the last that may write the element.
    pub task: Option<usize>,
    /// The buffer's name.
    pub buffer: String,
    /// The element; negative for a write before the buffer's start.
    pub index: i64,
    /// The value that it should have; empty for a write out of bounds or a broken promise.
    pub expected: String,
    /// The value that it has; empty for a write out of bounds or a broken promise.
    pub actual: String,
    /// How many elements of the buffer differ.
    pub count: usize,
    /// All this as a sentence, with the likely cause.
    pub message: String,
}

/// Compares values, and words what it finds.
pub(super) struct Judge {
    tolerance: Tolerance,
    /// The cause and the remedy of a difference in the last bits.
    about_rounding: String,
}

/// Two sets of values of one buffer, and where they come from.
pub(super) struct Comparison<'a> {
    pub kind: DifferenceKind,
    pub strategy: Strategy,
    pub elements: &'a Elements,
    pub expected: &'a [u8],
    pub actual: &'a [u8],
}

impl Judge {
    pub fn new(recording: &Recording, tolerance: Tolerance) -> Self {
        let allowance = "allow for it with `--ulp`, or `--rtol` and `--atol`";
        let sources: Vec<_> = contracting_sources(recording).into_iter().take(3).collect();
        let about_rounding = if sources.is_empty() {
            format!("Only the last bits differ, which rounding can cause even without contraction: {allowance}")
        } else {
            format!(
                "Only the last bits differ, which multiply-add contraction can cause: {allowance}, \
                 or add `#pragma OPENCL FP_CONTRACT OFF` to `{}`",
                sources.join("`, `")
            )
        };
        Self { tolerance, about_rounding }
    }

    /// `writer` gives the number and the label of the last task to write an element.
    pub fn difference(
        &self,
        Comparison { kind, strategy, elements, expected, actual }: Comparison,
        buffer: impl FnOnce() -> String,
        writer: impl FnOnce(usize) -> Option<(usize, String)>,
    ) -> Option<Difference> {
        let found = compare(elements, expected, actual, self.tolerance)?;
        let (index, count) = (found.index, found.count);
        let [expected, actual] =
            [expected, actual].map(|bytes| found.part.scalar.format(found.part.of(&bytes[index * elements.size()..])));
        let (task, label) = writer(index).unzip();
        let cause = match kind {
            DifferenceKind::Nondeterministic => {
                "The kernels themselves are nondeterministic (a race, the order of atomics, or memory that nothing wrote), so this is not due to stitching"
            }
            DifferenceKind::Program if !found.is_rounding => {
                "The source that uberkernel recorded does not behave as the program's own build does"
            }
            _ if found.is_rounding => &self.about_rounding,
            DifferenceKind::Expected => "The kernels or the known values are wrong; stitching has no part in this",
            _ => {
                "Check any `access` promise and that tasks stay within their slices; marking the task solo tells whether stitching is the cause"
            }
        };
        let against = match kind {
            DifferenceKind::Nondeterministic => format!("in one run of `separate` but {expected} in another"),
            DifferenceKind::Expected => format!("but {expected} is expected"),
            DifferenceKind::Program => format!("in the plan but {expected} with the program's own kernels"),
            _ => format!("under `{strategy}` but {expected} under `separate`"),
        };
        let by = label.map(|label| format!("; last written by {label}")).unwrap_or_default();
        let (buffer, extent) = (buffer(), found.extent());
        let place = elements.name(&buffer, index, found.part);
        let message = format!("{place} is {actual} {against} (elements that differ: {count}{extent}{by}). {cause}");
        Some(Difference { kind, strategy, task, buffer, index: index as i64, expected, actual, count, message })
    }
}

/// The names of the sources whose kernels may write floats, and which do not turn contraction off.
fn contracting_sources(recording: &Recording) -> BTreeSet<&str> {
    let may_write_floats = |param: &Param| match param.kind {
        ParamKind::Pointer { element, is_written, .. } => {
            is_written && element.is_none_or(|(scalar, _)| scalar.is_float())
        }
        kind => matches!(kind, ParamKind::Image(_)),
    };
    let kernels = recording.work().tasks().ids().map(|task| recording.kernel(task));
    let mut seen = BTreeSet::new();
    let writers = kernels.filter(|kernel| kernel.info().params.iter().any(may_write_floats));
    let modules = writers.map(|kernel| kernel.module()).filter(|module| seen.insert(module.key()));
    modules.filter(|module| !module.turns_contraction_off()).map(|module| module.name()).collect()
}
