//! Sets of tasks that share their tails, so that a thousand tasks can each wait for a thousand others.

use crate::work::{Id, Task};

/// A list of tasks that grows at its head, named by that head.
pub(crate) type Set = Id<Node>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub task: Id<Task>,
    pub rest: Set,
}

impl Set {
    /// The first node stands for it.
    pub(super) const EMPTY: Self = Self::new(0);

    pub(crate) fn is_empty(self) -> bool {
        self == Self::EMPTY
    }
}
