//! Enqueued work as plain data.
//!
//! A command names a buffer or an image by a [`Slot`], never by a handle. Whoever runs the commands says which memory
//! each slot stands for, so the same commands serve the program's buffers, copies of them, and temporaries.

mod geometry;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use uberkernel::Sampler;
use uberkernel::foreign::{ImageTransfer, Pixels, Usage};

pub use self::geometry::{Range, Rect};
use crate::objects::kernels::Function;

/// Data from the host.
pub type Bytes = Arc<[u8]>;

/// A whole buffer with its sub-buffers, or an image. Slots are numbered from 0.
pub type Slot = usize;

/// Some bytes of a buffer, or an image, which has none.
#[derive(Clone, Copy, Hash, Serialize, Deserialize)]
pub struct Place {
    pub slot: Slot,
    pub start: usize,
    pub bytes: usize,
}

impl Place {
    pub fn part(self, start: usize, bytes: usize) -> Self {
        Self { start: self.start + start, bytes, ..self }
    }
}

#[derive(Clone)]
pub enum Command {
    Launch(Launch),
    Fill {
        to: Place,
        pattern: Bytes,
    },
    /// A copy on the device, or a write from the host.
    Copy {
        from: Origin,
        to: Place,
    },
    /// Each side starts at its first row, and ends with its last.
    CopyRect {
        from: Origin,
        from_rect: Rect,
        to: Place,
        to_rect: Rect,
    },
    Pixels {
        transfer: ImageTransfer,
        from: Option<Origin>,
        to: Place,
        pixels: Pixels,
    },
}

impl Command {
    pub fn to_image(from: Origin, to: Place, origin: [usize; 3], region: [usize; 3]) -> Self {
        let pixels = Pixels { to: origin, region, ..Pixels::default() };
        Self::Pixels { transfer: ImageTransfer::FromBuffer, from: Some(from), to, pixels }
    }

    /// What it copies from, if it is a copy.
    pub fn origin(&self) -> Option<&Origin> {
        match self {
            Self::Copy { from, .. } | Self::CopyRect { from, .. } => Some(from),
            Self::Pixels { from, .. } => from.as_ref(),
            Self::Launch(_) | Self::Fill { .. } => None,
        }
    }

    pub fn origin_mut(&mut self) -> Option<&mut Origin> {
        match self {
            Self::Copy { from, .. } | Self::CopyRect { from, .. } => Some(from),
            Self::Pixels { from, .. } => from.as_mut(),
            Self::Launch(_) | Self::Fill { .. } => None,
        }
    }

    pub fn launch(&self) -> Option<&Launch> {
        if let Self::Launch(launch) = self { Some(launch) } else { None }
    }

    pub fn launch_mut(&mut self) -> Option<&mut Launch> {
        if let Self::Launch(launch) = self { Some(launch) } else { None }
    }

    /// All that it names.
    pub fn places_mut(&mut self) -> SmallVec<[&mut Place; 8]> {
        match self {
            Self::Launch(launch) => {
                let arguments = launch.arguments.iter_mut();
                arguments.filter_map(|it| if let Argument::Memory(place) = it { Some(place) } else { None }).collect()
            }
            Self::Copy { from: Origin::Device(from), to }
            | Self::CopyRect { from: Origin::Device(from), to, .. }
            | Self::Pixels { from: Some(Origin::Device(from)), to, .. } => [from, to].into_iter().collect(),
            Self::Fill { to, .. } | Self::Copy { to, .. } | Self::CopyRect { to, .. } | Self::Pixels { to, .. } => {
                [to].into_iter().collect()
            }
        }
    }

    /// Each slot that it names, and what it does there.
    pub fn usages(&self) -> Vec<(Slot, Usage)> {
        match self {
            Self::Launch(Launch { function, arguments, .. }) => {
                let usage = |(position, argument): (usize, &Argument)| match argument {
                    Argument::Memory(place) => Some((place.slot, function.usage(position))),
                    _ => None,
                };
                arguments.iter().enumerate().filter_map(usage).collect()
            }
            Self::Fill { to, .. } | Self::Copy { to, .. } | Self::CopyRect { to, .. } | Self::Pixels { to, .. } => {
                let from = self.origin().and_then(Origin::place).map(|from| (from.slot, Usage::Reads));
                from.into_iter().chain([(to.slot, Usage::Writes)]).collect()
            }
        }
    }
}

/// What a copy reads.
#[derive(Clone, Hash)]
pub enum Origin {
    Device(Place),
    Host(Bytes),
}

impl Origin {
    pub fn place(&self) -> Option<Place> {
        if let Self::Device(place) = self { Some(*place) } else { None }
    }
}

#[derive(Clone)]
pub struct Launch {
    pub function: Arc<Function>,
    pub arguments: Vec<Argument>,
    pub range: Range,
}

#[derive(Clone)]
pub enum Argument {
    /// Local memory of this size, or a null buffer.
    NoValue(usize),
    Bytes(SmallVec<[u8; 16]>),
    Memory(Place),
    Sampler(Sampler),
}

/// What a list of commands does with one slot.
#[derive(Clone, Copy, Default)]
pub struct Life {
    /// By the first command that names it.
    pub first: Option<Usage>,
    /// By the last.
    pub last: Option<Usage>,
    pub is_written: bool,
}

/// By slot. It parses the source of each kernel, so ask only when the answer matters.
pub fn lives(commands: &[Command], slots: usize) -> Vec<Life> {
    let mut lives = vec![Life::default(); slots];
    for usages in commands.iter().map(Command::usages) {
        for &(slot, usage) in &usages {
            // A kernel may take one buffer twice.
            let is_mixed = usages.iter().any(|&other| other.0 == slot && other.1 != usage);
            let (life, usage) = (&mut lives[slot], if is_mixed { Usage::Updates } else { usage });
            life.first.get_or_insert(usage);
            life.last = Some(usage);
            life.is_written |= usage != Usage::Reads;
        }
    }
    lives
}
