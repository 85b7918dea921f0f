//! Declarations of variables and types, at program scope and in blocks.

use std::ops::Range;

use super::declarator::Declarator;
use super::specifiers::Specifiers;
use crate::source::builtins::Uses;
use crate::source::entity::EntityId;
use crate::source::indexing::tree::{Node, NodeId, Step};
use crate::source::kernel::Space;
use crate::source::lex::token::{Kind, sym};
use crate::source::parse::parser::{Parsed, Parser};
use crate::source::parse::scope::{Binding, Variable};
use crate::source::typing::types::{Shape, Type};
use crate::source::unit::{LocalVariable, Mark};

impl Parser {
    pub(crate) fn declaration(&mut self) -> Parsed {
        let (start, first_entity) = (self.at, EntityId(self.entities.len() as u32));
        if self.eat(sym::STATIC_ASSERT) {
            self.skip_group(sym::LPAREN, sym::RPAREN)?;
            let end = self.expect(sym::SEMICOLON)?;
            self.marks[start..end].fill(Mark::Dropped);
            return Ok(());
        }
        let outer_dependency = self.body.as_mut().map(|body| body.oldest_dependency.replace(first_entity));
        let specifiers = self.specifiers()?;
        let specifier_tokens = start..self.at;
        let (mut constants, mut others) = (Vec::new(), 0);
        let mut more = !self.sees(sym::SEMICOLON);
        while more {
            let first = self.at;
            let declarator = self.declarator(&specifiers)?;
            let Some(name) = declarator.name else { return Err(self.unexpected("a name")) };
            let mut is_constant = false;
            if specifiers.is_typedef {
                let entity = if self.scopes.depth() == 0 { self.declare_linked(name) } else { self.declare(name) };
                let ty = Type { align: declarator.attributes.align.or(declarator.ty.align), ..declarator.ty };
                self.scopes.bind(self.name_at(name), Binding::Typedef(ty, Some(entity)));
            } else if matches!(declarator.ty.shape, Shape::Function(_)) {
                let function = self.declare_function(&specifiers, &declarator, name)?;
                if self.sees(sym::LBRACE) && self.scopes.depth() == 0 {
                    return self.define_function(function, declarator);
                }
            } else {
                is_constant = declarator.ty.space == Space::Constant && !specifiers.is_extern;
                self.variable(&specifiers, &declarator, name)?;
            }
            if is_constant {
                constants.push(first..self.at);
            } else if !specifiers.is_typedef {
                others += 1;
            }
            more = self.eat(sym::COMMA);
        }
        let end = self.expect(sym::SEMICOLON)?;
        if let Some(outer) = outer_dependency {
            if others == 0 || !constants.is_empty() {
                self.hoist(specifier_tokens, end, constants, others > 0, first_entity);
            }
            self.depend_on_block(outer);
        }
        Ok(())
    }

    /// Moves kernel-scope constants to program scope, and with them the types that they may need.
    fn hoist(
        &mut self,
        specifiers: Range<usize>,
        end: usize,
        constants: Vec<Range<usize>>,
        is_mixed: bool,
        first_entity: EntityId,
    ) {
        let Some(body) = &mut self.body else { return };
        body.has_constants |= !constants.is_empty();
        if body.oldest_dependency < Some(first_entity) {
            if !constants.is_empty() {
                self.obstruct("a kernel-scope constant depends on a variable of the kernel");
            }
            return;
        }
        let defines_type = self.tokens.list[specifiers.clone()].iter().any(|token| token.symbol == sym::LBRACE);
        body.moves_repacked_type |= defines_type && body.packing != self.pragmas.packing.current;
        for (at, value) in body.foldable.drain(..).filter(|(at, _)| *at >= specifiers.start) {
            self.marks[at] = Mark::Folded(value);
        }
        self.facts[first_entity.index()..].iter_mut().for_each(|facts| facts.is_hoisted = true);
        let item = &mut self.open.item;
        if !is_mixed {
            item.hoisted.push([specifiers.start..end, end..end]);
            item.holes.push(specifiers.start..end + 1);
            return;
        }
        let mut leading_end = specifiers.end;
        for constant in constants {
            item.hoisted.push([specifiers.clone(), constant.clone()]);
            // Each takes one comma with it: the one after it, until a declarator has stayed.
            if constant.start == leading_end {
                leading_end = constant.end + 1;
                item.holes.push(constant.start..leading_end);
            } else {
                item.holes.push(constant.start - 1..constant.end);
            }
        }
    }

