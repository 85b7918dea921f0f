//! The engine's own images, and the caller's.

use std::fmt;
use std::sync::{Arc, Mutex};

use ocl::OclPrm;

use super::{AnyBuffer, Element, Engine, Memory, Session, View, lock};
use crate::device::{ImageShape, Mem, import_image};
use crate::{Error, ImageFormat, ImageKind, Result, ScalarType};

pub(crate) struct ImageObject {
    pub mem: Mem,
    pub shape: ImageShape,
    pub context: usize,
    /// The session that made it; `None` for the caller's.
    session: Option<usize>,
    /// The buffer that holds its pixels, through which its dependencies are then found.
    pub over: Option<View>,
    pub scalar: Option<ScalarType>,
    pub name: Mutex<Option<String>>,
    /// Not every driver keeps the sub-buffer under an image alive.
    _buffer: Option<Mem>,
}

impl ImageObject {
    /// Its contents are undefined, or are those of the buffer.
    pub fn new(
        session: &Session,
        shape: ImageShape,
        over: Option<View>,
        scalar: Option<ScalarType>,
    ) -> Result<Arc<Self>> {
        // Some drivers make no image over a sub-buffer, so one is used only where it must be.
        let buffer = over
            .as_ref()
            .map(|view| match view.address() {
                0 => Ok(view.memory.root().clone()),
                start => view.memory.root().sub_buffer(start, view.bytes),
            })
            .transpose()?;
        let mem = session.device.image(&shape, buffer.as_ref())?;
        Ok(Arc::new(Self {
            mem,
            shape,
            context: session.device.context_key(),
            session: Some(std::ptr::from_ref(session) as usize),
            over,
            scalar,
            name: Mutex::default(),
            _buffer: buffer,
        }))
    }

    pub(super) fn import<T: OclPrm>(image: &ocl::Image<T>) -> Result<Arc<Self>> {
        let found = import_image(image)?;
        let over = found.buffer.map(|(imported, start, bytes)| View {
            memory: Memory::Caller(imported),
            start,
            bytes,
            scalar: None,
        });
        Ok(Arc::new(Self {
            mem: found.mem,
            shape: found.shape,
            context: found.context,
            session: None,
            over,
            scalar: None,
            name: Mutex::default(),
            _buffer: None,
        }))
    }

    pub(super) fn belongs_to(&self, session: &Session) -> bool {
        self.context == session.device.context_key()
            && self.session.is_none_or(|own| own == std::ptr::from_ref(session) as usize)
    }

    /// The memory that a task touches through it.
    pub fn view(self: &Arc<Self>) -> View {
        self.over.clone().unwrap_or_else(|| View::whole(Memory::Image(self.clone()), self.scalar))
    }
}

/// An image of the engine's. Clones share the pixels.
#[derive(Clone)]
pub struct Image {
    pub(super) object: Arc<ImageObject>,
    format: ImageFormat,
    session: Arc<Session>,
}

impl Image {
    /// Its OpenCL type.
    pub fn kind(&self) -> ImageKind {
        self.object.shape.kind
    }

    /// The format of its pixels.
    pub fn format(&self) -> ImageFormat {
        self.format
    }

    /// Its width, and the height and depth or array length where it has them.
    pub fn size(&self) -> &[usize] {
        &self.object.shape.size[..self.kind().dimensions()]
    }

    /// Names it in explanations and in what `verify` reports.
    pub fn set_name(&self, name: &str) {
        *lock(&self.object.name) = Some(name.into());
    }

    fn view_as<T: Element>(&self) -> Result<View> {
        let view = View { bytes: self.object.shape.bytes(), scalar: self.object.scalar, ..self.object.view() };
        if T::TYPE != ScalarType::UChar && view.scalar != Some(T::TYPE) {
            return Err(Error::Input(format!(
                "the image's channels are stored as {}, not {}",
                self.format.channel_type().scalar_type(),
                T::TYPE
            )));
        }
        Ok(view)
    }

