//! What a plan tells of itself.

use super::run::Plan;
use std::time::Duration;

use crate::engine::execute::bound::Launch;
use crate::engine::explain::advice::{blind_kernels, could_be_temporary, overrun_warnings, refuted_promises};
use crate::engine::explain::explainer::{Explainer, solo_task};
use crate::engine::explain::limits::limits;
use crate::engine::explain::report::{Explanation, SoloTask};
use crate::engine::explain::wording::Wording;
use crate::engine::record::{LoopId, Stale};
use crate::error::{Mistake, Result};
use crate::schedule::{Graph, KernelSets, Strategy};

impl Plan {
    /// The names of the temporaries that never reach memory, as of the last run or update.
    pub fn unstored(&self) -> Vec<String> {
        let placed = self.current.placed.iter();
        let unstored = &self.current.schedule.fusion().unstored;
        placed.flat_map(|placed| unstored.iter().map(|&resource| placed.recording.resource_name(resource))).collect()
    }

    /// The number of kernel launches in one run, as of the last. It can change until the plan [is settled](Self::is_settled).
    pub fn launches(&self) -> usize {
        let bound = &self.current.bound;
        bound.last_run.as_ref().map_or(bound.launches.len(), |run| run.launches)
    }

    pub(crate) fn solo_launches(&self) -> usize {
        self.current.schedule.commands().iter().filter(|command| command.stitched().is_none()).count()
    }

    /// How many rounds a loop made in the last run, which it waits for. For one within another, that is their sum.
    ///
    /// # Errors
    /// If the plan has had no run since it was made, or since an update planned it anew.
    pub fn rounds(&self, LoopId(id): LoopId) -> Result<u64> {
        if id.index() >= self.recording.work().control().loops {
            return Err(Mistake::NoSuchLoop.into());
        }
        self.current.bound.rounds(id, &mut self.planner.heap().session().hold_queue(), &self.current.resident)
    }

    /// The OpenCL C of each uber-kernel that it uses.
    pub fn sources(&self) -> Vec<String> {
        self.current.bound.ubers().into_iter().map(|uber| uber.text().to_owned()).collect()
    }

    /// The tasks that run solo, and why.
    pub fn solo(&self) -> Vec<SoloTask> {
        let cases = self.recording.cases();
        let wording = Wording { recording: &self.recording, problem: self.problem(&cases) };
        let solo = self.current.bound.launches.iter().filter_map(|launch| match launch {
            Launch::Solo(solo, _) | Launch::DriverCall(solo) => Some(solo_task(wording, solo)),
            Launch::Stitched(_) => None,
        });
        solo.collect()
    }

    /// Each launch with its tasks, their ranges and padding, and the reasons for all of it.
    pub fn explain(&self) -> Explanation {
        let heap = self.planner.heap();
        let cases = self.recording.cases();
        let problem = self.problem(&cases);
        // After a change, the schedule no longer tells what waits for what.
        let changed =
            (self.stale != Stale::Nothing).then(|| (Graph::new(problem.work, &cases), KernelSets::new(problem, None)));
        let (graph, kernel_sets) = changed
            .as_ref()
            .map_or((self.current.schedule.graph(), self.current.schedule.kernel_sets()), |(graph, kernel_sets)| {
                (graph, kernel_sets)
            });
        let mut explainer = Explainer::new(&self.recording, problem, graph, kernel_sets, &self.current.bound.launches);
        let launches: Vec<_> = self.current.bound.launches.iter().map(|launch| explainer.launch(launch)).collect();
        Explanation {
            device: heap.device().info().name.clone(),
            strategy: self.tuner.asked(),
            running: self.current.schedule.strategy(),
            settled: self.is_settled(),
            trials: self.tuner.report(),
            tasks: self.recording.work().unrolled_len(),
            limits: limits(&mut explainer, &launches, &self.current.schedule),
            launches,
            host_loops: self.current.schedule.on_host().iter().filter(|block| block.is_loop).count(),
            warnings: blind_kernels(&self.recording)
                .chain(overrun_warnings(&self.recording, problem))
                .chain(refuted_promises(&self.recording))
                .collect(),
            unstored: self.unstored(),
            scratch_bytes: self.current.schedule.fusion().scratch.layout.bytes(),
            could_be_temporary: could_be_temporary(&self.recording, problem),
        }
    }

    pub(crate) fn check_schedule(&self) -> Result<()> {
        self.current.schedule.check(self.problem(&self.recording.cases()))
    }

    /// The strategy of its launches, and the trials that led to it.
    pub(crate) fn standing(&self) -> (Strategy, Vec<crate::Trial>) {
        (self.current.schedule.strategy(), self.tuner.report())
    }

    /// The time to build its uber-kernels past every cache, and to load them from ours; `None` if it has none.
    pub(crate) fn time_builds(&self) -> Result<Option<(Duration, Option<Duration>)>> {
        let mut total = None;
        for uber in self.current.bound.ubers() {
            let (cold, cached) = self.planner.heap().device().time_build(uber.build())?;
            let (all_cold, all_cached) = total.get_or_insert((Duration::ZERO, Some(Duration::ZERO)));
            *all_cold += cold;
            *all_cached = all_cached.zip(cached).map(|(so_far, one)| so_far + one);
        }
        Ok(total)
    }
}
