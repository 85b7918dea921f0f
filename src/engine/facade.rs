//! The engine as callers see it. Each method hands on to the part whose job it is.

use std::fmt;
use std::sync::Arc;

use ocl::OclPrm;

use super::builder::EngineBuilder;
use super::compile::{self, KernelCheck};
use super::memory::{self, AnyBuffer, Buffer, Contents, Element, Heap, Image, Region, View};
use super::module::{self, Module, Source};
use super::plan::{Builds, Plan, Planner};
use super::record::{Batch, Builtins, Recording, Task};
use super::session::Session;
use super::transfer::{Direction, Packed, PendingRead, Pinned, Transfers};
use crate::device::{Device, DeviceInfo, Event, Functions, ImageFormat, Queue, Raw};
use crate::error::Result;
use crate::schedule::Strategy;
use crate::source::{ImageKind, ScalarType};
use crate::work::{Elements, Operation};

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
    planner: Arc<Planner>,
    builtins: Arc<Builtins>,
    builds: Builds,
}

impl EngineBuilder {
    /// Opens the device.
    pub fn build(self) -> Result<Engine> {
        let builds = if self.builds_in_background { Builds::InBackground } else { Builds::Here };
        Engine::of(self.open()?, builds)
    }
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

    /// The device, with the padding width in use.
    pub fn device(&self) -> &DeviceInfo {
        self.heap().device().info()
    }

    /// The engine's queue, and through it its context, for ordinary `ocl` code.
    pub fn queue(&self) -> Result<ocl::Queue> {
        self.heap().device().export_queue(&mut self.heap().session().queue())
    }

    /// Waits for everything that the engine has enqueued.
    ///
    /// Once a command has failed on the device, this and every other call that waits is an error.
    pub fn finish(&self) -> Result<()> {
        self.heap().session().finish()
    }

    /// How many programs the engine has compiled from source. Those from the disk cache do not count.
    pub fn builds(&self) -> usize {
        self.heap().device().compiles()
    }

    /// The bytes of device memory in the arenas that hold the engine's buffers.
    pub fn arena_bytes(&self) -> u64 {
        self.heap().arena_bytes()
    }

    /// Reads and compiles a source. A compile error comes back from here, at the user's own file and line.
    pub fn register(&self, source: Source) -> Result<Module> {
        module::register(self.heap(), &source)
    }

    /// Stitches all the kernels of these modules and builds the result on the device. Nothing is run.
    pub fn check(&self, modules: &[Module]) -> Result<Vec<KernelCheck>> {
        compile::check(self.planner.store(), modules)
    }

