//! The `sources` and `tasks` of a manifest, recorded into a batch.

mod action;
mod arguments;
mod fields;
pub mod hiding;
mod mentions;
mod record_check;
mod recorder;
mod rounds;
pub mod size;
mod sources;

pub use recorder::{FlaggedLoop, NamedTasks, Recorder};
pub use sources::Kernels;
