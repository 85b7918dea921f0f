//! The three steps of planning, and what the plans of one engine share.

use std::sync::{Arc, Mutex};

use super::background::Background;
use super::shapes::{Shapes, SharedMemory};
use crate::engine::compile::{Answer, Store};
use crate::engine::execute::bound::Bound;
use crate::engine::execute::programs::Programs;
use crate::engine::execute::resident::SpareBuffers;
use crate::engine::execute::scratch::{Placed, ScratchPool, Supply};
use crate::engine::execute::solo::Preparer;
use crate::engine::execute::spare_table::SpareTable;
use crate::engine::memory::Heap;
use crate::engine::record::Recording;
use crate::engine::session::lock;
use crate::engine::tune::cache::TuningCache;
use crate::error::{Invariant, Mistake, Result};
use crate::schedule::{Command, Problem, Reason, Schedule, Strategy};
use crate::work::{By, Case, Id, Task};

const MAX_SPARE_TABLE_BYTES: usize = 16 << 20;

pub(crate) struct Planner {
    pub(super) background: Background,
    pub(super) shapes: Shapes,
    pub(super) tuning: TuningCache,
    spare_table: Mutex<SpareTable>,
    pub(super) spare_buffers: SpareBuffers,
    scratch: ScratchPool,
    store: Arc<Store>,
}

/// What to plan.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub recording: &'a Arc<Recording>,
    pub strategy: Strategy,
    /// That of the recording's shape, where it is known.
    pub memory: Option<&'a SharedMemory>,
}

pub(super) struct Planned {
    pub strategy: Strategy,
    pub schedule: Arc<Schedule>,
    pub bound: Bound,
    pub placed: Option<Placed>,
}

type Chosen = (Arc<Schedule>, Programs, Option<Placed>);

impl Job<'_> {
    pub fn problem<'a>(&'a self, heap: &'a Heap, cases: &'a By<Case>) -> Problem<'a> {
        Problem { work: self.recording.work(), cases, profile: heap.profile(), strategy: self.strategy }
    }

    pub fn schedule(&self, problem: Problem<'_>) -> Result<Arc<Schedule>> {
        if let Some(known) = self.memory.and_then(|memory| lock(memory).schedule_for(problem)) {
            return Ok(known);
        }
        let schedule = Arc::new(Schedule::new(problem)?);
        self.memory.into_iter().for_each(|memory| lock(memory).keep(problem, &schedule));
        Ok(schedule)
    }
}

impl Planner {
    pub fn new(heap: Arc<Heap>) -> Self {
        Self {
            background: Background::default(),
            shapes: Shapes::default(),
            tuning: TuningCache::default(),
            spare_table: Mutex::default(),
            spare_buffers: SpareBuffers::default(),
            scratch: ScratchPool::default(),
            store: Arc::new(Store::new(heap)),
        }
    }

