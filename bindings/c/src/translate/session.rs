//! The engine on one of the program's queues, and the sources that it has registered.

use std::sync::{Arc, Mutex, OnceLock};

use opencl_sys::CL_INVALID_COMMAND_QUEUE;
use rustc_hash::{FxBuildHasher, FxHashMap};
use uberkernel::foreign::{self, BuiltSource, Memory};
use uberkernel::{Engine, Module, Source};

use crate::driver::functions;
use crate::objects::memory::Storage;
use crate::{Failure, Handle, Key, lock, objects};

/// A session is opened when it is first needed, with no lock held.
type Lazy = Arc<OnceLock<Result<Arc<Session>, Failure>>>;

static SESSIONS: Mutex<FxHashMap<Key, Lazy>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

pub struct Session {
    pub engine: Engine,
    /// The engine keeps it alive.
    queue: Key,
    /// By the digest of a source.
    modules: Mutex<FxHashMap<[u8; 32], Module>>,
    /// A number tells modules apart in a plan's description, but makes their builds depend on their order.
    numbers_modules: bool,
    own_kernels: OnceLock<Module>,
}

impl Session {
    pub fn of(queue: Handle) -> Result<Arc<Self>, Failure> {
        if objects::all().queues.get(queue).is_none() {
            let message = "uberkernel did not see this queue being made. Either it is no queue, or the library was \
                loaded too late: link with `-luberkernel` before `-lOpenCL`, or name the library in LD_PRELOAD; \
                in Python, `import uberkernel` before the first OpenCL call";
            return Err(Failure::new(CL_INVALID_COMMAND_QUEUE, message));
        }
        // SAFETY: the program holds the queue.
        let open = || Ok(Arc::new(Self { numbers_modules: true, ..unsafe { Self::open(queue)? } }));
        let lazy = lock(&SESSIONS).entry(queue as Key).or_default().clone();
        lazy.get_or_init(open).clone()
    }

    /// One that nothing else shares.
    ///
    /// # Safety
    /// The queue is alive.
    pub unsafe fn open(queue: Handle) -> Result<Self, Failure> {
        // SAFETY: the caller's promise.
        let engine = unsafe { foreign::engine(functions()?, queue)? };
        Ok(Self {
            engine,
            queue: queue as Key,
            modules: Mutex::default(),
            numbers_modules: false,
            own_kernels: OnceLock::new(),
        })
    }

    /// Call it when the program lets go of the queue. Plans keep their session.
    pub fn forget(queue: Handle) {
        // It is dropped outside the lock, since that waits for its work.
        let session = lock(&SESSIONS).remove(&(queue as Key));
        drop(session);
    }

    pub fn queue(&self) -> Handle {
        self.queue as Handle
    }

    /// # Safety
    /// The storage is alive.
    pub unsafe fn import(&self, storage: &Storage) -> Result<Memory, Failure> {
        let import = if storage.is_image { Memory::image } else { Memory::buffer };
        // SAFETY: the caller's promise.
        Ok(unsafe { import(&self.engine, storage.handle as Handle)? })
    }

    /// The kernels of `copies.cl`.
    pub(super) fn own_kernels(&self) -> Result<&Module, Failure> {
        if let Some(module) = self.own_kernels.get() {
            return Ok(module);
        }
        let module = self.engine.register(Source::code(include_str!("copies.cl")).name("capture"))?;
        Ok(self.own_kernels.get_or_init(|| module))
    }

    /// The same kernels as the program built, or why there are none.
    pub fn module(&self, source: &BuiltSource) -> Result<Module, String> {
        let mut modules = lock(&self.modules);
        if let Some(module) = modules.get(&source.digest()) {
            return Ok(module.clone());
        }
        let name = if self.numbers_modules { format!("program{}", modules.len()) } else { "program".into() };
        let module = source.register(&self.engine, &name)?;
        modules.insert(source.digest(), module.clone());
        Ok(module)
    }
}
