//! Finds the arguments that overlap some bytes, without a look at all the others.

use std::collections::BTreeSet;

use crate::work::{Id, Resource, Span, Task, Work};

/// A task, and the position of one of its parameters.
pub(super) type Slot = (Id<Task>, usize);

/// Spans by resource, then by the logarithm of their length, then by start. Within one class of
/// length, those that reach a given byte all start a short way before it.
#[derive(Clone)]
pub(super) struct SpanIndex(BTreeSet<(Id<Resource>, u32, u64, Slot)>);

fn entry(span: Span, slot: Slot) -> Option<(Id<Resource>, u32, u64, Slot)> {
    Some((span.resource, span.bytes.checked_ilog2()?, span.start, slot))
}

impl SpanIndex {
    pub fn new(work: &Work) -> Self {
        let entries = work.tasks().entries().flat_map(|(id, task)| {
            let arguments = work.arguments_of(task).iter().enumerate();
            arguments.filter_map(move |(position, argument)| entry(argument.span()?, (id, position)))
        });
        Self(entries.collect())
    }

    pub fn update(&mut self, slot: Slot, old: Option<Span>, new: Option<Span>) {
        if let Some(old) = old.and_then(|span| entry(span, slot)) {
            self.0.remove(&old);
        }
        self.0.extend(new.and_then(|span| entry(span, slot)));
    }

    /// Every argument that overlaps the span, and some that end just before it.
    pub fn near(&self, span: Span) -> Vec<Slot> {
        let from = |class, start| (span.resource, class, start, (Id::new(0), 0));
        let mut slots = Vec::new();
        let mut least_class = 0;
        while let Some(&(_, class, ..)) = self.0.range(from(least_class, 0)..from(u32::MAX, 0)).next() {
            let starts = from(class, span.start.saturating_sub(2 << class))..from(class, span.end());
            slots.extend(self.0.range(starts).map(|&(.., slot)| slot));
            least_class = class + 1;
        }
        slots
    }
}
