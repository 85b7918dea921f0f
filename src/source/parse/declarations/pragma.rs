//! Pragmas: which are kept, which of those outlast their function, and which keep a kernel solo.
//!
//! The preprocessor has already taken those about macros, files and warnings.

use crate::source::attributes::{Treatment, changes_layout, treatment};
use crate::source::entity::EntityId;
use crate::source::lex::token::Kind;
use crate::source::parse::parser::Parser;
use crate::source::unit::Mark;

#[derive(Clone, Copy)]
enum Pragma {
    /// About the loop or the function that follows, and only a hint.
    Hint,
    /// About linking or about messages, so nothing is lost with it.
    Needless,
    /// Ends with its block, or with the source if it is in none.
    Scoped,
    /// Ends with the source, wherever it stands.
    Lasting,
    Pack,
    /// Changes layouts in a way that we do not model.
    OtherLayout,
    Attribute,
    Rename,
    Unknown,
}

/// Each kind with the words that start it.
const KINDS: [(Pragma, &[&str]); 8] = [
    (Pragma::Hint, &["unroll", "nounroll", "clang loop", "ivdep", "GCC unroll", "GCC ivdep", "omp ", "acc ", "HLS "]),
    (Pragma::Needless, &["GCC visibility", "clang section", "clang assume_nonnull", "weak ", "unused ", "comment "]),
    (Pragma::Lasting, &["OPENCL EXTENSION", "clang optimize"]),
    (Pragma::Scoped, &["OPENCL ", "STDC ", "clang fp", "float_control"]),
    (Pragma::Pack, &["pack "]),
    (Pragma::OtherLayout, &["options ", "align ", "ms_struct"]),
    (Pragma::Attribute, &["clang attribute"]),
    (Pragma::Rename, &["redefine_extname"]),
];

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The attributes that `(__attribute__((a, b(1))), apply_to = ...)` or `([[gnu::a]], apply_to = ...)` names.
fn applied_attributes(operand: &str) -> Vec<String> {
    let list_depth = 3;
    let mut depth = 0usize;
    let mut list = String::new();
    for c in operand.split("apply_to").next().unwrap_or(operand).chars() {
        match c {
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            _ if depth == list_depth => list.push(c),
            _ => {}
        }
    }
    let last_words = list.split(',').filter_map(|attribute| words(attribute).last());
    last_words.map(|name| name.trim_matches('_').to_owned()).collect()
}

impl Parser {
    #[cold]
    pub(crate) fn skip_pragmas(&mut self) {
        while self.token.kind == Kind::Pragma {
            if self.at >= self.pragmas.next {
                self.pragmas.next = self.at + 1;
                self.pragma();
            }
            self.at += 1;
            self.token = self.tokens.list[self.at];
        }
    }

    fn pragma(&mut self) {
        let text = self.tokens.text(self.token).trim_start_matches("#pragma ").to_owned();
        let known = KINDS.iter().find_map(|(kind, starts)| {
            let operand = starts.iter().find_map(|start| text.strip_prefix(start))?;
            Some((*kind, operand))
        });
        let (kind, operand) = known.unwrap_or((Pragma::Unknown, text.split_once(' ').map_or("", |(_, rest)| rest)));
        let is_kept = match kind {
            // One that names something renamed would not compile.
            Pragma::Hint => !words(operand).any(|word| self.is_renamed(word)),
            Pragma::Needless => false,
            Pragma::Scoped | Pragma::Lasting => true,
            Pragma::Pack => self.pragmas.packing.apply(operand),
            Pragma::OtherLayout => {
                self.pragmas.packing.lose_track();
                true
            }
            Pragma::Attribute => self.attribute_pragma(operand),
            Pragma::Rename => {
                self.obstruct_the_rest("`#pragma redefine_extname` renames a symbol");
                false
            }
            Pragma::Unknown => {
                self.unknown_pragma(operand);
                true
            }
        };
        let is_lasting = match kind {
            Pragma::Hint => false,
            Pragma::Scoped | Pragma::Unknown => self.body.is_none(),
            _ => true,
        };
        if !is_kept {
            self.marks[self.at] = Mark::Dropped;
        } else if is_lasting {
            self.pragmas.lasting.push(self.at);
        }
    }

    fn entity_called(&self, word: &str) -> Option<EntityId> {
        self.scopes.entity(self.tokens.symbols.get(word.as_bytes())?)
    }

    fn is_renamed(&self, word: &str) -> bool {
        word.to_ascii_lowercase().starts_with("uk") || self.entity_called(word).is_some()
    }

    /// `#pragma clang attribute` follows the rules of the attributes that it applies. False if it is dropped.
    fn attribute_pragma(&mut self, operand: &str) -> bool {
        let names = applied_attributes(operand);
        let treatments: Vec<Treatment> = names.iter().map(|name| treatment(name)).collect();
        let are_all = |wanted| treatments.iter().all(|&treatment| treatment == wanted);
        if are_all(Treatment::Keep) && !names.iter().any(|name| changes_layout(name)) {
            return true;
        }
        if !are_all(Treatment::Drop) {
            self.obstruct_the_rest("`#pragma clang attribute` applies an attribute whose meaning stitching may change");
        }
        // A push stays, with nothing in it, for the sake of its pop.
        let action = operand.split('(').next().unwrap_or(operand).trim();
        let emptied = format!("#pragma clang attribute {action}");
        self.tokens.list[self.at].symbol = self.tokens.symbols.intern(emptied.as_bytes());
        action.ends_with("push")
    }

    /// It is written out as it stands, so it would lose hold of anything that it names and that is renamed.
    fn unknown_pragma(&mut self, operand: &str) {
        for word in words(operand) {
            let Some(entity) = self.entity_called(word) else { continue };
            let reason = format!("an unknown pragma names `{word}`, which stitching renames");
            if self.body.is_some() {
                self.obstruct(&reason);
            } else {
                self.facts[entity.index()].obstacle = Some(self.placed(&reason));
            }
        }
    }

    fn obstruct_the_rest(&mut self, reason: &str) {
        if self.body.is_some() {
            self.obstruct(reason);
        }
        self.pragmas.obstacle = Some(self.placed(reason));
    }
}
