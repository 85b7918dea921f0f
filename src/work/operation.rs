//! What a task does. Each operation also has a kernel, by which it is stitched or, failing that, named.

use super::range::NdRange;
use crate::source::ScalarType;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Operation {
    #[default]
    Kernel,
    /// Its arguments are its target and its value.
    Fill(Elements),
    /// Its arguments are its source and its target.
    Copy(Elements),
    /// A copy from bytes of the host's, which the engine keeps on the device so that the task can be stitched.
    Write(Elements),
    /// Its arguments are its source, and the address in the host's memory of its target. Only the driver can do it.
    Read,
    /// Its arguments are the source, unless it is a fill, then the target, then the pixels. Only the driver can do it.
    Image(ImageTransfer),
}

/// What each work-item of a fill or a copy handles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Elements {
    pub width: u8,
    /// The type of the values, where that is known.
    pub element: Option<ScalarType>,
}

/// One of the driver's commands on images.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageTransfer {
    /// `clEnqueueFillImage`.
    Fill,
    /// `clEnqueueCopyImage`.
    Copy,
    /// `clEnqueueCopyBufferToImage`.
    FromBuffer,
    /// `clEnqueueCopyImageToBuffer`.
    ToBuffer,
}

impl Operation {
    /// `None` unless one of the engine's own kernels can do it.
    #[inline]
    pub fn elements(self) -> Option<Elements> {
        match self {
            Self::Fill(elements) | Self::Copy(elements) | Self::Write(elements) => Some(elements),
            _ => None,
        }
    }

    #[inline]
    pub fn is_left_to_driver(self) -> bool {
        matches!(self, Self::Read | Self::Image(_))
    }
}

impl Elements {
    /// The start and the length of the bytes that a range covers.
    pub fn extent(self, range: &NdRange) -> (u64, u64) {
        let width = u64::from(self.width);
        (range.offset[0].saturating_mul(width), range.global[0].saturating_mul(width))
    }
}
