//! `libuberkernel.so`: observes a program's OpenCL calls, and turns them into plans.
//! `include/uberkernel.h` is its interface; the Rust items here are for `bindings/python` alone.
//!
//! Each layer uses only those above it in this table. `tests/layers.rs` checks that.
//!
//! | layer | job |
//! |---|---|
//! | `failure` | errors as C gets them |
//! | `driver` | OpenCL for our own use, and the loaders in the process |
//! | `objects` | what OpenCL does not let us ask later: arguments, sources, who holds a buffer |
//! | `commands` | enqueued work as plain data, with buffers named by slot |
//! | `record` | the one recorder, from calls to commands |
//! | `translate` | commands as a batch of the engine's |
//! | `stream` | holds commands back and merges them, for `exec` |
//! | `capture`, `trace` | two more users of the recorder |
//! | `jit` | a fourth, whose steps run on other buffers and scalars in each call |
//! | `intercept`, `api` | the `cl` and the `uk` entry points |

pub mod api;
mod capture;
mod commands;
mod driver;
mod failure;
mod intercept;
pub mod jit;
mod objects;
mod record;
mod stream;
mod trace;
mod translate;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use capture::{Replay, Variables, set_locator, with_plan};
pub use driver::functions;
pub use driver::loaders::own_path;
pub use failure::{Failure, Site, Status, guard, last_site};
pub use objects::memory::number_and_start;
pub use stream::stop as stop_holding;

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
