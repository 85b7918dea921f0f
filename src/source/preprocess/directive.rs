//! Lines that start with `#`.

use std::rc::Rc;

use super::macros::Macro;
use super::state::{Definition, Preprocessor};
use crate::source::fault::Fault;
use crate::source::lex::token::{Kind, Token, sym};

impl Preprocessor<'_> {
    /// Acts on the directive that `hash` opens. A pragma for the compiler comes back as a token.
    pub(super) fn directive(&mut self, hash: Token) -> Result<Option<Token>, Fault> {
        let (line, end) = self.rest_of_directive();
        let Some((name, operand)) = line.split_first() else { return Ok(None) };
        match self.symbols.text(name.symbol) {
            "define" => {
                let name = self.macro_name(operand, hash)?;
                let definition = Macro::new(&operand[1..]).map_err(|message| self.fault(hash, message))?;
                self.state_mut(name.symbol).definition = Definition::Macro(Rc::new(definition));
            }
            "undef" => {
                let name = self.macro_name(operand, hash)?;
                self.state_mut(name.symbol).definition = Definition::Undefined;
            }
            "if" | "ifdef" | "ifndef" => {
                let is_taken = self.branch_is_taken(*name, operand, (hash, end))?;
                self.conditionals.push(is_taken);
                if !is_taken {
                    self.skip_branches(hash)?;
                }
            }
            "elif" | "elifdef" | "elifndef" | "else" if !self.conditionals.is_empty() => self.skip_branches(hash)?,
            "endif" if !self.conditionals.is_empty() => drop(self.conditionals.pop()),
            "include" => self.include(hash, operand, end)?,
            "line" => self.set_line(operand, end)?,
            "pragma" if self.spell(operand) == "once" => {
                self.pragma(operand, hash)?;
                // In the flattened text it would stand in the main file, where compilers warn of it.
                self.cut_directive(hash, end);
                self.resume_line();
            }
            "pragma" => return self.pragma(operand, hash),
            "warning" | "ident" => {}
            _ if name.kind == Kind::Number => self.set_line(&line, end)?,
            _ => return Err(self.fault(hash, &format!("#{}", self.spell(&line)))),
        }
        Ok(None)
    }

    fn rest_of_directive(&mut self) -> (Vec<Token>, Token) {
        let mut line = Vec::new();
        loop {
            match self.take_token() {
                Some(token) if token.kind != Kind::DirectiveEnd => line.push(token),
                end => return (line, end.unwrap_or(Token::END)),
            }
        }
    }

    fn macro_name(&self, operand: &[Token], at: Token) -> Result<Token, Fault> {
        let name = operand.first().filter(|name| name.kind == Kind::Identifier && name.symbol != sym::DEFINED);
        name.copied().ok_or_else(|| self.fault(at, "a macro name is missing"))
    }

    fn branch_is_taken(
        &mut self,
        directive: Token,
        operand: &[Token],
        (hash, end): (Token, Token),
    ) -> Result<bool, Fault> {
        let wanted = match self.symbols.text(directive.symbol) {
            "else" => return Ok(true),
            "if" | "elif" => {
                let is_taken = self.condition(operand, directive)?;
                // The driver gets one text and no folders, so it would find other files.
                if std::mem::take(&mut self.has_looked_for_file) {
                    let text = format!("#{} {}", self.symbols.text(directive.symbol), u8::from(is_taken));
                    self.settle_directive(hash, end, &text);
                }
                return Ok(is_taken);
            }
            other => !other.ends_with("ndef"),
        };
        let name = self.macro_name(operand, directive)?;
        Ok(self.is_defined(name)? == wanted)
    }

    /// Skips to the branch that is taken, or past the `#endif`.
    fn skip_branches(&mut self, start: Token) -> Result<(), Fault> {
        let mut depth = 0usize;
        while let Some(token) = self.take_token() {
            if token.symbol != sym::HASH || !token.has(Token::STARTS_LINE) {
                continue;
            }
            let (line, end) = self.rest_of_directive();
            let Some((name, operand)) = line.split_first() else { continue };
            match self.symbols.text(name.symbol) {
                "if" | "ifdef" | "ifndef" => depth += 1,
                "endif" if depth > 0 => depth -= 1,
                "endif" => {
                    self.conditionals.pop();
                    return Ok(());
                }
                "elif" | "elifdef" | "elifndef" | "else" if depth == 0 && self.conditionals.last() == Some(&false) => {
                    let is_taken = self.branch_is_taken(*name, operand, (token, end))?;
                    if is_taken {
                        self.conditionals.pop();
                        self.conditionals.push(true);
                        return Ok(());
                    }
                }
                _ => {}
            }
        }
        Err(self.fault(start, "this conditional has no #endif"))
    }

    fn set_line(&mut self, operand: &[Token], end: Token) -> Result<(), Fault> {
        let operand = self.expand_all(operand, end)?;
        let number = operand.first().and_then(|number| self.symbols.text(number.symbol).parse::<u32>().ok());
        let number = number.ok_or_else(|| self.fault(end, "#line needs a number"))?;
        let name = match operand.get(1).filter(|name| name.kind == Kind::String) {
            Some(name) => self.name_number(self.unquoted(*name).to_owned(), end)?,
            None => end.file,
        };
        if let Some(reading) = self.reading.last_mut() {
            reading.name = name;
            reading.line_shift = reading.line_shift.wrapping_add(number).wrapping_sub(end.line).wrapping_sub(1);
        }
        Ok(())
    }

    pub(super) fn unquoted(&self, string: Token) -> &str {
        let text = self.symbols.text(string.symbol);
        text.get(1..text.len() - 1).unwrap_or_default()
    }

    pub(super) fn pragma(&mut self, words: &[Token], at: Token) -> Result<Option<Token>, Fault> {
        let word = |index: usize| words.get(index).map_or("", |word| self.symbols.text(word.symbol));
        let text = match (word(0), word(1)) {
            ("once", _) => {
                if let Some(reading) = self.reading.last() {
                    self.files[reading.file].is_once = true;
                }
                return Ok(None);
            }
            (action @ ("push_macro" | "pop_macro"), "(") => {
                let (is_push, name) = (action == "push_macro", word(2).trim_matches('"').to_owned());
                let name = self.symbols.intern(name.as_bytes());
                let current = self.state_mut(name).definition.clone();
                let saved = self.saved_macros.entry(name).or_default();
                if is_push {
                    saved.push(current);
                } else if let Some(definition) = saved.pop() {
                    self.state_mut(name).definition = definition;
                }
                return Ok(None);
            }
            ("clang" | "GCC", "diagnostic") if matches!(word(2), "ignored" | "warning") => {
                let warning = self.spell(&words[3..]);
                self.silenced_warnings.push(self.symbols.intern(warning.as_bytes()));
                return Ok(None);
            }
            // These only give messages, and the driver has had its say on the user's own text.
            ("clang" | "GCC", "poison" | "system_header" | "warning" | "dependency")
            | ("clang", "deprecated" | "final" | "restrict_expansion") => return Ok(None),
            ("" | "message" | "warning" | "region" | "endregion" | "mark", _) | (_, "diagnostic") => return Ok(None),
            ("OPENCL" | "STDC", _) => self.spell(words),
            (first, _) => {
                let first = first.to_owned();
                let rest = self.expand_all(&words[1..], at)?;
                format!("{first} {}", self.spell(&rest))
            }
        };
        let symbol = self.symbols.intern(format!("#pragma {}", text.trim_end()).as_bytes());
        Ok(Some(at.respelt(Kind::Pragma, symbol)))
    }
}
