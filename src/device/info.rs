//! The pattern that every `clGet...Info` function follows.

use std::ffi::c_void;
use std::ptr::null_mut;

use bytemuck::Pod;

use super::status::check;
use crate::Result;

/// `query!(value, clGetDeviceInfo(device, name))`, or `bytes` or `text` for an answer of any length.
/// The objects in the call must be alive.
macro_rules! query {
    ($shape:ident, $function:ident($($argument:expr),*)) => {
        $crate::device::info::$shape(stringify!($function), |size, value, size_out| {
            // SAFETY: the callers of this closure give it `size` bytes of room at `value`.
            unsafe { ocl::ffi::$function($($argument,)* size, value, size_out) }
        })
    };
}
pub(super) use query;

pub(super) fn value<T: Pod>(call: &'static str, get: impl Fn(usize, *mut c_void, *mut usize) -> i32) -> Result<T> {
    let mut value = T::zeroed();
    check(call, get(size_of::<T>(), (&raw mut value).cast(), null_mut()))?;
    Ok(value)
}

pub(super) fn bytes(call: &'static str, get: impl Fn(usize, *mut c_void, *mut usize) -> i32) -> Result<Vec<u8>> {
    let mut size = 0;
    check(call, get(0, null_mut(), &mut size))?;
    let mut bytes = vec![0u8; size];
    if size > 0 {
        check(call, get(size, bytes.as_mut_ptr().cast(), null_mut()))?;
    }
    Ok(bytes)
}

pub(super) fn text(call: &'static str, get: impl Fn(usize, *mut c_void, *mut usize) -> i32) -> Result<String> {
    Ok(String::from_utf8_lossy(&bytes(call, get)?).trim_matches(|c: char| c == '\0' || c.is_whitespace()).to_owned())
}
