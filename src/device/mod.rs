//! The only code that calls OpenCL, through one table of [`Functions`].
//!
//! `handle` owns the driver's objects, and a function that takes a raw one is `unsafe`. `discovery` finds a
//! device, `vendors` fills in its profile, and `context` opens it as a [`Device`], which makes buffers,
//! images, programs and [`Queue`]s, whose failed commands a `ledger` finds and whose times a `stopwatch` takes.
//! `interop` passes objects to and from `ocl`, and `baseline` has what only the benchmark needs.
//!
//! The wrappers of `ocl` are not used, because they sleep when there is no platform, panic on unlisted
//! status codes and on a failed release, and lose some build logs.

pub(crate) mod baseline;
mod cache;
mod context;
mod description;
mod discovery;
mod facts;
mod format;
mod functions;
mod handle;
mod host;
mod image;
mod image_transfer;
mod info;
mod interop;
mod kernel;
mod lanes;
mod ledger;
mod memory;
mod program;
mod queue;
mod sampler;
mod status;
mod stopwatch;
mod vendors;

pub(crate) use cache::Cache;
pub(crate) use context::Device;
pub use description::{DeviceInfo, DeviceKind};
pub use discovery::devices;
pub(crate) use facts::KernelFacts;
pub use format::{ChannelType, Channels, ImageFormat};
pub use functions::Functions;
pub(crate) use functions::Raw;
pub(crate) use handle::{Event, Mem, Program, SamplerObject};
pub(crate) use host::{HostBlock, host_zeros};
pub(crate) use image::ImageShape;
pub use image_transfer::Pixels;
pub(crate) use interop::{ImportedBuffer, ImportedImage, import_buffer, import_image, import_sampler};
pub(crate) use kernel::{KernelObject, Setter};
pub(crate) use lanes::Lanes;
pub(crate) use ledger::Ledger;
pub(crate) use memory::RootBuffer;
pub(crate) use program::{Build, BuildError, Built};
pub(crate) use queue::{Geometry, Queue};
pub use sampler::{Addressing, Filter, Sampler};
pub(crate) use stopwatch::{Moment, Stopwatch};
