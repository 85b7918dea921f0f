//! Tasks, checked and written down.
//!
//! A [`Task`] is described with [`Arg`]s and pushed to a [`Batch`], whose contents are a [`Recording`]: plain
//! data for the scheduler, and the `cases` and `objects` that it numbers. `push` appends a task, with `binding`
//! to check its arguments and `range` its range. `changes` and `swap` alter a recording that a plan holds.
//! `control` marks conditions and loops. `touches` holds a promised range against the source, whenever its task is made or changed.
//! `builtins` makes the tasks that fill and copy, under `builtin_rules`, and `replay` and `script` have what the harness needs to
//! run a batch elsewhere, and to record it again.

mod arg;
mod batch;
mod builtins;
mod cases;
mod control;
mod edit;
mod objects;
mod push;
mod recording;
mod replay;
mod script;
mod span_index;
mod task;
mod task_id;
mod validate;

pub use arg::{Access, Arg};
pub use batch::Batch;
pub(super) use builtins::Builtins;
pub(super) use cases::CaseKernel;
pub use control::{LoopId, Repeat};
pub(crate) use edit::changes::{ArgumentChange, Stale};
pub(crate) use recording::Recording;
pub use task::Task;
pub use task_id::TaskId;
