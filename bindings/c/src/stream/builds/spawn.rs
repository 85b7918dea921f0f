//! Starts a process that is no child of this one, since the program would see a child in `wait` and by its `SIGCHLD`.

use std::ffi::{c_int, c_void};
use std::io;
use std::process::Command;

const STACK_BYTES: usize = 1 << 20;

/// A go-between starts it and ends. That one sends no signal, so only a wait that asks for such children finds it.
pub fn unnoticed(command: &mut Command) -> io::Result<()> {
    extern "C" fn go_between(command: *mut c_void) -> c_int {
        // SAFETY: the thread that owns it sleeps until this has ended.
        unsafe { &mut *command.cast::<Command>() }.spawn().is_err().into()
    }
    let mut stack = vec![0u128; STACK_BYTES / size_of::<u128>()];
    // SAFETY: the go-between takes the place of this thread, on a stack of its own, and no handler of the program's runs in it.
    unsafe {
        let [mut all, mut mask]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut mask);
        let (top, flags) = (stack.as_mut_ptr_range().end.cast(), libc::CLONE_VM | libc::CLONE_VFORK);
        let child = libc::clone(go_between, top, flags, std::ptr::from_mut(command).cast());
        let has_started = child > 0 && libc::waitpid(child, std::ptr::null_mut(), libc::__WCLONE) == child;
        let outcome = if has_started { Ok(()) } else { Err(io::Error::last_os_error()) };
        libc::pthread_sigmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut());
        outcome
    }
}
