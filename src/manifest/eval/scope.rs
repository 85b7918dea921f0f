//! Reads one value of a manifest, given the parameters, the loops around it and the buffers declared.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use smallvec::SmallVec;

use super::arrays::Arrays;
use super::expression::{Names, Wanted, evaluate};
use super::folder::{Folder, Match, with_slashes};
use super::params::Params;
use crate::ScalarType;
use crate::manifest::formats::Array;
use crate::manifest::syntax::{Checked, Element, Kind, Locate, Node, Number, encode_literal, limits, listing, quoted};

/// One turn of a loop.
pub struct Round<'a> {
    pub outer: Option<&'a Round<'a>>,
    pub name: Option<&'a str>,
    pub index: usize,
    pub file: Option<&'a Match>,
}

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub folder: &'a Folder,
    pub params: &'a Params,
    pub arrays: &'a Arrays,
    /// The innermost loop.
    pub round: Option<&'a Round<'a>>,
}

impl<'a> Scope<'a> {
    pub fn new(folder: &'a Folder, params: &'a Params, arrays: &'a Arrays) -> Self {
        Self { folder, params, arrays, round: None }
    }

    fn rounds(self) -> impl Iterator<Item = &'a Round<'a>> {
        std::iter::successors(self.round, |round| round.outer)
    }

    fn find_index(self, name: &str) -> Option<usize> {
        self.rounds().find(|round| round.name == Some(name)).map(|round| round.index)
    }

    /// What `{name}` or `{file}` stands for.
    fn file_text(self, variable: &str) -> Option<&'a str> {
        let file = self.rounds().find_map(|round| round.file)?;
        match variable {
            "name" => Some(&file.name),
            "file" => Some(&file.path),
            _ => None,
        }
    }

    /// A string. Within a loop or with `params`, each `{expression}` is replaced by its value.
    pub fn text<'n>(self, node: Node<'n>) -> Checked<Cow<'n, str>> {
        let text = node.string()?;
        if !self.params.is_empty() || self.rounds().any(|round| round.name.is_some()) {
            self.interpolate(text, Wanted::Integer).at(node)
        } else {
            Ok(text.into())
        }
    }

    /// A task's name, which may be any text: braces that hold no expression stay as they are.
    pub fn label<'n>(self, node: Node<'n>) -> Checked<Cow<'n, str>> {
        let text = node.string()?;
        let replaced = if text.contains("{{") { None } else { self.text(node).ok() };
        Ok(replaced.unwrap_or_else(|| self.code(text).into()))
    }

    fn interpolate(self, text: &str, wanted: Wanted) -> Checked<Cow<'_, str>> {
        if !text.contains('{') {
            return Ok(Cow::Borrowed(text));
        }
        let mut result = String::with_capacity(text.len() + 8);
        // Where in `result` each unclosed brace stood: `{len(x{i})}` is replaced from the inside out.
        let mut open = SmallVec::<[usize; 4]>::new();
        for (at, c) in text.char_indices() {
            if c == '{' {
                open.push(result.len());
            } else if c == '}'
                && let Some(start) = open.pop()
            {
                let inner = result[start..].trim();
                if let Some(replacement) = self.file_text(inner) {
                    result.replace_range(start.., replacement);
                    continue;
                }
                let is_in_word =
                    result[..start].ends_with(is_word_character) || text[at + 1..].starts_with(is_word_character);
                let value = evaluate(inner, if is_in_word { Wanted::Integer } else { wanted }, &self)?;
                result.truncate(start);
                let _infallible = write!(result, "{value}");
            } else {
                result.push(c);
            }
        }
        if open.is_empty() {
            Ok(Cow::Owned(result))
        } else {
            Err(format!("{} lacks a closing `}}`", quoted(text)).into())
        }
    }

    /// OpenCL C has braces of its own, so in it only a loop's own `{i}`, `{name}` and `{file}` are replaced.
    pub fn code(self, text: &str) -> String {
        replace_variables(text, |variable| self.loop_text(variable))
    }

    /// A define or a build option: as [`Self::code`], and `{n}` is the parameter `n`.
    pub fn setting(self, text: &str) -> String {
        replace_variables(text, |variable| self.loop_text(variable).or_else(|| self.params.literal(variable)))
    }

    fn loop_text(self, variable: &str) -> Option<String> {
        let index = self.find_index(variable).map(|index| index.to_string());
        index.or_else(|| self.file_text(variable).map(str::to_owned))
    }

    /// A path as written, which is relative to the manifest.
    pub fn relative_path(self, node: Node) -> Checked<PathBuf> {
        let text = self.text(node)?;
        // A backslash may be part of a real name on Unix, though it is nearly always a separator from Windows.
        let exists = text.contains('\\') && self.folder.path.join(&*text).exists();
        Ok(if exists { Path::new(&*text).into() } else { with_slashes(&text).into() })
    }

    pub fn path(self, node: Node) -> Checked<PathBuf> {
        Ok(self.folder.path.join(self.relative_path(node)?))
    }

    fn numeric_text<'n>(self, node: Node<'n>, wanted: Wanted) -> Checked<Cow<'n, str>> {
        match node.kind() {
            Kind::Number => Ok(Cow::Borrowed(node.raw())),
            Kind::String => self.interpolate(node.raw(), wanted).at(node),
            _ => Err(node.expected("a number")),
        }
    }

    pub fn number(self, node: Node, wanted: Wanted) -> Checked<Number> {
        let text = self.numeric_text(node, wanted)?;
        Number::parse(text.trim()).map_or_else(|| evaluate(&text, wanted, &self).at(node), Ok)
    }

    /// A length, a count or a position.
    pub fn size(self, node: Node) -> Checked<usize> {
        let value = self.number(node, Wanted::Integer)?.integer().at(node)?;
        let cause = if value < 0 { "negative" } else { "above the limit of 64 bits" };
        usize::try_from(value).map_err(|_| node.mistake(format!("expected a size, found {value}, which is {cause}")))
    }

    /// A number or a list of numbers.
    pub fn sizes(self, node: Node) -> Checked<SmallVec<[usize; 3]>> {
        if node.one_or_many().nth(limits::DIMENSIONS).is_some() {
            return Err(node.mistake(format!("there are more dimensions than the limit of {}", limits::DIMENSIONS)));
        }
        node.one_or_many().map(|item| self.size(item)).collect()
    }

    pub fn element(self, node: Node, scalar: ScalarType) -> Checked<Element> {
        let wanted = Wanted::for_type(scalar);
        let text = self.numeric_text(node, wanted)?;
        match encode_literal(text.trim(), scalar) {
            Some(element) => element.at(node),
            None => evaluate(&text, wanted, &self).at(node)?.encode(scalar).at(node),
        }
    }
}

