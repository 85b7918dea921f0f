//! The buffers and images of a manifest, by name. Both are arrays with a shape, and share one name space.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::manifest::formats::Array;
use crate::manifest::syntax::{Checked, Fault, limits, quoted};
use crate::{AnyBuffer, Image};

pub enum Memory {
    Buffer(AnyBuffer),
    Image(Image),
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
        let rule = "names become file names, so they may have only letters, digits, `_`, `-` and `.`, \
                    and may not start with `.`";
        return Err(format!("{} is not a valid name: {rule}", quoted(name)));
    }
    if name.len() > limits::NAME_BYTES {
        return Err(format!("the name {} is longer than the limit of {} bytes", quoted(name), limits::NAME_BYTES));
    }
    Ok(())
}
