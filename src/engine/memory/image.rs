//! The engine's own images.

use std::fmt;
use std::sync::Arc;

use super::buffer::AnyBuffer;
use super::element::Element;
use super::heap::{Contents, Heap, Home};
use super::region::Region;
use super::view::{ImageObject, View};
use crate::device::{Device, ImageFormat, ImageShape, host_zeros};
use crate::engine::session::lock;
use crate::error::{Mistake, Result};
use crate::source::{ImageKind, ScalarType};

/// An image of the engine's. Clones share the pixels.
#[derive(Clone)]
pub struct Image {
    object: Arc<ImageObject>,
    format: ImageFormat,
    heap: Arc<Heap>,
}

impl Image {
    pub(crate) fn zeros(heap: &Arc<Heap>, kind: ImageKind, format: ImageFormat, size: &[usize]) -> Result<Self> {
        let shape = checked_shape(heap.device(), kind, format, size)?;
        let scalar = format.channel_type().scalar_type();
        if kind == ImageKind::Image1dBuffer {
            let pixels = AnyBuffer::new(heap, scalar, shape.bytes() as usize / scalar.size(), Contents::ZerosAlone)?;
            return Self::over(heap, &pixels, format);
        }
        Ok(Self { object: ImageObject::new(heap, shape, None, Some(scalar))?, format, heap: heap.clone() })
    }

    pub(crate) fn temporary(heap: &Arc<Heap>, kind: ImageKind, format: ImageFormat, size: &[usize]) -> Result<Self> {
        if kind == ImageKind::Image1dBuffer {
            return Err(Mistake::UseOfTemporary.into());
        }
        let shape = checked_shape(heap.device(), kind, format, size)?;
        let object = ImageObject::temporary(heap, shape, format.channel_type().scalar_type())?;
        Ok(Self { object, format, heap: heap.clone() })
    }

    pub(crate) fn over(heap: &Arc<Heap>, buffer: &AnyBuffer, format: ImageFormat) -> Result<Self> {
        let view = Region::from(buffer).view_in(heap)?.kept()?;
        let pixel_bytes = format.pixel_bytes() as u64;
        // Some drivers make no image over a sub-buffer, and others crash on sub-buffers that overlap.
        if !view.bytes.is_multiple_of(pixel_bytes) || view.start != 0 || buffer.allocation.home != Home::OwnArena {
            return Err(Mistake::ImageOverBuffer { pixel_bytes }.into());
        }
        let width = (view.bytes / pixel_bytes) as usize;
        let shape = checked_shape(heap.device(), ImageKind::Image1dBuffer, format, &[width])?;
        let object = ImageObject::new(heap, shape, Some(view), Some(format.channel_type().scalar_type()))?;
        Ok(Self { object, format, heap: heap.clone() })
    }

    pub(crate) fn object(&self) -> &Arc<ImageObject> {
        &self.object
    }

    /// Its OpenCL type.
    pub fn kind(&self) -> ImageKind {
        self.object.shape().kind
    }

    /// The format of its pixels.
    pub fn format(&self) -> ImageFormat {
        self.format
    }

    /// Its width, and the height and depth or array length where it has them.
    pub fn size(&self) -> &[usize] {
        &self.object.shape().size[..self.kind().dimensions()]
    }

    /// Names it in explanations and in what `verify` reports.
    pub fn set_name(&self, name: &str) {
        *lock(&self.object.name) = Some(name.into());
    }

    fn view_as<T: Element>(&self) -> Result<View, Mistake> {
        let held = self.format.channel_type().scalar_type();
        if T::TYPE != ScalarType::UChar && held != T::TYPE {
            return Err(Mistake::ChannelType { held, wanted: T::TYPE });
        }
        self.object.view().kept()
    }

    /// Every channel of every pixel, row by row, in the type that stores them or as bytes.
    pub fn read<T: Element>(&self) -> Result<Vec<T>> {
        let view = self.view_as::<T>()?;
        let mut values = host_zeros(view.bytes as usize / size_of::<T>())?;
        view.read(&self.heap, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// Replaces every pixel, from values laid out as [`Self::read`] gives them.
    pub fn write<T: Element>(&self, values: &[T]) -> Result<()> {
        let view = self.view_as::<T>()?;
        let len = view.bytes as usize / size_of::<T>();
        if values.len() != len {
            return Err(Mistake::ImageWriteLength { given: values.len(), len }.into());
        }
        view.write(&self.heap, bytemuck::cast_slice(values))
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.kind().name(), self.size())
    }
}

fn checked_shape(device: &Device, kind: ImageKind, format: ImageFormat, size: &[usize]) -> Result<ImageShape> {
    if !device.info().images {
        return Err(Mistake::NoImages(device.info().name.clone()).into());
    }
    if size.len() != kind.dimensions() {
        return Err(Mistake::ImageDimensions { kind, given: size.len() }.into());
    }
    let shape = ImageShape::new(kind, format, [0, 1, 2].map(|axis| size.get(axis).copied().unwrap_or(1)));
    let most = device.max_image_size(kind)?[..size.len()].to_vec();
    let most_bytes = device.info().max_buffer_bytes;
    if size.iter().zip(&most).any(|(side, &most)| !(1..=most).contains(side)) || shape.bytes() > most_bytes {
        return Err(Mistake::ImageSize { kind, size: size.to_vec(), most, most_bytes }.into());
    }
    Ok(shape)
}
