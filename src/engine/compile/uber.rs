//! A built uber-kernel, and which requests it serves.

use std::sync::{Arc, Mutex, MutexGuard};

use rustc_hash::FxHashSet;

use crate::device::{Build, KernelObject, SamplerObject};
use crate::engine::memory::ImageObject;
use crate::engine::record::CaseKernel;
use crate::engine::session::lock;
use crate::source::{ImageType, Uses};
use crate::stitch::{Mode, Signature, Variant};
use crate::work::{Costs, FusedKernel};

/// A mix that changes grows one program up to this many cases, so that it soon stops recompiling.
const MAX_GROWN: usize = 32;

/// What some launches ask of their program.
#[derive(Clone)]
pub(crate) struct Request {
    pub cases: Vec<CaseKernel>,
    /// Their steps are among the cases.
    pub fused_kernels: Vec<FusedKernel<CaseKernel>>,
    pub variant: Variant,
    pub group: u32,
    pub constant_bytes: u64,
    /// The heaviest kernel that may be in it.
    pub max_weight: u32,
    /// False to only see whether it builds: a binary for the cache makes some drivers generate all its code.
    pub will_run: bool,
}

pub(crate) struct Uber {
    /// In the order of its switch.
    pub(super) cases: Vec<CaseKernel>,
    /// They follow the cases.
    pub(super) fused_kernels: Vec<FusedKernel<CaseKernel>>,
    pub(super) variant: Variant,
    pub(super) signature: Signature,
    pub(super) text: String,
    pub(super) options: String,
    pub(super) object: Mutex<KernelObject>,
    pub(super) samplers: Vec<SamplerObject>,
    /// For each type of image slot, what the unused ones hold.
    pub(super) dummies: Vec<(ImageType, Arc<ImageObject>)>,
    pub(super) max_group: u32,
    pub(super) registers: u32,
    pub(super) family: Option<u64>,
    pub(super) weight: u32,
    pub(super) constant_room: u64,
    /// The variants that the driver has been asked to load.
    pub(super) loaded: Mutex<FxHashSet<(u32, bool)>>,
}

impl Uber {
    pub fn cases(&self) -> &[CaseKernel] {
        &self.cases
    }

    /// The case's number in the switch.
    pub fn number_of(&self, case: &CaseKernel) -> Option<u32> {
        self.cases.iter().position(|own| own == case).map(|number| number as u32)
    }

    pub fn number_of_fused_kernel(&self, fused_kernel: &FusedKernel<CaseKernel>) -> Option<u32> {
        self.fused_kernels.iter().position(|own| own == fused_kernel).map(|number| (self.cases.len() + number) as u32)
    }

    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn max_group(&self) -> u32 {
        self.max_group
    }

    pub fn registers(&self) -> u32 {
        self.registers
    }

    pub fn constant_room(&self) -> u64 {
        self.constant_room
    }

    pub fn mode(&self) -> Mode {
        self.variant.mode
    }

    /// True for the first caller only, who is to have the driver load it for this group size and size of range.
    pub fn claim_loading(&self, variant: (u32, bool)) -> bool {
        lock(&self.loaded).insert(variant)
    }

    pub fn is_loaded(&self, variant: (u32, bool)) -> bool {
        lock(&self.loaded).contains(&variant)
    }

    pub fn build(&self) -> Build<'_> {
        Build { text: self.text.as_bytes(), options: &self.options, may_be_cached: true, needs_registers: true }
    }

    /// Hold it from the first argument to the launch.
    pub fn object(&self) -> MutexGuard<'_, KernelObject> {
        lock(&self.object)
    }

    pub fn samplers(&self) -> &[SamplerObject] {
        &self.samplers
    }

    pub fn dummy(&self, ty: ImageType) -> Option<&Arc<ImageObject>> {
        self.dummies.iter().find(|(other, _)| *other == ty).map(|(_, dummy)| dummy)
    }

    pub(super) fn serves(&self, request: &Request, costs: &Costs) -> bool {
        let (own, asked) = (&self.variant, &request.variant);
        let images = |variant: &Variant| variant.image_slots.iter().map(|(_, slots)| slots).sum::<u32>();
        // Unused slots cost time at each launch, so there may not be many more than are needed.
        let has_room = (asked.buffer_slots..=4 * asked.buffer_slots).contains(&own.buffer_slots)
            && asked.image_slots.iter().all(|&(ty, slots)| own.slots_of(ty) >= slots)
            && (images(own) <= 2 * images(asked) || costs.slots_are_cheap());
        let is_exact =
            (self.cases.len(), self.fused_kernels.len()) == (request.cases.len(), request.fused_kernels.len());
        let suits = self.max_group >= request.group
            && self.weight <= request.max_weight
            && self.constant_room >= request.constant_bytes;
        (own.is_inline, own.has_chains, own.copies_grids) == (asked.is_inline, asked.has_chains, asked.copies_grids)
            && own.mode.covers(asked.mode)
            && own.compiled == asked.compiled
            && (own.compiled.is_none() || self.cases == request.cases)
            && has_room
            && (is_exact || suits)
            && request.cases.iter().all(|case| self.cases.contains(case))
            && request.fused_kernels.iter().all(|fused_kernel| self.fused_kernels.contains(fused_kernel))
    }

    /// Of those that serve, the lowest is best.
    pub(super) fn rank(&self, request: &Request) -> impl Ord + use<> {
        (
            self.max_group < request.group,
            self.variant.mode,
            self.variant.buffer_slots,
            self.cases.len() + self.fused_kernels.len(),
        )
    }

    /// Its cases and the request's together, where that costs the request nothing.
    pub(super) fn grown_for(&self, request: &Request) -> Option<Vec<CaseKernel>> {
        let new = request.cases.iter().filter(|case| !self.cases.contains(case));
        let all: Vec<CaseKernel> = self.cases.iter().chain(new).cloned().collect();
        let is_plain = |case: &CaseKernel| {
            let case = case.case();
            let is_small = case.kernel.private_bytes <= 256 && case.kernel.constant_bytes <= 1024;
            is_small
                && (case.family.is_none() || case.family == self.family)
                && case.weight() <= request.max_weight
                && !case.has_obstacle
                && !case.kernel.uses.contains(Uses::IMAGES)
        };
        let overlaps = all.len() < self.cases.len() + request.cases.len();
        let grows = (request.cases.len() + 1..=MAX_GROWN).contains(&all.len());
        let is_alike = self.variant == request.variant && self.variant.compiled.is_none();
        (overlaps && grows && is_alike && all.iter().all(is_plain)).then_some(all)
    }
}
