//! The `outputs` of a manifest: which they are, their values on the host, and how their files replace earlier ones.

mod fetched;
mod originals;
pub mod preview;
mod replace;
pub mod save;
pub mod selection;
mod staging;
mod switch;

pub use fetched::{Fetched, Output, Outputs};
pub use originals::Originals;
pub use replace::Replacement;
pub use selection::Selected;
