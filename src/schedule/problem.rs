//! What scheduling is given.

use super::strategy::{Options, Strategy};
use crate::work::{Argument, By, Case, Id, Profile, Task, Work};

/// A tile's height must divide the range's, and one of fewer items would coalesce too little.
const LEAST_COLUMN_TILE: u64 = 4;

/// Everything that scheduling reads.
#[derive(Clone, Copy)]
pub(crate) struct Problem<'a> {
    pub work: &'a Work,
    pub cases: &'a By<Case>,
    pub profile: &'a Profile,
    pub strategy: Strategy,
}

impl<'a> Problem<'a> {
    #[inline]
    pub fn case(&self, task: &Task) -> &'a Case {
        &self.cases[task.case]
    }

    #[inline]
    pub fn options(&self) -> Options {
        self.strategy.options()
    }

    /// Whether the items of a warp go down a column of the task's range.
    #[inline]
    pub fn goes_by_columns(&self, task: &Task) -> bool {
        task.range.global[1].is_multiple_of(LEAST_COLUMN_TILE) && self.profile.turns_warps(&self.case(task).kernel)
    }

    /// Whether a scalar that is part of one of the task's indices differs from these earlier values of the work.
    pub fn has_new_index(&self, task: Id<Task>, old: &[u8]) -> bool {
        let task = self.work.task(task);
        self.work.arguments_of(task).iter().enumerate().any(|(parameter, argument)| match *argument {
            Argument::Value(value) if self.case(task).kernel.indexing.decides(parameter) => {
                old.get(value.range()) != Some(self.work.value(value))
            }
            _ => false,
        })
    }
}
