//! Many buffers written or read in one packed copy.
//!
//! `packing` says where each piece lies in one block of host memory, and `copies` moves that block to or from
//! the device. A read ends as [`Packed`] values, and a [`Pinned`] transfer keeps its block to be used again.

mod copies;
mod packed;
mod packing;
mod pinned;

pub(super) use copies::Transfers;
pub use packed::{Packed, PendingRead};
pub(super) use packing::Direction;
pub use pinned::Pinned;
