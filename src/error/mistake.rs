//! Every way in which a call can be wrong.

use std::fmt;
use std::sync::Arc;

use super::public::Error;
use crate::source::{ImageKind, ParamKind, ScalarType};
use crate::work::{Dims, Id, Task};

/// The cause of an [`Error::Input`].
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Mistake {
    #[error("{0}: {1}")]
    About(Box<Subject>, Box<Mistake>),

    // Settings and sources.
    #[error("no device matches `{wanted}`; the devices are {}", devices.join(", "))]
    NoSuchDevice { wanted: String, devices: Vec<String> },
    #[error("the warp width must be from 1 to {most}, not {given}")]
    WarpWidth { given: u32, most: u32 },
    #[error("`links` cannot be turned on, since {0} has no atomics that acquire and release across the device")]
    NoAtomicsForLinks(String),
    #[error("{variable} must be `on` or `off`, not `{given}`")]
    Switch { variable: &'static str, given: String },
    #[error(
        "`{0}` is not a strategy; use auto, stitched, separate, waves, pipelines, links, mixed, queues, chains or compiled"
    )]
    NoSuchStrategy(String),
    #[error("a change needs a new program, and a pinned plan compiles nothing in a run; call `update` first")]
    PinnedPlanMustBuild,
    #[error("the table of OpenCL functions lacks {0}")]
    MissingFunction(&'static str),
    #[error("it has no files")]
    NoFiles,
    #[error("`{wanted}` is not among the ready sources ({}){hint}", all.join(", "))]
    NoSuchReadySource { wanted: String, all: Vec<&'static str>, hint: String },
    /// The front end has its own words, with the file and the line.
    #[error("{0}")]
    FrontEnd(String),
    #[error("{0} holds a NUL")]
    HoldsNul(&'static str),
    #[error("the source `{module}` has no kernel `{wanted}`{hint}")]
    NoSuchKernel { module: String, wanted: String, hint: String },

    // Owners.
    #[error("the buffer belongs to another engine")]
    BufferOfAnotherEngine,
    #[error("the buffer belongs to another OpenCL context")]
    BufferOfAnotherContext,
    #[error("the image belongs to another engine or OpenCL context")]
    ImageOfAnotherEngine,
    #[error("its kernel belongs to another engine than the batch's other tasks")]
    KernelOfAnotherEngine,
    #[error("the batch's kernels belong to another engine")]
    BatchOfAnotherEngine,
    #[error("a module belongs to another engine")]
    ModuleOfAnotherEngine,
    /// The driver would not describe one of the caller's objects.
    #[error("{0}")]
    NotImported(Arc<Error>),

    // Buffers and images.
    #[error("a buffer of {len} {scalar} values passes the device's limit of {most} bytes")]
    BufferTooLarge { len: usize, scalar: ScalarType, most: u64 },
    #[error("the slice {start}..{end} does not lie within a buffer of {len} elements")]
    SliceOutside { start: u128, end: u128, len: u64 },
    #[error("the buffer holds {held} values, not {wanted}")]
    ElementType { held: ScalarType, wanted: ScalarType },
    #[error("{given} values cannot be written to a buffer of {len}; write to a slice of it")]
    WriteLength { given: usize, len: usize },
    #[error("only a whole buffer that is not empty can be an `ocl::Buffer`")]
    ExportOfSlice,
    #[error("a temporary has no contents outside a run: it cannot be read, written, exported or put under an image")]
    UseOfTemporary,
    #[error("{0} does not support images")]
    NoImages(String),
    #[error("the memory object is not an image")]
    NotAnImage,
    #[error("the device has no {} of this pixel format; four channels work everywhere", .0.name())]
    PixelFormat(ImageKind),
    #[error("the size of an {} has {} numbers, not {given}", kind.name(), kind.dimensions())]
    ImageDimensions { kind: ImageKind, given: usize },
    #[error("an {} cannot be {size:?}: the device allows sides from 1 to {most:?}, and {most_bytes} bytes", kind.name())]
    ImageSize { kind: ImageKind, size: Vec<usize>, most: Vec<usize>, most_bytes: u64 },
    #[error("an image must lie over the start of a `pixel_buffer`, and over whole pixels of {pixel_bytes} bytes")]
    ImageOverBuffer { pixel_bytes: u64 },
    #[error("the image's channels are stored as {held}, not {wanted}")]
    ChannelType { held: ScalarType, wanted: ScalarType },
    #[error("{given} values cannot be written to an image that holds {len}")]
    ImageWriteLength { given: usize, len: usize },

    // Transfers.
    #[error("{given} values were given for a buffer of {len}")]
    TransferLength { given: usize, len: usize },
    #[error("there is no buffer {index} among the {count} of the transfer")]
    NoSuchRead { index: usize, count: usize },
    #[error("buffer {index} of the transfer does not hold {wanted} values")]
    ReadType { index: usize, wanted: ScalarType },
    #[error("{given} bytes are expected of a buffer of {bytes}")]
    ExpectedLength { given: usize, bytes: u64 },

    // Arguments.
    #[error("a batch holds at most {tasks} tasks and {arguments} arguments")]
    BatchTooLarge { tasks: usize, arguments: usize },
    #[error("the batch's by-value arguments pass the limit of 4 GiB")]
    ValuesTooLarge,
    #[error("the batch's task table passes the limit of 8 GiB: split the batch")]
    TableTooLarge,
    #[error("the kernel takes {} arguments ({}), but was given {given}", names.len(), names.join(", "))]
    ArgumentCount { names: Vec<String>, given: usize },
    #[error("it is {wanted}, but was given {given}")]
    ArgumentKind { wanted: ParamKind, given: Given },
    #[error("it is {wanted}, but the buffer holds {held} values")]
    PointerType { wanted: ParamKind, held: ScalarType },
    #[error("it is {wanted}, so a slice must start on a multiple of {size} bytes, not at byte {start}")]
    PointerAlignment { wanted: ParamKind, size: u64, start: u64 },
    #[error("{value} does not fit its type, {scalar}")]
    IntegerRange { value: i128, scalar: ScalarType },
    #[error("only a buffer or an image can have an `access`")]
    AccessOfValue,
    #[error("only a buffer can have `touches`, not {0}")]
    TouchesOfOther(Given),
    #[error("`touches` is {start}..{end}, which does not lie within the argument's {len} elements")]
    TouchesOutside { start: u128, end: u128, len: u64 },
    #[error("a fill or a copy cannot have `touches`; give it a slice")]
    TouchesOfBuiltin,
    #[error("local memory must be from 1 to {most} bytes on this device, not {given}")]
    LocalArgument { given: usize, most: u64 },
    #[error("it needs {needed} bytes of local memory, but the device has {most}")]
    LocalMemory { needed: u64, most: u64 },
    #[error("a sampler that repeats needs normalized coordinates")]
    RepeatingSampler,
    #[error("it must run solo with no wrapper, so its slices cannot overlap each other; pass one buffer and offsets")]
    OverlapWithoutWrapper,
    #[error(
        "it goes outside an argument, and must run solo with no wrapper, so this device cannot give it the bytes there; \
         pass the whole buffer and an offset, and keep the kernel within that"
    )]
    OutsideWithoutWrapper,
    #[error("{0}. That is too far to be made harmless; mend the index, or guard the write")]
    WildWrite(String),

    #[error("only a scalar parameter of a kernel can be taken from a buffer, and this is {0}")]
    FetchedKind(ParamKind),
    #[error("a fill or a copy cannot take its value from a buffer")]
    FetchedByBuiltin,
    #[error("it is of type {wanted}, so it cannot be taken from a buffer of {}", held.map_or("structs", ScalarType::name))]
    FetchedType { wanted: ScalarType, held: Option<ScalarType> },
    #[error("there is no element {index} among the buffer's {len}")]
    NoSuchElement { index: usize, len: u64 },

    // Conditions and loops.
    #[error("a flag must be a buffer of integers")]
    FlagType,
    #[error("a flag needs an element, and this buffer or slice has none")]
    EmptyFlag,
    #[error("a loop cannot depend on a flag before the batch has any task")]
    FlagWithoutTasks,
    #[error("conditions and loops can be nested {0} deep, and no more")]
    NestedTooDeeply(usize),
    #[error("the batch was cleared, replaced or copied in the middle of a condition or a loop")]
    UnfinishedBlock,
    #[error("the loop is one of another batch")]
    NoSuchLoop,
    #[error("the plan has had no run since it was last planned, so its loops have no rounds to tell")]
    NoRunYet,

    // Ranges.
    #[error("`{field}` has {given} dimensions, but `global` has {global}")]
    Dimensions { field: &'static str, given: u8, global: u8 },
    #[error(
        "the range {global} passes the limit of {most_items} items a task, or its offset passes {most_id}: split the task"
    )]
    RangeTooLarge { global: Dims, most_items: u64, most_id: u64 },
    #[error("the kernel requires groups of {required}, not {given}")]
    RequiredGroup { required: Dims, given: Dims },
    #[error(
        "`local` is {given}, but this kernel can have from 1 to {most} items a group here, and sides up to {sides}"
    )]
    GroupSize { given: Dims, most: u64, sides: Dims },
    #[error("`global` ({global}) is not a multiple of `local` ({local})")]
    UnevenGroups { global: Dims, local: Dims },

    // Fills and copies.
    #[error("the buffers differ in size: {from} and {to} bytes")]
    CopySizes { from: u64, to: u64 },
    #[error("the two buffers overlap")]
    CopyOverlaps,
    #[error("a fill or a copy cannot take a null pointer")]
    NullBuffer,
    #[error("the range reaches past the {len} values of its buffer")]
    RangePastBuffer { len: u64 },
    #[error("the buffer is not made of whole, aligned values of {0} bytes")]
    FillWidth(u64),

    // Changes to a plan.
    #[error("there is no task {task} in a plan of {count}")]
    NoSuchTask { task: Id<Task>, count: usize },
    #[error("the id is that of a task in another batch")]
    TaskOfAnotherBatch,
    #[error("the kernel has no parameter `{wanted}`{hint}")]
    NoSuchParameter { wanted: String, hint: String },
    #[error("the buffers must have the same size and type, and must not overlap")]
    SwapOfUnlike,
    #[error("each new buffer must be of the old one's size and type, and be no other buffer of the plan")]
    RebindOfUnlike,
    #[error("an image lies over one of the buffers, or an argument lies only partly in one")]
    SwapCutsArgument,

    // Benchmarks.
    #[error("some drivers abort on an image of a sub-device")]
    ImageOnSubDevice,
}

