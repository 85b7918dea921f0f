//! The arithmetic of `#if`.

use super::expand::balanced;
use super::{Definition, Preprocessor};
use crate::source::Fault;
use crate::source::lexer::{apply_operator, integer_value};
use crate::source::probe::Answer;
use crate::source::token::{Kind, Symbol, Token, sym};

/// What is left of an expression.
struct Rest<'a> {
    tokens: &'a [Token],
    directive: Token,
}

impl Rest<'_> {
    fn peek(&self) -> Token {
        self.tokens.first().copied().unwrap_or(Token::END)
    }

    fn take(&mut self) -> Token {
        self.tokens.split_off_first().copied().unwrap_or(Token::END)
    }

    fn eat(&mut self, symbol: Symbol) -> bool {
        self.peek().symbol == symbol && self.take().symbol == symbol
    }
}

fn truth(at: Token, value: bool) -> Token {
    at.respelt(Kind::Number, if value { sym::ONE } else { sym::ZERO })
}

impl Preprocessor<'_> {
    pub(super) fn condition(&mut self, operand: &[Token], directive: Token) -> Result<bool, Fault> {
        self.in_condition = true;
        let tokens = self.expand_all(operand, directive);
        self.in_condition = false;
        let mut rest = Rest { tokens: &tokens?, directive };
        let result = self.choice(&mut rest, true)?;
        if !rest.tokens.is_empty() {
            return Err(self.malformed(&rest));
        }
        Ok(result.value != 0)
    }

    pub(super) fn is_defined(&mut self, name: Token) -> Result<bool, Fault> {
        Ok(match self.state_mut(name.symbol).definition {
            Definition::Macro(_) => true,
            Definition::Undefined => false,
            Definition::Unknown if matches!(name.symbol, sym::LINE | sym::FILE | sym::COUNTER) => true,
            Definition::Unknown => self.ask(format!("defined({})", self.symbols.text(name.symbol)), name)?.value != 0,
        })
    }

    pub(super) fn defined_operator(&mut self, at: Token) -> Result<Token, Fault> {
        let first = self.next_raw()?;
        let name = if first.symbol == sym::LPAREN { self.next_raw()? } else { first };
        if name.kind != Kind::Identifier || (first.symbol == sym::LPAREN && self.next_raw()?.symbol != sym::RPAREN) {
            return Err(self.fault(at, "`defined` needs a name"));
        }
        Ok(truth(at, self.is_defined(name)?))
    }

    pub(super) fn has_include(&mut self, at: Token) -> Result<Token, Fault> {
        let mut operand = Vec::new();
        loop {
            match self.next_raw()? {
                token if token.kind == Kind::End => return Err(self.fault(at, "`__has_include` is left open")),
                token if token.symbol == sym::RPAREN => break,
                token => operand.push(token),
            }
        }
        Ok(truth(at, self.find_include(operand.get(1..).unwrap_or_default(), at)?.is_some()))
    }

    fn malformed(&self, rest: &Rest<'_>) -> Fault {
        self.fault(rest.directive, "the condition is not an integer expression")
    }

    /// In each of these, `counts` is false inside an operand that short-circuiting skips.
    fn choice(&mut self, rest: &mut Rest<'_>, counts: bool) -> Result<Answer, Fault> {
        let test = self.binary(rest, 1, counts)?;
        if !rest.eat(sym::QUESTION) {
            return Ok(test);
        }
        let yes = self.nested(rest.directive, |this| this.choice(rest, counts && test.value != 0))?;
        if !rest.eat(sym::COLON) {
            return Err(self.malformed(rest));
        }
        let no = self.nested(rest.directive, |this| this.choice(rest, counts && test.value == 0))?;
        Ok(Answer { value: if test.value != 0 { yes.value } else { no.value }, unsigned: yes.unsigned || no.unsigned })
    }

    fn binary(&mut self, rest: &mut Rest<'_>, weakest: u8, counts: bool) -> Result<Answer, Fault> {
        let mut left = self.nested(rest.directive, |this| this.unary(rest, counts))?;
        while rest.peek().symbol.precedence() >= weakest {
            let operator = rest.take().symbol;
            let is_settled = (operator == sym::AND && left.value == 0) || (operator == sym::OR && left.value != 0);
            let right = self.binary(rest, operator.precedence() + 1, counts && !is_settled)?;
            let unsigned = left.unsigned || (right.unsigned && !matches!(operator, sym::SHL | sym::SHR));
            let value = match apply_operator(operator, left.value, right.value, unsigned) {
                None if counts => {
                    return Err(self.fault(rest.directive, "the condition divides by zero or shifts too far"));
                }
                value => value.unwrap_or(0),
            };
            let is_truth =
                matches!(operator, sym::LT | sym::GT | sym::LE | sym::GE | sym::EQ | sym::NE | sym::AND | sym::OR);
            left = Answer { value, unsigned: unsigned && !is_truth };
        }
        Ok(left)
    }

    fn unary(&mut self, rest: &mut Rest<'_>, counts: bool) -> Result<Answer, Fault> {
        let token = rest.take();
        match (token.kind, token.symbol) {
            (Kind::Number | Kind::Character, _) => {
                let (value, unsigned) =
                    integer_value(self.symbols.text(token.symbol)).ok_or_else(|| self.malformed(rest))?;
                Ok(Answer { value, unsigned })
            }
            (Kind::Identifier, name) => {
                // Tests such as `__has_builtin(x)` go to the driver whole.
                let length = if rest.peek().symbol == sym::LPAREN { balanced(rest.tokens) } else { Some(0) };
                let (call, after) = rest.tokens.split_at(length.ok_or_else(|| self.malformed(rest))?);
                rest.tokens = after;
                match self.state_mut(name).definition {
                    Definition::Unknown => self.ask(format!("{}{}", self.symbols.text(name), self.spell(call)), token),
                    _ => Ok(Answer::default()),
                }
            }
            (_, sym::LPAREN) => {
                let inside = self.choice(rest, counts)?;
                if rest.eat(sym::RPAREN) { Ok(inside) } else { Err(self.malformed(rest)) }
            }
            (_, sym::PLUS | sym::MINUS | sym::TILDE | sym::NOT) => {
                let operand = self.nested(token, |this| this.unary(rest, counts))?;
                Ok(match token.symbol {
                    sym::MINUS => Answer { value: operand.value.wrapping_neg(), ..operand },
                    sym::TILDE => Answer { value: !operand.value, ..operand },
                    sym::NOT => Answer { value: (operand.value == 0).into(), unsigned: false },
                    _ => operand,
                })
            }
            _ => Err(self.malformed(rest)),
        }
    }
}
