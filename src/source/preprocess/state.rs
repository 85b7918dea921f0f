//! The preprocessor's state, and the limits on its work.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::input::{File, Input, Loaded, Reading};
use super::macros::Macro;
use crate::source::fault::Fault;
use crate::source::lex::token::{Symbol, Symbols, Token};
use crate::source::probe::{Answer, Answers};

/// The most tokens that macro expansion may handle in one source.
const MAX_TOKENS: usize = 16 << 20;

pub(super) type Loader<'a> = &'a mut dyn FnMut(&Path) -> Option<File>;

#[derive(Clone, Default)]
pub(super) enum Definition {
    /// The source has not mentioned it, so the driver may define it.
    #[default]
    Unknown,
    Undefined,
    Macro(Rc<Macro>),
}

#[derive(Clone, Default)]
pub(super) struct MacroState {
    pub definition: Definition,
    pub is_expanding: bool,
}

pub(super) struct Preprocessor<'a> {
    pub input: &'a Input,
    pub answers: &'a Answers,
    pub loader: Loader<'a>,
    pub questions: BTreeSet<String>,
    pub symbols: Symbols,
    /// By symbol.
    pub macros: Vec<MacroState>,
    pub saved_macros: FxHashMap<Symbol, Vec<Definition>>,
    pub silenced_warnings: Vec<Symbol>,
    /// Tokens to read before the file goes on, last first.
    pub pending: Vec<Token>,
    pub files: Vec<Loaded>,
    pub file_names: Vec<String>,
    pub file_numbers: FxHashMap<String, u16>,
    pub bytes_opened: usize,
    /// The open files, innermost last.
    pub reading: Vec<Reading>,
    pub next_root: usize,
    /// For each open `#if`, whether one of its branches has been taken.
    pub conditionals: Vec<bool>,
    pub flattened: Vec<u8>,
    pub work: usize,
    pub depth: usize,
    pub counter: u32,
    pub in_condition: bool,
    /// The latest condition used `__has_include`.
    pub has_looked_for_file: bool,
}

impl Preprocessor<'_> {
    pub fn place(&self, token: Token) -> String {
        format!("{}:{}", self.file_names.get(usize::from(token.file)).map_or("", String::as_str), token.line)
    }

    pub fn fault(&self, token: Token, message: &str) -> Fault {
        Fault::syntax(format!("{}: {message}", self.place(token)))
    }

    pub fn over_limit(&self, token: Token, message: &str) -> Fault {
        Fault::limit(format!("{}: {message}", self.place(token)))
    }

    pub fn spend(&mut self, tokens: usize, at: Token) -> Result<(), Fault> {
        self.work += tokens;
        if self.work > MAX_TOKENS {
            return Err(self.over_limit(at, &format!("macro expansion passes the limit of {MAX_TOKENS} tokens")));
        }
        Ok(())
    }

    /// What handling these tokens counts as. A long one counts as many, or copies of it could fill the memory.
    pub fn weight(&self, tokens: &[Token]) -> usize {
        tokens.iter().map(|token| 1 + self.symbols.text(token.symbol).len() / 16).sum()
    }

    /// Runs `inner` one level of nesting further in, which bounds the use of the stack.
    pub fn nested<T>(&mut self, at: Token, inner: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        const MAX_DEPTH: usize = 256;
        if self.depth == MAX_DEPTH {
            return Err(self.over_limit(at, &format!("nesting passes the limit of {MAX_DEPTH} levels")));
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    pub fn ask(&mut self, question: String, at: Token) -> Result<Answer, Fault> {
        match self.answers.get(&question) {
            Some(answer) => answer.ok_or_else(|| self.fault(at, &format!("the driver has no number for `{question}`"))),
            None => {
                self.questions.insert(question);
                Ok(Answer::default())
            }
        }
    }

    pub fn state_mut(&mut self, name: Symbol) -> &mut MacroState {
        if self.macros.len() <= name.index() {
            self.macros.resize(self.symbols.len(), MacroState::default());
        }
        &mut self.macros[name.index()]
    }

    /// The tokens as written, with single spaces where they had any.
    pub fn spell(&self, tokens: &[Token]) -> String {
        let mut text = String::new();
        for token in tokens {
            if token.has(Token::SPACE_BEFORE) && !text.is_empty() {
                text.push(' ');
            }
            text.push_str(self.symbols.text(token.symbol));
        }
        text
    }
}
