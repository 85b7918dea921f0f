//! The buffers and images of a manifest, by name. Both are arrays with a shape, and share one name space.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::element_type::ElementType;
use super::fault::{Checked, Fault, quoted};
use super::limits;
use crate::{AnyBuffer, Image, ImageFormat, ImageKind, ScalarType};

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

pub enum Memory {
    Buffer(AnyBuffer),
    Image(Image),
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
    let bytes = bytes.ok_or_else(|| format!("shape {shape:?} is past the limit of any memory"))?;
    Ok(if shape.contains(&0) { 0 } else { bytes })
}

/// Whether two shapes hold the same values in the same places: they are alike but for axes of 1, or one is flat.
pub fn fits(a: &[usize], b: &[usize]) -> bool {
    let squeeze = |shape: &[usize]| shape.iter().copied().filter(|&extent| extent != 1).collect::<Shape>();
    let (a, b) = (squeeze(a), squeeze(b));
    a.iter().product::<usize>() == b.iter().product::<usize>() && (a.len() != b.len() || a == b)
}

#[derive(Default)]
pub struct Arrays {
    pub list: Vec<Array>,
    /// Empty until all are declared and found to fit; then one for each of `list`.
    pub memory: Vec<Memory>,
    by_name: FxHashMap<Arc<str>, usize>,
}

impl Arrays {
    pub fn add(&mut self, array: Array) -> Checked<()> {
        if self.by_name.contains_key(&array.name) {
            let advice = "under `count` or `each`, put `{i}` or `{name}` in the name";
            return Err(format!("the name `{}` is declared twice; {advice}", array.name).into());
        }
        self.by_name.insert(array.name.clone(), self.list.len());
        self.list.push(array);
        Ok(())
    }

    pub fn truncate(&mut self, len: usize) {
        for array in self.list.drain(len..) {
            self.by_name.remove(&array.name);
        }
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    /// `what` is the word for it in an error.
    pub fn position(&self, what: &str, name: &str) -> Checked<usize> {
        self.find(name).ok_or_else(|| Fault::unknown_buffer(what, name))
    }

    pub fn named(&self, what: &str, name: &str) -> Checked<&Array> {
        Ok(&self.list[self.position(what, name)?])
    }

    pub fn buffer(&self, name: &str) -> Checked<&AnyBuffer> {
        self.declared_buffer(name).map(|(buffer, _)| buffer)
    }

    pub fn declared_buffer(&self, name: &str) -> Checked<(&AnyBuffer, &Array)> {
        let index = self.position("buffer", name)?;
        match &self.memory[index] {
            Memory::Buffer(buffer) => Ok((buffer, &self.list[index])),
            Memory::Image(_) => Err(format!("expected a buffer, but `{name}` is an image").into()),
        }
    }

    pub fn image(&self, name: &str) -> Checked<&Image> {
        match &self.memory[self.position("image", name)?] {
            Memory::Image(image) => Ok(image),
            Memory::Buffer(_) => {
                Err(format!("expected an image, but `{name}` is a buffer; declare it under `images`").into())
            }
        }
    }
}

pub fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-' | '.')
}

/// Checks that a name is safe as the name of a file in the output folder.
pub fn check_name(name: &str) -> Result<(), String> {
    if name.is_empty() || name.starts_with('.') || !name.chars().all(is_name_character) {
        let rule = "names become file names, so they take letters, digits, `_`, `-`, and `.` except first";
        return Err(format!("{} is not a valid name: {rule}", quoted(name)));
    }
    if name.len() > limits::NAME_BYTES {
        return Err(format!("the name {} is longer than the limit of {} bytes", quoted(name), limits::NAME_BYTES));
    }
    Ok(())
}
