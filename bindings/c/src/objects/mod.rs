//! What the library knows of the program's objects. It notes them from the start, since a kernel's arguments cannot be
//! asked for later. An object is known for as long as the program holds a reference to it.

mod binaries;
pub mod kernels;
pub mod memory;
pub mod programs;

use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap};
use uberkernel::ocl::ffi::{CL_INVALID_COMMAND_QUEUE, CL_SUCCESS};

use crate::failure::observe;
use crate::replay::Session;
use crate::{Failure, Handle, Key, Status, lock};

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
    const fn new() -> Self {
        Self(FxHashMap::with_hasher(FxBuildHasher))
    }

    fn add(&mut self, handle: Handle, facts: T) {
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

    /// What was known of it, if that was the last reference.
    fn count(&mut self, handle: Handle, change: i32) -> Option<T> {
        let Entry::Occupied(mut entry) = self.0.entry(handle as Key) else { return None };
        entry.get_mut().0 = entry.get().0.saturating_add_signed(change);
        (entry.get().0 == 0).then(|| entry.remove().1)
    }
}

/// The engine of a queue, which is made when it is first needed.
type SessionSlot = Arc<OnceLock<Result<Arc<Session>, Failure>>>;

pub struct Objects {
    queues: Table<SessionSlot>,
    pub memories: Table<memory::Reference>,
    pub samplers: Table<()>,
    programs: Table<programs::Program>,
    pub kernels: Table<kernels::Kernel>,
}

#[inline]
pub fn all() -> MutexGuard<'static, Objects> {
    static OBJECTS: Mutex<Objects> = Mutex::new(Objects {
        queues: Table::new(),
        memories: Table::new(),
        samplers: Table::new(),
        programs: Table::new(),
        kernels: Table::new(),
    });
    lock(&OBJECTS)
}

impl Objects {
    /// A queue's engine comes back, to be dropped outside the lock: that waits for its work.
    fn count(&mut self, kind: Kind, handle: Handle, change: i32) -> Option<SessionSlot> {
        match kind {
            Kind::Queue => return self.queues.count(handle, change),
            Kind::Memory => drop(self.memories.count(handle, change)),
            Kind::Sampler => drop(self.samplers.count(handle, change)),
            Kind::Program => drop(self.programs.count(handle, change)),
            Kind::Kernel => drop(self.kernels.count(handle, change)),
        }
        None
    }

    pub fn is_last_reference_to_queue(&self, queue: Handle) -> bool {
        self.queues.0.get(&(queue as Key)).is_some_and(|(references, _)| *references == 1)
    }
}

/// Notes an object, unless the driver failed to make it.
pub fn made(handle: Handle, note: impl FnOnce(Handle)) -> Handle {
    if !handle.is_null() {
        observe(|| note(handle));
    }
    handle
}

pub fn retain(kind: Kind, handle: Handle, forward: impl FnOnce() -> Status) -> Status {
    let status = forward();
    if status == CL_SUCCESS {
        observe(|| all().count(kind, handle, 1));
    }
    status
}

/// It is noted first, since another thread may then be given a new object with the same handle.
pub fn release(kind: Kind, handle: Handle, forward: impl FnOnce() -> Status) -> Status {
    observe(|| {
        let session = all().count(kind, handle, -1);
        drop(session);
    });
    forward()
}

pub fn add_queue(queue: Handle) {
    all().queues.add(queue, SessionSlot::default());
}

pub fn add_sampler(sampler: Handle) {
    all().samplers.add(sampler, ());
}

/// The engine on one of the program's queues.
pub fn session_of(queue: Handle) -> Result<Arc<Session>, Failure> {
    let slot = all().queues.get(queue).cloned().ok_or_else(|| {
        let message = "uberkernel did not see this queue being made. Either it is no queue, or the library was loaded too \
            late: link with `-luberkernel` before `-lOpenCL`, or name the library in LD_PRELOAD; in Python, \
            `import uberkernel` before the first OpenCL call";
        Failure::new(CL_INVALID_COMMAND_QUEUE, message)
    })?;
    // SAFETY: the program holds the queue.
    slot.get_or_init(|| unsafe { Session::open(queue) }.map(Arc::new)).clone()
}
