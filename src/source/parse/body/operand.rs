//! What the parser keeps of an expression.

use crate::source::indexing::tree::NodeId;
use crate::source::pointers::flow::Node;
use crate::source::stack::frame::PrivateId;
use crate::source::typing::constant::Constant;
use crate::source::typing::types::{Shape, Type};

#[derive(Clone, Copy)]
pub(crate) struct Operand {
    pub ty: Type,
    pub value: Option<Constant>,
    /// What it may point at.
    pub points: Option<Node>,
    pub place: Place,
    /// The private variable that it is, or is some lanes or a field of.
    pub private: Option<PrivateId>,
    pub node: NodeId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// A value, or memory that no argument leads to.
    Untracked,
    /// The pointer variable whose node is in `points`.
    PointerVariable,
    Within(Node),
    /// The name at this token, which may be about to be called.
    Callee(u32),
}

impl Operand {
    pub const fn of(ty: Type) -> Self {
        Self { ty, value: None, points: None, place: Place::Untracked, private: None, node: NodeId::UNKNOWN }
    }

    pub fn number(value: Option<Constant>) -> Self {
        Self { value, ..Self::of(Type::ARITHMETIC) }
    }

    pub fn within(self) -> Option<Node> {
        match self.place {
            Place::Within(node) => Some(node),
            _ => None,
        }
    }

    pub fn may_be_pointer(self) -> bool {
        matches!(self.ty.shape, Shape::Pointer(_) | Shape::Array(..) | Shape::Unknown)
    }
}
