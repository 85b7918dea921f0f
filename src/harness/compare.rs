//! Compares two sets of values of one buffer.

use super::elements::{Elements, Part};
use super::tolerance::{Tolerance, float};
use crate::engine::{Compound, Recording};
use crate::work::{Argument, Id, Resource, Span, Task};

/// Values from here on tend to mean "none yet", and say nothing of the scale of the rest.
const SENTINELS: f64 = 1e9;

pub(super) struct Mismatch<'a> {
    /// The first element that differs, its first number that does, and how many elements do.
    pub index: usize,
    pub part: Part<'a>,
    pub count: usize,
    /// They are floats, and differ by no more than rounding in another order could explain.
    pub is_rounding: bool,
    /// The largest difference, if they are floats and it is finite.
    pub largest: Option<f64>,
}

impl Mismatch<'_> {
    /// How far floats differ, as the end of a sentence.
    pub fn extent(&self) -> String {
        self.largest.map(|largest| format!(", by up to {largest:.1e}")).unwrap_or_default()
    }
}

pub(super) fn compare<'a>(
    elements: &'a Elements,
    expected: &[u8],
    actual: &[u8],
    tolerance: Tolerance,
) -> Option<Mismatch<'a>> {
    if expected == actual {
        return None;
    }
    let (size, parts) = (elements.size(), &elements.parts());
    let is_complex = matches!(elements.compound, Some(Compound::Complex));
    // For each element, its numbers that differ.
    let by_element = || {
        let pairs = expected.chunks_exact(size).zip(actual.chunks_exact(size)).enumerate();
        let suspects =
            pairs.filter(|(_, (a, b))| a != b && !(is_complex && tolerance.allows_complex(elements.scalar, a, b)));
        suspects.map(|(index, (a, b))| {
            let numbers = parts.iter().map(move |&part| (index, part, part.of(a), part.of(b)));
            numbers.filter(|(_, part, a, b)| a != b && !tolerance.allows(part.scalar, a, b))
        })
    };
    let (index, part, ..) = by_element().flatten().next()?;
    let floats = || {
        by_element().flatten().map(|(_, Part { scalar, .. }, a, b)| {
            scalar.is_float().then(|| (scalar, float(scalar, a), float(scalar, b)))
        })
    };
    let is_rounding = part.scalar.is_float() && {
        let typical = typical_size(expected.chunks_exact(size), parts);
        floats().all(|floats| {
            floats.is_some_and(|(scalar, a, b)| {
                let share = [4e-3, 1e-5, 1e-13][scalar.size().ilog2() as usize - 1];
                (a - b).abs() <= share * a.abs().min(b.abs()).max(typical) || (a.is_nan() && b.is_nan())
            })
        })
    };
    let largest =
        floats().flatten().map(|(_, a, b)| (a - b).abs()).max_by(f64::total_cmp).filter(|gap| gap.is_finite());
    let count = by_element().filter_map(|mut numbers| numbers.next()).count();
    Some(Mismatch { index, part, count, is_rounding, largest })
}

/// After cancellation a last bit of the operands is many of the result, so the median float sets the least scale.
fn typical_size<'a>(elements: impl Iterator<Item = &'a [u8]>, parts: &[Part<'_>]) -> f64 {
    let floats = || parts.iter().filter(|part| part.scalar.is_float());
    let sizes = elements.flat_map(|element| floats().map(|part| float(part.scalar, part.of(element)).abs()));
    let mut sizes: Vec<f64> = sizes.filter(|size| size.is_normal() && *size < SENTINELS).collect();
    let middle = sizes.len() / 2;
    if sizes.is_empty() { 0.0 } else { *sizes.select_nth_unstable_by(middle, f64::total_cmp).1 }
}

/// The last task that may write this byte, or failing that, the last that is given it.
pub(super) fn last_writer(recording: &Recording, resource: Id<Resource>, byte: u64) -> Option<Id<Task>> {
    let work = recording.work();
    let last = |must_write: bool| {
        let holds_byte = |span: Span| {
            span.resource == resource
                && (span.start..span.end()).contains(&byte)
                && (span.touch.writes() || !must_write)
        };
        let touches = |task: &Task| work.arguments_of(task).iter().filter_map(Argument::touched).any(holds_byte);
        work.tasks().iter().rposition(|task| task.range.items() > 0 && touches(task)).map(Id::new)
    };
    last(true).or_else(|| last(false))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ScalarType;

    fn floats(expected: &[f32], actual: &[f32], ulp: u64) -> Option<(usize, usize, bool)> {
        let tolerance = Tolerance { ulp, ..Tolerance::default() };
        compare(&ScalarType::Float.into(), bytemuck::cast_slice(expected), bytemuck::cast_slice(actual), tolerance)
            .map(|found| (found.index, found.count, found.is_rounding))
    }

    #[test]
    fn floats_are_compared_by_bits_or_by_steps() {
        let next = 1f32.next_up();
        assert_eq!(floats(&[0.5, 1.0, 1.0], &[0.5, next, next], 0), Some((1, 2, true)));
        assert_eq!(floats(&[1.0], &[next], 1), None);
        assert_eq!(floats(&[1.0], &[next.next_up()], 1), Some((0, 1, true)));
        assert_eq!(floats(&[0.0], &[-0.0], 0), Some((0, 1, true)));
        assert_eq!(floats(&[0f32.next_up()], &[0f32.next_down()], 2), None);
        assert_eq!(floats(&[1.0, f32::NAN], &[1.0, 2.0], u64::MAX), Some((1, 1, false)));
        assert_eq!(floats(&[1.0], &[-1.0], 4), Some((0, 1, false)));
        assert_eq!(floats(&[f32::MAX, f32::MAX, 1.0], &[f32::MAX, f32::MAX, 2.0], 0), Some((2, 1, false)));
    }

    #[test]
    fn integers_get_no_tolerance() {
        let tolerance = Tolerance { ulp: 10, relative: 10.0, absolute: 10.0 };
        assert!(
            compare(&ScalarType::Int.into(), &[1, 0, 0, 0], &[2, 0, 0, 0], tolerance)
                .is_some_and(|found| !found.is_rounding)
        );
    }
}
