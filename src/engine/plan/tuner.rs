//! Decides which strategy a plan runs by: when it is made, after a change, and before each run.

use std::sync::Arc;

use super::current::Current;
use super::planner::{Job, Planned, Planner, build_programs};
use super::shapes::{ShapeMemory, SharedMemory};
use crate::engine::record::Recording;
use crate::engine::session::lock;
use crate::engine::tune::timing::TimedRun;
use crate::engine::tune::trials::{Entry, Trial, Trials, Turn};
use crate::error::{Invariant, Mistake, Result};
use crate::schedule::{Problem, Schedule, Strategy};

/// A candidate that would take more memory than this for temporaries, beyond what the plan has, is not tried.
const MAX_EXTRA_SCRATCH_BYTES: u64 = 256 << 20;

/// Where a plan builds the programs that it needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Builds {
    Here,
    InBackground,
    /// Here when it is made or updated, and in the background for its runs, as a captured program's are.
    OutsideRuns,
}

pub(super) struct Tuner {
    /// What the caller asked for or pinned.
    asked: Strategy,
    builds: Builds,
    is_pinned: bool,
    /// Under `Auto` it has the trials, which go on across the plans of a shape.
    memory: SharedMemory,
    /// The recording still has the shape that `memory` is for.
    has_shape: bool,
    /// The current launches are the final ones.
    is_steady: bool,
}

/// The rest of a plan.
pub(super) struct Parts<'a> {
    pub planner: &'a Planner,
    pub recording: &'a Arc<Recording>,
    pub current: &'a mut Current,
}

impl Planner {
    /// Builds the programs of a plan's first launches, and gives their schedule.
    pub fn build_ahead(&self, mut recording: Arc<Recording>, strategy: Strategy) -> Result<Arc<Schedule>> {
        let tuner = Tuner::after_review(self, &mut recording, strategy, Builds::Here);
        build_programs(self.store(), tuner.job(&recording, tuner.first_choice(self, &recording)?.0))
    }
}

impl Tuner {
    /// With the first launches. The recording gets the marks of its review.
    pub fn new(
        planner: &Planner,
        recording: &mut Arc<Recording>,
        asked: Strategy,
        builds: Builds,
    ) -> Result<(Self, Planned)> {
        let tuner = Self::after_review(planner, recording, asked, builds);
        let planned = tuner.plan_or_stand_in(planner, recording, tuner.first_choice(planner, recording)?, false)?;
        Ok((tuner, planned))
    }

    /// The same, or `None` if that would take a build.
    pub fn if_built(
        planner: &Planner,
        recording: &mut Arc<Recording>,
        asked: Strategy,
        builds: Builds,
    ) -> Result<Option<(Self, Planned)>> {
        let tuner = Self::after_review(planner, recording, asked, builds);
        let (strategy, kept) = tuner.first_choice(planner, recording)?;
        Ok(planner.plan_if_built(tuner.job(recording, strategy), kept)?.map(|planned| (tuner, planned)))
    }

    fn after_review(planner: &Planner, recording: &mut Arc<Recording>, asked: Strategy, builds: Builds) -> Self {
        let (cases, profile) = (&recording.cases(), planner.heap().profile());
        let problem = Problem { work: recording.work(), cases, profile, strategy: asked };
        let mut memory = planner.shapes.memory_of(problem);
        let corrections = lock(&memory).review(problem);
        if Recording::correct(recording, &corrections) {
            memory = planner.shapes.memory_of(Problem { work: recording.work(), cases, profile, strategy: asked });
        }
        Self { asked, builds, is_pinned: false, memory, has_shape: true, is_steady: false }
    }

    /// True for the first plan of a shape that asks.
    pub fn claim_warnings(&self) -> bool {
        !std::mem::replace(&mut lock(&self.memory).has_warned, true)
    }

    pub fn asked(&self) -> Strategy {
        self.asked
    }

