//! Inline assembly. PTX that only computes on its operands means the same in an uber-kernel; any other is an obstacle.

use super::operand::Operand;
use crate::source::indexing::tree::{Node, NodeId, Step};
use crate::source::lex::token::{Kind, sym};
use crate::source::parse::parser::{Parsed, Parser};
use crate::source::typing::types::Shape;

/// The instructions that see neither memory nor other work-items.
const ARITHMETIC: &str = "abs add addc and bfe bfi bfind bmsk brev clz cnot copysign cos cvt div dp2a dp4a ex2 fma fns lg2 \
    lop3 mad mad24 madc max min mov mul mul24 neg not or popc prmt rcp rem rsqrt sad selp set setp shf shl shr sin slct sqrt \
    sub subc szext tanh testp vabsdiff vadd vmad vmax vmin vset vshl vshr vsub xor";

fn is_arithmetic(template: &str) -> bool {
    // Ids and clocks are special registers, which have names where operands have numbers.
    let has_only_operands = template.split('%').skip(1).all(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let computes = |statement: &str| {
        // A word that starts with `@` is a predicate.
        let mut words = statement.split_whitespace().skip_while(|word| word.starts_with('@'));
        words.next().is_none_or(|opcode| match opcode.split_once('.') {
            Some(("", directive)) => directive.split('.').next() == Some("reg"),
            Some((name, _types)) => ARITHMETIC.split(' ').any(|known| known == name),
            None => false,
        })
    };
    let spaced = template.replace("\\n", " ").replace("\\t", " ").replace(['{', '}'], " ");
    has_only_operands && !spaced.contains(['[', '\\']) && spaced.split(';').all(computes)
}

impl Parser {
    /// From the keyword to the closing parenthesis. Each output gets a value of which nothing is known.
    pub(super) fn assembly(&mut self) -> Parsed {
        let keyword = self.advance();
        if ["volatile", "__volatile", "__volatile__"].contains(&self.tokens.text(self.token)) {
            self.advance();
        }
        if !self.eat(sym::LPAREN) || !is_arithmetic(&self.strings()) {
            return self.give_up_assembly();
        }
        let (outputs, inputs) = (self.assembly_operands()?, self.assembly_operands()?);
        if self.eat(sym::COLON) {
            while !self.strings().is_empty() && self.eat(sym::COMMA) {}
        }
        let inputs = self.tree.add_list(&Vec::<NodeId>::from_iter(inputs.iter().map(|(_, input)| input.node)));
        let mut value = self.node(Node::Opaque(inputs));
        for (constraint, output) in outputs {
            let operator = if constraint.starts_with('+') { sym::CARET_ASSIGN } else { sym::ASSIGN };
            value = self.modify(output, Node::Assign(operator, output.node, value)).node;
        }
        self.step(Step::Evaluate(value), keyword);
        self.expect(sym::RPAREN).map(drop)
    }

    /// The list after the next colon, if there is one. Each has its constraint.
    fn assembly_operands(&mut self) -> Parsed<Vec<(String, Operand)>> {
        let (mut operands, mut goes_on) = (Vec::new(), self.eat(sym::COLON));
        while goes_on && !self.sees(sym::COLON) && !self.sees(sym::RPAREN) {
            let constraint = self.strings();
            let is_register =
                matches!(constraint.trim_start_matches(['=', '+', '&']), "c" | "h" | "r" | "l" | "f" | "d" | "n" | "i");
            if !is_register || !self.eat(sym::LPAREN) {
                return self.give_up_assembly();
            }
            let operand = self.nested(Self::expression)?;
            if matches!(operand.ty.shape, Shape::Array(..))
                || self.pointee(operand).is_some()
                || operand.ty.is_pointer()
            {
                return self.give_up_assembly();
            }
            self.expect(sym::RPAREN)?;
            operands.push((constraint, operand));
            goes_on = self.eat(sym::COMMA);
        }
        Ok(operands)
    }

    /// The text of the string literals that come next, with escapes as they are written.
    fn strings(&mut self) -> String {
        let mut text = String::new();
        while self.token.kind == Kind::String {
            text += self.tokens.text(self.token).trim_matches('"');
            self.advance();
        }
        text
    }

    /// It may do anything, so the body is given up as a whole.
    fn give_up_assembly<T>(&mut self) -> Parsed<T> {
        self.obstruct_with_foreign_syntax("it uses inline assembly");
        Err(self.fault("inline assembly"))
    }
}
