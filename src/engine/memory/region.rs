//! Buffers as they pass between the caller and the engine.

use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;

use ocl::OclPrm;

use super::buffer::{AnyBuffer, Buffer};
use super::element::{Element, ocl_type};
use super::heap::Heap;
use super::view::{Memory, View};
use crate::device::import_buffer;
use crate::error::{Mistake, Result};

/// A buffer of the engine's or of the caller's own, for the calls that take either.
///
/// Those calls take `impl Into<Region>`, so a `&Buffer<T>` or an `&ocl::Buffer<T>` can be passed as it is.
#[derive(Clone)]
pub struct Region {
    /// A conversion cannot fail, so a failure waits here for the call that uses the region.
    view: Result<View, Box<Mistake>>,
}

impl Region {
    /// Some elements of the caller's own buffer. Unlike a sub-buffer, they may start anywhere.
    pub fn slice<T: OclPrm>(buffer: &ocl::Buffer<T>, range: impl RangeBounds<usize>) -> Result<Self> {
        let whole = Self::from(buffer).view.map_err(|mistake| *mistake)?;
        Ok(whole.slice(range, size_of::<T>().max(1) as u64)?.into())
    }

    /// Checks that it is this engine's to use.
    #[inline]
    pub(crate) fn view_in(self, heap: &Arc<Heap>) -> Result<View, Mistake> {
        let mut view = self.view.map_err(|mistake| *mistake)?;
        view.memory.check_owner(heap)?;
        let Memory::Caller(buffer) = &mut view.memory else { return Ok(view) };
        if buffer.part.is_none() || !heap.is_arena(&buffer.root) {
            // The caller's sub-buffers are all one resource, their root, and are not ours to keep alive.
            buffer.part = None;
            return Ok(view);
        }
        // If its `Buffer` is gone, the sub-buffer is all that holds its space, so it stays in the view.
        Ok(match heap.exported_at(&buffer.root, view.start) {
            Some(allocation) => View { start: view.start - allocation.base(), memory: Memory::Own(allocation), ..view },
            None => view,
        })
    }
}

pub(crate) fn export<T: Element + OclPrm>(heap: &Arc<Heap>, buffer: &Buffer<T>) -> Result<ocl::Buffer<T>> {
    let view = Region::from(buffer).view_in(heap)?.kept()?;
    if view.bytes == 0 || !view.is_whole() {
        return Err(Mistake::ExportOfSlice.into());
    }
    let mem = buffer.allocation.object()?;
    buffer.allocation.note_export();
    let mut queue = heap.session().queue();
    queue.hold_back_others()?;
    // Work on other queues is ordered by its owner, but cannot be ordered after a queue that was never flushed.
    queue.flush()?;
    heap.device().export_buffer(&mem, buffer.len(), &mut queue)
}

impl<T: OclPrm> From<&ocl::Buffer<T>> for Region {
    fn from(buffer: &ocl::Buffer<T>) -> Self {
        let scalar = ocl_type::<T>().map(|(scalar, _)| scalar);
        let view = import_buffer(buffer).map(|imported| View::imported(imported, scalar));
        Self { view: view.map_err(|error| Box::new(Mistake::not_imported(error))) }
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Region").field("bytes", &self.view.as_ref().map(|view| view.bytes)).finish_non_exhaustive()
    }
}

impl From<View> for Region {
    #[inline]
    fn from(view: View) -> Self {
        Self { view: Ok(view) }
    }
}

impl From<AnyBuffer> for Region {
    #[inline]
    fn from(buffer: AnyBuffer) -> Self {
        buffer.into_view().into()
    }
}

impl From<&AnyBuffer> for Region {
    #[inline]
    fn from(buffer: &AnyBuffer) -> Self {
        buffer.clone().into()
    }
}

impl<T: Element> From<Buffer<T>> for Region {
    fn from(buffer: Buffer<T>) -> Self {
        AnyBuffer::from(buffer).into()
    }
}

impl<T: Element> From<&Buffer<T>> for Region {
    fn from(buffer: &Buffer<T>) -> Self {
        Self::from(&**buffer)
    }
}