    pub fn is_settled(&self, current: &Current) -> bool {
        let is_final = |trials: &mut Trials| trials.is_settled() && trials.best() == current.strategy;
        self.asked == current.strategy && self.asked != Strategy::Auto
            || self.is_pinned
            || self.with_trials(is_final).unwrap_or(false)
    }

    pub fn report(&self) -> Vec<Trial> {
        self.with_trials(|trials| trials.report()).unwrap_or_default()
    }

    /// `None` unless the plan was made under `Auto`.
    pub fn with_trials<T>(&self, work: impl FnOnce(&mut Trials) -> T) -> Option<T> {
        lock(&self.memory).trials.as_mut().map(work)
    }

    /// For a timed run that nobody waits for.
    pub fn note_later(&self, run: TimedRun) {
        lock(&self.memory).in_flight.push(run);
    }

    fn ask_trials(&self) -> Option<Turn> {
        let ShapeMemory { trials, in_flight, .. } = &mut *lock(&self.memory);
        let trials = trials.as_mut()?;
        let has_runs_in_flight = in_flight.collect(trials);
        Some(trials.next(has_runs_in_flight))
    }

    /// Plans anew after a change. `kept` is the current schedule, if only addresses have changed.
    pub fn follow_change(&mut self, parts: Parts<'_>, mut kept: Option<Arc<Schedule>>, is_in_run: bool) -> Result<()> {
        let Parts { planner, recording, current } = parts;
        self.has_shape = false;
        let mut strategy = current.strategy;
        if kept.is_none()
            && strategy == Strategy::Compiled
            && let Some(next_best) = self.give_up_compiled_loop()
        {
            strategy = next_best;
        }
        if kept.is_none() && self.asked == Strategy::Auto {
            let schedule = self.schedule(planner, recording, strategy)?;
            if self.with_trials(|trials| trials.scale.is_like(schedule.scale())) == Some(true) {
                kept = Some(schedule);
            } else {
                self.memory = SharedMemory::default();
                self.is_steady = false;
                let by_model = if strategy == Strategy::Auto {
                    Ok(schedule)
                } else {
                    self.schedule(planner, recording, Strategy::Auto)
                };
                (strategy, kept) = self.start_trials(planner, recording, by_model?)?;
            }
        }
        let job = self.job(recording, strategy);
        let planned = match self.is_pinned {
            true if is_in_run => planner.plan_if_built(job, kept)?.ok_or(Mistake::PinnedPlanMustBuild)?,
            true => planner.plan(job, kept)?,
            false => self.plan_or_stand_in(planner, recording, (strategy, kept), is_in_run)?,
        };
        self.is_steady &= planned.strategy == strategy;
        current.replace(planner, planned);
        Ok(())
    }

    /// Work whose shape changes would be compiled again and again. `None` if the caller asked for that.
    fn give_up_compiled_loop(&mut self) -> Option<Strategy> {
        let next_best = self.with_trials(|trials| {
            trials.withdraw(Strategy::Compiled);
            trials.best()
        })?;
        if self.is_pinned {
            self.asked = next_best;
        }
        Some(next_best)
    }

    /// Makes the best launches so far the final ones.
    pub fn pin(&mut self, Parts { planner, recording, current }: Parts<'_>) -> Result<Strategy> {
        let best = if self.asked == Strategy::Auto { self.with_trials(|trials| trials.best()) } else { None };
        let strategy = best.unwrap_or(self.asked);
        if strategy != current.strategy {
            let planned = planner.plan(self.job(recording, strategy), None)?;
            // Its loops' rounds can still be asked for.
            let last_run = current.bound.last_run.take();
            current.replace(planner, planned);
            current.bound.last_run = last_run;
        }
        current.strategy = current.schedule.strategy();
        (self.asked, self.is_pinned, self.is_steady) = (current.strategy, true, true);
        Ok(self.asked)
    }

