//! The accesses of one task, now that its range and its scalars are known.

use std::ops::RangeInclusive;

use super::affine::{AXES, Affine, Bounds, GROUP, LOCAL, MAX_EXTENT, ROUND};
use super::term::{Condition, GuardId, RangeFact, Term, TermId};
use super::{Access, Indexing};
use crate::source::scalar::ScalarType;
use crate::source::token::{Symbol, sym};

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
    /// Within the kernel's stride loop, where that starts at the id: it ends once the id and the steps so far reach this.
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
        self.offsets()
            .filter(|_| self.is_exact && has_whole_rounds && self.at[0].is_some_and(|at| at.id_factors().is_some()))
    }
}

/// What is known under some guards.
#[derive(Clone, Copy)]
struct Scope {
    bounds: Bounds,
    is_exact: bool,
    stride_end: Option<i128>,
    stride_step: i128,
    /// The value of each open counter.
    counters: [Option<(usize, Affine)>; AXES - ROUND],
}

pub(crate) struct Evaluator<'a> {
    indexing: &'a Indexing,
    task: &'a dyn Invocation,
    /// Neighbouring accesses mostly share their guard.
    last: (Option<GuardId>, Scope),
}

fn range_of(scalar: ScalarType) -> RangeInclusive<i128> {
    let bits = 8 * scalar.size();
    if scalar.is_unsigned() { 0..=(1 << bits) - 1 } else { -(1 << (bits - 1))..=(1 << (bits - 1)) - 1 }
}

impl Scope {
    fn of(task: &dyn Invocation) -> Self {
        let mut bounds = Bounds([[0; 2]; AXES]);
        for axis in 0..3 {
            let (size, _, local) = task.axis(axis);
            let local = local.map_or(1, u64::from);
            for (start, extent) in [(0, size), (GROUP, size.div_ceil(local)), (LOCAL, local)] {
                bounds.0[start + axis][1] = i128::from(extent) - 1;
            }
        }
        Self { bounds, is_exact: true, stride_end: None, stride_step: 1, counters: [None; AXES - ROUND] }
    }

