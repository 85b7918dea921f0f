//! The program's buffers and images.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use uberkernel::ocl::ffi::{CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR};

use super::all;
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
    pub flags: u64,
    /// 0 for an image.
    pub bytes: usize,
    pub is_image: bool,
    /// The buffer that holds an image's pixels.
    pub over: Option<Arc<Storage>>,
    /// How many objects the program holds through which it can reach this.
    holders: AtomicUsize,
    /// A trace has seen a command that may have given it contents.
    pub was_used: AtomicBool,
}

impl Storage {
    fn new(handle: Handle, flags: u64, bytes: usize) -> Self {
        Self {
            number: STORAGES_MADE.fetch_add(1, Ordering::Relaxed),
            handle: handle as Key,
            flags,
            bytes,
            is_image: false,
            over: None,
            holders: AtomicUsize::new(0),
            was_used: AtomicBool::new(false),
        }
    }

    /// The answer holds, and so does its handle, while the objects are locked.
    pub fn is_held(&self) -> bool {
        self.holders.load(Ordering::Relaxed) > 0
    }

    pub fn starts_with_host_data(&self) -> bool {
        self.flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR) != 0
    }

    pub fn lives_on_host(&self) -> bool {
        self.flags & CL_MEM_USE_HOST_PTR != 0
    }

    /// Itself, and what it lies over.
    pub fn with_base(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        std::iter::successors(Some(self), |storage| storage.over.as_ref())
    }
}

/// Some bytes of a buffer, or an image.
#[derive(Clone)]
pub struct Place {
    pub storage: Arc<Storage>,
    pub start: usize,
    pub bytes: usize,
}

impl Place {
    pub fn whole(storage: &Arc<Storage>) -> Self {
        Self { storage: storage.clone(), start: 0, bytes: storage.bytes }
    }

    pub fn part(self, start: usize, bytes: usize) -> Self {
        Self { start: self.start + start, bytes, ..self }
    }
}

/// A `cl_mem` that the program holds.
pub struct Reference(pub Place);

impl Drop for Reference {
    fn drop(&mut self) {
        for storage in self.0.storage.with_base() {
            storage.holders.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

fn add(handle: Handle, place: Place) -> Arc<Storage> {
    let storage = place.storage.clone();
    let mut objects = all();
    for storage in storage.with_base() {
        storage.holders.fetch_add(1, Ordering::Relaxed);
    }
    objects.memories.add(handle, Reference(place));
    storage
}

fn place_of(memory: Handle) -> Option<Place> {
    all().memories.get(memory).map(|reference| reference.0.clone())
}

pub fn add_buffer(buffer: Handle, flags: u64, bytes: usize) -> Arc<Storage> {
    add(buffer, Place::whole(&Arc::new(Storage::new(buffer, flags, bytes))))
}

pub fn add_sub_buffer(buffer: Handle, parent: Handle, [start, bytes]: [usize; 2]) {
    if let Some(parent) = place_of(parent) {
        add(buffer, parent.part(start, bytes));
    }
}

pub fn add_image(image: Handle, flags: u64, over: Option<Handle>) -> Arc<Storage> {
    let over = over.and_then(place_of).map(|place| place.storage);
    add(image, Place::whole(&Arc::new(Storage { is_image: true, over, ..Storage::new(image, flags, 0) })))
}
