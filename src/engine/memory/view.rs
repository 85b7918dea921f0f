//! One view of all memory that tasks can touch, whoever made it.

use std::ops::{Bound, RangeBounds};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use super::compound::Compound;
use super::heap::{Allocation, Contents, Heap};
use crate::device::{ImageShape, ImportedBuffer, ImportedImage, Mem, RootBuffer};
use crate::engine::session::lock;
use crate::error::{Mistake, Result};
use crate::source::ScalarType;
use crate::work::Forbidden;

/// Memory that shares no byte with any other.
#[derive(Clone)]
pub(crate) enum Memory {
    Own(Arc<Allocation>),
    /// A whole root buffer, so that its sub-buffers are seen to alias.
    Caller(RootBuffer),
    Image(Arc<ImageObject>),
}

impl Memory {
    /// The same for the same memory, while it is alive.
    #[inline]
    pub fn key(&self) -> usize {
        match self {
            Self::Own(allocation) => Arc::as_ptr(allocation) as usize,
            Self::Caller(RootBuffer { part: Some(part), .. }) => part.key(),
            _ => self.root().key(),
        }
    }

    #[inline]
    pub fn root(&self) -> &Mem {
        match self {
            Self::Own(allocation) => &allocation.root,
            Self::Caller(buffer) => &buffer.root,
            Self::Image(image) => &image.mem,
        }
    }

    /// Its root, to keep.
    pub fn shared_root(&self) -> Arc<Mem> {
        match self {
            Self::Own(allocation) => allocation.root.clone(),
            _ => Arc::new(self.root().clone()),
        }
    }

    /// Its start in its root.
    #[inline]
    pub fn base(&self) -> u64 {
        if let Self::Own(allocation) = self { allocation.base() } else { 0 }
    }

