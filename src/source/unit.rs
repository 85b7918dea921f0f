//! A parsed source: its tokens, what each one means to the stitcher, and its kernels.

use std::ops::Range;

use super::builtins::Uses;
use super::entity::EntityId;
use super::kernel::{ImageType, KernelInfo};
use super::lex::token::{Symbol, Tokens};

const ATTRIBUTE_PRAGMA: &str = "#pragma clang attribute";
/// How a pragma starts, and the one that undoes it.
const RESETS: [(&str, &str); 2] =
    [("#pragma pack ", "#pragma pack()"), ("#pragma clang optimize", "#pragma clang optimize on")];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Mark {
    #[default]
    Plain,
    /// Means nothing once the kernel is an ordinary function.
    Dropped,
    Name(EntityId),
    KernelKeyword,
    /// The `(` of a function's parameters or of a call to it.
    Parameters(EntityId),
    Arguments(EntityId),
    /// The name of a work-item function or an image function in a call, and the `(` after it.
    Builtin,
    WorkItemArguments,
    ImageArguments,
    ImageType(ImageType),
    Restrict,
    /// A `__local` variable's name, where it is declared or used.
    Local,
    /// The `,` or `;` after the declarator of this one of [`Unit::locals`].
    LocalEnd(u32),
    /// A variable whose value is known, inside a declaration that moves to program scope.
    Folded(i32),
}

/// Something with a name that may be seen outside one function.
#[derive(Debug)]
pub(crate) struct Entity {
    pub name: Symbol,
    /// Declared inside a function, so another entity may have the same name.
    pub is_nested: bool,
    /// Overloads a built-in function or has no definition here, so it cannot be renamed.
    pub keeps_name: bool,
    /// Its own, and those of all that it calls.
    pub uses: Uses,
    /// The items that declare it.
    pub items: Vec<u32>,
}

/// A declaration or a function definition at program scope.
#[derive(Debug, Default)]
pub(crate) struct Item {
    pub tokens: Range<usize>,
    /// Every entity that it names.
    pub mentions: Vec<EntityId>,
    /// Declarations that go before the item, each as the pieces to join before a `;`.
    pub hoisted: Vec<[Range<usize>; 2]>,
    /// The tokens that they leave out of it, in order.
    pub holes: Vec<Range<usize>>,
}

#[derive(Debug)]
pub(crate) struct LocalVariable {
    pub name: Symbol,
    /// Its place in the local pool.
    pub offset: u64,
    pub bytes: u64,
}

#[derive(Debug)]
pub(crate) struct Unit {
    pub tokens: Tokens,
    /// One for each token.
    pub marks: Vec<Mark>,
    pub entities: Vec<Entity>,
    pub items: Vec<Item>,
    pub locals: Vec<LocalVariable>,
    /// The pragmas whose effect lasts to the end of the source, as token indices.
    pub lasting_pragmas: Vec<usize>,
    pub kernels: Vec<KernelInfo>,
}

impl Unit {
    /// The items that the entities need, directly or not, in source order.
    pub fn items_needed_by(&self, roots: impl IntoIterator<Item = EntityId>) -> Vec<usize> {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut stack: Vec<EntityId> = roots.into_iter().collect();
        while let Some(entity) = stack.pop() {
            for &item in &self.entities[entity.index()].items {
                if seen.insert(item as usize) {
                    stack.extend(&self.items[item as usize].mentions);
                }
            }
        }
        let mut items: Vec<usize> = seen.into_iter().collect();
        items.sort_unstable();
        items
    }

    /// The pragmas that end the effect of its own, where its text is cut off before the token `end`.
    pub fn closing_pragmas(&self, end: usize) -> Vec<&str> {
        let text = |&at: &usize| self.tokens.text(self.tokens.list[at]);
        // The compiler insists on a pop for each push.
        let later = self.lasting_pragmas.iter().filter(|&&at| at >= end).map(text);
        let mut closing: Vec<&str> = later.filter(|pragma| pragma.starts_with(ATTRIBUTE_PRAGMA)).collect();
        for (start, reset) in RESETS {
            if self.lasting_pragmas.iter().any(|at| text(at).starts_with(start)) {
                closing.push(reset);
            }
        }
        closing
    }

    /// Anywhere, even for one block.
    pub fn turns_contraction_off(&self) -> bool {
        let pragmas = self.tokens.list.iter().filter(|token| token.kind == super::Kind::Pragma);
        let mut texts = pragmas.map(|&token| self.tokens.text(token).replace(' ', ""));
        texts.any(|text| text.contains("FP_CONTRACTOFF") || text.contains("contract(off)"))
    }

    /// Whether its text could change the meaning of another source's that follows it.
    pub fn leaks(&self) -> bool {
        let is_contained = |&index: &usize| {
            let text = self.tokens.text(self.tokens.list[index]);
            text.contains("FP_CONTRACT")
                || text.starts_with(ATTRIBUTE_PRAGMA)
                || RESETS.iter().any(|(start, _)| text.starts_with(start))
                || (text.starts_with("#pragma OPENCL EXTENSION") && text.ends_with("enable"))
        };
        !self.lasting_pragmas.iter().all(is_contained)
            || self.entities.iter().any(|entity| entity.keeps_name && !entity.items.is_empty())
    }
}
