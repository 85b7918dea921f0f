//! The accesses of one task, now that its range and its scalars are known.

use super::affine::{Affine, Bounds, GROUP, MAX_EXTENT, ROUND};
use super::forms::range_of;
use super::scope::Scope;
use super::term::{Condition, GuardId, Term, TermId};
use super::{Access, Indexing};
use crate::source::lex::token::{Symbol, sym};

/// What a task gives its kernel.
pub(crate) trait Invocation {
    /// The size, the offset and, where it is settled, the group's size.
    fn axis(&self, axis: usize) -> (u64, u64, Option<u32>);
    fn scalar_bytes(&self, parameter: usize) -> Option<&[u8]>;
    fn image_side(&self, parameter: usize, axis: usize) -> Option<u64>;
}

/// Where an access goes.
pub(crate) struct Reached {
    /// An offset in bytes, or a pixel's coordinates; each is `None` if it is not affine, or may wrap.
    pub at: [Option<Affine>; 3],
    /// No item or round outside these makes it.
    pub bounds: Bounds,
    /// All within them do, up to the `stride_end`.
    pub is_exact: bool,
    /// Within a stride loop, whose counter starts at the id: it ends once the id and the steps so far reach this.
    pub stride_end: Option<i128>,
    /// The step of that loop.
    stride_step: i128,
}

impl Reached {
    /// The least and the greatest offset at which it may be made.
    pub fn offsets(&self) -> Option<[i128; 2]> {
        let at = self.at[0]?;
        let mut boxes = [self.bounds; 2];
        if let Some(end) = self.stride_end {
            // A stride loop has whole rounds, and then one that only the first items make.
            let (rounds, items) = (end.div_euclid(self.stride_step), end.rem_euclid(self.stride_step));
            let [least, most] = self.bounds.0[ROUND];
            boxes[0].0[ROUND] = [least, most.min(rounds - 1)];
            boxes[1].0[ROUND] = [least.max(rounds), most.min(rounds)];
            boxes[1].0[0][1] = self.bounds.0[0][1].min(items - 1);
        }
        let ranges = boxes.iter().filter(|bounds| !bounds.is_empty()).map(|bounds| at.range(bounds).into_inner());
        ranges.reduce(|(a, b), (c, d)| (a.min(c), b.max(d))).map(Into::into)
    }

    /// The same, where some item is sure to make it at each of the two.
    pub fn sure_offsets(&self) -> Option<[i128; 2]> {
        let has_whole_rounds = self.stride_end.is_none() || self.bounds.0[0][1] < self.stride_step;
        let is_by_group = |at: Affine| at.varying_axes(&self.bounds).any(|axis| (GROUP..ROUND).contains(&axis));
        self.offsets().filter(|_| self.is_exact && has_whole_rounds && !self.at[0].is_some_and(is_by_group))
    }
}

pub(crate) struct Evaluator<'a> {
    pub(super) indexing: &'a Indexing,
    pub(super) task: &'a dyn Invocation,
    /// The items that it looks at.
    items: Bounds,
    /// Items and rounds where this is above 0 are of no interest, so a scope may leave them out.
    assumed: Option<Affine>,
    /// Neighbouring accesses mostly share their guard.
    last: (Option<GuardId>, Scope),
}

impl<'a> Evaluator<'a> {
    pub fn new(indexing: &'a Indexing, task: &'a dyn Invocation) -> Self {
        Self::of_items(indexing, task, [0, 1, 2].map(|axis| [0, i128::from(task.axis(axis).0) - 1]), None)
    }

    /// One that looks only at the items with these global ids.
    pub(super) fn of_items(
        indexing: &'a Indexing,
        task: &'a dyn Invocation,
        ids: [[i128; 2]; 3],
        assumed: Option<Affine>,
    ) -> Self {
        let mut items = Bounds::of_items(ids, [0, 1, 2].map(|axis| task.axis(axis).2.map_or(1, i128::from)));
        if assumed.is_some() {
            // It may name the rounds of loops that a guard comes before.
            items.0[ROUND..].fill([0, MAX_EXTENT]);
        }
        Self { indexing, task, items, assumed, last: (None, Scope::of(items)) }
    }

    /// `None` if no item makes it.
    pub fn reach(&mut self, access: &Access) -> Option<Reached> {
        if self.last.0 != access.guard {
            self.last = (access.guard, self.scope(access.guard));
        }
        let scope = &self.last.1;
        (!scope.bounds.is_empty()).then(|| Reached {
            at: [self.address(access.at[0], scope), self.form(access.at[1], scope), self.form(access.at[2], scope)],
            bounds: scope.bounds,
            is_exact: scope.is_exact,
            stride_end: scope.stride_end,
            stride_step: scope.stride_step,
        })
    }

    /// Whether the kernel has a stride loop, whose step is the size of its 1-D range.
    pub fn strides_by_range(&self) -> bool {
        let Some(stride_loop) = self.indexing.stride_loop else { return false };
        let step = self.form(self.indexing.counters[stride_loop.counter].step, &Scope::of(self.items));
        step == Some(Affine::of(self.task.axis(0).0.into())) && (1..3).all(|axis| self.task.axis(axis).0 == 1)
    }

    /// For a kernel with divergent barriers: whether this task's groups each take one way at every condition before them.
    pub fn keeps_groups_together(&self) -> bool {
        let is_between_groups = |before: &Bounds, after: &Bounds| {
            (0..3).all(|axis| {
                let (local, [least, most]) = (self.task.axis(axis).2.map_or(i128::MAX, i128::from), after.0[axis]);
                (least == before.0[axis][0] || least % local == 0)
                    && (most == before.0[axis][1] || (most + 1) % local == 0)
            })
        };
        let is_uniform = |&(condition, guard): &(TermId, Option<GuardId>)| {
            let before = Scope { is_exact: true, ..self.scope(guard) };
            [true, false].into_iter().any(|holds| {
                let mut after = before;
                self.narrow(&mut after, condition, holds);
                after.bounds.is_empty() || (after.is_exact && is_between_groups(&before.bounds, &after.bounds))
            })
        };
        self.indexing.barrier_conditions.as_ref().is_some_and(|conditions| conditions.iter().all(is_uniform))
    }

