//! The arguments of tasks, and the memory that they name.

use std::ops::Range;

use super::ids::Id;
use crate::source::{ImageKind, ScalarType};

/// A memory object of the driver's that is part of no other. Launches bind only these.
pub(crate) enum Root {}

/// An image object. Several may lie over one resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Image {
    pub kind: ImageKind,
    /// Unused sides are 1.
    pub size: [u64; 3],
    /// As a `cl_image_format`.
    pub format: [u32; 2],
    /// Set where it is known what a read gives of a pixel that was written.
    pub pixel: Option<Pixel>,
}

/// The first so many channels of red, green, blue and alpha, each a float or an integer of this type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pixel {
    pub scalar: ScalarType,
    pub channels: u8,
}

impl Pixel {
    /// The type in which kernels read and write each channel.
    pub fn lane_type(self) -> ScalarType {
        match self.scalar {
            scalar if scalar.is_float() => ScalarType::Float,
            scalar if scalar.is_unsigned() => ScalarType::UInt,
            _ => ScalarType::Int,
        }
    }
}

/// Memory that shares no byte with any other resource: one buffer or image.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Resource {
    pub root: Id<Root>,
    /// Its start in its root.
    pub base: u64,
    pub bytes: u64,
    pub forbidden: Forbidden,
    /// It has no memory until a schedule gives it some, and its root only stands in.
    pub is_temporary: bool,
    /// Other buffers of the engine's lie beside it.
    pub is_in_arena: bool,
}

bitflags::bitflags! {
    /// What the flags or the alignment of a caller's buffer rule out for our own fills, copies and transfers.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub(crate) struct Forbidden: u8 {
        const KERNEL_READS = 1;
        const KERNEL_WRITES = 2;
        const HOST_READS = 4;
        const HOST_WRITES = 8;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Argument {
    Global(Span),
    Constant(Span),
    Null,
    Local(u32),
    Value(Value),
    /// A scalar that is this element's value when the task's turn comes.
    Fetched(Span),
    Image {
        image: Id<Image>,
        span: Span,
    },
    /// Its value is part of the task's case.
    Sampler,
}

impl Argument {
    /// What it points at, if it is a pointer.
    pub fn buffer(&self) -> Option<Span> {
        match *self {
            Self::Global(span) | Self::Constant(span) => Some(span),
            _ => None,
        }
    }

    pub fn fetched(&self) -> Option<Span> {
        if let Self::Fetched(span) = *self { Some(span) } else { None }
    }

    /// What it points at, or where its pixels or its value are.
    pub fn span(&self) -> Option<Span> {
        match *self {
            Self::Image { span, .. } | Self::Fetched(span) => Some(span),
            _ => self.buffer(),
        }
    }

    /// The part of its span that the task may touch.
    #[inline]
    pub fn touched(&self) -> Option<Span> {
        self.span().map(Span::touched)
    }

    pub fn span_mut(&mut self) -> Option<&mut Span> {
        match self {
            Self::Global(span) | Self::Constant(span) | Self::Image { span, .. } | Self::Fetched(span) => Some(span),
            _ => None,
        }
    }
}

/// Where the work keeps the bytes of a by-value argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Value {
    pub(super) at: u32,
    pub(super) bytes: u32,
}

impl Value {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.at as usize..self.at as usize + self.bytes as usize
    }
}

/// Bytes of a resource, and what a task does to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
// With `margins` first, as Rust would have it, to record an argument stalls the processor.
#[repr(C)]
pub(crate) struct Span {
    pub resource: Id<Resource>,
    pub touch: Touch,
    /// The kernel's source shows the promise of `margins` to be false, so it counts for nothing.
    pub is_refuted: bool,
    /// Nobody promised `margins`: the kernel's indices prove them, for the task's present range and scalars.
    pub is_proven: bool,
    pub start: u64,
    pub bytes: u64,
    /// How many bytes at its start and at its end the task does not touch, as a promise or a proof says.
    pub margins: [u64; 2],
    /// How many bytes of its resource before and after it the kernel's indices reach. `u32::MAX` stands for all.
    pub halo: [u32; 2],
}

impl Span {
    #[inline(always)]
    pub fn new(resource: Id<Resource>, touch: Touch, start: u64, bytes: u64) -> Self {
        Self { resource, touch, start, bytes, margins: [0; 2], halo: [0; 2], is_refuted: false, is_proven: false }
    }

    /// The bytes that the task has promised to stay in, counted from its start. `None` if that is all of them.
    #[inline]
    pub fn promised(self) -> Option<Range<u64>> {
        (self.margins != [0; 2] && !self.is_proven).then(|| self.margins[0]..self.bytes - self.margins[1])
    }

    /// The part that puts its task in order with others. The kernel's pointer is still to the whole.
    #[inline]
    pub fn touched(self) -> Self {
        if self.is_trusted() {
            let [before, after] = self.margins;
            return Self::new(self.resource, self.touch, self.start + before, self.bytes - before - after);
        }
        self.with_halo()
    }

    /// Whether its margins count.
    #[inline]
    pub fn is_trusted(self) -> bool {
        self.margins != [0; 2] && !self.is_refuted
    }

    /// With a halo of all that follows, it ends far past its resource.
    #[inline]
    pub fn with_halo(self) -> Self {
        let [before, after] = self.halo.map(|bytes| if bytes == u32::MAX { u64::MAX / 4 } else { bytes.into() });
        let start = self.start.saturating_sub(before);
        Self::new(self.resource, self.touch, start, self.end() + after - start)
    }

    pub fn end(self) -> u64 {
        self.start + self.bytes
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.resource == other.resource && self.start.max(other.start) < self.end().min(other.end())
    }

    /// Equal for the same bytes, whatever is done to them.
    pub fn key(self) -> (Id<Resource>, u64, u64) {
        (self.resource, self.start, self.bytes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Touch {
    Read,
    /// A write that needs no order among its own kind.
    Shared,
    Write,
}

impl Touch {
    pub fn writes(self) -> bool {
        matches!(self, Self::Shared | Self::Write)
    }

    pub fn conflicts_with(self, other: Self) -> bool {
        self != other || self == Self::Write
    }
}
