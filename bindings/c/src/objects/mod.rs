//! What the library knows of the program's objects. It notes them from the start, since a kernel's arguments cannot be
//! asked for later. An object is known for as long as the program holds a reference to it.

mod binaries;
pub mod kernels;
pub mod memory;
pub mod programs;
pub mod threads;

use std::collections::hash_map::Entry;
use std::sync::{Mutex, MutexGuard};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Handle, Key, lock};

#[derive(Clone, Copy)]
pub enum Kind {
    Queue,
    Memory,
    Sampler,
    Program,
    Kernel,
}

/// Objects of one kind, each with the number of the program's references to it.
pub struct Table<T>(FxHashMap<Key, (u32, T)>);

impl<T: 'static> Table<T> {
    pub const fn new() -> Self {
        Self(FxHashMap::with_hasher(FxBuildHasher))
    }

    pub fn add(&mut self, handle: Handle, facts: T) {
        self.0.insert(handle as Key, (1, facts));
    }

    #[inline]
    pub fn get(&self, handle: Handle) -> Option<&T> {
        self.0.get(&(handle as Key)).map(|(_, facts)| facts)
    }

    #[inline]
    fn get_mut(&mut self, handle: Handle) -> Option<&mut T> {
        self.0.get_mut(&(handle as Key)).map(|(_, facts)| facts)
    }

    pub fn references(&self, handle: Handle) -> u32 {
        self.0.get(&(handle as Key)).map_or(0, |(references, _)| *references)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.values().map(|(_, facts)| facts)
    }

    /// Adds to its references. Returns what was known of it, if that took away the last.
    pub fn count(&mut self, handle: Handle, change: i32) -> Option<T> {
        let Entry::Occupied(mut entry) = self.0.entry(handle as Key) else { return None };
        entry.get_mut().0 = entry.get().0.saturating_add_signed(change);
        (entry.get().0 == 0).then(|| entry.remove().1)
    }
}

pub struct Objects {
    pub queues: Table<()>,
    pub memories: Table<memory::Reference>,
    pub samplers: Table<()>,
    programs: Table<programs::Program>,
    pub kernels: Table<kernels::Kernel>,
    period: u64,
}

#[inline]
pub fn all() -> MutexGuard<'static, Objects> {
    static OBJECTS: Mutex<Objects> = Mutex::new(Objects {
        queues: Table::new(),
        memories: Table::new(),
        samplers: Table::new(),
        programs: Table::new(),
        kernels: Table::new(),
        period: 0,
    });
    lock(&OBJECTS)
}

/// Returns a number that is greater than the period of every kernel argument that has been set so far.
pub fn start_period() -> u64 {
    let mut objects = all();
    objects.period += 1;
    objects.period
}

/// Adds to an object's references.
pub fn count(kind: Kind, handle: Handle, change: i32) {
    match kind {
        Kind::Queue => drop(all().queues.count(handle, change)),
        Kind::Memory => drop(all().memories.count(handle, change)),
        Kind::Sampler => drop(all().samplers.count(handle, change)),
        Kind::Program if change < 0 => programs::release(handle),
        Kind::Program => drop(all().programs.count(handle, change)),
        Kind::Kernel => {
            // It may hold its program, which is released outside the lock.
            let kernel = all().kernels.count(handle, change);
            drop(kernel);
        }
    }
}

pub fn is_last_reference_to_queue(queue: Handle) -> bool {
    all().queues.references(queue) == 1
}
