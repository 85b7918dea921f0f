//! The strategies of a benchmark: each is checked as it enters, and then they are timed in turns.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::baselines::{Run, Ways};
use super::compare::compare;
use super::elements::Elements;
use super::replica::{Contents, Replica, snapshot};
use super::report::Timing;
use super::settle::{settled_plan, time_us};
use super::tolerance::Tolerance;
use crate::engine::Recording;
use crate::work::{By, Resource};
use crate::{Engine, Error, Plan, Result, Strategy};

const LEAST_SAMPLES: usize = 7;
/// Unless a number of samples is asked for, a slow strategy gets about this long.
const BUDGET_US: f64 = 250_000.0;
/// A run shorter than this is made once more before it is timed, since the others have cooled its caches.
const SHORT_RUN_US: f64 = 5_000.0;

const WARM_UP_RUNS: usize = 3;
/// A baseline is hopeless at this many times the best one's time, once its runs are long enough to be a burden.
const HOPELESS_FACTOR: f64 = 4.0;
const BURDEN_US: f64 = 500_000.0;
/// A first run may include the driver's compiling.
const FIRST_RUN_BURDEN_US: f64 = 20_000_000.0;
/// In tasks.
const SHORTEST_START: usize = 2048;

/// A strategy that asks to enter.
#[derive(Clone, Copy)]
pub(super) struct Entrant<'a> {
    pub name: &'static str,
    pub replica: &'a Rc<Replica>,
    pub launches: usize,
    pub is_baseline: bool,
    /// Set if it has run before.
    pub first_run_us: Option<f64>,
}

struct Contender {
    name: &'static str,
    run: Run,
    /// What to put back before each run, if the batch is not the same twice.
    replica: Option<Rc<Replica>>,
    launches: usize,
    is_baseline: bool,
    first_run_us: f64,
    estimate_us: f64,
    times_us: Vec<f64>,
}

/// Why one way to run a strategy is not timed.
enum Refusal {
    Failed(Error),
    Wrong(String),
    Hopeless(String),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(super) struct Contest<'a> {
    recording: &'a Recording,
    tolerance: Tolerance,
    drops_hopeless: bool,
    initial: Contents,
    types: By<Resource, Elements>,
    is_written: By<Resource, bool>,
    /// `None` where two runs of the reference differ.
    reference: By<Resource, Option<Vec<u8>>>,
    /// Whether each is put back before each sample.
    drifts: By<Resource, bool>,
    contenders: Vec<Contender>,
    pub unavailable: BTreeMap<String, String>,
    pub notes: BTreeSet<String>,
}

impl<'a> Contest<'a> {
    pub fn new(engine: &Engine, recording: &'a Recording, tolerance: Tolerance, drops_hopeless: bool) -> Result<Self> {
        Ok(Self {
            recording,
            tolerance,
            drops_hopeless,
            initial: snapshot(engine, recording)?,
            types: Elements::of_each(recording),
            is_written: recording.work().written_resources(),
            reference: By::default(),
            drifts: By::default(),
            contenders: Vec::new(),
            unavailable: BTreeMap::new(),
            notes: BTreeSet::new(),
        })
    }

    pub fn reset(&self, replica: &Replica) -> Result<()> {
        replica.reset(&self.initial, |_| true)
    }

    /// With the time of its first run.
    ///
    /// # Safety
    /// As for [`bench`](super::bench()).
    pub unsafe fn settled_plan(&self, replica: &Replica, strategy: Strategy) -> Result<(Plan, f64)> {
        self.reset(replica)?;
        // SAFETY: the caller's promise.
        unsafe { settled_plan(replica, strategy, || replica.reset(&self.initial, |resource| self.drifts[resource])) }
    }

    /// Runs once from the first contents, and gives the time and the results.
    fn results(&self, run: &mut Run, replica: &Replica) -> Result<(f64, Contents)> {
        self.reset(replica)?;
        Ok((time_us(run)?, replica.contents(&self.is_written)?))
    }

