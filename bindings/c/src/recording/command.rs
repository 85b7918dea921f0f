//! Commands as they are recorded. They hold no reference to the program's memory, so it can release that as usual.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use uberkernel::foreign::{ImageTransfer, Pixels};
use uberkernel::{Dims, Sampler};

use crate::Key;
use crate::doors::driver::HeldProgram;
use crate::objects::kernels::Function;
use crate::objects::memory::Place;

/// The host's data, as it was at the call.
pub type Bytes = Arc<[u8]>;

#[derive(Clone)]
pub enum Command {
    Launch(Launch),
    Fill {
        to: Place,
        pattern: Bytes,
    },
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
    /// It only orders other commands, as a plan does anyway.
    Order,
}

impl Command {
    pub fn to_image(from: Origin, to: Place, origin: [usize; 3], region: [usize; 3]) -> Self {
        let pixels = Pixels { to: origin, region, ..Pixels::default() };
        Self::Pixels { transfer: ImageTransfer::FromBuffer, from: Some(from), to, pixels }
    }

    pub fn host_data(&self) -> Option<&Bytes> {
        match self {
            Self::Copy { from: Origin::Host(bytes), .. }
            | Self::CopyRect { from: Origin::Host(bytes), .. }
            | Self::Pixels { from: Some(Origin::Host(bytes)), .. } => Some(bytes),
            _ => None,
        }
    }
}

/// What a copy reads.
#[derive(Clone)]
pub enum Origin {
    Device(Place),
    Host(Bytes),
}

impl From<Place> for Origin {
    fn from(place: Place) -> Self {
        Self::Device(place)
    }
}

impl From<Bytes> for Origin {
    fn from(bytes: Bytes) -> Self {
        Self::Host(bytes)
    }
}

#[derive(Clone)]
pub struct Launch {
    pub function: Arc<Function>,
    pub arguments: Vec<Argument>,
    pub range: Range,
}

/// A number may happen to equal a handle, so the bytes are kept until the parameter's type is known.
#[derive(Clone)]
pub enum Argument {
    /// Local memory of this size, or a null buffer.
    NoValue(usize),
    Bytes(SmallVec<[u8; 16]>),
    Memory(Place, Key),
    Sampler(Sampler, Key),
}

#[derive(Clone, Copy)]
pub struct Range {
    pub global: Dims,
    pub local: Option<Dims>,
    pub offset: Option<Dims>,
}

impl Range {
    /// A list is empty where the call gave none.
    pub fn new(global: &[usize], local: &[usize], offset: &[usize]) -> Self {
        let dims = |sides: &[usize]| match *sides {
            [x] => Some(Dims::from(x)),
            [x, y] => Some([x, y].into()),
            [x, y, z] => Some([x, y, z].into()),
            _ => None,
        };
        // Some drivers take a group size of zeros to mean none.
        let local = dims(local).filter(|_| !local.contains(&0));
        Self { global: dims(global).unwrap_or(0.into()), local, offset: dims(offset) }
    }
}

/// Rows of bytes, in slices.
#[derive(Clone, Copy)]
pub struct Rect {
    /// The bytes of a row, the rows of a slice, and the slices.
    pub region: [usize; 3],
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl Rect {
    /// A pitch of 0 leaves no gap.
    pub fn new(region: [usize; 3], [row_pitch, slice_pitch]: [usize; 2]) -> Self {
        let row_pitch = if row_pitch == 0 { region[0] } else { row_pitch };
        Self { region, row_pitch, slice_pitch: if slice_pitch == 0 { row_pitch * region[1] } else { slice_pitch } }
    }

    pub fn start(self, [byte, row, slice]: [usize; 3]) -> usize {
        byte + row * self.row_pitch + slice * self.slice_pitch
    }

    /// From the start of its first row to the end of its last.
    pub fn bytes(self) -> usize {
        let [bytes, rows, slices] = self.region;
        if self.region.contains(&0) { 0 } else { self.start([bytes, rows - 1, slices - 1]) }
    }

    pub fn row_starts(self) -> impl Iterator<Item = usize> {
        (0..self.region[2]).flat_map(move |slice| (0..self.region[1]).map(move |row| self.start([0, row, slice])))
    }
}

/// Commands in order, with their programs kept alive.
#[derive(Default)]
pub struct Log {
    pub commands: Vec<Command>,
    programs: FxHashMap<Key, HeldProgram>,
}

impl Log {
    /// Call it during the command's own call, when the program holds its kernel.
    pub fn push(&mut self, command: Command) {
        if let Command::Launch(Launch { function, .. }) = &command {
            // SAFETY: a kernel keeps its program alive.
            self.programs.entry(function.program).or_insert_with(|| unsafe { HeldProgram::new(function.program) });
        }
        if !matches!(command, Command::Order) {
            self.commands.push(command);
        }
    }
}
