//! The engine on one of the program's queues, and the sources that it has registered.

use std::sync::{Mutex, OnceLock};
use std::time::SystemTime;

use rustc_hash::FxHashMap;
use uberkernel::foreign::{self, Memory};
use uberkernel::{AnyBuffer, Engine, Module, Source};

use crate::objects::memory::Storage;
use crate::objects::programs::Build;
use crate::{Failure, Handle, functions, lock};

pub struct Session {
    pub engine: Engine,
    /// By the digest of a build, with the time from which its headers are known.
    modules: Mutex<FxHashMap<blake3::Hash, (Module, SystemTime)>>,
    own_kernels: OnceLock<Module>,
}

impl Session {
    /// # Safety
    /// The queue is alive.
    pub unsafe fn open(queue: Handle) -> Result<Self, Failure> {
        // SAFETY: the caller's promise.
        let engine = unsafe { foreign::engine(functions()?, queue)? };
        Ok(Self { engine, modules: Mutex::default(), own_kernels: OnceLock::new() })
    }

    /// # Safety
    /// The storage is alive.
    pub unsafe fn import(&self, storage: &Storage) -> Result<Memory, Failure> {
        let import = if storage.is_image { Memory::image } else { Memory::buffer };
        // SAFETY: the caller's promise.
        Ok(unsafe { import(&self.engine, storage.handle as Handle)? })
    }

    pub fn constant(&self, bytes: &[u8]) -> Result<Memory, Failure> {
        let buffer = self.engine.buffer_from(bytes)?;
        buffer.set_name("host_data");
        Ok(AnyBuffer::from(buffer).into())
    }

    /// The kernels of `copies.cl`.
    pub fn own_kernels(&self) -> Result<&Module, Failure> {
        if let Some(module) = self.own_kernels.get() {
            return Ok(module);
        }
        let module = self.engine.register(Source::code(include_str!("copies.cl")).name("capture"))?;
        Ok(self.own_kernels.get_or_init(|| module))
    }

    /// The same kernels as the program built, or why there are none.
    pub fn module(&self, build: &Build) -> Result<Module, String> {
        let mut modules = lock(&self.modules);
        let known = modules.get(&build.digest()).filter(|(module, time)| is_unchanged_since(module, *time));
        let module = match known {
            Some((module, _)) => module.clone(),
            None => {
                let (name, time) = (format!("program{}", modules.len()), SystemTime::now());
                let source =
                    foreign::source(build.text.clone()).name(name).option(&build.options).base_dir(&build.folder);
                let module = self.engine.register(source).map_err(|error| {
                    format!(
                        "its source does not build again ({})",
                        error.to_string().lines().next().unwrap_or_default()
                    )
                })?;
                modules.insert(build.digest(), (module.clone(), time));
                module
            }
        };
        if is_unchanged_since(&module, build.time) {
            Ok(module)
        } else {
            Err("a header has changed since its program was built".into())
        }
    }
}

fn is_unchanged_since(module: &Module, time: SystemTime) -> bool {
    let changed = |header: &std::path::PathBuf| header.metadata().and_then(|facts| facts.modified());
    foreign::headers(module).iter().all(|header| changed(header).is_ok_and(|changed| changed <= time))
}