    /// Keeps the part of the box where the form can be at most 0.
    fn keep_up_to_zero(&mut self, form: &Affine) {
        let range = form.range(&self.bounds);
        if *range.end() <= 0 {
            return;
        }
        if *range.start() > 0 {
            return self.bounds.0[0] = [0, -1];
        }
        self.is_exact &= form.id_factors().is_some() && form.factors.iter().filter(|&&factor| factor != 0).count() == 1;
        for (&factor, [low, high]) in form.factors.iter().zip(&mut self.bounds.0) {
            match factor.signum() {
                1 => *high = (*high).min(*low - range.start() / factor),
                -1 => *low = (*low).max(*high - range.start() / factor),
                _ => {}
            }
        }
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(indexing: &'a Indexing, task: &'a dyn Invocation) -> Self {
        Self { indexing, task, last: (None, Scope::of(task)) }
    }

    /// `None` if no item makes it.
    pub fn reach(&mut self, access: &Access) -> Option<Reached> {
        if self.last.0 != access.guard {
            self.last = (access.guard, self.scope(access.guard));
        }
        let scope = &self.last.1;
        (!scope.bounds.is_empty()).then(|| Reached {
            at: access.at.map(|term| self.form(term, scope)),
            bounds: scope.bounds,
            is_exact: scope.is_exact,
            stride_end: scope.stride_end,
            stride_step: scope.stride_step,
        })
    }

    /// Whether the kernel has a stride loop, whose step is the size of its 1-D range.
    pub fn strides_by_range(&self) -> bool {
        let Some(stride_loop) = self.indexing.stride_loop else { return false };
        let step = self.form(self.indexing.counters[stride_loop.counter].step, &Scope::of(self.task));
        step == Some(Affine::of(self.task.axis(0).0.into())) && (1..3).all(|axis| self.task.axis(axis).0 == 1)
    }

    fn scope(&self, guard: Option<GuardId>) -> Scope {
        let Some(guard) = guard.map(|guard| self.indexing.guards[guard]) else { return Scope::of(self.task) };
        let mut scope = self.scope(guard.outer);
        match guard.condition {
            Condition::Is(term, holds) => self.narrow(&mut scope, term, holds),
            Condition::Counting(counter) => scope.is_exact &= self.count(&mut scope, counter) == Some(true),
        }
        scope
    }

    fn narrow(&self, scope: &mut Scope, term: TermId, holds: bool) {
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
            Term::Binary(operator, ..) if operator.is_logical() => scope.is_exact = false,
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
        let difference = at_most.range(&scope.bounds);
        match (operator, holds) {
            (sym::LT, true) | (sym::GE, false) => scope.keep_up_to_zero(&below),
            (sym::LE, true) | (sym::GT, false) => scope.keep_up_to_zero(&at_most),
            (sym::GT, true) | (sym::LE, false) => scope.keep_up_to_zero(&above),
            (sym::GE, true) | (sym::LT, false) => scope.keep_up_to_zero(&at_least),
            (sym::EQ, true) | (sym::NE, false) => {
                scope.keep_up_to_zero(&at_most);
                if !scope.bounds.is_empty() {
                    scope.keep_up_to_zero(&at_least);
                }
            }
            _ if *difference.start() >= 0 => scope.keep_up_to_zero(&above),
            _ if *difference.end() <= 0 => scope.keep_up_to_zero(&below),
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
        scope.counters[counter.depth] = Some((position, first.plus(step, &Affine::axis(axis))?));
        let from_id = distance.plus(1, &Affine::axis(0))?.as_constant();
        if let Some(end) = from_id.filter(|_| self.indexing.stride_loop.is_some_and(|it| it.counter == position)) {
            scope.stride_end = Some(end + i128::from(counter.includes_end));
            scope.stride_step = step;
            return Some(true);
        }
        Some(distance.as_constant().is_some())
    }

    fn form(&self, term: TermId, scope: &Scope) -> Option<Affine> {
        match self.indexing.terms.get(term) {
            Term::Unknown | Term::Not(_) => None,
            Term::Constant(value) => Some(Affine::of(value)),
            Term::Parameter { position, lane, scalar } => {
                let bytes = self.task.scalar_bytes(position)?.chunks_exact(scalar.size()).nth(lane.into())?;
                let value = bytes.iter().rev().fold(0, |value, &byte| value << 8 | i128::from(byte));
                wrapped(Affine::of(value), scalar, scope)
            }
            Term::ImageSide { position, axis } => {
                self.task.image_side(position, axis).map(|side| Affine::of(side.into()))
            }
            Term::Range(fact, axis) => self.range_fact(fact, axis),
            Term::Counter(position) => {
                scope.counters.iter().flatten().find(|open| open.0 == position).map(|open| open.1)
            }
            Term::Convert(inner, scalar) => wrapped(self.form(inner, scope)?, scalar, scope),
            Term::Within(inner, bits) => self.form(inner, scope).filter(|form| {
                let range = form.range(&scope.bounds);
                -(1 << bits) <= *range.start() && *range.end() < 1 << bits
            }),
            Term::Binary(operator, left, right, scalar) => {
                let form = arithmetic(operator, self.form(left, scope)?, self.form(right, scope)?, scalar)?;
                let form = self.with_whole_ids(form)?;
                // To overflow a signed type is undefined, so no compiler need wrap as we would.
                wrapped(form, scalar, scope).filter(|wrapped| scalar.is_unsigned() || *wrapped == form)
            }
        }
    }

    fn range_fact(&self, fact: RangeFact, axis: usize) -> Option<Affine> {
        let (size, offset, local) = self.task.axis(axis);
        let local = local.map(u64::from).filter(|&local| size.is_multiple_of(local));
        let id = |start: usize, extent: u64| if extent > 1 { Affine::axis(start + axis) } else { Affine::of(0) };
        match fact {
            RangeFact::GlobalId => id(0, size).plus(1, &Affine::of(offset.into())),
            RangeFact::GroupId if local? == 1 => Some(id(0, size)),
            RangeFact::GroupId => Some(id(GROUP, size / local?)),
            RangeFact::LocalId if local? == size => Some(id(0, size)),
            RangeFact::LocalId => Some(id(LOCAL, local?)),
            RangeFact::GlobalSize => Some(Affine::of(size.into())),
            RangeFact::LocalSize => Some(Affine::of(local?.into())),
            RangeFact::Groups => Some(Affine::of((size / local?).into())),
            RangeFact::Offset => Some(Affine::of(offset.into())),
        }
    }

    /// Puts the global id in the place of the group's times its size plus the local one.
    fn with_whole_ids(&self, mut form: Affine) -> Option<Affine> {
        for axis in 0..3 {
            let factor = form.factors[LOCAL + axis];
            if factor != 0 && form.factors[GROUP + axis] == factor * i128::from(self.task.axis(axis).2?) {
                (form.factors[LOCAL + axis], form.factors[GROUP + axis]) = (0, 0);
                form = form.plus(factor, &Affine::axis(axis))?;
            }
        }
        Some(form)
    }
}

/// The form's value in this type, unless it wraps for some items and not for others.
fn wrapped(form: Affine, scalar: ScalarType, scope: &Scope) -> Option<Affine> {
    let (values, room) = (form.range(&scope.bounds), range_of(scalar));
    if room.contains(values.start()) && room.contains(values.end()) {
        return Some(form);
    }
    let period = room.end() - room.start() + 1;
    let [turns, last_turns] = [values.start(), values.end()].map(|value| (value - room.start()).div_euclid(period));
    form.plus(-turns, &Affine::of(period)).filter(|_| turns == last_turns)
}

fn arithmetic(operator: Symbol, left: Affine, right: Affine, scalar: ScalarType) -> Option<Affine> {
    let times = |form: &Affine, factor: i128| Affine::of(0).plus(factor, form);
    let shift = |count: i128| count & (8 * scalar.size() as i128 - 1);
    match (left.as_constant(), operator, right.as_constant()) {
        (_, sym::PLUS, _) => left.plus(1, &right),
        (_, sym::MINUS, _) => left.plus(-1, &right),
        (_, sym::STAR, Some(factor)) => times(&left, factor),
        (Some(factor), sym::STAR, _) => times(&right, factor),
        (_, sym::SHL, Some(count)) => times(&left, 1 << shift(count)),
        (_, sym::SLASH, Some(1)) => Some(left),
        (Some(a), sym::SLASH, Some(b)) => a.checked_div(b).map(Affine::of),
        (Some(a), sym::PERCENT, Some(b)) => a.checked_rem(b).map(Affine::of),
        (Some(a), sym::SHR, Some(count)) => Some(Affine::of(a >> shift(count))),
        (Some(a), sym::AMP, Some(b)) => Some(Affine::of(a & b)),
        (Some(a), sym::PIPE, Some(b)) => Some(Affine::of(a | b)),
        (Some(a), sym::CARET, Some(b)) => Some(Affine::of(a ^ b)),
        _ => None,
    }
}
