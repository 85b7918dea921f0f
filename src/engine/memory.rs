//! One view of all memory that tasks can touch, whoever made it.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::heap::Allocation;
use super::{ImageObject, Session, lock};
use crate::device::{Imported, Mem};
use crate::{Error, Result, ScalarType};

/// Memory that shares no byte with any other.
#[derive(Clone)]
pub(crate) enum Memory {
    Own(Arc<Allocation>),
    /// A whole root buffer, so that its sub-buffers are seen to alias.
    Caller(Imported),
    Image(Arc<ImageObject>),
}

impl Memory {
    /// The same for the same memory, while it is alive.
    #[inline]
    pub fn key(&self) -> usize {
        match self {
            Self::Own(allocation) => Arc::as_ptr(allocation) as usize,
            Self::Caller(Imported { part: Some(part), .. }) => part.key(),
            _ => self.root().key(),
        }
    }

    #[inline]
    pub fn root(&self) -> &Mem {
        match self {
            Self::Own(allocation) => &allocation.root,
            Self::Caller(imported) => &imported.root,
            Self::Image(image) => &image.mem,
        }
    }

    /// Its start in its root, and its length.
    #[inline]
    pub fn extent(&self) -> (u64, u64) {
        match self {
            Self::Own(allocation) => (allocation.base, allocation.bytes),
            Self::Caller(imported) => (0, imported.root_bytes),
            Self::Image(image) => (0, image.shape.bytes()),
        }
    }

    pub fn name(&self) -> Option<String> {
        match self {
            Self::Own(allocation) => lock(&allocation.name).as_deref().map(String::from),
            Self::Caller(_) => None,
            Self::Image(image) => lock(&image.name).clone(),
        }
    }

    #[inline]
    pub fn check_owner(&self, session: &Arc<Session>) -> Result<(), String> {
        match self {
            Self::Own(allocation) if !Arc::ptr_eq(&allocation.session, session) => {
                Err("the buffer belongs to another engine".into())
            }
            Self::Caller(imported) if imported.context != session.device.context_key() => {
                Err("the buffer belongs to another OpenCL context".into())
            }
            _ => Ok(()),
        }
    }

    /// Call it with the queue held, along with the command that writes.
    pub fn note_write(&self) {
        if let Self::Own(allocation) = self {
            allocation.version.fetch_add(1, Ordering::Relaxed);
        }
    }
}

/// Some bytes of a buffer.
#[derive(Clone)]
pub(crate) struct View {
    pub memory: Memory,
    pub start: u64,
    pub bytes: u64,
    /// `None` for a struct of the caller's.
    pub scalar: Option<ScalarType>,
}

impl View {
    pub fn whole(memory: Memory, scalar: Option<ScalarType>) -> Self {
        Self { start: 0, bytes: memory.extent().1, memory, scalar }
    }

    /// Its start in its root.
    pub fn address(&self) -> u64 {
        self.memory.extent().0 + self.start
    }

    pub fn part(&self, start: u64, bytes: u64) -> Self {
        Self { start: self.start + start, bytes, ..self.clone() }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.memory.key() == other.memory.key()
            && self.start.max(other.start) < (self.start + self.bytes).min(other.start + other.bytes)
    }

    pub fn slice(&self, range: impl RangeBounds<usize>, element_bytes: u64) -> Result<Self> {
        let len = u128::from(self.bytes / element_bytes);
        let position = |bound: Bound<&usize>, is_end: bool| match bound {
            Bound::Included(&at) => at as u128 + u128::from(is_end),
            Bound::Excluded(&at) => at as u128 + u128::from(!is_end),
            Bound::Unbounded => len * u128::from(is_end),
        };
        let (start, end) = (position(range.start_bound(), false), position(range.end_bound(), true));
        if start > end || end > len {
            return Err(Error::Input(format!(
                "the slice {start}..{end} does not lie within a buffer of {len} elements"
            )));
        }
        Ok(self.part(start as u64 * element_bytes, (end - start) as u64 * element_bytes))
    }

    /// Whether values of this type may be written to it or read from it. Bytes always may.
    pub fn check_type(&self, scalar: ScalarType) -> Result<(), String> {
        match self.scalar {
            Some(own) if !own.transfers_as(scalar) => Err(format!("the buffer holds {own} values, not {scalar}")),
            _ => Ok(()),
        }
    }
}
