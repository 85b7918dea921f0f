//! Build options, split into those that our preprocessor acts on and those for the driver.

use std::fmt::Write;
use std::path::PathBuf;

use super::lex::lexer::lex;
use super::lex::token::{Kind, Symbols};

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    /// `#define` and `#undef` lines. As text they need no quoting, which drivers disagree on.
    pub definitions: String,
    /// The name of each macro that is defined, with its parameters.
    pub macros: Vec<String>,
    pub include_dirs: Vec<PathBuf>,
    pub for_driver: Vec<String>,
}

impl Options {
    /// Adds options as they would stand on a compiler's command line.
    pub fn add(&mut self, line: &str) -> Result<(), String> {
        let mut words = split_words(line)?.into_iter();
        while let Some(word) = words.next() {
            let Some(flag @ ("-D" | "-U" | "-I")) = word.get(..2) else {
                let plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=.,+".contains(c));
                let follows_an_option = word.starts_with('-') || !self.for_driver.is_empty();
                if !plain || !follows_an_option {
                    return Err(format!("`{word}` is not a build option"));
                }
                self.for_driver.push(word);
                continue;
            };
            let operand = match &word[2..] {
                "" => words.next().ok_or_else(|| format!("the build option `{flag}` needs a value"))?,
                attached => attached.to_owned(),
            };
            match (flag, operand.split_once('=')) {
                ("-I", _) => self.include_dirs.push(operand.into()),
                ("-U", _) => self.directive("undef", &operand, "")?,
                (_, Some((name, value))) => self.define(name, value)?,
                (_, None) => self.define(&operand, "1")?,
            }
        }
        Ok(())
    }

    pub fn define(&mut self, name: &str, value: &str) -> Result<(), String> {
        self.macros.push(name.to_owned());
        self.directive("define", name, value)
    }

    fn directive(&mut self, directive: &str, name: &str, value: &str) -> Result<(), String> {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let (word, parameters) = name.split_at(name.find(|c| !is_word(c)).unwrap_or(name.len()));
        let inside = parameters.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let parameters_are_plain =
            parameters.is_empty() || inside.is_some_and(|list| list.chars().all(|c| is_word(c) || ", .".contains(c)));
        if !word.starts_with(|c: char| !c.is_ascii_digit()) || !parameters_are_plain {
            return Err(format!("{name:?} is not a macro name"));
        }
        // A word on the next line shows whether the value ends where its line does.
        let tokens = lex(format!("#define x {value}\nnext").as_bytes(), 0, &mut Symbols::default());
        let is_closed =
            matches!(tokens[..], [.., end, next] if end.kind == Kind::DirectiveEnd && next.kind == Kind::Identifier);
        if value.contains(['\n', '\r', '\0']) || !is_closed {
            return Err(format!(
                "the value of the macro `{word}` must be one line, with no open comment and no backslash at its end"
            ));
        }
        let _ = writeln!(self.definitions, "#{directive} {name} {value}");
        Ok(())
    }

    /// The value of `-cl-std`, such as `CL2.0`.
    pub fn standard(&self) -> Option<&str> {
        self.for_driver.iter().rev().find_map(|option| option.strip_prefix("-cl-std="))
    }
}

/// Splits at spaces outside quotes. Backslashes are plain, since Windows paths hold them, but for `\"` in a define.
fn split_words(line: &str) -> Result<Vec<String>, String> {
    let (mut words, mut quote) = (vec![String::new()], None);
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        let is_define = || {
            let mut latest = words.iter().rev().filter(|word| !word.is_empty());
            latest.next().is_some_and(|word| word.starts_with("-D")) || latest.next().is_some_and(|word| word == "-D")
        };
        match (quote, c) {
            (_, '\\') if chars.peek() == Some(&'"') && is_define() => {
                words.last_mut().into_iter().for_each(|word| word.extend(chars.next()))
            }
            (None, '"') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (None, _) if c.is_whitespace() => words.push(String::new()),
            _ => words.last_mut().into_iter().for_each(|word| word.push(c)),
        }
    }
    words.retain(|word| !word.is_empty());
    match quote {
        Some(_) => Err(format!("a quote is left open in the build options {line:?}")),
        None => Ok(words),
    }
}