impl Mistake {
    #[cold]
    pub fn about(self, subject: Subject) -> Self {
        Self::About(Box::new(subject), Box::new(self))
    }

    pub fn not_imported(error: Error) -> Self {
        Self::NotImported(Arc::new(error))
    }
}

impl From<Mistake> for Error {
    #[cold]
    fn from(mistake: Mistake) -> Self {
        Self::Input(mistake.to_string())
    }
}

/// What a mistake was made in.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Subject {
    #[error("{0}")]
    Task(TaskLabel),
    #[error("{0}, parameter `{1}`")]
    Parameter(TaskLabel, String),
    /// A fill or a copy that could not be made.
    #[error("task {0}, {1}")]
    Builtin(Id<Task>, &'static str),
    #[error("source `{0}`")]
    Source(String),
    #[error("swap")]
    Swap,
    #[error("read {0}")]
    Read(usize),
    #[error("write {0}")]
    Write(usize),
}

/// It displays as `task 3 (blas.axpy)`, with the task's own name if it has one.
#[derive(Clone, Debug)]
pub(crate) struct TaskLabel {
    pub task: Id<Task>,
    pub name: Option<String>,
    pub kernel: String,
}

impl fmt::Display for TaskLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "task {} `{name}` ({})", self.task, self.kernel),
            None => write!(f, "task {} ({})", self.task, self.kernel),
        }
    }
}

/// What was passed as an argument.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum Given {
    #[error("a buffer")]
    Buffer,
    #[error("an element of a buffer")]
    Element,
    #[error("a null pointer")]
    Null,
    #[error("local memory")]
    Local,
    #[error("a value of type {0}")]
    Scalar(ScalarType),
    #[error("a vector of {1} {0} values")]
    Vector(ScalarType, u8),
    #[error("{0} bytes")]
    Bytes(usize),
    #[error("an {}", .0.map_or("image", ImageKind::name))]
    Image(Option<ImageKind>),
    #[error("a struct through `Arg::ocl`, which cannot read padding; pass it with `Arg::bytes`")]
    OclStruct,
    #[error("a sampler")]
    Sampler,
}
