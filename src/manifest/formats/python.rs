//! The Python literals that make up a `.npy` header.

use crate::manifest::syntax::limits;

#[derive(Debug)]
pub enum Literal<'a> {
    /// A string, with its escapes as they are written.
    Text(&'a str),
    /// A number, `True` or `False`.
    Word(&'a str),
    /// A list or a tuple.
    List(Vec<Literal<'a>>),
}

/// One entry of a dictionary.
pub struct Entry<'a> {
    pub key: &'a str,
    pub value: Literal<'a>,
    /// The value's own text.
    pub written: &'a str,
}

/// The entries of a dictionary, up to the first that is damaged.
pub fn dictionary(text: &str) -> Vec<Entry<'_>> {
    let mut reader = Reader { rest: text };
    if reader.eat(&['{']) { std::iter::from_fn(|| reader.entry()).collect() } else { Vec::new() }
}

impl Literal<'_> {
    /// A shape: a tuple of sizes, or one alone.
    pub fn sizes(&self) -> Option<Vec<usize>> {
        // Python 2 wrote long integers with an `L`.
        let size =
            |item: &Self| if let Self::Word(word) = item { word.trim_end_matches('L').parse().ok() } else { None };
        match self {
            Self::List(items) => items.iter().map(size).collect(),
            other => Some(vec![size(other)?]),
        }
    }
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn eat(&mut self, symbols: &[char]) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(symbols).map(|rest| self.rest = rest).is_some()
    }

    fn entry(&mut self) -> Option<Entry<'a>> {
        let Literal::Text(key) = self.literal(0)? else { return None };
        self.eat(&[':']).then_some(())?;
        let start = self.rest;
        let value = self.literal(0)?;
        let written = start[..start.len() - self.rest.len()].trim();
        self.eat(&[',']);
        Some(Entry { key, value, written })
    }

    fn literal(&mut self, depth: usize) -> Option<Literal<'a>> {
        if self.eat(&['(', '[']) {
            return self.items(depth + 1).map(Literal::List);
        }
        // Python 2 put a `u` before some strings.
        let unprefixed = self.rest.strip_prefix('u').unwrap_or(self.rest);
        if let Some(quote @ ('\'' | '"')) = unprefixed.chars().next() {
            let inside = &unprefixed[1..];
            let mut is_escaped = false;
            let end = inside.find(|c| {
                let ends = c == quote && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                ends
            })?;
            self.rest = &inside[end + 1..];
            return Some(Literal::Text(&inside[..end]));
        }
        let (word, rest) = self.rest.split_at(self.rest.find(|c: char| !c.is_ascii_alphanumeric())?);
        self.rest = rest;
        (!word.is_empty()).then_some(Literal::Word(word))
    }

    fn items(&mut self, depth: usize) -> Option<Vec<Literal<'a>>> {
        if depth > limits::NESTING {
            return None;
        }
        let mut items = Vec::new();
        while !self.eat(&[')', ']']) {
            items.push(self.literal(depth)?);
            if !self.eat(&[',']) {
                return self.eat(&[')', ']']).then_some(items);
            }
        }
        Some(items)
    }
}
