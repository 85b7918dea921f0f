//! The Python package's shared library: all of `bindings/c`, and these functions, which only the package calls.
//! It passes live pointers, and raises an exception for each `Status` that is not 0.

#![allow(clippy::undocumented_unsafe_blocks, reason = "the note above holds for all")]
#![allow(non_snake_case, reason = "the names follow those of the C library")]

mod capture;
mod jit;
mod job;
mod scalar;
mod stand_ins;

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;

use uberkernel::Error;
use uberkernel::cli::{self, Host};
use uberkernel_c::{functions, own_path};

/// Under `uberkernel exec`, nothing may be held back once a capture or `jit` can enqueue commands.
#[unsafe(no_mangle)]
extern "C" fn ukPyStopHolding() {
    uberkernel_c::stop_holding();
}

/// The `uberkernel` command. The first word is the path of Python. It gives the exit status.
#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyCommand(count: usize, words: *const *const c_char) -> u8 {
    /// What a Rust program gives after a panic.
    const PANICKED: u8 = 101;
    let word = |index| OsStr::from_bytes(unsafe { CStr::from_ptr(*words.add(index)) }.to_bytes()).to_owned();
    let unobserved = || functions().map_err(|failure| Error::NoDevice(failure.to_string()));
    let host = Host {
        functions: Some(unobserved),
        library: own_path(),
        command: vec![word(0), "-m".into(), "uberkernel".into()],
    };
    std::panic::catch_unwind(|| cli::main((1..count).map(word), host)).unwrap_or(PANICKED)
}
