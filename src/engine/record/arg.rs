//! The arguments of tasks.

use std::fmt;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use ocl::OclPrm;
use smallvec::SmallVec;

use crate::device::{Sampler, import_image, import_sampler};
use crate::engine::memory::{AnyBuffer, Buffer, Element, Image, ImageObject, Region, ocl_type};
use crate::error::{Given, Mistake};
use crate::source::ScalarType;

/// A promise about what a task does to a buffer or an image, for what the analysis cannot prove.
/// Results are wrong if it does not hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// The task does not write to it.
    Read,
    /// Tasks so marked need no order among themselves: they touch different elements, or only add
    /// atomically. They stay ordered against all other tasks.
    Shared,
}

#[derive(Clone)]
pub(super) enum Value {
    /// The two commonest kinds have forms of their own, which are cheap to move.
    Own(AnyBuffer),
    Scalar(ScalarType, u64),
    Buffer(Region),
    /// With the index of an element.
    Fetched(Region, usize),
    Null,
    Local(usize),
    /// With its scalar type and lanes, unless it was given as bytes.
    Plain(Option<(ScalarType, u8)>, SmallVec<[u8; 32]>),
    OclStruct,
    Image(Result<Arc<ImageObject>, Box<Mistake>>),
    Sampler(Result<Sampler, Box<Mistake>>),
}

impl Value {
    /// The same in the form that every value of its kind has.
    pub fn into_general(self) -> Self {
        match self {
            Self::Own(buffer) => Self::Buffer(buffer.into()),
            Self::Scalar(scalar, bits) => Self::Plain(Some((scalar, 1)), bits.to_ne_bytes()[..scalar.size()].into()),
            other => other,
        }
    }

    pub fn given(&self) -> Given {
        match self {
            Self::Own(_) | Self::Buffer(_) => Given::Buffer,
            Self::Fetched(..) => Given::Element,
            Self::Null => Given::Null,
            Self::Local(_) => Given::Local,
            Self::Scalar(scalar, _) | Self::Plain(Some((scalar, 1)), _) => Given::Scalar(*scalar),
            Self::Plain(Some((scalar, lanes)), _) => Given::Vector(*scalar, *lanes),
            Self::Plain(None, bytes) => Given::Bytes(bytes.len()),
            Self::Image(image) => Given::Image(image.as_ref().ok().map(|image| image.shape().kind)),
            Self::OclStruct => Given::OclStruct,
            Self::Sampler(_) => Given::Sampler,
        }
    }
}

/// One argument of a task. Most are made by passing a value to [`Task::arg`](crate::Task::arg):
///
/// | parameter | value |
/// |---|---|
/// | `global` or `constant` pointer | a [`Buffer`], a slice of one, an `&ocl::Buffer`, a [`Region`], [`Arg::null`] |
/// | `local` pointer | [`Arg::local`] |
/// | integer | any integer whose value fits |
/// | `half`, `float`, `double` | exactly `f16`, `f32`, `f64` |
/// | any scalar, from the device | [`Arg::element_of`] |
/// | vector | an array such as `[f32; 4]`, or [`Arg::ocl`] |
/// | anything by value, structs too | [`Arg::bytes`] |
/// | image, sampler | an `&`[`Image`], an `&ocl::Image`, a [`Sampler`], an `&ocl::Sampler` |
#[derive(Clone)]
pub struct Arg {
    pub(super) value: Value,
    pub(super) access: Option<Access>,
    /// It is rare, and every byte of an argument costs time in recording.
    pub(super) touches: Option<Box<(Bound<usize>, Bound<usize>)>>,
}

impl Arg {
    #[inline]
    pub(super) fn new(value: Value) -> Self {
        Self { value, access: None, touches: None }
    }

    #[inline]
    pub(super) fn scalar(scalar: ScalarType, bytes: &[u8]) -> Self {
        let mut bits = [0; 8];
        bits[..bytes.len()].copy_from_slice(bytes);
        Self::new(Value::Scalar(scalar, u64::from_ne_bytes(bits)))
    }

    pub(crate) fn image(image: Arc<ImageObject>) -> Self {
        Self::new(Value::Image(Ok(image)))
    }

    /// A scalar: the value that this element of a buffer or slice has when the task's turn comes.
    /// The buffer must have the parameter's type, or its other signedness.
    pub fn element_of(buffer: impl Into<Region>, index: usize) -> Self {
        Self::new(Value::Fetched(buffer.into(), index))
    }

    /// A null pointer.
    pub fn null() -> Self {
        Self::new(Value::Null)
    }

    /// This many bytes of local memory for each group.
    pub fn local(bytes: usize) -> Self {
        Self::new(Value::Local(bytes))
    }

