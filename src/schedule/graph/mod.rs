//! The dependency graph of a batch, and its levels.

pub(super) mod dependencies;
mod history;
pub(super) mod levels;
pub(super) mod partition;
pub(super) mod sets;
