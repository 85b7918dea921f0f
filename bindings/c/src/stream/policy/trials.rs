//! Finds out whether merging makes the program faster, by letting *epochs* of its own launches take turns.
//!
//! An epoch's time is the longer of the host's and the device's, and the device's runs from the end of the work before it to the
//! end of its own. So it has all that merging saves or costs. This is a pure state machine, which is only told counts and times.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uberkernel::Strategy;

/// An epoch must hold several rounds of the program's loop, so it has this many launches for each of their kinds.
const LAUNCHES_PER_KIND: usize = 12;
const EPOCH_LAUNCHES: std::ops::RangeInclusive<usize> = 128..=1024;
const STEADY_EPOCH_LAUNCHES: usize = 64;
/// Passing comes first, last and between, so that neither a busy spell nor work that shrinks or grows favours merging.
const TURNS: [Way; 7] = [Way::Pass, Way::Stitched, Way::Stitched, Way::Pass, Way::ByModel, Way::ByModel, Way::Pass];
/// Before a way of merging is timed it has one epoch to warm up, and up to this many while it makes plans that it may use again.
const MAX_WARM_UPS: u8 = 4;
/// To rule out chance, merging must take at most this share of the time in both its turns. Below the second it wins clearly.
const MARGIN: f64 = 0.93;
const CLEAR_MARGIN: f64 = 0.6;
/// Where launches are further apart than this, their overhead hardly counts.
const SLOW_LAUNCH: Duration = Duration::from_micros(200);
/// A verdict stands for this many times as long as its trial took, so that trials cost under 1%.
const PATIENCE: u32 = 100;
/// A rehearsal goes on while it meets new pieces, for at most this many epochs.
const MAX_REHEARSALS: u8 = 16;
const MAX_ROUNDS_OF_BUILDS: u8 = 3;
/// What lasts this many epochs in a row is no exception.
const STREAK: usize = 4;
const MAX_PAUSE_EPOCHS: usize = 255;

/// How commands reach the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Way {
    /// Each as the program enqueues it.
    Pass,
    /// Merged where the engine's cost model says so.
    ByModel,
    /// Merged wherever they can be, and as a compiled loop once that is built.
    Stitched,
}

impl Way {
    pub const MERGED: [Self; 2] = [Self::ByModel, Self::Stitched];

    pub fn if_merged<E>(self, otherwise: E) -> Result<Self, E> {
        if self == Self::Pass { Err(otherwise) } else { Ok(self) }
    }

    /// Neither has trials of the engine's own, which would build in this process.
    pub fn strategy(self) -> Strategy {
        if self == Self::ByModel { Strategy::Chains } else { Strategy::Stitched }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    /// Each kind goes the way of its verdict.
    #[default]
    Steady,
    /// Commands pass, and are also recorded, to see which programs their pieces would need.
    Rehearsal,
    /// As `Steady`, until those are built.
    Building,
    /// The same way as the turn at this place, which follows it.
    WarmUp(usize),
    /// With its place among the turns.
    Turn(usize),
    /// As `Steady`, until the device has reached the end of the turns.
    Judging,
}

/// Counts of launches.
#[derive(Clone, Copy, Default)]
pub struct Epoch {
    pub launches: usize,
    /// Those of a kind with no verdict, or with one that cannot be followed.
    pub untried: usize,
    /// Those in pieces that are long enough, and of those the ones whose programs were not built.
    pub mergeable: usize,
    pub unbuilt: usize,
    /// Those in pieces that have not come before.
    pub novel: usize,
    /// Those in pieces that had to be planned.
    pub planned: usize,
}

pub struct Facts {
    /// Since any fixed moment.
    pub now: Duration,
    pub is_building: bool,
    /// How many have come since the rehearsal began.
    pub kinds: usize,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Verdict {
    pub way: Way,
    /// How long it stands. It is zero if nothing was timed.
    pub term: Duration,
    /// For a launch, against passing it.
    pub saving: Duration,
    /// No second trial is needed to believe it.
    pub is_clear: bool,
}

impl Verdict {
    pub fn merges(&self) -> bool {
        self.way != Way::Pass
    }
}

/// The turns that a process has had before it ended, so that a short program comes to a verdict over several runs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unfinished {
    epoch_launches: usize,
    times: Vec<(Way, Duration)>,
    /// The launches of a process that ended before it had one more turn. Only a longer one goes on, or every run of a very
    /// short program would be a warm-up.
    too_few_launches: usize,
}

#[derive(Default)]
pub struct Trials {
    /// The next trial goes on from these.
    pub earlier: Option<Unfinished>,
    pub stage: Stage,
    pub epoch: Epoch,
    /// Those of the epochs that have ended.
    launches: usize,
    /// How many turns this trial has taken over from earlier processes.
    earlier_turns: Option<usize>,
    rehearsals: u8,
    warm_ups: u8,
    rounds_of_builds: u8,
    epoch_launches: usize,
    /// For each turn that has been timed, its time for a launch.
    times: Vec<(Way, Duration)>,
    is_slow: bool,
    /// The latest epochs in a row that have had more than a few untried launches.
    untried_epochs: usize,
    /// The same for those that have mostly held launches whose programs were not built.
    unbuilt_epochs: usize,
    /// When the verdicts are due for another trial.
    due: Option<Duration>,
    /// The epochs to wait before untried kinds get a trial, and how many that will be the next time.
    pause: [usize; 2],
}

impl Trials {
    /// `None` where each kind follows its verdict.
    pub fn way(&self) -> Option<Way> {
        match self.stage {
            Stage::Rehearsal => Some(Way::Pass),
            Stage::WarmUp(turn) | Stage::Turn(turn) => Some(TURNS[turn]),
            _ => None,
        }
    }

