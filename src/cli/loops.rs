//! The rounds that a run's loops made.

use serde::Serialize;

use crate::cli::console::counted;
use crate::manifest::Manifest;
use crate::{Plan, Result};

#[derive(Serialize)]
pub struct LoopReport<'a> {
    name: Option<&'a str>,
    /// The position of its first task.
    task: usize,
    rounds: u64,
}

pub fn report<'a>(manifest: &'a Manifest, plan: &Plan) -> Result<Vec<LoopReport<'a>>> {
    manifest.flagged_loops().map(|(name, task, id)| Ok(LoopReport { name, task, rounds: plan.rounds(id)? })).collect()
}

/// Neighbours of the same name share a line.
pub fn lines(loops: &[LoopReport<'_>]) -> Vec<String> {
    let line = |alike: &[LoopReport<'_>]| {
        let rounds = || alike.iter().map(|report| report.rounds as usize);
        let (fewest, most) = (rounds().fold(usize::MAX, usize::min), rounds().fold(0, usize::max));
        let subject = if alike.len() == 1 { "the loop".into() } else { counted(alike.len(), "loop", "loops") };
        let place = alike[0].name.map_or(format!("from task {} on", alike[0].task), |name| format!("`{name}`"));
        let from = if fewest < most { format!("{fewest} to ") } else { String::new() };
        format!("{subject} {place} made {from}{}", counted(most, "round", "rounds"))
    };
    loops.chunk_by(|a, b| a.name == b.name).map(line).collect()
}
