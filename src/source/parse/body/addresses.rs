//! Pointers that stem from no argument: those that are read from memory, and those that are made from other values.

use super::operand::{Operand, Place};
use crate::source::builtins::Uses;
use crate::source::indexing::tree::{Memory, Node, NodeId, Sort};
use crate::source::kernel::Space;
use crate::source::parse::parser::Parser;
use crate::source::typing::types::{Shape, Type};

impl Parser {
    /// For memory that was not filled by this work-item, or whose bytes may have been written as another type.
    pub(super) fn note_foreign_bytes(&mut self, ty: Type) {
        if self.types.holds_address(ty) {
            self.open.uses |= Uses::ANY_ADDRESS;
        }
    }

    /// For a read or a write of this type in memory, whose kind it gives.
    pub(super) fn note_access(&mut self, ty: Type) -> Memory {
        if ty.space != Space::Private {
            self.note_foreign_bytes(ty);
        }
        if Memory::of(ty) == Memory::Volatile {
            self.open.uses |= Uses::SIGNALS;
        }
        Memory::of(ty)
    }

    /// For an assignment, an argument or a result. Some compilers take an integer there for a pointer.
    pub(crate) fn note_conversion(&mut self, to: Type, from: Operand) {
        let is_number = matches!(from.ty.shape, Shape::Number(..) | Shape::Arithmetic);
        if to.is_pointer() && is_number && from.value.is_none_or(|value| value.is_true()) {
            self.note_foreign_bytes(to);
        }
    }

    /// The operand's nodes are those after `before`.
    pub(super) fn note_cast(&mut self, to: Type, from: Operand, before: NodeId) {
        let Some(target) = self.types.target(to) else { return };
        if let Some(old_target) = self.types.target(from.ty) {
            if old_target.shape != target.shape {
                self.note_foreign_bytes(target);
            }
            return;
        }
        // A name that the source does not declare is a macro of the driver's, such as `NULL`.
        let is_null = matches!(from.place, Place::Callee(_)) || from.value.is_some_and(|value| !value.is_true());
        if !is_null && self.pointee(from).is_none() && !self.moves_own_address(self.tree.nodes_after(before, from.node))
        {
            self.note_foreign_bytes(to);
        }
    }

    /// Whether an integer is computed from a pointer variable and reads no memory, as one that aligns a pointer does.
    fn moves_own_address(&self, nodes: &[Node]) -> bool {
        let is_pointer = |node: &Node| match *node {
            Node::Variable(variable) => matches!(self.tree.variable(variable).sort, Sort::Pointer(_)),
            _ => false,
        };
        let may_read = |node: &Node| match *node {
            Node::Call { function: None, name, .. } => {
                let name = self.tokens.text(self.tokens.list[name as usize]);
                !name.starts_with("get_") && !name.starts_with("to_")
            }
            _ => matches!(node, Node::Target(..) | Node::Call { .. } | Node::Opaque(_)),
        };
        nodes.iter().any(is_pointer) && !nodes.iter().any(may_read)
    }
}
