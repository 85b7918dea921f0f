//! The engine's own buffers.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, RangeBounds};
use std::sync::Arc;

use super::element::Element;
use super::heap::{Allocation, Contents, Heap};
use super::view::{Memory, View};
use crate::device::host_zeros;
use crate::engine::session::lock;
use crate::error::{Error, Mistake, Result};
use crate::source::ScalarType;

/// A buffer, or a slice of one, whose element type is known only at run time.
#[derive(Clone)]
pub struct AnyBuffer {
    pub(super) allocation: Arc<Allocation>,
    start: u64,
    bytes: u64,
}

impl AnyBuffer {
    pub(crate) fn new(heap: &Arc<Heap>, scalar: ScalarType, len: usize, contents: Contents) -> Result<Self> {
        let allocation = heap.allocate(scalar, len, contents)?;
        Ok(Self { start: 0, bytes: allocation.bytes, allocation })
    }

    pub(crate) fn temporary(heap: &Arc<Heap>, scalar: ScalarType, len: usize) -> Result<Self> {
        heap.temporary(scalar, len).map(|allocation| Self { start: 0, bytes: allocation.bytes, allocation })
    }

    pub(crate) fn part_of(allocation: Arc<Allocation>, start: u64, bytes: u64) -> Self {
        Self { allocation, start, bytes }
    }

    #[inline]
    pub(crate) fn belongs_to(&self, heap: &Arc<Heap>) -> bool {
        Arc::ptr_eq(&self.allocation.heap, heap)
    }

    /// Its allocation, and its start and length there.
    #[inline]
    pub(crate) fn into_parts(self) -> (Arc<Allocation>, u64, u64) {
        (self.allocation, self.start, self.bytes)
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
    #[inline]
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

    /// Its values as their own type, or as bytes.
    pub(crate) fn read_as<T: Element>(&self) -> Result<Vec<T>> {
        let view = self.view_as::<T>()?;
        let mut values = host_zeros(self.bytes as usize / size_of::<T>())?;
        view.read(&self.allocation.heap, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// Replaces its values with those of their own type, or with bytes.
    pub(crate) fn write_as<T: Element>(&self, values: &[T]) -> Result<()> {
        let view = self.view_as::<T>()?;
        let len = self.bytes as usize / size_of::<T>();
        if values.len() != len {
            return Err(Mistake::WriteLength { given: values.len(), len }.into());
        }
        view.write(&self.allocation.heap, bytemuck::cast_slice(values))
    }

    fn view_as<T: Element>(&self) -> Result<View, Mistake> {
        if T::TYPE != self.scalar_type() && T::TYPE != ScalarType::UChar {
            return Err(Mistake::ElementType { held: self.scalar_type(), wanted: T::TYPE });
        }
        self.clone().into_view().kept()
    }

    /// Names the whole buffer in explanations and in what `verify` reports.
    pub fn set_name(&self, name: &str) {
        *lock(&self.allocation.name) = Some(name.into());
    }

    /// For a new buffer.
    #[cfg(feature = "manifest")]
    pub(crate) fn set_compound(&self, compound: super::Compound) {
        self.allocation.compound.get_or_init(|| compound.into());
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
    fn typed(any: AnyBuffer) -> Self {
        Self { any, element: PhantomData }
    }

    /// Some of its elements, with no copy. Tasks on slices that do not overlap are independent.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.any.slice(range).map(Self::typed)
    }

    /// Its values, after everything that the engine has enqueued so far.
    pub fn read(&self) -> Result<Vec<T>> {
        self.any.read_as()
    }

    /// Replaces all its values, after everything that the engine has enqueued so far.
    pub fn write(&self, values: &[T]) -> Result<()> {
        self.any.write_as(values)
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
            return Err(Mistake::ElementType { held: any.scalar_type(), wanted: T::TYPE }.into());
        }
        Ok(Self::typed(any))
    }
}
