//! Elements of several numbers, which a manifest's buffers can have. Only comparisons and messages need to know.

use std::sync::Arc;

use crate::source::ScalarType;

#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "manifest"), expect(dead_code, reason = "only manifests make them"))]
pub(crate) enum Compound {
    /// Two of the buffer's floats.
    Complex,
    /// So many bytes, with fields in the order of their offsets. Some bytes may be in none.
    Record { size: usize, fields: Arc<[RecordField]> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct RecordField {
    pub name: String,
    pub offset: usize,
    pub scalar: ScalarType,
    /// More than 1 for an array or a complex number.
    pub count: usize,
}

impl Compound {
    /// In a buffer of this type.
    pub fn size(&self, scalar: ScalarType) -> usize {
        match self {
            Self::Complex => 2 * scalar.size(),
            Self::Record { size, .. } => *size,
        }
    }
}