    /// Takes the results that all others must give, and gives the time of the first run. It comes before any entry.
    pub fn set_reference(&mut self, run: &mut Run, replica: &Replica) -> Result<f64> {
        let (first_run_us, mut first) = self.results(run, replica)?;
        let (_, second) = self.results(run, replica)?;
        run()?;
        // If a run from its own results changes nothing, none will; otherwise each must start afresh, or a counter could run away.
        // With flags, such a run could do less work.
        let is_settled = !self.has_flags() && *replica.contents(&self.is_written)? == *second;
        self.drifts = first
            .iter()
            .zip(self.initial.iter())
            .map(|(after, before)| !is_settled && !after.is_empty() && after != before)
            .collect();
        for (resource, second) in second.entries() {
            let first = std::mem::take(&mut first[resource]);
            if first != *second {
                self.notes.insert(format!(
                    "`{}` was not checked, since its kernels are nondeterministic",
                    self.recording.resource_name(resource)
                ));
            }
            self.reference.push((first == *second).then_some(first));
        }
        Ok(first_run_us)
    }

    fn has_flags(&self) -> bool {
        self.recording.work().control().flags().next().is_some()
    }

    /// Refuses results that differ by more than rounding and the tolerance.
    fn check(&mut self, name: &str, results: &Contents) -> Result<(), Refusal> {
        for (resource, reference) in self.reference.entries() {
            let Some(reference) = reference.as_ref().filter(|&reference| *reference != results[resource]) else {
                continue;
            };
            let how = match compare(&self.types[resource], reference, &results[resource], self.tolerance) {
                None => "within the tolerance",
                Some(found) if found.is_rounding => "in the last bits of floats, as contraction allows",
                Some(found) => {
                    let place =
                        self.types[resource].name(&self.recording.resource_name(resource), found.index, found.part);
                    let remedy = if found.largest.is_some() { ", which `--rtol` and `--atol` can allow" } else { "" };
                    return Err(Refusal::Wrong(format!(
                        "`{name}` differs from `in-order` at {place}{}{remedy}",
                        found.extent()
                    )));
                }
            };
            self.notes.insert(format!("`{name}` differs from `in-order` {how}"));
        }
        Ok(())
    }

    /// Checks each way to run a strategy, and enters the fastest.
    pub fn enter(&mut self, entrant: Entrant, ways: Ways) -> Result<()> {
        let mut why = ways.as_ref().err().cloned();
        let mut best = None::<Contender>;
        for run in ways.unwrap_or_default() {
            match self.try_out(entrant, run) {
                Ok(next) => best = Some(best.filter(|best| best.estimate_us <= next.estimate_us).unwrap_or(next)),
                Err(Refusal::Wrong(wrong)) if !entrant.is_baseline => {
                    return Err(Error::Mismatch(format!("{wrong}; `verify` says more")));
                }
                Err(Refusal::Failed(error)) if !entrant.is_baseline => return Err(error),
                // Drivers get the rarer kinds of queue wrong, which need not stop the rest.
                Err(Refusal::Failed(error)) => why = Some(error.to_string()),
                Err(Refusal::Wrong(reason) | Refusal::Hopeless(reason)) => why = Some(reason),
            }
        }
        match best {
            Some(best) => self.contenders.push(best),
            None => drop(self.unavailable.insert(entrant.name.to_owned(), why.unwrap_or_default())),
        }
        Ok(())
    }

    fn try_out(&mut self, entrant: Entrant, mut run: Run) -> Result<Contender, Refusal> {
        let Entrant { name, replica, launches, is_baseline, .. } = entrant;
        self.reset(replica)?;
        let first_us = time_us(&mut run)?;
        self.give_up_if_hopeless(entrant, first_us, FIRST_RUN_BURDEN_US)?;
        let (second_us, results) = self.results(&mut run, replica)?;
        self.give_up_if_hopeless(entrant, first_us.min(second_us), BURDEN_US)?;
        self.check(name, &results)?;
        let mut contender = Contender {
            name,
            run,
            replica: Some(replica.clone()),
            launches,
            is_baseline,
            first_run_us: entrant.first_run_us.unwrap_or(first_us),
            estimate_us: 0.0,
            times_us: Vec::new(),
        };
        let warm_up = (0..WARM_UP_RUNS).map(|_| self.sample(&mut contender)).collect::<Result<_>>()?;
        contender.estimate_us = Timing::of(warm_up, 0, false).median_us;
        Ok(contender)
    }

    /// Gives the ways to run all of a baseline, unless ever longer starts of it show that it is hopeless.
    /// That spares a run that takes a driver the square of its tasks.
    pub fn unless_a_start_is_hopeless(&self, entrant: Entrant, ways_of_first: impl Fn(usize) -> Ways) -> Ways {
        let lengths = std::iter::successors(Some(SHORTEST_START), |tasks| Some(tasks + tasks / 2));
        for tasks in lengths.take_while(|&tasks| tasks < entrant.launches && self.drops_hopeless) {
            for mut run in ways_of_first(tasks)? {
                let time_us = self.reset(entrant.replica).and_then(|()| time_us(&mut run));
                let verdict = self.give_up_if_hopeless(entrant, time_us.map_err(|error| error.to_string())?, BURDEN_US);
                if let Err(Refusal::Hopeless(reason)) = verdict {
                    return Err(reason.replace("a run", &format!("a run of its first {tasks} tasks")));
                }
            }
        }
        ways_of_first(entrant.launches)
    }

