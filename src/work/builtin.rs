//! What is known of a fill or a copy beyond its kernel.

use super::range::NdRange;
use crate::source::ScalarType;

/// The arguments of a fill are its target and its value, and those of a copy its source and its target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Builtin {
    pub verb: Verb,
    /// The bytes that each item handles.
    pub width: u8,
    /// The type of the values, where that is known.
    pub element: Option<ScalarType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    Fill,
    Copy,
}

impl Builtin {
    /// The start and the length of the bytes that a range covers.
    pub fn extent(self, range: &NdRange) -> (u64, u64) {
        let width = u64::from(self.width);
        (range.offset[0].saturating_mul(width), range.global[0].saturating_mul(width))
    }
}
