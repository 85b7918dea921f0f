//! Expressions, each reduced to its type, its constant value and the pointers that it stems from.

use super::operand::{Operand, Place};
use crate::source::builtins::Uses;
use crate::source::indexing::tree::{self, Memory, NodeId};
use crate::source::kernel::Space;
use crate::source::lex::token::{Kind, Symbol, sym};
use crate::source::parse::parser::{Parsed, Parser};
use crate::source::parse::scope::{Binding, Variable};
use crate::source::pointers::flow::{Node, Writes};
use crate::source::pointers::usage::ParameterId;
use crate::source::typing::constant::Constant;
use crate::source::typing::scalar::ScalarType;
use crate::source::typing::types::{Shape, Type};
use crate::source::unit::Mark;

impl Parser {
    /// What the operand points at once it is used as a value: an array then points into itself.
    pub(super) fn pointee(&mut self, operand: Operand) -> Option<Node> {
        match operand.ty.shape {
            Shape::Array(..) | Shape::Unknown => self.flow.either(operand.points, operand.within()),
            _ => operand.points,
        }
    }

    pub(crate) fn escape(&mut self, operand: Operand) {
        let node = self.pointee(operand);
        self.flow.lose(node);
    }

    /// Puts `value` in something, which is followed further only if it has a node.
    pub(crate) fn store(&mut self, node: Option<Node>, value: Operand) {
        let source = self.pointee(value);
        match node {
            Some(node) => self.flow.copy(node, source),
            None => self.flow.lose(source),
        }
    }

    pub(super) fn expression(&mut self) -> Parsed<Operand> {
        let mut operand = self.assignment()?;
        while self.eat(sym::COMMA) {
            let last = self.assignment()?;
            let node = self.node(tree::Node::Comma(operand.node, last.node));
            operand = Operand { points: self.pointee(last), node, ..Operand::of(self.decayed(last.ty)) };
        }
        Ok(operand)
    }

    fn decayed(&mut self, ty: Type) -> Type {
        match (ty.shape, self.types.target(ty)) {
            (Shape::Array(..), Some(element)) => self.types.pointer_to(element),
            _ => ty,
        }
    }

    pub(crate) fn assignment(&mut self) -> Parsed<Operand> {
        let target = self.conditional()?;
        if !self.token.symbol.is_assignment() {
            return Ok(target);
        }
        let operator = self.token.symbol;
        self.advance();
        let value = self.nested(Self::assignment)?;
        if operator == sym::ASSIGN {
            self.note_conversion(target.ty, value);
        }
        self.store(target.points.filter(|_| target.place == Place::PointerVariable), value);
        Ok(self.modify(target, tree::Node::Assign(operator, target.node, value.node)))
    }

    pub(super) fn modify(&mut self, target: Operand, node: tree::Node) -> Operand {
        self.flow.write(target.within(), Writes::STORES);
        if let Some(private) = target.private {
            self.frame.change(private);
        }
        Operand { points: target.points, node: self.node(node), ..Operand::of(target.ty) }
    }

    pub(crate) fn conditional(&mut self) -> Parsed<Operand> {
        let first = self.binary()?;
        if self.sees(sym::QUESTION) { self.choices(first) } else { Ok(first) }
    }