impl Names for Scope<'_> {
    fn variable(&self, name: &str, wanted: Wanted) -> Checked<Number> {
        let index = self.find_index(name).map(|index| Number::Integer(index as i128));
        index.or_else(|| self.params.number(name, wanted)).ok_or_else(|| {
            let indices: Vec<_> = self.rounds().filter_map(|round| round.name).collect();
            let mut advice = match name {
                _ if self.arrays.find(name).is_some() => format!("it is a buffer, whose length is `len({name})`"),
                "name" | "file" => "`{name}` and `{file}` are text, and exist only under an `each`".into(),
                _ if indices.is_empty() => "no `count`, `repeat` or `each` gives an index here".into(),
                _ => format!("the indices here are {}", listing(&indices, ", ")),
            };
            if !self.params.is_empty() {
                advice += &format!("; the `params` are {}", listing(&self.params.names().collect::<Vec<_>>(), ", "));
            }
            format!("{} is not a number, an index or a parameter: {advice}", quoted(name)).into()
        })
    }

    fn array(&self, name: &str) -> Checked<&Array> {
        self.arrays.named("buffer", name)
    }
}

/// Replaces each `{variable}` that has a value, and leaves all other braces.
fn replace_variables(text: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    let mut pieces = text.split('{');
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let replaced = piece.split_once('}').and_then(|(variable, rest)| Some(value_of(variable)? + rest));
        result += &replaced.unwrap_or_else(|| format!("{{{piece}"));
    }
    result
}

fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '.')
}
