//! The items and the loop rounds that get to one place in a kernel.

use super::affine::{AXES, Affine, Bounds, GROUP, ROUND};

/// What is known under some guards.
#[derive(Clone, Copy)]
pub(super) struct Scope {
    /// No item or round outside these gets here.
    pub bounds: Bounds,
    /// All within them do, up to the `stride_end`.
    pub is_exact: bool,
    /// Within a stride loop, whose counter starts at the id: it ends once the id and the steps so far reach this.
    pub stride_end: Option<i128>,
    pub stride_step: i128,
    /// The value of each open counter.
    pub counters: [Option<(usize, Affine)>; AXES - ROUND],
}

impl Scope {
    pub fn of(bounds: Bounds) -> Self {
        Self { bounds, is_exact: true, stride_end: None, stride_step: 1, counters: [None; AXES - ROUND] }
    }

    /// Keeps the part of the box where the form can be at most 0, together with the one that is `assumed` to be.
    pub fn keep_up_to_zero(&mut self, form: &Affine, assumed: Option<&Affine>) {
        let range = form.range(&self.bounds);
        if *range.end() <= 0 || self.bounds.is_empty() {
            return;
        }
        if *range.start() > 0 || assumed.is_some_and(|assumed| self.are_contradictory(form, assumed)) {
            return self.bounds.0[0] = [0, -1];
        }
        // A box can hold a limit on one axis exactly, unless that is a group's or a local id, on which the global id depends.
        let mut axes = form.varying_axes(&self.bounds);
        self.is_exact &= axes.next().is_some_and(|axis| !(GROUP..ROUND).contains(&axis)) && axes.next().is_none();
        drop(axes);
        for (&factor, [low, high]) in form.factors.iter().zip(&mut self.bounds.0) {
            match factor.signum() {
                1 => *high = (*high).min(*low - range.start() / factor),
                -1 => *low = (*low).max(*high - range.start() / factor),
                _ => {}
            }
        }
    }

    /// Whether a sum of the two in which one axis cancels is always above 0, so that they are never both at most 0.
    fn are_contradictory(&self, a: &Affine, b: &Affine) -> bool {
        let mut opposed = a.factors.iter().zip(&b.factors).filter(|(a, b)| a.signum() * b.signum() < 0);
        opposed.any(|(a_factor, b_factor)| {
            let sum = Affine::of(0).plus(b_factor.abs(), a).and_then(|sum| sum.plus(a_factor.abs(), b));
            sum.is_some_and(|sum| *sum.range(&self.bounds).start() > 0)
        })
    }
}
