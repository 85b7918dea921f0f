//! The scalar types of OpenCL C.

use std::fmt;

/// An OpenCL scalar type: the type of a buffer's elements or of a number passed by value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ScalarType {
    /// `char`, Rust's `i8`.
    Char,
    /// `uchar`, Rust's `u8`.
    UChar,
    /// `short`, Rust's `i16`.
    Short,
    /// `ushort`, Rust's `u16`.
    UShort,
    /// `int`, Rust's `i32`.
    Int,
    /// `uint`, Rust's `u32`.
    UInt,
    /// `long`, Rust's `i64`.
    Long,
    /// `ulong`, Rust's `u64`.
    ULong,
    /// `half`, which is `half::f16`.
    Half,
    /// `float`, Rust's `f32`.
    Float,
    /// `double`, Rust's `f64`.
    Double,
}

use ScalarType::*;

impl ScalarType {
    pub(crate) const ALL: [Self; 11] = [Char, UChar, Short, UShort, Int, UInt, Long, ULong, Half, Float, Double];

    /// The name in OpenCL C.
    pub fn name(self) -> &'static str {
        ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"][self as usize]
    }

    /// The size in bytes.
    pub fn size(self) -> usize {
        match self {
            Char | UChar => 1,
            Short | UShort | Half => 2,
            Int | UInt | Float => 4,
            Long | ULong | Double => 8,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Half | Float | Double)
    }

    pub(crate) fn is_unsigned(self) -> bool {
        matches!(self, UChar | UShort | UInt | ULong)
    }

    /// Whether the two are the same type, or integers that differ only in sign.
    pub(crate) fn same_but_for_sign(self, other: Self) -> bool {
        self == other || (!self.is_float() && !other.is_float() && self.size() == other.size())
    }

    /// Whether values of one type may be copied to or from memory of the other. Bytes always may.
    pub(crate) fn transfers_as(self, other: Self) -> bool {
        self == other || self == UChar || other == UChar
    }

    /// Reads `float` or `float4` as a type and a number of lanes.
    pub(crate) fn with_lanes(name: &str) -> Option<(Self, u8)> {
        let base = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let lanes = match &name[base.len()..] {
            "" => 1,
            digits @ ("2" | "3" | "4" | "8" | "16") => digits.parse().ok()?,
            _ => return None,
        };
        Some((Self::ALL.into_iter().find(|scalar| scalar.name() == base)?, lanes))
    }

    /// The size of a vector, in which three lanes take the room of four.
    pub(crate) fn vector_size(self, lanes: u8) -> usize {
        self.size() * usize::from(lanes).next_power_of_two()
    }

    /// One element, given as its bytes in the host's order, as a person would write it.
    pub(crate) fn format(self, bytes: &[u8]) -> String {
        use bytemuck::pod_read_unaligned as read;
        match self {
            Char => read::<i8>(bytes).to_string(),
            UChar => read::<u8>(bytes).to_string(),
            Short => read::<i16>(bytes).to_string(),
            UShort => read::<u16>(bytes).to_string(),
            Int => read::<i32>(bytes).to_string(),
            UInt => read::<u32>(bytes).to_string(),
            Long => read::<i64>(bytes).to_string(),
            ULong => read::<u64>(bytes).to_string(),
            Half => format!("{:?}", read::<half::f16>(bytes)),
            Float => format!("{:?}", read::<f32>(bytes)),
            Double => format!("{:?}", read::<f64>(bytes)),
        }
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
