//! The program's threads. A capture must tell the threads that work for its step from those that do not.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub struct Thread {
    /// Unlike the system's id, it is never used again.
    pub number: u64,
    /// How many commands it has enqueued while calls were being observed.
    pub commands: AtomicU64,
    pub has_begun_a_capture: AtomicBool,
}

impl Thread {
    fn new() -> Arc<Self> {
        static THREADS_SEEN: AtomicU64 = AtomicU64::new(0);
        let number = THREADS_SEEN.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { number, commands: AtomicU64::new(0), has_begun_a_capture: AtomicBool::new(false) })
    }

    /// A thread that is ending may have lost its entry, and then counts as a new one.
    pub fn current() -> Arc<Self> {
        thread_local! {
            static CURRENT: Arc<Thread> = Thread::new();
        }
        CURRENT.try_with(Arc::clone).unwrap_or_else(|_| Self::new())
    }
}
