//! The engine's own buffers.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, RangeBounds};
use std::sync::Arc;

use super::heap::Allocation;
use super::{Engine, Memory, View, lock};
use crate::{Error, Result, ScalarType};

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that is an OpenCL scalar. Keep structs in a `Buffer<u8>`, which binds to any pointer.
pub trait Element: bytemuck::Pod + sealed::Sealed {
    /// The OpenCL type.
    const TYPE: ScalarType;
}

macro_rules! elements {
    ($($rust:ty: $scalar:ident),*) => {$(
        impl sealed::Sealed for $rust {}

        impl Element for $rust {
            const TYPE: ScalarType = ScalarType::$scalar;
        }
    )*};
}

elements!(i8: Char, u8: UChar, i16: Short, u16: UShort, i32: Int, u32: UInt, i64: Long, u64: ULong, half::f16: Half, f32: Float, f64: Double);

/// A buffer, or a slice of one, whose element type is known only at run time.
#[derive(Clone)]
pub struct AnyBuffer {
    pub(super) allocation: Arc<Allocation>,
    pub(super) start: u64,
    pub(super) bytes: u64,
}

impl AnyBuffer {
    fn whole(allocation: Arc<Allocation>) -> Self {
        Self { start: 0, bytes: allocation.bytes, allocation }
    }

    #[inline]
    pub(crate) fn into_view(self) -> View {
        View {
            scalar: Some(self.allocation.scalar),
            memory: Memory::Own(self.allocation),
            start: self.start,
            bytes: self.bytes,
        }
    }

    /// The type of its elements.
    pub fn scalar_type(&self) -> ScalarType {
        self.allocation.scalar
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.bytes as usize / self.scalar_type().size()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    /// Some of its elements, with no copy. Tasks on slices that do not overlap are independent.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let View { start, bytes, .. } = self.clone().into_view().slice(range, self.scalar_type().size() as u64)?;
        Ok(Self { start, bytes, ..self.clone() })
    }

    /// Names the whole buffer in explanations and in what `verify` reports.
    pub fn set_name(&self, name: &str) {
        *lock(&self.allocation.name) = Some(name.into());
    }
}

impl fmt::Debug for AnyBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>[{}]", self.scalar_type(), self.len())
    }
}

/// Device memory of the engine's, or a slice of it. Clones and slices share the memory, which lives
/// as long as any of them, or any batch or plan that uses it.
///
/// ```
/// let engine = uberkernel::Engine::new()?;
/// let numbers = engine.buffer::<i32>(5)?;
/// numbers.slice(1..3)?.write(&[7, 8])?;
/// assert_eq!(numbers.read()?, [0, 7, 8, 0, 0]);
/// # Ok::<(), uberkernel::Error>(())
/// ```
#[derive(Clone)]
pub struct Buffer<T> {
    any: AnyBuffer,
    element: PhantomData<T>,
}

impl<T: Element> Buffer<T> {
    fn new(any: AnyBuffer) -> Self {
        Self { any, element: PhantomData }
    }

    /// Some of its elements, with no copy. Tasks on slices that do not overlap are independent.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.any.slice(range).map(Self::new)
    }

    /// Its values, after everything that the engine has enqueued so far.
    pub fn read(&self) -> Result<Vec<T>> {
        let mut values = bytemuck::try_zeroed_vec(self.len())
            .map_err(|()| Error::OutOfMemory(format!("the host has no room for {self:?}")))?;
        self.allocation.session.read(&self.any.clone().into_view(), bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// Replaces all its values, after everything that the engine has enqueued so far.
    pub fn write(&self, values: &[T]) -> Result<()> {
        if values.len() != self.len() {
            return Err(Error::Input(format!(
                "{} values cannot be written to a buffer of {}; write to a slice of it",
                values.len(),
                self.len()
            )));
        }
        self.allocation.session.write(&self.any.clone().into_view(), bytemuck::cast_slice(values))
    }
}

impl<T> Deref for Buffer<T> {
    type Target = AnyBuffer;

    fn deref(&self) -> &AnyBuffer {
        &self.any
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.any.fmt(f)
    }
}

impl<T> From<Buffer<T>> for AnyBuffer {
    fn from(buffer: Buffer<T>) -> Self {
        buffer.any
    }
}

impl<T: Element> TryFrom<AnyBuffer> for Buffer<T> {
    type Error = Error;

    fn try_from(any: AnyBuffer) -> Result<Self> {
        if any.scalar_type() != T::TYPE {
            return Err(Error::Input(format!("the buffer holds {} values, not {}", any.scalar_type(), T::TYPE)));
        }
        Ok(Self::new(any))
    }
}

impl Engine {
    /// A buffer of `len` zeros.
    pub fn buffer<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        self.any_buffer(T::TYPE, len).map(Buffer::new)
    }

    /// A buffer that holds a copy of `values`. To fill many, make them with [`Self::buffer`] and use [`Self::write_many`].
    pub fn buffer_from<T: Element>(&self, values: &[T]) -> Result<Buffer<T>> {
        let buffer = Buffer::new(AnyBuffer::whole(self.session.allocate(T::TYPE, values.len(), false)?));
        buffer.write(values)?;
        Ok(buffer)
    }

    /// A buffer of `len` zeros for [`Self::image_over`]. It shares no arena, so it takes a kernel argument of its own.
    pub fn pixel_buffer(&self, scalar: ScalarType, len: usize) -> Result<AnyBuffer> {
        self.session.allocate_alone(scalar, len).map(AnyBuffer::whole)
    }

    /// A buffer of `len` zeros, of a type that is known only at run time.
    pub fn any_buffer(&self, scalar: ScalarType, len: usize) -> Result<AnyBuffer> {
        self.session.allocate(scalar, len, true).map(AnyBuffer::whole)
    }
}
