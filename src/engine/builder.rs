//! The settings of an engine.

use std::path::PathBuf;

use super::session::Session;
use crate::device::{Cache, Device, Functions};
use crate::error::Result;

/// Settings for an [`Engine`](crate::Engine), from [`Engine::builder`](crate::Engine::builder).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct EngineBuilder {
    device: Option<String>,
    queue: Option<ocl::Queue>,
    functions: Option<&'static Functions>,
    warp: Option<u32>,
    /// The outer `None` leaves it to the environment.
    cache: Option<Option<PathBuf>>,
}

impl EngineBuilder {
    /// Chooses the device by an index, `gpu`, `cpu` or part of a name, in place of `UBERKERNEL_DEVICE`.
    pub fn device(self, selector: impl Into<String>) -> Self {
        Self { device: Some(selector.into()), ..self }
    }

    /// Uses the caller's own queue, and so its context and its device.
    pub fn queue(self, queue: &ocl::Queue) -> Self {
        Self { queue: Some(queue.clone()), ..self }
    }

    /// Calls OpenCL through these functions, in place of those that the program is linked with.
    pub fn functions(self, functions: &'static Functions) -> Self {
        Self { functions: Some(functions), ..self }
    }

    /// Pads tasks to this width in place of the device's warp or wavefront width.
    pub fn warp(self, width: u32) -> Self {
        Self { warp: Some(width), ..self }
    }

    /// Keeps built programs in this folder, in place of `UBERKERNEL_CACHE` or the user's cache folder.
    pub fn cache_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache: Some(Some(folder.into())), ..self }
    }

    /// Keeps no programs on disk.
    pub fn no_cache(self) -> Self {
        Self { cache: Some(None), ..self }
    }

    pub(super) fn open(self) -> Result<Session> {
        let functions = self.functions.unwrap_or(Functions::linked());
        let selector = self.device.or_else(|| std::env::var("UBERKERNEL_DEVICE").ok());
        let (mut device, queue) = match &self.queue {
            Some(queue) => Device::of_queue(functions, queue)?,
            None => Device::open(functions, selector.as_deref())?,
        };
        if let Some(warp) = self.warp {
            device.set_warp(warp)?;
        }
        device.set_cache(self.cache.map_or_else(Cache::from_environment, |folder| folder.map(Cache::at)));
        log::info!("using {} ({})", device.info().name, device.info().platform);
        Ok(Session::new(device, queue))
    }
}
