//! Compares two sets of values of one buffer.

use bytemuck::pod_read_unaligned;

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
}

fn float(scalar: ScalarType, bytes: &[u8]) -> f64 {
    match scalar {
        ScalarType::Half => pod_read_unaligned::<half::f16>(bytes).into(),
        ScalarType::Float => pod_read_unaligned::<f32>(bytes).into(),
        _ => pod_read_unaligned(bytes),
    }
}

/// A float's place among all floats of its type, in order.
fn rank(bytes: &[u8]) -> i128 {
    let bits = bytes.iter().rev().fold(0i128, |bits, &byte| bits << 8 | i128::from(byte));
    let sign = 1 << (8 * bytes.len() - 1);
    if bits & sign == 0 { bits } else { sign - bits }
}

pub(super) fn compare(scalar: ScalarType, expected: &[u8], actual: &[u8], ulp: u64) -> Option<Mismatch> {
    if expected == actual {
        return None;
    }
    let is_close = |a: &[u8], b: &[u8]| match (float(scalar, a).is_nan(), float(scalar, b).is_nan()) {
        (false, false) => rank(a).abs_diff(rank(b)) <= ulp.into(),
        (a, b) => a && b,
    };
    let pairs = || expected.chunks_exact(scalar.size()).zip(actual.chunks_exact(scalar.size())).enumerate();
    let differing = || pairs().filter(|(_, (a, b))| a != b && !(scalar.is_float() && ulp > 0 && is_close(a, b)));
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
    Some(Mismatch { index, count: differing().count(), is_rounding })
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
        let touches = |task: &Task| work.arguments_of(task).iter().filter_map(Argument::span).any(holds_byte);
        work.tasks().iter().rposition(|task| task.range.items() > 0 && touches(task)).map(Id::new)
    };
    last(true).or_else(|| last(false))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn floats(expected: &[f32], actual: &[f32], ulp: u64) -> Option<(usize, usize, bool)> {
        compare(ScalarType::Float, bytemuck::cast_slice(expected), bytemuck::cast_slice(actual), ulp)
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
        assert!(compare(ScalarType::Int, &[1, 0, 0, 0], &[2, 0, 0, 0], 10).is_some_and(|found| !found.is_rounding));
    }
}
