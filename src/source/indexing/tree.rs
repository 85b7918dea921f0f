//! What the parser keeps of function bodies: expressions as nodes, and statements as a flat list of steps.

use std::collections::hash_map::Entry;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::TokenAt;
use crate::source::entity::EntityId;
use crate::source::kernel::Space;
use crate::source::lex::token::Symbol;
use crate::source::typing::constant::Constant;
use crate::source::typing::scalar::ScalarType;
use crate::source::typing::types::{Shape, Type, Types};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::source) struct NodeId(u32);

impl NodeId {
    /// Something that has no effect and no known value.
    pub const UNKNOWN: Self = Self(0);
}

/// A private variable or a parameter. They are numbered as they are declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::source) struct VariableId(u32);

/// A type, as far as it decides what becomes of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::source) enum Sort {
    Void,
    Bool,
    Number(ScalarType, u8),
    Pointer(Element),
    /// An image or a sampler.
    Handle,
    Other,
}

/// What a pointer points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::source) struct Element {
    /// `None` where it is not known, and for an array.
    pub bytes: Option<u32>,
    pub number: Option<(ScalarType, u8)>,
}

impl Sort {
    pub fn of(ty: Type, types: &Types) -> Self {
        match (ty.shape, types.target(ty)) {
            (Shape::Void, _) => Self::Void,
            (Shape::Bool, _) => Self::Bool,
            (Shape::Number(scalar, lanes), _) => Self::Number(scalar, lanes),
            (Shape::Image(_) | Shape::Sampler, _) => Self::Handle,
            (Shape::Pointer(_), Some(target)) => {
                let layout = types.layout(target).filter(|_| !matches!(target.shape, Shape::Array(..)));
                let number = if let Shape::Number(scalar, lanes) = target.shape { Some((scalar, lanes)) } else { None };
                // Code that names such a number's type anew would take it to be aligned.
                let number = number.filter(|_| layout.is_none_or(|layout| layout.align >= layout.size));
                Self::Pointer(Element { bytes: layout.map(|layout| layout.size as u32), number })
            }
            _ => Self::Other,
        }
    }
}

/// What a pointer leads to, as far as it decides who else may change that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::source) enum Memory {
    /// Or any, through a generic pointer.
    Private,
    Local {
        is_volatile: bool,
    },
    Global,
    /// Global or generic.
    Volatile,
}

impl Memory {
    pub fn of(ty: Type) -> Self {
        match ty.space {
            Space::Local => Self::Local { is_volatile: ty.is_volatile },
            Space::Global | Space::Private if ty.is_volatile => Self::Volatile,
            Space::Global | Space::Constant => Self::Global,
            Space::Private => Self::Private,
        }
    }
}

/// Some nodes in a row.
#[derive(Clone, Copy, Debug)]
pub(in crate::source) struct List(u32, u32);

#[derive(Clone, Copy, Debug)]
pub(in crate::source) enum Node {
    Unknown,
    Constant(Constant),
    /// A literal that is no integer. 0.5 leads to a pixel's centre.
    Real {
        is_half: bool,
    },
    /// A sampler with coordinates in pixels and nearest filtering.
    PlainSampler,
    Variable(VariableId),
    Unary(Symbol, NodeId),
    Binary(Symbol, NodeId, NodeId),
    Comma(NodeId, NodeId),
    /// A comma expression in parentheses, which after a cast may be the lanes of a vector.
    Lanes(NodeId),
    Braces(List),
    Cast(Sort, NodeId),
    Choice(NodeId, NodeId, NodeId),
    /// With its first and its last token.
    Target(NodeId, [TokenAt; 2], Memory),
    /// A field or some lanes, by name or by an index.
    Part {
        whole: NodeId,
        name: Symbol,
        index: NodeId,
    },
    Address(NodeId),
    Assign(Symbol, NodeId, NodeId),
    Increment {
        operator: Symbol,
        target: NodeId,
        is_prefix: bool,
    },
    Call {
        function: Option<EntityId>,
        name: TokenAt,
        arguments: List,
        /// What its first pointer argument leads to.
        memory: Memory,
    },
    /// The arguments of a call that may go to the source's own overload of a built-in function.
    Opaque(List),
}

/// `If`, `Loop` and `Switch` each reach to their `End`.
#[derive(Clone, Copy, Debug)]
pub(in crate::source) enum Step {
    Evaluate(NodeId),
    Declare(VariableId, NodeId),
    If(NodeId),
    Else,
    /// With a position in [`Tree::loops`].
    Loop(usize),
    Switch(usize),
    End,
    Return(NodeId),
    Break,
    Continue,
    /// A `goto`.
    Jump,
    /// Those that follow are within an expression.
    InnerStatements,
}