    /// A chain of `?:` goes round the loop, so that it takes no stack.
    fn choices(&mut self, mut last: Operand) -> Parsed<Operand> {
        let mut result = Operand::number(None);
        // Every choice has a say in the type of a constant result.
        let (mut is_decided, mut common) = (false, Some(Constant::int(0)));
        let mut branches = Vec::new();
        loop {
            let test = last;
            let is_last = !self.eat(sym::QUESTION);
            let choice = if is_last || self.sees(sym::COLON) { last } else { self.nested(Self::expression)? };
            if !is_decided && (is_last || test.value.is_none_or(Constant::is_true)) {
                is_decided = true;
                result.value = choice.value.filter(|_| is_last || test.value.is_some());
            }
            common = common.zip(choice.value).map(|(common, value)| common.balanced(value));
            let points = self.pointee(choice);
            result.points = self.flow.either(result.points, points);
            if choice.may_be_pointer() {
                let ty = self.decayed(choice.ty);
                let target = |ty| self.types.target(ty).map(|target| target.shape);
                result.ty = if result.ty == Type::ARITHMETIC || (ty.is_pointer() && target(ty) == target(result.ty)) {
                    ty
                } else {
                    Type::UNKNOWN
                };
            } else if matches!(choice.ty.shape, Shape::Record(_)) {
                result.ty = choice.ty;
            }
            if is_last {
                result.value = result.value.zip(common).map(|(value, common)| value.balanced(common));
                let choose = |otherwise, (test, choice)| self.node(tree::Node::Choice(test, choice, otherwise));
                result.node = branches.into_iter().rev().fold(choice.node, choose);
                return Ok(result);
            }
            branches.push((test.node, choice.node));
            self.expect(sym::COLON)?;
            last = self.binary()?;
        }
    }

    /// Operators wait on a list, so that ten levels of precedence take the stack of one.
    fn binary(&mut self) -> Parsed<Operand> {
        let base = self.waiting.len();
        loop {
            let mut right = self.unary()?;
            let next = self.token.symbol;
            while let Some(&(left, operator)) = self.waiting[base..].last()
                && operator.precedence() >= next.precedence()
            {
                self.waiting.pop();
                self.note_constant(right);
                let combined = self.combine(operator, left, right);
                right = self.as_node(combined, tree::Node::Binary(operator, left.node, right.node));
            }
            self.note_constant(right);
            if next.precedence() == 0 {
                return Ok(right);
            }
            self.waiting.push((right, next));
            self.advance();
        }
    }

    /// The bound of a loop is among the constants of its header.
    fn note_constant(&mut self, operand: Operand) {
        if let Some(constant) = operand.value {
            self.largest_constant = self.largest_constant.max(constant.value.unsigned_abs());
        }
    }

    fn combine(&mut self, operator: Symbol, left: Operand, right: Operand) -> Operand {
        if !left.may_be_pointer() && !right.may_be_pointer() {
            return Operand::number(left.value.zip(right.value).and_then(|(a, b)| a.binary(operator, b)));
        }
        let is_address = |operand: Operand| self.types.target(operand.ty).is_some();
        let ty = match operator {
            sym::MINUS if is_address(right) => {
                // Added to another pointer, the distance leads to either of them.
                self.escape(left);
                self.escape(right);
                return Operand::number(None);
            }
            sym::PLUS | sym::MINUS if is_address(left) => self.decayed(left.ty),
            sym::PLUS if is_address(right) => self.decayed(right.ty),
            sym::PLUS | sym::MINUS => Type::UNKNOWN,
            // No other operator gives a pointer, and an integer made from one has escaped already.
            _ => return Operand::number(None),
        };
        let (a, b) = (self.pointee(left), self.pointee(right));
        Operand { points: self.flow.either(a, b), ..Operand::of(ty) }
    }

    /// The expression has been read from the token `start` on.
    fn dereference(&mut self, pointer: Operand, start: usize) -> Operand {
        let place = self.pointee(pointer).map_or(Place::Untracked, Place::Within);
        let ty = self.types.target(pointer.ty).unwrap_or(Type::UNKNOWN);
        let memory = self.note_access(ty);
        let node = self.node(tree::Node::Target(pointer.node, self.tokens_from(start), memory));
        Operand { place, node, ..Operand::of(ty) }
    }

    fn unary(&mut self) -> Parsed<Operand> {
        let (operator, start) = (self.token.symbol, self.at);
        match operator {
            sym::INCREMENT
            | sym::DECREMENT
            | sym::STAR
            | sym::AMP
            | sym::PLUS
            | sym::MINUS
            | sym::TILDE
            | sym::NOT
            | sym::EXTENSION => {
                self.advance();
                let operand = self.nested(Self::unary)?;
                Ok(self.prefixed(operator, operand, start))
            }
            sym::SIZEOF | sym::ALIGNOF | sym::GNU_ALIGNOF | sym::VEC_STEP => self.size_or_alignment(operator),
            sym::REAL | sym::REAL_SHORT | sym::IMAG | sym::IMAG_SHORT => Err(self.unexpected("an expression")),
            sym::LPAREN if self.starts_type(self.peek()) => self.nested(Self::cast),
            _ => {
                let operand = self.primary()?;
                self.postfix(operand, start)
            }
        }
    }

