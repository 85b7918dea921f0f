//! The host's data in a call.
//!
//! # Safety
//! Each function takes the pointers and the live images of a call that the program is making.

#![allow(clippy::undocumented_unsafe_blocks, reason = "the note above holds for all")]

use std::ffi::c_void;

use opencl_sys::{
    CL_DEPTH, CL_IMAGE_ARRAY_SIZE, CL_IMAGE_DEPTH, CL_IMAGE_ELEMENT_SIZE, CL_IMAGE_FORMAT, CL_IMAGE_HEIGHT,
    CL_IMAGE_WIDTH, CL_MEM_OBJECT_IMAGE1D_ARRAY, CL_MEM_OBJECT_IMAGE2D_ARRAY, CL_MEM_TYPE,
};

use super::{Refusal, refusals};
use crate::commands::Rect;
use crate::driver::{self, function};
use crate::{Handle, list};

/// Rows of bytes in the host's memory.
#[derive(Clone, Copy)]
pub struct HostData {
    pub first: *const c_void,
    pub rect: Rect,
}

impl HostData {
    pub fn line(first: *const c_void, bytes: usize) -> Self {
        Self { first, rect: Rect::new([bytes, 1, 1], [0, 0]) }
    }

    pub unsafe fn pixels(
        image: Handle,
        region: [usize; 3],
        pitches: [usize; 2],
        first: *const c_void,
    ) -> Result<Self, Refusal> {
        let row_bytes = unsafe { packed_bytes(image, [region[0], 1, 1])? };
        // Each image of such an array is a slice of one row.
        let is_array_of_rows = unsafe { object_type(image)? } == CL_MEM_OBJECT_IMAGE1D_ARRAY;
        let region = if is_array_of_rows { [row_bytes, 1, region[1]] } else { [row_bytes, region[1], region[2]] };
        Ok(Self { first, rect: Rect::new(region, pitches) })
    }

    /// With no gaps between the rows.
    pub unsafe fn to_vec(self) -> Vec<u8> {
        let row = |start| unsafe { list(self.first.cast::<u8>().wrapping_add(start), self.rect.region[0]) };
        self.rect.row_starts().map(row).collect::<Vec<_>>().concat()
    }
}

pub unsafe fn packed_bytes(image: Handle, region: [usize; 3]) -> Result<usize, Refusal> {
    Ok(region.iter().product::<usize>() * unsafe { image_info::<usize>(image, CL_IMAGE_ELEMENT_SIZE)? })
}

pub unsafe fn image_bytes(image: Handle) -> Result<usize, Refusal> {
    unsafe { packed_bytes(image, image_size(image)?) }
}

pub unsafe fn colour(image: Handle, colour: *const c_void) -> Result<[u8; 16], Refusal> {
    // The fill colour of a depth image is one float.
    let count = if unsafe { image_info::<u32>(image, CL_IMAGE_FORMAT)? } == CL_DEPTH { 4 } else { 16 };
    let mut bytes = [0; 16];
    bytes[..count].copy_from_slice(unsafe { list(colour.cast(), count) });
    Ok(bytes)
}

/// As the region of a command on all of it.
pub unsafe fn image_size(image: Handle) -> Result<[usize; 3], Refusal> {
    let side = |name| unsafe { image_info::<usize>(image, name) }.map(|side| side.max(1));
    let (second, third) = match unsafe { object_type(image)? } {
        CL_MEM_OBJECT_IMAGE1D_ARRAY => (CL_IMAGE_ARRAY_SIZE, CL_IMAGE_DEPTH),
        CL_MEM_OBJECT_IMAGE2D_ARRAY => (CL_IMAGE_HEIGHT, CL_IMAGE_ARRAY_SIZE),
        _ => (CL_IMAGE_HEIGHT, CL_IMAGE_DEPTH),
    };
    Ok([side(CL_IMAGE_WIDTH)?, side(second)?, side(third)?])
}

unsafe fn object_type(image: Handle) -> Result<u32, Refusal> {
    unsafe { driver::ask(function!(clGetMemObjectInfo), image, CL_MEM_TYPE) }.ok_or(refusals::UNKNOWN_IMAGE)
}

unsafe fn image_info<T: Copy + Default>(image: Handle, name: u32) -> Result<T, Refusal> {
    unsafe { driver::ask(function!(clGetImageInfo), image, name) }.ok_or(refusals::UNKNOWN_IMAGE)
}
