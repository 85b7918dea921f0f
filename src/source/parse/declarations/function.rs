//! Declarations and definitions of functions.

use super::declarator::Declarator;
use super::specifiers::Specifiers;
use crate::source::builtins::{Builtin, Uses, builtin, common_builtin};
use crate::source::entity::EntityId;
use crate::source::indexing::tree::{self, Step};
use crate::source::lex::token::sym;
use crate::source::parse::parser::{Parsed, Parser};
use crate::source::parse::records::{Body, Parameter, Signature};
use crate::source::parse::scope::{Binding, Formal, Function, Variable};
use crate::source::stack::frame::FrameBuilder;
use crate::source::typing::types::{Shape, Type};
use crate::source::unit::Mark;

impl Parser {
    pub(super) fn declare_function(
        &mut self,
        specifiers: &Specifiers,
        declarator: &Declarator,
        name: usize,
    ) -> Parsed<EntityId> {
        let (Shape::Function(result), Some((open, parameters))) = (declarator.ty.shape, &declarator.parameters) else {
            return Err(self.fault("a function is declared through a typedef"));
        };
        let spelling = self.tokens.text(self.tokens.list[name]);
        let common = common_builtin(spelling);
        // A source that defines an optional function stands in for a driver that lacks it, unless it overloads it.
        let builtin = if declarator.attributes.is_overloadable { builtin(spelling) } else { common };
        if common.is_some_and(
            |builtin| !matches!(builtin, Builtin::Plain { uses, .. } if (Uses::PRINTF | Uses::SIGNALS).contains(uses)),
        ) {
            return Err(self.fault("a work-item, group or image function is declared anew"));
        }
        let entity = self.declare_linked(name);
        self.scopes.bind(self.name_at(name), Binding::Function(entity));
        self.marks[*open] = Mark::Parameters(entity);
        let (result, flow) = (self.types.get(result), &mut self.flow);
        let function = self.facts[entity.index()].function.get_or_insert_with(|| Function {
            result,
            result_node: flow.node(),
            parameters: Vec::new(),
            kernel_keywords: Vec::new(),
            forbids_inlining: false,
            is_defined: false,
            is_called: false,
            builtin,
            locals: Vec::new(),
            frames: Vec::new(),
            pauses: false,
        });
        function.kernel_keywords.extend(specifiers.kernel_keyword);
        function.forbids_inlining |= declarator.attributes.forbids_inlining;
        // Overloads share their facts, so a type on which they may differ becomes unknown.
        let shared = |known: Type, new: Type| if known.shape == new.shape { known } else { Type::UNKNOWN };
        if function.result.shape != result.shape && !(function.result.is_pointer() && result.is_pointer())
            || function.is_defined
        {
            function.result = shared(function.result, result);
        } else if result.is_pointer()
            && self.types.target(result).map(|ty| ty.shape) != self.types.target(function.result).map(|ty| ty.shape)
        {
            function.result = Type::UNKNOWN;
        }
        for (index, parameter) in parameters.iter().enumerate() {
            match function.parameters.get_mut(index) {
                Some(known) if function.is_defined => known.ty = shared(known.ty, parameter.ty),
                Some(_) => {}
                None => {
                    function.parameters.push(Formal { ty: parameter.ty, node: flow.node(), id: self.usage.parameter() })
                }
            }
        }
        Ok(entity)
    }

    pub(super) fn define_function(&mut self, entity: EntityId, declarator: Declarator) -> Parsed {
        let (Shape::Function(result), Some((_, parameters)), Some(function)) =
            (declarator.ty.shape, declarator.parameters, &mut self.facts[entity.index()].function)
        else {
            return Err(self.unexpected("`;`"));
        };
        function.is_defined = true;
        let (is_kernel, result_node) = (function.is_kernel(), function.result_node);
        let parameters: Vec<_> = parameters.into_iter().zip(function.parameters.iter().copied()).collect();
        self.scopes.enter();
        self.frame = FrameBuilder::default();
        let mut walked = tree::Function {
            parameters: Vec::new(),
            result: self.sort(self.types.get(result)),
            first_step: self.tree.steps.len(),
            has_jumps: false,
        };
        for (parameter, formal) in &parameters {
            let in_tree = self.tree.declare(self.sort(parameter.ty));
            walked.parameters.push(in_tree);
            let node = Some(formal.node);
            if !parameter.ty.is_pointer() {
                // A pointer that is passed as anything else is lost from sight.
                self.flow.lose(node);
            }
            if let Some(at) = parameter.name {
                let (bytes, storage) = self.types.storage(parameter.ty);
                let variable = Variable {
                    node: node.filter(|_| parameter.ty.is_pointer()),
                    private: Some(self.frame.declare(bytes, storage)),
                    parameter: Some(formal.id),
                    in_tree: Some(in_tree),
                    ..Variable::new(parameter.ty)
                };
                self.scopes.bind(self.name_at(at), Binding::Variable(variable));
            }
        }
        self.body = Some(Body {
            function: entity,
            result: self.types.get(result),
            result_node,
            locals: Vec::new(),
            may_skip_declarations: false,
            has_constants: false,
            packing: self.pragmas.packing.current,
            moves_repacked_type: false,
            oldest_dependency: None,
            foldable: Vec::new(),
        });
        let start = self.at;
        let outcome = self.block_up_to_its_end();
        self.step(Step::End, start);
        walked.has_jumps = self.tree.steps[walked.first_step..].iter().any(|(step, _)| matches!(step, Step::Jump));
        self.tree.define(entity, outcome.is_ok().then_some(walked));
        match outcome {
            Ok(()) => {}
            Err(fault) if fault.is_limit => return Err(fault),
            Err(fault) => {
                let unreadable = || format!("the parser cannot follow it ({})", fault.message);
                self.open.obstacle = Some(self.open.foreign_syntax.take().unwrap_or_else(unreadable));
                self.skip_body(start, &parameters)?;
            }
        }
        self.scopes.leave();
        if let (Some(body), Some(function)) = (self.body.take(), &mut self.facts[entity.index()].function) {
            function.locals.extend(body.locals);
            let (bytes, storage) = self.types.storage(body.result);
            self.frame.reserve_result(bytes, storage);
            let frame = std::mem::take(&mut self.frame).finish();
            function.pauses |= frame.pauses;
            function.frames.push(frame);
            if !body.has_constants {
                self.open.item.hoisted.clear();
                self.open.item.holes.clear();
            } else if body.moves_repacked_type {
                self.obstruct("it has kernel-scope constants, and a type under a `#pragma pack` of its own");
            }
        }
        // Only now, so that a pragma after the brace is read as being at program scope.
        self.eat(sym::RBRACE);
        if is_kernel {
            self.signatures.push(Signature { entity, parameters });
        }
        Ok(())
    }

    /// Assumes the worst of a body that could not be parsed.
    fn skip_body(&mut self, start: usize, parameters: &[(Parameter, Formal)]) -> Parsed {
        while self.scopes.depth() > 1 {
            self.scopes.leave();
        }
        (self.at, self.token) = (start, self.tokens.list[start]);
        self.open.uses |= Uses::UNKNOWN;
        for (_, formal) in parameters {
            self.flow.lose(Some(formal.node));
            self.usage.name(Some(formal.id));
        }
        self.skip_up_to_group_end(sym::LBRACE, sym::RBRACE)
    }
}