    fn size_or_alignment(&mut self, operator: Symbol) -> Parsed<Operand> {
        self.advance();
        let ty = self.type_of_operand()?;
        let layout = self.types.layout(ty);
        if matches!(operator, sym::ALIGNOF | sym::GNU_ALIGNOF) && ty.space == Space::Local && ty.align.is_some() {
            self.obstruct("it asks for the alignment of a local variable, which becomes a pointer");
        }
        let size = |bytes| Constant::size(bytes, self.types.pointer_bytes);
        let number = Operand::number(match (operator, ty.shape) {
            (sym::SIZEOF, _) => layout.map(|layout| size(layout.size)),
            (sym::VEC_STEP, Shape::Number(_, lanes)) => Some(size(lanes.next_power_of_two().into())),
            (sym::VEC_STEP, _) => None,
            _ => layout.map(|layout| size(layout.align)),
        });
        Ok(self.as_node(number, tree::Node::Unknown))
    }

    fn prefixed(&mut self, operator: Symbol, operand: Operand, start: usize) -> Operand {
        match operator {
            sym::INCREMENT | sym::DECREMENT => {
                self.modify(operand, tree::Node::Increment { operator, target: operand.node, is_prefix: true })
            }
            sym::STAR => self.dereference(operand, start),
            sym::AMP => {
                self.flow.lose(operand.points);
                if let Some(private) = operand.private {
                    self.frame.take_address(private);
                }
                let node = self.node(tree::Node::Address(operand.node));
                Operand { points: operand.within(), node, ..Operand::of(self.types.pointer_to(operand.ty)) }
            }
            sym::EXTENSION => operand,
            _ => {
                let number = Operand::number(operand.value.map(|value| value.unary(operator)));
                self.as_node(number, tree::Node::Unary(operator, operand.node))
            }
        }
    }

    /// The type of what follows `sizeof` or `__typeof__`.
    pub(crate) fn type_of_operand(&mut self) -> Parsed<Type> {
        if !(self.sees(sym::LPAREN) && self.starts_type(self.peek())) {
            return Ok(self.nested(Self::unary)?.ty);
        }
        self.advance();
        let ty = self.nested(Self::type_name)?;
        self.expect(sym::RPAREN)?;
        Ok(ty)
    }

    fn cast(&mut self) -> Parsed<Operand> {
        let open = self.advance();
        let ty = self.type_name()?;
        self.expect(sym::RPAREN)?;
        let start = self.at;
        if self.sees(sym::LBRACE) {
            let node = self.compound_literal(ty)?;
            return self.postfix(Operand { node, ..Operand::of(ty) }, open);
        }
        let before = self.tree.last_node();
        let operand = self.unary()?;
        self.note_cast(ty, operand, before);
        if ty.shape == Shape::Void
            && let Some(parameter) = self.lone_parameter(start)
        {
            self.usage.excuse(parameter);
        }
        let mut points = self.pointee(operand);
        if !ty.is_pointer() && ty.shape != Shape::Void {
            self.flow.lose(points.take());
        }
        let node = tree::Node::Cast(self.sort(ty), operand.node);
        // `(int2)(1, 2).x` is read as a cast of the member, so the type of a vector cast is not to be trusted.
        let ty = if matches!(ty.shape, Shape::Number(_, 2..)) { Type::ARITHMETIC } else { ty };
        let value = operand.value.and_then(|value| value.converted(ty));
        Ok(self.as_node(Operand { points, value, ..Operand::of(ty) }, node))
    }

