//! What `exec` would merge at best, for `uberkernel trace`. It cuts the same pieces, but holds nothing and times nothing.

use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;

use super::OPEN_USER_EVENTS;
use super::offer::{Offer, Work};
use super::policy::{Cutter, MIN_PIECE};
use crate::record::Call;
use crate::{Key, objects};

const MAX_SIGNATURES: usize = 1 << 16;

#[derive(Default)]
pub struct Forecast {
    is_lazy: bool,
    cutter: Cutter,
    /// That of the last command.
    context: Key,
    /// Those of the piece so far.
    launches: usize,
    /// By the signature of a piece that has not recurred, the launches that it would have saved.
    seen_once: FxHashMap<u64, usize>,
    /// The launches that would be saved, if each piece that recurs became one.
    pub saved: usize,
}

impl Forecast {
    pub fn new(is_lazy: bool) -> Self {
        Self { is_lazy, ..Self::default() }
    }

    /// For a call that the driver has accepted.
    pub fn note_command(&mut self, call: &Call, offer: Option<&Offer>) {
        if offer.is_some_and(|offer| matches!(offer.work, Work::Order)) {
            return;
        }
        let context = call.uses().first().map_or(self.context, |(storage, _)| storage.context);
        let is_plain = |kernel| objects::all().kernels.get(kernel).is_some_and(|it| !it.function.has_hidden_effects());
        let is_elsewhere = std::mem::replace(&mut self.context, context) != context;
        if is_elsewhere {
            self.end_sequence();
        }
        let offer = offer
            .filter(|_| self.is_lazy || !call.blocks)
            .filter(|_| OPEN_USER_EVENTS.load(Ordering::Relaxed) == 0 && call.kernel.is_none_or(is_plain));
        let Some((identity, checked)) = offer.and_then(|it| it.identify().ok().zip(it.check(call, context, None).ok()))
        else {
            self.end_sequence();
            return self.cutter.note_visible(call.blocks);
        };
        if self.cutter.is_full_before(identity.kind) {
            self.end_piece();
        }
        if self.cutter.count(identity.kind) {
            self.cutter.add(identity.kind);
            self.launches += usize::from(call.kernel.is_some());
        }
        if checked.is_visible {
            self.cutter.note_visible(false);
        }
    }

    pub fn note_wait(&mut self) {
        if self.cutter.ends_at_wait(self.is_lazy) {
            self.end_sequence();
        }
    }

    pub fn end_sequence(&mut self) {
        self.end_piece();
        self.cutter.end_sequence();
    }

    fn end_piece(&mut self) {
        let (outline, saved) = (self.cutter.end_piece(), std::mem::take(&mut self.launches).saturating_sub(1));
        if self.seen_once.len() == MAX_SIGNATURES {
            self.seen_once.clear();
        }
        if outline.commands >= MIN_PIECE {
            // The next process has the first one's programs from the cache.
            match self.seen_once.insert(outline.signature, 0) {
                None if !outline.repeats => _ = self.seen_once.insert(outline.signature, saved),
                earlier => self.saved += saved + earlier.unwrap_or(0),
            }
        }
    }
}
