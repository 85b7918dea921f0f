//! The value of a term for the items of a scope, as an affine form.

use std::ops::RangeInclusive;

use super::affine::{Affine, Bounds, GROUP, LOCAL};
use super::evaluate::Evaluator;
use super::scope::Scope;
use super::term::{RangeFact, Term, TermId};
use crate::source::lex::token::{Symbol, sym};
use crate::source::typing::scalar::ScalarType;

pub(super) fn range_of(scalar: ScalarType) -> RangeInclusive<i128> {
    let bits = 8 * scalar.size();
    if scalar.is_unsigned() { 0..=(1 << bits) - 1 } else { -(1 << (bits - 1))..=(1 << (bits - 1)) - 1 }
}

impl Evaluator<'_> {
    pub(super) fn form(&self, term: TermId, scope: &Scope) -> Option<Affine> {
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
            Term::Select(condition, first, second) => {
                self.form(if self.truth(condition, scope)? { first } else { second }, scope)
            }
            Term::Convert(inner, scalar) => wrapped(self.form(inner, scope)?, scalar, scope),
            Term::Within(inner, bits) => self.form(inner, scope).filter(|form| {
                let range = form.range(&scope.bounds);
                -(1 << bits) <= *range.start() && *range.end() < 1 << bits
            }),
            Term::Binary(operator, left, right, scalar) => {
                let sides = [self.form(left, scope)?, self.form(right, scope)?];
                let form = self.with_whole_ids(arithmetic(operator, sides, scalar, &scope.bounds)?)?;
                // To overflow a signed type is undefined, so no compiler need wrap as we would.
                wrapped(form, scalar, scope).filter(|wrapped| scalar.is_unsigned() || *wrapped == form)
            }
        }
    }

    /// The form of an offset. Addresses wrap at 64 bits, so with a `size_t i` of 0, `x[i - 1]` is just before `x`.
    pub(super) fn address(&self, term: TermId, scope: &Scope) -> Option<Affine> {
        let form = match self.indexing.terms.get(term) {
            Term::Convert(inner, scalar) if scalar.size() == 8 => self.address(inner, scope)?,
            Term::Binary(operator @ (sym::PLUS | sym::MINUS | sym::STAR), left, right, scalar)
                if scalar.size() == 8 =>
            {
                let sides = [self.address(left, scope)?, self.address(right, scope)?];
                self.with_whole_ids(arithmetic(operator, sides, scalar, &scope.bounds)?)?
            }
            _ => self.form(term, scope)?,
        };
        // An offset that may wrap more than that leads anywhere.
        Some(form.as_address()).filter(|form| wrapped(*form, ScalarType::Long, scope) == Some(*form))
    }

    /// Whether the condition holds, if that is the same for the whole scope.
    pub(super) fn truth(&self, term: TermId, scope: &Scope) -> Option<bool> {
        let (operator, left, right) = match self.indexing.terms.get(term) {
            Term::Not(inner) => return self.truth(inner, scope).map(|holds| !holds),
            Term::Convert(inner, _) if self.indexing.terms.is_truth(inner) => return self.truth(inner, scope),
            Term::Binary(operator, left, right, _) if operator.is_logical() => {
                let (deciding, sides) = (operator == sym::OR, [left, right].map(|side| self.truth(side, scope)));
                return if sides.contains(&Some(deciding)) { Some(deciding) } else { sides[0].and(sides[1]) };
            }
            Term::Binary(operator, left, right, _) if operator.gives_truth() => (operator, left, right),
            _ => (sym::NE, term, TermId::ZERO),
        };
        let difference = self.form(left, scope)?.plus(-1, &self.form(right, scope)?)?.range(&scope.bounds);
        let mut outcomes = (difference.start().signum()..=difference.end().signum()).map(|sign| match operator {
            sym::LT => sign < 0,
            sym::LE => sign <= 0,
            sym::GT => sign > 0,
            sym::GE => sign >= 0,
            sym::EQ => sign == 0,
            _ => sign != 0,
        });
        outcomes.next().filter(|&first| outcomes.all(|other| other == first))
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

fn arithmetic(operator: Symbol, [left, right]: [Affine; 2], scalar: ScalarType, bounds: &Bounds) -> Option<Affine> {
    let times = |form: &Affine, factor: i128| Affine::of(0).plus(factor, form);
    let power = |count: i128| 1 << (count & (8 * scalar.size() as i128 - 1));
    // A quotient is known if it is the same all over the box.
    let quotient = |divisor: i128| {
        let (least, most) = left.range(bounds).into_inner();
        (least >= 0 && divisor > 0 && least / divisor == most / divisor).then(|| least / divisor)
    };
    let remainder = |divisor: i128| left.plus(-quotient(divisor)?, &Affine::of(divisor));
    match (operator, left.as_constant()) {
        (sym::PLUS, _) => return left.plus(1, &right),
        (sym::MINUS, _) => return left.plus(-1, &right),
        (sym::STAR, Some(factor)) => return times(&right, factor),
        _ => {}
    }
    match (left.only_value(bounds), operator, right.only_value(bounds)) {
        (_, sym::STAR, Some(factor)) => times(&left, factor),
        (Some(factor), sym::STAR, _) => times(&right, factor),
        (_, sym::SHL, Some(count)) => times(&left, power(count)),
        (_, sym::SLASH, Some(1)) => Some(left),
        (Some(a), sym::SLASH, Some(b)) => a.checked_div(b).map(Affine::of),
        (Some(a), sym::PERCENT, Some(b)) => a.checked_rem(b).map(Affine::of),
        (Some(a), sym::SHR, Some(count)) => Some(Affine::of(a.div_euclid(power(count)))),
        (Some(a), sym::AMP, Some(b)) => Some(Affine::of(a & b)),
        (Some(a), sym::PIPE, Some(b)) => Some(Affine::of(a | b)),
        (Some(a), sym::CARET, Some(b)) => Some(Affine::of(a ^ b)),
        (_, sym::SLASH, Some(divisor)) => quotient(divisor).map(Affine::of),
        (_, sym::SHR, Some(count)) => quotient(power(count)).map(Affine::of),
        (_, sym::PERCENT, Some(divisor)) => remainder(divisor),
        (_, sym::AMP, Some(mask)) if mask & (mask + 1) == 0 => remainder(mask + 1),
        _ => None,
    }
}
