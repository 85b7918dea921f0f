//! Finds commands that the driver accepted and then failed, which `clFinish` need not report.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::device::api::handle::Event;
use crate::error::{Error, Result};

/// With fewer commands than this in flight, none is looked at before a wait.
const UNCHECKED: usize = 32;

/// The commands of one queue that have not been seen to end. The default keeps none, and finds no failure.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger(Option<Arc<Mutex<Entries>>>);

#[derive(Debug, Default)]
struct Entries {
    /// Oldest first, each with the call that enqueued it.
    pending: VecDeque<(&'static str, Event)>,
    /// It is never forgotten, since whatever that command should have written stays old.
    failure: Option<(&'static str, i32)>,
}

impl Entries {
    fn drop_ended(&mut self) {
        while let Some((call, event)) = self.pending.front()
            && let Some(status) = event.final_status()
        {
            self.failure = self.failure.or((status < 0).then_some((*call, status)));
            self.pending.pop_front();
        }
    }
}

impl Ledger {
    pub(super) fn kept() -> Self {
        Self(Some(Arc::default()))
    }

    #[inline]
    pub(super) fn is_kept(&self) -> bool {
        self.0.is_some()
    }

    fn entries(&self) -> Option<MutexGuard<'_, Entries>> {
        self.0.as_ref().map(|entries| entries.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(super) fn note(&self, call: &'static str, event: Event) {
        if let Some(mut entries) = self.entries() {
            if entries.pending.len() >= UNCHECKED {
                entries.drop_ended();
            }
            entries.pending.push_back((call, event));
        }
    }

    /// The first failure among the commands that have ended, or else the outcome of the wait for them.
    pub fn after_wait(&self, waited: Result<()>) -> Result<()> {
        let Some(mut entries) = self.entries() else { return waited };
        entries.drop_ended();
        entries.failure.map_or(waited, |(call, status)| Err(Error::Device { call, status }))
    }
}
