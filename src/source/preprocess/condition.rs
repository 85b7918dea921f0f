//! The arithmetic of `#if`.

use super::expand::balanced;
use super::state::{Definition, Preprocessor};
use crate::source::fault::Fault;
use crate::source::lex::lexer::{apply_operator, integer_value};
use crate::source::lex::token::{Kind, Symbol, Token, sym};
use crate::source::probe::Answer;

/// What is left of an expression.
struct Rest<'a> {
    tokens: &'a [Token],
    directive: Token,
    /// Drivers reckon in 64 or in 128 bits, and some value so far would tell which.
    depends_on_width: bool,
}

impl Rest<'_> {
    fn checked(&mut self, answer: Answer) -> Answer {
        self.depends_on_width |= if answer.unsigned { answer.value < 0 } else { answer.value == i64::MIN };
        answer
    }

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
        let tokens = tokens?;
        let mut rest = Rest { tokens: &tokens, directive, depends_on_width: false };
        let result = self.choice(&mut rest, true)?;
        if !rest.tokens.is_empty() {
            return Err(self.malformed(&rest));
        }
        if rest.depends_on_width {
            return self.ask_whole(&tokens, directive);
        }
        Ok(result.value != 0)
    }

    fn ask_whole(&mut self, tokens: &[Token], directive: Token) -> Result<bool, Fault> {
        let word = |token: &Token| match self.macros.get(token.symbol.index()).map(|state| &state.definition) {
            None | Some(Definition::Unknown) => self.symbols.text(token.symbol),
            _ => "0",
        };
        let question = format!("!!({})", tokens.iter().map(word).collect::<Vec<_>>().join(" "));
        Ok(self.ask(question, directive)?.value != 0)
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
        self.has_looked_for_file = true;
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
        // A chain of `?:` goes round the loop, so that it takes no stack.
        let (mut chosen, mut unsigned) = (None, false);
        loop {
            let test = self.binary(rest, 1, counts && chosen.is_none())?;
            if !rest.eat(sym::QUESTION) {
                return Ok(
                    rest.checked(Answer { value: chosen.unwrap_or(test.value), unsigned: unsigned || test.unsigned })
                );
            }
            let is_chosen = chosen.is_none() && test.value != 0;
            let yes = self.nested(rest.directive, |this| this.choice(rest, counts && is_chosen))?;
            if !rest.eat(sym::COLON) {
                return Err(self.malformed(rest));
            }
            unsigned |= yes.unsigned;
            chosen = chosen.or(is_chosen.then_some(yes.value));
        }
    }

    fn binary(&mut self, rest: &mut Rest<'_>, weakest: u8, counts: bool) -> Result<Answer, Fault> {
        let mut left = self.operand(rest, counts)?;
        while rest.peek().symbol.precedence() >= weakest {
            let operator = rest.take().symbol;
            let is_settled = (operator == sym::AND && left.value == 0) || (operator == sym::OR && left.value != 0);
            let right = self.binary(rest, operator.precedence() + 1, counts && !is_settled)?;
            let unsigned = left.unsigned || (right.unsigned && !matches!(operator, sym::SHL | sym::SHR));
            let exact = apply_operator(operator, left.value, right.value, unsigned);
            // The driver also judges what we have no value for, such as a shift by 64.
            rest.depends_on_width |= counts && exact.is_none_or(|exact| i64::try_from(exact).is_err());
            rest.depends_on_width |= unsigned && (left.value < 0 || right.value < 0);
            let value = exact.unwrap_or(0) as i64;
            left = rest.checked(Answer { value, unsigned: unsigned && !operator.gives_truth() });
        }
        Ok(left)
    }

    fn operand(&mut self, rest: &mut Rest<'_>, counts: bool) -> Result<Answer, Fault> {
        let operand = self.nested(rest.directive, |this| this.unary(rest, counts))?;
        Ok(rest.checked(operand))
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
                let operand = self.operand(rest, counts)?;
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
