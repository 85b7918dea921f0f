//! The structs and unions that kernels take, with the place of each member, for callers who fill them by name.

use std::sync::Arc;

use super::scalar::ScalarType;
use super::types::{Field, Record, Shape, Types};
use crate::source::lex::token::Tokens;

/// Every struct and union of a source. A member names its type by its place here, so nothing recurses.
#[derive(Clone, Debug)]
pub(crate) struct Structs(Arc<[Definition]>);

/// A struct or a union whose layout is known.
#[derive(Clone, Debug)]
pub(crate) struct StructType {
    all: Structs,
    index: usize,
}

#[derive(Debug)]
struct Definition {
    size: usize,
    is_union: bool,
    members: Vec<Member>,
}

#[derive(Debug)]
#[cfg_attr(not(feature = "manifest"), expect(dead_code))]
pub(crate) struct Member {
    /// `None` for an anonymous struct or union, whose members count as those of its parent.
    pub name: Option<String>,
    pub offset: usize,
    /// Those of an array, outermost first.
    pub lengths: Vec<usize>,
    pub element: MemberType,
    pub element_bytes: usize,
}

#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "manifest"), expect(dead_code))]
pub(crate) enum MemberType {
    /// A scalar, or a vector of this many lanes.
    Number(ScalarType, u8),
    Bool,
    /// See [`StructType::inner`].
    Struct(usize),
    Pointer,
}

impl Structs {
    pub fn new(types: &Types, tokens: &Tokens) -> Self {
        let define = |record: &Record| Definition {
            size: record.layout.map_or(0, |layout| layout.size as usize),
            is_union: record.is_union,
            members: record.members.iter().filter_map(|(field, at)| Member::new(field, *at, types, tokens)).collect(),
        };
        Self(types.records.iter().map(define).collect())
    }

    pub fn get(&self, index: usize) -> StructType {
        StructType { all: self.clone(), index }
    }
}

#[cfg_attr(not(feature = "manifest"), expect(dead_code))]
impl StructType {
    pub fn size(&self) -> usize {
        self.all.0[self.index].size
    }

    pub fn is_union(&self) -> bool {
        self.all.0[self.index].is_union
    }

    /// In the order written.
    pub fn members(&self) -> &[Member] {
        &self.all.0[self.index].members
    }

    /// The type that a member's [`MemberType::Struct`] stands for.
    pub fn inner(&self, index: usize) -> Self {
        self.all.get(index)
    }
}

impl Member {
    fn new(field: &Field, offset: u64, types: &Types, tokens: &Tokens) -> Option<Self> {
        let mut lengths = Vec::new();
        let mut ty = field.ty;
        while let Shape::Array(element, length) = ty.shape {
            lengths.push(length? as usize);
            ty = types.get(element);
        }
        let element = match ty.shape {
            Shape::Number(scalar, lanes) => MemberType::Number(scalar, lanes),
            Shape::Enum => MemberType::Number(ScalarType::Int, 1),
            Shape::Bool => MemberType::Bool,
            Shape::Record(index) => MemberType::Struct(index),
            Shape::Pointer(_) => MemberType::Pointer,
            _ => return None,
        };
        let name = field.name.map(|name| tokens.symbols.text(name).to_owned());
        Some(Self { name, offset: offset as usize, lengths, element, element_bytes: types.layout(ty)?.size as usize })
    }
}
