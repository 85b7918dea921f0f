//! Data files: `.npy`, `.png` and raw values. Each can say what it holds without being read whole.
//!
//! A [`DataFile`] finds its [`Format`] and hands over to that reader. `foreign` knows the formats that have none.

mod cause;
pub mod dtype;
mod file;
mod foreign;
mod format;
pub mod npy;
pub mod png;
mod python;

pub use dtype::Record;
pub use file::{DataFile, FileValues};
pub use foreign::Foreign;
pub use format::Format;
