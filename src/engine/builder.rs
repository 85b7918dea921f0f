//! The settings of an engine.

use std::path::PathBuf;
use std::time::Instant;

use super::session::Session;
use crate::device::{Cache, Device, Functions, Raw};
use crate::error::{Mistake, Result};
use crate::work::Delay;

/// Settings for an [`Engine`](crate::Engine), from [`Engine::builder`](crate::Engine::builder).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct EngineBuilder {
    device: Option<String>,
    queue: Option<ocl::Queue>,
    functions: Option<&'static Functions>,
    warp: Option<u32>,
    links: Option<bool>,
    chains: Option<bool>,
    delay: Option<Delay>,
    checks_schedules: bool,
    clock: Option<fn() -> Instant>,
    pub(super) builds_in_background: bool,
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

    /// Whether dependent tasks may share a launch by waiting on counters, in place of `UBERKERNEL_LINKS`.
    ///
    /// Links are on by default on NVIDIA's GPUs, and on the CPU devices of PoCL and Intel. They need a group that has
    /// started to run on while others spin, which OpenCL does not promise: on Apple's and ARM's GPUs they can hang.
    pub fn links(self, are_on: bool) -> Self {
        Self { links: Some(are_on), ..self }
    }

    /// Whether element-wise tasks may run in one work-item, in place of `UBERKERNEL_CHAINS`. They may by default.
    pub fn chains(self, are_on: bool) -> Self {
        Self { chains: Some(are_on), ..self }
    }

    /// For tests: about one group in `one_in` of each linked launch, the first among them, starts its work late
    /// by `rounds` atomic operations.
    ///
    /// A dependency that is missing, such as one behind a false [`Access`](crate::Access), then shows on a CPU too.
    pub fn delay_groups(self, one_in: u32, rounds: u32) -> Self {
        Self { delay: (one_in > 0).then_some(Delay { one_in, rounds }), ..self }
    }

    /// For tests: has every schedule checked, as [`verify`](crate::harness::verify) has its own.
    #[doc(hidden)]
    pub fn check_schedules(self) -> Self {
        Self { checks_schedules: true, ..self }
    }

    /// Whether a plan that lacks an uber-kernel has another thread build it, and runs its tasks solo until then.
    ///
    /// Dropping the engine and its plans waits for such a build.
    pub fn build_in_background(self, is_on: bool) -> Self {
        Self { builds_in_background: is_on, ..self }
    }

    /// For tests: the host's clock by which [`Strategy::Auto`](crate::Strategy::Auto) times its runs.
    pub fn clock(self, now: fn() -> Instant) -> Self {
        Self { clock: Some(now), ..self }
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
        let queue = self.queue.clone();
        // SAFETY: the queue is alive, and so is its handle.
        unsafe { self.open_on(queue.as_ref().map(|queue| queue.as_core().as_ptr())) }
    }

    /// # Safety
    /// A `queue` is a live one, which the builder's functions can work on.
    pub(super) unsafe fn open_on(self, queue: Option<Raw>) -> Result<Session> {
        let functions = self.functions.unwrap_or(Functions::linked());
        let selector = self.device.or_else(|| std::env::var("UBERKERNEL_DEVICE").ok());
        let (mut device, queue) = match queue {
            // SAFETY: the caller's promise.
            Some(queue) => unsafe { Device::of_queue(functions, queue)? },
            None => Device::open(functions, selector.as_deref())?,
        };
        if let Some(warp) = self.warp {
            device.set_warp(warp)?;
        }
        if let Some(are_on) = switch(self.links, "UBERKERNEL_LINKS")? {
            device.set_links(are_on)?;
        }
        device.set_chains(switch(self.chains, "UBERKERNEL_CHAINS")?.unwrap_or(true));
        device.set_for_tests(self.delay, self.checks_schedules);
        device.set_cache(self.cache.map_or_else(Cache::from_environment, |folder| folder.map(Cache::at)));
        log::info!("using {} ({})", device.info().name, device.info().platform);
        let mut session = Session::new(device, queue);
        session.clock = self.clock.unwrap_or(session.clock);
        Ok(session)
    }
}

/// What the caller has set, or else the environment.
fn switch(given: Option<bool>, variable: &'static str) -> Result<Option<bool>, Mistake> {
    match &*std::env::var_os(variable).unwrap_or_default().to_string_lossy() {
        _ if given.is_some() => Ok(given),
        "" => Ok(None),
        "on" => Ok(Some(true)),
        "off" => Ok(Some(false)),
        other => Err(Mistake::Switch { variable, given: other.into() }),
    }
}
