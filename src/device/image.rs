//! Images and samplers.

use std::ptr::null_mut;

use ocl::ffi;

use super::status::create;
use super::{Device, Mem, SamplerObject};
use crate::{Error, ImageKind, Result, ScalarType};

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

    pub(crate) fn pixel_bytes(self) -> usize {
        self.channels.count() * self.channel_type.scalar_type().size()
    }
}

/// What a sampler reads outside an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Addressing {
    /// Nothing defined: the kernel stays inside.
    None,
    /// The nearest pixel.
    #[default]
    ClampToEdge,
    /// The border colour.
    Clamp,
    /// The image again; needs normalized coordinates.
    Repeat,
    /// The image mirrored; needs normalized coordinates.
    MirroredRepeat,
}

/// What a sampler reads between pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// The nearest pixel.
    #[default]
    Nearest,
    /// A blend of the neighbours.
    Linear,
}

/// The argument for a `sampler_t` parameter. It is a plain value, which belongs to no engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sampler {
    is_normalized: bool,
    addressing: Addressing,
    filter: Filter,
}

impl Sampler {
    /// Coordinates in pixels, clamped to the edge, and the nearest pixel.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether coordinates run from 0 to 1.
    pub fn normalized(self, is_normalized: bool) -> Self {
        Self { is_normalized, ..self }
    }

    /// Sets what is read outside the image.
    pub fn addressing(self, addressing: Addressing) -> Self {
        Self { addressing, ..self }
    }

    /// Sets what is read between pixels.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// A different number under 32 for each sampler.
    pub(crate) fn number(self) -> u32 {
        (self.addressing as u32) << 2 | (self.filter as u32) << 1 | u32::from(self.is_normalized)
    }

    pub(crate) fn is_valid(self) -> bool {
        self.is_normalized || !matches!(self.addressing, Addressing::Repeat | Addressing::MirroredRepeat)
    }
}

/// By [`Addressing`] and by [`ImageKind`].
pub(super) const ADDRESSING: [(Addressing, u32); 5] = [
    (Addressing::None, ffi::CL_ADDRESS_NONE),
    (Addressing::ClampToEdge, ffi::CL_ADDRESS_CLAMP_TO_EDGE),
    (Addressing::Clamp, ffi::CL_ADDRESS_CLAMP),
    (Addressing::Repeat, ffi::CL_ADDRESS_REPEAT),
    (Addressing::MirroredRepeat, ffi::CL_ADDRESS_MIRRORED_REPEAT),
];
pub(super) const OBJECT_TYPES: [u32; 6] = [
    ffi::CL_MEM_OBJECT_IMAGE1D,
    ffi::CL_MEM_OBJECT_IMAGE1D_BUFFER,
    ffi::CL_MEM_OBJECT_IMAGE1D_ARRAY,
    ffi::CL_MEM_OBJECT_IMAGE2D,
    ffi::CL_MEM_OBJECT_IMAGE2D_ARRAY,
    ffi::CL_MEM_OBJECT_IMAGE3D,
];

/// All that it takes to make an image like another, whoever made that.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ImageShape {
    pub kind: ImageKind,
    /// An array's length follows the sides of its images. Unused sides are 1.
    pub size: [usize; 3],
    pub pixel_bytes: usize,
    /// The bytes from row to row of a 2-D image over a buffer; otherwise 0.
    pub(super) row_pitch: usize,
    pub(super) format: [u32; 2],
}

impl ImageShape {
    pub fn new(kind: ImageKind, format: ImageFormat, size: [usize; 3]) -> Self {
        let order =
            [ffi::CL_R, ffi::CL_A, ffi::CL_RG, ffi::CL_RGBA, ffi::CL_BGRA, ffi::CL_INTENSITY, ffi::CL_LUMINANCE]
                [format.channels as usize];
        Self {
            kind,
            size,
            pixel_bytes: format.pixel_bytes(),
            row_pitch: 0,
            format: [order, format.channel_type.table().1],
        }
    }

    pub fn bytes(&self) -> u64 {
        self.size.iter().fold(self.pixel_bytes as u64, |bytes, &side| bytes.saturating_mul(side as u64))
    }
}