    /// A buffer of `len` zeros.
    pub fn buffer<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        self.any_buffer(T::TYPE, len)?.try_into()
    }

    /// A buffer that holds a copy of `values`. To fill many, make them with [`Self::buffer`] and use [`Self::write_many`].
    pub fn buffer_from<T: Element>(&self, values: &[T]) -> Result<Buffer<T>> {
        let buffer = Buffer::try_from(AnyBuffer::new(self.heap(), T::TYPE, values.len(), Contents::Undefined)?)?;
        buffer.write(values)?;
        Ok(buffer)
    }

    /// A buffer of `len` zeros, of a type that is known only at run time.
    pub fn any_buffer(&self, scalar: ScalarType, len: usize) -> Result<AnyBuffer> {
        AnyBuffer::new(self.heap(), scalar, len, Contents::Zeros)
    }

    /// A buffer that only passes values from task to task within a run. Its contents are unspecified until a task writes
    /// them and after the run, and the host cannot read or write it.
    ///
    /// One that lives within a chain stays in registers. The others share memory where their lives do not overlap.
    ///
    /// ```
    /// use uberkernel::{Batch, Engine, Source};
    ///
    /// let engine = Engine::new()?;
    /// let code = "kernel void twice(global const int *x, global int *y) { y[get_global_id(0)] = 2 * x[get_global_id(0)]; }";
    /// let twice = engine.register(Source::code(code))?.kernel("twice")?;
    /// let (x, between, y) = (engine.buffer_from(&[1, 2])?, engine.temporary::<i32>(2)?, engine.buffer::<i32>(2)?);
    /// between.set_name("between");
    /// let mut batch = Batch::new();
    /// batch.push(twice.task(2).arg(&x).arg(&between))?;
    /// batch.push(twice.task(2).arg(&between).arg(&y))?;
    /// let mut plan = engine.plan(&batch)?;
    /// // SAFETY: each task touches one element for each of its items.
    /// unsafe { plan.run()? };
    /// assert_eq!(y.read()?, [4, 8]);
    /// assert_eq!(plan.unstored(), ["between"]);
    /// # Ok::<(), uberkernel::Error>(())
    /// ```
    pub fn temporary<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        self.any_temporary(T::TYPE, len)?.try_into()
    }

    /// A [temporary](Self::temporary) of a type that is known only at run time.
    pub fn any_temporary(&self, scalar: ScalarType, len: usize) -> Result<AnyBuffer> {
        AnyBuffer::temporary(self.heap(), scalar, len)
    }

    /// An image that is a [temporary](Self::temporary), with the arguments of [`Self::image`].
    pub fn temporary_image(&self, kind: ImageKind, format: ImageFormat, size: &[usize]) -> Result<Image> {
        Image::temporary(self.heap(), kind, format, size)
    }

    /// A buffer of `len` zeros for [`Self::image_over`]. It shares no arena, so it takes a kernel argument of its own.
    pub fn pixel_buffer(&self, scalar: ScalarType, len: usize) -> Result<AnyBuffer> {
        AnyBuffer::new(self.heap(), scalar, len, Contents::ZerosAlone)
    }

    /// One of the engine's buffers as an `ocl::Buffer`, with no copy. Its default queue is the engine's.
    ///
    /// The space is not reused while the result lives or work on it is in flight. It must be a whole
    /// buffer, not a slice.
    pub fn export<T: Element + OclPrm>(&self, buffer: &Buffer<T>) -> Result<ocl::Buffer<T>> {
        memory::export(self.heap(), buffer)
    }

    /// An image of zeros. `size` is the width, then the height and the depth where the kind has
    /// them; an array's length comes last.
    pub fn image(&self, kind: ImageKind, format: ImageFormat, size: &[usize]) -> Result<Image> {
        Image::zeros(self.heap(), kind, format, size)
    }

    /// An `image1d_buffer_t` whose pixels are the buffer's bytes. Tasks on either are ordered against each other.
    ///
    /// Make the buffer with [`Self::pixel_buffer`].
    pub fn image_over(&self, buffer: &AnyBuffer, format: ImageFormat) -> Result<Image> {
        Image::over(self.heap(), buffer, format)
    }

    /// A task that sets every element of a buffer to `value`. Its parameters are `to` and `value`.
    ///
    /// ```
    /// let engine = uberkernel::Engine::new()?;
    /// let (a, b) = (engine.buffer::<i32>(3)?, engine.buffer::<i32>(3)?);
    /// let mut batch = uberkernel::Batch::new();
    /// batch.push(engine.fill(&a, 7))?;
    /// batch.push(engine.copy(&a, &b))?;
    /// // SAFETY: fills and copies stay within their buffers.
    /// unsafe { engine.plan(&batch)?.run()? };
    /// assert_eq!(b.read()?, [7, 7, 7]);
    /// # Ok::<(), uberkernel::Error>(())
    /// ```
    pub fn fill<T: Element>(&self, to: impl Into<Region>, value: T) -> Task<'_> {
        self.builtins.fill(to.into(), bytemuck::bytes_of(&value), Some(T::TYPE))
    }

    /// Like [`Self::fill`], with the value as its 1, 2, 4 or 8 bytes.
    pub fn fill_bytes(&self, to: impl Into<Region>, value: &[u8]) -> Task<'_> {
        self.builtins.fill(to.into(), value, None)
    }

    /// A task that copies one buffer to another of the same size. Its parameters are `from` and `to`.
    pub fn copy(&self, from: impl Into<Region>, to: impl Into<Region>) -> Task<'_> {
        self.builtins.copy(from.into(), to.into())
    }

    /// A plan by [`Strategy::Auto`], which gets faster over its first runs. It builds an uber-kernel if none at hand serves.
    pub fn plan(&self, batch: &Batch) -> Result<Plan> {
        self.plan_with(batch, Strategy::Auto)
    }

    /// A plan by the given strategy.
    pub fn plan_with(&self, batch: &Batch, strategy: Strategy) -> Result<Plan> {
        Plan::new(&self.planner, batch.recording().clone(), strategy, self.builds).map(Plan::with_warnings_logged)
    }

    /// Writes many buffers or slices, the caller's own too, in one packed copy, and waits for it.
    ///
    /// Each takes as many values as it holds, or as many bytes. If any is wrong, none is written.
    ///
    /// ```
    /// let engine = uberkernel::Engine::new()?;
    /// let (a, b) = (engine.buffer::<f32>(2)?, engine.buffer::<f32>(1)?);
    /// engine.write_many([(&a, &[1f32, 2.0][..]), (&b, &[3.0][..])])?;
    /// let values = engine.read_many([&b, &a])?;
    /// assert_eq!(values.get::<f32>(1)?, [1.0, 2.0]);
    /// # Ok::<(), uberkernel::Error>(())
    /// ```
    pub fn write_many<'a, T: Element>(
        &self,
        writes: impl IntoIterator<Item = (impl Into<Region>, &'a [T])>,
    ) -> Result<()> {
        self.transfers().write(writes.into_iter().map(|(region, values)| (region.into(), values)), &[])?;
        self.finish()
    }

    /// Like [`Self::write_many`], but starts after `wait` and returns at once. The values are copied first.
    pub fn enqueue_write_many<'a, T: Element>(
        &self,
        writes: impl IntoIterator<Item = (impl Into<Region>, &'a [T])>,
        wait: &[ocl::Event],
    ) -> Result<ocl::Event> {
        let writes = writes.into_iter().map(|(region, values)| (region.into(), values));
        self.transfers().write(writes, wait).map(Event::into_ocl)
    }

    /// Reads many buffers or slices, the caller's own too, in one packed copy.
    pub fn read_many(&self, buffers: impl IntoIterator<Item = impl Into<Region>>) -> Result<Packed> {
        self.enqueue_read_many(buffers, &[])?.wait()
    }

    /// Like [`Self::read_many`], but starts after `wait` and returns at once.
    pub fn enqueue_read_many(
        &self,
        buffers: impl IntoIterator<Item = impl Into<Region>>,
        wait: &[ocl::Event],
    ) -> Result<PendingRead> {
        self.transfers().read(buffers.into_iter().map(Into::into), wait)
    }

    /// A packed write of these buffers or slices, whose values the caller fills in place.
    pub fn pinned_write(&self, buffers: impl IntoIterator<Item = impl Into<Region>>) -> Result<Pinned> {
        Pinned::new(&self.transfers(), buffers.into_iter().map(Into::into), Direction::ToDevice)
    }

    /// A packed read of these buffers or slices, whose values the caller reads in place.
    pub fn pinned_read(&self, buffers: impl IntoIterator<Item = impl Into<Region>>) -> Result<Pinned> {
        Pinned::new(&self.transfers(), buffers.into_iter().map(Into::into), Direction::ToHost)
    }

    fn of(session: Session, builds: Builds) -> Result<Self> {
        let heap = Heap::new(session)?;
        Ok(Self { planner: Arc::new(Planner::new(heap.clone())), builtins: Arc::new(Builtins::new(heap)), builds })
    }

    fn transfers(&self) -> Transfers<'_> {
        Transfers { planner: &self.planner, builtins: &self.builtins }
    }

    /// # Safety
    /// `queue` is a live queue, which `functions` can work on.
    pub(crate) unsafe fn on_raw_queue(functions: &'static Functions, queue: Raw) -> Result<Self> {
        // SAFETY: the caller's promise.
        Self::of(unsafe { Self::builder().functions(functions).open_on(Some(queue))? }, Builds::OutsideRuns)
    }

    /// A copy or a write between views of one size that do not overlap, whose buffers no plan will change.
    pub(crate) fn widest_copy(&self, operation: fn(Elements) -> Operation, from: View, to: View) -> Task<'_> {
        self.builtins.widest_copy(operation, from, to)
    }

    /// Builds what [`Self::plan_with`] would, and gives the bytes of that plan's scratch memory. It enqueues nothing on a GPU.
    pub(crate) fn build_ahead(&self, batch: &Batch, strategy: Strategy) -> Result<u64> {
        self.planner.check_owns(batch.recording())?;
        let schedule = self.planner.build_ahead(batch.recording().clone(), strategy)?;
        if self.heap().profile().compiles_at_first_launch {
            self.plan_with(batch, strategy)?;
        }
        Ok(schedule.fusion().scratch.layout.bytes())
    }

    pub(crate) fn plan_if_built(&self, batch: &Batch, strategy: Strategy) -> Result<Option<Plan>> {
        Plan::if_built(&self.planner, batch.recording().clone(), strategy, self.builds)
    }

    pub(crate) fn stop_growing_programs(&self) {
        self.planner.store().stop_growing();
    }

    // What the harness needs.

    pub(crate) fn on_device(device: Device, queue: Queue) -> Result<Self> {
        Self::of(Session::new(device, queue), Builds::Here)
    }

    pub(crate) fn heap(&self) -> &Arc<Heap> {
        self.planner.heap()
    }

    /// The contents of a batch, if it is this engine's.
    pub(crate) fn recording_of<'a>(&self, batch: &'a Batch) -> Result<&'a Recording> {
        self.planner.check_owns(batch.recording())?;
        Ok(batch.recording())
    }

    pub(crate) fn plan_recording(&self, recording: Arc<Recording>, strategy: Strategy) -> Result<Plan> {
        Plan::new(&self.planner, recording, strategy, Builds::Here)
    }

    /// One item of a kernel that does nothing.
    pub(crate) fn empty_task(&self) -> Result<Task<'_>> {
        self.builtins.empty()
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").field("device", &self.device().name).finish_non_exhaustive()
    }
}
