//! `libuberkernel.so`: observes a program's OpenCL calls, and turns those of a capture into a plan.
//! `include/uberkernel.h` is its interface; the Rust items here are for `bindings/python` alone.
//!
//! | part | job |
//! |---|---|
//! | `doors` | how calls reach us, and go on to the driver at once |
//! | `objects` | what OpenCL does not let us ask later: arguments, sources, who holds a buffer |
//! | `recording` | enqueued calls as commands, for a capture or a trace |
//! | `replay` | commands as a batch, and its plan |
//! | `api` | the `uk` functions |

pub mod api;
mod doors;
mod failure;
mod objects;
mod recording;
mod replay;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use doors::driver::functions;
pub use doors::own_path;
pub use failure::{Failure, Status, guard};

/// Any OpenCL object.
pub type Handle = *mut std::ffi::c_void;

/// An object's handle as a number, which threads can share.
type Key = usize;

/// A panic under a lock is noted by [`failure::observe`] or reported by [`guard`], and must not spread to the program.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A list as C passes it.
///
/// # Safety
/// `first` is null, or points to `count` values that outlive the result.
unsafe fn list<'a, T>(first: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        // SAFETY: the caller's promise.
        Ok(count) if !first.is_null() => unsafe { std::slice::from_raw_parts(first, count) },
        _ => &[],
    }
}
