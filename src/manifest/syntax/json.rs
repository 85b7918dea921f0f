//! JSON with comments as a flat list of spans, 16 bytes a value, so that a manifest of a million tasks stays small.

use std::borrow::Cow;
use std::ops::Range;

use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ScannerOptions};
use rustc_hash::{FxHashMap, FxHashSet};

use super::fault::{Checked, Fault, Placed, quoted};
use super::keys::Keys;
use super::limits;
use super::text::Text;
use crate::suggest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    List,
    Object,
}

/// A value. What it contains follows it directly: an object's keys and values alternate.
struct Cell {
    kind: Kind,
    /// Whether the text of this string is in `Document::unescaped`.
    escaped: bool,
    start: u32,
    end: u32,
    /// The first cell that is not part of this value.
    next: u32,
}

pub struct Document<'a> {
    text: &'a str,
    has_invalid_bytes: bool,
    cells: Vec<Cell>,
    unescaped: FxHashMap<usize, String>,
}

impl<'a> Document<'a> {
    /// `text` is within [`limits::MANIFEST_BYTES`], so that its offsets fit 32 bits.
    pub fn parse(text: &'a Text) -> Checked<Self> {
        let (text, has_invalid_bytes) = (&*text.contents, text.has_invalid_bytes);
        let options = ScannerOptions { allow_extended_string_escapes: false, ..Default::default() };
        let document = Self { text, has_invalid_bytes, cells: Vec::new(), unescaped: FxHashMap::default() };
        let mut parser = Parser { scanner: Scanner::new(text, &options), document };
        let first = parser.token()?.ok_or("the manifest is empty")?;
        parser.value(Some(first), 0)?;
        match parser.token()? {
            None => Ok(parser.document),
            Some(_) => Err(parser.mistake("there is more text after the manifest's closing brace")),
        }
    }

    pub fn root(&self) -> Node<'_> {
        Node { document: self, index: 0 }
    }
}

struct Parser<'a> {
    scanner: Scanner<'a>,
    document: Document<'a>,
}

