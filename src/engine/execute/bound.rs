//! A schedule with its programs, addresses and scalars: all that a run needs.

use std::sync::Arc;

use super::constants::Constants;
use super::driver_call;
use super::host_reads;
use super::programs::Programs;
use super::resident::Resident;
use super::rounds::Rounds;
use super::solo::{Preparer, SoloLaunch};
use super::spare_table::SpareTable;
use super::stitched::{StitchedLaunch, TableArgument};
use crate::device::Queue;
use crate::engine::compile::Uber;
use crate::engine::memory::Heap;
use crate::engine::module::{Kernel, limit_groups};
use crate::engine::record::Recording;
use crate::engine::session::QueueAccess;
use crate::error::{Error, Invariant, Mistake, Result};
use crate::schedule::{Command, Flow, Problem, Reason, Schedule, Solo};
use crate::stitch::{ROUNDS_BYTES, Table};
use crate::work::{Argument, By, Id, Loop, Resource};

/// The host waits after this many launches of a loop, or the driver's queue would grow with the rounds.
pub(crate) const MAX_LAUNCHES_AHEAD: usize = 4096;

/// A command of the schedule, with what it takes to enqueue it.
pub(crate) enum Launch {
    Solo(Solo, Box<SoloLaunch>),
    DriverCall(Solo),
    Stitched(StitchedLaunch),
}

pub(crate) struct Bound {
    pub table: Table,
    pub is_inline: bool,
    pub launches: Vec<Launch>,
    /// For each launch its queue; empty if there is only the engine's own.
    queue_numbers: Vec<u8>,
    constants: Constants,
    /// Set if the launches do not simply run once each.
    flow: Option<Arc<Flow>>,
    may_wait: bool,
    pub last_run: Option<FollowedFlow>,
}

/// What the host did in a run with conditions or loops.
pub(crate) struct FollowedFlow {
    pub launches: usize,
    /// It leaves out those that grids made.
    rounds: By<Loop, u64>,
}

/// What the driver made of a run's launches.
pub(crate) enum Reception {
    Accepted,
    /// It rejected one, whose tasks then ran solo.
    PartlyRejected,
}

impl Bound {
    /// `spare` lends its memory.
    pub fn new(
        heap: &Heap,
        recording: &Recording,
        problem: Problem<'_>,
        schedule: &Schedule,
        programs: &Programs,
        spare: SpareTable,
    ) -> Result<Self> {
        let (table, origins) = spare.rewritten(problem, schedule, programs)?;
        let mut origins = origins.into_iter();
        let mut constants = Constants::default();
        let constant_room = programs.constant_room();
        let mut preparer = Preparer::new(heap, recording);
        let mut launches = Vec::with_capacity(schedule.commands().len());
        for command in schedule.commands() {
            launches.push(match command {
                Command::Solo(solo) if solo.reason == Reason::DriverCall => Launch::DriverCall(*solo),
                Command::Solo(solo) => Launch::Solo(*solo, Box::new(preparer.prepare(solo.task)?)),
                Command::Stitched(command) => Launch::Stitched(StitchedLaunch {
                    command: command.clone(),
                    uber: programs.of(command)?.uber.clone(),
                    origin: origins.next().or_internal("a launch is not in its table")?,
                    constant_arena: constants.arena_for(heap, recording, &command.bindings, constant_room)?,
                }),
            });
        }
        // Launches share the buffers for their copies.
        let has_copies = |launch: &Launch| matches!(launch, Launch::Solo(_, solo) if solo.has_copies());
        let queue_numbers =
            if launches.iter().any(has_copies) { Vec::new() } else { schedule.queue_numbers().to_vec() };
        Ok(Self {
            table,
            is_inline: programs.is_inline,
            launches,
            queue_numbers,
            constants,
            flow: schedule.flow().cloned(),
            may_wait: schedule.may_wait_for_host(problem),
            last_run: None,
        })
    }

    /// Makes those solo launches anew that take a resource whose buffer `is_new`. Stitched ones look theirs up at each run.
    pub fn prepare_again(
        &mut self,
        heap: &Heap,
        recording: &Recording,
        is_new: impl Fn(Id<Resource>) -> bool,
    ) -> Result<()> {
        let (work, mut preparer) = (recording.work(), Preparer::new(heap, recording));
        for launch in &mut self.launches {
            if let Launch::Solo(Solo { task, .. }, launch) = launch
                && work
                    .arguments_of(work.task(*task))
                    .iter()
                    .filter_map(Argument::buffer)
                    .any(|span| is_new(span.resource))
            {
                **launch = preparer.prepare(*task)?;
            }
        }
        Ok(())
    }

