//! The ready kernels of `kernels/`, compiled into the library.

/// By name.
pub(super) const READY: &[(&str, &str)] = &[];
