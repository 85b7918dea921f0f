//! A batch to launches, and running them.
//!
//! The [`Planner`] works in three steps: it schedules the recording, gets the `programs` for that schedule
//! from the store, and binds addresses and scalars. The result, `bound`, is a task table and one list of
//! launches, each `stitched`, `solo` or a `driver_call`, with the `constants` and the `scratch` memory that they need. It keeps the schedules
//! of recent `shapes`, can leave a build to the `background`, and sees to the `loading` of new programs.
//!
//! A [`Plan`] runs its `current` list, and redoes as few steps as it can after a change. `resident` is its table on
//! the device, and `dirty` tracks which words of that are old. `explain` describes it as a `report`, with its `limits`
//! and `advice`, in the `wording` of each cause. `text` prints that.
//!
//! Before each run, `steering` may make another strategy's list the current one. Under `auto`, the `trials` say which.

mod advice;
mod background;
mod bound;
mod cache;
mod constants;
mod current;
mod dirty;
mod driver_call;
mod exit;
mod explain;
mod fold;
mod host_reads;
mod limits;
mod loading;
mod planner;
mod programs;
mod repeats;
mod report;
mod resident;
mod run;
mod scratch;
mod shapes;
mod solo;
mod staged;
mod steering;
mod stitched;
mod text;
mod timing;
mod trials;
mod wording;

pub(crate) use advice::log_overruns;
pub(crate) use bound::MAX_LAUNCHES_AHEAD;
pub(crate) use host_reads::is_zero;
pub(super) use planner::Planner;
pub use report::{Explanation, LaunchReport, Limit, Order, SoloTask, TaskReport, Wait};
pub use run::Plan;
pub(crate) use solo::{Preparer, SoloLaunch};
pub(super) use steering::Builds;
pub use trials::Trial;
