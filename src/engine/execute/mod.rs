//! Turns a schedule into launches, and enqueues them.
//!
//! The result, `bound`, is a task table and a list of launches. Each is `stitched`, `solo` or a `driver_call`. `programs`
//! picks their uber-kernels, and `constants`, `scratch` and `staged` are the extra memory that they need. `resident` is the
//! table on the device, and `dirty` tracks which words of it are out of date. A `spare_table` is written over for the next plan.
//! `rounds` counts what the loops of a run have done.

pub(super) mod bound;
mod constants;
mod dirty;
mod driver_call;
pub(super) mod host_reads;
pub(super) mod programs;
pub(super) mod resident;
pub(super) mod rounds;
pub(super) mod scratch;
pub(super) mod solo;
pub(super) mod spare_table;
mod staged;
pub(super) mod stitched;
