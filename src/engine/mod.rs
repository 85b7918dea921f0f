//! The public API: sources become kernels, tasks a batch, and a batch a plan that runs.
//!
//! Each part uses only those before it in this list, and `facade` is the [`Engine`] in front of all.
//!
//! | part | job |
//! |---|---|
//! | `session` | the device and its one queue |
//! | `memory` | buffers and images, and the arenas that hold them |
//! | `module` | sources to kernels |
//! | `record` | tasks to a batch, with every check of their arguments |
//! | `compile` | the store of uber-kernels |
//! | `execute` | a schedule to launches, and enqueuing them |
//! | `tune` | which strategy to try next, and the cache of the winners |
//! | `explain` | why a plan is as it is |
//! | `plan` | making, running and changing plans |
//! | `transfer` | many buffers in one copy |

mod announce;
mod builder;
mod compile;
mod execute;
mod explain;
mod facade;
mod memory;
mod module;
mod plan;
mod record;
mod session;
mod transfer;
mod tune;

pub use builder::EngineBuilder;
pub use compile::KernelCheck;
pub(crate) use execute::bound::MAX_LAUNCHES_AHEAD;
pub(crate) use execute::host_reads::is_zero;
pub(crate) use execute::solo::{Preparer, SoloLaunch};
pub(crate) use explain::advice::log_overruns;
pub use explain::report::{CompiledReport, Explanation, LaunchReport, Limit, Order, SoloTask, TaskReport, Wait};
pub use facade::Engine;
#[cfg(feature = "manifest")]
pub(crate) use memory::RecordField;
pub use memory::{AnyBuffer, Buffer, Element, Image, Region};
pub(crate) use memory::{Compound, ImageObject, Memory, View};
pub use module::{Kernel, Module, Parameter, ParameterKind, Source};
pub(crate) use module::{driver_command, kernel_of_program, preprocess_for, read_source_file};
pub use plan::Plan;
pub(crate) use record::Recording;
pub use record::{Access, Arg, Batch, LoopId, Repeat, Task, TaskId};
pub use transfer::{Packed, PendingRead, Pinned};
pub use tune::trials::Trial;
