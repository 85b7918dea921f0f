//! Programs and their kernels, and the disk cache that saves building them.

pub(super) mod build;
pub(super) mod cache;
pub(super) mod facts;
pub(super) mod kernel;
