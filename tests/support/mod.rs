//! What the test programs share.

#![allow(dead_code, unused_imports, reason = "each test program uses its own part of this")]

mod engine;
#[cfg(feature = "cli")]
mod job;
mod npy;
mod watchdog;

pub use engine::{embedded, embedded_with, engine, functions_with, kernels, own_buffer, run, waits};
#[cfg(feature = "cli")]
pub use job::{Ended, Job, KERNELS, assert_contains, in_repository, manifest};
pub use npy::{Npy, npy, npy_with_header};
pub use watchdog::{Watchdog, watchdog};
