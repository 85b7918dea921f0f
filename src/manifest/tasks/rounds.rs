//! Which rounds of an entry of `tasks` are written into the batch, and which a loop of the batch repeats.

use crate::manifest::eval::{DEFAULT_INDEX, Loop};
use crate::manifest::syntax::{Checked, Kind, Node, keys, limits};

/// A manifest of at most this many tasks is unrolled whole, so that its rounds can be chained and linked.
const WHOLLY_UNROLLED_TASKS: usize = 65_536;
/// A larger one is unrolled to about this many, which is enough to hide the step from one round to the next.
const PARTLY_UNROLLED_TASKS: usize = 8192;
/// It keeps its short loops unrolled all the same, if memory allows.
const SHORT_LOOP: usize = 32;

/// The tasks of a list.
#[derive(Clone, Copy, Default)]
pub struct Size {
    /// With one round of each loop whose rounds are alike.
    pub least: usize,
    /// With all their rounds, unless a flag can end them.
    pub unrolled: usize,
}

impl Size {
    /// How many times over a task may be written by the loops around it that have no flag.
    pub fn copies(self) -> usize {
        if self.unrolled <= WHOLLY_UNROLLED_TASKS {
            return usize::MAX;
        }
        (PARTLY_UNROLLED_TASKS / self.least).max(if self.unrolled <= limits::ENTRIES { SHORT_LOOP } else { 1 })
    }
}

/// The value of `until` or `while`, and whether 0 is what ends the loop.
pub fn stop(entry: Node<'_>) -> Checked<Option<(Node<'_>, bool)>> {
    match entry.one_of(&["until", "while"])? {
        Some((key, flag)) if entry.get("repeat").is_none() => {
            Err(flag.mistake(format!("`{key}` needs a `repeat` beside it, which gives the most rounds")))
        }
        stop => Ok(stop.map(|(key, flag)| (flag, key == "while"))),
    }
}

/// Whether it is a `repeat` whose index nothing in it names. An argument that only looks like the index counts too.
pub fn are_alike(entry: Node, rounds: &Loop) -> bool {
    entry.get("repeat").is_some() && !rounds.index_name().is_some_and(|index| entry_names(entry, index, Part::Body))
}

/// Of an entry with a loop. Only the body sees that loop's index.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Length,
    Body,
}

fn entry_names(entry: Node, index: &str, part: Part) -> bool {
    entry.entries().into_iter().flatten().any(|(key, value)| match key.raw() {
        key if keys::LOOPS.contains(&key) => part == Part::Length && names(value, index),
        "index" => false,
        _ if part == Part::Length => false,
        "tasks" => value.one_or_many().any(|inner| {
            let is_loop = keys::LOOPS.iter().any(|key| inner.get(key).is_some());
            let hides = is_loop && inner.get("index").map_or(DEFAULT_INDEX, Node::raw) == index;
            entry_names(inner, index, Part::Length) || (!hides && entry_names(inner, index, Part::Body))
        }),
        // These are text, in which only braces hold an expression.
        "kernel" | "name" | "fill" | "copy" | "to" | "when" | "until" | "while" if value.kind() == Kind::String => {
            value.raw().split_once('{').is_some_and(|(_, rest)| has_word(rest, index))
        }
        _ => names(value, index),
    })
}

fn names(node: Node, index: &str) -> bool {
    match node.kind() {
        Kind::String => has_word(node.raw(), index),
        Kind::List => node.one_or_many().any(|item| names(item, index)),
        Kind::Object => node.entries().into_iter().flatten().any(|(_, value)| names(value, index)),
        _ => false,
    }
}

fn has_word(text: &str, wanted: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == wanted)
}
