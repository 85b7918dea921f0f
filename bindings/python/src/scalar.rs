//! A Python number as the value of a parameter, whose type only the plan knows.

use std::ffi::{CStr, c_char};

use uberkernel::{ParameterKind, ScalarType, f16};
use uberkernel_c::Status;
use uberkernel_c::api::{PlanId, set_scalar};

/// The value as a number's text, as bytes, or as both; the other is null.
#[unsafe(no_mangle)]
unsafe extern "C" fn ukPySetPlanScalar(
    plan: PlanId,
    kernel: *const c_char,
    parameter: *const c_char,
    launch: usize,
    number: *const c_char,
    bytes: *const u8,
    size: usize,
) -> Status {
    let number = (!number.is_null()).then(|| unsafe { CStr::from_ptr(number) }.to_string_lossy());
    let bytes = (!bytes.is_null()).then(|| unsafe { std::slice::from_raw_parts(bytes, size) });
    let bytes_for = |kind| match (kind, &number, bytes) {
        (ParameterKind::Number { scalar, lanes: 1 }, Some(number), _) => {
            convert(number, scalar).ok_or_else(|| format!("{number} is no `{scalar}`"))
        }
        (_, _, Some(bytes)) => Ok(bytes.to_vec()),
        _ => Err("it is not known to be one number, so pass a NumPy value of its type, or bytes".into()),
    };
    unsafe { set_scalar(plan, [kernel, parameter], launch, bytes_for) }
}

fn convert(number: &str, scalar: ScalarType) -> Option<Vec<u8>> {
    macro_rules! parsed {
        ($type:ty) => {
            number.parse::<$type>().ok()?
        };
    }
    Some(match scalar {
        ScalarType::Char => parsed!(i8).to_ne_bytes().into(),
        ScalarType::UChar => parsed!(u8).to_ne_bytes().into(),
        ScalarType::Short => parsed!(i16).to_ne_bytes().into(),
        ScalarType::UShort => parsed!(u16).to_ne_bytes().into(),
        ScalarType::Int => parsed!(i32).to_ne_bytes().into(),
        ScalarType::UInt => parsed!(u32).to_ne_bytes().into(),
        ScalarType::Long => parsed!(i64).to_ne_bytes().into(),
        ScalarType::ULong => parsed!(u64).to_ne_bytes().into(),
        // By way of a double, to round as NumPy does.
        ScalarType::Half => f16::from_f64(parsed!(f64)).to_ne_bytes().into(),
        ScalarType::Float => (parsed!(f64) as f32).to_ne_bytes().into(),
        ScalarType::Double => parsed!(f64).to_ne_bytes().into(),
        _ => return None,
    })
}
