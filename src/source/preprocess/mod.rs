//! The C99 preprocessor.
//!
//! What only the driver knows is looked up in [`Answers`]. A missing answer counts as zero and is
//! reported as a question, so the caller asks the driver and runs again until none is left.

mod condition;
mod directive;
mod expand;
mod files;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::expand::Macro;
pub(crate) use self::files::{File, MAX_SOURCE_BYTES};
use self::files::{Loaded, Reading};
use super::Fault;
use super::probe::{Answer, Answers};
use super::token::{Kind, Symbol, Symbols, Token, Tokens};

/// The most tokens that macro expansion may handle in one source.
const MAX_TOKENS: usize = 16 << 20;

#[derive(Clone, Debug, Default)]
pub(crate) struct Input {
    /// Read one after another, as one translation unit.
    pub files: Vec<File>,
    pub include_dirs: Vec<PathBuf>,
}

pub(crate) struct Preprocessed {
    pub tokens: Result<Tokens, Fault>,
    /// The user's own text for the driver, with each `#include` that was reached replaced by its file.
    pub flattened: Vec<u8>,
    /// Every file that was read.
    pub files: Vec<File>,
    /// If there are any, the rest rests on guesses.
    pub questions: Vec<String>,
}

type Loader<'a> = &'a mut dyn FnMut(&Path) -> Option<File>;

pub(crate) fn preprocess(input: &Input, answers: &Answers, loader: Loader<'_>) -> Preprocessed {
    let mut preprocessor = Preprocessor {
        input,
        answers,
        loader,
        questions: BTreeSet::new(),
        symbols: Symbols::default(),
        macros: Vec::new(),
        saved_macros: FxHashMap::default(),
        silenced_warnings: Vec::new(),
        pending: Vec::new(),
        files: Vec::new(),
        file_names: Vec::new(),
        file_numbers: FxHashMap::default(),
        bytes_opened: 0,
        reading: Vec::new(),
        next_root: 0,
        conditionals: Vec::new(),
        flattened: Vec::new(),
        work: 0,
        depth: 0,
        counter: 0,
        in_condition: false,
        has_looked_for_file: false,
    };
    let list = preprocessor.run();
    preprocessor.flatten_the_rest();
    let Preprocessor { symbols, file_names, flattened, files, questions, silenced_warnings, .. } = preprocessor;
    Preprocessed {
        tokens: list.map(|list| Tokens { list, symbols, file_names, silenced_warnings }),
        flattened,
        files: files.into_iter().map(|loaded| loaded.file).collect(),
        questions: questions.into_iter().collect(),
    }
}

#[derive(Clone, Default)]
enum Definition {
    /// The source has not mentioned it, so the driver may define it.
    #[default]
    Unknown,
    Undefined,
    Macro(Rc<Macro>),
}

#[derive(Clone, Default)]
struct MacroState {
    definition: Definition,
    is_expanding: bool,
}

struct Preprocessor<'a> {
    input: &'a Input,
    answers: &'a Answers,
    loader: Loader<'a>,
    questions: BTreeSet<String>,
    symbols: Symbols,
    /// By symbol.
    macros: Vec<MacroState>,
    saved_macros: FxHashMap<Symbol, Vec<Definition>>,
    silenced_warnings: Vec<Symbol>,
    /// Tokens to read before the file goes on, last first.
    pending: Vec<Token>,
    files: Vec<Loaded>,
    file_names: Vec<String>,
    file_numbers: FxHashMap<String, u16>,
    bytes_opened: usize,
    /// The open files, innermost last.
    reading: Vec<Reading>,
    next_root: usize,
    /// For each open `#if`, whether one of its branches has been taken.
    conditionals: Vec<bool>,
    flattened: Vec<u8>,
    work: usize,
    depth: usize,
    counter: u32,
    in_condition: bool,
    /// The latest condition used `__has_include`.
    has_looked_for_file: bool,
}

impl Preprocessor<'_> {
    fn run(&mut self) -> Result<Vec<Token>, Fault> {
        let mut output = Vec::with_capacity(self.input.files.iter().map(|file| file.bytes.len() / 3).sum());
        loop {
            if self.pending.is_empty() {
                self.copy_plain_tokens(&mut output);
            }
            let token = self.next_expanded()?;
            if token.kind == Kind::End {
                let last = output.last().copied().unwrap_or(token);
                if !self.conditionals.is_empty() {
                    return Err(self.fault(last, "an #if has no #endif"));
                }
                output.push(last.respelt(Kind::End, token.symbol));
                return Ok(output);
            }
            output.push(token);
        }
    }

    fn place(&self, token: Token) -> String {
        format!("{}:{}", self.file_names.get(usize::from(token.file)).map_or("", String::as_str), token.line)
    }

    fn fault(&self, token: Token, message: &str) -> Fault {
        Fault::syntax(format!("{}: {message}", self.place(token)))
    }

    fn over_limit(&self, token: Token, message: &str) -> Fault {
        Fault::limit(format!("{}: {message}", self.place(token)))
    }

    fn spend(&mut self, tokens: usize, at: Token) -> Result<(), Fault> {
        self.work += tokens;
        if self.work > MAX_TOKENS {
            return Err(self.over_limit(at, &format!("macro expansion passes the limit of {MAX_TOKENS} tokens")));
        }
        Ok(())
    }

    /// What handling these tokens counts as. A long one counts as many, or copies of it could fill the memory.
    fn weight(&self, tokens: &[Token]) -> usize {
        tokens.iter().map(|token| 1 + self.symbols.text(token.symbol).len() / 16).sum()
    }

    /// Runs `inner` one level of nesting further in, which bounds the use of the stack.
    fn nested<T>(&mut self, at: Token, inner: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        const MAX_DEPTH: usize = 256;
        if self.depth == MAX_DEPTH {
            return Err(self.over_limit(at, &format!("nesting passes the limit of {MAX_DEPTH} levels")));
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    fn ask(&mut self, question: String, at: Token) -> Result<Answer, Fault> {
        match self.answers.get(&question) {
            Some(answer) => answer.ok_or_else(|| self.fault(at, &format!("the driver has no number for `{question}`"))),
            None => {
                self.questions.insert(question);
                Ok(Answer::default())
            }
        }
    }

    fn state_mut(&mut self, name: Symbol) -> &mut MacroState {
        if self.macros.len() <= name.index() {
            self.macros.resize(self.symbols.len(), MacroState::default());
        }
        &mut self.macros[name.index()]
    }

    /// The tokens as written, with single spaces where they had any.
    fn spell(&self, tokens: &[Token]) -> String {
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