/// A loop or a switch.
#[derive(Clone, Debug)]
pub(in crate::source) struct Loop {
    pub test: NodeId,
    pub test_tokens: [TokenAt; 2],
    pub tests_first: bool,
    /// The third clause of a `for`.
    pub next: NodeId,
    /// All that is within it, from its test on.
    pub nodes: Range<usize>,
    pub steps: Range<usize>,
    /// Those before this one are declared outside it.
    pub first_variable: VariableId,
}

#[derive(Clone, Copy)]
pub(in crate::source) struct Declared {
    pub sort: Sort,
    pub is_addressed: bool,
}

#[derive(Clone)]
pub(in crate::source) struct Function {
    pub parameters: Vec<VariableId>,
    pub result: Sort,
    pub first_step: usize,
    pub has_jumps: bool,
}

pub(in crate::source) struct Tree {
    pub nodes: Vec<Node>,
    /// Each with a token on its line.
    pub steps: Vec<(Step, TokenAt)>,
    pub loops: Vec<Loop>,
    /// `None` for a name with several definitions, or with one that could not be read.
    pub functions: FxHashMap<EntityId, Option<Function>>,
    /// The definitions of each name that has several.
    pub overloads: FxHashMap<EntityId, Vec<Function>>,
    lists: Vec<NodeId>,
    variables: Vec<Declared>,
}

impl Tree {
    pub fn new() -> Self {
        let (steps, loops, functions, overloads, lists, variables) = Default::default();
        Self { nodes: vec![Node::Unknown], steps, loops, functions, overloads, lists, variables }
    }

    /// `function` is `None` if its body could not be read.
    pub fn define(&mut self, name: EntityId, function: Option<Function>) {
        match self.functions.entry(name) {
            Entry::Vacant(first) => drop(first.insert(function)),
            Entry::Occupied(mut earlier) => {
                self.overloads.entry(name).or_default().extend(earlier.get_mut().take().into_iter().chain(function));
            }
        }
    }

    pub fn add(&mut self, node: Node) -> NodeId {
        if let Node::Address(place) = node
            && let Some(variable) = self.variable_under(place)
        {
            self.variables[variable.0 as usize].is_addressed = true;
        }
        self.nodes.push(node);
        self.last_node()
    }

    pub fn node(&self, id: NodeId) -> Node {
        self.nodes[id.0 as usize]
    }

    pub fn last_node(&self) -> NodeId {
        NodeId(self.nodes.len() as u32 - 1)
    }

    /// Those that were added after the first, up to the last. Operands come before the node that uses them.
    pub fn nodes_after(&self, first: NodeId, last: NodeId) -> &[Node] {
        self.nodes.get(first.0 as usize + 1..=last.0 as usize).unwrap_or_default()
    }

    /// Makes the access that a node is a part of a volatile one.
    pub fn make_volatile(&mut self, mut place: NodeId) {
        loop {
            match &mut self.nodes[place.0 as usize] {
                Node::Part { whole, .. } => place = *whole,
                Node::Target(.., memory) => return *memory = Memory::Volatile,
                _ => return,
            }
        }
    }

    pub fn add_list(&mut self, nodes: &[NodeId]) -> List {
        self.lists.extend(nodes);
        List((self.lists.len() - nodes.len()) as u32, self.lists.len() as u32)
    }

    pub fn list(&self, List(start, end): List) -> &[NodeId] {
        &self.lists[start as usize..end as usize]
    }

    pub fn declare(&mut self, sort: Sort) -> VariableId {
        self.variables.push(Declared { sort, is_addressed: false });
        VariableId(self.variables.len() as u32 - 1)
    }

    pub fn variable(&self, id: VariableId) -> Declared {
        self.variables[id.0 as usize]
    }

    /// The variable that a node is, or is a part of.
    pub fn variable_under(&self, mut place: NodeId) -> Option<VariableId> {
        loop {
            match self.node(place) {
                Node::Variable(variable) => return Some(variable),
                Node::Part { whole, .. } => place = whole,
                _ => return None,
            }
        }
    }

    /// Starts a loop or a switch, and gives its position.
    pub fn open(&mut self, step: fn(usize) -> Step, token: usize) -> usize {
        self.steps.push((step(self.loops.len()), token as TokenAt));
        self.loops.push(Loop {
            test: NodeId::UNKNOWN,
            test_tokens: [0; 2],
            tests_first: true,
            next: NodeId::UNKNOWN,
            nodes: self.nodes.len()..self.nodes.len(),
            steps: self.steps.len()..self.steps.len(),
            first_variable: VariableId(self.variables.len() as u32),
        });
        self.loops.len() - 1
    }

    pub fn close(&mut self, opened: usize) {
        self.loops[opened].nodes.end = self.nodes.len();
        self.loops[opened].steps.end = self.steps.len();
        self.steps.push((Step::End, 0));
    }
}
