//! Logs the start and the end of a build, which is what a caller waits longest for.

use std::fmt::Display;
use std::time::Instant;

/// Programs show progress by this name, so it must stay.
const TARGET: &str = "uberkernel::build";

pub(super) fn building<T, E>(what: impl Display, build: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    let started = Instant::now();
    log::info!(target: TARGET, "building {what}");
    build().inspect(|_| log::info!(target: TARGET, "built {what} in {:.1?}", started.elapsed()))
}