impl Device {
    /// The largest size of an image of this kind.
    pub fn max_image_size(&self, kind: ImageKind) -> Result<[usize; 3]> {
        use ffi::*;
        let names: &[u32] = match kind {
            ImageKind::Image1d => &[CL_DEVICE_IMAGE2D_MAX_WIDTH],
            ImageKind::Image1dBuffer => &[CL_DEVICE_IMAGE_MAX_BUFFER_SIZE],
            ImageKind::Image1dArray => &[CL_DEVICE_IMAGE2D_MAX_WIDTH, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE],
            ImageKind::Image2d => &[CL_DEVICE_IMAGE2D_MAX_WIDTH, CL_DEVICE_IMAGE2D_MAX_HEIGHT],
            ImageKind::Image2dArray => {
                &[CL_DEVICE_IMAGE2D_MAX_WIDTH, CL_DEVICE_IMAGE2D_MAX_HEIGHT, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE]
            }
            ImageKind::Image3d => {
                &[CL_DEVICE_IMAGE3D_MAX_WIDTH, CL_DEVICE_IMAGE3D_MAX_HEIGHT, CL_DEVICE_IMAGE3D_MAX_DEPTH]
            }
        };
        let side = |axis: usize| names.get(axis).map_or(Ok(1), |&name| self.id.value(name));
        Ok([side(0)?, side(1)?, side(2)?])
    }

    /// Asked first, because some runtimes abort on a format that they lack.
    fn supports(&self, shape: &ImageShape) -> bool {
        let (mut formats, mut count) = ([[0u32; 2]; 512], 0);
        // SAFETY: a format is two words, and there is room for as many as are stated.
        let status = unsafe {
            ffi::clGetSupportedImageFormats(
                self.context.raw(),
                ffi::CL_MEM_READ_WRITE,
                OBJECT_TYPES[shape.kind as usize],
                512,
                formats.as_mut_ptr().cast(),
                &mut count,
            )
        };
        status != ffi::CL_SUCCESS || formats.contains(&shape.format)
    }

    /// An image whose contents are undefined, or are those of the buffer that it lies over.
    pub fn image(&self, shape: &ImageShape, over: Option<&Mem>) -> Result<Mem> {
        if !self.supports(shape) {
            return Err(Error::Input(format!(
                "the device has no {} of this pixel format; four channels work everywhere",
                shape.kind.name()
            )));
        }
        let format =
            ffi::cl_image_format { image_channel_order: shape.format[0], image_channel_data_type: shape.format[1] };
        let is_array = matches!(shape.kind, ImageKind::Image1dArray | ImageKind::Image2dArray);
        let sides = shape.kind.dimensions() - usize::from(is_array);
        let side = |axis: usize| if axis < sides { shape.size[axis] } else { 0 };
        let description = ffi::cl_image_desc {
            image_type: OBJECT_TYPES[shape.kind as usize],
            image_width: side(0),
            image_height: side(1),
            image_depth: side(2),
            image_array_size: if is_array { shape.size[sides] } else { 0 },
            image_row_pitch: shape.row_pitch,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: over.map_or(null_mut(), Mem::raw),
        };
        // SAFETY: both descriptions outlive the call, no host pointer is passed, and the new object is ours.
        unsafe {
            create("clCreateImage", |status| {
                ffi::clCreateImage(
                    self.context.raw(),
                    ffi::CL_MEM_READ_WRITE,
                    &format,
                    &description,
                    null_mut(),
                    status,
                )
            })
            .map(|raw| Mem::own(raw))
        }
    }

    pub fn sampler(&self, sampler: Sampler) -> Result<SamplerObject> {
        let filter = if sampler.filter == Filter::Linear { ffi::CL_FILTER_LINEAR } else { ffi::CL_FILTER_NEAREST };
        let (is_normalized, addressing) = (sampler.is_normalized.into(), ADDRESSING[sampler.addressing as usize].1);
        // SAFETY: the context is alive, and the new object is ours.
        unsafe {
            create("clCreateSampler", |status| {
                ffi::clCreateSampler(self.context.raw(), is_normalized, addressing, filter, status)
            })
            .map(|raw| SamplerObject::own(raw))
        }
    }
}
