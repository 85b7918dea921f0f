//! The C99 preprocessor.
//!
//! What only the driver knows is looked up in [`Answers`]. A missing answer counts as zero and is
//! reported as a question, so the caller asks the driver and runs again until none is left.

mod condition;
mod directive;
mod expand;
mod files;
mod input;
mod macros;
mod state;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

pub(crate) use self::files::MAX_SOURCE_BYTES;
pub(crate) use self::input::{File, Input};
use self::state::{Loader, Preprocessor};
use super::fault::Fault;
use super::lex::token::{Kind, Symbols, Token, Tokens};
use super::probe::Answers;

pub(crate) struct Preprocessed {
    pub tokens: Result<Tokens, Fault>,
    /// The user's own text for the driver, with each `#include` that was reached replaced by its file.
    pub flattened: Vec<u8>,
    /// Every file that was read.
    pub files: Vec<File>,
    /// If there are any, the rest rests on guesses.
    pub questions: Vec<String>,
}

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
}
