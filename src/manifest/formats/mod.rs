//! The types and shapes of arrays, and their files: `.npy`, `.png` and raw values.
//!
//! A [`DataFile`] finds its [`Format`] and hands over to that reader. `foreign` knows the formats that have none.

mod array;
mod cause;
pub mod dtype;
mod element_type;
mod file;
mod foreign;
mod format;
pub mod host;
pub mod npy;
pub mod png;
mod python;

pub use array::{Array, ImageLayout, Role, Shape, checked_bytes, fits};
pub use element_type::{ElementType, Record};
pub use file::{DataFile, FileValues};
pub use foreign::Foreign;
pub use format::Format;
pub use host::PIECE_BYTES;
