//! Calls, of the source's own functions and of built-in ones.

use smallvec::SmallVec;

use super::operand::{Operand, Place};
use crate::source::builtins::{Builtin, USES_MIP_LEVELS, Uses};
use crate::source::entity::EntityId;
use crate::source::indexing::tree::{Memory, Node, NodeId};
use crate::source::lex::token::sym;
use crate::source::parse::parser::{Parsed, Parser};
use crate::source::parse::scope::{Binding, Function};
use crate::source::pointers::flow::Writes;
use crate::source::typing::types::Type;
use crate::source::unit::Mark;

struct Call {
    name: usize,
    open: usize,
    arguments: SmallVec<[Operand; 4]>,
}

impl Parser {
    pub(super) fn call(&mut self, callee: Operand) -> Parsed<Operand> {
        let Place::Callee(name) = callee.place else { return Err(self.fault("only a function's name can be called")) };
        let mut call = Call { name: name as usize, open: self.advance(), arguments: SmallVec::new() };
        let binding = self.lookup(self.name_at(call.name));
        if let Binding::Undeclared(Some(Builtin::Obstacle(reason))) = binding {
            self.obstruct_with_foreign_syntax(reason);
        }
        while !self.sees(sym::RPAREN) {
            let start = self.at;
            call.arguments.push(self.assignment()?);
            if let Binding::Function(callee) = binding {
                self.hand_over(start, callee, call.arguments.len() - 1);
            }
            if !self.eat(sym::COMMA) {
                break;
            }
        }
        self.expect(sym::RPAREN)?;
        self.depend_on_block(None);
        let nodes: SmallVec<[NodeId; 4]> = call.arguments.iter().map(|argument| argument.node).collect();
        let arguments = self.tree.add_list(&nodes);
        let target = call.arguments.iter().find_map(|argument| self.types.target(argument.ty));
        let memory = target.map_or(Memory::Global, Memory::of);
        let is_own = |function: &Function| function.builtin.is_none();
        let node = match binding {
            Binding::Function(entity) if self.facts[entity.index()].function.as_ref().is_some_and(is_own) => {
                Node::Call { function: Some(entity), name, arguments, memory }
            }
            Binding::Undeclared(Some(_)) => Node::Call { function: None, name, arguments, memory },
            _ => Node::Opaque(arguments),
        };
        let result = match binding {
            Binding::Function(entity) => self.call_own(entity, &call),
            Binding::Undeclared(builtin) => self.call_builtin(builtin, &call),
            _ => self.call_builtin(None, &call),
        };
        Ok(self.as_node(result, node))
    }

    /// Notes an argument, read from the token `start` on, that only passes on a parameter of the caller's.
    fn hand_over(&mut self, start: usize, callee: EntityId, position: usize) {
        // With a built-in function's name, the call may go to the driver.
        let function = self.facts[callee.index()].function.as_ref().filter(|function| function.builtin.is_none());
        if let Some(formal) = function.and_then(|function| function.parameters.get(position))
            && let Some(parameter) = self.lone_parameter(start)
        {
            self.usage.hand_over(formal.id, parameter);
        }
    }

    fn call_own(&mut self, entity: EntityId, call: &Call) -> Operand {
        let Some(mut function) = self.facts[entity.index()].function.take() else {
            return self.call_builtin(None, call);
        };
        // A kernel may have the name of the built-in function that it wraps.
        let is_no_pointer = |argument: &Operand| !argument.may_be_pointer() && argument.value.is_none();
        let mut pairs = function.parameters.iter().zip(&call.arguments);
        let means_builtin = function.is_kernel()
            && function.builtin.is_some()
            && (self.body.as_ref().is_some_and(|body| body.function == entity)
                || call.arguments.len() != function.parameters.len()
                || pairs.any(|(formal, argument)| formal.ty.is_pointer() && is_no_pointer(argument)));
        let mut result = Operand { points: Some(function.result_node), ..Operand::of(function.result) };
        if function.builtin.is_some() {
            self.call_builtin(function.builtin, call);
            result.ty = Type::UNKNOWN;
            if function.is_kernel() && !means_builtin {
                self.obstruct("it calls a name that is both a kernel and a built-in function");
            }
        }
        if !means_builtin {
            function.is_called = true;
            self.frame.call(entity);
            if function.pauses || !function.is_defined {
                self.frame.pause();
                // The rest of the expression may hold another such call.
                self.frame.carry(self.types.storage(function.result).0);
            }
            self.mention(entity, call.name);
            self.marks[call.open] = Mark::Arguments(entity);
            for (index, &argument) in call.arguments.iter().enumerate() {
                match function.parameters.get(index) {
                    Some(formal) => {
                        self.note_conversion(formal.ty, argument);
                        self.store(Some(formal.node), argument);
                    }
                    None => self.escape(argument),
                }
            }
        }
        self.facts[entity.index()].function = Some(function);
        result.points = result.points.filter(|_| result.ty.is_pointer() || result.ty == Type::UNKNOWN);
        result
    }

    fn call_builtin(&mut self, builtin: Option<Builtin>, call: &Call) -> Operand {
        let name = self.tokens.text(self.tokens.list[call.name]);
        let mut only_reads = 0;
        let how =
            if matches!(builtin, Some(Builtin::Plain { .. })) { Writes::of_builtin(name) } else { Writes::UNSEEN };
        match builtin {
            Some(Builtin::WorkItem(uses)) => {
                self.open.uses |= uses;
                (self.marks[call.name], self.marks[call.open]) = (Mark::Builtin, Mark::WorkItemArguments);
            }
            Some(Builtin::Image) => {
                self.open.uses |= Uses::IMAGES;
                (self.marks[call.name], self.marks[call.open]) = (Mark::Builtin, Mark::ImageArguments);
                // Only a level or a gradient makes a fourth argument.
                if call.arguments.len() > 3 {
                    self.obstruct(USES_MIP_LEVELS);
                }
            }
            Some(Builtin::Plain { uses, reads }) => {
                self.open.uses |= uses;
                only_reads = reads;
                if uses.is_cooperative() {
                    self.frame.pause();
                }
                if uses == Uses::COLLECTIVE && call.arguments.len() > 2 && name == "work_group_broadcast" {
                    self.obstruct("it broadcasts by a 2-D or 3-D local id");
                }
            }
            Some(Builtin::Obstacle(_)) | None => {
                let reason = format!("it calls `{name}`, which may depend on the physical work-item");
                self.open.uses |= Uses::ID | Uses::GROUPS;
                self.obstruct(&reason);
            }
        }
        for (index, &argument) in call.arguments.iter().enumerate() {
            if only_reads & (1 << index.min(31)) == 0 {
                let node = self.pointee(argument);
                self.flow.write(node, how);
                self.types.target(argument.ty).into_iter().for_each(|target| self.note_foreign_bytes(target));
            }
        }
        // The few that return a pointer have had it escape, so nothing is lost by not following it.
        Operand::of(Type::UNKNOWN)
    }
}
