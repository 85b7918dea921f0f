//! What can go wrong, and the words for it.
//!
//! Inside the library a caller's fault is a typed [`Mistake`], and a driver's is a status code. Each is
//! worded once, here, as it becomes the public [`Error`].

mod mistake;
mod public;
mod status;

pub(crate) use mistake::{Given, Mistake, Subject, TaskLabel};
pub(crate) use public::Invariant;
pub use public::{Error, Result};
