//! The `buffers` and `images` of a manifest: first their types and sizes, then their memory and first values.

pub mod contents;
pub mod declare;
mod images;
mod inline;
mod random;
mod uploader;
mod values;

pub use contents::Expectation;
pub use declare::Declaration;
