//! A set of cases to the text of one uber-kernel, and a schedule to the table that this text reads. It needs no device.
//!
//! `rewrite` writes out the user's functions, and `render` hands them to the templates in a typed `context`.
//! A [`Variant`] is all else that the text depends on, and its [`Signature`] orders the parameters for the text and
//! for the launch alike. `record` says where a task's words lie, for the templates and for the `encoder` of the
//! `table`. The `fused_kernel` of a chain has a copy of each step's functions, with `edits` that keep temporaries in registers.
//! `grids` and `compiled` have what is special to those two kinds of persistent kernel.
//!
//! Everything that we add is named `uk_...` or `UK_...`. A name at program scope in the n-th source
//! becomes `ukN_name`, and a user's name that looks like any of these gets `uk_user_` before it. So
//! no two names clash, whatever the sources hold.

mod compiled;
mod context;
mod edits;
mod encoder;
mod fused_kernel;
mod grids;
mod images;
mod record;
mod render;
mod rewrite;
mod signature;
mod table;
mod templates;
mod variant;
mod wrapper;

pub(crate) use encoder::{Encoder, Numbers, fits_inline};
pub(crate) use grids::{ROUNDS_BYTES, grids_fit_local_memory};
pub(crate) use render::{CaseSource, ENTRY, render};
#[cfg(any(test, feature = "internals"))]
pub(crate) use rewrite::rewrite_all;
pub(crate) use signature::{Parameter, Signature};
pub(crate) use table::{Origin, Table};
pub(crate) use variant::{FEW_SLOTS, Mode, Variant, inline_words};
pub(crate) use wrapper::{CONSTANT_AXES, WRAPPER, wrapper};

#[cfg(test)]
mod tests;
