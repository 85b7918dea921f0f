//! Numbers as people write them, and their exact bytes in each scalar type.

use std::fmt;

use half::f16;
use smallvec::SmallVec;

use crate::ScalarType;

/// One element, in the host's byte order.
pub type Element = SmallVec<[u8; 8]>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    Real(f64),
}

impl Number {
    /// Reads a literal. `1e3` and `1000.0` are integers, and exact ones.
    pub fn parse(text: &str) -> Option<Self> {
        let (negative, digits) = split_sign(text);
        let magnitude = match hex_digits(digits) {
            Some(hex) => parse_hex(hex)?,
            None if digits.starts_with(['-', '+']) => return None,
            None => whole_decimal(digits).map(Self::Integer).or_else(|| digits.parse().ok().map(Self::Real))?,
        };
        Some(match magnitude {
            _ if !negative => magnitude,
            Self::Integer(value) => Self::Integer(-value),
            Self::Real(value) => Self::Real(-value),
        })
    }

    pub fn real(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Real(value) => value,
        }
    }

    /// An integer in place of a real that is whole, and too small to have been rounded to that.
    pub fn whole_if_exact(self) -> Self {
        const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        match self {
            Self::Real(value) if value.fract() == 0.0 && value.abs() <= EXACT => Self::Integer(value as i128),
            other => other,
        }
    }

    pub fn integer(self) -> Result<i128, String> {
        match self {
            Self::Integer(value) => Ok(value),
            Self::Real(value) if value.is_finite() && value.abs() > 1e30 => Err(format!("{value:e} is out of range")),
            Self::Real(value) => Err(format!("expected a whole number, found {value:?}")),
        }
    }

    pub fn encode(self, scalar: ScalarType) -> Result<Element, String> {
        if scalar.is_float() {
            let element = encode_real(self.real(), scalar);
            if self.real().is_finite() && !decode_real(&element, scalar).is_finite() {
                return Err(format!("{:e} is out of range for `{scalar}`", self.real()));
            }
            return Ok(element);
        }
        let value = self.integer().map_err(|cause| format!("{cause} for `{scalar}`"))?;
        let (min, max) = integer_range(scalar);
        if !(min..=max).contains(&value) {
            return Err(format!("{value} is out of range for `{scalar}`, which holds {min} to {max}"));
        }
        Ok(encode_bits(value, scalar))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Real(value) => write!(f, "{value:?}"),
        }
    }
}

/// The bytes of a literal, or `None` if the text is not one.
pub fn encode_literal(text: &str, scalar: ScalarType) -> Option<Result<Element, String>> {
    let number = Number::parse(text)?;
    if let (Some(hex), Number::Integer(bits)) = (hex_digits(text), number)
        && hex.len() == 2 * scalar.size()
    {
        return Some(Ok(encode_bits(bits, scalar)));
    }
    Some(match number {
        Number::Real(value) if value.is_infinite() && text.contains(|c: char| c.is_ascii_digit()) => {
            Err(format!("the number is out of range for `{scalar}`"))
        }
        Number::Integer(0) if scalar.is_float() && text.starts_with('-') => Number::Real(-0.0).encode(scalar),
        _ => number.encode(scalar),
    })
}

pub fn integer_range(scalar: ScalarType) -> (i128, i128) {
    let values = 1i128 << (8 * scalar.size());
    if scalar.is_unsigned() { (0, values - 1) } else { (-values / 2, values / 2 - 1) }
}

/// The low bits of `value`.
pub fn encode_bits(value: i128, scalar: ScalarType) -> Element {
    let mut element = Element::from_slice(&value.to_le_bytes()[..scalar.size()]);
    if cfg!(target_endian = "big") {
        element.reverse();
    }
    element
}

/// The nearest value of a floating-point type.
pub fn encode_real(value: f64, scalar: ScalarType) -> Element {
    match scalar {
        ScalarType::Half => Element::from_slice(&f16::from_f64(value).to_ne_bytes()),
        ScalarType::Float => Element::from_slice(&(value as f32).to_ne_bytes()),
        _ => Element::from_slice(&value.to_ne_bytes()),
    }
}

