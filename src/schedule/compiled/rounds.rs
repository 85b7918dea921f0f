//! Finds a loop that has been unrolled: tasks whose kernels and ranges come again and again.

use std::ops::Range;

use super::MAX_STEPS;
use crate::schedule::problem::Problem;
use crate::work::{Id, Task};

/// To roll up fewer steps saves less than the loop costs.
const LEAST_SAVED_STEPS: usize = 4;

pub(super) struct Rounds {
    /// Their positions.
    pub tasks: Range<usize>,
    pub period: usize,
    /// The steps of a round that come before the first task. A round starts with the same step wherever the tasks start, so that
    /// one program serves all parts of a long loop.
    pub skipped: usize,
}

/// Of the loops that take in the middle task, the one that saves the most steps.
pub(super) fn find(problem: Problem<'_>, tasks: &[Id<Task>]) -> Option<Rounds> {
    let kind = |at: usize| (problem.work.task(tasks[at]).case, &problem.work.task(tasks[at]).range);
    let mut best = (LEAST_SAVED_STEPS - 1, None);
    for period in 1..=MAX_STEPS.min(tasks.len() / 2) {
        let (recurs, places) = (|&at: &usize| kind(at) == kind(at + period), tasks.len() - period);
        if places <= best.0 {
            break;
        }
        let start = places / 2 - (0..places / 2).rev().take_while(recurs).count();
        let saved = (start..places).take_while(recurs).count();
        if saved > best.0 && saved >= period {
            best = (saved, Some((start..start + saved + period, period)));
        }
    }
    let (own, period) = best.1?;
    let name = |at: usize| {
        let task = problem.work.task(tasks[own.start + at % period]);
        (problem.case(task).identity, task.range.global)
    };
    let first = (0..period).min_by(|&a, &b| (a..a + period).map(name).cmp((b..b + period).map(name)))?;
    Some(Rounds { skipped: (period - first) % period, tasks: own, period })
}
