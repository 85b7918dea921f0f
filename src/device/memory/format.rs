//! The formats of pixels.

use ocl::ffi;

use crate::source::ScalarType;
use crate::work::Pixel;

/// The channels of a pixel, in the order in which they are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Channels {
    /// `CL_R`.
    R,
    /// `CL_A`.
    A,
    /// `CL_RG`.
    Rg,
    /// `CL_RGBA`, which every device with images has.
    Rgba,
    /// `CL_BGRA`.
    Bgra,
    /// `CL_INTENSITY`.
    Intensity,
    /// `CL_LUMINANCE`.
    Luminance,
}

impl Channels {
    /// How many values a pixel has.
    pub fn count(self) -> usize {
        match self {
            Self::Rg => 2,
            Self::Rgba | Self::Bgra => 4,
            _ => 1,
        }
    }
}

/// How each channel is stored, and what a kernel reads it as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChannelType {
    /// A `uchar`, read as a float from 0 to 1.
    UnormInt8,
    /// A `ushort`, read as a float from 0 to 1.
    UnormInt16,
    /// A `char`, read as a float from -1 to 1.
    SnormInt8,
    /// A `short`, read as a float from -1 to 1.
    SnormInt16,
    /// A `char`.
    Int8,
    /// A `short`.
    Int16,
    /// An `int`.
    Int32,
    /// A `uchar`.
    UInt8,
    /// A `ushort`.
    UInt16,
    /// A `uint`.
    UInt32,
    /// A `half`.
    Half,
    /// A `float`.
    Float,
}

impl ChannelType {
    /// The type in which it is stored.
    pub fn scalar_type(self) -> ScalarType {
        self.table().0
    }

    fn table(self) -> (ScalarType, u32) {
        match self {
            Self::UnormInt8 => (ScalarType::UChar, ffi::CL_UNORM_INT8),
            Self::UnormInt16 => (ScalarType::UShort, ffi::CL_UNORM_INT16),
            Self::SnormInt8 => (ScalarType::Char, ffi::CL_SNORM_INT8),
            Self::SnormInt16 => (ScalarType::Short, ffi::CL_SNORM_INT16),
            Self::Int8 => (ScalarType::Char, ffi::CL_SIGNED_INT8),
            Self::Int16 => (ScalarType::Short, ffi::CL_SIGNED_INT16),
            Self::Int32 => (ScalarType::Int, ffi::CL_SIGNED_INT32),
            Self::UInt8 => (ScalarType::UChar, ffi::CL_UNSIGNED_INT8),
            Self::UInt16 => (ScalarType::UShort, ffi::CL_UNSIGNED_INT16),
            Self::UInt32 => (ScalarType::UInt, ffi::CL_UNSIGNED_INT32),
            Self::Half => (ScalarType::Half, ffi::CL_HALF_FLOAT),
            Self::Float => (ScalarType::Float, ffi::CL_FLOAT),
        }
    }
}

/// The format of an image's pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageFormat {
    channels: Channels,
    channel_type: ChannelType,
}

impl ImageFormat {
    /// Pixels of these channels, each of this type.
    pub const fn new(channels: Channels, channel_type: ChannelType) -> Self {
        Self { channels, channel_type }
    }

    /// The channels of a pixel.
    pub fn channels(self) -> Channels {
        self.channels
    }

    /// The type of each channel.
    pub fn channel_type(self) -> ChannelType {
        self.channel_type
    }

    /// As a `cl_image_format`.
    pub(super) fn words(self) -> [u32; 2] {
        let orders =
            [ffi::CL_R, ffi::CL_A, ffi::CL_RG, ffi::CL_RGBA, ffi::CL_BGRA, ffi::CL_INTENSITY, ffi::CL_LUMINANCE];
        [orders[self.channels as usize], self.channel_type.table().1]
    }

    pub(crate) fn pixel_bytes(self) -> usize {
        self.channels.count() * self.channel_type.scalar_type().size()
    }
}

/// For a `cl_image_format` in which OpenCL says exactly what a read gives of a write. It leaves the rounding of halves and
/// of normalised integers to the device.
pub(super) fn exact_pixel([order, data_type]: [u32; 2]) -> Option<Pixel> {
    use ChannelType::*;
    let channels = match order {
        ffi::CL_R => 1,
        ffi::CL_RG => 2,
        ffi::CL_RGBA | ffi::CL_BGRA => 4,
        _ => return None,
    };
    let mut exact = [Int8, Int16, Int32, UInt8, UInt16, UInt32, Float].into_iter().map(ChannelType::table);
    exact.find(|&(_, word)| word == data_type).map(|(scalar, _)| Pixel { scalar, channels })
}
