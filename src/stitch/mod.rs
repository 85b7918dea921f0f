//! A set of kernels to the text of one uber-kernel, and the table that this text reads. It needs no device.
//!
//! Everything that we add is named `uk_...` or `UK_...`. A name at program scope in the n-th source
//! becomes `ukN_name`, and a user's name that looks like any of these gets `uk_user_` before it. So
//! no two names clash, whatever the sources hold.

mod images;
mod render;
mod rewrite;
mod table;
mod wrapper;

pub(crate) use render::{ENTRY, render};
#[cfg(any(test, feature = "internals"))]
pub(crate) use rewrite::rewrite_all;
pub(crate) use table::{Encoder, Table};
pub(crate) use wrapper::{WRAPPER, wrapper};

use crate::schedule::Profile;
use crate::source::{ImageType, KernelInfo, Unit};

/// One case of the uber-kernel.
pub(crate) struct Case<'a> {
    /// Cases of one source share its declarations.
    pub source: usize,
    pub source_name: &'a str,
    pub unit: &'a Unit,
    pub kernel: &'a KernelInfo,
    /// For each sampler parameter, the uber-kernel's sampler to pass.
    pub samplers: Vec<usize>,
}

/// All that the text depends on, apart from its kernels and the device.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Form {
    pub buffer_slots: u32,
    /// Sorted by type. A type that is missing has no slots.
    pub image_slots: Vec<(ImageType, u32)>,
    /// The table is an argument, not a buffer.
    pub is_inline: bool,
    /// Groups can walk pipelines.
    pub walks: bool,
}

/// The smallest class of buffer slots, which the engine's arenas rarely outgrow.
pub(crate) const FEW_SLOTS: u32 = 4;

/// How many words a table passed by value has.
pub(crate) fn inline_words(profile: &Profile) -> usize {
    (profile.parameter_bytes as usize / 4 * 3).min(2048) / 4
}

/// The uber-kernel's parameters after the table and the map's position, in order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Parameters {
    pub has_pool: bool,
    pub has_constants: bool,
    pub samplers: usize,
}

#[cfg(test)]
mod tests;
