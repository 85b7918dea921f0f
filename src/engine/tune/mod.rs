//! Autotuning: which strategy takes the next run of an `auto` plan.
//!
//! `trials` decides, from times alone. `timing` gathers the times of runs that nobody waits for, and `cache` keeps the
//! winners for later plans and processes.

pub(super) mod cache;
pub(super) mod timing;
pub(super) mod trials;
