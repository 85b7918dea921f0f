//! The bytes or pixels that each item of a task touches through one argument.

use crate::source::{Affine, Reached, hull};

/// Three ids, and the rounds of a loop that strides over all the items' elements.
const AXES: usize = 4;
const ROUNDS: usize = 3;

/// An item touches only `window`, moved by each stride times its id or round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Footprint {
    strides: [i128; AXES],
    /// The least and the greatest value on each axis.
    bounds: [[i128; 2]; AXES],
    pub window: [i128; 2],
}

impl Footprint {
    /// Of one access of `bytes` at `at`; and whether it stays in one place within the window.
    pub fn of(at: &Affine, bytes: u32, reached: &Reached) -> Option<(Self, bool)> {
        let ([x, y, z], [xs, ys, zs]) = (at.id_factors()?, reached.bounds.ids());
        let mut footprint = Self {
            strides: [x, y, z, 0],
            bounds: [xs, ys, zs, [0, 0]],
            window: [at.constant, at.constant + i128::from(bytes)],
        };
        let least_stride = [x, y, z].iter().map(|stride| stride.abs()).filter(|&stride| stride > 0).min();
        let mut is_fixed = true;
        for (stride, rounds) in
            at.loops(&reached.bounds).into_iter().filter(|&(stride, rounds)| stride != 0 && rounds > 1)
        {
            if least_stride.is_none_or(|least| stride.abs() < least) {
                footprint.window[usize::from(stride > 0)] += stride * (rounds - 1);
                is_fixed = false;
            } else if footprint.has_rounds() {
                return None;
            } else {
                (footprint.strides[ROUNDS], footprint.bounds[ROUNDS]) = (stride, [0, rounds - 1]);
            }
        }
        Some((footprint, is_fixed))
    }

    /// Whether each item's window ends where the next one's starts.
    pub fn is_dense(&self) -> bool {
        self.strides[0] == self.window[1] - self.window[0]
    }

    pub fn has_rounds(&self) -> bool {
        self.strides[ROUNDS] != 0
    }

    pub fn moved_by(self, bytes: u64) -> Self {
        Self { window: self.window.map(|end| end + i128::from(bytes)), ..self }
    }

    /// One that covers both; `None` if they step differently.
    pub fn with(&self, other: &Self) -> Option<Self> {
        let (long, short) = if self.has_rounds() { (self, other) } else { (other, self) };
        let axes = if short.has_rounds() { AXES } else { ROUNDS };
        (long.strides[..axes] == short.strides[..axes]).then(|| Self {
            strides: long.strides,
            bounds: std::array::from_fn(|axis| hull(self.bounds[axis], other.bounds[axis])),
            window: hull(self.window, other.window),
        })
    }

    /// Whether no two items, and no two rounds, touch the same.
    pub fn is_exclusive(&self) -> bool {
        let mut axes: [_; AXES] =
            std::array::from_fn(|axis| (self.strides[axis].abs(), self.bounds[axis][1] - self.bounds[axis][0]));
        axes.sort_unstable();
        let mut width = self.window[1] - self.window[0];
        axes.into_iter().filter(|&(_, steps)| steps > 0).all(|(stride, steps)| {
            let is_clear = width <= stride;
            width += stride * steps;
            is_clear
        })
    }

    /// Whether all that the other touches, the same item touches in this one.
    pub fn covers(&self, other: &Self) -> bool {
        self.with(other) == Some(*self)
    }

    /// From the first that any item touches to past the last.
    pub fn extent(&self) -> [i128; 2] {
        self.strides.iter().zip(self.bounds).fold(self.window, |[start, end], (&stride, [low, high])| {
            [start + (stride * low).min(stride * high), end + (stride * low).max(stride * high)]
        })
    }
}
