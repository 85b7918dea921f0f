//! The types of OpenCL C, their layouts, and the constant expressions that size them.

pub(super) mod constant;
pub(super) mod scalar;
pub(super) mod structs;
pub(super) mod types;
