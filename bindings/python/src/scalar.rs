//! Python's numbers as the value of a parameter, whose type only the plan knows.

use std::ffi::{CStr, c_char};

use uberkernel::{ParameterKind, ScalarType, f16};
use uberkernel_c::Status;
use uberkernel_c::api::{PlanId, set_scalar};

/// The value as numbers with spaces between them, as bytes, or as both; the other is null.
#[unsafe(no_mangle)]
unsafe extern "C" fn ukPySetPlanScalar(
    plan: PlanId,
    kernel: *const c_char,
    parameter: *const c_char,
    launch: usize,
    numbers: *const c_char,
    bytes: *const u8,
    size: usize,
) -> Status {
    let numbers = (!numbers.is_null()).then(|| unsafe { CStr::from_ptr(numbers) }.to_string_lossy());
    let bytes = (!bytes.is_null()).then(|| unsafe { std::slice::from_raw_parts(bytes, size) });
    let bytes_for = |kind| match (kind, &numbers, bytes) {
        (ParameterKind::Number { scalar, lanes }, Some(numbers), _) => vector(numbers, bytes, scalar, lanes.into()),
        (_, _, Some(bytes)) => Ok(bytes.to_vec()),
        _ => Err("these are not numbers that it is known to take, so pass a NumPy value of its type, or bytes".into()),
    };
    unsafe { set_scalar(plan, [kernel, parameter], launch, bytes_for) }
}

/// One number is a vector of one lane.
fn vector(numbers: &str, own_bytes: Option<&[u8]>, scalar: ScalarType, lanes: usize) -> Result<Vec<u8>, String> {
    // A vector of three is stored as one of four, and PyOpenCL's has four numbers.
    let stored_lanes = lanes.next_power_of_two();
    let numbers: Vec<_> = numbers.split_whitespace().collect();
    if !(lanes..=stored_lanes).contains(&numbers.len()) {
        return Err(match lanes {
            1 => format!("it takes one `{scalar}`, not {} numbers", numbers.len()),
            _ => format!("it takes {lanes} numbers, not {}; pass a list or a NumPy value of them", numbers.len()),
        });
    }
    let mut bytes = Vec::new();
    for (lane, &number) in numbers.iter().enumerate() {
        let mut element = convert(number, scalar).ok_or_else(|| format!("{number} is no `{scalar}`"))?;
        // Text has no room for a NaN's sign and payload, but a NumPy value of the same type has them in its bytes.
        if let Some(own) = own_bytes.filter(|own| number == "nan" && own.len() == numbers.len() * element.len()) {
            element = own[lane * element.len()..][..element.len()].to_vec();
        }
        bytes.extend(element);
    }
    bytes.resize(bytes.len() / numbers.len() * stored_lanes, 0);
    Ok(bytes)
}

/// `None` if the type cannot hold it.
fn convert(number: &str, scalar: ScalarType) -> Option<Vec<u8>> {
    macro_rules! parsed {
        ($type:ty) => {
            number.parse::<$type>().ok()?
        };
    }
    let fits = |rounded: f64| rounded.is_finite() || matches!(number, "inf" | "-inf" | "nan");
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
        ScalarType::Half => Some(f16::from_f64(parsed!(f64))).filter(|&half| fits(half.into()))?.to_ne_bytes().into(),
        ScalarType::Float => Some(parsed!(f64) as f32).filter(|&float| fits(float.into()))?.to_ne_bytes().into(),
        ScalarType::Double => Some(parsed!(f64)).filter(|&double| fits(double))?.to_ne_bytes().into(),
        _ => return None,
    })
}