    /// It cannot run after this.
    pub fn take_table(&mut self) -> SpareTable {
        let only_launch = if let [Launch::Stitched(only)] = &self.launches[..] { Some(only) } else { None };
        SpareTable::new(std::mem::take(&mut self.table), only_launch)
    }

    /// What the table's buffer must hold.
    pub fn resident_words(&self) -> &[u32] {
        if self.is_inline { &[] } else { self.table.words() }
    }

    /// Each program that it uses, once.
    pub fn ubers(&self) -> Vec<&Arc<Uber>> {
        let mut ubers: Vec<&Arc<Uber>> = Vec::new();
        for launch in &self.launches {
            if let Launch::Stitched(StitchedLaunch { uber, .. }) = launch
                && !ubers.iter().any(|known| Arc::ptr_eq(known, uber))
            {
                ubers.push(uber);
            }
        }
        ubers
    }

    /// Enqueues every launch.
    ///
    /// # Safety
    /// Every task stays within its arguments, and `resident` has had this table uploaded.
    pub unsafe fn enqueue(
        &mut self,
        heap: &Heap,
        recording: &Recording,
        access: &mut dyn QueueAccess,
        resident: &Resident,
        wants_event: bool,
    ) -> Result<Reception> {
        self.constants.note_run(heap, recording, access.queue());
        // SAFETY: the caller's promise.
        let reception = unsafe { self.enqueue_all(heap, recording, access, resident, wants_event) };
        if self.may_wait {
            // During a wait, another plan may have copied a buffer that this one then wrote.
            self.constants.note_run(heap, recording, access.queue());
        }
        reception
    }

    unsafe fn enqueue_all(
        &mut self,
        heap: &Heap,
        recording: &Recording,
        access: &mut dyn QueueAccess,
        resident: &Resident,
        wants_event: bool,
    ) -> Result<Reception> {
        if !self.queue_numbers.is_empty() {
            // SAFETY: the caller's promise.
            return unsafe { self.enqueue_on_several_queues(heap, recording, access.queue()) }
                .map(|()| Reception::Accepted);
        }
        if let Some(flow) = self.flow.clone() {
            // SAFETY: the caller's promise.
            return unsafe { self.follow(&flow, recording, access, resident) }.map(|()| Reception::Accepted);
        }
        let mut reception = Reception::Accepted;
        let mut index = 0;
        while index < self.launches.len() {
            let wants_event = wants_event && index + 1 == self.launches.len();
            // SAFETY: the caller's promise.
            let Err(error) = (unsafe { self.enqueue_one(index, recording, access, resident, wants_event) }) else {
                index += 1;
                continue;
            };
            let Launch::Stitched(launch) = &self.launches[index] else { return Err(error) };
            if !error.may_be_a_rejected_launch() {
                return Err(error);
            }
            log::warn!("the driver rejected an uber-kernel's launch, so its tasks run solo until it is split: {error}");
            let solo = dissolve(heap, recording, launch).map_err(|_| error)?;
            self.launches.splice(index..=index, solo);
            reception = Reception::PartlyRejected;
        }
        Ok(reception)
    }

    unsafe fn follow(
        &mut self,
        flow: &Flow,
        recording: &Recording,
        access: &mut dyn QueueAccess,
        resident: &Resident,
    ) -> Result<()> {
        let loops = recording.work().control().loops;
        self.last_run = None;
        if let Some(counters) = resident.counters().filter(|_| loops > 0) {
            access.queue().zero(counters, 0, (ROUNDS_BYTES * loops as u64).next_multiple_of(16))?;
        }
        let (mut cursor, mut launches) = (flow.start(loops), 0);
        while let Some(index) = cursor.next(|flag| host_reads::is_zero(access, recording, flag))? {
            // SAFETY: the caller's promise.
            unsafe { self.enqueue_one(index, recording, access, resident, false) }.inspect_err(|error| {
                if let (Launch::Stitched(launch), true) = (&self.launches[index], error.may_be_a_rejected_launch()) {
                    lower_limits(launch);
                }
            })?;
            launches += 1;
            if launches > self.launches.len() && launches % MAX_LAUNCHES_AHEAD == 0 {
                access.wait()?;
            }
        }
        self.last_run = Some(FollowedFlow { launches, rounds: cursor.rounds });
        Ok(())
    }

