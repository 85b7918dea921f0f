//! Enqueues a backlog on the main queue, in order with the program's other queues.

use std::sync::Arc;

use uberkernel::foreign;
use uberkernel::foreign::exec::{Counter, Reason, Settings};

use super::Backlog;
use super::one_by_one::OneByOne;
use super::plans::{Kept, Plans};
use super::verify::Verifier;
use crate::Failure;
use crate::driver::{self, Held, function};
use crate::stream::builds::Builds;
use crate::stream::counters::Counters;
use crate::stream::events::Sent;
use crate::stream::policy::{Outline, Way};
use crate::stream::queues::Queues;
use crate::translate::Session;

pub struct Sender {
    settings: &'static Settings,
    plans: Plans,
    one_by_one: OneByOne,
    verifier: Verifier,
}

impl Sender {
    pub fn new(settings: &'static Settings) -> Self {
        Self { settings, plans: Plans::default(), one_by_one: OneByOne::default(), verifier: Verifier::default() }
    }

    /// OpenCL builds no program that has kernel objects.
    pub fn release_kernels(&mut self) {
        self.one_by_one = OneByOne::default();
    }

    /// For a storage that the program has let go of.
    pub fn forget(&mut self, storage: u64) {
        self.plans.forget(storage);
    }

    /// It orders the builds that the backlog lacks.
    pub fn plan(&mut self, backlog: &Backlog, (way, outline): (Way, Outline), builds: &mut Builds) -> Option<Kept> {
        if let Some(kept) = self.plans.take(way, backlog) {
            return Some(kept);
        }
        let (piece, session) = (backlog.piece(), &builds.loaded.session);
        let (batch, tasks) = backlog.batch(&piece, session).ok()?;
        let mut strategies = builds.loaded.strategies(way, &batch);
        if self.settings.holds_all {
            let is_right =
                !self.settings.verifies || self.verifier.check(self.settings, session, (&piece, &batch), outline);
            is_right.then(|| foreign::build_ahead(&session.engine, &batch, *strategies.last()?).ok())??;
        }
        let (mut plan, mut misses) = (None, 0);
        while let Some(strategy) = strategies.pop().filter(|_| plan.is_none()) {
            plan = foreign::plan_if_built(&session.engine, &batch, strategy).ok()?;
            misses += usize::from(plan.is_none());
        }
        if plan.is_none() {
            builds.note_miss(outline, || piece.recording, &[way], true);
        } else if misses > 0 {
            builds.note_new_loop(outline, piece.recording);
        }
        plan.map(|plan| Kept::new(plan, tasks, backlog))
    }

    /// It gives `None` unless it `needs_end`.
    pub fn send(
        &mut self,
        backlog: &Backlog,
        plan: Result<(Way, Kept), Reason>,
        session: &Session,
        needs_end: bool,
        counters: &mut Counters,
    ) -> Result<Option<Sent>, Failure> {
        // SAFETY: the session holds its queue.
        let marker = || unsafe { Held::marker(session.queue(), &[]) };
        let start = backlog.has_profiles.then(marker).transpose()?;
        match plan {
            Ok((way, mut kept)) => {
                let solo = foreign::solo_launches(&kept.plan).min(backlog.launches);
                counters.note_unmerged(Reason::Solo, solo);
                counters.add(Counter::Sent, kept.plan.launches().min(backlog.launches).saturating_sub(solo));
                // SAFETY: they are the program's own commands.
                unsafe { foreign::enqueue(&session.engine, &mut kept.plan, &[], false)? };
                self.plans.keep(way, kept);
            }
            Err(reason) => {
                counters.note_unmerged(reason, backlog.launches);
                self.one_by_one.send(session, backlog, &backlog.piece().recording)?;
            }
        }
        if needs_end {
            return Ok(Some(Sent { start, end: Arc::new(marker()?), commands: backlog.len() }));
        }
        // SAFETY: as above.
        driver::check("clFlush", unsafe { function!(clFlush)?(session.queue()) }).map(|()| None)
    }
}

/// Makes the main queue wait for what is in the queues that are involved.
pub fn follow_involved(queues: &mut Queues, session: &Session) -> Result<(), Failure> {
    let ends = queues.ends_of_involved()?;
    if !ends.is_empty() {
        // SAFETY: we hold the events.
        unsafe { foreign::wait_for(&session.engine, &Vec::from_iter(ends.iter().map(Held::handle)))? };
    }
    Ok(())
}
