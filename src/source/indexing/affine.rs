//! Sums of multiples of ids and loop rounds, and the box of values that those take.

use std::ops::RangeInclusive;

/// For counted loops within each other.
pub(super) const LOOP_AXES: usize = 3;
/// Where each kind of axis starts. The first three are the global ids, less the offset.
pub(super) const GROUP: usize = 3;
pub(super) const LOCAL: usize = 6;
pub(super) const ROUND: usize = 9;
pub(super) const AXES: usize = ROUND + LOOP_AXES;

/// Nothing that fits a 64-bit integer needs more, and no sum of products of such numbers overflows.
const MAX_FACTOR: i128 = 1 << 64;
pub(super) const MAX_EXTENT: i128 = 1 << 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Affine {
    pub constant: i128,
    pub(super) factors: [i128; AXES],
}

/// The least and the greatest value on each axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bounds(pub(super) [[i128; 2]; AXES]);

impl Bounds {
    pub fn ids(&self) -> [[i128; 2]; 3] {
        [0, 1, 2].map(|axis| self.0[axis])
    }

    /// Those of the items whose global ids lie in this box. `local` is the size of their groups.
    pub(super) fn of_items(ids: [[i128; 2]; 3], local: [i128; 3]) -> Self {
        let mut bounds = [[0; 2]; AXES];
        for (axis, (ids, local)) in ids.into_iter().zip(local).enumerate() {
            let groups = ids.map(|id| id.div_euclid(local));
            (bounds[axis], bounds[GROUP + axis]) = (ids, groups);
            bounds[LOCAL + axis] = if groups[0] == groups[1] { ids.map(|id| id % local) } else { [0, local - 1] };
        }
        Self(bounds)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().any(|[least, most]| least > most)
    }
}

impl Affine {
    pub fn of(constant: i128) -> Self {
        Self { constant, factors: [0; AXES] }
    }

    pub(super) fn axis(axis: usize) -> Self {
        let mut unit = Self::of(0);
        unit.factors[axis] = 1;
        unit
    }

    pub(super) fn as_constant(&self) -> Option<i128> {
        (self.factors == [0; AXES]).then_some(self.constant)
    }

    /// Its value, if it has only one within the bounds.
    pub(super) fn only_value(&self, bounds: &Bounds) -> Option<i128> {
        let (least, most) = self.range(bounds).into_inner();
        (least == most).then_some(least)
    }

    /// The axes along which it changes within the bounds.
    pub(super) fn varying_axes(&self, bounds: &Bounds) -> impl Iterator<Item = usize> {
        (0..AXES).filter(|&axis| self.factors[axis] != 0 && bounds.0[axis][0] < bounds.0[axis][1])
    }

    /// The same modulo 2^64, with each number as near to 0 as it can be.
    pub(super) fn as_address(&self) -> Self {
        let nearest = |number: i128| i128::from(number as i64);
        Self { constant: nearest(self.constant), factors: self.factors.map(nearest) }
    }

    /// This and so many times the other.
    pub fn plus(mut self, times: i128, other: &Self) -> Option<Self> {
        let add = |own: i128, its: i128| own.checked_add(its.checked_mul(times)?).filter(|sum| sum.abs() <= MAX_FACTOR);
        self.constant = add(self.constant, other.constant)?;
        for (own, &its) in self.factors.iter_mut().zip(&other.factors).filter(|(_, its)| **its != 0) {
            *own = add(*own, its)?;
        }
        Some(self)
    }

    pub fn range(&self, bounds: &Bounds) -> RangeInclusive<i128> {
        let (mut least, mut most) = (self.constant, self.constant);
        for (&factor, &[low, high]) in self.factors.iter().zip(&bounds.0).filter(|(factor, _)| **factor != 0) {
            least += (factor * low).min(factor * high);
            most += (factor * low).max(factor * high);
        }
        least..=most
    }

    /// Those of the global ids; `None` if it also depends on how the range is cut into groups.
    pub fn id_factors(&self) -> Option<[i128; 3]> {
        self.factors[GROUP..ROUND].iter().all(|&factor| factor == 0).then(|| [0, 1, 2].map(|axis| self.factors[axis]))
    }

    /// For each loop round it, from the outermost, the factor and the number of rounds.
    pub fn loops(&self, bounds: &Bounds) -> [(i128, i128); LOOP_AXES] {
        std::array::from_fn(|depth| (self.factors[ROUND + depth], bounds.0[ROUND + depth][1] + 1))
    }
}
