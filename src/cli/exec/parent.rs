//! Runs a program as a child, and passes on the signals that were meant for it.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};

use crate::Result;
use crate::cli::program::cannot_run;

const PASSED_ON: [i32; 8] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGTERM,
    libc::SIGWINCH,
];

/// Those signals stay blocked afterwards, so that a late one cannot cost the report.
pub fn run(mut command: Command) -> Result<ExitStatus> {
    // SAFETY: zeros are valid sets, and the calls only fill them in and change this thread's mask and one action.
    let (awaited, mask, on_child) = unsafe {
        let [mut awaited, mut mask]: [libc::sigset_t; 2] = std::mem::zeroed();
        PASSED_ON.into_iter().chain([libc::SIGCHLD]).for_each(|signal| _ = libc::sigaddset(&mut awaited, signal));
        libc::pthread_sigmask(libc::SIG_BLOCK, &awaited, &mut mask);
        // If it is ignored, a child leaves no status.
        (awaited, mask, libc::signal(libc::SIGCHLD, libc::SIG_DFL))
    };
    // SAFETY: these calls are allowed between `fork` and `exec`.
    unsafe {
        command.pre_exec(move || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::signal(libc::SIGCHLD, on_child);
            libc::pthread_sigmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut());
            Ok(())
        })
    };
    let spawned = command.spawn();
    let failed = |cause| cannot_run(&command, cause);
    let mut child = spawned.map_err(failed)?;
    loop {
        if let Some(status) = child.try_wait().map_err(failed)? {
            return Ok(status);
        }
        // SAFETY: zeros are a valid `siginfo_t`, and the child's id stays its own until it is waited for.
        unsafe {
            let mut about: libc::siginfo_t = std::mem::zeroed();
            let signal = libc::sigwaitinfo(&awaited, &mut about);
            // What the terminal sends has reached the child too.
            if PASSED_ON.contains(&signal) && about.si_code != libc::SI_KERNEL {
                libc::kill(child.id() as libc::pid_t, signal);
            }
        }
    }
}
