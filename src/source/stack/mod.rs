//! How much stack a kernel needs for each work-item.

pub(super) mod estimate;
pub(super) mod frame;
