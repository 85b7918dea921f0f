//! Which strategy takes the next run of an `auto` plan, from the times of the runs so far.
//!
//! The first strategy has one run to warm up and two that are timed. Each candidate that could beat the best time
//! then has two, and those that end near the best have two more. Only a strategy's
//! least time counts, since whatever disturbs a run makes it longer. Runs with loops are compared by their time for a round.
//!
//! This is a pure state machine: it is told of times, and it answers with a [`Turn`].

use std::time::Duration;

use serde::Serialize;

use crate::schedule::{Scale, Strategy};

const RUNS_PER_TURN: u32 = 2;
/// With the warm-up before, and one run after to settle.
pub(crate) const MAX_RUNS: usize = 20;
const MAX_FINALISTS: usize = 3;
/// A finalist is within this factor of the best time.
const NEAR: f32 = 1.3;
/// A candidate must take less than this share of a time to beat it. Less of a gain may be noise.
const CLEAR_GAIN: f32 = 0.98;
/// A run says nothing if it makes this many times as many rounds as the first, or as few, since its fixed costs then weigh otherwise.
const UNLIKE_ROUNDS: f32 = 4.0;

pub(crate) struct Trials {
    pub scale: Scale,
    /// The cost model's plan has the host wait within a run. Otherwise no other may, since the caller can count on that.
    pub may_wait_for_host: bool,
    /// Those of the first run that was timed.
    rounds: Option<u64>,
    /// The first is where the plan started.
    entries: Vec<Entry>,
    stage: Stage,
    is_warm: bool,
}

pub(crate) struct Entry {
    /// What to plan with, and what that comes to. They differ for `Auto`.
    pub strategy: Strategy,
    pub name: Strategy,
    pub fingerprint: Option<u64>,
    pub launches: usize,
    runs_left: u32,
    runs: u32,
    least_us: Option<f32>,
}

enum Stage {
    First,
    /// With those still to look at, last first.
    Candidates(Vec<Strategy>),
    Final,
    Settled,
}

/// The runs that one strategy has had.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trial {
    /// The strategy.
    pub strategy: Strategy,
    /// The launches in one of its runs.
    pub launches: usize,
    /// How many of its runs were timed.
    pub runs: u32,
    /// The time of the quickest. With loops, that is for as many rounds as the first timed run made.
    pub least_us: f64,
}

/// What to do before a run.
#[derive(Debug, PartialEq)]
pub(crate) enum Turn {
    Run(Strategy),
    /// Run it, with [`Trials::start`] before and a time afterwards.
    Time(Strategy),
    /// Call [`Trials::set_candidates`] with those that could beat this time, and ask again.
    FindCandidates(f32),
    /// Call [`Trials::enter`] if this candidate could beat this time, and ask again.
    Consider(Strategy, f32),
    Settled(Strategy),
}

impl Entry {
    pub fn new(strategy: Strategy, name: Strategy, launches: usize) -> Self {
        Self { strategy, name, fingerprint: None, launches, runs_left: RUNS_PER_TURN, runs: 0, least_us: None }
    }

    fn time_us(&self) -> f32 {
        self.least_us.unwrap_or(f32::INFINITY)
    }
}

impl Trials {
    pub fn new(scale: Scale, first: Entry) -> Self {
        Self {
            scale,
            may_wait_for_host: false,
            rounds: None,
            entries: vec![first],
            stage: Stage::First,
            is_warm: false,
        }
    }

