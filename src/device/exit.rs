//! Holds up the end of the process while another thread of ours is inside a driver.
//!
//! `exit` destroys the static objects of the driver's compiler, which then crashes. A handler of ours must wait first.
//! Handlers run latest first, and a compiler registers its own all through a build. But before any of them, `exit` runs
//! the destructors of its thread's locals, so ours is registered from there.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

static RUNNING: Mutex<usize> = Mutex::new(0);
static HAS_ENDED: Condvar = Condvar::new();
static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// The process that has the work. A forked child has its count, but not its threads.
static OWNER: AtomicU32 = AtomicU32::new(0);

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
}

fn running() -> MutexGuard<'static, usize> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stands for work in the background, such as a build, however that ends.
pub(crate) struct InDriver(());

impl InDriver {
    /// `None` once the process is ending.
    pub fn begin() -> Option<Self> {
        let mut running = running();
        if IS_EXITING.load(Ordering::Relaxed) {
            return None;
        }
        if OWNER.swap(std::process::id(), Ordering::Relaxed) != std::process::id() {
            *running = 0;
            // For a process that is ended by a thread that has no guard.
            atexit(wait_for_threads);
        }
        *running += 1;
        guard_this_thread();
        Some(Self(()))
    }
}

impl Drop for InDriver {
    fn drop(&mut self) {
        *running() -= 1;
        HAS_ENDED.notify_all();
    }
}

extern "C" fn wait_for_threads() {
    if OWNER.load(Ordering::Relaxed) == std::process::id() {
        let running = running();
        IS_EXITING.store(true, Ordering::Relaxed);
        drop(HAS_ENDED.wait_while(running, |running| *running > 0).unwrap_or_else(PoisonError::into_inner));
    }
}

/// The main thread ends most processes, also where only others use an engine.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static GUARD_MAIN_THREAD: extern "C" fn() = guard_this_thread;

extern "C" fn guard_this_thread() {
    struct Guard;

    impl Drop for Guard {
        fn drop(&mut self) {
            if OWNER.load(Ordering::Relaxed) == std::process::id() && *running() > 0 {
                atexit(wait_for_threads);
            }
        }
    }

    thread_local!(static GUARD: Guard = const { Guard });
    // It fails only while the thread is already ending.
    let _ = GUARD.try_with(|_| {});
}
