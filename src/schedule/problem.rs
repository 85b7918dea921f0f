//! What scheduling is given.

use super::strategy::Strategy;
use crate::work::{By, Case, Profile, Task, Work};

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
}
