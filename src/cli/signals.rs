//! Puts off SIGINT, SIGTERM and SIGHUP while files are being replaced, and then ends by them as usual.
//!
//! `signal-hook` does not serve, since it also calls the handler that it replaces. Drivers built on LLVM install one
//! that ends the process at once.

use std::sync::atomic::{AtomicI32, Ordering};

/// The signal that is being put off, or 0.
static PENDING: AtomicI32 = AtomicI32::new(0);

/// The signals that would end this process.
pub struct Signals(Vec<i32>);

impl Signals {
    /// Call this before a driver is loaded, whose handlers hide that `nohup` or a shell has a signal ignored.
    pub fn not_ignored() -> Self {
        Self(system::ENDING.into_iter().filter(|&signal| !system::is_ignored(signal)).collect())
    }

    /// Runs `work`, which can ask whether a signal has come. If one has, the process ends when `work` returns.
    pub fn put_off_during<T>(&self, work: impl FnOnce(&dyn Fn() -> bool) -> T) -> T {
        self.0.iter().for_each(|&signal| system::set_handler(signal, Some(note)));
        let result = work(&|| PENDING.load(Ordering::SeqCst) != 0);
        self.0.iter().for_each(|&signal| system::set_handler(signal, None));
        match PENDING.load(Ordering::SeqCst) {
            0 => result,
            signal => end_by(signal),
        }
    }
}

/// Ends this process as that signal would.
pub fn end_by(signal: i32) -> ! {
    system::set_handler(signal, None);
    system::end_by(signal)
}

extern "C" fn note(signal: i32) {
    PENDING.store(signal, Ordering::SeqCst);
}

#[cfg(unix)]
mod system {
    pub const ENDING: [i32; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

    pub fn is_ignored(signal: i32) -> bool {
        // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
        }
    }

    /// `None` is the default action.
    pub fn set_handler(signal: i32, handler: Option<extern "C" fn(i32)>) {
        let handler = handler.map_or(libc::SIG_DFL, |handler| handler as libc::sighandler_t);
        // SAFETY: the one handler only stores to an atomic, which is allowed during a signal.
        unsafe { libc::signal(signal, handler) };
    }

    pub fn end_by(signal: i32) -> ! {
        // SAFETY: zeros are a valid set and a valid limit, and the signal has its default action.
        unsafe {
            // A core dump of ours would replace that of a child.
            libc::setrlimit(libc::RLIMIT_CORE, &std::mem::zeroed());
            libc::pthread_sigmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
            libc::raise(signal);
        }
        // The first process of a container survives that, so it gives the status that a shell would show.
        std::process::exit(128 + signal)
    }
}

#[cfg(not(unix))]
mod system {
    pub const ENDING: [i32; 0] = [];

    pub fn is_ignored(_signal: i32) -> bool {
        true
    }

    pub fn set_handler(_signal: i32, _handler: Option<extern "C" fn(i32)>) {}

    pub fn end_by(signal: i32) -> ! {
        std::process::exit(128 + signal)
    }
}
