//! Says why a plan is as it is.
//!
//! The `explainer` describes a plan as a `report`, with its `limits` and `advice`. `wording` puts each cause into words, and
//! `text` prints the report.

pub(super) mod advice;
pub(super) mod explainer;
mod fold;
pub(super) mod limits;
mod repeats;
pub(super) mod report;
mod text;
pub(super) mod wording;
