//! Which cases share an uber-kernel. It depends on the whole batch, so every level uses the same text.

use std::ops::Index;

use crate::schedule::graph::levels::Levels;
use crate::schedule::problem::Problem;
use crate::source::{ImageAccess, ImageType, ParamKind};
use crate::work::{By, Case, Id, Profile, are_related};

/// Building takes longer per kernel the more there are.
const MAX_CASES: u32 = 128;
/// Past these, the driver's cost for each argument dwarfs that of one more launch.
const MAX_BUFFER_SLOTS: u32 = 512;
const AUTO_IMAGE_SLOTS: u32 = 32;
/// The parameters that every uber-kernel may have: table, map, pool and constant arena.
const FIXED_PARAMETERS: u64 = 4;
/// A linked launch has two more, which it takes from the slots.
pub(crate) const LINK_PARAMETERS: u32 = 2;

/// The cases of one uber-kernel, and the limits that they have together.
#[derive(Clone, Debug)]
pub(crate) struct KernelSet {
    pub cases: Vec<Id<Case>>,
    pub max_group: u32,
    pub weight: u32,
    /// Whether its kernels were kept apart from hungrier ones, which a program for it must respect.
    pub is_weighed: bool,
    /// What program-scope constants leave for the constant arena.
    pub constant_room: u64,
    pub max_buffer_slots: u32,
    /// Sorted by type.
    pub max_image_slots: Vec<(ImageType, u32)>,
    family: Option<u64>,
    needed_group: u32,
    private_bytes: u64,
    samplers: u32,
}

impl KernelSet {
    fn of(problem: Problem<'_>, id: Id<Case>, needed_group: u32, is_weighed: bool) -> Self {
        let case = &problem.cases[id];
        let images = case.kernel.params.iter().filter_map(|param| match param.kind {
            ParamKind::Image(image) => Some((image, 0)),
            _ => None,
        });
        let mut kernel_set = Self {
            cases: vec![id],
            max_group: case.max_group,
            weight: case.weight(),
            is_weighed,
            constant_room: problem.profile.constant_bytes.saturating_sub(case.kernel.constant_bytes),
            max_buffer_slots: 0,
            max_image_slots: images.collect(),
            family: case.family,
            // Such a task runs solo, and has no say in its kernel's company.
            needed_group: needed_group.min(case.max_group),
            private_bytes: case.kernel.private_bytes,
            samplers: case.samplers,
        };
        kernel_set.max_image_slots.sort_unstable();
        kernel_set.max_image_slots.dedup();
        kernel_set
    }

    /// Takes in a kernel set of one case, if they can share a program.
    fn absorb(&mut self, other: &Self, profile: &Profile) -> bool {
        let private_bytes = self.private_bytes + other.private_bytes;
        let max_group = self.max_group.min(other.max_group).min(profile.group_by_stack(private_bytes));
        let needed_group = self.needed_group.max(other.needed_group);
        let constant_room = self.constant_room.saturating_sub(profile.constant_bytes - other.constant_room);
        let fits = are_related(self.family, other.family)
            && self.cases.len() < MAX_CASES.min(profile.max_switch_arms) as usize
            && (!self.is_weighed || self.weight == other.weight)
            && needed_group <= max_group
            && constant_room >= (profile.constant_bytes / 4).min(self.constant_room).min(other.constant_room).max(1)
            && (self.samplers | other.samplers).count_ones() <= profile.max_samplers;
        if fits {
            (self.max_group, self.needed_group, self.constant_room, self.private_bytes) =
                (max_group, needed_group, constant_room, private_bytes);
            self.family = self.family.or(other.family);
            self.weight = self.weight.max(other.weight);
            self.samplers |= other.samplers;
            self.cases.extend(&other.cases);
            self.max_image_slots.extend(&other.max_image_slots);
        }
        fits
    }

    /// Divides the parameter list between buffers and each type of image.
    fn share_slots(&mut self, problem: Problem<'_>) {
        let profile = problem.profile;
        self.max_image_slots.sort_unstable();
        self.max_image_slots.dedup();
        let mut room =
            (profile.parameter_bytes / 8).saturating_sub(FIXED_PARAMETERS + u64::from(self.samplers.count_ones()));
        let is_read = |image: &ImageType| image.access == ImageAccess::ReadOnly;
        let types = self.max_image_slots.len() as u32;
        let read_types = self.max_image_slots.iter().filter(|(image, _)| is_read(image)).count() as u32;
        let each = ((room * 7 / 8) as u32 / types.max(1)).min(profile.max_switch_arms);
        for (image, slots) in &mut self.max_image_slots {
            let by_device = if is_read(image) {
                profile.max_read_images / read_types
            } else {
                profile.max_write_images / (types - read_types)
            };
            *slots = each.min(by_device).min(if problem.options().weighs_costs { AUTO_IMAGE_SLOTS } else { u32::MAX });
            room -= u64::from(*slots);
        }
        self.max_buffer_slots = room.min(MAX_BUFFER_SLOTS.min(profile.max_switch_arms).into()) as u32;
    }
}

/// A case with an obstacle is alone in a kernel set that is never built.
#[derive(Clone, Default)]
pub(crate) struct KernelSets {
    all: By<KernelSet>,
    of_case: By<Case, Id<KernelSet>>,
}

impl KernelSets {
    /// With `levels`, kernels are kept apart only for the work of one level, so that more of them can be linked.
    pub fn new(problem: Problem<'_>, levels: Option<&Levels>) -> Self {
        let mut needed_groups: By<Case, u32> = By::repeat(1, problem.cases.len());
        let mut light_items = vec![0u64; levels.map_or(1, |levels| levels.count() as usize)];
        for (id, task) in problem.work.tasks().entries() {
            let case = problem.case(task);
            if case.weight() == 0 {
                light_items[levels.map_or(0, |levels| levels.level(id) as usize)] += task.range.items();
            }
            if case.is_cooperative() && !task.is_solo {
                needed_groups[task.case] = needed_groups[task.case].max(task.range.group_size());
            }
        }
        let light_items = light_items.into_iter().fold(0, u64::max);
        let is_weighed =
            problem.options().weighs_costs && !problem.profile.costs.is_small(light_items.saturating_mul(2));
        let mut kernel_sets = Self::default();
        let mut open: Vec<Id<KernelSet>> = Vec::new();
        for (id, case) in problem.cases.entries() {
            let own = KernelSet::of(problem, id, needed_groups[id], is_weighed);
            let kernel_set = if case.has_obstacle {
                kernel_sets.all.push(own)
            } else if let Some(&host) = open.iter().find(|&&host| kernel_sets.all[host].absorb(&own, problem.profile)) {
                host
            } else {
                open.push(kernel_sets.all.next_id());
                kernel_sets.all.push(own)
            };
            kernel_sets.of_case.push(kernel_set);
        }
        kernel_sets.all.iter_mut().for_each(|kernel_set| kernel_set.share_slots(problem));
        kernel_sets
    }

    #[inline]
    pub fn of(&self, case: Id<Case>) -> Id<KernelSet> {
        self.of_case[case]
    }

    /// The next case is in this one's kernel set, and takes no arm of its switch.
    pub(crate) fn add_case_like(&mut self, case: Id<Case>) {
        self.of_case.push(self.of(case));
    }

    pub fn all(&self) -> &By<KernelSet> {
        &self.all
    }
}

impl Index<Id<KernelSet>> for KernelSets {
    type Output = KernelSet;

    #[inline]
    fn index(&self, id: Id<KernelSet>) -> &KernelSet {
        &self.all[id]
    }
}