    /// The launches of an epoch that has a [`Self::way`].
    fn epoch_launches(&self) -> usize {
        self.epoch_launches.clamp(*EPOCH_LAUNCHES.start(), *EPOCH_LAUNCHES.end())
    }

    /// All that it has been told of.
    pub fn launches(&self) -> usize {
        self.launches + self.epoch.launches
    }

    pub fn is_epoch_over(&self) -> bool {
        self.epoch.launches >= if self.way().is_some() { self.epoch_launches() } else { STEADY_EPOCH_LAUNCHES }
    }

    /// For a verdict from an earlier process, which stands until then.
    pub fn check_by(&mut self, due: Duration) {
        self.due = Some(self.due.map_or(due, |earlier| earlier.min(due)));
    }

    pub fn unfinished(&self) -> Option<Unfinished> {
        let is_under_way = matches!(self.stage, Stage::WarmUp(_) | Stage::Turn(_) | Stage::Judging) && !self.is_slow;
        let has_stalled = self.earlier_turns == Some(self.times.len());
        is_under_way.then(|| Unfinished {
            epoch_launches: self.epoch_launches,
            times: self.times.clone(),
            too_few_launches: if has_stalled { self.launches() } else { 0 },
        })
    }

    fn begin(&mut self) -> Stage {
        if self.earlier.as_ref().is_some_and(|it| self.launches <= it.too_few_launches) {
            return Stage::Steady;
        }
        let Some(Unfinished { epoch_launches, times, .. }) =
            self.earlier.take().filter(|it| it.times.len() < TURNS.len())
        else {
            return Stage::Rehearsal;
        };
        self.earlier_turns = Some(times.len());
        (self.epoch_launches, self.times, self.warm_ups) = (epoch_launches, times, 1);
        if TURNS[self.times.len()] == Way::Pass {
            Stage::Turn(self.times.len())
        } else {
            Stage::WarmUp(self.times.len())
        }
    }

    /// The time for a launch, in the turn at this place.
    pub fn note(&mut self, turn: usize, time: Duration) {
        if turn == 0 {
            self.times.clear();
            self.is_slow = time > SLOW_LAUNCH;
        }
        self.times.push((TURNS[turn], time));
    }

    /// Starts the next epoch. A verdict is for all the kinds that have come since the rehearsal.
    pub fn advance(&mut self, Facts { now, is_building, kinds }: Facts) -> Option<Verdict> {
        let Epoch { launches, untried, mergeable, unbuilt, novel, planned } = std::mem::take(&mut self.epoch);
        self.launches += launches;
        if self.stage == Stage::Rehearsal {
            self.epoch_launches = kinds * LAUNCHES_PER_KIND;
        }
        self.unbuilt_epochs = if unbuilt.min(mergeable) > launches / 2 { self.unbuilt_epochs + 1 } else { 0 };
        self.stage = match self.stage {
            // To hold commands and then send them one by one is slower than either way.
            Stage::Steady if self.unbuilt_epochs >= STREAK && self.pause[0] == 0 => Stage::Rehearsal,
            Stage::Steady => {
                self.pause[0] = self.pause[0].saturating_sub(1);
                self.untried_epochs = if untried > launches / 16 { self.untried_epochs + 1 } else { 0 };
                // A few kernels that set things up are no reason for a trial.
                let is_new = (untried > launches / 2 || self.untried_epochs >= STREAK) && self.pause[0] == 0;
                let is_wanted = !is_building && (is_new || self.due.is_some_and(|due| now >= due));
                if is_wanted { self.begin() } else { Stage::Steady }
            }
            Stage::Rehearsal if mergeable < launches / 8 => return Some(self.end(now, Way::Pass)),
            Stage::Rehearsal if novel > launches / 16 && self.rehearsals < MAX_REHEARSALS => {
                self.rehearsals += 1;
                Stage::Rehearsal
            }
            Stage::Rehearsal | Stage::Building if is_building => Stage::Building,
            Stage::Rehearsal | Stage::Building => {
                self.times.clear();
                Stage::Turn(0)
            }
            Stage::WarmUp(_) | Stage::Turn(_) if self.is_slow => return Some(self.end(now, Way::Pass)),
            Stage::WarmUp(_) | Stage::Turn(_)
                if unbuilt > launches / 4 && self.rounds_of_builds < MAX_ROUNDS_OF_BUILDS =>
            {
                (self.rounds_of_builds, self.rehearsals) = (self.rounds_of_builds + 1, 0);
                Stage::Rehearsal
            }
            Stage::WarmUp(turn) if planned > launches / 8 && self.warm_ups < MAX_WARM_UPS => {
                self.warm_ups += 1;
                Stage::WarmUp(turn)
            }
            Stage::WarmUp(turn) => Stage::Turn(turn),
            Stage::Turn(turn) if turn + 1 < TURNS.len() => {
                self.warm_ups = 1;
                if TURNS[turn] == Way::Pass { Stage::WarmUp(turn + 1) } else { Stage::Turn(turn + 1) }
            }
            Stage::Turn(_) | Stage::Judging => Stage::Judging,
        };
        self.judge(now)
    }

