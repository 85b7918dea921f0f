//! The signatures of kernels, as callers see them.

use std::fmt;

use crate::source::{ImageKind, Param, ParamKind, ScalarType, Space, ValueType};

/// One parameter of a kernel.
#[derive(Clone)]
pub struct Parameter(Param);

impl Parameter {
    pub(super) fn new(param: &Param) -> Self {
        Self(param.clone())
    }

    /// Its name in the source.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// What it takes.
    pub fn kind(&self) -> ParameterKind {
        self.0.kind.into()
    }

    /// All that the front end knows of it.
    #[cfg(feature = "manifest")]
    pub(crate) fn declared(&self) -> &Param {
        &self.0
    }
}

impl fmt::Debug for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Parameter").field("name", &self.name()).field("kind", &self.kind()).finish()
    }
}

/// What a kernel's parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParameterKind {
    /// A `global` pointer: a buffer, or null.
    Global,
    /// A `constant` pointer: a buffer, or null.
    Constant,
    /// A `local` pointer: a number of bytes.
    Local,
    /// A scalar or a vector.
    Number {
        /// The type of each lane.
        scalar: ScalarType,
        /// 1 for a scalar.
        lanes: u8,
    },
    /// A struct or a union by value.
    Bytes {
        /// Its size, where that is known.
        size: Option<usize>,
    },
    /// An image.
    Image(ImageKind),
    /// A sampler.
    Sampler,
}

impl From<ParamKind> for ParameterKind {
    fn from(kind: ParamKind) -> Self {
        match kind {
            ParamKind::Pointer { space: Space::Constant, .. } => Self::Constant,
            ParamKind::Pointer { space: Space::Local, .. } => Self::Local,
            ParamKind::Pointer { .. } => Self::Global,
            ParamKind::Value(ValueType::Number(scalar, lanes)) => Self::Number { scalar, lanes },
            ParamKind::Value(value) => Self::Bytes { size: value.size() },
            ParamKind::Image(image) => Self::Image(image.kind),
            ParamKind::Sampler => Self::Sampler,
        }
    }
}
