//! What the stream keeps for one device of one context, and the sending of the commands that it holds.

use opencl_sys::CL_SUCCESS;
use rustc_hash::FxHashSet;
use uberkernel::foreign::exec::{Reason, Settings};

use super::builds::Builds;
use super::counters::Counters;
use super::held::{Backlog, Sender, Templates, follow_involved};
use super::lead::Lead;
use super::policy::{Cutter, MIN_PIECE, Stage, Way};
use super::queues::{Queue, Queues};
use super::tuner::Tuner;
use crate::driver::Held;
use crate::translate::Session;
use crate::{Failure, Handle, Key, Status};

pub struct Device {
    /// The context and the device.
    pub home: [Key; 2],
    pub queues: Queues,
    pub cutter: Cutter,
    pub tuner: Tuner,
    pub builds: Builds,
    pub backlog: Backlog,
    pub templates: Templates,
    pub sender: Sender,
    /// The first failure of commands that were held, which the next wait gives.
    pub failure: Status,
    pub lead: Lead,
    pub settings: &'static Settings,
    pub main_has_profiling: bool,
    /// That of the last launch, which transfers follow.
    pub way: Result<Way, Reason>,
    /// That of the backlog.
    pub way_to_send: Way,
    /// The signatures of commands that the driver has accepted.
    pub accepted: FxHashSet<u64>,
}

impl Device {
    /// # Safety
    /// The queue is alive.
    pub unsafe fn new(first: &Queue, settings: &'static Settings) -> Result<Self, Failure> {
        // SAFETY: the caller's promise, and the engine takes a reference of its own.
        let session = unsafe {
            let make = || Held::queue(first.context as Handle, first.device as Handle, first.has_profiling);
            let own = (!first.is_in_order).then(make).transpose()?;
            Session::open(own.as_ref().map_or(first.key as Handle, Held::handle))?
        };
        Ok(Self {
            home: first.home(),
            queues: Queues::new(session.queue()),
            cutter: Cutter::default(),
            tuner: Tuner::new(settings.has_lazy_waits),
            builds: Builds::new(session, settings),
            backlog: Backlog::default(),
            templates: Templates::default(),
            sender: Sender::new(settings),
            failure: CL_SUCCESS,
            lead: Lead::default(),
            settings,
            main_has_profiling: first.has_profiling,
            way: if settings.holds_all { Ok(Way::Stitched) } else { Err(Reason::Untimed) },
            way_to_send: Way::Stitched,
            accepted: FxHashSet::default(),
        })
    }

    pub fn session(&self) -> &Session {
        &self.builds.loaded.session
    }

    /// Whether the host has waited for all its commands.
    pub fn is_idle(&self) -> bool {
        self.queues.are_finished() && self.lead.is_zero()
    }

    pub fn holds_commands(&self) -> bool {
        !self.backlog.is_empty() && !self.backlog.is_rehearsal
    }

    pub fn note_outcome(&mut self, outcome: Result<(), Failure>) {
        if let (Err(failure), CL_SUCCESS) = (outcome, self.failure) {
            self.failure = failure.status;
        }
    }

    /// After the host has waited for this queue.
    pub fn note_wait(&mut self, queue: Handle) {
        if queue == self.session().queue() {
            self.lead.note_real_wait();
        }
        if self.tuner.trials.stage == Stage::Judging {
            self.tuner.collect(&self.builds.loaded.session.engine);
        }
    }

    /// For a queue whose handle may be used again. It says whether any are left.
    pub fn remove_queue(&mut self, queue: Handle) -> bool {
        self.accepted.clear();
        self.templates.forget_queue(queue as Key);
        self.queues.remove(queue)
    }

    /// Whether the program could not tell if a wait returned now.
    pub fn could_skip_wait(&self) -> bool {
        self.holds_commands() && self.queues.are_finished() && self.lead.may_grow()
    }

    pub fn note_skipped_wait(&mut self) {
        self.queues.involve_all();
        self.lead.note_skipped_wait();
    }

    pub fn end_sequence(&mut self, counters: &mut Counters) {
        self.send(counters);
        self.cutter.end_sequence();
    }

    pub fn send(&mut self, counters: &mut Counters) {
        if self.backlog.is_empty() {
            return;
        }
        let (backlog, outline) = (std::mem::take(&mut self.backlog), self.cutter.end_piece());
        let (is_long, epoch) = (outline.commands >= MIN_PIECE || self.settings.holds_all, &mut self.tuner.trials.epoch);
        epoch.mergeable += if is_long { backlog.launches } else { 0 };
        if backlog.is_rehearsal {
            let is_novel = is_long && self.builds.note_miss(outline, || backlog.piece().recording, &Way::MERGED, false);
            epoch.novel += if is_novel { backlog.launches } else { 0 };
            return;
        }
        let (loaded, way) = (self.builds.loaded.clone(), self.way_to_send);
        let sent = follow_involved(&mut self.queues, &loaded.session).and_then(|()| {
            let plan = is_long.then(|| self.sender.plan(&backlog, (way, outline), &mut self.builds));
            let plan = plan.ok_or(Reason::Short).and_then(|plan| plan.map(|plan| (way, plan)).ok_or(Reason::NotBuilt));
            epoch.unbuilt += if matches!(plan, Err(Reason::NotBuilt)) { backlog.launches } else { 0 };
            epoch.planned += if plan.as_ref().is_ok_and(|(_, kept)| kept.is_new()) { backlog.launches } else { 0 };
            let needs_end = backlog.run.is_some() || self.queues.involves_others() || self.lead.covers_backlog;
            self.sender.send(&backlog, plan, &loaded.session, needs_end, counters)
        });
        let end = sent.as_ref().ok().and_then(Option::as_ref).map(|sent| sent.end.clone());
        self.queues.note_sent(end.as_ref());
        self.note_outcome(sent.as_ref().map(drop).map_err(Failure::clone));
        if let Some((run, sent)) = backlog.run.as_ref().zip(sent.transpose()) {
            run.get_or_init(|| sent.map_err(|failure| failure.status));
        }
        self.lead.note_sent(end.as_ref());
    }
}
