//! The Rust types that stand for OpenCL's numbers.

use std::any::TypeId;

use crate::source::ScalarType;

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that is an OpenCL scalar. Keep structs in a `Buffer<u8>`, which binds to any pointer.
pub trait Element: bytemuck::Pod + sealed::Sealed {
    /// The OpenCL type.
    const TYPE: ScalarType;
}

macro_rules! elements {
    ($($rust:ty: $scalar:ident),*) => {$(
        impl sealed::Sealed for $rust {}

        impl Element for $rust {
            const TYPE: ScalarType = ScalarType::$scalar;
        }
    )*};
}

elements!(i8: Char, u8: UChar, i16: Short, u16: UShort, i32: Int, u32: UInt, i64: Long, u64: ULong, half::f16: Half, f32: Float, f64: Double);

/// The scalar type and the lanes of one of `ocl`'s own element types.
pub(crate) fn ocl_type<T: 'static>() -> Option<(ScalarType, u8)> {
    macro_rules! table {
        ($($scalar:ident: $plain:ty, $($lanes:literal $vector:ident)*;)*) => {$(
            if TypeId::of::<T>() == TypeId::of::<$plain>() {
                return Some((ScalarType::$scalar, 1));
            }
            $(if TypeId::of::<T>() == TypeId::of::<ocl::prm::$vector>() {
                return Some((ScalarType::$scalar, $lanes));
            })*
        )*};
    }
    table! {
        Float: f32, 1 Float 2 Float2 3 Float3 4 Float4 8 Float8 16 Float16;
        Double: f64, 1 Double 2 Double2 3 Double3 4 Double4 8 Double8 16 Double16;
        Int: i32, 1 Int 2 Int2 3 Int3 4 Int4 8 Int8 16 Int16;
        UInt: u32, 1 Uint 2 Uint2 3 Uint3 4 Uint4 8 Uint8 16 Uint16;
        Char: i8, 1 Char 2 Char2 3 Char3 4 Char4 8 Char8 16 Char16;
        UChar: u8, 1 Uchar 2 Uchar2 3 Uchar3 4 Uchar4 8 Uchar8 16 Uchar16;
        Short: i16, 1 Short 2 Short2 3 Short3 4 Short4 8 Short8 16 Short16;
        UShort: u16, 1 Ushort 2 Ushort2 3 Ushort3 4 Ushort4 8 Ushort8 16 Ushort16;
        Long: i64, 1 Long 2 Long2 3 Long3 4 Long4 8 Long8 16 Long16;
        ULong: u64, 1 Ulong 2 Ulong2 3 Ulong3 4 Ulong4 8 Ulong8 16 Ulong16;
    }
    None
}
