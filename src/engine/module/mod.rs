//! Sources, and the kernels in them.
//!
//! `register` reads a [`Source`], has the driver and the front end check it, and keeps what they found as
//! a `Text`. A [`Module`] is that text in one engine, and a [`Kernel`] is one of its kernels. `callable`
//! is the user's own text made ready to launch, and `tuning` is what the driver's rejections have taught.

mod callable;
mod compile_error;
mod kernel;
mod opaque;
mod parameter;
mod ready;
mod register;
mod source;
mod text;
mod tuning;

pub(super) use callable::Callable;
pub(super) use kernel::limit_groups;
pub use kernel::{Kernel, Module};
pub(crate) use opaque::{kernel_of_program, transfer_kernel};
pub use parameter::{Parameter, ParameterKind};
pub(crate) use register::preprocess_for;
pub(super) use register::register;
pub use source::Source;
pub(crate) use source::read as read_source_file;
pub(super) use tuning::Obstacle;