    fn variable(&mut self, specifiers: &Specifiers, declarator: &Declarator, name: usize) -> Parsed {
        let mut variable = Variable::new(declarator.ty);
        let is_linked = self.scopes.depth() == 0 || specifiers.is_extern;
        let space = variable.ty.space;
        if is_linked || specifiers.is_static || space == Space::Constant {
            let entity = if is_linked { self.declare_linked(name) } else { self.declare(name) };
            variable.entity = Some(entity);
            if space != Space::Constant && !variable.ty.is_const {
                variable.node = Some(*self.facts[entity.index()].memory.get_or_insert_with(|| self.flow.node()));
            }
        } else if space == Space::Local {
            variable.is_in_pool = true;
            variable.ty.align = declarator.attributes.align.or(variable.ty.align);
        } else if variable.ty.is_pointer() {
            variable.node = Some(self.flow.node());
        }
        if variable.entity.is_none() && !variable.is_in_pool {
            variable.in_tree = Some(self.tree.declare(self.sort(variable.ty)));
        }
        self.scopes.bind(self.name_at(name), Binding::Variable(variable));
        let mut first_value = NodeId::UNKNOWN;
        if self.eat(sym::ASSIGN) {
            first_value = self.initialise(&mut variable)?;
            if variable.value.is_some() || variable.is_plain_sampler || variable.ty != declarator.ty {
                self.scopes.bind(self.name_at(name), Binding::Variable(variable));
            }
        }
        if let Some(id) = variable.in_tree {
            self.step(Step::Declare(id, first_value), name);
        }
        let size = self.types.layout(variable.ty).map(|layout| layout.size);
        match space {
            Space::Local => self.local_variable(declarator, name),
            Space::Constant => self.open.constant_bytes += size.unwrap_or(0),
            _ if variable.entity.is_some() => {}
            _ => {
                // Only now, since the initialiser may give an array its length.
                let (bytes, storage) = self.types.storage(variable.ty);
                variable.private = Some(self.frame.declare(bytes, storage));
                self.scopes.bind(self.name_at(name), Binding::Variable(variable));
            }
        }
        Ok(())
    }

    fn initialise(&mut self, variable: &mut Variable) -> Parsed<NodeId> {
        if self.sees(sym::LBRACE) {
            let (length, node) = self.initialiser_list(variable.ty)?;
            if let Shape::Array(element, None) = variable.ty.shape {
                variable.ty.shape = Shape::Array(element, length);
            }
            return Ok(node);
        }
        let start = self.at;
        let value = self.assignment()?;
        self.note_conversion(variable.ty, value);
        variable.is_plain_sampler = variable.ty.shape == Shape::Sampler && self.has_read_plain_sampler(start);
        self.store(variable.node.filter(|_| variable.entity.is_none()), value);
        if variable.ty.is_const || variable.ty.space == Space::Constant {
            variable.value = value.value.and_then(|value| value.converted(variable.ty));
        }
        Ok(value.node)
    }

    /// Reads `{...}`, and gives the length of the array `ty` that it fills where that is plain to see, and its node.
    pub(crate) fn initialiser_list(&mut self, ty: Type) -> Parsed<(Option<u32>, NodeId)> {
        self.expect(sym::LBRACE)?;
        let holds_aggregates =
            self.types.target(ty).is_some_and(|element| matches!(element.shape, Shape::Array(..) | Shape::Record(_)));
        let mut length = Some(0);
        let mut parts = Vec::new();
        while !self.sees(sym::RBRACE) {
            while self.sees(sym::DOT) || self.sees(sym::LBRACKET) {
                length = None;
                if self.eat(sym::DOT) {
                    self.expect_name()?;
                } else {
                    self.advance();
                    self.nested(Self::conditional)?;
                    if self.eat(sym::ELLIPSIS) {
                        self.nested(Self::conditional)?;
                    }
                    self.expect(sym::RBRACKET)?;
                }
                self.eat(sym::ASSIGN);
            }
            if self.sees(sym::LBRACE) {
                parts.push(self.nested(|this| this.initialiser_list(Type::UNKNOWN))?.1);
            } else {
                length = length.filter(|_| !holds_aggregates && self.token.kind != Kind::String);
                let value = self.nested(Self::assignment)?;
                self.escape(value);
                parts.push(value.node);
            }
            length = length.map(|length| length + 1);
            if !self.eat(sym::COMMA) {
                break;
            }
        }
        self.expect(sym::RBRACE)?;
        let parts = self.tree.add_list(if self.body.is_some() { &parts } else { &[] });
        Ok((length, self.node(Node::Braces(parts))))
    }

    fn local_variable(&mut self, declarator: &Declarator, name: usize) {
        self.open.uses |= Uses::LOCAL_VARIABLES;
        let (Some(layout), Some(body)) = (self.types.layout(declarator.ty), &mut self.body) else {
            return self.obstruct("the size of a local variable could not be worked out");
        };
        if body.may_skip_declarations {
            return self.obstruct("a jump may pass the declaration of a local variable");
        }
        // Compilers align local arrays generously, and kernels that cast them to vectors rely on it.
        let align = layout
            .align
            .max(declarator.attributes.align.map_or(1, u64::from))
            .max(layout.size.next_power_of_two().min(16));
        body.locals.push((self.locals.len(), align));
        self.marks[name] = Mark::Local;
        self.marks[self.at] = Mark::LocalEnd(self.locals.len() as u32);
        self.locals.push(LocalVariable { name: self.name_at(name), offset: 0, bytes: layout.size });
        if align > 128 {
            self.obstruct("a local variable is aligned to more than 128 bytes");
        }
    }
}
