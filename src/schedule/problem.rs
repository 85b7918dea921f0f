//! What scheduling is given.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Mistake, Result};
use crate::work::{By, Case, Profile, Task, Work};

/// How a batch is cut into launches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Strategy {
    /// The fastest plan by the cost model.
    #[default]
    Auto,
    /// The fewest launches.
    Stitched,
    /// One launch a task, of the user's own text.
    Separate,
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["auto", "stitched", "separate"][*self as usize])
    }
}

impl FromStr for Strategy {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = [Self::Auto, Self::Stitched, Self::Separate]
            .into_iter()
            .find(|strategy| strategy.to_string().eq_ignore_ascii_case(name));
        found.ok_or_else(|| Mistake::NoSuchStrategy(name.to_owned()).into())
    }
}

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
