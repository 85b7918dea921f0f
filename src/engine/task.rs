//! A task while it is being described, and the checks of its range.

use std::cell::Cell;
use std::fmt;

use super::tuning::safe_group;
use super::{Arg, Kernel};
use crate::Error;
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

pub(super) struct Description {
    pub global: Dims,
    pub local: Option<Dims>,
    pub offset: Option<Dims>,
    pub args: Vec<Arg>,
    pub name: Option<String>,
    pub is_solo: bool,
    /// Why the engine could not make one of its own steps.
    pub failure: Option<Error>,
}

thread_local! {
    /// The last task's description, kept so that the next allocates nothing.
    static SPARE: Cell<Option<Box<Description>>> = const { Cell::new(None) };
}

/// A kernel, a range and arguments, to give to [`Batch::push`](crate::Batch::push), which checks them.
#[must_use = "a task does nothing until it is pushed to a batch"]
pub struct Task<'k> {
    pub(super) kernel: Option<&'k Kernel>,
    /// Behind a box, so that each step of the builder moves two words.
    pub(super) description: Box<Description>,
}

impl<'k> Task<'k> {
    #[inline]
    pub(super) fn new(kernel: &'k Kernel, global: Dims) -> Self {
        let mut description = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_else(Self::blank);
        (description.global, description.local, description.offset, description.is_solo) = (global, None, None, false);
        Self { kernel: Some(kernel), description }
    }

    fn blank() -> Box<Description> {
        Box::new(Description {
            global: 0.into(),
            local: None,
            offset: None,
            args: Vec::new(),
            name: None,
            is_solo: false,
            failure: None,
        })
    }

    pub(super) fn failed(error: Error) -> Self {
        let mut description = Self::blank();
        description.failure = Some(error);
        Self { kernel: None, description }
    }

    #[inline]
    pub(super) fn recycle(mut self) {
        self.description.args.clear();
        self.description.name = None;
        let _ = SPARE.try_with(|spare| spare.set(Some(self.description)));
    }

    /// Adds the next argument. [`Arg`] lists what each kind of parameter takes.
    #[inline]
    pub fn arg(mut self, value: impl Into<Arg>) -> Self {
        self.description.args.push(value.into());
        self
    }

    /// Sets the group size. Without it, that is the kernel's `reqd_work_group_size`, or a divisor of the range.
    pub fn local(mut self, size: impl Into<Dims>) -> Self {
        self.description.local = Some(size.into());
        self
    }

    /// Sets the global offset.
    pub fn offset(mut self, offset: impl Into<Dims>) -> Self {
        self.description.offset = Some(offset.into());
        self
    }

    /// Names the task in errors and explanations.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.description.name = Some(name.into());
        self
    }

    /// Keeps the task in a launch of its own.
    pub fn solo(mut self) -> Self {
        self.description.is_solo = true;
        self
    }
}

impl fmt::Debug for Task<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("kernel", &self.kernel)
            .field("global", &self.description.global)
            .field("args", &self.description.args)
            .finish_non_exhaustive()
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
