//! Pictures of plans and times, both drawn on a `canvas`.

mod canvas;
pub mod plan;
pub mod times;
mod waits;
