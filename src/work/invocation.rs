//! A task held against what its kernel's source says of indices.

use super::argument::{Argument, Image};
use super::tasks::{Task, Work};
use crate::source::{Evaluator, Indexing, Invocation, TokenAt};

/// A task's range and arguments, as the analysis of indices asks for them.
pub(crate) struct Given<'a>(pub &'a Work, pub &'a Task);

impl Given<'_> {
    pub fn image(&self, parameter: usize) -> Option<&Image> {
        match self.0.arguments_of(self.1)[parameter] {
            Argument::Image { image, .. } => Some(&self.0.images()[image]),
            _ => None,
        }
    }
}

impl Invocation for Given<'_> {
    fn axis(&self, axis: usize) -> (u64, u64, Option<u32>) {
        let range = &self.1.range;
        let local = range.local.filter(|_| !self.1.leaves_group_to_driver);
        (range.global[axis], range.offset[axis], local.map(|local| local[axis].into()))
    }

    fn scalar_bytes(&self, parameter: usize) -> Option<&[u8]> {
        match self.0.arguments_of(self.1)[parameter] {
            Argument::Value(value) => Some(self.0.value(value)),
            _ => None,
        }
    }

    fn image_side(&self, parameter: usize, axis: usize) -> Option<u64> {
        self.image(parameter).map(|image| image.size[axis])
    }
}

/// An access that some item is sure to make outside the range that its task has promised.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Breach {
    /// From the argument's start.
    pub byte: i128,
    pub is_write: bool,
    pub statement: TokenAt,
}

impl Given<'_> {
    /// The first write in the source, or else the first read. `None` too if the argument has no promise.
    pub fn breach(&self, indexing: &Indexing, parameter: usize) -> Option<Breach> {
        let promised = self.0.arguments_of(self.1)[parameter].buffer()?.promised()?;
        if self.1.range.items() == 0 {
            return None;
        }
        let mut evaluator = Evaluator::new(indexing, self);
        let breaches = indexing.accesses.iter().filter(|access| access.parameter == parameter).filter_map(|access| {
            let [first, last] = evaluator.reach(access)?.sure_offsets()?;
            let last = last + if access.is_whole { i128::from(access.bytes) - 1 } else { 0 };
            // An access to a part of an element may start anywhere in it.
            let first = first + if access.is_whole { 0 } else { i128::from(access.bytes) - 1 };
            let past = (last >= promised.end.into()).then_some(last);
            let byte = past.or((first < promised.start.into()).then_some(first))?;
            Some(Breach { byte, is_write: access.is_write, statement: access.statement })
        });
        breaches.min_by_key(|breach| !breach.is_write)
    }
}
