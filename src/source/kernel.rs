//! What is known of one kernel: its signature, and what it does.

use std::fmt;
use std::sync::Arc;

use super::StructType;
use super::builtins::Uses;
use super::entity::EntityId;
use super::indexing::Indexing;
use super::pointers::flow::Writes;
use super::typing::scalar::ScalarType;

#[derive(Clone, Debug)]
pub(crate) struct KernelInfo {
    pub name: String,
    pub params: Vec<Param>,
    pub uses: Uses,
    /// Why it cannot be stitched.
    pub obstacle: Option<String>,
    /// The kernel in its unit; `None` where only the driver could read the source.
    pub entity: Option<EntityId>,
    /// The part of the local pool that its `__local` variables take.
    pub local_bytes: u64,
    /// An estimate of the stack that one work-item takes on a CPU, which drivers do not report. At most 2^32.
    pub private_bytes: u64,
    /// The program-scope constants that it reaches.
    pub constant_bytes: u64,
    pub indexing: Arc<Indexing>,
    /// The scalar parameters, with their types, that stand as pointers to their values. See [`Self::fetching`].
    pub fetched: Vec<(usize, ScalarType)>,
}

impl KernelInfo {
    /// A kernel of which the front end has read nothing.
    pub fn unread(name: &str, params: Vec<Param>, uses: Uses, obstacle: String) -> Self {
        Self {
            name: name.to_owned(),
            params,
            uses,
            obstacle: Some(obstacle),
            entity: None,
            local_bytes: 0,
            private_bytes: 0,
            constant_bytes: 0,
            indexing: Arc::default(),
            fetched: Vec::new(),
        }
    }

    /// The kernel as an uber-kernel sees it, where these scalars are read from buffers.
    pub fn fetching(&self, parameters: impl Iterator<Item = usize>) -> Self {
        let mut fetching = self.clone();
        for position in parameters {
            let kind = &mut fetching.params[position].kind;
            if let ParamKind::Value(ValueType::Number(scalar, 1)) = *kind {
                *kind = ParamKind::Pointer { space: Space::Global, element: Some((scalar, 1)), is_written: false };
                fetching.fetched.push((position, scalar));
            }
        }
        fetching
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Param {
    pub name: String,
    pub kind: ParamKind,
    /// False only where the kernel is sure to do nothing with it.
    pub is_used: bool,
    pub writes: Writes,
    /// The type of a by-value parameter as the source spells it, with the entity that the last word names.
    pub spelling: (String, Option<EntityId>),
    /// The struct that it is or points to, where its layout is known.
    #[cfg_attr(not(feature = "manifest"), expect(dead_code))]
    pub layout: Option<StructType>,
}

impl Param {
    /// One of a kernel whose source has not been read.
    pub fn unread(name: String, kind: ParamKind) -> Self {
        Self { name, kind, is_used: true, writes: Writes::UNSEEN, spelling: (String::new(), None), layout: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ParamKind {
    /// `element` is `None` for `void`, a struct or anything else that takes any buffer.
    Pointer {
        space: Space,
        element: Option<(ScalarType, u8)>,
        is_written: bool,
    },
    Value(ValueType),
    Image(ImageType),
    Sampler,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ValueType {
    /// A scalar, or a vector of this many lanes.
    Number(ScalarType, u8),
    /// A struct or a union, with its size where that is known.
    Bytes(Option<u32>),
}

impl ValueType {
    pub fn size(self) -> Option<usize> {
        match self {
            Self::Number(scalar, lanes) => Some(scalar.vector_size(lanes)),
            Self::Bytes(size) => size.map(|size| size as usize),
        }
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(scalar, 1) => write!(f, "{scalar}"),
            Self::Number(scalar, lanes) => write!(f, "{scalar}{lanes}"),
            Self::Bytes(Some(size)) => write!(f, "value of {size} bytes"),
            Self::Bytes(None) => f.write_str("value"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Space {
    #[default]
    Private,
    Global,
    Constant,
    Local,
}

/// The image types of OpenCL 1.2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ImageKind {
    /// `image1d_t`.
    Image1d,
    /// `image1d_buffer_t`.
    Image1dBuffer,
    /// `image1d_array_t`.
    Image1dArray,
    /// `image2d_t`.
    Image2d,
    /// `image2d_array_t`.
    Image2dArray,
    /// `image3d_t`.
    Image3d,
}

impl ImageKind {
    pub(crate) const ALL: [Self; 6] =
        [Self::Image1d, Self::Image1dBuffer, Self::Image1dArray, Self::Image2d, Self::Image2dArray, Self::Image3d];

    /// The type's name in OpenCL C.
    pub fn name(self) -> &'static str {
        ["image1d_t", "image1d_buffer_t", "image1d_array_t", "image2d_t", "image2d_array_t", "image3d_t"][self as usize]
    }

    /// How many numbers its size has, the length of an array included.
    pub(crate) fn dimensions(self) -> usize {
        [1, 1, 2, 2, 3, 3][self as usize]
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum ImageAccess {
    #[default]
    ReadOnly,
    WriteOnly,
    ReadWrite,
}

impl ImageAccess {
    pub fn name(self) -> &'static str {
        ["read_only", "write_only", "read_write"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ImageType {
    pub kind: ImageKind,
    pub access: ImageAccess,
}

impl fmt::Display for ParamKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Pointer { space, element, .. } => {
                write!(f, "a {} pointer", format!("{space:?}").to_lowercase())?;
                element.map_or(Ok(()), |(scalar, lanes)| write!(f, " to {}", ValueType::Number(scalar, lanes)))
            }
            Self::Value(value @ ValueType::Number(ScalarType::Int, _)) => write!(f, "an {value}"),
            Self::Value(value) => write!(f, "a {value}"),
            Self::Image(image) => write!(f, "a {} {}", image.access.name(), image.kind.name()),
            Self::Sampler => f.write_str("a sampler"),
        }
    }
}