    /// Any by-value parameter of this size, as the device lays it out.
    pub fn bytes(bytes: &[u8]) -> Self {
        Self::new(Value::Plain(None, bytes.into()))
    }

    /// One of `ocl`'s scalars or vectors, such as `ocl::prm::Float4`.
    ///
    /// A struct may have padding, which cannot be read soundly, so its task is refused: pass it with [`Self::bytes`].
    pub fn ocl<T: OclPrm>(value: T) -> Self {
        let Some(ty) = ocl_type::<T>() else { return Self::new(Value::OclStruct) };
        // SAFETY: the types that `ocl_type` knows are arrays of numbers, with no padding.
        Self::new(Value::Plain(
            Some(ty),
            unsafe { std::slice::from_raw_parts((&raw const value).cast::<u8>(), size_of::<T>()) }.into(),
        ))
    }

    /// Overrides the analysis of what the task does to this buffer or image.
    #[must_use]
    pub fn access(self, access: Access) -> Self {
        Self { access: Some(access), ..self }
    }

    /// Promises that the task reads and writes only these elements of the buffer or slice, counted as for a slice of it.
    /// The kernel still gets a pointer to the start, so this suits one that adds an offset of its own.
    ///
    /// Results are wrong if it does not hold. Where the source proves that, the promise is ignored with a warning.
    ///
    /// ```
    /// # use uberkernel::{Arg, Batch, Engine, Source};
    /// # let engine = Engine::new()?;
    /// let code = "kernel void mark(global int *pool, int offset) { pool[offset + get_global_id(0)] = offset; }";
    /// let mark = engine.register(Source::code(code))?.kernel("mark")?;
    /// let pool = engine.buffer::<i32>(64)?;
    /// let mut batch = Batch::new();
    /// for offset in [0, 32] {
    ///     batch.push(mark.task(32).arg(Arg::from(&pool).touches(offset..offset + 32)).arg(offset))?;
    /// }
    /// assert!(engine.plan(&batch)?.explain().limits.is_empty());
    /// # Ok::<(), uberkernel::Error>(())
    /// ```
    #[must_use]
    pub fn touches(self, elements: impl RangeBounds<usize>) -> Self {
        Self { touches: Some(Box::new((elements.start_bound().cloned(), elements.end_bound().cloned()))), ..self }
    }
}

impl fmt::Debug for Arg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.value.given())
    }
}

impl<T: Element> From<T> for Arg {
    #[inline]
    fn from(value: T) -> Self {
        Self::scalar(T::TYPE, bytemuck::bytes_of(&value))
    }
}

impl From<usize> for Arg {
    fn from(value: usize) -> Self {
        (value as u64).into()
    }
}

impl<T: Element, const LANES: usize> From<[T; LANES]> for Arg {
    fn from(lanes: [T; LANES]) -> Self {
        let mut bytes = SmallVec::from_slice(bytemuck::cast_slice(&lanes));
        bytes.resize(size_of::<T>() * LANES.next_power_of_two(), 0);
        Self::new(Value::Plain(Some((T::TYPE, u8::try_from(LANES).unwrap_or(u8::MAX))), bytes))
    }
}

macro_rules! from_buffers {
    ($([$($generics:tt)*] $name:ident: $ty:ty => $value:expr),*) => {$(
        impl<$($generics)*> From<$ty> for Arg {
            #[inline]
            fn from($name: $ty) -> Self {
                Self::new($value)
            }
        }
    )*};
}

from_buffers! {
    [] buffer: AnyBuffer => Value::Own(buffer),
    [] buffer: &AnyBuffer => Value::Own(buffer.clone()),
    [T: Element] buffer: Buffer<T> => Value::Own(buffer.into()),
    [T: Element] buffer: &Buffer<T> => Value::Own(AnyBuffer::clone(buffer)),
    [] region: Region => Value::Buffer(region),
    [T: OclPrm] buffer: &ocl::Buffer<T> => Value::Buffer(buffer.into())
}

impl From<&Image> for Arg {
    fn from(image: &Image) -> Self {
        Self::image(image.object().clone())
    }
}

impl<T: OclPrm> From<&ocl::Image<T>> for Arg {
    fn from(image: &ocl::Image<T>) -> Self {
        let image = import_image(image).map(ImageObject::imported);
        Self::new(Value::Image(image.map_err(|error| Box::new(Mistake::not_imported(error)))))
    }
}

impl From<Sampler> for Arg {
    fn from(sampler: Sampler) -> Self {
        Self::new(Value::Sampler(Ok(sampler)))
    }
}

impl From<&ocl::Sampler> for Arg {
    fn from(sampler: &ocl::Sampler) -> Self {
        Self::new(Value::Sampler(import_sampler(sampler).map_err(|error| Box::new(Mistake::not_imported(error)))))
    }
}