impl<'a> Parser<'a> {
    fn token(&mut self) -> Checked<Option<Token<'a>>> {
        loop {
            match self.scanner.scan() {
                Ok(Some(Token::CommentLine(_) | Token::CommentBlock(_))) => {}
                Ok(token) => return Ok(token),
                Err(error) => {
                    let cause = error.kind().to_string().to_lowercase();
                    let advice =
                        if cause.contains("escape") { r"; write a backslash as `\\`, or use `/` in paths" } else { "" };
                    let message = format!("this is not JSON: {cause}{advice}");
                    return Err(Fault::from(message).spanning(error.range().start..error.range().end));
                }
            }
        }
    }

    fn mistake(&self, message: impl Into<Fault>) -> Fault {
        message.into().spanning(self.scanner.token_start()..self.scanner.token_end())
    }

    fn expected(&self, what: &str, found: Option<&Token>) -> Fault {
        let found = found.map_or("the end of the file".into(), |token| quoted(token.as_str()));
        self.mistake(format!("this is not JSON: expected {what}, found {found}"))
    }

    fn value(&mut self, token: Option<Token<'a>>, depth: usize) -> Checked<()> {
        let index = self.document.cells.len();
        if index >= limits::JSON_VALUES {
            return Err(self.mistake(format!(
                "the manifest has more JSON values than the limit of {}; put the data in `.npy` files",
                limits::JSON_VALUES
            )));
        }
        let mut escaped = false;
        let kind = match token {
            Some(Token::Null) => Kind::Null,
            Some(Token::Boolean(_)) => Kind::Bool,
            Some(Token::Number(_)) => Kind::Number,
            Some(Token::OpenBracket) => Kind::List,
            Some(Token::OpenBrace) => Kind::Object,
            Some(Token::String(text)) => {
                if let Cow::Owned(text) = text {
                    escaped = true;
                    self.document.unescaped.insert(index, text);
                }
                Kind::String
            }
            other => return Err(self.expected("a value", other.as_ref())),
        };
        self.document.cells.push(Cell { kind, escaped, start: self.scanner.token_start() as u32, end: 0, next: 0 });
        if matches!(kind, Kind::List | Kind::Object) {
            self.members(kind, depth + 1)?;
        }
        let next = self.document.cells.len() as u32;
        let cell = &mut self.document.cells[index];
        (cell.end, cell.next) = (self.scanner.token_end() as u32, next);
        if kind == Kind::Object { Node { document: &self.document, index }.refuse_duplicates() } else { Ok(()) }
    }

    fn members(&mut self, kind: Kind, depth: usize) -> Checked<()> {
        if depth > limits::NESTING {
            return Err(self.mistake(format!("nesting is deeper than the limit of {}", limits::NESTING)));
        }
        let close = if kind == Kind::List { Token::CloseBracket } else { Token::CloseBrace };
        loop {
            let mut token = self.token()?;
            if token.as_ref() == Some(&close) {
                return Ok(());
            }
            if kind == Kind::Object {
                let key = match token {
                    Some(Token::String(text)) => text,
                    Some(Token::Word(word)) => Cow::Owned(word.to_owned()),
                    other => return Err(self.expected("a key", other.as_ref())),
                };
                self.value(Some(Token::String(key)), depth)?;
                match self.token()? {
                    Some(Token::Colon) => token = self.token()?,
                    other => return Err(self.expected("`:`", other.as_ref())),
                }
            }
            self.value(token, depth)?;
            match self.token()? {
                Some(Token::Comma) => {}
                Some(token) if token == close => return Ok(()),
                other => return Err(self.expected(&format!("`,` or `{}`", close.as_str()), other.as_ref())),
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document<'a>,
    index: usize,
}

impl Placed for Node<'_> {
    fn span(self) -> Range<usize> {
        self.cell().start as usize..self.cell().end as usize
    }
}

impl<'a> Node<'a> {
    fn cell(self) -> &'a Cell {
        &self.document.cells[self.index]
    }

    pub fn kind(self) -> Kind {
        self.cell().kind
    }

    pub fn mistake(self, message: impl Into<Fault>) -> Fault {
        message.into().spanning(self.span())
    }

    pub fn expected(self, what: &str) -> Fault {
        let found = match self.kind() {
            Kind::List => "a list".into(),
            Kind::Object => "an object".into(),
            _ => quoted(&self.document.text[self.span()]),
        };
        self.mistake(format!("expected {what}, found {found}"))
    }

    /// A string's contents, or any other value as it is written.
    pub fn raw(self) -> &'a str {
        let written = &self.document.text[self.span()];
        match self.kind() {
            Kind::String if self.cell().escaped => &self.document.unescaped[&self.index],
            Kind::String => &written[1..written.len() - 1],
            _ => written,
        }
    }

    /// Whether a U+FFFD in its text may stand for bytes that could not be decoded.
    pub fn may_be_damaged(self) -> bool {
        self.document.has_invalid_bytes
    }

    pub fn string(self) -> Checked<&'a str> {
        if self.kind() == Kind::String { Ok(self.raw()) } else { Err(self.expected("a string")) }
    }

    pub fn boolean(self) -> Checked<bool> {
        if self.kind() == Kind::Bool { Ok(self.raw() == "true") } else { Err(self.expected("`true` or `false`")) }
    }

    /// Whether this object has `true` under `key`.
    pub fn flag(self, key: &str) -> Checked<bool> {
        self.get(key).map_or(Ok(false), Self::boolean)
    }

    /// Whether this value holds no string, and so is the same in every round of a loop.
    pub fn is_literal(self) -> bool {
        self.document.cells[self.index..self.cell().next as usize].iter().all(|cell| cell.kind != Kind::String)
    }

    fn siblings_from(self, index: usize) -> Siblings<'a> {
        Siblings { next: Node { index, ..self }, end: self.cell().next as usize }
    }

    pub fn list(self) -> Checked<Siblings<'a>> {
        if self.kind() == Kind::List { Ok(self.siblings_from(self.index + 1)) } else { Err(self.expected("a list")) }
    }

    /// A list's items, or else the value itself.
    pub fn one_or_many(self) -> Siblings<'a> {
        self.siblings_from(self.index + usize::from(self.kind() == Kind::List))
    }

    /// An object's keys and values.
    pub fn entries(self) -> Checked<impl Iterator<Item = (Self, Self)> + Clone> {
        if self.kind() != Kind::Object {
            return Err(self.expected("an object"));
        }
        let mut children = self.siblings_from(self.index + 1);
        Ok(std::iter::from_fn(move || children.next().zip(children.next())))
    }

    pub fn get(self, key: &str) -> Option<Self> {
        self.entries().ok()?.find(|(name, _)| name.raw() == key).map(|(_, value)| value)
    }

    pub fn require(self, key: &str) -> Checked<Self> {
        self.get(key).ok_or_else(|| self.mistake(format!("`{key}` is missing")))
    }

    /// Checks that this is an object with no keys but `keys`.
    pub fn allow(self, keys: Keys) -> Checked<Self> {
        let Some((key, _)) = self.entries()?.find(|(key, _)| !keys.contains(&key.raw())) else { return Ok(self) };
        let mut hint = suggest::hint(&key.raw().to_lowercase(), keys.iter().copied());
        if hint.is_empty() {
            hint = format!("; the keys here are `{}`", keys.join("`, `"));
        }
        Err(key.mistake(format!("unknown key {}{hint}", quoted(key.raw()))))
    }

    /// The one key of `keys` that is present, if any, with its value.
    pub fn one_of(self, keys: Keys) -> Checked<Option<(&'a str, Self)>> {
        let mut present = self.entries()?.filter(|(key, _)| keys.contains(&key.raw()));
        match (present.next(), present.next()) {
            (Some((first, _)), Some((second, _))) => {
                Err(second.mistake(format!("`{}` and `{}` cannot be used together", first.raw(), second.raw())))
            }
            (first, _) => Ok(first.map(|(key, value)| (key.raw(), value))),
        }
    }

    fn refuse_duplicates(self) -> Checked<()> {
        let mut seen = FxHashSet::default();
        match self.entries()?.find(|(key, _)| !seen.insert(key.raw())) {
            Some((key, _)) => Err(key.mistake(format!("duplicate key {}", quoted(key.raw())))),
            None => Ok(()),
        }
    }
}

#[derive(Clone)]
pub struct Siblings<'a> {
    next: Node<'a>,
    end: usize,
}

impl<'a> Iterator for Siblings<'a> {
    type Item = Node<'a>;

    fn next(&mut self) -> Option<Node<'a>> {
        let node = self.next;
        (node.index < self.end).then(|| {
            self.next.index = node.cell().next as usize;
            node
        })
    }
}