    /// While some timed runs are `in_flight`, it decides nothing that their times could change.
    pub fn next(&mut self, in_flight: bool) -> Turn {
        if !std::mem::replace(&mut self.is_warm, true) {
            return Turn::Run(self.best());
        }
        if let Some(entry) = self.entries.iter().find(|entry| entry.runs_left > 0) {
            return Turn::Time(entry.strategy);
        }
        let (best, best_us) = (self.best(), self.best_entry().time_us());
        match &mut self.stage {
            _ if in_flight => Turn::Run(best),
            Stage::First if best_us.is_finite() => Turn::FindCandidates(best_us * CLEAR_GAIN),
            Stage::Candidates(left) => match left.pop() {
                Some(candidate) => Turn::Consider(candidate, best_us * CLEAR_GAIN),
                None => {
                    self.start_final(best_us);
                    self.next(in_flight)
                }
            },
            Stage::First | Stage::Final | Stage::Settled => {
                self.stage = Stage::Settled;
                Turn::Settled(best)
            }
        }
    }

    pub fn best(&self) -> Strategy {
        self.best_entry().strategy
    }

    /// The same among those whose programs also serve other ranges.
    pub fn best_for_other_work(&self) -> Strategy {
        self.best_among(|entry| entry.strategy != Strategy::Compiled).strategy
    }

    /// The strategy that the next run is likely to take.
    pub fn upcoming(&self) -> Strategy {
        self.entries
            .iter()
            .find(|entry| entry.runs_left > 0 && entry.runs > 0)
            .map_or(self.best(), |entry| entry.strategy)
    }

    pub fn is_settled(&self) -> bool {
        matches!(self.stage, Stage::Settled)
    }

    /// `fingerprint` is that of the first strategy's schedule.
    pub fn set_candidates(&mut self, fingerprint: u64, mut candidates: Vec<Strategy>) {
        if matches!(self.stage, Stage::First) {
            self.entries[0].fingerprint = Some(fingerprint);
            candidates.reverse();
            self.stage = Stage::Candidates(candidates);
        }
    }

    /// Unless one with the same schedule has entered.
    pub fn enter(&mut self, candidate: Entry) {
        if self.entries.iter().all(|entry| entry.fingerprint != candidate.fingerprint) {
            self.entries.push(candidate);
        }
    }

    /// For a strategy that could not be planned.
    pub fn withdraw(&mut self, strategy: Strategy) {
        self.update(strategy, |entry| (entry.runs_left, entry.least_us) = (0, None));
    }

    pub fn start(&mut self, strategy: Strategy) {
        self.update(strategy, |entry| entry.runs_left = entry.runs_left.saturating_sub(1));
    }

    /// `rounds` counts those of all the run's loops.
    pub fn note(&mut self, strategy: Strategy, time: Duration, rounds: u64) {
        let length = (rounds as f32 + 1.0) / (*self.rounds.get_or_insert(rounds) as f32 + 1.0);
        if length.max(length.recip()) < UNLIKE_ROUNDS {
            self.update(strategy, |entry| {
                entry.runs += 1;
                entry.least_us = Some(entry.time_us().min(time.as_secs_f32() * 1e6 / length));
            });
        }
    }

    /// Those that have been timed.
    pub fn report(&self) -> Vec<Trial> {
        let trial = |entry: &Entry| {
            Some(Trial {
                strategy: entry.name,
                launches: entry.launches,
                runs: entry.runs,
                least_us: entry.least_us?.into(),
            })
        };
        self.entries.iter().filter_map(trial).collect()
    }

    fn update(&mut self, strategy: Strategy, change: impl FnMut(&mut Entry)) {
        self.entries.iter_mut().filter(|entry| entry.strategy == strategy).for_each(change);
    }

    fn best_entry(&self) -> &Entry {
        self.best_among(|_| true)
    }

    fn best_among(&self, counts: impl Fn(&&Entry) -> bool) -> &Entry {
        let first = &self.entries[0];
        let fastest =
            self.entries.iter().filter(counts).fold(first, |a, b| if b.time_us() < a.time_us() { b } else { a });
        if fastest.time_us() < CLEAR_GAIN * first.time_us() { fastest } else { first }
    }

