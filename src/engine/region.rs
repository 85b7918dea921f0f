//! Buffers as they pass between the caller and the engine.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ocl::OclPrm;

use super::heap::Allocation;
use super::{AnyBuffer, Buffer, Element, Engine, Memory, Session, View, lock};
use crate::device::import_buffer;
use crate::{Error, Result, ScalarType};

/// A buffer of the engine's or of the caller's own, for the calls that take either.
///
/// Those calls take `impl Into<Region>`, so a `&Buffer<T>` or an `&ocl::Buffer<T>` can be passed as it is.
#[derive(Clone)]
pub struct Region {
    /// A conversion cannot fail, so a failure waits here for the call that uses the region.
    pub(super) view: Result<View, String>,
}

impl Region {
    /// Some elements of the caller's own buffer. Unlike a sub-buffer, they may start anywhere.
    pub fn slice<T: OclPrm>(buffer: &ocl::Buffer<T>, range: impl RangeBounds<usize>) -> Result<Self> {
        let whole = Self::from(buffer).view.map_err(Error::Input)?;
        Ok(Self { view: Ok(whole.slice(range, size_of::<T>().max(1) as u64)?) })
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

impl<T: OclPrm> From<&ocl::Buffer<T>> for Region {
    fn from(buffer: &ocl::Buffer<T>) -> Self {
        let view = |(imported, start, bytes)| View {
            memory: Memory::Caller(imported),
            start,
            bytes,
            scalar: ocl_type::<T>().map(|(scalar, _)| scalar),
        };
        Self { view: import_buffer(buffer).map(view).map_err(|error| error.to_string()) }
    }
}

/// The scalar type and the lanes of one of `ocl`'s own element types.
pub(super) fn ocl_type<T: 'static>() -> Option<(ScalarType, u8)> {
    macro_rules! table {
        ($($scalar:ident: $plain:ty, $($lanes:literal $vector:ident)*;)*) => {$(
            if TypeId::of::<T>() == TypeId::of::<$plain>() {
                return Some((ScalarType::$scalar, 1));
            }
            $(if TypeId::of::<T>() == TypeId::of::<ocl::prm::$vector>() {
                return Some((ScalarType::$scalar, $lanes));
            })*
        )*};
    }
    table! {
        Float: f32, 1 Float 2 Float2 3 Float3 4 Float4 8 Float8 16 Float16;
        Double: f64, 1 Double 2 Double2 3 Double3 4 Double4 8 Double8 16 Double16;
        Int: i32, 1 Int 2 Int2 3 Int3 4 Int4 8 Int8 16 Int16;
        UInt: u32, 1 Uint 2 Uint2 3 Uint3 4 Uint4 8 Uint8 16 Uint16;
        Char: i8, 1 Char 2 Char2 3 Char3 4 Char4 8 Char8 16 Char16;
        UChar: u8, 1 Uchar 2 Uchar2 3 Uchar3 4 Uchar4 8 Uchar8 16 Uchar16;
        Short: i16, 1 Short 2 Short2 3 Short3 4 Short4 8 Short8 16 Short16;
        UShort: u16, 1 Ushort 2 Ushort2 3 Ushort3 4 Ushort4 8 Ushort8 16 Ushort16;
        Long: i64, 1 Long 2 Long2 3 Long3 4 Long4 8 Long8 16 Long16;
        ULong: u64, 1 Ulong 2 Ulong2 3 Ulong3 4 Ulong4 8 Ulong8 16 Ulong16;
    }
    None
}

/// By root and start, the exported buffers, so that one that comes back as an argument is known again.
pub(super) type ExportIndex = BTreeMap<(usize, u64), std::sync::Weak<Allocation>>;

impl Session {
    /// Checks that the region is this engine's to use.
    #[inline]
    pub(crate) fn adopt(self: &Arc<Self>, region: Region) -> Result<View, String> {
        let mut view = region.view?;
        view.memory.check_owner(self)?;
        let Memory::Caller(imported) = &mut view.memory else { return Ok(view) };
        let root = imported.root.key();
        if imported.part.is_none() || !lock(&self.heap).has_arena(root) {
            // The caller's sub-buffers are all one resource, their root, and are not ours to keep alive.
            imported.part = None;
            return Ok(view);
        }
        let found =
            lock(&self.exported).range((root, 0)..=(root, view.start)).next_back().map(|(_, found)| found.clone());
        // If its `Buffer` is gone, the sub-buffer is all that holds its space, so it stays in the view.
        Ok(match found.and_then(|found| found.upgrade()).filter(|found| view.start < found.base + found.bytes) {
            Some(allocation) => View { start: view.start - allocation.base, memory: Memory::Own(allocation), ..view },
            None => view,
        })
    }
}

impl Engine {
    /// One of the engine's buffers as an `ocl::Buffer`, with no copy. Its default queue is the engine's.
    ///
    /// The space is not reused while the result lives or work on it is in flight. It must be a whole
    /// buffer, not a slice.
    pub fn export<T: Element + OclPrm>(&self, buffer: &Buffer<T>) -> Result<ocl::Buffer<T>> {
        let (view, allocation) = (self.session.adopt(buffer.into()).map_err(Error::Input)?, &buffer.allocation);
        if view.bytes == 0 || view.bytes != allocation.bytes {
            return Err(Error::Input("only a whole buffer that is not empty can be an `ocl::Buffer`".into()));
        }
        let mem = allocation.object()?;
        allocation.is_exported.store(true, Ordering::Relaxed);
        lock(&self.session.exported).insert((allocation.root.key(), allocation.base), Arc::downgrade(allocation));
        let mut queue = self.session.queue();
        queue.hold_back_others()?;
        // Work on other queues is ordered by its owner, but cannot be ordered after a queue that was never flushed.
        queue.flush()?;
        self.session.device.export_buffer(&mem, buffer.len(), &queue)
    }
}
