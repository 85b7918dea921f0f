//! The data of a non-blocking write.
//!
//! Such a write takes the host's bytes when it runs, and an earlier command, such as a read, may still have to put them
//! there. So they cannot be copied during the call. A second write, which runs just before the program's, takes them
//! to a buffer of our own.

use std::ptr::null_mut;
use std::sync::{Arc, Mutex, Weak};

use opencl_sys::CL_FALSE;

use super::Call;
use super::host::HostData;
use crate::driver::{Held, Kind, check, function, wait_list};
use crate::objects::memory::Storage;
use crate::{Failure, Handle, Key, lock};

/// Small writes share a buffer, since an uber-kernel can take only so many.
const SHARED_BYTES: usize = 64 << 10;
/// Enough for the widest copy and the largest pixel.
const ALIGNMENT: usize = 16;

/// Where the data will be, with no gaps between its rows.
pub struct Staged {
    pub storage: Arc<Storage>,
    pub start: usize,
    pub bytes: usize,
    /// The program's write must wait for it, since the program may reuse its memory once that has ended.
    pub event: Held,
}

/// # Safety
/// The call is a write of this data, and its queue is alive.
pub unsafe fn stage(call: &Call, HostData { first, rect }: HostData) -> Result<Staged, Failure> {
    let (bytes, (count, waits), mut event) = (rect.packed_bytes(), wait_list(call.waits), null_mut());
    let has_gaps = bytes != rect.bytes();
    // SAFETY: the caller's promise. The driver checks the events and the sizes.
    unsafe {
        let (storage, start) = if has_gaps { (buffer(call.queue, bytes)?, 0) } else { reserve(call.queue, bytes)? };
        let (queue, to, origin) = (call.queue, storage.handle as Handle, [0; 3].as_ptr());
        let status = if has_gaps {
            let (region, row, slice) = (rect.region.as_ptr(), rect.row_pitch, rect.slice_pitch);
            let write = function!(clEnqueueWriteBufferRect)?;
            write(queue, to, CL_FALSE, origin, origin, region, 0, 0, row, slice, first, count, waits, &mut event)
        } else {
            function!(clEnqueueWriteBuffer)?(queue, to, CL_FALSE, start, bytes, first, count, waits, &mut event)
        };
        check(call.name, status).map(|()| Staged { storage, start, bytes, event: Held::own(Kind::Event, event) })
    }
}

/// # Safety
/// The queue is alive.
unsafe fn buffer(queue: Handle, bytes: usize) -> Result<Arc<Storage>, Failure> {
    // SAFETY: the caller's promise.
    Ok(Storage::of_our_own(unsafe { Held::buffer(queue, bytes)? }, bytes))
}

/// The shared buffer of a queue, which lives as long as a recording uses it, and how much of it is taken.
static SHARED: Mutex<Vec<(Key, Weak<Storage>, usize)>> = Mutex::new(Vec::new());

/// Call it when a queue is released, whose handle may come back for a queue of another context.
pub fn forget(queue: Handle) {
    lock(&SHARED).retain(|(known, ..)| *known != queue as Key);
}

/// # Safety
/// The queue is alive.
unsafe fn reserve(queue: Handle, bytes: usize) -> Result<(Arc<Storage>, usize), Failure> {
    let mut shared = lock(&SHARED);
    let earlier = shared.iter().position(|(known, ..)| *known == queue as Key).map(|at| shared.swap_remove(at));
    let with_room = earlier.and_then(|(_, storage, taken)| Some((storage.upgrade()?, taken)));
    let (storage, start) = match with_room.filter(|(storage, taken)| taken + bytes <= storage.bytes) {
        Some(found) => found,
        // SAFETY: the caller's promise.
        None => (unsafe { buffer(queue, bytes.max(SHARED_BYTES))? }, 0),
    };
    shared.push((queue as Key, Arc::downgrade(&storage), (start + bytes).next_multiple_of(ALIGNMENT)));
    Ok((storage, start))
}
