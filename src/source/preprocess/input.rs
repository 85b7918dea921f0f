//! The files of a source, and how far each open one has been read.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use crate::source::lex::token::Token;

#[derive(Clone, Debug, Default)]
pub(crate) struct Input {
    /// Read one after another, as one translation unit.
    pub files: Vec<File>,
    pub include_dirs: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub(crate) struct File {
    /// The name in messages. It holds nothing that a string literal would have to escape.
    pub name: String,
    /// Where `#include "x"` looks first.
    pub folder: Option<PathBuf>,
    /// The same for two paths to one file.
    pub identity: Option<PathBuf>,
    pub bytes: Arc<[u8]>,
}

impl File {
    pub fn new(name: &str, folder: Option<&Path>, bytes: &[u8]) -> Self {
        let plain = |c: char| match c {
            '\\' => '/',
            '"' | '?' => '_',
            _ if c.is_control() => '_',
            _ => c,
        };
        Self {
            name: name.chars().map(plain).collect(),
            folder: folder.map(Path::to_owned),
            identity: None,
            bytes: bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).into(),
        }
    }
}

pub(super) struct Loaded {
    pub file: File,
    pub tokens: Rc<Vec<Token>>,
    pub is_once: bool,
}

pub(super) struct Reading {
    pub file: usize,
    pub tokens: Rc<Vec<Token>>,
    pub next: usize,
    /// The name and the shift of line numbers that `#line` may have set.
    pub name: u16,
    pub line_shift: u32,
    /// How many bytes of the file are in the flattened text.
    pub copied: usize,
}

impl Reading {
    pub fn placed(&self, token: Token) -> Token {
        Token { file: self.name, line: token.line.wrapping_add(self.line_shift), ..token }
    }
}
