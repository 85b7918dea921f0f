//! Macro expansion, with rescanning.

use std::rc::Rc;

use super::macros::Macro;
use super::state::{Definition, Preprocessor};
use crate::source::fault::Fault;
use crate::source::lex::lexer::{lex, single_token};
use crate::source::lex::token::{Kind, Token, sym};

const SPACING: u8 = Token::SPACE_BEFORE | Token::STARTS_LINE;
/// Pasting and quoting can double a token at each level, so its length needs a bound of its own.
const MAX_TOKEN_BYTES: usize = 1 << 20;

/// How the names of the standard's other macros start.
const DRIVER_PREFIXES: [&str; 23] = [
    "CL_",
    "CLK_",
    "FLT_",
    "DBL_",
    "HALF_",
    "FP_",
    "M_",
    "CHAR_",
    "SCHAR_",
    "UCHAR_",
    "SHRT_",
    "USHRT_",
    "INT_",
    "UINT_",
    "LONG_",
    "ULONG_",
    "MAXFLOAT",
    "HUGE_VAL",
    "INFINITY",
    "NAN",
    "NULL",
    "ATOMIC_",
    "MAX_WORK_DIM",
];

#[derive(Default)]
struct Argument {
    written: Vec<Token>,
    expanded: Option<Vec<Token>>,
}

