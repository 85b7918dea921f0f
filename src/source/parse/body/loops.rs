//! Loops: whether they may be long, and how many copies of its body an unrolling hint asks for.

use crate::source::builtins::Uses;
use crate::source::indexing::tree::{NodeId, Step};
use crate::source::lex::token::{Kind, Symbol, sym};
use crate::source::parse::parser::{Parsed, Parser};
use crate::source::typing::constant::Constant;

/// For a loop whose bound may become constant only once its function is inlined.
const UNKNOWN_ROUNDS: u64 = 16;
const MAX_SHORT_ROUNDS: u64 = 16;

impl Parser {
    /// `hints` is the first token of the attributes before the loop, or else the loop's keyword.
    pub(super) fn loop_statement(&mut self, hints: usize) -> Parsed {
        let unrolling = self.unrolling(hints);
        let keyword = self.token.symbol;
        self.advance();
        self.scopes.enter();
        let frame_scope = self.frame.enter_scope();
        let header = self.at;
        self.largest_constant = 0;
        if keyword == sym::FOR {
            self.first_clause()?;
        }
        let opened = self.tree.open(Step::Loop, hints);
        match keyword {
            sym::FOR => self.later_clauses(opened)?,
            sym::WHILE => self.tree.loops[opened].test = self.parenthesised()?,
            _ => {}
        }
        let mut may_be_long = keyword != sym::DO && !self.is_short(header);
        let unrolled = unrolling.map(|count| count.unwrap_or_else(|| self.rounds(header)));
        self.frame.enter_loop(unrolled);
        self.inner_statement()?;
        self.frame.leave_loop(unrolled);
        if keyword == sym::DO {
            self.expect(sym::WHILE)?;
            let condition = self.at;
            self.tree.loops[opened].test = self.parenthesised()?;
            self.tree.loops[opened].tests_first = false;
            // Macros are often wrapped in `do ... while (0)`.
            may_be_long = self.at - condition > 3;
            self.expect(sym::SEMICOLON)?;
        }
        self.tree.close(opened);
        if may_be_long {
            self.open.uses |= Uses::LONG_LOOPS;
        }
        self.frame.leave_scope(frame_scope);
        self.scopes.leave();
        Ok(())
    }

    fn first_clause(&mut self) -> Parsed {
        let open = self.expect(sym::LPAREN)?;
        if self.starts_declaration() {
            return self.declaration();
        }
        let node = self.clause(sym::SEMICOLON)?;
        self.step(Step::Evaluate(node), open);
        self.expect(sym::SEMICOLON).map(drop)
    }

    /// `opened` is the loop's position in the tree.
    fn later_clauses(&mut self, opened: usize) -> Parsed {
        let start = self.at;
        self.tree.loops[opened].test = self.clause(sym::SEMICOLON)?;
        self.tree.loops[opened].test_tokens = self.tokens_from(start);
        self.expect(sym::SEMICOLON)?;
        self.tree.loops[opened].next = self.clause(sym::RPAREN)?;
        self.expect(sym::RPAREN).map(drop)
    }

    fn clause(&mut self, end: Symbol) -> Parsed<NodeId> {
        if self.sees(end) { Ok(NodeId::UNKNOWN) } else { Ok(self.expression()?.node) }
    }

    /// Whether the header that has just been read, from that token on, halves or doubles its counter, or counts it up to
    /// a small number. It is a guess, and decides only what is tried first.
    fn is_short(&self, header: usize) -> bool {
        let tail = &self.tokens.list[header.max(self.at.saturating_sub(24))..self.at];
        let mut clauses = tail.rsplit(|token| token.symbol == sym::SEMICOLON);
        let (Some(step), Some(condition)) = (clauses.next(), clauses.next()) else { return false };
        let is_small = |bound: Constant| bound.value.unsigned_abs() <= MAX_SHORT_ROUNDS;
        step.iter().any(|token| is_geometric(token.symbol))
            || matches!(*condition, [_, less, bound] if [sym::LT, sym::LE].contains(&less.symbol)
                && Constant::literal(self.tokens.text(bound)).is_some_and(is_small))
    }

    /// `Some` if a pragma or an attribute asks to unroll the loop here, with the count if it gives one.
    fn unrolling(&self, hints: usize) -> Option<Option<u64>> {
        let pragmas = self.tokens.list[..hints].iter().rev().take_while(|token| token.kind == Kind::Pragma).count();
        let spellings: Vec<&str> =
            self.tokens.list[hints - pragmas..self.at].iter().map(|&token| self.tokens.text(token)).collect();
        let text = spellings.join(" ");
        let (before, operand) = text.split_once("unroll")?;
        if before.ends_with("no") || operand.contains("disable") {
            return None;
        }
        let after_name = operand.trim_start_matches("_hint").trim_start_matches("_count");
        let count = Constant::literal(after_name.trim_matches(['(', ')', ' '])).map(|count| count.value.unsigned_abs());
        (count != Some(1)).then_some(count.filter(|&count| count > 0))
    }

    /// A guess at the rounds of the loop whose header, from that token on, has just been read.
    fn rounds(&self, header: usize) -> u64 {
        if self.largest_constant < 3 {
            return UNKNOWN_ROUNDS;
        }
        // The end of the header is enough, and keeps the time linear where headers nest.
        let step = &self.tokens.list[header.max(self.at.saturating_sub(8))..self.at];
        let step = step.rsplit(|token| token.symbol == sym::SEMICOLON).next().unwrap_or(step);
        let Some(operator) = step.iter().position(|token| token.symbol.is_assignment()) else {
            return self.largest_constant;
        };
        let amount = step.get(operator + 1).and_then(|&token| Constant::literal(self.tokens.text(token)));
        if is_geometric(step[operator].symbol) {
            return u64::from(self.largest_constant.ilog2()) + 1;
        }
        self.largest_constant.div_ceil(amount.map_or(1, |amount| amount.value.unsigned_abs().max(1)))
    }
}

fn is_geometric(assignment: Symbol) -> bool {
    matches!(assignment, sym::SHL_ASSIGN | sym::SHR_ASSIGN | sym::STAR_ASSIGN | sym::SLASH_ASSIGN)
}
