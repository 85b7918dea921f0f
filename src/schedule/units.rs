//! Which members share an uber-kernel. It depends on the whole batch, so every wave uses the same text.

use super::{Problem, Profile, Strategy, cost};
use crate::source::{ImageAccess, ImageType, ParamKind};

/// Building takes longer per kernel the more there are.
const MAX_MEMBERS: usize = 128;
/// Past these, the driver's cost for each argument dwarfs that of one more launch.
const MAX_BUFFER_SLOTS: u64 = 512;
const AUTO_IMAGE_SLOTS: u32 = 32;
/// The parameters that every uber-kernel may have: table, map, pool and constant arena.
const FIXED_PARAMETERS: u64 = 4;

/// The members of one uber-kernel, and the limits that they have together.
#[derive(Clone, Debug, Default)]
pub(crate) struct Unit {
    pub members: Vec<u32>,
    pub max_group: u32,
    pub weight: u32,
    /// Whether its kernels were kept apart from hungrier ones, which a program for it must respect.
    pub is_weighed: bool,
    /// What program-scope constants leave for the constant arena.
    pub constant_room: u64,
    pub max_buffer_slots: u32,
    /// Sorted by type.
    pub max_image_slots: Vec<(ImageType, u32)>,
    family: u64,
    needed_group: u32,
    private_bytes: u64,
    samplers: u32,
}

impl Unit {
    fn of(problem: Problem<'_>, index: usize, needed_group: u32, is_weighed: bool) -> Self {
        let member = &problem.members[index];
        let images = member.kernel.params.iter().filter_map(|param| match param.kind {
            ParamKind::Image(image) => Some((image, 0)),
            _ => None,
        });
        let mut unit = Self {
            members: vec![index as u32],
            max_group: member.max_group,
            weight: member.weight(),
            is_weighed,
            constant_room: problem.profile.constant_bytes.saturating_sub(member.kernel.constant_bytes),
            max_buffer_slots: 0,
            max_image_slots: images.collect(),
            family: member.family,
            // Such a task runs solo, and has no say in its kernel's company.
            needed_group: needed_group.min(member.max_group),
            private_bytes: member.kernel.private_bytes,
            samplers: member.samplers,
        };
        unit.max_image_slots.sort_unstable();
        unit.max_image_slots.dedup();
        unit
    }

    /// Takes in a unit of one member, if they can share a program.
    fn absorb(&mut self, other: &Self, profile: &Profile) -> bool {
        let private_bytes = self.private_bytes + other.private_bytes;
        let max_group = self.max_group.min(other.max_group).min(profile.group_by_stack(private_bytes));
        let needed_group = self.needed_group.max(other.needed_group);
        let constant_room = self.constant_room.saturating_sub(profile.constant_bytes - other.constant_room);
        let fits = self.family == other.family
            && self.members.len() < MAX_MEMBERS
            && (!self.is_weighed || self.weight == other.weight)
            && needed_group <= max_group
            && constant_room >= (profile.constant_bytes / 4).min(self.constant_room).min(other.constant_room).max(1)
            && (self.samplers | other.samplers).count_ones() <= profile.max_samplers;
        if fits {
            (self.max_group, self.needed_group, self.constant_room, self.private_bytes) =
                (max_group, needed_group, constant_room, private_bytes);
            self.weight = self.weight.max(other.weight);
            self.samplers |= other.samplers;
            self.members.extend(&other.members);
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
        let each = (room * 7 / 8) as u32 / types.max(1);
        for (image, slots) in &mut self.max_image_slots {
            let by_device = if is_read(image) {
                profile.max_read_images / read_types
            } else {
                profile.max_write_images / (types - read_types)
            };
            *slots =
                each.min(by_device).min(if problem.strategy == Strategy::Auto { AUTO_IMAGE_SLOTS } else { u32::MAX });
            room -= u64::from(*slots);
        }
        self.max_buffer_slots = room.min(MAX_BUFFER_SLOTS) as u32;
    }
}

/// The units, and the unit of each member. A member with an obstacle is alone in one that is never built.
pub(crate) fn assign(problem: Problem<'_>) -> (Vec<Unit>, Vec<usize>) {
    let mut needed_groups = vec![1; problem.members.len()];
    let mut light_items = 0u64;
    for task in &problem.work.tasks {
        let member = problem.member(task);
        if member.weight() == 0 {
            light_items = light_items.saturating_add(task.range.items());
        }
        if member.is_cooperative() && !task.is_solo {
            let needed = &mut needed_groups[task.member as usize];
            *needed = task.range.group_size().max(*needed);
        }
    }
    let is_weighed = problem.strategy == Strategy::Auto && !cost::is_small(problem, light_items.saturating_mul(2));
    let mut units: Vec<Unit> = Vec::new();
    let mut open = Vec::new();
    let mut unit_of = Vec::with_capacity(problem.members.len());
    for (index, member) in problem.members.iter().enumerate() {
        let own = Unit::of(problem, index, needed_groups[index], is_weighed);
        let found = open
            .iter()
            .copied()
            .find(|&unit: &usize| !member.has_obstacle && units[unit].absorb(&own, problem.profile));
        unit_of.push(found.unwrap_or(units.len()));
        if found.is_none() {
            open.extend((!member.has_obstacle).then_some(units.len()));
            units.push(own);
        }
    }
    units.iter_mut().for_each(|unit| unit.share_slots(problem));
    (units, unit_of)
}