    /// Sets the launches of the next run, and says whether to time it. Only a run that waits anyway `may_wait` for a build.
    #[inline]
    pub fn before_run(&mut self, parts: Parts<'_>, may_wait: bool) -> Result<bool> {
        if self.is_steady { Ok(false) } else { self.steer(parts, may_wait) }
    }

    fn steer(&mut self, mut parts: Parts<'_>, may_wait: bool) -> Result<bool> {
        if self.asked != Strategy::Auto {
            self.is_steady = self.switch(&mut parts, self.asked, None, may_wait)?;
            return Ok(false);
        }
        let (turn, kept) = self.next_turn(&parts)?;
        let (Turn::Run(strategy) | Turn::Time(strategy) | Turn::Settled(strategy)) = turn else {
            return Ok(false);
        };
        // The current launches are right too, so a strategy that cannot be planned costs the caller no run.
        let has_switched = self.switch(&mut parts, strategy, kept, may_wait).unwrap_or_else(|error| {
            log::warn!("the strategy `{strategy}` is given up: {error}");
            self.is_steady =
                self.with_trials(|trials| trials.withdraw(strategy)).is_some() && matches!(turn, Turn::Settled(_));
            false
        });
        let Parts { planner, recording, current } = parts;
        if has_switched && matches!(turn, Turn::Settled(_)) {
            self.is_steady = true;
            if !std::mem::replace(&mut lock(&self.memory).has_told_cache, true) {
                let start = self.with_trials(|trials| trials.best_for_other_work()).unwrap_or(strategy);
                planner.tuning.keep(planner.heap().device(), recording, current.schedule.scale(), start);
            }
        } else if !has_switched && let Some(best) = self.with_trials(|trials| trials.best()) {
            // The runs during a build are not to be left with the last candidate, which may have lost.
            if best != current.strategy
                && let Ok(Some(planned)) = planner.plan_if_built(self.job(recording, best), None)
            {
                current.replace(planner, planned);
            }
        }
        let is_timed = has_switched && matches!(turn, Turn::Time(_));
        if is_timed {
            self.with_trials(|trials| trials.start(strategy));
        }
        Ok(is_timed)
    }

    /// A turn that names the strategy of the next run, with its schedule if that has just been made.
    fn next_turn(&self, Parts { planner, recording, current }: &Parts<'_>) -> Result<(Turn, Option<Arc<Schedule>>)> {
        let mut considered: Option<(Strategy, Arc<Schedule>)> = None;
        loop {
            match self.ask_trials().or_internal("an `auto` plan has no trials")? {
                Turn::FindCandidates(time_us) => {
                    let (job, cases) = (self.job(recording, current.strategy), recording.cases());
                    let mut candidates = current.schedule.candidates(job.problem(planner.heap(), &cases), time_us);
                    if self.builds == Builds::OutsideRuns && planner.heap().profile().compiles_at_first_launch {
                        // Each would stall a run, on whichever thread its code is generated.
                        candidates.clear();
                    }
                    self.with_trials(|trials| trials.set_candidates(current.schedule.fingerprint(), candidates));
                }
                Turn::Consider(candidate, time_us) => {
                    let (job, cases) = (self.job(recording, candidate), recording.cases());
                    let problem = job.problem(planner.heap(), &cases);
                    let schedule = job.schedule(problem)?;
                    let scratch_bytes = |schedule: &Schedule| schedule.fusion().scratch.layout.bytes();
                    let fits = scratch_bytes(&schedule) <= scratch_bytes(&current.schedule) + MAX_EXTRA_SCRATCH_BYTES;
                    let suits = !schedule.may_wait_for_host(problem)
                        || self.with_trials(|trials| trials.may_wait_for_host) == Some(true);
                    let is_itself = candidate != Strategy::Compiled || schedule.compiled_loop().is_some();
                    if fits && suits && is_itself && schedule.least_us(problem) < time_us {
                        let mut entry = Entry::new(candidate, candidate, schedule.commands().len());
                        entry.fingerprint = Some(schedule.fingerprint());
                        self.with_trials(|trials| trials.enter(entry));
                        considered = Some((candidate, schedule));
                    }
                }
                turn => {
                    let kept = considered.filter(|(candidate, _)| turn == Turn::Time(*candidate));
                    return Ok((turn, kept.map(|(_, schedule)| schedule)));
                }
            }
        }
    }

