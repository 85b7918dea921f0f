//! The uber-kernels that an engine has built.
//!
//! A plan asks the [`Store`] with a [`Request`]. The store finds an [`Uber`] that serves, or has `build` make
//! one, with no lock held. If the driver rejects that, `set_apart` finds the kernels at fault, and the plan starts
//! again without them. `check` builds uber-kernels only to see whether they do.

mod build;
mod check;
mod set_apart;
mod store;
mod uber;

pub use check::KernelCheck;
pub(super) use check::check;
pub(super) use store::{Answer, Store};
pub(super) use uber::{Request, Uber};
