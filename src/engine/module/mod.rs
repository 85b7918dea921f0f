//! Sources, and the kernels in them.
//!
//! `register` reads a [`Source`], has the driver and the front end check it, and keeps what they found as
//! a `Text`. A [`Module`] is that text in one engine, and a [`Kernel`] is one of its kernels. `callable`
//! is the user's own text made ready to launch, and `limits` is what the driver has shown that it rejects.
//! `sharing` says which sources can be in one uber-kernel.

mod callable;
mod compile_error;
mod kernel;
mod limits;
mod opaque;
mod parameter;
mod ready;
mod register;
mod sharing;
mod source;
mod text;

pub(super) use callable::Callable;
pub(super) use kernel::limit_groups;
pub use kernel::{Kernel, Module};
pub(super) use limits::Obstacle;
pub(crate) use opaque::{driver_command, kernel_of_program};
pub use parameter::{Parameter, ParameterKind};
pub(crate) use register::preprocess_for;
pub(super) use register::register;
pub(super) use sharing::common_options;
pub use source::Source;
pub(crate) use source::read as read_source_file;