    fn start_final(&mut self, best_us: f32) {
        let turns_left = ((MAX_RUNS - 2) / RUNS_PER_TURN as usize).saturating_sub(self.entries.len());
        let mut near: Vec<&mut Entry> =
            self.entries.iter_mut().filter(|entry| entry.time_us() <= NEAR * best_us).collect();
        near.sort_by(|a, b| a.time_us().total_cmp(&b.time_us()));
        if near.len() > 1 {
            near.into_iter().take(MAX_FINALISTS.min(turns_left)).for_each(|entry| entry.runs_left = RUNS_PER_TURN);
        }
        self.stage = Stage::Final;
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// Plays a plan's runs, of which `Auto` takes the first, until it settles. Gives the winner and the count of runs.
    fn settle(others: &[Strategy], mut time_us: impl FnMut(Strategy) -> u64) -> (Strategy, usize) {
        let (mut trials, mut runs) = (Trials::new(Scale::default(), Entry::new(Strategy::Auto, Strategy::Links, 1)), 0);
        loop {
            match trials.next(false) {
                Turn::Run(_) => runs += 1,
                Turn::Time(strategy) => {
                    trials.start(strategy);
                    trials.note(strategy, Duration::from_micros(time_us(strategy)), 0);
                    runs += 1;
                }
                Turn::FindCandidates(_) => trials.set_candidates(0, others.to_vec()),
                Turn::Consider(strategy, _) => {
                    trials.enter(Entry { fingerprint: Some(strategy as u64), ..Entry::new(strategy, strategy, 1) });
                }
                Turn::Settled(strategy) => return (strategy, runs + 1),
            }
        }
    }

    #[test]
    fn the_fastest_wins_within_the_promised_runs_though_every_other_run_is_disturbed() {
        // The first strategy is one of the nine that have names, and is no candidate again.
        let all = Strategy::NAMES.map(|(strategy, _)| strategy);
        for seed in 0..500 {
            let mut rng = Rng::with_seed(seed);
            let (mut times, mut runs) = ([100, 104, 108, 112, 116, 120, 200, 400, 800], 0);
            rng.shuffle(&mut times);
            let (winner, runs) = settle(&all[1..9], |strategy| {
                runs += 1;
                times[strategy as usize] + runs % 2 * rng.u64(0..1000)
            });
            assert!(times[winner as usize] == 100 && runs <= MAX_RUNS, "seed {seed}: {winner} after {runs} runs");
        }
    }

    #[test]
    fn a_gain_that_may_be_noise_changes_nothing() {
        let winner = |other_us| settle(&[Strategy::Waves], |it| if it == Strategy::Auto { 100 } else { other_us }).0;
        assert_eq!([winner(99), winner(97)], [Strategy::Auto, Strategy::Waves]);
    }

    #[test]
    fn runs_with_loops_count_by_the_round_unless_they_are_far_shorter() {
        let winner = |(other_us, other_rounds)| {
            let mut trials = Trials::new(Scale::default(), Entry::new(Strategy::Auto, Strategy::Chains, 1));
            trials.enter(Entry { fingerprint: Some(1), ..Entry::new(Strategy::Links, Strategy::Links, 1) });
            trials.note(Strategy::Auto, Duration::from_micros(1000), 100);
            trials.note(Strategy::Links, Duration::from_micros(other_us), other_rounds);
            trials.best()
        };
        assert_eq!([(1500, 200), (600, 50), (5, 1)].map(winner), [Strategy::Links, Strategy::Auto, Strategy::Auto]);
    }

    #[test]
    fn it_waits_for_runs_in_flight_and_settles_even_if_their_times_are_lost() {
        let mut trials = Trials::new(Scale::default(), Entry::new(Strategy::Auto, Strategy::Links, 1));
        assert_eq!(trials.next(false), Turn::Run(Strategy::Auto));
        while trials.next(true) == Turn::Time(Strategy::Auto) {
            trials.start(Strategy::Auto);
        }
        assert_eq!(trials.next(true), Turn::Run(Strategy::Auto));
        assert_eq!(trials.next(false), Turn::Settled(Strategy::Auto));
    }
}
