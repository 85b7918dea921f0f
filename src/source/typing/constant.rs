//! Integer constant expressions, in the widths and signs that OpenCL C gives them.

use super::scalar::ScalarType;
use super::types::{Shape, Type};
use crate::source::lex::lexer::{apply_operator, integer_value};
use crate::source::lex::token::{Symbol, sym};

/// A value after the integer promotions, so an `int`, a `uint`, a `long` or a `ulong`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Constant {
    pub value: i64,
    is_unsigned: bool,
    is_long: bool,
}

impl Constant {
    fn new(value: i64, is_unsigned: bool, is_long: bool) -> Self {
        let value = match (is_long, is_unsigned) {
            (true, _) => value,
            (_, true) => (value as u32).into(),
            _ => (value as i32).into(),
        };
        Self { value, is_unsigned, is_long }
    }

    pub fn int(value: i32) -> Self {
        Self::new(value.into(), false, false)
    }

    pub fn size(bytes: u64, pointer_bytes: u64) -> Self {
        Self::new(bytes as i64, true, pointer_bytes == 8)
    }

    pub fn literal(text: &str) -> Option<Self> {
        let (value, is_unsigned) = integer_value(text)?;
        if text.starts_with('\'') {
            return Some(Self::int(value as i32));
        }
        let longs = text.bytes().rev().take(3).filter(|byte| matches!(byte, b'l' | b'L')).count();
        let is_decimal = !text.starts_with('0');
        let is_long = longs == 1 || u32::try_from(value).is_err();
        // `long long` has 128 bits on some drivers and 64 on others.
        if longs > 1 || (is_decimal && value < 0 && !text.contains(['u', 'U'])) {
            return None;
        }
        Some(match value > i32::MAX.into() && !is_long && !is_unsigned {
            true => Self::new(value, !is_decimal, is_decimal),
            false => Self::new(value, is_unsigned, is_long),
        })
    }

    pub fn scalar(self) -> ScalarType {
        [[ScalarType::Int, ScalarType::UInt], [ScalarType::Long, ScalarType::ULong]][usize::from(self.is_long)]
            [usize::from(self.is_unsigned)]
    }

    pub fn exact(self) -> i128 {
        if self.is_unsigned { (self.value as u64).into() } else { self.value.into() }
    }

    pub fn is_true(self) -> bool {
        self.value != 0
    }

    /// `None` if it is not in the range of `int`.
    pub fn as_int(self) -> Option<i32> {
        self.value.try_into().ok().filter(|&value: &i32| value >= 0 || !self.is_unsigned)
    }

    pub fn converted(self, ty: Type) -> Option<Self> {
        let scalar = match ty.shape {
            Shape::Bool => return Some(Self::int(self.is_true().into())),
            Shape::Number(scalar, 1) => scalar,
            _ => return None,
        };
        Some(match scalar {
            ScalarType::Char => Self::int((self.value as i8).into()),
            ScalarType::UChar => Self::int((self.value as u8).into()),
            ScalarType::Short => Self::int((self.value as i16).into()),
            ScalarType::UShort => Self::int((self.value as u16).into()),
            _ if scalar.is_float() => return None,
            _ => Self::new(self.value, scalar.is_unsigned(), scalar.size() == 8),
        })
    }

    /// This value after the usual arithmetic conversions with `other`.
    pub fn balanced(self, other: Self) -> Self {
        let is_long = self.is_long || other.is_long;
        let is_unsigned = [self, other].iter().any(|side| side.is_unsigned && side.is_long == is_long);
        Self::new(self.value, is_unsigned, is_long)
    }

    pub fn unary(self, operator: Symbol) -> Self {
        match operator {
            sym::MINUS => Self::new(self.value.wrapping_neg(), self.is_unsigned, self.is_long),
            sym::TILDE => Self::new(!self.value, self.is_unsigned, self.is_long),
            sym::NOT => Self::int((!self.is_true()).into()),
            _ => self,
        }
    }

    pub fn binary(self, operator: Symbol, other: Self) -> Option<Self> {
        let (left, right) = match operator {
            // OpenCL C takes the count modulo the width.
            sym::SHL | sym::SHR => (self, other.value & if self.is_long { 63 } else { 31 }),
            _ => (self.balanced(other), other.balanced(self).value),
        };
        let value = apply_operator(operator, left.value, right, left.is_unsigned)? as i64;
        Some(if operator.gives_truth() {
            Self::int(value as i32)
        } else {
            Self::new(value, left.is_unsigned, left.is_long)
        })
    }
}
