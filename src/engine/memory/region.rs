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
    /// What its slices count in. An element of a caller's buffer may be a vector or a struct.
    element_bytes: u64,
}

impl Region {
    /// Some elements of the caller's own buffer. Unlike a sub-buffer, they may start anywhere.
    pub fn slice<T: OclPrm>(buffer: &ocl::Buffer<T>, range: impl RangeBounds<usize>) -> Result<Self> {
        let Self { view, element_bytes } = Self::from(buffer);
        let whole = view.map_err(|mistake| *mistake)?;
        Ok(Self { view: Ok(whole.slice(range, element_bytes)?), element_bytes })
    }

    /// One whose elements are bytes, whatever it holds.
    pub(crate) fn of_bytes(view: View) -> Self {
        Self { view: Ok(view), element_bytes: 1 }
    }

    /// How many of its bytes lie before these elements, and after them.
    pub(crate) fn margins(&self, elements: impl RangeBounds<usize>) -> Result<[u64; 2], Mistake> {
        let whole = self.view.as_ref().map_err(|mistake| (**mistake).clone())?;
        let part = whole.slice(elements, self.element_bytes).map_err(|mistake| match mistake {
            Mistake::SliceOutside { start, end, len } => Mistake::TouchesOutside { start, end, len },
            other => other,
        })?;
        let before = part.start - whole.start;
        Ok([before, whole.bytes - before - part.bytes])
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
        let element_bytes = size_of::<T>().max(1) as u64;
        Self { view: view.map_err(|error| Box::new(Mistake::not_imported(error))), element_bytes }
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
        Self { element_bytes: view.scalar.map_or(1, |scalar| scalar.size() as u64), view: Ok(view) }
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