    /// Every channel of every pixel, row by row, in the type that stores them or as bytes.
    pub fn read<T: Element>(&self) -> Result<Vec<T>> {
        let view = self.view_as::<T>()?;
        let mut values = vec![T::zeroed(); view.bytes as usize / size_of::<T>()];
        self.session.read(&view, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// Replaces every pixel, from values laid out as [`Self::read`] gives them.
    pub fn write<T: Element>(&self, values: &[T]) -> Result<()> {
        let view = self.view_as::<T>()?;
        if size_of_val(values) as u64 != view.bytes {
            return Err(Error::Input(format!(
                "{} values cannot be written to an image that holds {}",
                values.len(),
                view.bytes as usize / size_of::<T>()
            )));
        }
        self.session.write(&view, bytemuck::cast_slice(values))
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.kind().name(), self.size())
    }
}

impl Engine {
    /// An image of zeros. `size` is the width, then the height and the depth where the kind has
    /// them; an array's length comes last.
    pub fn image(&self, kind: ImageKind, format: ImageFormat, size: &[usize]) -> Result<Image> {
        let shape = self.image_shape(kind, format, size)?;
        let scalar = format.channel_type().scalar_type();
        if kind == ImageKind::Image1dBuffer {
            return self.image_over(&self.pixel_buffer(scalar, shape.bytes() as usize / scalar.size())?, format);
        }
        let image = Image {
            object: ImageObject::new(&self.session, shape, None, Some(scalar))?,
            format,
            session: self.session.clone(),
        };
        image.write(&vec![0u8; shape.bytes() as usize])?;
        Ok(image)
    }

    /// An `image1d_buffer_t` whose pixels are the buffer's bytes. Tasks on either are ordered against each other.
    ///
    /// Make the buffer with [`Self::pixel_buffer`].
    pub fn image_over(&self, buffer: &AnyBuffer, format: ImageFormat) -> Result<Image> {
        let view = self.session.adopt(buffer.into()).map_err(Error::Input)?;
        let pixel = format.pixel_bytes() as u64;
        // PoCL makes no image over a sub-buffer, and NVIDIA's sub-buffers must not overlap.
        if !view.bytes.is_multiple_of(pixel) || view.start != 0 || !buffer.allocation.is_alone {
            return Err(Error::Input(format!(
                "an image must lie over the start of a `pixel_buffer`, and over whole pixels of {pixel} bytes"
            )));
        }
        let shape = self.image_shape(ImageKind::Image1dBuffer, format, &[(view.bytes / pixel) as usize])?;
        let object = ImageObject::new(&self.session, shape, Some(view), Some(format.channel_type().scalar_type()))?;
        Ok(Image { object, format, session: self.session.clone() })
    }

    fn image_shape(&self, kind: ImageKind, format: ImageFormat, size: &[usize]) -> Result<ImageShape> {
        let (device, name, count) = (&self.session.device, kind.name(), kind.dimensions());
        if !device.info.images {
            return Err(Error::Input(format!("{} does not support images", device.info.name)));
        }
        if size.len() != count {
            return Err(Error::Input(format!("the size of an {name} has {count} numbers, not {}", size.len())));
        }
        let (shape, most) = (
            ImageShape::new(kind, format, [0, 1, 2].map(|axis| size.get(axis).copied().unwrap_or(1))),
            device.max_image_size(kind)?,
        );
        if size.iter().zip(most).any(|(side, most)| !(1..=most).contains(side))
            || shape.bytes() > device.info.max_buffer_bytes
        {
            let limit = device.info.max_buffer_bytes;
            return Err(Error::Input(format!(
                "an {name} cannot be {size:?}: the device allows sides from 1 to {:?}, and {limit} bytes",
                &most[..count]
            )));
        }
        Ok(shape)
    }
}
