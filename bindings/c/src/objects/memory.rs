//! The program's buffers and images.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64, AtomicUsize, Ordering};

use opencl_sys::{CL_MEM_ALLOC_HOST_PTR, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR};

use super::all;
use super::threads::Thread;
use crate::driver::Held;
use crate::{Handle, Key};

static STORAGES_MADE: AtomicU64 = AtomicU64::new(0);

/// The least `number` that a storage made from now on has.
pub fn next_number() -> u64 {
    STORAGES_MADE.load(Ordering::Relaxed)
}

/// A buffer with all its sub-buffers, or an image.
pub struct Storage {
    /// Unlike a handle, it is never used again.
    pub number: u64,
    pub handle: Key,
    pub context: Key,
    flags: u64,
    /// 0 for an image.
    pub bytes: usize,
    pub is_image: bool,
    /// The buffer that holds an image's pixels.
    pub over: Option<Arc<Storage>>,
    /// The number of the thread that made it.
    pub maker: u64,
    /// How many objects the program holds through which it can reach this.
    holders: AtomicUsize,
    /// The program will learn when the driver is done with it.
    has_destructor: AtomicBool,
    /// The same, or with a sub-buffer or an image of it.
    is_watched: AtomicBool,
    /// How often it is mapped now.
    maps: AtomicIsize,
    /// A trace has seen a command that may have given it contents.
    pub was_used: AtomicBool,
    /// Set for a buffer of our own, which the program knows nothing of.
    own: Option<Held>,
}

impl Storage {
    fn new(handle: Handle, flags: u64, bytes: usize) -> Self {
        Self {
            number: STORAGES_MADE.fetch_add(1, Ordering::Relaxed),
            handle: handle as Key,
            context: 0,
            is_watched: AtomicBool::new(false),
            maps: AtomicIsize::new(0),
            flags,
            bytes,
            is_image: false,
            over: None,
            maker: Thread::current().number,
            holders: AtomicUsize::new(0),
            has_destructor: AtomicBool::new(false),
            was_used: AtomicBool::new(false),
            own: None,
        }
    }

    pub fn of_our_own(buffer: Held, bytes: usize) -> Arc<Self> {
        let plain = Self::new(buffer.handle(), 0, bytes);
        Arc::new(Self { own: Some(buffer), ..plain })
    }

    pub fn is_our_own(&self) -> bool {
        self.own.is_some()
    }

    /// The answer holds, and so does its handle, while the objects are locked.
    pub fn is_held(&self) -> bool {
        self.is_our_own() || self.holders.load(Ordering::Relaxed) > 0
    }

    pub fn starts_with_host_data(&self) -> bool {
        self.flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR) != 0
    }

    /// The flags that say what kernels and the host may do with it.
    pub fn access_flags(&self) -> u64 {
        self.flags & !(CL_MEM_COPY_HOST_PTR | CL_MEM_READ_WRITE)
    }

    pub fn lives_on_host(&self) -> bool {
        self.flags & CL_MEM_USE_HOST_PTR != 0
    }

    /// Whether the host may learn, with no further call, what a command does to it.
    pub fn is_open_to_host(&self) -> bool {
        self.flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR) != 0 || self.maps.load(Ordering::Relaxed) > 0
    }

    /// Whether a destructor of the program's may run when a reference to it is released.
    pub fn is_watched(&self) -> bool {
        self.is_watched.load(Ordering::Relaxed)
    }

    /// Whether the program may have freed the host memory that it lives in, although we hold a reference to it.
    pub fn may_be_freed(&self) -> bool {
        self.lives_on_host() && !self.is_held() && !self.has_destructor.load(Ordering::Relaxed)
    }

    /// Itself, and what it lies over.
    pub fn with_base(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        std::iter::successors(Some(self), |storage| storage.over.as_ref())
    }
}

/// A `cl_mem` that the program holds: some bytes of a buffer, or an image.
pub struct Reference {
    pub storage: Arc<Storage>,
    pub start: usize,
    pub bytes: usize,
}

impl Drop for Reference {
    fn drop(&mut self) {
        for storage in self.storage.with_base() {
            storage.holders.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

fn add(handle: Handle, storage: Arc<Storage>, start: usize, bytes: usize) -> Arc<Storage> {
    let mut objects = all();
    for storage in storage.with_base() {
        storage.holders.fetch_add(1, Ordering::Relaxed);
    }
    objects.memories.add(handle, Reference { storage: storage.clone(), start, bytes });
    storage
}

pub fn storage_of(memory: Handle) -> Option<Arc<Storage>> {
    all().memories.get(memory).map(|reference| reference.storage.clone())
}

/// The number of the storage that a `cl_mem` is a part of, and its start in that.
pub fn number_and_start(memory: Handle) -> Option<(u64, usize)> {
    all().memories.get(memory).map(|reference| (reference.storage.number, reference.start))
}

pub fn add_buffer(buffer: Handle, context: Handle, flags: u64, bytes: usize) -> Arc<Storage> {
    add(buffer, Arc::new(Storage { context: context as Key, ..Storage::new(buffer, flags, bytes) }), 0, bytes)
}

pub fn add_sub_buffer(buffer: Handle, parent: Handle, [start, bytes]: [usize; 2]) {
    if let Some(parent) = storage_of(parent) {
        add(buffer, parent, start, bytes);
    }
}

pub fn add_image(image: Handle, flags: u64, over: Option<Handle>) -> Arc<Storage> {
    let storage = Storage { is_image: true, over: over.and_then(storage_of), ..Storage::new(image, flags, 0) };
    add(image, Arc::new(storage), 0, 0)
}

pub fn note_destructor(memory: Handle) {
    storage_of(memory).iter().flat_map(Storage::with_base).for_each(|it| it.is_watched.store(true, Ordering::Relaxed));
    if let Some(storage) = storage_of(memory).filter(|storage| storage.handle == memory as Key) {
        storage.has_destructor.store(true, Ordering::Relaxed);
    }
}

pub fn count_maps(memory: Handle, change: isize) {
    for storage in storage_of(memory).iter().flat_map(Storage::with_base) {
        storage.maps.fetch_add(change, Ordering::Relaxed);
    }
}
