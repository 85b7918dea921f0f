//! The one recorder, which turns the program's calls into commands for all that use them.

mod call;
pub mod host;
mod recording;
pub mod refusals;
pub mod staging;

pub use call::{Call, Use};
pub use recording::{Describe, Recorder, Recording};

/// Why a command cannot be replayed, and what to do about it.
pub type Refusal = &'static str;
