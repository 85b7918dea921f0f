//! Buffers and images, the engine's own and the caller's.
//!
//! The engine's buffers share a few large *arenas*, so that thousands of them take one kernel argument.
//! `free_list` finds room in them, `arenas` makes and zeroes them, and the [`Heap`] hands out [`Allocation`]s.
//! A [`View`] is some bytes of any [`Memory`], whoever made it, and is all that the rest of the engine
//! sees of the public [`Buffer`], [`Image`] and [`Region`]. `staging` lends host memory to transfers.

mod arenas;
mod buffer;
mod compound;
mod element;
mod free_list;
mod heap;
mod image;
mod region;
mod staging;
mod view;

pub use buffer::{AnyBuffer, Buffer};
pub(crate) use compound::Compound;
#[cfg(feature = "manifest")]
pub(crate) use compound::RecordField;
pub use element::Element;
pub(super) use element::ocl_type;
pub(super) use heap::{Allocation, Contents, Heap};
pub use image::Image;
pub use region::Region;
pub(super) use region::export;
pub(super) use staging::Lease;
pub(crate) use view::{ImageObject, Memory, View};
