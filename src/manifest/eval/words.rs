//! The fixed words of a manifest: types, image formats, sampler modes.

use crate::ScalarType::*;
use crate::manifest::formats::ElementType::{self, Complex, Scalar};
use crate::{Access, Addressing, ChannelType, Channels, Filter, ImageKind};

pub type Words<T> = &'static [(&'static str, T)];

pub const TYPES: Words<ElementType> = &[
    ("char", Scalar(Char)),
    ("uchar", Scalar(UChar)),
    ("short", Scalar(Short)),
    ("ushort", Scalar(UShort)),
    ("int", Scalar(Int)),
    ("uint", Scalar(UInt)),
    ("long", Scalar(Long)),
    ("ulong", Scalar(ULong)),
    ("half", Scalar(Half)),
    ("float", Scalar(Float)),
    ("double", Scalar(Double)),
    ("int8", Scalar(Char)),
    ("uint8", Scalar(UChar)),
    ("int16", Scalar(Short)),
    ("uint16", Scalar(UShort)),
    ("int32", Scalar(Int)),
    ("uint32", Scalar(UInt)),
    ("int64", Scalar(Long)),
    ("uint64", Scalar(ULong)),
    ("float16", Scalar(Half)),
    ("float32", Scalar(Float)),
    ("float64", Scalar(Double)),
    ("complex64", Complex(Float)),
    ("complex128", Complex(Double)),
];

/// The values in one pixel of a PNG.
pub const PIXELS: Words<usize> =
    &[("grey", 1), ("gray", 1), ("grey_alpha", 2), ("gray_alpha", 2), ("rgb", 3), ("rgba", 4)];

pub const IMAGE_KINDS: Words<ImageKind> = &[
    ("image1d_t", ImageKind::Image1d),
    ("image1d_buffer_t", ImageKind::Image1dBuffer),
    ("image1d_array_t", ImageKind::Image1dArray),
    ("image2d_t", ImageKind::Image2d),
    ("image2d_array_t", ImageKind::Image2dArray),
    ("image3d_t", ImageKind::Image3d),
];

pub const CHANNELS: Words<Channels> = &[
    ("r", Channels::R),
    ("a", Channels::A),
    ("rg", Channels::Rg),
    ("rgba", Channels::Rgba),
    ("bgra", Channels::Bgra),
    ("intensity", Channels::Intensity),
    ("luminance", Channels::Luminance),
];

pub const CHANNEL_TYPES: Words<ChannelType> = &[
    ("unorm_int8", ChannelType::UnormInt8),
    ("unorm_int16", ChannelType::UnormInt16),
    ("snorm_int8", ChannelType::SnormInt8),
    ("snorm_int16", ChannelType::SnormInt16),
    ("char", ChannelType::Int8),
    ("uchar", ChannelType::UInt8),
    ("short", ChannelType::Int16),
    ("ushort", ChannelType::UInt16),
    ("int", ChannelType::Int32),
    ("uint", ChannelType::UInt32),
    ("half", ChannelType::Half),
    ("float", ChannelType::Float),
    ("int8", ChannelType::Int8),
    ("uint8", ChannelType::UInt8),
    ("int16", ChannelType::Int16),
    ("uint16", ChannelType::UInt16),
    ("int32", ChannelType::Int32),
    ("uint32", ChannelType::UInt32),
    ("float16", ChannelType::Half),
    ("float32", ChannelType::Float),
];

pub const ADDRESSING: Words<Addressing> = &[
    ("none", Addressing::None),
    ("clamp_to_edge", Addressing::ClampToEdge),
    ("clamp", Addressing::Clamp),
    ("repeat", Addressing::Repeat),
    ("mirrored_repeat", Addressing::MirroredRepeat),
];

pub const FILTERS: Words<Filter> = &[("nearest", Filter::Nearest), ("linear", Filter::Linear)];

pub const ACCESS: Words<Access> = &[("read", Access::Read), ("shared", Access::Shared)];
