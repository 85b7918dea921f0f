//! What one element of a buffer is. On the device, complex numbers are pairs of floats and records are bytes.

use std::fmt;
use std::sync::Arc;

use crate::ScalarType;
use crate::engine::{Compound, RecordField};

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

/// A structured type. Its records reach the device byte for byte.
#[derive(Debug)]
pub struct Record {
    /// As the header had it, for writing it back.
    pub(super) descr: String,
    pub size: usize,
    /// Those that hold numbers. Of an array of inner records, only the first is here.
    pub fields: Arc<[RecordField]>,
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        (self.size, &self.fields) == (other.size, &other.fields)
    }
}

impl Record {
    /// The first numbers of one record.
    pub fn format(&self, bytes: &[u8]) -> String {
        const MOST: usize = 6;
        let mut numbers = self.fields.iter().flat_map(|&RecordField { offset, scalar, count, .. }| {
            bytes[offset..].chunks_exact(scalar.size()).take(count).map(move |value| scalar.format(value))
        });
        let shown: Vec<_> = numbers.by_ref().take(MOST).collect();
        format!("({}{})", shown.join(", "), if numbers.next().is_some() { ", ..." } else { "" })
    }
}
