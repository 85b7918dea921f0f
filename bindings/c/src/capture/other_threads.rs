//! Work on other queues that a capture does not record: that of other threads, and of other captures.
//!
//! No call says whether a thread works for the step or goes about its own business. To replay its commands could spoil
//! its results, and to leave them out could spoil the step's. So a capture fails unless the thread is seen to be
//! independent.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use uberkernel::foreign::Usage;

use crate::objects::memory::Storage;
use crate::objects::threads::Thread;
use crate::record::{Call, refusals};
use crate::{Failure, Key, Site};

/// How long a thread has to show that it works on after the captured code has ended.
const PATIENCE: Duration = Duration::from_millis(500);

/// One command, or one run of a plan.
pub struct Activity {
    pub call: CallAt,
    /// With whether it may write there.
    pub uses: Vec<(Arc<Storage>, bool)>,
    pub has_unknown_uses: bool,
    pub reads_for_host: bool,
    pub event: Option<Key>,
}

#[derive(Clone, Copy)]
pub struct CallAt(pub &'static str, pub Site);

impl CallAt {
    fn failure(self, cause: &str) -> Failure {
        Failure::not_replayable(self.0, cause).at(self.1)
    }
}

impl Activity {
    /// For a call that the driver has accepted.
    pub fn of_call(call: &Call, site: Site) -> Self {
        Self {
            call: CallAt(call.name, site),
            uses: call.uses().into_iter().map(|(storage, how)| (storage, how.usage() != Usage::Reads)).collect(),
            has_unknown_uses: call.has_unknown_uses(),
            reads_for_host: call.reads_for_host(),
            // SAFETY: the driver has accepted the call.
            event: unsafe { call.event() },
        }
    }
}

#[derive(Default)]
pub struct OtherThreads {
    /// By the number of a thread.
    threads: BTreeMap<u64, Work>,
    /// The events of their commands.
    pub events: FxHashSet<Key>,
}

struct Work {
    thread: Arc<Thread>,
    /// By the number of a storage.
    uses: BTreeMap<u64, Touched>,
    on_unknown_memory: Option<CallAt>,
}

struct Touched {
    storage: Arc<Storage>,
    is_written: bool,
    is_read_for_host: bool,
    call: CallAt,
}

impl Touched {
    /// Whether the program could tell that a replay leaves it out.
    fn has_result(&self) -> bool {
        self.is_read_for_host || (self.is_written && self.storage.is_held())
    }
}

impl OtherThreads {
    pub fn note(&mut self, thread: &Arc<Thread>, activity: Activity) {
        let Activity { call, uses, has_unknown_uses, reads_for_host, event } = activity;
        self.events.extend(event);
        let new = || Work { thread: thread.clone(), uses: BTreeMap::new(), on_unknown_memory: None };
        let work = self.threads.entry(thread.number).or_insert_with(new);
        work.on_unknown_memory = work.on_unknown_memory.or(has_unknown_uses.then_some(call));
        for (storage, is_written) in uses {
            let new = Touched { storage, is_written, is_read_for_host: false, call };
            let touched = work.uses.entry(new.storage.number).or_insert(new);
            if (is_written || reads_for_host) && !touched.is_written {
                touched.call = call;
            }
            touched.is_written |= is_written;
            touched.is_read_for_host |= reads_for_host;
        }
    }

    /// Call it as the capture ends. `step_writes` says whether the step writes a storage, or `None` if it does not use
    /// it. Returns a warning if work is left out.
    pub fn check(&self, first_new: u64, step_writes: impl Fn(u64) -> Option<bool>) -> Result<Option<String>, Failure> {
        let count = |work: &Work| work.thread.commands.load(Ordering::Relaxed);
        let (at_end, deadline): (Vec<u64>, _) = (self.threads.values().map(count).collect(), Instant::now() + PATIENCE);
        for (&number, touched) in self.threads.values().flat_map(|work| &work.uses) {
            if step_writes(number).is_some_and(|step_writes| step_writes || touched.is_written) {
                return Err(touched.call.failure(refusals::SHARED_WITH_OTHER_QUEUE));
            }
        }
        let mut left_out = None;
        for (work, at_end) in self.threads.values().zip(at_end) {
            let has_own_plans = || work.thread.has_begun_a_capture.load(Ordering::Relaxed);
            let mut results = work.uses.values().filter(|touched| touched.has_result());
            let first = results.clone().next().map(|touched| touched.call).or(work.on_unknown_memory);
            let is_its_own = |storage: &Storage| storage.maker == work.thread.number && storage.number < first_new;
            let doubtful = results.find(|touched| !is_its_own(&touched.storage)).map(|touched| touched.call);
            if let Some(call) = doubtful.or(work.on_unknown_memory) {
                while count(work) == at_end && !has_own_plans() {
                    if Instant::now() > deadline {
                        return Err(call.failure(refusals::OTHER_THREAD));
                    }
                    std::thread::sleep(Duration::from_millis(1));
                }
            }
            left_out = left_out.or(first.filter(|_| !has_own_plans()));
        }
        Ok(left_out.map(|CallAt(call, _)| {
            format!(
                "another thread called {call} on another queue during the capture. \
                 It works on its own buffers or at its own pace, so the plan leaves its commands out"
            )
        }))
    }
}
