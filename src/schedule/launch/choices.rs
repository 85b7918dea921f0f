//! What is settled of each task before it is put in order.

use super::kernel_sets::KernelSets;
use super::solo;
use crate::schedule::command::Reason;
use crate::schedule::problem::Problem;
use crate::work::{By, Task};

pub(crate) struct Choices<'a> {
    pub kernel_sets: &'a KernelSets,
    /// Why it runs solo, if it does.
    pub reasons: By<Task, Option<Reason>>,
}

impl<'a> Choices<'a> {
    pub fn new(problem: Problem<'_>, kernel_sets: &'a KernelSets) -> Self {
        let reasons =
            problem.work.tasks().map(|task| solo::reason(problem, task, &kernel_sets[kernel_sets.of(task.case)]));
        Self { kernel_sets, reasons }
    }
}
