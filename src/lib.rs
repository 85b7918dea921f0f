//! Runs thousands of short tasks of unmodified OpenCL kernels in one enqueue.
//!
//! **A batch gives the results of enqueuing its tasks one by one on an in-order queue, and gives them sooner.**
//! Results are bit-exact, except where OpenCL itself leaves a choice: multiply-add contraction,
//! relaxed maths and the order of atomics.
//!
//! A [`Source`] holds [`Kernel`]s. A [`Task`] is a kernel, a range and arguments, and a [`Batch`] is a
//! list of tasks. Its [`Plan`] is a list of launches, each either *stitched* (an uber-kernel that
//! runs many tasks) or *solo*, with a stated reason. Start at [`Engine`], which has an example.
//!
//! # Threads
//!
//! Every type here is `Send` and `Sync`. An engine may be used from many threads at once, and runs
//! their commands in the order in which they reach it. Running or changing a plan takes `&mut`.

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod device;
mod engine;
mod error;
#[doc(hidden)]
pub mod foreign;
pub mod harness;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
#[cfg(feature = "manifest")]
pub mod manifest;
mod schedule;
mod source;
mod stitch;
mod suggest;
mod work;

pub use half::f16;
pub use ocl;

pub use device::{
    Addressing, ChannelType, Channels, DeviceInfo, DeviceKind, Filter, Functions, ImageFormat, Sampler, devices,
};
pub use engine::{
    Access, AnyBuffer, Arg, Batch, Buffer, CompiledReport, Element, Engine, EngineBuilder, Explanation, Image, Kernel,
    KernelCheck, LaunchReport, Limit, LoopId, Module, Order, Packed, Parameter, ParameterKind, PendingRead, Pinned,
    Plan, Region, Repeat, SoloTask, Source, Task, TaskId, TaskReport, Trial, Wait,
};
pub use error::{Error, Result};
pub use schedule::Strategy;
pub use source::{ImageKind, ScalarType};
pub use work::Dims;