    fn compound_literal(&mut self, ty: Type) -> Parsed<NodeId> {
        let (length, node) = self.initialiser_list(ty)?;
        let filled = match ty.shape {
            Shape::Array(element, None) => Type { shape: Shape::Array(element, length), ..ty },
            _ => ty,
        };
        let (bytes, storage) = self.types.storage(filled);
        self.frame.reserve(bytes, storage);
        Ok(node)
    }

    fn postfix(&mut self, mut operand: Operand, start: usize) -> Parsed<Operand> {
        loop {
            operand = match self.token.symbol {
                sym::LBRACKET => {
                    self.advance();
                    let index = self.nested(Self::expression)?;
                    self.expect(sym::RBRACKET)?;
                    self.subscript(operand, index, start)
                }
                sym::DOT | sym::ARROW => {
                    let whole = if self.sees(sym::ARROW) { self.dereference(operand, start) } else { operand };
                    self.advance();
                    let name = self.expect_name()?;
                    self.member(whole, self.name_at(name), NodeId::UNKNOWN)
                }
                operator @ (sym::INCREMENT | sym::DECREMENT) => {
                    self.advance();
                    self.modify(operand, tree::Node::Increment { operator, target: operand.node, is_prefix: false })
                }
                sym::LPAREN => self.nested(|this| this.call(operand))?,
                _ => return Ok(operand),
            };
        }
    }

    /// Either side may be the pointer, and with no pointer it is a lane of a vector.
    fn subscript(&mut self, operand: Operand, index: Operand, start: usize) -> Operand {
        if operand.may_be_pointer() || self.types.target(index.ty).is_some() {
            let address = self.combine(sym::PLUS, operand, index);
            let address = self.as_node(address, tree::Node::Binary(sym::PLUS, operand.node, index.node));
            return self.dereference(address, start);
        }
        if !index.may_be_pointer() || matches!(operand.ty.shape, Shape::Number(_, 2..)) {
            return self.member(operand, sym::EMPTY, index.node);
        }
        let pointee = self.pointee(index);
        let place = self.flow.either(operand.within(), pointee).map_or(Place::Untracked, Place::Within);
        let node = self.node(tree::Node::Part { whole: operand.node, name: sym::EMPTY, index: index.node });
        Operand { place, private: operand.private, node, ..Operand::of(Type::UNKNOWN) }
    }

    /// A field of a struct, or some lanes of a vector.
    fn member(&mut self, whole: Operand, name: Symbol, index: NodeId) -> Operand {
        let ty = match whole.ty.shape {
            Shape::Record(record) => {
                let fields = &self.types.records[record].fields;
                fields
                    .binary_search_by_key(&name.index(), |(field, _)| field.index())
                    .map_or(Type::UNKNOWN, |at| fields[at].1)
            }
            Shape::Number(..) | Shape::Arithmetic => Type::ARITHMETIC,
            _ => Type::UNKNOWN,
        };
        let ty = ty.qualified_as(whole.ty);
        if Memory::of(ty) == Memory::Volatile && whole.private.is_none() {
            self.tree.make_volatile(whole.node);
            self.open.uses |= Uses::SIGNALS;
        }
        if matches!(whole.ty.shape, Shape::Record(record) if self.types.records[record].is_union) {
            self.note_foreign_bytes(ty);
        }
        let mut node = self.node(tree::Node::Part { whole: whole.node, name, index });
        if matches!(ty.shape, Shape::Array(..) | Shape::Unknown) {
            // Its name stands for an address, from which any index may lead out of the whole.
            node = self.node(tree::Node::Address(node));
        }
        Operand {
            node,
            place: whole.within().map_or(Place::Untracked, Place::Within),
            private: whole.private,
            ..Operand::of(ty)
        }
    }

