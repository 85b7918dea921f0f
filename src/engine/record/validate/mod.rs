//! Checks each task against its kernel and the device, when it is made and whenever it is changed.

pub(super) mod binding;
pub(super) mod builtin_rules;
pub(super) mod range;
mod touches;
