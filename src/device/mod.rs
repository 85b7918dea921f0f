//! The only code that calls OpenCL, through one table of [`Functions`].
//!
//! `handle` owns the driver's objects, and a function that takes a raw one is `unsafe`. `discovery` finds a
//! device, `vendors` fills in its profile, and `context` opens it as a [`Device`], which makes buffers,
//! images, programs and [`Queue`]s, whose failed commands a `ledger` finds and whose times a `stopwatch` takes.
//! `interop` passes objects to and from `ocl`, and `baseline` has what only the benchmark needs.
//!
//! The wrappers of `ocl` are not used, because they sleep when there is no platform, panic on unlisted
//! status codes and on a failed release, and lose some build logs.

mod api;
pub(crate) mod baseline;
mod context;
mod description;
mod discovery;
mod exit;
mod interop;
mod memory;
mod programs;
mod queues;
mod vendors;

pub use api::functions::Functions;
pub(crate) use api::functions::Raw;
pub(crate) use api::handle::{Event, Mem, Program, SamplerObject};
pub(crate) use context::Device;
pub use description::{DeviceInfo, DeviceKind};
pub use discovery::devices;
pub(crate) use exit::InDriver;
pub(crate) use interop::{ImportedBuffer, ImportedImage, import_buffer, import_image, import_sampler};
pub(crate) use memory::buffer::RootBuffer;
pub use memory::format::{ChannelType, Channels, ImageFormat};
pub(crate) use memory::host::{HostBlock, host_zeros};
pub(crate) use memory::image::ImageShape;
pub use memory::image_transfer::Pixels;
pub use memory::sampler::{Addressing, Filter, Sampler};
pub(crate) use programs::build::{Build, BuildError, Built};
pub(crate) use programs::cache::Cache;
pub(crate) use programs::facts::KernelFacts;
pub(crate) use programs::kernel::{KernelObject, Setter};
pub(crate) use queues::extra::ExtraQueues;
pub(crate) use queues::ledger::Ledger;
pub(crate) use queues::queue::{Geometry, Queue};
pub(crate) use queues::stopwatch::{Moment, Stopwatch};
