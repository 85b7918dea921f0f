//! The only code that calls OpenCL.
//!
//! It calls the raw functions of `ocl::ffi`, because the wrappers above them sleep when there is no
//! platform, panic on unlisted status codes and on a failed release, and lose some build logs.

mod cache;
mod command_buffer;
mod discovery;
mod handle;
mod host;
mod image;
mod info;
mod interop;
mod memory;
mod program;
mod queue;
mod status;

use std::sync::atomic::AtomicUsize;

use ocl::ffi;

pub(crate) use cache::Cache;
pub(crate) use command_buffer::CommandBuffer;
pub use discovery::{DeviceInfo, DeviceKind, devices};
pub(crate) use handle::{Event, Mem, Program, SamplerObject};
pub(crate) use host::HostBlock;
pub(crate) use image::ImageShape;
pub use image::{Addressing, ChannelType, Channels, Filter, ImageFormat, Sampler};
pub(crate) use interop::{Imported, import_buffer, import_image, import_sampler};
pub(crate) use program::{Build, KernelFacts, KernelObject};
pub(crate) use queue::{Geometry, Queue};
pub(crate) use status::describe_status;

use self::discovery::Id;
use self::handle::Context;
use self::status::{check, create};
use crate::schedule::Profile;
use crate::{Error, Result};

/// One device in one context.
pub(crate) struct Device {
    id: Id,
    context: Context,
    /// Where the context is of several sub-devices, all of them; programs are built for each.
    parts: Vec<handle::SubDevice>,
    pub info: DeviceInfo,
    pub profile: Profile,
    pub cache: Option<Cache>,
    /// How many programs have been compiled from source.
    pub compiles: AtomicUsize,
}

impl Device {
    /// Opens the device that `selector` names, or the default one, with a queue of its own.
    pub fn open(selector: Option<&str>) -> Result<(Self, Queue)> {
        let (id, info) = discovery::select(selector)?;
        let device = Self::in_context(id, info, new_context(id, &[id.0])?)?;
        let queue = device.queue(true)?;
        Ok((device, queue))
    }

    fn in_context(id: Id, info: DeviceInfo, context: Context) -> Result<Self> {
        let profile = discovery::profile(id, &info)?;
        Ok(Self { id, context, parts: Vec::new(), info, profile, cache: None, compiles: AtomicUsize::new(0) })
    }

    /// Tells contexts apart.
    pub fn context_key(&self) -> usize {
        self.context.key()
    }

    /// Whether the last group of a range may be smaller than the others, in OpenCL C 2.0 and later.
    pub fn allows_uneven_groups(&self) -> bool {
        const NON_UNIFORM_WORK_GROUP_SUPPORT: u32 = 0x1065;
        let is_version_2 =
            || self.id.text(ffi::CL_DEVICE_OPENCL_C_VERSION).is_ok_and(|version| version.starts_with("OpenCL C 2"));
        self.id
            .value::<u32>(NON_UNIFORM_WORK_GROUP_SUPPORT)
            .map_or_else(|_| is_version_2(), |is_supported| is_supported != 0)
    }

    /// The same device cut into at most eight equal parts, in a new context, and a queue for each.
    pub fn split(&self) -> Result<Option<(Self, Vec<Queue>)>> {
        let most = self.id.value::<u32>(ffi::CL_DEVICE_PARTITION_MAX_SUB_DEVICES).unwrap_or(0).min(8);
        if most < 2 {
            return Ok(None);
        }
        let units = self.info.compute_units.div_ceil(most);
        let properties = [ffi::CL_DEVICE_PARTITION_EQUALLY as isize, units as isize, 0];
        let mut ids = vec![std::ptr::null_mut(); (self.info.compute_units / units) as usize];
        let mut count = 0;
        // SAFETY: the properties end in 0, and `ids` has the room that is stated.
        check("clCreateSubDevices", unsafe {
            ffi::clCreateSubDevices(
                self.id.0,
                properties.as_ptr().cast(),
                ids.len() as u32,
                ids.as_mut_ptr(),
                &mut count,
            )
        })?;
        ids.truncate(count as usize);
        // SAFETY: each was just created, and has no other owner.
        let parts = ids.iter().map(|&id| unsafe { handle::SubDevice::own(id) }).collect();
        let first = Id(*ids
            .first()
            .ok_or(Error::Device { call: "clCreateSubDevices", status: ffi::CL_DEVICE_PARTITION_FAILED })?);
        let device = Self { parts, ..Self::in_context(first, self.info.clone(), new_context(self.id, &ids)?)? };
        let queues = ids.iter().map(|&id| Queue::new(&device.context, Id(id), 0)).collect::<Result<_>>()?;
        Ok(Some((device, queues)))
    }

    /// A new queue. One that is not in order leaves all ordering to its user.
    pub fn queue(&self, is_in_order: bool) -> Result<Queue> {
        Queue::new(&self.context, self.id, if is_in_order { 0 } else { ffi::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE })
    }

    pub fn profiling_queue(&self) -> Result<Queue> {
        Queue::new(&self.context, self.id, ffi::CL_QUEUE_PROFILING_ENABLE)
    }
}

fn new_context(of: Id, devices: &[ffi::cl_device_id]) -> Result<Context> {
    let properties = [ffi::CL_CONTEXT_PLATFORM as isize, of.platform()? as isize, 0];
    // SAFETY: the properties end in 0, the list has the stated length, and the new context is ours.
    unsafe {
        create("clCreateContext", |status| {
            ffi::clCreateContext(
                properties.as_ptr().cast(),
                devices.len() as u32,
                devices.as_ptr(),
                None,
                std::ptr::null_mut(),
                status,
            )
        })
        .map(|raw| Context::own(raw))
    }
}