    /// In the last run, which it waits for.
    pub fn rounds(&self, id: Id<Loop>, access: &mut dyn QueueAccess, resident: &Resident) -> Result<u64> {
        let by_host = self.last_run.as_ref().ok_or(Mistake::NoRunYet)?.rounds[id];
        let counters = resident.counters().or_internal("a plan with loops has no counters")?;
        let by_grids = host_reads::read_now(access, (counters, ROUNDS_BYTES * id.index() as u64), ROUNDS_BYTES)?;
        Ok(by_host + u64::from_ne_bytes(by_grids))
    }

    /// The same for all loops together, with no wait.
    pub fn all_rounds(&self, heap: &Heap, queue: &mut Queue, resident: &Resident) -> Result<Rounds> {
        match self.last_run.as_ref().filter(|run| !run.rounds.is_empty()).zip(resident.counters()) {
            Some((run, counters)) => Rounds::read(heap, queue, &run.rounds, counters),
            None => Ok(Rounds::default()),
        }
    }

    unsafe fn enqueue_on_several_queues(&self, heap: &Heap, recording: &Recording, queue: &mut Queue) -> Result<()> {
        let count = usize::from(self.queue_numbers.iter().copied().fold(0, u8::max)) + 1;
        heap.session().extra_queues().beside(heap.device(), queue, count, |queues| {
            for (launch, &queue_number) in self.launches.iter().zip(&self.queue_numbers) {
                let Launch::Solo(_, launch) = launch else {
                    return Err(Error::Internal("a queue_number holds more than solo launches".into()));
                };
                // SAFETY: the caller's promise.
                unsafe { launch.enqueue(&mut queues[usize::from(queue_number)], recording, false)? };
            }
            Ok(())
        })
    }

    unsafe fn enqueue_one(
        &mut self,
        index: usize,
        recording: &Recording,
        access: &mut dyn QueueAccess,
        resident: &Resident,
        wants_event: bool,
    ) -> Result<()> {
        match &self.launches[index] {
            // SAFETY: the caller's promise.
            Launch::Solo(_, launch) => unsafe { launch.enqueue(access, recording, wants_event) },
            // SAFETY: the caller's promise.
            Launch::DriverCall(solo) => unsafe { driver_call::enqueue(access.queue(), recording, solo.task) },
            Launch::Stitched(launch) => {
                let queue = access.queue();
                let table = match self.is_inline {
                    true => TableArgument::Inline(self.table.words()),
                    false => TableArgument::Buffer {
                        table: resident.table().or_internal("a table was never uploaded")?,
                        counters: resident.counters(),
                    },
                };
                let constants = launch
                    .constant_arena
                    .map(|arena| self.constants.refresh(arena, &launch.command.bindings, queue, recording))
                    .transpose()?;
                // SAFETY: the caller's promise.
                unsafe { launch.enqueue(queue, recording, table, constants, wants_event) }
            }
        }
    }
}

/// So that the next plan does not make the same launch.
fn lower_limits(rejected: &StitchedLaunch) {
    let kernels = rejected.uber.cases().iter().map(|case| &case.kernel);
    match rejected.command.compiled {
        Some(_) => kernels.for_each(Kernel::stop_copying),
        None => limit_groups(kernels, rejected.command.group / 2),
    }
}

/// A solo launch for each task of a rejected one.
fn dissolve(heap: &Heap, recording: &Recording, launch: &StitchedLaunch) -> Result<Vec<Launch>> {
    lower_limits(launch);
    let mut preparer = Preparer::new(heap, recording);
    let mut launches = Vec::new();
    if launch.command.fused_kernels().next().is_some() {
        return Err(Error::Internal("tasks whose temporaries have no memory cannot run solo".into()));
    }
    for &task in launch.command.places.iter().flat_map(|place| launch.command.tasks_at(place)) {
        let solo = Solo { level: launch.command.level, task, reason: Reason::Rejected };
        launches.push(Launch::Solo(solo, Box::new(preparer.prepare(task)?)));
    }
    Ok(launches)
}