    fn give_up_if_hopeless(&self, entrant: Entrant, time_us: f64, burden_us: f64) -> Result<(), Refusal> {
        let baselines = self.contenders.iter().filter(|contender| contender.is_baseline);
        let best = baselines.min_by(|a, b| a.estimate_us.total_cmp(&b.estimate_us));
        match best.filter(|_| entrant.is_baseline && self.drops_hopeless) {
            Some(best) if time_us > burden_us.max(HOPELESS_FACTOR * best.estimate_us) => {
                Err(Refusal::Hopeless(format!(
                    "dropped, since a run took {:.1} s, {:.0} times that of `{}`; `--only` times it all the same",
                    time_us / 1e6,
                    time_us / best.estimate_us,
                    best.name
                )))
            }
            _ => Ok(()),
        }
    }

    /// Enters something that touches none of the batch's memory, and so is not checked.
    pub fn enter_unchecked(&mut self, name: &'static str, run: Run) {
        self.contenders.push(Contender {
            name,
            run,
            replica: None,
            launches: 1,
            is_baseline: false,
            first_run_us: 0.0,
            estimate_us: 1.0,
            times_us: Vec::new(),
        });
    }

    /// By name. Each must have had a round.
    pub fn take_timings(&mut self) -> BTreeMap<String, Timing> {
        let timing = |contender: Contender| {
            let timing = Timing::of(contender.times_us, contender.launches, contender.is_baseline);
            (contender.name.to_owned(), Timing { first_run_us: contender.first_run_us, ..timing })
        };
        self.contenders.drain(..).map(timing).collect()
    }

    fn sample(&self, contender: &mut Contender) -> Result<f64> {
        if let Some(replica) = contender.replica.as_ref().filter(|_| self.drifts.contains(&true)) {
            replica.reset(&self.initial, |resource| self.drifts[resource])?;
        }
        time_us(&mut contender.run)
    }

    pub fn time_round(&mut self, round: usize, rounds: usize, takes_every_round: bool) -> Result<()> {
        let mut contenders = std::mem::take(&mut self.contenders);
        for contender in &mut contenders {
            let samples = if takes_every_round {
                rounds
            } else {
                ((BUDGET_US / contender.estimate_us) as usize).clamp(LEAST_SAMPLES, rounds)
            };
            if contender.times_us.len() * rounds <= round * samples {
                let first = self.sample(contender)?;
                let time = match contender.estimate_us < SHORT_RUN_US {
                    true if self.has_flags() => self.sample(contender)?,
                    true => time_us(&mut contender.run)?,
                    false => first,
                };
                contender.times_us.push(time);
            }
        }
        self.contenders = contenders;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Batch;
    use crate::harness::replica::Placement;

    #[test]
    fn only_a_baseline_that_is_both_slow_and_far_behind_is_dropped() {
        let (engine, batch) = (Engine::new().unwrap(), Batch::new());
        let replica = &Rc::new(Replica::new(&engine, batch.recording(), Placement::Apart).unwrap());
        let mut contest = Contest::new(&engine, batch.recording(), Tolerance::default(), true).unwrap();
        let baseline = Entrant { name: "in-order", replica, launches: 0, is_baseline: true, first_run_us: None };
        contest.enter(baseline, Ok(vec![Box::new(|| Ok(()))])).unwrap();
        let mut verdict = |entrant, best_us, time_us| {
            contest.contenders[0].estimate_us = best_us;
            match contest.give_up_if_hopeless(entrant, time_us, BURDEN_US) {
                Err(Refusal::Hopeless(reason)) => Some(reason),
                _ => None,
            }
        };
        assert!(verdict(baseline, 1e5, 2e6).unwrap().contains("2.0 s, 20 times that of `in-order`"));
        assert_eq!(verdict(baseline, 1e6, 2e6), None);
        assert_eq!(verdict(baseline, 10.0, 1e4), None);
        assert_eq!(verdict(Entrant { is_baseline: false, ..baseline }, 1e5, 2e6), None);
    }
}
