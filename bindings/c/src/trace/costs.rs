//! Which run to save. A run costs its launches, times the number of times that it comes.
//!
//! To save one takes a copy of its buffers from before it began. Copies of every run would slow the program many times over, so
//! a run is told by its first command, and most that start like earlier ones are only counted.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::objects;
use crate::record::Call;

/// After this many runs with one start, only ever fewer are recorded on the chance that they differ.
const FIRST_RUNS: usize = 8;
const MAX_KNOWN: usize = 1 << 16;

/// Of a run's first command, and of all its commands so far.
#[derive(Clone, Copy, Default)]
pub struct Fingerprint {
    start: Option<u64>,
    whole: u64,
}

fn of_call(call: &Call) -> u64 {
    let function = call.kernel.and_then(|kernel| objects::all().kernels.get(kernel).map(|it| it.function.clone()));
    FxBuildHasher.hash_one((call.name, function.as_ref().map(|function| (&function.name, function.keys()))))
}

impl Fingerprint {
    /// False if it has started already.
    pub fn start_with(&mut self, call: &Call) -> bool {
        self.start.is_none() && self.start.replace(of_call(call)).is_none()
    }

    pub fn add(&mut self, call: &Call) {
        self.whole = FxBuildHasher.hash_one((self.whole, of_call(call)));
    }
}

#[derive(Default)]
pub struct Costs {
    /// By whole fingerprint.
    costs: FxHashMap<u64, usize>,
    /// By start, the number of runs, and whether one has been costlier than the saved one since the last was recorded.
    starts: FxHashMap<Option<u64>, (usize, bool)>,
    /// Its whole fingerprint and its launches.
    saved: Option<(u64, usize)>,
}

impl Costs {
    /// For a run that has just started.
    pub fn may_be_wanted(&mut self, run: Fingerprint) -> bool {
        let (runs, has_rival) = self.starts.entry(run.start).or_default();
        *runs += 1;
        // Runs of one start may take turns, so each round tries several.
        *runs <= FIRST_RUNS || (*has_rival && *runs - (1 << runs.ilog2()) < FIRST_RUNS / 2) || runs.is_power_of_two()
    }

    /// Counts a run that has ended, and says whether it now costs more than the saved one.
    pub fn add(&mut self, run: Fingerprint, launches: usize) -> bool {
        if self.costs.len() == MAX_KNOWN {
            self.costs.retain(|&whole, _| self.saved.is_some_and(|saved| saved.0 == whole));
        }
        let cost = *self.costs.entry(run.whole).and_modify(|cost| *cost += launches).or_insert(launches);
        // A close rival would be saved again and again.
        let is_costliest = self.saved().is_none_or(|(_, saved)| cost > saved + saved / 4);
        self.starts.entry(run.start).or_default().1 |= is_costliest;
        is_costliest
    }

    /// Gives its cost.
    pub fn note_saved(&mut self, run: Fingerprint, launches: usize) -> usize {
        self.saved = Some((run.whole, launches));
        self.starts.entry(run.start).or_default().1 = false;
        self.saved().map_or(0, |(_, cost)| cost)
    }

    /// The launches and the cost of the saved run.
    pub fn saved(&self) -> Option<(usize, usize)> {
        self.saved.map(|(whole, launches)| (launches, self.costs.get(&whole).copied().unwrap_or(0)))
    }
}
