//! Runs the trials of one device: it times their epochs, and keeps their verdicts for this process and the next.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use uberkernel::Engine;
use uberkernel::foreign::Moment;
use uberkernel::foreign::exec::Reason;

use super::builds::notes::{self, Experience};
use super::policy::{Facts, Findings, Kind, Stage, Trials, Verdict, Way};

const MAX_KINDS: usize = 16_384;

struct TimedEpoch {
    turn: usize,
    launches: usize,
    on_host: Duration,
    /// `None` if the driver refused a marker.
    span: Option<[Arc<Moment>; 2]>,
}

pub struct Tuner {
    pub trials: Trials,
    verdicts: FxHashMap<Kind, Verdict>,
    /// The kinds that have come since the rehearsal, each with the key of its source.
    on_trial: FxHashMap<Kind, u64>,
    /// Of a turn, on the host and on the device.
    epoch_start: (Instant, Option<Arc<Moment>>),
    /// Those whose ends the device may not have reached, oldest first.
    in_flight: VecDeque<TimedEpoch>,
    /// For each source that has a verdict, the length of a process that the cache has.
    noted_launches: FxHashMap<u64, Option<usize>>,
    /// With this many launches, the process is longer than the cache has led it to expect.
    outgrown_at: Option<usize>,
    began: Instant,
    has_lazy_waits: bool,
}

impl Tuner {
    pub fn new(has_lazy_waits: bool) -> Self {
        let (trials, verdicts, on_trial, in_flight, noted_launches) = Default::default();
        let began = Instant::now();
        Self {
            trials,
            verdicts,
            on_trial,
            epoch_start: (began, None),
            in_flight,
            noted_launches,
            outgrown_at: None,
            began,
            has_lazy_waits,
        }
    }

    /// Counts a launch, and gives the way to merge it.
    pub fn way_of(&mut self, kind: Kind, source: u64) -> Result<Way, Reason> {
        self.trials.epoch.launches += 1;
        if let Some(way) = self.trials.way() {
            if self.on_trial.len() < MAX_KINDS {
                self.on_trial.insert(kind, source);
            }
            return way.if_merged(Reason::Untimed);
        }
        match self.verdicts.get(&kind) {
            Some(Verdict { way: Way::Pass, term, .. }) if !term.is_zero() => Err(Reason::NoGain),
            Some(&Verdict { way: way @ (Way::ByModel | Way::Stitched), .. }) => Ok(way),
            // Its sequences may yet grow longer.
            verdict => {
                self.trials.epoch.untried += 1;
                let untried = if self.trials.stage == Stage::Building { Reason::NotBuilt } else { Reason::Untimed };
                Err(if verdict.is_some() { Reason::Short } else { untried })
            }
        }
    }

    /// Takes over the verdicts of earlier processes, and gives the ways that the source's recipes are needed for.
    pub fn adopt(&mut self, source: u64, findings: &mut Findings) -> Vec<Way> {
        for (kind, verdict) in findings.reliable(self.has_lazy_waits) {
            self.verdicts.entry(kind).or_insert(verdict);
            self.trials.check_by(self.began.elapsed() + verdict.term);
            self.noted_launches.insert(source, findings.launches);
        }
        self.outgrown_at = self.outgrown_at.into_iter().chain(findings.outgrown_at(self.has_lazy_waits)).min();
        self.trials.earlier = self.trials.earlier.take().or(findings.unfinished(self.has_lazy_waits).clone());
        findings.ways(self.has_lazy_waits)
    }

    /// Ends an epoch. `mark` gives the moment at which all the work so far will have ended.
    pub fn advance(&mut self, engine: &Engine, is_building: bool, mut mark: impl FnMut() -> Option<Moment>) {
        let mut now = None;
        if let Stage::Turn(turn) = self.trials.stage {
            let (launches, on_host) = (self.trials.epoch.launches, self.epoch_start.0.elapsed());
            now = mark().map(Into::into);
            let span = self.epoch_start.1.take().zip(now.clone()).map(Into::into);
            self.in_flight.push_back(TimedEpoch { turn, launches, on_host, span });
        }
        self.collect(engine);
        if self.outgrown_at.take_if(|launches| self.trials.launches() >= *launches).is_some() {
            self.trials.check_by(Duration::ZERO);
            // It may end by a signal, and so leave no note later.
            self.note_length(engine);
        }
        let lacks_programs = self.trials.epoch.unbuilt > 0;
        let verdict = self.trials.advance(Facts { now: self.began.elapsed(), is_building, kinds: self.on_trial.len() });
        if lacks_programs && self.trials.stage == Stage::Rehearsal {
            self.verdicts.retain(|_, verdict| verdict.way == Way::Pass);
        }
        self.keep(engine, verdict);
        if let Stage::Turn(_) = self.trials.stage {
            let on_device = now.or_else(|| mark().map(Into::into));
            self.epoch_start = (Instant::now(), on_device);
        }
    }

    /// Takes in the times that the device has reached.
    pub fn collect(&mut self, engine: &Engine) {
        while let Some(&TimedEpoch { turn, launches, on_host, ref span }) = self.in_flight.front() {
            let Some(time) = span.as_ref().map_or(Some(None), |[start, end]| end.since(start).map(Result::ok)) else {
                return;
            };
            // A device that was behind at the start has hidden some of the host's time.
            let for_a_launch = time.map(|on_device| on_device.max(on_host) / launches.max(1) as u32);
            self.trials.note(turn, for_a_launch.unwrap_or(Duration::from_secs(1)));
            self.in_flight.pop_front();
        }
        let verdict = self.trials.judge(self.began.elapsed());
        self.keep(engine, verdict);
    }

    /// For when the program is done with the device.
    pub fn leave_notes(&mut self, engine: &Engine) {
        self.collect(engine);
        self.note_length(engine);
        let Some(unfinished) = self.trials.unfinished() else { return };
        for source in FxHashSet::from_iter(self.on_trial.values().copied()) {
            notes::update_experience(engine, source, |known| {
                *known.findings.unfinished(self.has_lazy_waits) = Some(unfinished.clone());
            });
        }
    }

    fn note_length(&self, engine: &Engine) {
        let launches = self.trials.launches();
        for (&source, noted) in &self.noted_launches {
            if launches > 0 && noted.is_none_or(|noted| noted.abs_diff(launches) > noted / 4) {
                notes::update_experience(engine, source, |known| known.findings.note_launches(launches));
            }
        }
    }

    fn keep(&mut self, engine: &Engine, verdict: Option<Verdict>) {
        let Some(verdict @ Verdict { term, .. }) = verdict else { return };
        if self.verdicts.len() > MAX_KINDS {
            self.verdicts.clear();
        }
        self.in_flight.clear();
        let mut kinds = Vec::from_iter(self.on_trial.drain());
        if term.is_zero() {
            return kinds.iter().for_each(|&(kind, _)| _ = self.verdicts.entry(kind).or_insert(verdict));
        }
        self.verdicts.extend(kinds.iter().map(|&(kind, _)| (kind, verdict)));
        kinds.sort_unstable_by_key(|&(_, source)| source);
        for of_source in kinds.chunk_by(|a, b| a.1 == b.1) {
            self.noted_launches.insert(of_source[0].1, None);
            notes::update_experience(engine, of_source[0].1, |Experience { findings, .. }| {
                *findings.unfinished(self.has_lazy_waits) = None;
                of_source.iter().for_each(|&(kind, _)| findings.add(self.has_lazy_waits, kind, verdict));
            });
        }
    }
}
