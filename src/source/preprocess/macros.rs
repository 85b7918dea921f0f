//! A macro's definition.

use rustc_hash::FxHashMap;

use crate::source::lex::token::{Kind, Symbol, Token, sym};

pub(super) struct Macro {
    /// The position of each; `None` for an object-like macro.
    pub parameters: Option<FxHashMap<Symbol, usize>>,
    pub is_variadic: bool,
    pub body: Vec<Token>,
}

impl Macro {
    /// Reads what follows the name in a `#define`.
    pub fn new(tokens: &[Token]) -> Result<Self, &'static str> {
        let mut made = Self { parameters: None, is_variadic: false, body: tokens.to_vec() };
        if tokens.first().is_some_and(|open| open.symbol == sym::LPAREN && !open.has(Token::SPACE_BEFORE)) {
            let close = tokens
                .iter()
                .position(|token| token.symbol == sym::RPAREN)
                .ok_or("a macro's parameters are left open")?;
            let mut parameters = FxHashMap::default();
            for parameter in tokens[1..close].split(|token| token.symbol == sym::COMMA).filter(|_| close > 1) {
                let (name, is_variadic) = match parameter {
                    _ if made.is_variadic => return Err("`...` must be a macro's last parameter"),
                    [dots] if dots.symbol == sym::ELLIPSIS => (sym::VA_ARGS, true),
                    [name] if name.kind == Kind::Identifier => (name.symbol, false),
                    [name, dots] if dots.symbol == sym::ELLIPSIS => (name.symbol, true),
                    _ => return Err("a macro's parameter is not a name"),
                };
                if parameters.insert(name, parameters.len()).is_some() {
                    return Err("a macro has two parameters of one name");
                }
                made.is_variadic = is_variadic;
            }
            made.parameters = Some(parameters);
            made.body.drain(..=close);
        }
        if [made.body.first(), made.body.last()].into_iter().flatten().any(|token| token.symbol == sym::PASTE) {
            return Err("`##` cannot start or end a macro");
        }
        Ok(made)
    }

    pub fn parameter(&self, token: Token) -> Option<usize> {
        self.parameters.as_ref()?.get(&token.symbol).copied()
    }
}
