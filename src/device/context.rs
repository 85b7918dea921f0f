//! An opened device.

use std::sync::atomic::{AtomicUsize, Ordering};

use ocl::ffi;

use super::api::functions::{Functions, Raw};
use super::api::handle::{CommandQueue, Context, DeviceId};
use super::description::DeviceInfo;
use super::programs::cache::Cache;
use super::queues::queue::Queue;
use super::{discovery, vendors};
use crate::error::{Mistake, Result};
use crate::work::{Delay, Profile};

/// One device in one context.
pub(crate) struct Device {
    pub(super) cl: &'static Functions,
    pub(super) context: Context,
    /// The devices that programs are built for. It is the first.
    pub(super) targets: Vec<DeviceId>,
    pub(super) info: DeviceInfo,
    pub(super) profile: Profile,
    pub(super) cache: Option<Cache>,
    /// How many programs have been compiled from source.
    pub(super) compiles: AtomicUsize,
}

impl Device {
    /// Opens the device that `selector` names, or the default one, with a queue of its own.
    pub fn open(cl: &'static Functions, selector: Option<&str>) -> Result<(Self, Queue)> {
        let (id, info) = discovery::select(cl, selector)?;
        let context = Context::of(&id, std::slice::from_ref(&id))?;
        let device = Self::in_context(id, info, context)?;
        let queue = device.queue()?;
        Ok((device, queue))
    }

    pub(super) fn in_context(id: DeviceId, info: DeviceInfo, context: Context) -> Result<Self> {
        let profile = vendors::profile(&id, &info)?;
        Ok(Self { cl: id.cl, context, targets: vec![id], info, profile, cache: None, compiles: AtomicUsize::new(0) })
    }

    pub(super) fn id(&self) -> &DeviceId {
        &self.targets[0]
    }

    #[inline]
    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    #[inline]
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    pub fn functions(&self) -> &'static Functions {
        self.cl
    }

    pub fn compiles(&self) -> usize {
        self.compiles.load(Ordering::Relaxed)
    }

    /// Tells contexts apart.
    pub fn context_key(&self) -> usize {
        self.context.key()
    }

    pub fn set_warp(&mut self, warp: u32) -> Result<(), Mistake> {
        let most = self.profile.max_group;
        if !(1..=most).contains(&warp) {
            return Err(Mistake::WarpWidth { given: warp, most });
        }
        self.profile.warp = warp;
        self.info.warp = warp;
        Ok(())
    }

    pub fn set_links(&mut self, are_on: bool) -> Result<(), Mistake> {
        if !are_on {
            self.profile.links = None;
        } else if !vendors::force_links(&self.targets[0], &mut self.profile) {
            return Err(Mistake::NoAtomicsForLinks(self.info.name.clone()));
        }
        Ok(())
    }

    pub fn set_chains(&mut self, are_on: bool) {
        self.profile.has_chains = are_on;
    }

    pub fn set_for_tests(&mut self, delay: Option<Delay>, checks_schedules: bool) {
        (self.profile.delay, self.profile.checks_schedules) = (delay, checks_schedules);
    }

    pub fn set_cache(&mut self, cache: Option<Cache>) {
        self.cache = cache;
    }

    /// A new in-order queue.
    pub fn queue(&self) -> Result<Queue> {
        self.queue_with(self.id(), 0)
    }

    /// A new queue that adds no order of its own to what its properties give.
    pub(super) fn queue_with(&self, device: &DeviceId, properties: u64) -> Result<Queue> {
        // SAFETY: the context and the device are alive, and the new queue is ours.
        let queue = unsafe {
            CommandQueue::create(self.cl, "clCreateCommandQueue", |status| {
                (self.cl.clCreateCommandQueue)(self.context.raw(), device.raw(), properties, status)
            })?
        };
        Ok(Queue::new(queue, true))
    }
}

impl Context {
    /// A new context of `devices`, which are `whole` or parts of it.
    pub(super) fn of(whole: &DeviceId, devices: &[DeviceId]) -> Result<Self> {
        let properties = [ffi::CL_CONTEXT_PLATFORM as isize, whole.platform()? as isize, 0];
        let ids: Vec<Raw> = devices.iter().map(DeviceId::raw).collect();
        let (cl, no_data) = (whole.cl, std::ptr::null_mut());
        // SAFETY: the properties end in 0, the list has the stated length, and the new context is ours.
        unsafe {
            Self::create(cl, "clCreateContext", |status| {
                (cl.clCreateContext)(properties.as_ptr(), ids.len() as u32, ids.as_ptr(), None, no_data, status)
            })
        }
    }
}
