//! The files that a manifest reads and writes, and the contents of its buffers.

#[cfg(unix)]
mod each;
mod encoding;
mod files;
mod large;
mod random;
mod raw;
mod records;
