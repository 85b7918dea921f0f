//! Compares two sets of values of one buffer.

use super::tolerance::{Tolerance, float};
use crate::ScalarType;
use crate::engine::{Memory, Recording};
use crate::source::ParamKind;
use crate::work::{Argument, By, Id, Resource, Span, Task};

/// Values from here on tend to mean "none yet", and say nothing of the scale of the rest.
const SENTINELS: f64 = 1e9;

pub(super) struct Mismatch {
    /// The first element that differs, and how many do.
    pub index: usize,
    pub count: usize,
    /// They are floats, and differ by no more than rounding in another order could explain.
    pub is_rounding: bool,
    /// The largest difference, if they are floats and it is finite.
    pub largest: Option<f64>,
}

impl Mismatch {
    /// How far floats differ, as the end of a sentence.
    pub fn extent(&self) -> String {
        self.largest.map(|largest| format!(", by up to {largest:.1e}")).unwrap_or_default()
    }
}

pub(super) fn compare(scalar: ScalarType, expected: &[u8], actual: &[u8], tolerance: Tolerance) -> Option<Mismatch> {
    if expected == actual {
        return None;
    }
    let pairs = || expected.chunks_exact(scalar.size()).zip(actual.chunks_exact(scalar.size())).enumerate();
    let differing = || pairs().filter(|(_, (a, b))| a != b && !tolerance.allows(scalar, a, b));
    let index = differing().next()?.0;
    let is_rounding = scalar.is_float() && {
        // After cancellation a last bit of the operands is many of the result, so a typical element sets the least scale.
        let mut sizes: Vec<f64> = pairs()
            .map(|(_, (a, _))| float(scalar, a).abs())
            .filter(|size| size.is_normal() && *size < SENTINELS)
            .collect();
        let middle = sizes.len() / 2;
        let typical =
            if sizes.is_empty() { 0.0 } else { sizes.select_nth_unstable_by(middle, f64::total_cmp).1.to_owned() };
        let share = [4e-3, 1e-5, 1e-13][scalar.size().ilog2() as usize - 1];
        let is_near =
            |a: f64, b: f64| (a - b).abs() <= share * a.abs().min(b.abs()).max(typical) || (a.is_nan() && b.is_nan());
        differing().all(|(_, (a, b))| is_near(float(scalar, a), float(scalar, b)))
    };
    let gaps = differing().filter(|_| scalar.is_float()).map(|(_, (a, b))| (float(scalar, a) - float(scalar, b)).abs());
    let largest = gaps.max_by(f64::total_cmp).filter(|gap| gap.is_finite());
    Some(Mismatch { index, count: differing().count(), is_rounding, largest })
}

/// By resource, the type of its elements. That of a caller's buffer is taken from a kernel that uses it.
pub(super) fn element_types(recording: &Recording) -> By<Resource, ScalarType> {
    let work = recording.work();
    let mut types = recording.memories().map(Memory::scalar);
    for (id, task) in work.tasks().entries() {
        for (argument, param) in work.arguments_of(task).iter().zip(&recording.kernel(id).info().params) {
            if let (Some(span), ParamKind::Pointer { element: Some((scalar, _)), .. }) = (argument.buffer(), param.kind)
                && work.resources()[span.resource].bytes.is_multiple_of(scalar.size() as u64)
            {
                types[span.resource].get_or_insert(scalar);
            }
        }
    }
    types.map(|scalar| scalar.unwrap_or(ScalarType::UChar))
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

    fn floats(expected: &[f32], actual: &[f32], ulp: u64) -> Option<(usize, usize, bool)> {
        let tolerance = Tolerance { ulp, ..Tolerance::default() };
        compare(ScalarType::Float, bytemuck::cast_slice(expected), bytemuck::cast_slice(actual), tolerance)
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
            compare(ScalarType::Int, &[1, 0, 0, 0], &[2, 0, 0, 0], tolerance).is_some_and(|found| !found.is_rounding)
        );
    }
}
