//! What one element of a buffer is. On the device, complex numbers are pairs of floats and records are bytes.

use std::fmt;
use std::sync::Arc;

use super::data::Record;
use super::expression::Wanted;
use super::fault::{Checked, Locate};
use super::json::{Kind, Node};
use super::number::{Element, Number};
use super::scope::Scope;
use super::words;
use crate::ScalarType;
use crate::engine::Compound;

#[derive(Clone, Debug, PartialEq)]
pub enum ElementType {
    Scalar(ScalarType),
    /// The real part and then the imaginary part, each of this type.
    Complex(ScalarType),
    Record(Arc<Record>),
}

impl ElementType {
    /// The type of the buffer on the device.
    pub fn scalar(&self) -> ScalarType {
        match self {
            Self::Scalar(scalar) | Self::Complex(scalar) => *scalar,
            Self::Record(_) => ScalarType::UChar,
        }
    }

    /// How many of [`Self::scalar`] make one element; never 0.
    pub fn scalars(&self) -> usize {
        match self {
            Self::Scalar(_) => 1,
            Self::Complex(_) => 2,
            Self::Record(record) => record.size,
        }
    }

    pub fn size(&self) -> usize {
        self.scalars() * self.scalar().size()
    }

    pub fn compound(&self) -> Option<Compound> {
        match self {
            Self::Scalar(_) => None,
            Self::Complex(_) => Some(Compound::Complex),
            Self::Record(record) => Some(Compound::Record { size: record.size, fields: record.fields.clone() }),
        }
    }

    /// One element as a person would write it.
    pub fn format(&self, bytes: &[u8]) -> String {
        match self {
            Self::Scalar(scalar) => scalar.format(bytes),
            Self::Complex(scalar) => {
                let (real, imaginary) = bytes.split_at(scalar.size());
                let imaginary = scalar.format(imaginary);
                format!("{}{}{imaginary}j", scalar.format(real), if imaginary.starts_with('-') { "" } else { "+" })
            }
            Self::Record(record) => record.format(bytes),
        }
    }
}

impl From<ScalarType> for ElementType {
    fn from(scalar: ScalarType) -> Self {
        Self::Scalar(scalar)
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::Complex(_) => write!(f, "complex{}", 8 * self.size()),
            Self::Record(_) => f.write_str("record"),
        }
    }
}

impl Scope<'_> {
    /// A buffer's `type`: a name, or `"type(NAME)"` for another buffer's.
    pub fn element_type(self, node: Node) -> Checked<ElementType> {
        let text = self.text(node)?;
        if let Some(name) = text.trim().strip_prefix("type(").and_then(|rest| rest.strip_suffix(')')) {
            return Ok(self.arrays.named("buffer", name.trim()).at(node)?.element.clone());
        }
        self.word(node, "type", words::TYPES)
    }

    /// Bytes that make an element of this type, when repeated as often as need be.
    pub fn pattern(self, node: Node, element: &ElementType) -> Checked<Element> {
        match *element {
            ElementType::Scalar(scalar) => self.element(node, scalar),
            ElementType::Complex(scalar) => {
                let parts: Vec<_> = node.one_or_many().take(3).collect();
                let (mut real, imaginary) = match parts[..] {
                    [real] if node.kind() != Kind::List => {
                        (self.element(real, scalar)?, Element::from_elem(0, scalar.size()))
                    }
                    [real, imaginary] => (self.element(real, scalar)?, self.element(imaginary, scalar)?),
                    _ => return Err(node.expected("a number, or a real and an imaginary part")),
                };
                if real != imaginary {
                    real.extend(imaginary);
                }
                Ok(real)
            }
            ElementType::Record(_) => match self.number(node, Wanted::Integer)? {
                Number::Integer(0) => Ok(Element::from_elem(0, 1)),
                _ => Err(node.mistake("records can be filled only with 0")),
            },
        }
    }
}