    fn primary(&mut self) -> Parsed<Operand> {
        match self.token.kind {
            Kind::Identifier => Ok(self.name()),
            Kind::Number | Kind::Character => {
                let text = self.tokens.text(self.token);
                let (value, is_half) = (Constant::literal(text), matches!(text, "0.5f" | "0.5F" | ".5f"));
                self.advance();
                Ok(self.as_node(Operand::number(value), tree::Node::Real { is_half }))
            }
            Kind::String => {
                while self.token.kind == Kind::String {
                    self.advance();
                }
                Ok(Operand::of(Type::UNKNOWN))
            }
            _ if self.sees(sym::LPAREN) => {
                self.advance();
                let inside = if self.sees(sym::LBRACE) && self.body.is_some() {
                    self.nested(Self::statement_expression)?
                } else {
                    self.nested(Self::expression)?
                };
                self.expect(sym::RPAREN)?;
                Ok(match self.tree.node(inside.node) {
                    tree::Node::Comma(..) | tree::Node::Lanes(_) => {
                        self.as_node(inside, tree::Node::Lanes(inside.node))
                    }
                    _ => inside,
                })
            }
            _ if self.sees(sym::CARET) => {
                self.obstruct_with_foreign_syntax("it uses a block, as device-side enqueue does");
                Err(self.unexpected("an expression"))
            }
            _ => Err(self.unexpected("an expression")),
        }
    }

    fn name(&mut self) -> Operand {
        let token = self.token;
        let at = self.advance();
        match self.lookup(token.symbol) {
            Binding::Variable(variable) => self.variable_use(variable, at),
            _ if matches!(token.symbol, sym::TRUE | sym::FALSE) => {
                let truth = Constant::int((token.symbol == sym::TRUE).into());
                self.as_node(Operand::number(Some(truth)), tree::Node::Unknown)
            }
            _ => {
                match self.tokens.text(token) {
                    "__func__" | "__FUNCTION__" | "__PRETTY_FUNCTION__" => self.obstruct("it reads its own name"),
                    // An atomic of such a scope holds only among the items of one physical group.
                    "memory_scope_work_group" => self.open.uses |= Uses::BARRIER | Uses::GROUPS,
                    "memory_scope_sub_group" => self.open.uses |= Uses::SUB_GROUPS | Uses::GROUPS,
                    _ => {}
                }
                Operand { place: Place::Callee(at as u32), ..Operand::of(Type::UNKNOWN) }
            }
        }
    }

    /// The parameter, if the expression just read from the token `start` on is its name and nothing more.
    pub(super) fn lone_parameter(&self, start: usize) -> Option<ParameterId> {
        let symbols = self.tokens.list[start..self.at].iter().map(|token| token.symbol);
        let mut from_name = symbols.skip_while(|&symbol| symbol == sym::LPAREN);
        let parameter = self.scopes.parameter(from_name.next()?)?;
        from_name.all(|symbol| symbol == sym::RPAREN).then_some(parameter)
    }

    fn variable_use(&mut self, variable: Variable, at: usize) -> Operand {
        let node = match variable.in_tree {
            _ if variable.is_plain_sampler => tree::Node::PlainSampler,
            Some(id) => tree::Node::Variable(id),
            None if (variable.is_in_pool || variable.node.is_some())
                && !matches!(variable.ty.shape, Shape::Array(..)) =>
            {
                tree::Node::Target(NodeId::UNKNOWN, [at as u32; 2], self.note_access(variable.ty))
            }
            None => tree::Node::Unknown,
        };
        let mut operand = self.as_node(Operand { value: variable.value, ..Operand::of(variable.ty) }, node);
        if let Some(entity) = variable.entity {
            self.mention(entity, at);
            if variable.node.is_some() {
                self.note_foreign_bytes(variable.ty);
            }
            operand.place = variable.node.map_or(Place::Untracked, Place::Within);
            return operand;
        }
        match (variable.value, variable.ty.shape, &mut self.body) {
            (Some(value), Shape::Number(ScalarType::Int, 1), Some(body)) => {
                body.foldable.push((at, value.value as i32))
            }
            _ => self.depend_on_block(None),
        }
        self.usage.name(variable.parameter);
        if let Some(private) = variable.private {
            self.frame.name(private);
            operand.private = Some(private);
        }
        if variable.is_in_pool {
            self.marks[at] = Mark::Local;
        } else if variable.node.is_some() {
            (operand.points, operand.place) = (variable.node, Place::PointerVariable);
        }
        operand
    }
}