impl Preprocessor<'_> {
    /// The next token, not expanded.
    #[inline]
    pub(super) fn next_raw(&mut self) -> Result<Token, Fault> {
        while let Some(mut token) = self.pending.pop() {
            match token.kind {
                Kind::MacroEnd => {
                    self.state_mut(token.symbol).is_expanding = false;
                    continue;
                }
                Kind::Identifier if self.macros.get(token.symbol.index()).is_some_and(|state| state.is_expanding) => {
                    token.flags |= Token::PAINTED;
                }
                _ => {}
            }
            return Ok(token);
        }
        self.next_from_file()
    }

    #[inline]
    pub(super) fn next_expanded(&mut self) -> Result<Token, Fault> {
        // A macro that expands to nothing hands its spacing on.
        let mut spacing = 0;
        loop {
            let mut token = self.next_raw()?;
            token.flags |= spacing;
            if token.kind != Kind::Identifier || token.has(Token::PAINTED) {
                return Ok(token);
            }
            match self.macros.get(token.symbol.index()).map(|state| &state.definition) {
                Some(Definition::Macro(definition)) => {
                    if !self.expand(token, definition.clone())? {
                        return Ok(token);
                    }
                }
                _ => match token.symbol {
                    sym::LINE => return Ok(self.made(token, Kind::Number, &token.line.to_string())),
                    sym::FILE => {
                        self.spend(self.file_names[usize::from(token.file)].len() / 16, token)?;
                        return Ok(self.made(
                            token,
                            Kind::String,
                            &format!("\"{}\"", self.file_names[usize::from(token.file)]),
                        ));
                    }
                    sym::COUNTER => {
                        self.counter += 1;
                        return Ok(self.made(token, Kind::Number, &(self.counter - 1).to_string()));
                    }
                    sym::DEFINED if self.in_condition => return self.defined_operator(token),
                    sym::HAS_INCLUDE if self.in_condition => return self.has_include(token),
                    // Inside an argument it waits for the rescan, as it may yet be quoted or dropped.
                    sym::PRAGMA_OPERATOR if self.depth == 0 => {
                        if let Some(pragma) = self.nested(token, |this| this.pragma_operator(token))? {
                            return Ok(pragma);
                        }
                    }
                    _ => return Ok(token),
                },
            }
            spacing = token.flags & SPACING;
        }
    }

    fn made(&mut self, at: Token, kind: Kind, text: &str) -> Token {
        at.respelt(kind, self.symbols.intern(text.as_bytes()))
    }

    /// Expands `tokens` on their own, as the operand of a directive or an argument is.
    pub(super) fn expand_all(&mut self, tokens: &[Token], at: Token) -> Result<Vec<Token>, Fault> {
        self.spend(tokens.len(), at)?;
        self.pending.push(Token::END);
        self.pending.extend(tokens.iter().rev());
        self.nested(at, |this| {
            let mut expanded = Vec::with_capacity(tokens.len());
            loop {
                let token = this.next_expanded()?;
                if token.kind == Kind::End {
                    return Ok(expanded);
                }
                expanded.push(Token { flags: token.flags | Token::EXPANDED, ..token });
            }
        })
    }

    /// Puts the expansion of `name` in front of the input; false if it lacks its arguments.
    fn expand(&mut self, name: Token, definition: Rc<Macro>) -> Result<bool, Fault> {
        let (mut arguments, mut last) = (Vec::new(), name);
        if let Some(parameters) = &definition.parameters {
            let next = self.nested(name, Self::next_raw)?;
            if next.symbol != sym::LPAREN {
                self.pending.push(next);
                return Ok(false);
            }
            (arguments, last) =
                self.nested(name, |this| this.arguments(name, parameters.len(), definition.is_variadic))?;
        }
        self.spend(definition.body.len() / 4, name)?;
        // Clang, which drivers are built on, takes `__LINE__` from where the call ends.
        let body = self.substitute(&definition, &definition.body, &mut arguments, last)?;
        self.spend(self.weight(&body) + 1, name)?;
        self.state_mut(name.symbol).is_expanding = true;
        self.pending.push(Token { kind: Kind::MacroEnd, ..name });
        let spacing =
            |index, token: Token| if index == 0 { token.flags & !SPACING } else { token.flags & !Token::STARTS_LINE };
        self.pending.extend(
            body.iter().enumerate().rev().map(|(index, &token)| Token { flags: spacing(index, token), ..token }),
        );
        Ok(true)
    }

    /// Reads up to the closing parenthesis, which comes back too.
    fn arguments(&mut self, name: Token, count: usize, is_variadic: bool) -> Result<(Vec<Argument>, Token), Fault> {
        let (mut arguments, mut written, mut depth) = (Vec::with_capacity(count), Vec::new(), 0usize);
        let close = loop {
            let token = self.next_raw()?;
            match token.symbol {
                _ if token.kind == Kind::End => return Err(self.fault(name, "a macro's arguments are left open")),
                sym::RPAREN if depth == 0 => break token,
                sym::COMMA if depth == 0 && !(is_variadic && arguments.len() + 1 == count) => {
                    arguments.push(Argument { written: std::mem::take(&mut written), expanded: None });
                    continue;
                }
                sym::LPAREN => depth += 1,
                sym::RPAREN => depth -= 1,
                _ => {}
            }
            written.push(token);
        };
        if count > 0 || !written.is_empty() {
            arguments.push(Argument { written, expanded: None });
        }
        if is_variadic && arguments.len() + 1 == count {
            arguments.push(Argument::default());
        }
        self.spend(arguments.iter().map(|argument| argument.written.len()).sum(), name)?;
        if arguments.len() != count {
            return Err(
                self.fault(name, &format!("the macro `{}` takes {count} arguments", self.symbols.text(name.symbol)))
            );
        }
        Ok((arguments, close))
    }

    fn substitute(
        &mut self,
        definition: &Macro,
        body: &[Token],
        arguments: &mut [Argument],
        at: Token,
    ) -> Result<Vec<Token>, Fault> {
        let mut output: Vec<Token> = Vec::with_capacity(body.len());
        // Whether the left operand of a coming `##` is empty.
        let mut left_is_empty = true;
        // An empty argument hands its spacing on.
        let mut spacing = 0;
        let mut index = 0;
        while index < body.len() {
            let is_pasted = body[index].symbol == sym::PASTE;
            index += usize::from(is_pasted);
            let Some(&token) = body.get(index) else { break };
            let token = Token { line: at.line, file: at.file, ..token };
            index += 1;
            let next = body.get(index).copied().unwrap_or(Token::END);
            let start = output.len();
            if let (sym::HASH, Some(parameter)) = (token.symbol, definition.parameter(next)) {
                index += 1;
                output.push(self.stringify(&arguments[parameter].written, token)?);
            } else if let Some(parameter) = definition.parameter(token) {
                let is_rest = definition.is_variadic && parameter + 1 == arguments.len();
                let is_only_parameter = arguments.len() == 1;
                let argument = &mut arguments[parameter];
                if is_pasted && is_rest && !left_is_empty && output.last().is_some_and(|last| last.symbol == sym::COMMA)
                {
                    // `, ## __VA_ARGS__` drops the comma when nothing follows it, but C99 needs a named parameter for that.
                    left_is_empty = argument.written.is_empty() && !is_only_parameter;
                    output.truncate(start - usize::from(left_is_empty));
                    output.extend(&argument.written);
                    self.spend(argument.written.len(), at)?;
                    continue;
                }
                output.extend(if is_pasted || next.symbol == sym::PASTE {
                    &argument.written
                } else {
                    self.expanded(argument, at)?
                });
            } else if token.symbol == sym::VA_OPT && definition.is_variadic && next.symbol == sym::LPAREN {
                let length = balanced(&body[index..]).ok_or_else(|| self.fault(at, "`__VA_OPT__` is left open"))?;
                let inside = &body[index + 1..index + length - 1];
                index += length;
                if !self.expanded(&mut arguments[arguments.len() - 1], at)?.is_empty() {
                    output.extend(self.nested(at, |this| this.substitute(definition, inside, arguments, at))?);
                }
            } else {
                output.push(token);
            }
            let is_empty = output.len() == start;
            self.spend(output.len() - start, at)?;
            spacing |= if is_pasted { 0 } else { token.flags & SPACING };
            if !is_empty && is_pasted && !left_is_empty {
                let right = output.remove(start);
                output[start - 1] = self.paste(output[start - 1], right)?;
            } else if !is_empty {
                output[start].flags = output[start].flags & !SPACING | spacing;
            }
            spacing = if is_empty { spacing } else { 0 };
            left_is_empty = is_empty && (left_is_empty || !is_pasted);
        }
        Ok(output)
    }

    fn expanded<'a>(&mut self, argument: &'a mut Argument, at: Token) -> Result<&'a Vec<Token>, Fault> {
        let expanded = match argument.expanded.take() {
            Some(expanded) => expanded,
            None => self.expand_all(&argument.written, at)?,
        };
        Ok(argument.expanded.insert(expanded))
    }

    /// The spelling that the driver would paste or quote: its own macros are expanded by then.
    fn operand_text(&mut self, token: Token) -> Result<String, Fault> {
        let text = self.symbols.text(token.symbol).to_owned();
        self.spend(text.len() / 4, token)?;
        if text.len() > MAX_TOKEN_BYTES {
            return Err(self.over_limit(token, &format!("a token passes the limit of {MAX_TOKEN_BYTES} bytes")));
        }
        let is_decimal = (text.starts_with("__") && text.ends_with("__"))
            || ["CL_VERSION_", "cl_", "__opencl_c_"].iter().any(|prefix| text.starts_with(prefix));
        let is_reserved = is_decimal || DRIVER_PREFIXES.iter().any(|prefix| text.starts_with(prefix));
        let is_ours =
            self.macros.get(token.symbol.index()).is_some_and(|state| !matches!(state.definition, Definition::Unknown));
        if token.has(Token::EXPANDED) && is_reserved && !is_ours && self.is_defined(token)? {
            if !is_decimal {
                return Err(self.fault(token, &format!("only the driver knows how its macro `{text}` is spelt")));
            }
            return Ok(self.ask(text, token)?.value.to_string());
        }
        Ok(text)
    }

    fn paste(&mut self, left: Token, right: Token) -> Result<Token, Fault> {
        let text = self.operand_text(left)? + &self.operand_text(right)?;
        match single_token(text.as_bytes(), &mut self.symbols) {
            Some((kind, symbol)) => Ok(left.respelt(kind, symbol)),
            None => Err(self.fault(left, &format!("pasting gives `{text}`, which is not one token"))),
        }
    }

    fn stringify(&mut self, tokens: &[Token], at: Token) -> Result<Token, Fault> {
        let mut text = String::from('"');
        for (index, &token) in tokens.iter().enumerate() {
            if index > 0 && token.has(SPACING) {
                text.push(' ');
            }
            let spelling = self.operand_text(token)?;
            match token.kind {
                Kind::String | Kind::Character => text.push_str(&spelling.replace('\\', "\\\\").replace('"', "\\\"")),
                _ => text.push_str(&spelling),
            }
        }
        text.push('"');
        Ok(self.made(at, Kind::String, &text))
    }

    fn pragma_operator(&mut self, at: Token) -> Result<Option<Token>, Fault> {
        let [open, string, close] = [self.next_expanded()?, self.next_expanded()?, self.next_expanded()?];
        if open.symbol != sym::LPAREN || string.kind != Kind::String || close.symbol != sym::RPAREN {
            return Err(self.fault(at, "`_Pragma` needs a string in parentheses"));
        }
        let text = self.unquoted(string).replace("\\\"", "\"").replace("\\\\", "\\");
        let words = lex(text.as_bytes(), at.file, &mut self.symbols);
        self.pragma(&words, at)
    }
}

/// The length of the parenthesised group that `tokens` starts with.
pub(super) fn balanced(tokens: &[Token]) -> Option<usize> {
    let mut depth = 0;
    let close = tokens.iter().position(|token| {
        depth += i32::from(token.symbol == sym::LPAREN) - i32::from(token.symbol == sym::RPAREN);
        depth == 0
    });
    close.map(|close| close + 1)
}
