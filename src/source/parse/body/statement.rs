//! Statements.

use super::operand::Operand;
use crate::source::builtins::Uses;
use crate::source::indexing::tree::{NodeId, Step};
use crate::source::lex::token::{Kind, sym};
use crate::source::parse::declarations::attribute::Attributes;
use crate::source::parse::parser::{Parsed, Parser};
use crate::source::parse::scope::Binding;
use crate::source::typing::types::Type;

impl Parser {
    /// Reads from `{` on, and stops at the matching `}`.
    pub(crate) fn block_up_to_its_end(&mut self) -> Parsed {
        self.expect(sym::LBRACE)?;
        while !self.sees(sym::RBRACE) {
            self.statement()?;
        }
        Ok(())
    }

    pub(super) fn block(&mut self) -> Parsed {
        self.scopes.enter();
        let frame_scope = self.frame.enter_scope();
        self.block_up_to_its_end()?;
        self.frame.leave_scope(frame_scope);
        self.scopes.leave();
        self.advance();
        Ok(())
    }

    /// `({ ...; value; })`, from the brace on.
    pub(super) fn statement_expression(&mut self) -> Parsed<Operand> {
        self.depend_on_block(None);
        self.last_value = None;
        self.step(Step::InnerStatements, self.at);
        self.nested(Self::block)?;
        let node = if let Some(&(Step::Evaluate(last), _)) = self.tree.steps.last() { last } else { NodeId::UNKNOWN };
        Ok(Operand { points: self.last_value, node, ..Operand::of(Type::UNKNOWN) })
    }

    pub(super) fn starts_declaration(&mut self) -> bool {
        if self.token.kind != Kind::Identifier {
            return false;
        }
        // Two names in a row: the first is a type that only the driver declares.
        self.starts_type(self.token)
            || self.sees(sym::STATIC_ASSERT)
            || (self.peek().kind == Kind::Identifier
                && !matches!(
                    self.token.symbol,
                    sym::SIZEOF
                        | sym::VEC_STEP
                        | sym::EXTENSION
                        | sym::REAL
                        | sym::REAL_SHORT
                        | sym::IMAG
                        | sym::IMAG_SHORT
                )
                && matches!(self.lookup(self.token.symbol), Binding::Undeclared(_)))
    }

    pub(super) fn parenthesised(&mut self) -> Parsed<NodeId> {
        self.expect(sym::LPAREN)?;
        let node = self.expression()?.node;
        self.expect(sym::RPAREN).map(|_| node)
    }

    pub(super) fn inner_statement(&mut self) -> Parsed {
        // A block counts its own level.
        if self.sees(sym::LBRACE) { self.statement() } else { self.nested(Self::statement) }
    }

    fn may_jump(&mut self) {
        if let Some(body) = &mut self.body {
            body.may_skip_declarations = true;
        }
    }

    fn statement(&mut self) -> Parsed {
        let mut open_ifs = 0;
        self.statement_after_ifs(&mut open_ifs)?;
        (0..open_ifs).for_each(|_| self.step(Step::End, self.at));
        Ok(())
    }

    /// Labels and `else if` go round the loop, so that long chains of them take no stack.
    fn statement_after_ifs(&mut self, open_ifs: &mut usize) -> Parsed {
        let mut attributes_start = None;
        loop {
            let hints = attributes_start.take();
            let (symbol, start) = (self.token.symbol, self.at);
            if matches!(symbol, sym::WHILE | sym::FOR | sym::DO | sym::GOTO) {
                self.open.uses |= Uses::LOOPS;
            }
            match symbol {
                sym::LBRACE => return self.nested(Self::block),
                sym::IF => {
                    self.advance();
                    let condition = self.parenthesised()?;
                    self.step(Step::If(condition), start);
                    *open_ifs += 1;
                    self.inner_statement()?;
                    if self.eat(sym::ELSE) {
                        self.step(Step::Else, start);
                        continue;
                    }
                    return Ok(());
                }
                sym::WHILE | sym::FOR | sym::DO => return self.loop_statement(hints.unwrap_or(self.at)),
                sym::SWITCH => return self.switch(),
                sym::CASE => {
                    self.advance();
                    self.conditional()?;
                    if self.eat(sym::ELLIPSIS) {
                        self.conditional()?;
                    }
                    self.expect(sym::COLON)?;
                    continue;
                }
                sym::GOTO => {
                    self.advance();
                    self.expect_name()?;
                    self.may_jump();
                    self.step(Step::Jump, start);
                }
                sym::BREAK | sym::CONTINUE => {
                    self.advance();
                    self.step(if symbol == sym::BREAK { Step::Break } else { Step::Continue }, start);
                }
                sym::RETURN => self.return_statement()?,
                sym::SEMICOLON => {}
                sym::RBRACE => return Ok(()),
                _ if self.sees_attributes() => {
                    let (at, token) = (self.at, self.token);
                    self.attributes(&mut Attributes::default())?;
                    if !self.starts_type(self.token) {
                        attributes_start = Some(at);
                        continue;
                    }
                    (self.at, self.token) = (at, token);
                    return self.declaration();
                }
                _ if self.token.kind == Kind::Identifier && self.peek().symbol == sym::COLON => {
                    self.advance();
                    self.advance();
                    continue;
                }
                sym::ASM | sym::GNU_ASM | sym::GNU_ASM_SHORT
                    if self.peek().kind == Kind::Identifier || self.peek().symbol == sym::LPAREN =>
                {
                    self.assembly()?
                }
                _ if self.starts_declaration() => return self.declaration(),
                _ => {
                    let value = self.expression()?;
                    self.last_value = self.pointee(value);
                    self.step(Step::Evaluate(value.node), start);
                }
            }
            return self.expect(sym::SEMICOLON).map(drop);
        }
    }

    fn switch(&mut self) -> Parsed {
        let keyword = self.advance();
        let opened = self.tree.open(Step::Switch, keyword);
        self.tree.loops[opened].test = self.parenthesised()?;
        let locals = self.locals.len();
        self.inner_statement()?;
        self.tree.close(opened);
        if self.locals.len() > locals {
            self.obstruct("a local variable is declared inside a switch");
        }
        Ok(())
    }

    fn return_statement(&mut self) -> Parsed {
        let keyword = self.advance();
        let mut returned = NodeId::UNKNOWN;
        if !self.sees(sym::SEMICOLON) {
            let value = self.expression()?;
            if let Some((result, node)) = self.body.as_ref().map(|body| (body.result, body.result_node)) {
                self.note_conversion(result, value);
                self.store(result.is_pointer().then_some(node), value);
            }
            returned = value.node;
        }
        self.step(Step::Return(returned), keyword);
        Ok(())
    }
}