    /// `None` until all the turns have been timed.
    pub fn judge(&mut self, now: Duration) -> Option<Verdict> {
        (self.stage == Stage::Judging && self.times.len() == TURNS.len()).then_some(())?;
        let least = |way| self.times.iter().filter(|it| it.0 == way).map(|it| it.1).min().unwrap_or_default();
        let (best, plain) = (Way::MERGED.into_iter().min_by_key(|&way| least(way))?, least(Way::Pass));
        let wins_by = |margin| self.times.iter().all(|&(way, time)| way != best || time < plain.mul_f64(margin));
        // Pieces whose programs are missing lose too, and the next process may have those.
        let loses_every_turn = self.rounds_of_builds < MAX_ROUNDS_OF_BUILDS
            && self.times.iter().all(|&(way, time)| way != Way::Pass || time < least(best).mul_f64(MARGIN));
        let (way, saving) = (if wins_by(MARGIN) { best } else { Way::Pass }, plain.saturating_sub(least(best)));
        Some(Verdict { saving, is_clear: wins_by(CLEAR_MARGIN) || loses_every_turn, ..self.end(now, way) })
    }

    fn end(&mut self, now: Duration, way: Way) -> Verdict {
        let for_a_launch_of_each =
            self.times.iter().map(|it| it.1).sum::<Duration>().max(SLOW_LAUNCH * self.is_slow.into());
        // Warming up takes as long again, and an epoch goes on to the end of a piece.
        let length = for_a_launch_of_each * 3 * self.epoch_launches() as u32;
        let term = if self.stage == Stage::Rehearsal { Duration::ZERO } else { length * PATIENCE };
        let pause = MAX_PAUSE_EPOCHS.min(2 * self.pause[1] + 1);
        let due = if term.is_zero() { self.due.filter(|&due| due > now) } else { Some(now + term) };
        *self = Self { launches: self.launches, due, pause: [pause; 2], ..Self::default() };
        Verdict { way, term, saving: Duration::ZERO, is_clear: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A program of one kind of launch.
    struct Program {
        trials: Trials,
        now: Duration,
        /// For a launch, by way.
        microseconds: [u64; 3],
        built_at: Duration,
        is_mergeable: bool,
        /// By way, for how many more launches it plans, at ten times the cost.
        to_plan: [usize; 3],
        verdicts: Vec<Verdict>,
        /// The launches that went each way.
        launches: [usize; 3],
    }

    impl Program {
        fn new(microseconds: [u64; 3]) -> Self {
            let (trials, now, built_at) = Default::default();
            Self {
                trials,
                now,
                microseconds,
                built_at,
                is_mergeable: true,
                to_plan: [0; 3],
                verdicts: Vec::new(),
                launches: [0; 3],
            }
        }

        fn run(&mut self, launches: usize) -> Vec<Way> {
            for _ in 0..launches {
                let standing = self.verdicts.last().filter(|it| !it.term.is_zero()).map(|it| it.way);
                let way = self.trials.way().or(standing).unwrap_or(Way::Pass);
                let (plans, epoch) = (self.launches[way as usize] < self.to_plan[way as usize], &mut self.trials.epoch);
                let time = Duration::from_micros(self.microseconds[way as usize] * if plans { 10 } else { 1 });
                epoch.planned += usize::from(plans);
                (self.now, epoch.launches) = (self.now + time, epoch.launches + 1);
                self.launches[way as usize] += 1;
                epoch.untried += usize::from(standing.is_none());
                epoch.mergeable += usize::from(self.is_mergeable);
                if self.trials.is_epoch_over() {
                    if let Stage::Turn(turn) = self.trials.stage {
                        self.trials.note(turn, time);
                    }
                    let is_building = self.trials.stage != Stage::Steady && self.now < self.built_at;
                    self.verdicts.extend(self.trials.advance(Facts { now: self.now, is_building, kinds: 1 }));
                }
            }
            self.verdicts.iter().map(|verdict| verdict.way).collect()
        }
    }

    #[test]
    fn the_fastest_way_wins_within_two_thousand_launches_if_it_wins_clearly() {
        for (times, winner) in [([8, 2, 3], Way::ByModel), ([8, 9, 1], Way::Stitched), ([20, 19, 30], Way::Pass)] {
            assert_eq!(Program::new(times).run(uberkernel::foreign::exec::LAUNCHES_TO_DECIDE), [winner]);
        }
    }

    #[test]
    fn planning_counts_against_merging_only_if_it_never_ends() {
        for (launches, winner) in [(300, Way::Stitched), (usize::MAX, Way::Pass)] {
            assert_eq!(Program { to_plan: [0, launches, launches], ..Program::new([8, 3, 2]) }.run(5000), [winner]);
        }
    }

    #[test]
    fn a_short_program_comes_to_a_verdict_over_several_runs() {
        let mut earlier = None;
        let run = |_| {
            let mut program = Program::new([8, 3, 2]);
            program.trials.earlier = earlier.take();
            let verdicts = program.run(510);
            earlier = program.trials.unfinished();
            verdicts
        };
        assert_eq!((0..4).flat_map(run).next(), Some(Way::Stitched));
    }

    #[test]
    fn a_program_that_ends_within_the_warm_up_is_passed_until_it_runs_for_longer() {
        let mut earlier = None;
        let mut run = |launches| {
            let mut program = Program { to_plan: [0, 400, 400], ..Program::new([8, 3, 2]) };
            program.trials.earlier = earlier.clone();
            let verdicts = program.run(launches);
            earlier = program.trials.unfinished().or(earlier.take());
            (launches - program.launches[Way::Pass as usize], verdicts)
        };
        assert_eq!([380; 4].map(&mut run).map(|(held, _)| held > 0), [true, true, false, false]);
        assert_eq!(run(5000).1, [Way::Stitched]);
    }

    #[test]
    fn a_verdict_whose_programs_are_missing_is_tried_again() {
        let mut trials = Trials::default();
        let way_after_epoch = |_| {
            trials.epoch = Epoch { launches: 64, mergeable: 64, unbuilt: 64, ..Epoch::default() };
            trials.advance(Facts { now: Duration::ZERO, is_building: true, kinds: 0 });
            trials.way()
        };
        assert_eq!([(); STREAK].map(way_after_epoch), [None, None, None, Some(Way::Pass)]);
    }

    #[test]
    fn one_lucky_turn_wins_nothing_and_only_a_loss_in_every_turn_is_clear() {
        for (times, is_clear) in [([10, 12, 1, 10, 12, 12, 10], false), ([10, 12, 12, 11, 12, 12, 10], true)] {
            let mut trials = Trials { stage: Stage::Judging, ..Trials::default() };
            for (turn, microseconds) in times.into_iter().enumerate() {
                trials.note(turn, Duration::from_micros(microseconds));
            }
            assert_eq!(trials.judge(Duration::ZERO).map(|it| (it.way, it.is_clear)), Some((Way::Pass, is_clear)));
        }
    }

    #[test]
    fn nothing_is_held_before_the_programs_are_built() {
        let mut program = Program { built_at: Duration::from_secs(1), ..Program::new([10, 1, 1]) };
        assert_eq!((program.run(100_000), program.launches), (vec![], [100_000, 0, 0]));
        assert_eq!(program.run(2000), [Way::ByModel]);
    }

    #[test]
    fn slow_launches_and_short_sequences_are_never_held() {
        for mut program in [Program::new([500, 1, 1]), Program { is_mergeable: false, ..Program::new([10, 1, 1]) }] {
            assert!(program.run(100_000).iter().all(|&way| way == Way::Pass));
            assert_eq!(program.launches, [100_000, 0, 0]);
        }
    }

    #[test]
    fn a_verdict_is_corrected_when_the_work_changes_and_trials_cost_little() {
        let mut program = Program::new([10, 30, 30]);
        program.run(2_000_000);
        assert!(program.now < Duration::from_secs(20).mul_f64(1.01), "{:?}", program.now);
        program.microseconds = [10, 5, 2];
        assert_eq!(program.run(2_000_000).last(), Some(&Way::Stitched));
    }
}
