//! The pattern that every `clGet...Info` function follows.

use std::ffi::c_void;
use std::ptr::null_mut;

use bytemuck::Pod;

use super::status::check;
use crate::error::Result;

/// `query!(cl.clGetDeviceInfo(device, name))` is a question about an object. It must stand in an `unsafe`
/// block, which vouches that the objects in the call live for as long as the result.
macro_rules! query {
    ($cl:ident.$function:ident($($argument:expr),*)) => {
        (stringify!($function), move |size: usize, value: *mut std::ffi::c_void, size_out: *mut usize| {
            ($cl.$function)($($argument,)* size, value, size_out)
        })
    };
}
pub(in crate::device) use query;

/// A question, whose answer can be read in several forms.
pub(in crate::device) trait Query: Sized {
    fn value<T: Pod>(self) -> Result<T>;

    fn bytes(self) -> Result<Vec<u8>>;

    fn list<T: Pod>(self) -> Result<Vec<T>> {
        Ok(bytemuck::pod_collect_to_vec(&self.bytes()?))
    }

    fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_matches(|c: char| c == '\0' || c.is_whitespace()).to_owned())
    }
}

/// The function is always given the room that is stated.
impl<Get: Fn(usize, *mut c_void, *mut usize) -> i32> Query for (&'static str, Get) {
    fn value<T: Pod>(self) -> Result<T> {
        let (call, get) = self;
        let mut value = T::zeroed();
        check(call, get(size_of::<T>(), (&raw mut value).cast(), null_mut()))?;
        Ok(value)
    }

    fn bytes(self) -> Result<Vec<u8>> {
        let (call, get) = self;
        let mut size = 0;
        check(call, get(0, null_mut(), &mut size))?;
        let mut bytes = vec![0u8; size];
        if size > 0 {
            check(call, get(size, bytes.as_mut_ptr().cast(), null_mut()))?;
        }
        Ok(bytes)
    }
}
