//! The tasks that are no kernel of the user's: fills, copies, writes and reads.

use std::sync::{Arc, OnceLock};

use super::arg::Arg;
use super::task::{Failure, Task};
use super::validate::builtin_rules::{check_copy, check_fill};
use crate::engine::memory::{Heap, Region, View};
use crate::engine::module::{Kernel, Source, register};
use crate::error::{Mistake, Result};
use crate::source::ScalarType;
use crate::work::{Elements, Operation};

/// The kernels are registered when first needed.
pub(crate) struct Builtins {
    heap: Arc<Heap>,
    kernels: OnceLock<Kernels>,
}

/// By the logarithm of the element's size.
struct Kernels {
    copies: Vec<Kernel>,
    fills: Vec<Kernel>,
    empty: Kernel,
}

impl Builtins {
    pub fn new(heap: Arc<Heap>) -> Self {
        Self { heap, kernels: OnceLock::new() }
    }

    fn kernels(&self) -> Result<&Kernels> {
        if let Some(kernels) = self.kernels.get() {
            return Ok(kernels);
        }
        let source = Source::code(include_str!("../../../kernels/builtin.cl")).name("builtin").suiting_any_options();
        let module = register(&self.heap, &source)?;
        let sized = |verb: &str, sizes: u32| -> Result<_> {
            (0..sizes).map(|log| module.kernel(&format!("{verb}{}", 1 << log))).collect()
        };
        let kernels = Kernels { copies: sized("copy", 5)?, fills: sized("fill", 4)?, empty: module.kernel("empty")? };
        Ok(self.kernels.get_or_init(|| kernels))
    }

    pub fn empty(&self) -> Result<Task<'_>> {
        Ok(self.kernels()?.empty.task(1))
    }

    /// `element` is the type of `value`, where that is known.
    pub fn fill(&self, to: Region, value: &[u8], element: Option<ScalarType>) -> Task<'_> {
        let width = value.len() as u64;
        let checked = || {
            let to = to.view_in(&self.heap)?;
            check_fill(&to, width, element)?;
            if width > 8 { Err(Mistake::FillWidth(width)) } else { Ok(to) }
        };
        match checked() {
            Ok(to) => {
                let elements = Elements { width: width as u8, element };
                self.task(Operation::Fill, elements, to.bytes).arg(Region::from(to)).arg(Arg::bytes(value))
            }
            Err(mistake) => Task::failed(Failure::Mistake("fill", mistake)),
        }
    }

    pub fn copy(&self, from: Region, to: Region) -> Task<'_> {
        let checked = || {
            let (from, to) = (from.view_in(&self.heap)?, to.view_in(&self.heap)?);
            check_copy(&from, &to).map(|()| (from, to))
        };
        match checked() {
            Ok((from, to)) => {
                // No wider than an element, so that it stays right when a plan is given other buffers.
                let element_bytes = |view: &View| view.scalar.map_or(1, ScalarType::size) as u64;
                self.copy_by(Operation::Copy, element_bytes(&from).min(element_bytes(&to)), from, to)
            }
            Err(mistake) => Task::failed(Failure::Mistake("copy", mistake)),
        }
    }

    /// For views of one size that do not overlap. `operation` is a copy or a write.
    pub fn widest_copy(&self, operation: fn(Elements) -> Operation, from: View, to: View) -> Task<'_> {
        self.copy_by(operation, 1 << (from.address() | to.address() | from.bytes | 16).trailing_zeros(), from, to)
    }

    fn copy_by(&self, operation: fn(Elements) -> Operation, width: u64, from: View, to: View) -> Task<'_> {
        let elements = Elements { width: width as u8, element: to.scalar.or(from.scalar) };
        self.task(operation, elements, to.bytes).arg(Region::from(from)).arg(Region::from(to))
    }

    fn task(&self, operation: fn(Elements) -> Operation, elements: Elements, bytes: u64) -> Task<'_> {
        let by_width = match (self.kernels(), operation(elements)) {
            (Ok(kernels), Operation::Fill(_)) => &kernels.fills,
            (Ok(kernels), _) => &kernels.copies,
            (Err(error), _) => return Task::failed(Failure::Error(error)),
        };
        let task = by_width[elements.width.ilog2() as usize].task(bytes as usize / usize::from(elements.width));
        task.doing(operation(elements))
    }
}
