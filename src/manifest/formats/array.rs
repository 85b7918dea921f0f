//! The type and shape of a buffer or an image.

use std::sync::Arc;

use smallvec::SmallVec;

use super::element_type::ElementType;
use crate::{ImageFormat, ImageKind, ScalarType};

/// In NumPy's order: the last axis varies fastest.
pub type Shape = SmallVec<[usize; 3]>;

pub struct Array {
    pub name: Arc<str>,
    pub element: ElementType,
    /// Its product in bytes fits a `usize`.
    pub shape: Shape,
    pub role: Role,
    pub is_temporary: bool,
}

pub enum Role {
    Buffer { from_png: bool },
    Image(Box<ImageLayout>),
}

pub struct ImageLayout {
    pub kind: ImageKind,
    pub format: ImageFormat,
    /// In OpenCL's order: the width first.
    pub size: Shape,
    /// The buffer that an `image1d_buffer_t` is a view of.
    pub over: Option<Arc<str>>,
}

impl Array {
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Its type on the device.
    pub fn scalar(&self) -> ScalarType {
        self.element.scalar()
    }

    pub fn bytes(&self) -> usize {
        self.len() * self.element.size()
    }

    pub fn image(&self) -> Option<&ImageLayout> {
        match &self.role {
            Role::Image(layout) => Some(layout),
            Role::Buffer { .. } => None,
        }
    }

    /// The width first, for what has one.
    pub fn picture_size(&self) -> Option<Shape> {
        match (&self.role, &self.shape[..]) {
            (Role::Image(layout), _) => Some(layout.size.clone()),
            (Role::Buffer { from_png: true }, &[height, width, ..]) => Some(Shape::from_slice(&[width, height])),
            _ => None,
        }
    }

    /// As errors name it.
    pub fn subject(&self) -> String {
        format!("{} `{}`", if self.image().is_some() { "image" } else { "buffer" }, self.name)
    }
}

/// The bytes in an array, if they can be counted. An axis of 0 does not excuse the others.
pub fn checked_bytes(element_bytes: usize, shape: &[usize]) -> Result<usize, String> {
    let bytes = shape.iter().try_fold(element_bytes, |bytes, &extent| bytes.checked_mul(extent.max(1)));
    let bytes = bytes.ok_or_else(|| format!("shape {shape:?} is above the limit of any memory"))?;
    Ok(if shape.contains(&0) { 0 } else { bytes })
}

/// Whether two shapes hold the same values in the same places: they are alike but for axes of 1, or one is flat.
pub fn fits(a: &[usize], b: &[usize]) -> bool {
    let squeeze = |shape: &[usize]| shape.iter().copied().filter(|&extent| extent != 1).collect::<Shape>();
    let (a, b) = (squeeze(a), squeeze(b));
    a.iter().product::<usize>() == b.iter().product::<usize>() && (a.len() != b.len() || a == b)
}