    /// False while its programs are being built.
    fn switch(&self, parts: &mut Parts<'_>, to: Strategy, kept: Option<Arc<Schedule>>, may_wait: bool) -> Result<bool> {
        let Parts { planner, recording, current } = parts;
        if current.strategy == to {
            return Ok(true);
        }
        let job = self.job(recording, to);
        let planned =
            if may_wait && self.builds == Builds::Here && !(to == Strategy::Compiled && self.asked == Strategy::Auto) {
                Some(planner.plan(job, kept)?)
            } else if planner.background.is_busy() {
                None
            } else {
                planner.plan_without_waiting(job, kept)?
            };
        Ok(planned.map(|planned| current.replace(planner, planned)).is_some())
    }

    /// With its schedule, if that has just been made.
    fn first_choice(&self, planner: &Planner, recording: &Arc<Recording>) -> Result<(Strategy, Option<Arc<Schedule>>)> {
        if self.asked != Strategy::Auto {
            return Ok((self.asked, None));
        }
        match self.with_trials(|trials| trials.upcoming()) {
            Some(strategy) => Ok((strategy, None)),
            None => self.start_trials(planner, recording, self.schedule(planner, recording, Strategy::Auto)?),
        }
    }

    /// They start with the tuning cache's strategy, or else with the cost model's schedule.
    fn start_trials(
        &self,
        planner: &Planner,
        recording: &Arc<Recording>,
        by_model: Arc<Schedule>,
    ) -> Result<(Strategy, Option<Arc<Schedule>>)> {
        let (job, cases) = (self.job(recording, Strategy::Auto), recording.cases());
        let waits = |schedule: &Schedule| schedule.may_wait_for_host(job.problem(planner.heap(), &cases));
        let may_wait_for_host = waits(&by_model);
        let winner = planner.tuning.winner(planner.heap().device(), recording, by_model.scale());
        let (strategy, schedule) = winner
            .map(|winner| self.schedule(planner, recording, winner).map(|schedule| (winner, schedule)))
            .transpose()?
            .filter(|(_, schedule)| may_wait_for_host || !waits(schedule))
            .unwrap_or((Strategy::Auto, by_model));
        let first = Entry::new(strategy, schedule.strategy(), schedule.commands().len());
        lock(&self.memory).trials.get_or_insert_with(|| Trials::new(schedule.scale(), first)).may_wait_for_host =
            may_wait_for_host;
        Ok((strategy, Some(schedule)))
    }

    /// Where builds are left to the background, solo launches stand in for one that is not done.
    fn plan_or_stand_in(
        &self,
        planner: &Planner,
        recording: &Arc<Recording>,
        (strategy, kept): (Strategy, Option<Arc<Schedule>>),
        is_in_run: bool,
    ) -> Result<Planned> {
        let job = self.job(recording, strategy);
        if self.builds == Builds::Here
            || (self.builds == Builds::OutsideRuns && !is_in_run)
            || strategy.options().is_all_solo
        {
            return planner.plan(job, kept);
        }
        let stand_in = Job { recording, strategy: Strategy::Separate, memory: None };
        planner.plan_without_waiting(job, kept)?.map_or_else(|| planner.plan(stand_in, None), Ok)
    }

    fn job<'a>(&'a self, recording: &'a Arc<Recording>, strategy: Strategy) -> Job<'a> {
        Job { recording, strategy, memory: self.has_shape.then_some(&self.memory) }
    }

    fn schedule(&self, planner: &Planner, recording: &Arc<Recording>, strategy: Strategy) -> Result<Arc<Schedule>> {
        let job = self.job(recording, strategy);
        job.schedule(job.problem(planner.heap(), &recording.cases()))
    }
}
