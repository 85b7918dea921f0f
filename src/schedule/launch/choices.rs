//! What is settled of each task before it is put in order.

use super::kernel_sets::Bundles;
use super::solo;
use crate::schedule::command::Reason;
use crate::schedule::problem::Problem;
use crate::work::{By, Task};

pub(crate) struct Choices<'a> {
    pub bundles: &'a Bundles,
    /// Why it runs solo, if it does.
    pub reasons: By<Task, Option<Reason>>,
}

impl<'a> Choices<'a> {
    pub fn new(problem: Problem<'_>, bundles: &'a Bundles) -> Self {
        let reasons = problem.work.tasks().map(|task| solo::reason(problem, task, &bundles[bundles.of(task.case)]));
        Self { bundles, reasons }
    }
}
