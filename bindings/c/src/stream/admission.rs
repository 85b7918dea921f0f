//! Whether a device holds a command back.

use std::sync::Arc;

use uberkernel::Kernel;
use uberkernel::foreign::Moment;
use uberkernel::foreign::exec::Reason;

use super::counters::Counters;
use super::device::Device;
use super::events::{self, About};
use super::held::{Template, follow_involved};
use super::offer::{Identity, Offer, Work};
use super::policy::{Stage, Way};
use crate::record::{Call, Describe};
use crate::{Handle, Key, objects};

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

/// An offer with its call.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub call: &'a Call<'a>,
    pub offer: &'a Offer<'a>,
    pub describe: Describe<'a>,
    pub may_skip_waits: bool,
}

impl Device {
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
    pub unsafe fn offer(&mut self, candidate: Candidate, counters: &mut Counters) -> Result<(), Passed> {
        let identity = candidate.offer.identify();
        let is_order = matches!(candidate.offer.work, Work::Order);
        if let (Ok(identity), false) = (identity, is_order) {
            self.choose_way(identity, counters);
        }
        // SAFETY: the caller's promise.
        let outcome = identity.map_err(Passed::from).and_then(|identity| unsafe {
            match is_order {
                true => self.take_order(candidate),
                false => self.take(candidate, identity),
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

    unsafe fn take(&mut self, candidate: Candidate, Identity { kind, code }: Identity) -> Result<(), Passed> {
        let is_rehearsal = self.tuner.trials.stage == Stage::Rehearsal;
        let is_long = self.cutter.count(kind) || self.settings.holds_all;
        let way = if is_rehearsal { Way::Pass } else { self.way? };
        is_long.then_some(()).ok_or(Reason::Short)?;
        let known = self.templates.find(candidate.call, candidate.offer).filter(|_| !is_rehearsal);
        let (template, unaccepted) = match known {
            Some(template) => (template, None),
            // SAFETY: the caller's promise.
            None => unsafe { self.new_template(candidate, code, is_rehearsal)? },
        };
        let is_visible = template.is_visible();
        if !is_rehearsal {
            // SAFETY: as above.
            unsafe { self.check_order(candidate)? };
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
        unsafe { self.note_held(candidate, is_visible, 1) };
        Ok(())
    }

    /// In a rehearsal it also gives the signature, which the driver need not have accepted.
    unsafe fn new_template(
        &mut self,
        Candidate { call, offer, describe, .. }: Candidate,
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
    unsafe fn take_order(&mut self, candidate: Candidate) -> Result<(), Passed> {
        let checked = candidate.offer.check(candidate.call, self.home[0], None)?;
        if !self.holds_commands() || !self.accepted.contains(&checked.signature) {
            return Err(Passed { reason: Reason::FirstOfItsKind, signature: Some(checked.signature) });
        }
        // SAFETY: the caller's promise.
        unsafe { self.check_order(candidate).map(|()| self.note_held(candidate, false, 0))? };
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
    unsafe fn check_order(&mut self, Candidate { call, offer, may_skip_waits, .. }: Candidate) -> Result<(), Reason> {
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
    unsafe fn note_held(&mut self, Candidate { call, offer, .. }: Candidate, is_visible: bool, commands: usize) {
        let (main, end) = (self.session().queue() as Key, self.backlog.len());
        self.queues.involve(call.queue);
        let Some(queue) = self.queues.get(call.queue) else { return };
        if is_visible {
            queue.note_visible();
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
}
