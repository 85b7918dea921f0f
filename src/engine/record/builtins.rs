//! Fill and copy, which are tasks of the engine's own kernels.

use std::sync::{Arc, OnceLock};

use super::arg::Arg;
use super::task::{Failure, Task};
use crate::engine::memory::{Heap, Region, View};
use crate::engine::module::{Kernel, Source, register};
use crate::error::{Mistake, Result};
use crate::source::ScalarType;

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
        let module = register(&self.heap, &Source::code(include_str!("../../../kernels/builtin.cl")).name("builtin"))?;
        let sized = |verb: &str, sizes: u32| -> Result<_> {
            (0..sizes).map(|log| module.kernel(&format!("{verb}{}", 1 << log))).collect()
        };
        let kernels = Kernels { copies: sized("copy", 5)?, fills: sized("fill", 4)?, empty: module.kernel("empty")? };
        Ok(self.kernels.get_or_init(|| kernels))
    }

    pub fn empty(&self) -> Result<Task<'_>> {
        Ok(self.kernels()?.empty.task(1))
    }

    /// `scalar` is the type of `value`, where that is known.
    pub fn fill(&self, to: Region, value: &[u8], scalar: Option<ScalarType>) -> Task<'_> {
        let width = value.len() as u64;
        let to = match to.view_in(&self.heap).and_then(|to| check_fill(&to, width, scalar).map(|()| to)) {
            Ok(to) => to,
            Err(mistake) => return Task::failed(Failure::Mistake("fill", mistake)),
        };
        match self.kernels() {
            Ok(kernels) => {
                let task = kernels.fills[width.ilog2() as usize].task((to.bytes / width) as usize);
                task.arg(Region::from(to)).arg(Arg::bytes(value))
            }
            Err(error) => Task::failed(Failure::Error(error)),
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
                self.copy_by(element_bytes(&from).min(element_bytes(&to)), from, to)
            }
            Err(mistake) => Task::failed(Failure::Mistake("copy", mistake)),
        }
    }

    /// For views of one size that do not overlap.
    pub fn widest_copy(&self, from: View, to: View) -> Task<'_> {
        self.copy_by(1 << (from.address() | to.address() | from.bytes | 16).trailing_zeros(), from, to)
    }

    fn copy_by(&self, width: u64, from: View, to: View) -> Task<'_> {
        match self.kernels() {
            Ok(kernels) => {
                let task = kernels.copies[width.ilog2() as usize].task((from.bytes / width) as usize);
                task.arg(Region::from(from)).arg(Region::from(to))
            }
            Err(error) => Task::failed(Failure::Error(error)),
        }
    }
}

fn check_fill(to: &View, width: u64, scalar: Option<ScalarType>) -> Result<(), Mistake> {
    if let Some(scalar) = scalar.filter(|&scalar| !to.scalar.is_some_and(|own| own.same_but_for_sign(scalar))) {
        to.check_type(scalar)?;
    }
    let is_whole = matches!(width, 1 | 2 | 4 | 8) && (to.address() | to.bytes).is_multiple_of(width);
    if is_whole { Ok(()) } else { Err(Mistake::FillWidth(width)) }
}

fn check_copy(from: &View, to: &View) -> Result<(), Mistake> {
    from.scalar.map_or(Ok(()), |scalar| to.check_type(scalar))?;
    if from.bytes != to.bytes {
        return Err(Mistake::CopySizes { from: from.bytes, to: to.bytes });
    }
    if from.overlaps(to) { Err(Mistake::CopyOverlaps) } else { Ok(()) }
}
