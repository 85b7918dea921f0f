//! Finds the strings in an entry of `tasks` that name a variable of its loop, without evaluating any.

use crate::manifest::eval::DEFAULT_INDEX;
use crate::manifest::syntax::{Kind, Node, keys};

#[derive(Clone, Copy)]
pub enum Variable<'a> {
    Index(&'a str),
    /// `{name}` and `{file}`, which an `each` gives.
    File,
}

/// Gets each string that is found, with the key of the task under which it stands. `true` ends the search.
pub type Test<'a> = &'a dyn Fn(&str, Node) -> bool;

impl Variable<'_> {
    /// Whether a string that sees this entry's own variable names it, and passes the test.
    ///
    /// An argument that only looks like an index counts too, since it takes the kernel to tell a number from a name.
    pub fn is_named_in(self, entry: Node, test: Test) -> bool {
        let mut entries = entry.entries().into_iter().flatten();
        entries.any(|(key, value)| match key.raw() {
            key if key == "index" || keys::LOOPS.contains(&key) => false,
            "tasks" => value.one_or_many().any(|inner| {
                // The length of an inner loop is outside that loop.
                let in_length = |&key: &&str| inner.get(key).is_some_and(|len| self.is_in_value(key, len, test));
                keys::LOOPS.iter().any(in_length) || (!self.is_given_by(inner) && self.is_named_in(inner, test))
            }),
            key => self.is_in_value(key, value, test),
        })
    }

    /// Whether this entry is a loop that has such a variable of its own.
    fn is_given_by(self, entry: Node) -> bool {
        match self {
            Self::File => entry.get("each").is_some(),
            Self::Index(name) => {
                keys::LOOPS.iter().any(|key| entry.get(key).is_some())
                    && entry.get("index").map_or(DEFAULT_INDEX, Node::raw) == name
            }
        }
    }

    fn is_in_value(self, key: &str, value: Node, test: Test) -> bool {
        let is_text = matches!(key, "kernel" | "name" | "fill" | "copy" | "to" | "when" | "until" | "while");
        self.is_in_node(value, is_text && value.kind() == Kind::String, &|string| test(key, string))
    }

    /// In text, only braces hold an expression.
    fn is_in_node(self, node: Node, is_text: bool, test: &dyn Fn(Node) -> bool) -> bool {
        match node.kind() {
            Kind::String => {
                let in_braces = node.raw().split_once('{').map_or("", |(_, rest)| rest);
                let is_named = match self {
                    Self::Index(name) => has_word(if is_text { in_braces } else { node.raw() }, name),
                    Self::File => has_word(in_braces, "name") || has_word(in_braces, "file"),
                };
                is_named && test(node)
            }
            Kind::List => node.one_or_many().any(|item| self.is_in_node(item, false, test)),
            Kind::Object => node.entries().into_iter().flatten().any(|(_, value)| self.is_in_node(value, false, test)),
            _ => false,
        }
    }
}

fn has_word(text: &str, wanted: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == wanted)
}
