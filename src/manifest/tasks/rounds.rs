//! Which rounds of an entry of `tasks` are written into the batch, and which a loop of the batch repeats.

use super::mentions::Variable;
use crate::manifest::eval::Loop;
use crate::manifest::syntax::{Checked, Node, limits};

/// A manifest of at most this many tasks is unrolled whole, so that its rounds can be fused and can share launches.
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
            Err(flag.mistake(format!("`{key}` needs a `repeat` beside it, which gives the greatest number of rounds")))
        }
        stop => Ok(stop.map(|(key, flag)| (flag, key == "while"))),
    }
}

/// Whether it is a `repeat` whose index nothing in it names.
pub fn are_alike(entry: Node, rounds: &Loop) -> bool {
    let is_named = |index| Variable::Index(index).is_named_in(entry, &|_, _| true);
    entry.get("repeat").is_some() && !rounds.index_name().is_some_and(is_named)
}
