//! How far two floats may differ and still count as equal.

use bytemuck::pod_read_unaligned;

use crate::{Error, Result, ScalarType};

/// The default is bit for bit. Two floats agree if they are within `ulp`, or close by `relative` and `absolute`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Tolerance {
    pub ulp: u64,
    pub relative: f64,
    pub absolute: f64,
}

impl Tolerance {
    pub fn checked(self) -> Result<Self> {
        for (name, value) in [("rtol", self.relative), ("atol", self.absolute)] {
            if !(value.is_finite() && value >= 0.0) {
                return Err(Error::Input(format!("`{name}` must be a finite number from 0 on, not {value}")));
            }
        }
        Ok(self)
    }

    /// For two values whose bits differ.
    pub fn allows(self, scalar: ScalarType, expected: &[u8], actual: &[u8]) -> bool {
        if !scalar.is_float() || self == Self::default() {
            return false;
        }
        let (wanted, found) = (float(scalar, expected), float(scalar, actual));
        if wanted.is_nan() || found.is_nan() {
            return wanted.is_nan() && found.is_nan();
        }
        let are_finite = wanted.is_finite() && found.is_finite();
        let is_close = are_finite && (found - wanted).abs() <= self.absolute + self.relative * wanted.abs();
        is_close || rank(expected).abs_diff(rank(actual)) <= self.ulp.into()
    }

    /// For two pairs of floats, by their distance in the complex plane.
    pub fn allows_complex(self, scalar: ScalarType, expected: &[u8], actual: &[u8]) -> bool {
        let [wanted, found] =
            [expected, actual].map(|pair| [0, scalar.size()].map(|at| float(scalar, &pair[at..][..scalar.size()])));
        let distance = (found[0] - wanted[0]).hypot(found[1] - wanted[1]);
        self != Self::default()
            && distance.is_finite()
            && distance <= self.absolute + self.relative * wanted[0].hypot(wanted[1])
    }
}

pub(super) fn float(scalar: ScalarType, bytes: &[u8]) -> f64 {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn is_close(expected: f64, actual: f64, relative: f64, absolute: f64) -> bool {
        let tolerance = Tolerance { ulp: 0, relative, absolute };
        tolerance.allows(ScalarType::Double, &expected.to_ne_bytes(), &actual.to_ne_bytes())
    }

    #[test]
    fn closeness_is_numpys() {
        assert!(is_close(8.0, 11.0, 0.25, 1.0) && !is_close(8.0, 11.5, 0.25, 1.0));
        assert!(is_close(8.0, 6.0, 0.25, 0.0) && !is_close(6.0, 8.0, 0.25, 0.0), "it is relative to the expected");
        assert!(!is_close(0.0, 1e-30, 0.5, 0.0) && is_close(0.0, -0.0, 0.5, 0.0));
        assert!(!is_close(f64::INFINITY, 1.0, 0.5, 1.0) && !is_close(f64::INFINITY, f64::NEG_INFINITY, 0.5, 1.0));
        assert!(!is_close(1.0, f64::NAN, 0.5, 1.0));
    }
}
