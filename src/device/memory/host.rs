//! Host memory for transfers: pinned where the device has memory of its own, since it then copies by DMA.

use std::ptr::{NonNull, null, null_mut};

use ocl::ffi;

use crate::device::api::handle::Mem;
use crate::device::api::status::create;
use crate::device::context::Device;
use crate::device::queues::queue::Queue;
use crate::error::{Error, Invariant, Result};

pub(crate) struct HostBlock {
    start: NonNull<u8>,
    len: usize,
    owner: Owner,
}

enum Owner {
    /// Words, so that the block is aligned for every element type.
    Plain(#[allow(dead_code, reason = "it owns what `start` points at")] Vec<u128>),
    Pinned(Mem, Queue),
}

// SAFETY: the block owns the memory that it points at.
unsafe impl Send for HostBlock {}
// SAFETY: shared access only reads.
unsafe impl Sync for HostBlock {}

/// Zeros, with an error in place of an abort if the host has no room.
pub(crate) fn host_zeros<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::host_full(format!("{bytes} bytes were needed")))
}

impl Device {
    /// Zeroed memory. `mapper` is a queue with no other work, so that mapping never waits.
    pub fn host_block(&self, len: usize, mapper: &Queue) -> Result<HostBlock> {
        if !self.profile.pins_host_memory {
            let mut words = host_zeros::<u128>(len.div_ceil(16))?;
            return Ok(HostBlock {
                start: NonNull::from(words.as_mut_slice()).cast(),
                len,
                owner: Owner::Plain(words),
            });
        }
        let pinned = self.buffer_with(ffi::CL_MEM_READ_WRITE | ffi::CL_MEM_ALLOC_HOST_PTR, len as u64);
        let blame_host = |error| match error {
            Error::OutOfMemory(_) => Error::host_full(format!("{len} bytes could not be pinned")),
            other => other,
        };
        let mem = pinned.map_err(blame_host)?;
        let flags = ffi::CL_MAP_READ | ffi::CL_MAP_WRITE;
        // SAFETY: the map blocks, and covers exactly the new buffer.
        let start = create("clEnqueueMapBuffer", |status| unsafe {
            (self.cl.clEnqueueMapBuffer)(
                mapper.raw(),
                mem.raw(),
                ffi::CL_TRUE,
                flags,
                0,
                len,
                0,
                null(),
                null_mut(),
                status,
            )
        });
        let start = NonNull::new(start.map_err(blame_host)?.cast::<u8>()).or_internal("a mapping is null")?;
        // SAFETY: `len` bytes are mapped for writing.
        unsafe { start.write_bytes(0, len) };
        Ok(HostBlock { start, len, owner: Owner::Pinned(mem, mapper.clone()) })
    }
}

impl HostBlock {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the block owns these initialised bytes, and is not lent out while a transfer fills it.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }

    /// Part of the block for a transfer to use, with no reference to it made.
    pub fn part(&self, start: usize, len: usize) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(self.start.as_ptr().wrapping_add(start), len)
    }
}

impl Drop for HostBlock {
    fn drop(&mut self) {
        if let Owner::Pinned(mem, mapper) = &self.owner {
            // SAFETY: this pointer came from mapping this buffer, and is not used again.
            unsafe {
                (mem.cl.clEnqueueUnmapMemObject)(
                    mapper.raw(),
                    mem.raw(),
                    self.start.as_ptr().cast(),
                    0,
                    null(),
                    null_mut(),
                )
            };
            let _ = mapper.finish();
        }
    }
}
