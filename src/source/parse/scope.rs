//! C's scopes and name spaces, and the entities that names stand for.

use rustc_hash::FxHashMap;

use crate::source::builtins::Builtin;
use crate::source::entity::EntityId;
use crate::source::indexing::tree::VariableId;
use crate::source::lex::token::Symbol;
use crate::source::pointers::flow::Node;
use crate::source::pointers::usage::ParameterId;
use crate::source::stack::frame::{Frame, PrivateId};
use crate::source::typing::constant::Constant;
use crate::source::typing::types::Type;

#[derive(Clone, Copy, Default)]
pub(super) enum Binding {
    /// Not yet looked up among the built-in names.
    #[default]
    Unseen,
    /// The driver's, if it is anyone's.
    Undeclared(Option<Builtin>),
    Typedef(Type, Option<EntityId>),
    Variable(Variable),
    Function(EntityId),
}

#[derive(Clone, Copy)]
pub(super) struct Variable {
    pub ty: Type,
    /// What a private pointer points at, or else the memory of a program-scope variable.
    pub node: Option<Node>,
    pub entity: Option<EntityId>,
    pub value: Option<Constant>,
    pub is_in_pool: bool,
    pub private: Option<PrivateId>,
    pub parameter: Option<ParameterId>,
    pub in_tree: Option<VariableId>,
    pub is_plain_sampler: bool,
}

impl Variable {
    pub fn new(ty: Type) -> Self {
        Self {
            ty,
            node: None,
            entity: None,
            value: None,
            is_in_pool: false,
            private: None,
            parameter: None,
            in_tree: None,
            is_plain_sampler: false,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Tag {
    pub ty: Type,
    pub entity: EntityId,
    pub scope: usize,
}

/// What the parser knows of an entity beyond what the stitcher needs.
#[derive(Default)]
pub(super) struct Facts {
    pub obstacle: Option<String>,
    pub constant_bytes: u64,
    /// The memory of a program-scope variable.
    pub memory: Option<Node>,
    pub function: Option<Function>,
    /// A nested entity whose declaration can move to program scope.
    pub is_hoisted: bool,
}

/// A parameter as its callers see it.
#[derive(Clone, Copy)]
pub(super) struct Formal {
    pub ty: Type,
    pub node: Node,
    pub id: ParameterId,
}

/// All overloads of a name share one.
pub(super) struct Function {
    pub result: Type,
    pub result_node: Node,
    pub parameters: Vec<Formal>,
    /// The token of `kernel` in each declaration that has it.
    pub kernel_keywords: Vec<usize>,
    pub forbids_inlining: bool,
    pub is_defined: bool,
    pub is_called: bool,
    /// The built-in function of the same name.
    pub builtin: Option<Builtin>,
    /// Indices into the unit's locals, with the alignment of each.
    pub locals: Vec<(usize, u64)>,
    /// One for each definition.
    pub frames: Vec<Frame>,
    /// Whether any of those has a pause.
    pub pauses: bool,
}

impl Function {
    pub fn is_kernel(&self) -> bool {
        !self.kernel_keywords.is_empty()
    }
}

enum Hidden {
    Name(Symbol, Binding),
    Tag(Symbol, Option<Tag>),
}

pub(super) struct Scopes {
    /// By symbol.
    pub names: Vec<Binding>,
    tags: FxHashMap<Symbol, Tag>,
    /// Functions and program-scope names, which a second declaration must find again.
    pub linked: FxHashMap<Symbol, EntityId>,
    hidden: Vec<Hidden>,
    starts: Vec<usize>,
}

impl Scopes {
    pub fn new(symbols: usize) -> Self {
        Self {
            names: vec![Binding::Unseen; symbols],
            tags: FxHashMap::default(),
            linked: FxHashMap::default(),
            hidden: Vec::new(),
            starts: Vec::new(),
        }
    }

    /// 0 at program scope.
    pub fn depth(&self) -> usize {
        self.starts.len()
    }

    pub fn enter(&mut self) {
        self.starts.push(self.hidden.len());
    }

    pub fn leave(&mut self) {
        let start = self.starts.pop().unwrap_or(self.hidden.len());
        for hidden in self.hidden.drain(start..).rev() {
            match hidden {
                Hidden::Name(name, binding) => self.names[name.index()] = binding,
                Hidden::Tag(name, Some(tag)) => drop(self.tags.insert(name, tag)),
                Hidden::Tag(name, None) => drop(self.tags.remove(&name)),
            }
        }
    }

    pub fn bind(&mut self, name: Symbol, binding: Binding) {
        let before = std::mem::replace(&mut self.names[name.index()], binding);
        self.hidden.push(Hidden::Name(name, before));
    }

    pub fn bind_tag(&mut self, name: Symbol, tag: Tag) {
        let before = self.tags.insert(name, tag);
        self.hidden.push(Hidden::Tag(name, before));
    }

    pub fn tag(&self, name: Symbol) -> Option<Tag> {
        self.tags.get(&name).copied()
    }

    pub fn entity(&self, name: Symbol) -> Option<EntityId> {
        match *self.names.get(name.index())? {
            Binding::Typedef(_, entity) | Binding::Variable(Variable { entity, .. }) => entity,
            Binding::Function(entity) => Some(entity),
            _ => None,
        }
    }

    pub fn parameter(&self, name: Symbol) -> Option<ParameterId> {
        match *self.names.get(name.index())? {
            Binding::Variable(variable) => variable.parameter,
            _ => None,
        }
    }

    pub fn node(&self, name: Symbol) -> Option<Node> {
        match *self.names.get(name.index())? {
            Binding::Variable(variable) => variable.node,
            _ => None,
        }
    }
}
