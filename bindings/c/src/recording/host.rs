//! Copies of the host's data in a call. Each function is for the pointers and the images of a call that the driver has
//! accepted.

#![allow(clippy::undocumented_unsafe_blocks, reason = "the note above holds for all")]

use std::ffi::c_void;

use uberkernel::ocl::ffi;

use super::command::{Bytes, Rect};
use super::{Refusal, refusals};
use crate::doors::driver;
use crate::{Handle, list};

/// The channel order of an image whose fill colour is one float.
const CL_DEPTH: u32 = 0x10BD;

pub unsafe fn bytes(data: *const c_void, count: usize) -> Bytes {
    unsafe { list(data.cast::<u8>(), count) }.into()
}

/// With no gaps between them.
pub unsafe fn rows(data: *const c_void, rect: Rect) -> Bytes {
    let row = |start| unsafe { list(data.cast::<u8>().add(start), rect.region[0]) };
    rect.row_starts().map(row).collect::<Vec<_>>().concat().into()
}

pub unsafe fn pixels(
    image: Handle,
    region: [usize; 3],
    pitches: [usize; 2],
    data: *const c_void,
) -> Result<Bytes, Refusal> {
    let row_bytes = unsafe { packed_bytes(image, [region[0], 1, 1])? };
    // Each image of such an array is a slice of one row.
    let is_array_of_rows = unsafe { object_type(image)? } == ffi::CL_MEM_OBJECT_IMAGE1D_ARRAY;
    let region = if is_array_of_rows { [row_bytes, 1, region[1]] } else { [row_bytes, region[1], region[2]] };
    Ok(unsafe { rows(data, Rect::new(region, pitches)) })
}

pub unsafe fn packed_bytes(image: Handle, region: [usize; 3]) -> Result<usize, Refusal> {
    Ok(region.iter().product::<usize>() * unsafe { image_info::<usize>(image, ffi::CL_IMAGE_ELEMENT_SIZE)? })
}

pub unsafe fn colour(image: Handle, colour: *const c_void) -> Result<[u8; 16], Refusal> {
    let count = if unsafe { image_info::<u32>(image, ffi::CL_IMAGE_FORMAT)? } == CL_DEPTH { 4 } else { 16 };
    let mut bytes = [0; 16];
    bytes[..count].copy_from_slice(unsafe { list(colour.cast(), count) });
    Ok(bytes)
}

/// As the region of a command on all of it.
pub unsafe fn image_size(image: Handle) -> Result<[usize; 3], Refusal> {
    let side = |name| unsafe { image_info::<usize>(image, name) }.map(|side| side.max(1));
    let (second, third) = match unsafe { object_type(image)? } {
        ffi::CL_MEM_OBJECT_IMAGE1D_ARRAY => (ffi::CL_IMAGE_ARRAY_SIZE, ffi::CL_IMAGE_DEPTH),
        ffi::CL_MEM_OBJECT_IMAGE2D_ARRAY => (ffi::CL_IMAGE_HEIGHT, ffi::CL_IMAGE_ARRAY_SIZE),
        _ => (ffi::CL_IMAGE_HEIGHT, ffi::CL_IMAGE_DEPTH),
    };
    Ok([side(ffi::CL_IMAGE_WIDTH)?, side(second)?, side(third)?])
}

unsafe fn object_type(image: Handle) -> Result<u32, Refusal> {
    unsafe { driver::ask("clGetMemObjectInfo", image, ffi::CL_MEM_TYPE) }.ok_or(refusals::UNKNOWN_IMAGE)
}

unsafe fn image_info<T: Copy + Default>(image: Handle, name: u32) -> Result<T, Refusal> {
    unsafe { driver::ask("clGetImageInfo", image, name) }.ok_or(refusals::UNKNOWN_IMAGE)
}
