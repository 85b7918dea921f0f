//! The bytes that some items may touch, also where an index is clamped or wraps and so has no affine form.

use super::evaluate::{Evaluator, Invocation};
use super::forms::range_of;
use super::scope::Scope;
use super::term::{Term, TermId};
use super::{Access, Indexing};
use crate::source::lex::token::{Symbol, sym};

/// The least and the greatest value.
type Interval = [i128; 2];

/// What [`Indexing::extent`] gives for no bytes.
pub(crate) const NO_BYTES: Interval = [i128::MAX, i128::MIN];

/// The least that has both.
pub(crate) fn hull([a, b]: Interval, [c, d]: Interval) -> Interval {
    [a.min(c), b.max(d)]
}

impl Indexing {
    /// From the first byte that the items in this box of ids may touch through a pointer, to past the last. `None` if unknown.
    pub fn extent(&self, task: &dyn Invocation, ids: [Interval; 3], parameter: usize) -> Option<Interval> {
        self.parameters.get(parameter).filter(|used| used.lost_at.is_none())?;
        let mut evaluator = Evaluator::of_items(self, task, ids, None);
        let mut accesses = self.accesses.iter().filter(|access| access.parameter == parameter);
        accesses.try_fold(NO_BYTES, |all, access| Some(hull(all, evaluator.extent(access)?)))
    }
}

impl Evaluator<'_> {
    fn extent(&mut self, access: &Access) -> Option<Interval> {
        let offsets = match self.reach(access) {
            None => return Some(NO_BYTES),
            Some(reached) if reached.at[0].is_some() => reached.offsets().unwrap_or(NO_BYTES),
            Some(_) => self.interval(access.at[0], &self.scope(access.guard))?,
        };
        Some(if offsets == NO_BYTES { NO_BYTES } else { [offsets[0], offsets[1] + i128::from(access.bytes)] })
    }

    /// A term that may wrap can have any value of its type.
    fn interval(&self, term: TermId, scope: &Scope) -> Option<Interval> {
        if let Some(form) = self.form(term, scope) {
            return Some(form.range(&scope.bounds).into_inner().into());
        }
        let (values, scalar) = match self.indexing.terms.get(term) {
            Term::Select(condition, first, second) => {
                if let Term::Binary(order @ (sym::LT | sym::GT), left, right, _) = self.indexing.terms.get(condition)
                    && (left, right) == (first, second)
                {
                    let ([a, b], [c, d]) = (self.interval(first, scope)?, self.interval(second, scope)?);
                    return Some(if order == sym::LT { [a.min(c), b.min(d)] } else { [a.max(c), b.max(d)] });
                }
                let mut arms = [(true, first), (false, second)].into_iter().filter_map(|(holds, arm)| {
                    let mut narrower = *scope;
                    self.narrow(&mut narrower, condition, holds);
                    (!narrower.bounds.is_empty()).then(|| self.interval(arm, &narrower))
                });
                return arms.try_fold(NO_BYTES, |all, arm| Some(hull(all, arm?))).filter(|&all| all != NO_BYTES);
            }
            Term::Convert(inner, scalar) => (self.interval(inner, scope)?, scalar),
            Term::Binary(operator, left, right, scalar) => {
                (arithmetic(operator, self.interval(left, scope)?, self.interval(right, scope)?)?, scalar)
            }
            _ => return None,
        };
        let of_type = range_of(scalar);
        Some(if values.iter().all(|value| of_type.contains(value)) { values } else { of_type.into_inner().into() })
    }
}

fn arithmetic(operator: Symbol, [a, b]: Interval, [c, d]: Interval) -> Option<Interval> {
    match operator {
        sym::PLUS => Some([a + c, b + d]),
        sym::MINUS => Some([a - d, b - c]),
        sym::STAR => [(a, c), (a, d), (b, c), (b, d)]
            .into_iter()
            .try_fold(NO_BYTES, |all, (x, y)| Some(hull(all, [x.checked_mul(y)?; 2]))),
        _ if a < 0 || c < 0 => None,
        sym::SLASH if c > 0 => Some([a / d, b / c]),
        sym::PERCENT if c > 0 => Some([0, b.min(d - 1)]),
        sym::AMP => Some([0, b.min(d)]),
        _ => None,
    }
}
