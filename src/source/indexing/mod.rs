//! Which elements each work-item of a kernel touches.
//!
//! The parser leaves a small `tree` of each function. The `walker` follows a kernel through it, helpers and all, and
//! holds each integer as a `term` over the ids, the range and the scalar arguments. It notes an [`Access`] wherever a
//! pointer or an image is used, with the conditions on the way there. Once a task gives the range and the scalars,
//! `evaluate` finds the `scope` of each access, a box of ids, and `forms` turns its index into an `affine` form over that.
//! `excess` says how far accesses go past the ends of an argument, `extents` which bytes some items touch, `stores` which
//! writes can be put off, and `coalescing` along which axis accesses are neighbours.
//!
//! Whatever is not understood is unknown, and a pointer that meets something unknown is *lost*. So a parameter that is
//! not lost is used only by its listed accesses.

mod affine;
mod calls;
mod coalescing;
mod evaluate;
mod excess;
mod expressions;
mod extents;
mod forms;
mod loops;
mod scope;
mod stores;
mod term;
pub(super) mod tree;
mod value;
mod walker;

pub(crate) use affine::Affine;
pub(crate) use evaluate::{Evaluator, Invocation, Reached};
pub(crate) use excess::Excess;
pub(crate) use extents::{NO_BYTES, hull};
pub(crate) use stores::Store;
pub(super) use walker::analyse;

use self::term::{Counter, Guard, GuardId, TermId, Terms};
use super::typing::scalar::ScalarType;

/// The position of a token in its unit.
pub(crate) type TokenAt = u32;

#[derive(Debug, Default)]
pub(crate) struct Indexing {
    pub accesses: Vec<Access>,
    /// By parameter. It is empty for a kernel that was not analysed.
    pub parameters: Vec<ParameterUse>,
    pub stride_loop: Option<StrideLoop>,
    /// Its accesses are neighbours in memory for items that are neighbours along y.
    pub prefers_columns: bool,
    /// All that may keep some items of a group from a barrier, each with its guard; `None` if anything else may.
    barrier_conditions: Option<Vec<(TermId, Option<GuardId>)>>,
    terms: Terms,
    guards: Vec<Guard>,
    counters: Vec<Counter>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ParameterUse {
    /// Where the pointer or the image goes out of sight.
    pub lost_at: Option<TokenAt>,
    /// Where the pointer is tested or compared, so that it must be a real one.
    pub tested_at: Option<TokenAt>,
    /// The names of the calls that ask about the image.
    pub queries: Vec<TokenAt>,
    /// The scalar is part of an index, or of a condition on the way to an access.
    pub decides: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub parameter: usize,
    pub is_write: bool,
    /// The bytes that it may touch; 1 for a pixel.
    pub bytes: u32,
    /// It touches all of those.
    pub is_whole: bool,
    /// `None` for a struct.
    pub scalar: Option<ScalarType>,
    pub site: Site,
    pub statement: TokenAt,
    /// It reads an image through a sampler that is a parameter.
    pub takes_sampler: bool,
    /// An offset in bytes, or a pixel's coordinates.
    at: [TermId; 3],
    guard: Option<GuardId>,
}

/// The text of an access, as far as it can be pointed elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Site {
    /// `p[i]` or `*p`, of a scalar or of a vector of this many lanes.
    Element {
        first: TokenAt,
        last: TokenAt,
        lanes: u8,
    },
    /// The names of calls of `vloadn`, `vstoren`, `read_image` and `write_image`.
    Load(TokenAt),
    Store(TokenAt),
    ReadPixel(TokenAt),
    WritePixel(TokenAt),
    Other,
}

impl Site {
    fn is_pixel(self) -> bool {
        matches!(self, Self::ReadPixel(_) | Self::WritePixel(_))
    }

    /// The same for every run of one piece of text.
    pub fn key(self) -> Option<TokenAt> {
        match self {
            Self::Element { last: at, .. }
            | Self::Load(at)
            | Self::Store(at)
            | Self::ReadPixel(at)
            | Self::WritePixel(at) => Some(at),
            Self::Other => None,
        }
    }
}

/// A kernel's one outer loop, where no round of it depends on another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StrideLoop {
    /// The first token of its test, which is its counter, and the last.
    pub test: [TokenAt; 2],
    counter: usize,
}

impl Indexing {
    pub fn decides(&self, parameter: usize) -> bool {
        self.parameters.get(parameter).is_some_and(|used| used.decides)
    }
}
