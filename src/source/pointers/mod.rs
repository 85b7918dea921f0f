//! Which parameters a kernel uses, and which pointers it writes through.

pub(super) mod flow;
pub(super) mod usage;
