//! Pragmas: which of them outlast their function, and what `#pragma pack` does to layouts.

use super::Parser;
use crate::source::token::Kind;
use crate::source::unit::Mark;

const UNPACKED: u64 = u64::MAX;

/// In a function, any other pragma ends with its statement or its block.
const OUTLAST_A_FUNCTION: [&str; 5] = ["OPENCL EXTENSION", "pack", "clang attribute", "GCC visibility", "options"];
const LOOP_HINTS: [&str; 5] = ["unroll", "nounroll", "clang loop", "ivdep", "GCC unroll"];

pub(super) struct Packing {
    /// The largest alignment that a field may have; `None` after a form that we do not model.
    pub current: Option<u64>,
    saved: Vec<Option<u64>>,
}

impl Default for Packing {
    fn default() -> Self {
        Self { current: Some(UNPACKED), saved: Vec::new() }
    }
}

impl Packing {
    fn apply(&mut self, operand: &str) {
        let bytes = |word: &str| word.parse().ok().filter(|bytes| [1, 2, 4, 8, 16].contains(bytes));
        let inside = operand.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let words: Vec<&str> = inside.into_iter().flat_map(|inside| inside.split(',')).map(str::trim).collect();
        match words[..] {
            [""] => self.current = Some(UNPACKED),
            ["push"] => self.saved.push(self.current),
            ["push", word] => self.saved.push(std::mem::replace(&mut self.current, bytes(word))),
            ["pop"] => self.current = self.saved.pop().flatten(),
            [word] => self.current = bytes(word),
            _ => *self = Self { current: None, saved: Vec::new() },
        }
    }
}

impl Parser {
    #[cold]
    pub(super) fn skip_pragmas(&mut self) {
        while self.token.kind == Kind::Pragma {
            if self.at >= self.next_pragma {
                self.next_pragma = self.at + 1;
                self.pragma();
            }
            self.at += 1;
            self.token = self.tokens.list[self.at];
        }
    }

    fn pragma(&mut self) {
        let text = self.tokens.text(self.token).trim_start_matches("#pragma ");
        if let Some(operand) = LOOP_HINTS.iter().find_map(|hint| text.strip_prefix(hint)) {
            // A hint that names something renamed would not compile, and is only a hint.
            let is_renamed = |word: &str| {
                let name = self.tokens.symbols.get(word.as_bytes());
                word.to_ascii_lowercase().starts_with("uk")
                    || name.is_some_and(|name| self.scopes.entity(name).is_some())
            };
            if operand.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(is_renamed) {
                self.marks[self.at] = Mark::Dropped;
            }
        } else if self.body.is_none() || OUTLAST_A_FUNCTION.iter().any(|start| text.starts_with(start)) {
            if let Some(operand) = text.strip_prefix("pack ") {
                self.packing.apply(operand);
            }
            self.lasting_pragmas.push(self.at);
        }
    }
}
