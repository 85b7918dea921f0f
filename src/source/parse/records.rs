//! What the parser remembers of functions and pragmas while it reads on.

use super::declarations::packing::Packing;
use super::scope::Formal;
use crate::source::entity::EntityId;
use crate::source::pointers::flow::Node;
use crate::source::typing::types::Type;

pub(super) struct Parameter {
    pub name: Option<usize>,
    pub ty: Type,
    pub type_name: Option<(usize, &'static str)>,
}

/// The function whose body is being read.
pub(super) struct Body {
    pub function: EntityId,
    pub result: Type,
    pub result_node: Node,
    pub locals: Vec<(usize, u64)>,
    pub may_skip_declarations: bool,
    pub has_constants: bool,
    /// What `#pragma pack` had set where the function starts, which is where its constants move to.
    pub packing: Option<u64>,
    pub moves_repacked_type: bool,
    /// The oldest thing of this function that the open declaration needs; `None` is a variable.
    pub oldest_dependency: Option<EntityId>,
    /// Uses of `const int` variables, with their values.
    pub foldable: Vec<(usize, i32)>,
}

/// A kernel's definition.
pub(super) struct Signature {
    pub entity: EntityId,
    pub parameters: Vec<(Parameter, Formal)>,
}

/// What the pragmas so far have done.
#[derive(Default)]
pub(super) struct Pragmas {
    pub packing: Packing,
    /// The tokens of those whose effect lasts to the end of the source.
    pub lasting: Vec<usize>,
    /// Holds for every declaration that follows.
    pub obstacle: Option<String>,
    /// Those before this token have had their effect, though the parser may go back over them.
    pub next: usize,
}
