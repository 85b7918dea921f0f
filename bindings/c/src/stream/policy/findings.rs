//! What the trials of earlier processes have found about the kernels of one source, and how far a new process may rely on it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Kind, Unfinished, Verdict, Way};

const MAX_VERDICTS: usize = 1024;
/// About what the first plans cost a process. Trials leave that out, since a long program pays it only once.
const FIRST_PLANS: Duration = Duration::from_millis(4);

/// Each pair is without lazy waits, and with them.
#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    /// Oldest first.
    verdicts: [Vec<(Kind, Verdict)>; 2],
    unfinished: [Option<Unfinished>; 2],
    /// About how many a process makes in one context.
    pub launches: Option<usize>,
}

impl Findings {
    pub fn unfinished(&mut self, is_lazy: bool) -> &mut Option<Unfinished> {
        &mut self.unfinished[usize::from(is_lazy)]
    }

    /// A verdict that two trials in a row agree on becomes clear.
    pub fn add(&mut self, is_lazy: bool, kind: Kind, verdict: Verdict) {
        let verdicts = &mut self.verdicts[usize::from(is_lazy)];
        let earlier = verdicts.extract_if(.., |earlier| earlier.0 == kind).next();
        let agrees = earlier.is_some_and(|(_, earlier)| earlier.merges() == verdict.merges());
        verdicts.push((kind, Verdict { is_clear: verdict.is_clear || agrees, ..verdict }));
        verdicts.drain(..verdicts.len().saturating_sub(MAX_VERDICTS));
    }

    /// One short process among long ones, such as the parent of some workers, is not to stop them from merging.
    pub fn note_launches(&mut self, launches: usize) {
        self.launches = Some(launches.max(self.launches.unwrap_or(0) / 2));
    }

    /// Those to follow with no trial.
    pub fn reliable(&self, is_lazy: bool) -> impl Iterator<Item = (Kind, Verdict)> {
        self.clear_verdicts(is_lazy).map(|&(kind, verdict)| {
            (kind, if self.is_too_short_for(&verdict) { Verdict { way: Way::Pass, ..verdict } } else { verdict })
        })
    }

    /// The launches after which a process is clearly not too short for a verdict that it has been kept from following.
    pub fn outgrown_at(&self, is_lazy: bool) -> Option<usize> {
        let withheld = self.clear_verdicts(is_lazy).filter(|(_, verdict)| self.is_too_short_for(verdict));
        withheld.map(|(_, verdict)| 2 * launches_to_break_even(verdict)).min()
    }

    /// Those whose programs a new process may need.
    pub fn ways(&self, is_lazy: bool) -> Vec<Way> {
        let has_doubts = self.verdicts[usize::from(is_lazy)].iter().any(|(_, verdict)| !verdict.is_clear);
        let is_open =
            has_doubts || self.unfinished[usize::from(is_lazy)].is_some() || self.reliable(is_lazy).next().is_none();
        Way::MERGED.into_iter().filter(|&way| is_open || self.reliable(is_lazy).any(|it| it.1.way == way)).collect()
    }

    /// A short program would never get to correct one that was chance.
    fn clear_verdicts(&self, is_lazy: bool) -> impl Iterator<Item = &(Kind, Verdict)> {
        let [own, other] = [is_lazy, !is_lazy].map(|is_lazy| &self.verdicts[usize::from(is_lazy)]);
        // Lazy waits only make merging gain more.
        let implied = other.iter().filter(move |it| it.1.merges() == is_lazy && own.iter().all(|own| own.0 != it.0));
        own.iter().chain(implied).filter(|(_, verdict)| verdict.is_clear)
    }

    fn is_too_short_for(&self, verdict: &Verdict) -> bool {
        verdict.merges() && self.launches.is_some_and(|launches| launches < launches_to_break_even(verdict))
    }
}

fn launches_to_break_even(verdict: &Verdict) -> usize {
    (FIRST_PLANS.as_nanos() / verdict.saving.as_nanos().max(1)) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(way: Way, is_clear: bool) -> Verdict {
        Verdict { way, term: Duration::from_secs(1), saving: Duration::from_micros(2), is_clear }
    }

    fn followed(findings: &Findings) -> [Option<Way>; 2] {
        [false, true].map(|is_lazy| findings.reliable(is_lazy).next().map(|(_, verdict)| verdict.way))
    }

    #[test]
    fn a_close_verdict_is_followed_once_a_second_trial_agrees() {
        let mut findings = Findings::default();
        for way in [Way::Pass, Way::ByModel] {
            findings.add(false, 1, verdict(way, false));
            assert_eq!((followed(&findings)[0], findings.ways(false)), (None, Way::MERGED.into()));
        }
        findings.add(false, 1, verdict(Way::Stitched, false));
        assert_eq!((followed(&findings)[0], findings.ways(false)), (Some(Way::Stitched), vec![Way::Stitched]));
    }

    #[test]
    fn a_win_holds_with_lazy_waits_too_and_a_loss_without_them() {
        for (is_lazy, way, expected) in [
            (false, Way::Stitched, [Some(Way::Stitched); 2]),
            (false, Way::Pass, [Some(Way::Pass), None]),
            (true, Way::Stitched, [None, Some(Way::Stitched)]),
            (true, Way::Pass, [Some(Way::Pass); 2]),
        ] {
            let mut findings = Findings::default();
            findings.add(is_lazy, 1, verdict(way, true));
            assert_eq!(followed(&findings), expected);
        }
    }

    #[test]
    fn a_program_that_ends_before_it_has_won_back_its_first_plans_is_passed() {
        let mut findings = Findings::default();
        findings.add(false, 1, verdict(Way::Stitched, true));
        for (launches, way, to_load) in
            [(500, Way::Pass, 0), (5000, Way::Stitched, 1), (3, Way::Stitched, 1), (3, Way::Pass, 0)]
        {
            findings.note_launches(launches);
            assert_eq!((followed(&findings)[0], findings.ways(false).len()), (Some(way), to_load));
            assert_eq!(findings.outgrown_at(false), (way == Way::Pass).then_some(4000));
        }
    }
}