    pub(super) fn scope(&self, guard: Option<GuardId>) -> Scope {
        let Some(guard) = guard.map(|guard| self.indexing.guards[guard]) else { return Scope::of(self.items) };
        let mut scope = self.scope(guard.outer);
        match guard.condition {
            Condition::Is(term, holds) => self.narrow(&mut scope, term, holds),
            Condition::Counting(counter) => scope.is_exact &= self.count(&mut scope, counter) == Some(true),
        }
        scope
    }

    pub(super) fn narrow(&self, scope: &mut Scope, term: TermId, holds: bool) {
        if scope.bounds.is_empty() {
            return;
        }
        match self.indexing.terms.get(term) {
            Term::Not(inner) => self.narrow(scope, inner, !holds),
            Term::Convert(inner, _) if self.indexing.terms.is_truth(inner) => self.narrow(scope, inner, holds),
            Term::Binary(operator, left, right, _) if operator.is_logical() && holds == (operator == sym::AND) => {
                self.narrow(scope, left, holds);
                self.narrow(scope, right, holds);
            }
            Term::Binary(operator, left, right, _) if operator.is_logical() => {
                // One side is enough, so the box narrows only if the other side is never so.
                match [left, right].map(|side| self.truth(side, scope)) {
                    [Some(left), _] if left != holds => self.narrow(scope, right, holds),
                    [_, Some(right)] if right != holds => self.narrow(scope, left, holds),
                    [None, None] => scope.is_exact = false,
                    _ => {}
                }
            }
            Term::Binary(operator, left, right, _) if operator.gives_truth() => {
                self.compare(scope, operator, [left, right], holds)
            }
            _ => self.compare(scope, sym::NE, [term, TermId::ZERO], holds),
        }
    }

    fn compare(&self, scope: &mut Scope, operator: Symbol, [left, right]: [TermId; 2], holds: bool) {
        let sides = self.form(left, scope).zip(self.form(right, scope));
        // The first is at most 0 if left <= right, and the second if left < right; the others are their mirrors.
        let forms = sides.and_then(|(left, right)| {
            let (less, more) = (left.plus(-1, &right)?, right.plus(-1, &left)?);
            Some([less, less.plus(1, &Affine::of(1))?, more, more.plus(1, &Affine::of(1))?])
        });
        let Some([at_most, below, at_least, above]) = forms else { return scope.is_exact = false };
        let (difference, assumed) = (at_most.range(&scope.bounds), self.assumed.as_ref());
        match (operator, holds) {
            (sym::LT, true) | (sym::GE, false) => scope.keep_up_to_zero(&below, assumed),
            (sym::LE, true) | (sym::GT, false) => scope.keep_up_to_zero(&at_most, assumed),
            (sym::GT, true) | (sym::LE, false) => scope.keep_up_to_zero(&above, assumed),
            (sym::GE, true) | (sym::LT, false) => scope.keep_up_to_zero(&at_least, assumed),
            (sym::EQ, true) | (sym::NE, false) => {
                scope.keep_up_to_zero(&at_most, assumed);
                scope.keep_up_to_zero(&at_least, assumed);
            }
            _ if *difference.start() >= 0 => scope.keep_up_to_zero(&above, assumed),
            _ if *difference.end() <= 0 => scope.keep_up_to_zero(&below, assumed),
            _ => scope.is_exact = false,
        }
    }

    /// Enters a counted loop, and says whether the scope tells each item's rounds exactly. `None` if they are not known.
    fn count(&self, scope: &mut Scope, position: usize) -> Option<bool> {
        let counter = self.indexing.counters[position];
        if scope.bounds.is_empty() {
            return None;
        }
        let (first, end) = (self.form(counter.first, scope)?, self.form(counter.end, scope)?);
        let step = self.form(counter.step, scope)?.as_constant().filter(|&step| step > 0)?;
        let least = *first.range(&scope.bounds).start();
        let ends = end.range(&scope.bounds);
        let past = ends.end() + i128::from(counter.includes_end);
        let is_compared_truly = counter.is_signed || least.min(*ends.start()) >= 0;
        let distance = end.plus(-1, &first)?;
        let rounds =
            (distance.range(&scope.bounds).end() + i128::from(counter.includes_end) + step - 1).div_euclid(step);
        if !is_compared_truly || !range_of(counter.scalar).contains(&(past - 1 + step)) || rounds > MAX_EXTENT {
            return None;
        }
        let axis = ROUND + counter.depth;
        scope.bounds.0[axis] = [0, rounds - 1];
        let value = first.plus(step, &Affine::axis(axis))?;
        scope.counters[counter.depth] = Some((position, value));
        if let Some(assumed) = &self.assumed {
            let past_end = value.plus(-1, &end)?.plus(1, &Affine::of((!counter.includes_end).into()))?;
            scope.keep_up_to_zero(&past_end, Some(assumed));
        }
        let from_id = distance.plus(1, &Affine::axis(0))?.as_constant().filter(|_| counter.depth == 0);
        if let Some(end) = from_id {
            (scope.stride_end, scope.stride_step) = (Some(end + i128::from(counter.includes_end)), step);
        }
        Some(from_id.is_some() || distance.only_value(&scope.bounds).is_some())
    }
}
