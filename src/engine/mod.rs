//! The public API: sources become kernels, tasks a batch, and a batch a plan that runs.

mod arg;
mod batch;
mod binding;
mod buffer;
mod builder;
mod changes;
mod check;
mod compile_error;
mod compiled;
mod constants;
mod explain;
mod heap;
mod image;
mod memory;
mod module;
mod packing;
mod plan;
mod programs;
mod range;
mod ready;
mod recording;
mod region;
mod register;
mod resident;
mod script;
mod session;
mod solo;
mod source;
mod staging;
mod steps;
mod task;
mod transfer;
mod tuning;

use std::fmt;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

pub use arg::{Access, Arg};
pub use batch::{Batch, TaskId};
pub use buffer::{AnyBuffer, Buffer, Element};
pub use builder::EngineBuilder;
pub use check::KernelCheck;
pub use explain::{Explanation, LaunchReport, SoloTask, TaskReport, Wait};
pub use image::Image;
pub(crate) use image::ImageObject;
pub(crate) use memory::{Memory, View};
pub use module::{Kernel, Module, Parameter, ParameterKind};
pub use plan::Plan;
pub use range::Dims;
pub(crate) use recording::Recording;
pub use region::Region;
pub(crate) use session::Session;
pub(crate) use solo::{Preparer, SoloLaunch};
pub use source::Source;
pub use task::Task;
pub use transfer::{Packed, PendingRead};

use self::programs::Programs;
use crate::device::{Device, Queue};
use crate::{DeviceInfo, Result};

/// A device and a queue, with the memory and the programs that belong to them.
///
/// Everything that an engine enqueues runs in the order of the calls, on any kind of queue. Clones
/// share all of it, and may be used from several threads.
///
/// ```
/// use uberkernel::{Batch, Engine, Source};
///
/// let engine = Engine::new()?;
/// let code = "kernel void scale(global float *x, float by) { x[get_global_id(0)] *= by; }";
/// let scale = engine.register(Source::code(code))?.kernel("scale")?;
/// let x = engine.buffer_from(&[1f32, 2.0, 3.0, 4.0])?;
///
/// let mut batch = Batch::new();
/// batch.push(scale.task(2).arg(x.slice(..2)?).arg(10f32))?;
/// batch.push(scale.task(2).arg(x.slice(2..)?).arg(-1f32))?;
/// let mut plan = engine.plan(&batch)?;
/// // SAFETY: each task touches one element for each of its items.
/// unsafe { plan.run()? };
///
/// assert_eq!(plan.launches(), 1);
/// assert_eq!(x.read()?, [10.0, 20.0, -3.0, -4.0]);
/// # Ok::<(), uberkernel::Error>(())
/// ```
#[derive(Clone)]
pub struct Engine {
    pub(crate) session: Arc<Session>,
    shared: Arc<Shared>,
}

/// What points back at the session, and so cannot be part of it.
#[derive(Default)]
struct Shared {
    programs: Mutex<Programs>,
    builtins: OnceLock<steps::Builtins>,
}

impl Engine {
    /// An engine on the default device: the one that `UBERKERNEL_DEVICE` names, else a GPU if there is one.
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// An engine on the caller's own context and queue, in-order or not.
    pub fn on_queue(queue: &ocl::Queue) -> Result<Self> {
        Self::builder().queue(queue).build()
    }

    /// Starts an engine with other settings than the defaults.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::default()
    }

    pub(crate) fn from_parts(device: Device, queue: Queue) -> Result<Self> {
        Ok(Self { session: Arc::new(Session::new(device, queue)?), shared: Arc::default() })
    }

    /// The device, with the padding width in use.
    pub fn device(&self) -> &DeviceInfo {
        &self.session.device.info
    }

    /// The engine's queue, and through it its context, for ordinary `ocl` code.
    pub fn queue(&self) -> Result<ocl::Queue> {
        self.session.device.export_queue(&self.session.queue())
    }

    /// Waits for everything that the engine has enqueued.
    pub fn finish(&self) -> Result<()> {
        self.session.finish()
    }

    /// How many programs the engine has compiled from source. Those from the disk cache do not count.
    pub fn builds(&self) -> usize {
        self.session.device.compiles.load(Ordering::Relaxed)
    }

    /// The bytes of device memory in the arenas that hold the engine's buffers.
    pub fn arena_bytes(&self) -> u64 {
        lock(&self.session.heap).bytes()
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").field("device", &self.device().name).finish_non_exhaustive()
    }
}

/// Our locks guard no invariant that a panic elsewhere could break.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