    #[inline]
    pub fn heap(&self) -> &Arc<Heap> {
        self.store.heap()
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn check_owns(&self, recording: &Recording) -> Result<(), Mistake> {
        match recording.heap() {
            Some(heap) if !Arc::ptr_eq(heap, self.heap()) => Err(Mistake::BatchOfAnotherEngine),
            _ => Ok(()),
        }
    }

    /// `kept` is a schedule that holds for the job, though addresses may have changed.
    pub(super) fn plan(&self, job: Job<'_>, kept: Option<Arc<Schedule>>) -> Result<Planned> {
        self.try_plan(job, kept, true)?.or_internal("a plan that may build lacks a program")
    }

    /// `None` if it would take a build.
    pub(super) fn plan_if_built(&self, job: Job<'_>, kept: Option<Arc<Schedule>>) -> Result<Option<Planned>> {
        self.try_plan(job, kept, false)
    }

    /// `None` if it takes a build, which another thread then sees to.
    pub(super) fn plan_without_waiting(&self, job: Job<'_>, kept: Option<Arc<Schedule>>) -> Result<Option<Planned>> {
        if let Some(planned) = self.plan_if_built(job, kept)? {
            return Ok(Some(planned));
        }
        let (store, recording, strategy) = (self.store.clone(), job.recording.clone(), job.strategy);
        let build = move || build_programs(&store, Job { recording: &recording, strategy, memory: None }).map(drop);
        if self.background.offer(build) { Ok(None) } else { self.plan(job, None).map(Some) }
    }

    fn try_plan(&self, job: Job<'_>, kept: Option<Arc<Schedule>>, may_build: bool) -> Result<Option<Planned>> {
        let Some((schedule, programs, placed)) = choose(&self.store, Some(&self.scratch), job, kept, may_build)? else {
            return Ok(None);
        };
        let (heap, cases) = (self.heap(), job.recording.cases());
        let recording = placed.as_ref().map_or(&**job.recording, |placed| &placed.recording);
        let preparer = Preparer::new(heap, recording);
        if !may_build && !solo_tasks(&schedule).all(|task| preparer.is_built(task)) {
            return Ok(None);
        }
        let problem = Problem { work: recording.work(), ..job.problem(heap, &cases) };
        let spare_table = std::mem::take(&mut *lock(&self.spare_table));
        let bound = Bound::new(heap, recording, problem, &schedule, &programs, spare_table)?;
        Ok(Some(Planned { strategy: job.strategy, schedule, bound, placed }))
    }

    /// Keeps the memory of a table that is done with for the next one.
    pub(super) fn recycle(&self, table: SpareTable) {
        if (1..=MAX_SPARE_TABLE_BYTES).contains(&table.capacity_bytes()) {
            *lock(&self.spare_table) = table;
        }
    }
}

/// Builds all that a plan of the job needs, and gives its schedule.
///
/// It enqueues nothing, so it suits a thread in the background. NVIDIA's driver has crashed when such a thread
/// enqueued transfers during another's runs.
pub(super) fn build_programs(store: &Store, job: Job<'_>) -> Result<Arc<Schedule>> {
    let (schedule, _, placed) = choose(store, None, job, None, true)?.or_internal("a build lacks a program")?;
    let preparer = Preparer::new(store.heap(), placed.as_ref().map_or(&**job.recording, |placed| &placed.recording));
    solo_tasks(&schedule).try_for_each(|task| preparer.build(task))?;
    Ok(schedule)
}

/// The first two steps of planning. With no `pool`, the plan is never to run.
fn choose(
    store: &Store,
    pool: Option<&ScratchPool>,
    job: Job<'_>,
    mut kept: Option<Arc<Schedule>>,
    may_build: bool,
) -> Result<Option<Chosen>> {
    let (heap, recording) = (store.heap(), &**job.recording);
    // Each further round follows a build, which has made a program or set some kernel apart, so this ends.
    loop {
        let cases = recording.cases();
        let problem = job.problem(heap, &cases);
        let schedule = kept.take().map_or_else(|| job.schedule(problem), Ok)?;
        let supply = match pool {
            Some(_) if schedule.may_wait_for_host(problem) => Supply::Own,
            Some(pool) => Supply::Shared(pool),
            None => Supply::NeverUsed,
        };
        let placed = Placed::new(heap, supply, recording, &schedule.fusion().scratch)?;
        let recording = placed.as_ref().map_or(recording, |placed| &placed.recording);
        let problem = Problem { work: recording.work(), ..problem };
        match Programs::choose(store, recording, problem, &schedule, may_build)? {
            Answer::Ready(programs) => return Ok(Some((schedule, programs, placed))),
            Answer::ScheduleAgain => {}
            Answer::NotBuilt => return Ok(None),
        }
    }
}

/// Those that launch a kernel.
fn solo_tasks(schedule: &Schedule) -> impl Iterator<Item = Id<Task>> {
    schedule.commands().iter().filter_map(|command| match command {
        Command::Solo(solo) if solo.reason != Reason::DriverCall => Some(solo.task),
        _ => None,
    })
}
