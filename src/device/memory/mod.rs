//! Memory objects: buffers, images and samplers, and host memory for transfers.

pub(super) mod buffer;
pub(super) mod format;
pub(super) mod host;
pub(super) mod image;
pub(super) mod image_transfer;
pub(super) mod sampler;