    #[inline]
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Own(allocation) => allocation.bytes,
            Self::Caller(buffer) => buffer.root_bytes,
            Self::Image(image) => image.shape.bytes(),
        }
    }

    /// The type of its elements, where the engine made it.
    pub fn scalar(&self) -> Option<ScalarType> {
        match self {
            Self::Own(allocation) => Some(allocation.scalar),
            Self::Caller(_) => None,
            Self::Image(image) => image.scalar,
        }
    }

    pub fn compound(&self) -> Option<&Compound> {
        if let Self::Own(allocation) = self { allocation.compound.get().map(Box::as_ref) } else { None }
    }

    pub fn forbidden(&self) -> Forbidden {
        if let Self::Caller(buffer) = self { buffer.forbidden } else { Forbidden::empty() }
    }

    pub fn is_temporary(&self) -> bool {
        match self {
            Self::Own(allocation) => allocation.is_temporary(),
            Self::Caller(_) => false,
            Self::Image(image) => image.is_temporary,
        }
    }

    pub fn is_image(&self) -> bool {
        matches!(self, Self::Image(_))
    }

    pub fn name(&self) -> Option<String> {
        match self {
            Self::Own(allocation) => lock(&allocation.name).clone(),
            Self::Caller(_) => None,
            Self::Image(image) => lock(&image.name).clone(),
        }
    }

    pub fn take_name_of(&self, other: &Self) {
        match self {
            Self::Own(allocation) => *lock(&allocation.name) = other.name(),
            Self::Caller(_) => {}
            Self::Image(image) => *lock(&image.name) = other.name(),
        }
    }

    #[inline]
    pub fn check_owner(&self, heap: &Arc<Heap>) -> Result<(), Mistake> {
        match self {
            Self::Own(allocation) if !Arc::ptr_eq(&allocation.heap, heap) => Err(Mistake::BufferOfAnotherEngine),
            Self::Caller(buffer) if buffer.context != heap.device().context_key() => {
                Err(Mistake::BufferOfAnotherContext)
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

    /// New memory of the same kind, and no temporary, with undefined contents. A buffer is longer by `extra_bytes`.
    pub fn blank_copy(&self, heap: &Arc<Heap>, extra_bytes: u64, may_share_arena: bool) -> Result<Self> {
        let bytes = self.bytes() + extra_bytes;
        Ok(match self {
            Self::Image(image) => Self::Image(image.like(heap, None)?),
            Self::Own(own) if may_share_arena => {
                Self::Own(heap.allocate(own.scalar, bytes as usize / own.scalar.size(), Contents::Undefined)?)
            }
            _ => Self::Caller(heap.device().standalone(bytes)?),
        })
    }
}

/// Some bytes of a buffer, or a whole image.
#[derive(Clone)]
pub(crate) struct View {
    pub memory: Memory,
    pub start: u64,
    pub bytes: u64,
    /// `None` for a struct of the caller's.
    pub scalar: Option<ScalarType>,
}

impl View {
    /// All of it, as untyped bytes.
    pub fn whole(memory: Memory) -> Self {
        Self { start: 0, bytes: memory.bytes(), memory, scalar: None }
    }

    pub fn imported(ImportedBuffer { buffer, start, bytes }: ImportedBuffer, scalar: Option<ScalarType>) -> Self {
        Self { memory: Memory::Caller(buffer), start, bytes, scalar }
    }

    pub fn is_whole(&self) -> bool {
        self.bytes == self.memory.bytes()
    }

    /// Itself, unless it is a temporary, which only tasks can reach.
    pub fn kept(self) -> Result<Self, Mistake> {
        if self.memory.is_temporary() { Err(Mistake::UseOfTemporary) } else { Ok(self) }
    }

    /// Its start in its root.
    pub fn address(&self) -> u64 {
        self.memory.base() + self.start
    }

    /// How many bytes after it belong to no buffer's elements.
    pub fn padding(&self) -> u64 {
        match &self.memory {
            Memory::Own(own) if self.start + self.bytes == own.bytes => own.block.bytes - own.bytes,
            _ => 0,
        }
    }

    pub fn part(&self, start: u64, bytes: u64) -> Self {
        Self { start: self.start + start, bytes, ..self.clone() }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.memory.key() == other.memory.key()
            && self.start.max(other.start) < (self.start + self.bytes).min(other.start + other.bytes)
    }

    pub(super) fn slice(&self, range: impl RangeBounds<usize>, element_bytes: u64) -> Result<Self, Mistake> {
        let len = self.bytes / element_bytes;
        let position = |bound: Bound<&usize>, is_end: bool| match bound {
            Bound::Included(&at) => at as u128 + u128::from(is_end),
            Bound::Excluded(&at) => at as u128 + u128::from(!is_end),
            Bound::Unbounded => u128::from(len) * u128::from(is_end),
        };
        let start = position(range.start_bound(), false);
        let end = position(range.end_bound(), true);
        if start > end || end > len.into() {
            return Err(Mistake::SliceOutside { start, end, len });
        }
        Ok(self.part(start as u64 * element_bytes, (end - start) as u64 * element_bytes))
    }

    /// Whether values of this type may be written to it or read from it. Bytes always may.
    pub fn check_type(&self, wanted: ScalarType) -> Result<(), Mistake> {
        match self.scalar {
            Some(held) if !held.transfers_as(wanted) => Err(Mistake::ElementType { held, wanted }),
            _ => Ok(()),
        }
    }

    /// Fills `bytes`, which has the view's size.
    pub fn read(&self, heap: &Heap, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the call waits for the copy, and an image's view has the image's size.
        heap.session().run_and_wait(|queue| unsafe {
            match &self.memory {
                _ if bytes.is_empty() => Ok(()),
                Memory::Image(image) => queue.read_image(&image.mem, &image.shape, bytes),
                memory => queue.read(memory.root(), self.address(), bytes),
            }
        })
    }

    pub fn write(&self, heap: &Heap, bytes: &[u8]) -> Result<()> {
        // SAFETY: as in `read`.
        heap.session().run_and_wait(|queue| unsafe {
            self.memory.note_write();
            match &self.memory {
                _ if bytes.is_empty() => Ok(()),
                Memory::Image(image) => queue.write_image(&image.mem, &image.shape, bytes),
                memory => queue.write(memory.root(), self.address(), bytes),
            }
        })
    }
}

/// An image of the engine's or of the caller's.
pub(crate) struct ImageObject {
    mem: Mem,
    shape: ImageShape,
    context: usize,
    /// The address of the heap that made it; `None` for the caller's.
    heap: Option<usize>,
    /// The buffer that holds its pixels, through which its dependencies are then found.
    over: Option<View>,
    scalar: Option<ScalarType>,
    pub(super) name: Mutex<Option<String>>,
    /// Then `mem` is a small buffer, which only tells it from other images.
    is_temporary: bool,
    /// Not every driver keeps the sub-buffer under an image alive.
    _buffer: Option<Mem>,
}

impl ImageObject {
    /// It holds zeros, or the contents of the buffer.
    pub fn new(heap: &Heap, shape: ImageShape, over: Option<View>, scalar: Option<ScalarType>) -> Result<Arc<Self>> {
        // Some drivers make no image over a sub-buffer, so one is used only where it must be.
        let buffer = match &over {
            Some(view) if view.address() == 0 => Some(view.memory.root().clone()),
            Some(view) => Some(view.memory.root().sub_buffer(view.address(), view.bytes)?),
            None => None,
        };
        Ok(Arc::new(Self {
            mem: heap.device().image(&shape, buffer.as_ref())?,
            shape,
            context: heap.device().context_key(),
            heap: Some(std::ptr::from_ref(heap) as usize),
            over,
            scalar,
            name: Mutex::default(),
            is_temporary: false,
            _buffer: buffer,
        }))
    }

    pub fn temporary(heap: &Heap, shape: ImageShape, scalar: ScalarType) -> Result<Arc<Self>> {
        heap.device().check_format(&shape)?;
        Ok(Arc::new(Self {
            mem: heap.device().buffer(1)?,
            shape,
            context: heap.device().context_key(),
            heap: Some(std::ptr::from_ref(heap) as usize),
            over: None,
            scalar: Some(scalar),
            name: Mutex::default(),
            is_temporary: true,
            _buffer: None,
        }))
    }

    /// Another of the same shape.
    pub fn like(&self, heap: &Heap, over: Option<View>) -> Result<Arc<Self>> {
        Self::new(heap, self.shape, over, self.scalar)
    }

    pub fn imported(found: ImportedImage) -> Arc<Self> {
        Arc::new(Self {
            mem: found.mem,
            shape: found.shape,
            context: found.context,
            heap: None,
            over: found.over.map(|buffer| View::imported(buffer, None)),
            scalar: None,
            name: Mutex::default(),
            is_temporary: false,
            _buffer: None,
        })
    }

    pub fn mem(&self) -> &Mem {
        &self.mem
    }

    pub fn shape(&self) -> &ImageShape {
        &self.shape
    }

    pub fn belongs_to(&self, heap: &Heap) -> bool {
        self.context == heap.device().context_key()
            && self.heap.is_none_or(|own| own == std::ptr::from_ref(heap) as usize)
    }

    /// The memory that a task touches through it.
    pub fn view(self: &Arc<Self>) -> View {
        self.over.clone().unwrap_or_else(|| View { scalar: self.scalar, ..View::whole(Memory::Image(self.clone())) })
    }
}
