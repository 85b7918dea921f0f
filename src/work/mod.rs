//! A batch as plain data. It needs no device.
//!
//! A [`Work`] is a list of [`Task`]s. Each is an [`Operation`], names a [`Case`], and has an [`NdRange`] and [`Argument`]s.
//! A pointer argument is a [`Span`] of a [`Resource`], which lies in a [`Root`]. They refer to each other
//! by [`Id`], and a list that has something for each is a [`By`]. The [`Profile`] describes the device, and a
//! [`FusedKernel`] the code of a chain that leaves temporaries unstored. Its [`Control`] marks the conditions and loops,
//! which an `outline` gives as a tree. A [`CompiledLoop`] is the code of a kernel for one sequence of tasks.

mod argument;
mod case;
mod compiled_loop;
mod control;
mod fused_kernel;
mod ids;
mod invocation;
mod operation;
mod outline;
mod profile;
mod range;
mod tasks;

pub(crate) use argument::{Argument, Forbidden, Image, Pixel, Resource, Root, Span, Touch, Value};
pub(crate) use case::{Case, are_related, carve};
pub(crate) use compiled_loop::{CompiledLoop, FlagTest, Statement, Step, Wait};
pub(crate) use control::{Control, Flag, Loop, MAX_DEPTH, Mark, MarkKind};
pub(crate) use fused_kernel::{Edit, FusedKernel, FusedKernelStep, Held};
pub(crate) use ids::{By, Id};
pub(crate) use invocation::{Breach, Given};
pub use operation::ImageTransfer;
pub(crate) use operation::{Elements, Operation};
pub(crate) use outline::{Block, Item, Leaf};
pub(crate) use profile::{Atomics, Costs, Delay, Profile, RegisterReport};
pub use range::Dims;
pub(crate) use range::NdRange;
pub(crate) use tasks::{Checkpoint, Hazard, Shape, Task, Work};
