//! The ranges of tasks, and their checks.

use std::fmt;

use super::Kernel;
use super::tuning::safe_group;
use crate::schedule::NdRange;
use crate::source::Uses;

/// Some drivers count the items of a launch in 32 bits.
const MAX_ITEMS: u64 = u32::MAX as u64;

/// A size or an offset in one to three dimensions, made from a `usize` or an array of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dims {
    /// Unused sides are 1.
    sides: [usize; 3],
    count: u8,
}

impl Dims {
    fn padded(self, with: u64) -> [u64; 3] {
        [0, 1, 2].map(|axis| if axis < self.count { self.sides[usize::from(axis)] as u64 } else { with })
    }

    pub(super) fn of_range(sides: [u64; 3], count: u8) -> Self {
        Self { sides: [0, 1, 2].map(|axis| if axis < count { sides[usize::from(axis)] as usize } else { 1 }), count }
    }

    /// As a global range, with no offset and no group size yet.
    #[inline(always)]
    pub(super) fn range(&self) -> NdRange {
        NdRange { global: self.sides.map(|side| side as u64), offset: [0; 3], local: None, dimensions: self.count }
    }

    pub(super) fn is_empty(self) -> bool {
        self.padded(1).contains(&0)
    }
}

impl fmt::Display for Dims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sides[..usize::from(self.count)].iter().map(usize::to_string).collect::<Vec<_>>().join(" x "))
    }
}

impl From<usize> for Dims {
    fn from(x: usize) -> Self {
        Self { sides: [x, 1, 1], count: 1 }
    }
}

impl From<[usize; 1]> for Dims {
    fn from([x]: [usize; 1]) -> Self {
        x.into()
    }
}

impl From<[usize; 2]> for Dims {
    fn from([x, y]: [usize; 2]) -> Self {
        Self { sides: [x, y, 1], count: 2 }
    }
}

impl From<[usize; 3]> for Dims {
    fn from(sides: [usize; 3]) -> Self {
        Self { sides, count: 3 }
    }
}

impl crate::schedule::Task {
    /// The local size and the offset, where the user gave them.
    pub(super) fn given_dims(&self) -> (Option<Dims>, Option<Dims>) {
        let range = &self.range;
        let local = self.keeps_local.then(|| Dims::of_range(range.local_sides().map(u64::from), range.dimensions));
        (local, (range.offset != [0; 3]).then(|| Dims::of_range(range.offset, range.dimensions)))
    }
}

impl Kernel {
    /// Checks a range against the kernel and the device, and gives it its offset, and its group size if the kernel can tell.
    #[inline(always)]
    pub(super) fn settle(
        &self,
        range: &mut NdRange,
        local: Option<&Dims>,
        offset: Option<&Dims>,
    ) -> Result<(), String> {
        let is_blind = !self.info().uses.intersects(Uses::GROUPS) && !self.info().uses.is_cooperative();
        if local.is_none()
            && offset.is_none()
            && is_blind
            && self.facts().required_group.is_none()
            && (1..1 << 31).contains(&range.items())
        {
            return Ok(());
        }
        self.settle_fully(range, local.copied(), offset.copied(), is_blind)
    }

    fn settle_fully(
        &self,
        range: &mut NdRange,
        local: Option<Dims>,
        offset: Option<Dims>,
        is_blind: bool,
    ) -> Result<(), String> {
        if range.items() == 0 {
            // An empty range has no dimensions to speak of, and may be given some later.
            range.dimensions = local.or(offset).map_or(range.dimensions, |dims| dims.count.max(range.dimensions));
        }
        let global = Dims::of_range(range.global, range.dimensions);
        range.offset = offset.map_or([0; 3], |offset| offset.padded(0));
        for (field, dims) in [("local", local), ("offset", offset)] {
            if let Some(dims) = dims.filter(|dims| dims.count != global.count && !global.is_empty()) {
                return Err(format!("`{field}` has {} dimensions, but `global` has {}", dims.count, global.count));
            }
        }
        let most_id = u64::MAX >> (65 - 8 * self.session().device.profile.pointer_bytes);
        if range.items() > MAX_ITEMS
            || (0..3).any(|axis| range.offset[axis].saturating_add(range.global[axis]) > most_id)
        {
            return Err(format!(
                "the range {global} passes the limit of {MAX_ITEMS} items a task, or its offset passes {most_id}: split the task"
            ));
        }
        let required = self.facts().required_group.map(|sides| sides.map(u64::from));
        if let Some(sides) = local.map(|local| local.padded(1)).or(required) {
            range.local = Some(self.checked_group(range, sides, required)?);
        } else if !is_blind {
            range.local = Some(self.default_group(range));
        }
        Ok(())
    }

    pub(super) fn default_group(&self, range: &NdRange) -> [u16; 3] {
        let profile = &self.session().device.profile;
        range.default_local(safe_group(self.info(), self.facts(), profile), profile)
    }

    fn checked_group(&self, range: &NdRange, sides: [u64; 3], required: Option<[u64; 3]>) -> Result<[u16; 3], String> {
        let (limits, most) = (self.session().device.profile.max_group_sides, u64::from(self.facts().max_group));
        let shown = |sides| Dims::of_range(sides, range.dimensions);
        if let Some(required) = required.filter(|&required| {
            required != sides
                || required[usize::from(range.dimensions)..].iter().any(|&side| side > 1) && range.items() > 0
        }) {
            return Err(format!("the kernel requires groups of {}, not {}", Dims::of_range(required, 3), shown(sides)));
        }
        if sides.contains(&0)
            || sides.iter().zip(limits).any(|(&side, limit)| side > limit)
            || sides.iter().fold(1u64, |all, &side| all.saturating_mul(side)) > most
        {
            return Err(format!(
                "`local` is {}, but this kernel can have from 1 to {most} items a group here, and sides up to {}",
                shown(sides),
                shown(limits)
            ));
        }
        let sides = sides.map(|side| side as u16);
        if range.items() > 0
            && !(NdRange { local: Some(sides), ..*range }).is_uniform()
            && !self.module.text().allows_uneven_groups
        {
            return Err(format!(
                "`global` ({}) is not a multiple of `local` ({})",
                shown(range.global),
                shown(sides.map(u64::from))
            ));
        }
        Ok(sides)
    }
}
