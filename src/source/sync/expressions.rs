//! The origin of an expression's value, and what it does to memory.

use super::origin::Origin;
use super::statements::{Traced, Tracer, join};
use crate::source::builtins::{Builtin, Uses, builtin};
use crate::source::entity::EntityId;
use crate::source::indexing::TokenAt;
use crate::source::indexing::tree::{Memory, Node, NodeId, VariableId};
use crate::source::lex::token::sym;

/// What can be assigned to.
#[derive(Clone, Copy)]
enum Place {
    Variable { variable: VariableId, is_whole: bool },
    Memory(Memory),
    Elsewhere,
}

/// What an atomic function is used for.
#[derive(Clone, Copy, PartialEq)]
enum Atomic {
    /// It adds a positive number, so a loop that it ends makes its own progress.
    Count,
    Exchange,
    CompareAndSwap,
    /// It may leave memory as it is.
    Other,
}

impl Tracer<'_> {
    pub fn origin(&mut self, node: NodeId) -> Traced<Origin> {
        if self.path.is_none() { Ok(Origin::NONE) } else { self.nested(|this| this.origin_within(node)) }
    }

    fn origin_within(&mut self, id: NodeId) -> Traced<Origin> {
        Ok(match self.tree.node(id) {
            Node::Unknown | Node::Constant(_) | Node::Real { .. } | Node::PlainSampler => Origin::NONE,
            Node::Unary(_, only) | Node::Lanes(only) | Node::Cast(_, only) => self.origin(only)?,
            Node::Binary(operator, ..) if operator.is_logical() => {
                let (origin, [holds, fails]) = self.split(id)?;
                self.path = join(holds, fails, origin);
                origin
            }
            // A comma may also part the lanes of a vector.
            Node::Binary(_, left, right) | Node::Comma(left, right) => self.origin(left)? | self.origin(right)?,
            Node::Choice(condition, first, second) => self.choice(condition, [first, second])?,
            Node::Variable(_) | Node::Target(..) | Node::Part { .. } => {
                let (place, address) = self.place(id)?;
                address | self.read(place)
            }
            Node::Address(place) => self.place(place)?.1,
            Node::Assign(operator, target, value) => {
                let is_step = operator != sym::ASSIGN || self.names(target, value)?;
                self.note_fold(target, value)?;
                let value = self.origin(value)?;
                self.assign(target, value, is_step)?
            }
            Node::Increment { target, .. } => self.assign(target, Origin::NONE, true)?,
            Node::Call { function, name, arguments, memory } => {
                self.call(function, (name, memory), self.tree.list(arguments))?
            }
            Node::Braces(parts) => self.all_of(self.tree.list(parts))?,
            Node::Opaque(arguments) => self.all_of(self.tree.list(arguments))? | Origin::WORK_ITEM,
        })
    }

    fn origins(&mut self, nodes: &[NodeId]) -> Traced<Vec<Origin>> {
        nodes.iter().map(|&node| self.origin(node)).collect()
    }

    fn all_of(&mut self, nodes: &[NodeId]) -> Traced<Origin> {
        nodes.iter().try_fold(Origin::NONE, |all, &node| Ok(all | self.origin(node)?))
    }

    fn choice(&mut self, condition: NodeId, choices: [NodeId; 2]) -> Traced<Origin> {
        let (cause, mut paths) = self.split(condition)?;
        let mut result = cause;
        for (path, choice) in paths.iter_mut().zip(choices) {
            self.path = path.take();
            result |= self.under(cause, |this| this.origin(choice))?;
            *path = self.path.take();
        }
        let [first, second] = paths;
        self.path = join(first, second, cause);
        Ok(result)
    }

    /// Whether the value of an assignment names the variable that is its target.
    fn names(&mut self, target: NodeId, value: NodeId) -> Traced<bool> {
        let Node::Variable(variable) = self.tree.node(target) else { return Ok(false) };
        let nodes = self.tree.nodes_after(target, value);
        self.spend(nodes.len() / 8)?;
        Ok(nodes.iter().any(|node| matches!(*node, Node::Variable(other) if other == variable)))
    }

    /// Notes a step of a reduction, such as `sums[i] += sums[i + 16]`, in local memory that is not volatile.
    fn note_fold(&mut self, target: NodeId, value: NodeId) -> Traced {
        let text = |node: Node| match node {
            Node::Target(_, [first, last], Memory::Local { is_volatile: false }) => {
                Some((first, self.tokens.list[first as usize..last as usize].iter().map(|token| token.symbol)))
            }
            _ => None,
        };
        let Some((at, own)) = text(self.tree.node(target)) else { return Ok(()) };
        let nodes = self.tree.nodes_after(target, value);
        let is_further = |other: Vec<_>| other.starts_with(&Vec::from_iter(own.clone().chain([sym::PLUS])));
        if nodes.iter().filter_map(|&node| text(node)).any(|(_, other)| is_further(other.collect())) {
            self.racing_fold = self.racing_fold.or(self.last_fold.filter(|&last| last != at).map(|_| at));
            self.last_fold = Some(at);
        }
        self.spend(nodes.len() / 8)
    }

    /// With the origin of its address.
    fn place(&mut self, id: NodeId) -> Traced<(Place, Origin)> {
        Ok(match self.tree.node(id) {
            Node::Variable(variable) => (Place::Variable { variable, is_whole: true }, Origin::NONE),
            Node::Target(pointer, _, memory) => (Place::Memory(memory), self.origin(pointer)?),
            Node::Part { whole, index, .. } => {
                let (index, (mut place, address)) = (self.origin(index)?, self.nested(|this| this.place(whole))?);
                if let Place::Variable { is_whole, .. } = &mut place {
                    *is_whole = false;
                }
                (place, address | index)
            }
            _ => (Place::Elsewhere, self.origin(id)?),
        })
    }

    fn read(&mut self, place: Place) -> Origin {
        let loaded = Origin { loaded: self.open_loops, ..Origin::NONE };
        match place {
            Place::Variable { variable, .. } => {
                let own = self.path.as_ref().and_then(|path| path.variables.get(&variable));
                let own = own.map_or(Origin::NONE, |(origin, _)| *origin);
                if self.tree.variable(variable).is_addressed { own | self.stored } else { own }
            }
            Place::Memory(Memory::Private) => self.stored,
            Place::Memory(Memory::Local { .. }) => self.stored.uniform(),
            Place::Memory(Memory::Global) => loaded,
            Place::Memory(Memory::Volatile) => {
                self.reads_signals = true;
                Origin { polled: self.open_loops, ..loaded }
            }
            Place::Elsewhere => Origin::NONE,
        }
    }

    /// With `is_step`, the new value comes from the old one.
    fn assign(&mut self, target: NodeId, mut value: Origin, is_step: bool) -> Traced<Origin> {
        let (place, address) = self.place(target)?;
        if is_step {
            value |= self.read(place) | Origin { stepped: self.this_loop(), ..Origin::NONE };
        }
        value |= address;
        match place {
            Place::Variable { variable, is_whole } => self.set_variable(variable, value, is_whole),
            Place::Memory(memory) => self.store(memory, value),
            Place::Elsewhere => {}
        }
        Ok(value)
    }

    pub fn set_variable(&mut self, variable: VariableId, value: Origin, is_whole: bool) {
        if self.tree.variable(variable).is_addressed {
            self.store(Memory::Private, value);
        }
        self.set(variable, value, is_whole);
    }

    fn store(&mut self, memory: Memory, value: Origin) {
        match memory {
            Memory::Private => self.stored |= (value | self.control()).indirect(),
            // All work-items of a group see the same there.
            Memory::Local { .. } => self.stored |= (value | self.control()).indirect().uniform(),
            Memory::Global | Memory::Volatile => self.effects.global_writes |= self.open_loops,
        }
        self.writes_signals |= memory == Memory::Volatile;
    }

    fn call(&mut self, function: Option<EntityId>, builtin: (TokenAt, Memory), nodes: &[NodeId]) -> Traced<Origin> {
        let arguments = self.origins(nodes)?;
        match function.map(|function| self.tree.functions.get(&function)) {
            None => Ok(self.call_builtin(builtin, nodes, &arguments)),
            Some(Some(Some(own))) if own.parameters.len() == arguments.len() => self.call_own(own, &arguments),
            Some(_) => self.call_overloads(function, &arguments),
        }
    }

    /// The parser does not tell which definition a call means, so each that has as many parameters is traced.
    fn call_overloads(&mut self, function: Option<EntityId>, arguments: &[Origin]) -> Traced<Origin> {
        let overloads = function.and_then(|function| self.tree.overloads.get(&function)).into_iter().flatten();
        let mut candidates = overloads.filter(|own| own.parameters.len() == arguments.len());
        candidates.try_fold(Origin::NONE, |all, own| Ok(all | self.call_own(own, arguments)?))
    }

    /// `memory` is what its first argument points at.
    fn call_builtin(&mut self, (name, memory): (TokenAt, Memory), nodes: &[NodeId], arguments: &[Origin]) -> Origin {
        let name = self.tokens.text(self.tokens.list[name as usize]);
        let given = arguments.iter().fold(Origin::NONE, |all, &one| all | one);
        let uses = match builtin(name) {
            Some(Builtin::WorkItem(uses) | Builtin::Plain { uses, .. }) => uses,
            _ => Uses::empty(),
        };
        if uses.intersects(Uses::BARRIER | Uses::COLLECTIVE) {
            self.note_barrier();
            self.effects.fences |= self.open_loops;
            return if name.contains("_scan_") { given | Origin::WORK_ITEM } else { given.uniform() };
        }
        if name.ends_with("_fence") && uses.contains(Uses::SIGNALS) {
            self.effects.fences |= self.open_loops;
            self.writes_signals = true;
        } else if uses.contains(Uses::SIGNALS) {
            return given | self.atomic(name, memory, nodes, arguments);
        } else if uses.contains(Uses::ID) && name != "get_group_id" {
            return given | Origin::WORK_ITEM;
        }
        // Functions such as `vload4`, `vstore4` and `frexp` reach memory through a pointer.
        let is_address = |&node: &NodeId| matches!(self.tree.node(node), Node::Address(_));
        if name.starts_with("vstore") || nodes.iter().any(is_address) {
            self.store(memory, given);
        }
        if name.starts_with("vload") { given | self.read(Place::Memory(memory)) } else { given }
    }

    fn atomic(&mut self, name: &str, memory: Memory, nodes: &[NodeId], arguments: &[Origin]) -> Origin {
        if let Memory::Local { .. } = memory {
            self.store(memory, arguments.iter().fold(Origin::NONE, |all, &one| all | one));
            return self.stored | Origin::WORK_ITEM;
        }
        let polled = Origin { loaded: self.open_loops, polled: self.open_loops, ..Origin::WORK_ITEM };
        let mut operand = arguments.get(1).copied().unwrap_or_default();
        // C11's form takes the expected value by address, and leaves there what it has found.
        let expected = nodes.get(1).and_then(|&node| match self.tree.node(node) {
            Node::Address(place) => self.tree.variable_under(place),
            _ => None,
        });
        if let Some(variable) = expected {
            operand = self.read(Place::Variable { variable, is_whole: true });
            self.set(variable, polled, false);
        }
        // It tries again with what it has seen, or in another place, and so needs nobody's help.
        let tries_anew = match self.kind_of_atomic(name, nodes) {
            Atomic::Count => {
                self.store(Memory::Global, Origin::NONE);
                return Origin::WORK_ITEM;
            }
            Atomic::CompareAndSwap => operand.loaded | arguments[0].stepped,
            Atomic::Exchange => operand.polled,
            Atomic::Other => {
                let adds_nothing = |&node: &NodeId| matches!(self.tree.node(node), Node::Constant(it) if !it.is_true());
                self.reads_signals |= name.contains("_load") || nodes.get(1).is_some_and(adds_nothing);
                0
            }
        } & self.this_loop();
        self.has_retries |= tries_anew != 0;
        self.path.iter_mut().for_each(|path| path.retried |= tries_anew);
        polled
    }

    fn kind_of_atomic(&self, name: &str, nodes: &[NodeId]) -> Atomic {
        let has = |word: &str| name.split('_').any(|own| own == word);
        match nodes.iter().skip(1).map(|&node| self.tree.node(node)).collect::<Vec<_>>()[..] {
            _ if has("inc") => Atomic::Count,
            [Node::Constant(step), ..] if has("add") && step.exact() > 0 => Atomic::Count,
            [Node::Variable(expected), Node::Variable(new), ..] if expected == new => Atomic::Other,
            [_, _, ..] if has("cmpxchg") || has("compare") => Atomic::CompareAndSwap,
            _ if has("xchg") || has("exchange") => Atomic::Exchange,
            _ => Atomic::Other,
        }
    }
}
