//! The OpenCL C front end: text in, kernels out. It needs no device.
//!
//! [`preprocess`] turns files into tokens, and [`parse`] turns those into a [`Unit`]. A unit keeps
//! these invariants, on which the stitcher relies:
//!
//! - No macro of the source is left in its tokens. Macros of the driver are left as they are.
//! - Every token that names something visible beyond one function carries [`Mark::Name`].
//! - A pointer parameter that is not reported as written is not written, whatever the arguments.
//! - A parameter that is not reported as used has no effect on what its kernel does.
//! - A kernel that does anything the marks cannot express has an obstacle.

mod attributes;
mod builtins;
mod entity;
mod fault;
mod indexing;
mod kernel;
mod lex;
mod options;
mod parse;
mod pointers;
mod preprocess;
mod probe;
mod stack;
mod sync;
mod typing;
mod unit;

pub(crate) use builtins::Uses;
pub(crate) use entity::EntityId;
pub(crate) use indexing::{
    Access, Affine, Evaluator, Excess, Indexing, Invocation, NO_BYTES, Reached, Site, Store, TokenAt, hull,
};
pub use kernel::ImageKind;
pub(crate) use kernel::{ImageAccess, ImageType, KernelInfo, Param, ParamKind, Space, ValueType};
#[cfg(feature = "manifest")]
pub(crate) use lex::lexer::has_outside_comments;
pub(crate) use lex::token::{Kind, Token, sym};
pub(crate) use options::Options;
pub(crate) use parse::parse;
pub(crate) use pointers::flow::Writes;
pub(crate) use preprocess::{File, Input, MAX_SOURCE_BYTES, Preprocessed, preprocess};
pub(crate) use probe::{Answers, probe_text, read_probe};
pub use typing::scalar::ScalarType;
pub(crate) use typing::structs::StructType;
#[cfg(feature = "manifest")]
pub(crate) use typing::structs::{Member, MemberType};
pub(crate) use unit::{Item, Mark, Unit};

/// Runs the whole front end on one text with no includes and no driver macros.
#[cfg(any(test, feature = "internals"))]
pub(crate) fn analyse_text(text: &[u8]) -> Result<Unit, fault::Fault> {
    let input = Input { files: vec![File::new("source.cl", None, text)], ..Input::default() };
    parse(preprocess(&input, &Answers::default(), &mut |_| None).tokens?, 8)
}

#[cfg(test)]
mod tests;
