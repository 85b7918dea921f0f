//! All that an uber-kernel's text depends on, apart from its cases and the device.

use std::sync::Arc;

use crate::source::ImageType;
use crate::work::{CompiledLoop, Profile};

/// The smallest class of buffer slots, which the engine's arenas rarely outgrow.
pub(crate) const FEW_SLOTS: u32 = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Variant {
    pub mode: Mode,
    pub buffer_slots: u32,
    /// Sorted by type. A type that is missing has no slots.
    pub image_slots: Vec<(ImageType, u32)>,
    /// The table is an argument, not a buffer.
    pub is_inline: bool,
    /// A work-item may go on from one record to the next.
    pub has_chains: bool,
    /// Each group of a grid copies the grid's part of the table to local memory.
    pub copies_grids: bool,
    /// It is set for [`Mode::Compiled`].
    pub compiled: Option<Arc<CompiledLoop>>,
}

impl Variant {
    pub fn slots_of(&self, ty: ImageType) -> u32 {
        self.image_slots.iter().find(|(other, _)| *other == ty).map_or(0, |(_, slots)| *slots)
    }
}

/// How the tasks of one launch may depend on each other. Each mode has an entry template.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mode {
    /// Not at all.
    #[default]
    Plain,
    /// As steps that one group walks.
    Pipelines,
    /// As that, or through counters.
    Links,
    /// As supersteps of grids, under conditions and in loops.
    Grids,
    /// As the steps of one sequence, for which it has code of its own.
    Compiled,
}

impl Mode {
    /// Whether a program of this mode can run launches of the other.
    pub fn covers(self, other: Self) -> bool {
        self == other || (self, other) == (Self::Pipelines, Self::Plain)
    }

    /// Whether its programs take the buffer of counters, and wait on them where links are on.
    pub fn has_counters(self) -> bool {
        matches!(self, Self::Links | Self::Grids | Self::Compiled)
    }

    pub(super) fn template(self) -> &'static str {
        match self {
            Self::Plain => "entry/plain",
            Self::Pipelines => "entry/pipelines",
            Self::Links => "entry/links",
            Self::Grids => "entry/grids",
            Self::Compiled => "entry/compiled",
        }
    }
}

/// How many words a table passed by value has.
pub(crate) fn inline_words(profile: &Profile) -> usize {
    (profile.parameter_bytes as usize / 4 * 3).min(2048) / 4
}
