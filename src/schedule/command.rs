//! The commands that a schedule is made of. Each is one launch.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::compiled::Compiled;
use super::control::Grids;
use super::fusion::Chain;
use super::launch::kernel_sets::KernelSet;
use crate::source::ImageType;
use crate::work::{By, FusedKernel, Id, Image, Resource, Root, Task};

#[derive(Debug)]
pub(crate) enum Command {
    Solo(Solo),
    Stitched(Arc<Stitched>),
}

impl Command {
    pub fn level(&self) -> u32 {
        match self {
            Self::Solo(solo) => solo.level,
            Self::Stitched(stitched) => stitched.level,
        }
    }

    pub fn stitched(&self) -> Option<&Stitched> {
        match self {
            Self::Stitched(stitched) => Some(stitched),
            Self::Solo(_) => None,
        }
    }
}

/// A launch of one task, with the user's own text.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Solo {
    pub level: u32,
    pub task: Id<Task>,
    pub reason: Reason,
}

/// Why a task runs solo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Reason {
    #[error("no kernel can do it, or the flags or the alignment of its buffer rule one out, so the driver does it")]
    DriverCall,
    #[error("the strategy is `separate` or `queues`")]
    Separate,
    #[error("it is marked solo")]
    Requested,
    #[error("its kernel cannot be stitched")]
    Obstacle,
    #[error("it writes outside a buffer, so it runs on a copy with room for that")]
    Overrun,
    #[error(
        "some work-items of a work-group may skip a barrier, which this device may survive only in a launch of its own"
    )]
    SkipsBarriers,
    #[error("its work-groups have one or two work-items, for which this driver may fail to compile an uber-kernel")]
    TinyGroups,
    #[error("the host must read its scalar, since the task may write that element, or kernels may not read it")]
    HostRead,
    #[error("its range is too large for the 32-bit task table")]
    HugeRange,
    #[error("its range is not a whole number of work-groups")]
    NonUniformGroups,
    #[error("its work-group is larger than an uber-kernel that holds its kernel can run")]
    GroupSize,
    #[error("it uses sub-groups, whose layout an uber-kernel cannot keep on this device")]
    SubGroups,
    #[error("its local memory is more than an uber-kernel can give it")]
    LocalMemory,
    #[error("its constant buffers, images or buffers are more than one uber-kernel can take")]
    Arguments,
    #[error("it is large enough to run faster alone")]
    FasterAlone,
    #[error("no other task could share its launch")]
    NothingToShare,
    #[error("the driver rejected the launch of its uber-kernel")]
    Rejected,
}

/// A launch of an uber-kernel.
#[derive(Debug)]
pub(crate) struct Stitched {
    pub level: u32,
    pub kernel_set: Id<KernelSet>,
    pub places: Vec<Place>,
    /// By first task, which has the place of them all.
    pub chains: FxHashMap<Id<Task>, Arc<Chain>>,
    pub bindings: Bindings,
    /// The physical group size.
    pub group: u32,
    pub work_items: u32,
    pub pool_bytes: u64,
    pub has_pipelines: bool,
    pub links: Option<Links>,
    /// Where it is set, each place is in a superstep of a grid, and its range is one of that superstep.
    pub grids: Option<Grids>,
    /// Where it is set, the places are its tasks in order, and each has the whole launch.
    pub compiled: Option<Compiled>,
}

/// The local memory that a linked launch keeps for itself, with room to align the pool.
pub(crate) const LINK_LOCAL_BYTES: u64 = 512;

/// The same for a launch of grids, each of whose groups may keep this many words of the table there.
pub(crate) const GRID_LOCAL_BYTES: u64 = 512 + 4 * GRID_COPY_WORDS as u64;
pub(crate) const GRID_COPY_WORDS: usize = 2048;

/// A word on the device, to which each group of some tasks adds when it is done.
pub(crate) enum Counter {}

/// How the tasks of a launch wait for each other.
#[derive(Debug, Default)]
pub(crate) struct Links {
    pub by_place: Vec<Link>,
    /// The number of groups that add to each counter.
    pub targets: By<Counter, u32>,
    /// Where each level starts among the places. A task waits only for those of earlier levels.
    pub levels: Vec<usize>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Link {
    pub waits: SmallVec<[Id<Counter>; 4]>,
    pub posts: SmallVec<[Id<Counter>; 4]>,
}

impl Stitched {
    /// One with no tasks yet.
    pub fn empty(level: u32, kernel_set: Id<KernelSet>, group: u32) -> Self {
        Self {
            level,
            kernel_set,
            places: Vec::new(),
            chains: FxHashMap::default(),
            bindings: Bindings::default(),
            group,
            work_items: 0,
            pool_bytes: 0,
            has_pipelines: false,
            links: None,
            grids: None,
            compiled: None,
        }
    }

    /// Whether each of its places is one task, with one record.
    pub fn is_plain(&self) -> bool {
        self.chains.is_empty() && self.grids.is_none() && self.compiled.is_none()
    }

    /// Whether it takes the buffer of counters.
    pub fn has_counters(&self) -> bool {
        self.links.is_some() || self.grids.is_some() || self.compiled.is_some()
    }

    /// That of each chain that has one, in the order of the places.
    pub fn fused_kernels(&self) -> impl Iterator<Item = &Arc<FusedKernel>> {
        let places = if self.chains.is_empty() { &[] } else { &self.places[..] };
        places.iter().filter_map(|place| self.chains.get(&place.task)?.fused_kernel.as_ref())
    }

    /// The place's task, or all of its chain.
    pub fn tasks_at<'a>(&'a self, place: &'a Place) -> &'a [Id<Task>] {
        self.chains.get(&place.task).map_or(std::slice::from_ref(&place.task), |chain| &chain.tasks)
    }

    /// The steps of each pipeline, and each other task as if it were a pipeline of one.
    pub fn pipelines(&self) -> impl Iterator<Item = &[Place]> {
        self.places.chunk_by(|step, _| step.continues)
    }
}

/// A task's place in its launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub task: Id<Task>,
    /// Its padded range of `get_global_id(0)`.
    pub first: u32,
    pub width: u32,
    /// The next place is the next step of its pipeline.
    pub continues: bool,
}

impl Place {
    /// Where work-items are iterations of a loop, the items of a free task that each takes: enough to vectorise.
    pub fn run(&self, items: u32) -> u32 {
        items.div_ceil(self.width).max(1).next_multiple_of(64)
    }
}

/// The memory that a launch is given.
#[derive(Debug, Default)]
pub(crate) struct Bindings {
    /// By slot.
    pub roots: Vec<Id<Root>>,
    /// Those of one type take its slots in this order.
    pub images: Vec<(ImageType, Id<Image>)>,
    pub constants: Vec<ConstantEntry>,
}

/// A copy of a `__constant` argument in the constant arena.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ConstantEntry {
    pub resource: Id<Resource>,
    pub start: u64,
    pub bytes: u64,
    pub offset: u64,
}

impl Bindings {
    pub fn constant_bytes(&self) -> u64 {
        self.constants.last().map_or(0, |last| last.offset + last.bytes)
    }

    pub fn images_of(&self, ty: ImageType) -> impl Iterator<Item = Id<Image>> {
        self.images.iter().filter(move |(other, _)| *other == ty).map(|(_, image)| *image)
    }
}
