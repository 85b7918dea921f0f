//! Recorded commands as a batch, and the plan that replays it.

mod bindings;
mod copies;
mod launches;
mod plan;
mod session;
mod translation;

pub use bindings::Bindings;
pub use plan::Replay;
pub use session::Session;
pub use translation::Translation;