pub fn decode_real(bytes: &[u8], scalar: ScalarType) -> f64 {
    match scalar {
        ScalarType::Half => bytemuck::pod_read_unaligned::<f16>(bytes).into(),
        ScalarType::Float => bytemuck::pod_read_unaligned::<f32>(bytes).into(),
        _ => bytemuck::pod_read_unaligned(bytes),
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

pub fn hex_digits(text: &str) -> Option<&str> {
    text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"))
}

/// An integer, or C's hexadecimal floating form such as `1.8p1`.
fn parse_hex(text: &str) -> Option<Number> {
    let (mantissa, exponent) = text.split_once(['p', 'P']).map_or((text, None), |(left, right)| (left, Some(right)));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let value = i128::from_str_radix(&digits, 16).ok().filter(|_| !digits.starts_with(['-', '+']))?;
    if exponent.is_none() && whole == mantissa {
        return Some(Number::Integer(value));
    }
    let power = i32::from(exponent?.parse::<i16>().ok()?) - 4 * i32::try_from(fraction.len()).ok()?;
    // In two halves, since the power alone may underflow where the product does not.
    Some(Number::Real(value as f64 * 2f64.powi(power / 2) * 2f64.powi(power - power / 2)))
}

/// The value of an unsigned decimal if it is whole, found without rounding through a float.
fn whole_decimal(text: &str) -> Option<i128> {
    if let Ok(value) = text.parse() {
        return Some(value);
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let exponent = i64::from(exponent.parse::<i32>().ok()?);
    let significant = digits.trim_end_matches('0');
    if significant.is_empty() {
        return Some(0);
    }
    let power = exponent + (digits.len() - significant.len()) as i64 - fraction.len() as i64;
    significant.parse::<i128>().ok()?.checked_mul(10i128.checked_pow(power.try_into().ok()?)?)
}

#[cfg(test)]
mod tests {
    use super::Number::{Integer, Real};
    use super::*;

    #[test]
    fn whole_numbers_are_exact_in_every_spelling() {
        for text in ["1000", "1e3", "1000.0", "1.0E+3", "10000e-1", "+1000", "0x3e8", "1000."] {
            assert_eq!(Number::parse(text), Some(Integer(1000)), "{text}");
        }
        assert_eq!(Number::parse("9007199254740993.0"), Some(Integer(9007199254740993)));
        assert_eq!(Number::parse("1.8446744073709551615e19"), Some(Integer(u64::MAX.into())));
        assert_eq!(Number::parse("-0x1.8p1"), Some(Real(-3.0)));
        assert_eq!(Number::parse("1.5"), Some(Real(1.5)));
        for text in ["", "-", ".", "e3", "--1", "0x", "0x-1", "1,5", "1e", "0x1.8"] {
            assert_eq!(Number::parse(text), None, "{text}");
        }
    }

    #[test]
    fn literals_fit_their_type_or_are_refused() {
        let encode = |text, scalar| encode_literal(text, scalar).unwrap().map(|element| scalar.format(&element));
        assert_eq!(encode("0xffffffff", ScalarType::Int).unwrap(), "-1");
        assert_eq!(encode("0x3f800000", ScalarType::Float).unwrap(), "1.0");
        assert_eq!(encode("0x10", ScalarType::Float).unwrap(), "16.0");
        assert_eq!(encode("-0.0", ScalarType::Float).unwrap(), "-0.0");
        assert_eq!(encode("-inf", ScalarType::Half).unwrap(), "-inf");
        for (text, scalar) in [
            ("256", ScalarType::UChar),
            ("-1", ScalarType::ULong),
            ("1.5", ScalarType::Int),
            ("1.00000000000000000001", ScalarType::Int),
            ("nan", ScalarType::Int),
            ("1e39", ScalarType::Float),
            ("1e999", ScalarType::Double),
            ("70000", ScalarType::Half),
        ] {
            assert!(encode(text, scalar).is_err(), "{text}");
        }
    }
}
