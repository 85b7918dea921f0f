//! Finds out whether merging makes the program faster, by letting *epochs* of its own launches take turns.
//!
//! An epoch's time runs from the end of the device's work before it to the end of its own. So it has all that merging saves
//! or costs, on the host and on the device. This is a pure state machine, which is only told counts and times.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uberkernel::Strategy;

const EPOCH_LAUNCHES: usize = 256;
/// Each way comes early and late, so that a program whose work shrinks or grows favours none but the first.
const TURNS: [Way; 6] = [Way::Pass, Way::ByModel, Way::Stitched, Way::Stitched, Way::ByModel, Way::Pass];
/// To rule out chance, merging must take at most this share of the time in both its turns. Below the second it wins clearly.
const MARGIN: f64 = 0.9;
const CLEAR_MARGIN: f64 = 0.6;
/// Where launches are further apart than this, their overhead hardly counts.
const SLOW_LAUNCH: Duration = Duration::from_micros(200);
/// A verdict stands for this many times as long as its trial took, so that trials cost under 1%.
const PATIENCE: u32 = 100;
/// A rehearsal goes on while it meets new pieces, for at most this many epochs.
const MAX_REHEARSALS: u8 = 16;
const MAX_ROUNDS_OF_BUILDS: u8 = 3;
const MAX_PAUSE_EPOCHS: usize = 255;

/// How commands reach the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Way {
    /// Each as the program enqueues it.
    Pass,
    /// Merged where the engine's cost model says so.
    ByModel,
    /// Merged wherever they can be.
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
}

pub struct Facts {
    /// Since any fixed moment.
    pub now: Duration,
    pub is_building: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Verdict {
    pub way: Way,
    /// How long it stands. It is zero if nothing was timed.
    pub term: Duration,
    /// No second trial is needed to believe it.
    pub is_clear: bool,
}

#[derive(Default)]
pub struct Trials {
    pub stage: Stage,
    pub epoch: Epoch,
    rehearsals: u8,
    rounds_of_builds: u8,
    /// For each turn that has been timed, its time for a launch.
    times: Vec<(Way, Duration)>,
    is_slow: bool,
    /// The latest epochs in a row that have had more than a few untried launches.
    untried_epochs: usize,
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
            Stage::Turn(turn) => Some(TURNS[turn]),
            _ => None,
        }
    }

    pub fn is_epoch_over(&self) -> bool {
        self.epoch.launches >= if self.way().is_some() { EPOCH_LAUNCHES } else { EPOCH_LAUNCHES / 4 }
    }

    /// For a verdict from an earlier process, which stands until then.
    pub fn check_by(&mut self, due: Duration) {
        self.due = Some(self.due.map_or(due, |earlier| earlier.min(due)));
    }

    /// The time for a launch, in an epoch of this stage that has had a [`Self::way`].
    pub fn note(&mut self, stage: Stage, time: Duration) {
        let way = if let Stage::Turn(turn) = stage { TURNS[turn] } else { Way::Pass };
        if stage == Stage::Turn(0) {
            self.times.clear();
        }
        self.times.extend((stage != Stage::Rehearsal).then_some((way, time)));
        self.is_slow = if way == Way::Pass { time > SLOW_LAUNCH } else { self.is_slow };
    }

    /// Starts the next epoch. A verdict is for all the kinds that have come since the rehearsal.
    pub fn advance(&mut self, Facts { now, is_building }: Facts) -> Option<Verdict> {
        let Epoch { launches, untried, mergeable, unbuilt, novel } = std::mem::take(&mut self.epoch);
        self.stage = match self.stage {
            Stage::Steady => {
                self.pause[0] = self.pause[0].saturating_sub(1);
                self.untried_epochs = if untried > launches / 16 { self.untried_epochs + 1 } else { 0 };
                // A few kernels that set things up are no reason for a trial.
                let is_new = (untried > launches / 2 || self.untried_epochs >= 4) && self.pause[0] == 0;
                let is_wanted = !is_building && (is_new || self.due.is_some_and(|due| now >= due));
                if is_wanted { Stage::Rehearsal } else { Stage::Steady }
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
            Stage::Turn(0) if self.is_slow => return Some(self.end(now, Way::Pass)),
            Stage::Turn(_) if unbuilt > launches / 4 && self.rounds_of_builds < MAX_ROUNDS_OF_BUILDS => {
                (self.rounds_of_builds, self.rehearsals) = (self.rounds_of_builds + 1, 0);
                Stage::Rehearsal
            }
            Stage::Turn(turn) if turn + 1 < TURNS.len() => Stage::Turn(turn + 1),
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
        let (way, is_clear) = (if wins_by(MARGIN) { best } else { Way::Pass }, wins_by(CLEAR_MARGIN));
        Some(Verdict { is_clear, ..self.end(now, way) })
    }

    fn end(&mut self, now: Duration, way: Way) -> Verdict {
        let for_a_launch_of_each =
            self.times.iter().map(|it| it.1).sum::<Duration>().max(SLOW_LAUNCH * self.is_slow.into());
        // An epoch ends with a piece, and so may be twice as long.
        let length = for_a_launch_of_each * 2 * EPOCH_LAUNCHES as u32;
        let term = if self.stage == Stage::Rehearsal { Duration::ZERO } else { length * PATIENCE };
        let pause = MAX_PAUSE_EPOCHS.min(2 * self.pause[1] + 1);
        let due = if term.is_zero() { self.due.filter(|&due| due > now) } else { Some(now + term) };
        *self = Self { due, pause: [pause; 2], ..Self::default() };
        Verdict { way, term, is_clear: false }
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
        verdicts: Vec<Verdict>,
        /// The launches that went each way.
        launches: [usize; 3],
    }

    impl Program {
        fn new(microseconds: [u64; 3]) -> Self {
            let (trials, now, built_at) = Default::default();
            Self { trials, now, microseconds, built_at, is_mergeable: true, verdicts: Vec::new(), launches: [0; 3] }
        }

        fn run(&mut self, launches: usize) -> Vec<Way> {
            for _ in 0..launches {
                let standing = self.verdicts.last().filter(|it| !it.term.is_zero()).map(|it| it.way);
                let way = self.trials.way().or(standing).unwrap_or(Way::Pass);
                let (time, epoch) = (Duration::from_micros(self.microseconds[way as usize]), &mut self.trials.epoch);
                (self.now, epoch.launches) = (self.now + time, epoch.launches + 1);
                self.launches[way as usize] += 1;
                epoch.untried += usize::from(standing.is_none());
                epoch.mergeable += usize::from(self.is_mergeable);
                if self.trials.is_epoch_over() {
                    if self.trials.way().is_some() {
                        self.trials.note(self.trials.stage, time);
                    }
                    let is_building = self.trials.stage != Stage::Steady && self.now < self.built_at;
                    self.verdicts.extend(self.trials.advance(Facts { now: self.now, is_building }));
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
    fn one_lucky_turn_wins_nothing() {
        let mut trials = Trials { stage: Stage::Judging, ..Trials::default() };
        for (turn, microseconds) in [10, 12, 1, 12, 12, 10].into_iter().enumerate() {
            trials.note(Stage::Turn(turn), Duration::from_micros(microseconds));
        }
        assert_eq!(trials.judge(Duration::ZERO).map(|verdict| verdict.way), Some(Way::Pass));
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
