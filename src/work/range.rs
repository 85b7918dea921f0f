//! The ranges of tasks.

use std::fmt;

use super::profile::Profile;

/// A size or an offset in one to three dimensions, made from a `usize` or an array of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dims {
    /// Unused sides are 1.
    sides: [usize; 3],
    count: u8,
}

impl Dims {
    /// With this on the axes that it lacks.
    pub(crate) fn padded(self, with: u64) -> [u64; 3] {
        [0, 1, 2].map(|axis| if axis < self.count { self.sides[usize::from(axis)] as u64 } else { with })
    }

    pub(crate) fn new(sides: [u64; 3], count: u8) -> Self {
        Self { sides: [0, 1, 2].map(|axis| if axis < count { sides[usize::from(axis)] as usize } else { 1 }), count }
    }

    /// As a global range, with no offset and no group size yet.
    #[inline(always)]
    pub(crate) fn range(&self) -> NdRange {
        let [x, y, z] = self.sides;
        NdRange { global: [x as u64, y as u64, z as u64], offset: [0; 3], local: None, dimensions: self.count }
    }

    pub(crate) fn dimensions(self) -> u8 {
        self.count
    }

    pub(crate) fn is_empty(self) -> bool {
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

/// Unused dimensions have size 1 and offset 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NdRange {
    pub global: [u64; 3],
    pub offset: [u64; 3],
    /// `None` only where the kernel cannot tell.
    pub local: Option<[u16; 3]>,
    pub dimensions: u8,
}

impl NdRange {
    /// The product is known to fit: it is checked when the task is recorded.
    #[inline]
    pub fn items(&self) -> u64 {
        self.global[0].saturating_mul(self.global[1]).saturating_mul(self.global[2])
    }

    /// Sides or offsets, in as many dimensions as it has.
    pub fn dims(&self, sides: [u64; 3]) -> Dims {
        Dims::new(sides, self.dimensions)
    }

    pub fn local_sides(&self) -> [u32; 3] {
        self.local.unwrap_or([1; 3]).map(u32::from)
    }

    pub fn group_size(&self) -> u32 {
        self.local_sides().iter().product()
    }

    pub fn groups(&self) -> u64 {
        self.items() / u64::from(self.group_size())
    }

    /// Whether its groups span several rows.
    pub fn is_tiled(&self) -> bool {
        self.group_size() > self.local_sides()[0]
    }

    pub fn is_uniform(&self) -> bool {
        self.local.is_none_or(|local| (0..3).all(|axis| self.global[axis].is_multiple_of(local[axis].into())))
    }

    /// The group for a task that gave none: on each axis the largest divisor that still fits,
    /// and on the first a multiple of the warp width if there is one.
    pub fn default_local(&self, max_group: u32, profile: &Profile) -> [u16; 3] {
        let mut room = u64::from(max_group.clamp(1, 256));
        [0, 1, 2].map(|axis| {
            let size = self.global[axis].max(1);
            let most = room.min(size).min(profile.max_group_sides[axis]);
            let largest =
                |step: u64| (1..=most / step).rev().map(|count| count * step).find(|&side| size.is_multiple_of(side));
            let side = largest(if axis == 0 { profile.warp.into() } else { 1 }).or_else(|| largest(1)).unwrap_or(1);
            room /= side;
            side as u16
        })
    }
}
