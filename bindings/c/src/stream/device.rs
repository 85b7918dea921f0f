//! The commands for one device of one context: whether to hold each, and when to send those that are held.

use std::sync::Arc;

use opencl_sys::CL_SUCCESS;
use rustc_hash::FxHashSet;
use uberkernel::Kernel;
use uberkernel::foreign::Moment;
use uberkernel::foreign::exec::{Reason, Settings};

use super::builds::Builds;
use super::counters::Counters;
use super::events::{self, About};
use super::held::{Backlog, Sender, Template, Templates, follow_involved};
use super::lead::Lead;
use super::offer::{Identity, Offer, Work};
use super::policy::{Cutter, MIN_PIECE, Stage, Way};
use super::queues::{Queue, Queues};
use super::tuner::Tuner;
use crate::driver::Held;
use crate::record::{Call, Describe};
use crate::translate::Session;
use crate::{Failure, Handle, Key, Status, objects};

const MAX_SIGNATURES: usize = 1 << 16;

/// A command that is not held, and why. Once the driver has accepted one with a signature, the next like it can be.
pub struct Passed {
    pub reason: Reason,
    pub signature: Option<u64>,
}

impl From<Reason> for Passed {
    fn from(reason: Reason) -> Self {
        Self { reason, signature: None }
    }
}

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
    settings: &'static Settings,
    main_has_profiling: bool,
    /// That of the last launch, which transfers follow.
    way: Result<Way, Reason>,
    /// That of the backlog.
    way_to_send: Way,
    accepted: FxHashSet<u64>,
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
            tuner: Tuner::new(),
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

    pub fn note_accepted(&mut self, signature: u64) {
        if self.accepted.len() == MAX_SIGNATURES {
            self.accepted.clear();
        }
        self.accepted.insert(signature);
    }

    /// Holds a command, or sends all that is held so that the command can follow.
    ///
    /// # Safety
    /// The call is the program's, on one of the queues, and `describe` reads only what the offer has been checked for.
    pub unsafe fn offer(
        &mut self,
        (call, offer, describe): (&Call, &Offer, Describe),
        may_skip_waits: bool,
        counters: &mut Counters,
    ) -> Result<(), Passed> {
        let identity = offer.identify();
        let is_order = matches!(offer.work, Work::Order);
        if let (Ok(identity), false) = (identity, is_order) {
            self.choose_way(identity, counters);
        }
        let is_rehearsal = self.tuner.trials.stage == Stage::Rehearsal;
        // SAFETY: the caller's promise.
        let outcome = identity.map_err(Passed::from).and_then(|identity| unsafe {
            match is_order {
                true => self.take_order(call, offer, may_skip_waits),
                false => self.take((call, offer, describe), identity, is_rehearsal, may_skip_waits),
            }
        });
        match &outcome {
            Err(Passed { reason: Reason::Kernel | Reason::Arguments | Reason::Order, .. }) => {
                self.end_sequence(counters)
            }
            Err(_) if !self.backlog.is_rehearsal => self.send(counters),
            _ => {}
        }
        outcome
    }

    fn choose_way(&mut self, Identity { kind, code }: Identity, counters: &mut Counters) {
        if self.cutter.is_full_before(kind) {
            self.send(counters);
        }
        if self.settings.holds_all {
            return;
        }
        if self.backlog.is_empty() && self.tuner.trials.is_epoch_over() {
            let (queues, session) = (&mut self.queues, &self.builds.loaded.session);
            self.tuner.advance(&session.engine, self.builds.is_busy() || self.builds.has_orders(), || {
                queues.involve_all();
                let moment = follow_involved(queues, session).ok().and(Moment::after_queued_work(&session.engine).ok());
                queues.note_sent(None);
                moment
            });
            if self.tuner.trials.stage != Stage::Rehearsal {
                self.builds.start();
            }
            self.way = self.tuner.trials.way().map_or(self.way, |way| way.if_merged(Reason::Untimed));
        }
        self.way = code.map_or(self.way, |[_, source]| self.tuner.way_of(kind, source));
    }

    unsafe fn take(
        &mut self,
        (call, offer, describe): (&Call, &Offer, Describe),
        Identity { kind, code }: Identity,
        is_rehearsal: bool,
        may_skip_waits: bool,
    ) -> Result<(), Passed> {
        let is_long = self.cutter.count(kind) || self.settings.holds_all;
        let way = if is_rehearsal { Way::Pass } else { self.way? };
        is_long.then_some(()).ok_or(Reason::Short)?;
        let known = self.templates.find(call, offer).filter(|_| !is_rehearsal);
        let (template, unaccepted) = match known {
            Some(template) => (template, None),
            // SAFETY: the caller's promise.
            None => unsafe { self.new_template((call, offer, describe), code, is_rehearsal)? },
        };
        let is_visible = template.is_visible();
        if !is_rehearsal {
            // SAFETY: as above.
            unsafe { self.check_order(call, offer, may_skip_waits)? };
        }
        if self.backlog.is_empty() {
            (self.way_to_send, self.backlog.is_rehearsal) = (way, is_rehearsal);
        }
        self.backlog.push(template, &self.templates.scalars);
        self.cutter.add(kind);
        if is_visible {
            self.cutter.note_visible(false);
        }
        if is_rehearsal {
            return Err(Passed { reason: Reason::Untimed, signature: unaccepted });
        }
        // SAFETY: as above.
        unsafe { self.note_held(call, offer, is_visible, 1) };
        Ok(())
    }

    /// In a rehearsal it also gives the signature, which the driver need not have accepted.
    unsafe fn new_template(
        &mut self,
        (call, offer, describe): (&Call, &Offer, Describe),
        code: Option<[u64; 2]>,
        is_rehearsal: bool,
    ) -> Result<(Arc<Template>, Option<u64>), Passed> {
        let kernel = match self.kernel(offer, code) {
            Err(Reason::NotBuilt) if is_rehearsal => None,
            Err(Reason::NotBuilt) => {
                self.tuner.trials.epoch.untried += usize::from(!self.builds.is_busy());
                self.tuner.trials.epoch.unbuilt += 1;
                return Err(Reason::NotBuilt.into());
            }
            kernel => kernel?,
        };
        let checked = offer.check(call, self.home[0], kernel.as_ref())?;
        if !is_rehearsal && !self.accepted.contains(&checked.signature) {
            return Err(Passed { reason: Reason::FirstOfItsKind, signature: Some(checked.signature) });
        }
        let template = Template::of(call, describe).ok_or(Reason::Arguments)?;
        if is_rehearsal {
            return Ok((template.into(), Some(checked.signature)));
        }
        // SAFETY: the caller's promise.
        let template =
            unsafe { self.templates.add(Template { kernel, ..template }, &checked, &self.builds.loaded.session) };
        Ok((template.ok_or(Reason::Arguments)?, None))
    }

    /// For a marker or a barrier. Held commands run in order anyway, so it adds nothing to them.
    unsafe fn take_order(&mut self, call: &Call, offer: &Offer, may_skip_waits: bool) -> Result<(), Passed> {
        let checked = offer.check(call, self.home[0], None)?;
        if !self.holds_commands() || !self.accepted.contains(&checked.signature) {
            return Err(Passed { reason: Reason::FirstOfItsKind, signature: Some(checked.signature) });
        }
        // SAFETY: the caller's promise.
        unsafe { self.check_order(call, offer, may_skip_waits).map(|()| self.note_held(call, offer, false, 0))? };
        Ok(())
    }

    fn kernel(&self, offer: &Offer, code: Option<[u64; 2]>) -> Result<Option<Kernel>, Reason> {
        let loaded = &self.builds.loaded;
        match (loaded.kernel(code.map(|[function, _]| function)), offer.work) {
            (Err(Reason::NotBuilt), Work::Launch { kernel, .. }) if self.settings.holds_all => {
                let function = objects::all().kernels.get(kernel).map(|kernel| kernel.function.clone());
                loaded.register(Some(&*function.ok_or(Reason::Kernel)?))
            }
            (Err(Reason::NotBuilt), _) if self.settings.holds_all => loaded.register(None),
            (outcome, _) => outcome,
        }
    }

    /// Whether the command can run on the main queue, after all that is held.
    unsafe fn check_order(&mut self, call: &Call, offer: &Offer, may_skip_waits: bool) -> Result<(), Reason> {
        let (main, has_profiling) =
            (self.session().queue(), self.queues.get(call.queue).is_some_and(|it| it.has_profiling));
        // The data of a write is copied now, so nothing may be under way that could still change it.
        let has_data = !matches!(offer.work, Work::Write { .. }) || self.queues.are_finished();
        // A write that blocks is a wait too.
        let may_return = !call.blocks || (may_skip_waits && self.lead.may_grow());
        let can_follow = |&event: &Handle| match events::find(event) {
            Some(ours) => ours.about.main == main as Key,
            // SAFETY: the program holds the events that it waits for.
            None => unsafe { self.queues.follow(event) },
        };
        let has_profile = self.main_has_profiling || !has_profiling || !call.wants_event();
        let is_fit =
            has_data && may_return && has_profile && call.has_valid_wait_list && call.waits.iter().all(can_follow);
        is_fit.then_some(()).ok_or(Reason::Order)
    }

    /// `commands` is how many it has added to the backlog.
    unsafe fn note_held(&mut self, call: &Call, offer: &Offer, is_visible: bool, commands: usize) {
        let (main, end) = (self.session().queue() as Key, self.backlog.len());
        self.queues.involve(call.queue);
        let Some(queue) = self.queues.get(call.queue) else { return };
        if is_visible {
            queue.note_given();
        }
        if call.wants_event() {
            let (has_profile, command_type) = (queue.has_profiling, offer.command_type);
            let (span, (number, waits)) = ([end - commands, end], self.lead.next_event());
            let about = About {
                queue: queue.reference.clone(),
                context: queue.context,
                main,
                command_type,
                has_profile,
                span,
                number,
                waits,
            };
            self.backlog.has_profiles |= has_profile;
            // SAFETY: the program holds the queue, and has a place for the event.
            unsafe { call.give_event(events::make(about, self.backlog.run.get_or_insert_default().clone())) };
        }
        if call.blocks {
            self.note_skipped_wait();
        }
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
