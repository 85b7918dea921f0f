//! Queues that the engine itself has no use for.

use ocl::ffi;

use crate::device::api::handle::{Context, DeviceId};
use crate::device::api::info::Query;
use crate::device::api::status::check;
use crate::device::context::Device;
use crate::device::queues::queue::Queue;
use crate::error::{Error, Result};

impl Device {
    /// It leaves all ordering to its user.
    pub fn out_of_order_queue(&self) -> Result<Queue> {
        self.queue_with(self.id(), ffi::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
    }

    /// The same device cut into at most eight equal parts, in a new context, and a queue for each.
    pub fn split(&self) -> Result<Option<(Self, Vec<Queue>)>> {
        let most = self.id().info(ffi::CL_DEVICE_PARTITION_MAX_SUB_DEVICES).value::<u32>().unwrap_or(0).min(8);
        if most < 2 {
            return Ok(None);
        }
        let parts = self.parts(self.info.compute_units.div_ceil(most))?;
        let Some(first) = parts.first().cloned() else {
            return Err(Error::Device { call: "clCreateSubDevices", status: ffi::CL_DEVICE_PARTITION_FAILED });
        };
        let context = Context::of(self.id(), &parts)?;
        let mut device = Self::in_context(first, self.info.clone(), context)?;
        let queues = parts.iter().map(|part| device.queue_with(part, 0)).collect::<Result<_>>()?;
        device.targets = parts;
        Ok(Some((device, queues)))
    }

    fn parts(&self, compute_units: u32) -> Result<Vec<DeviceId>> {
        let properties = [ffi::CL_DEVICE_PARTITION_EQUALLY as isize, compute_units as isize, 0];
        let room = self.info.compute_units / compute_units;
        let mut ids = vec![std::ptr::null_mut(); room as usize];
        let mut count = 0;
        // SAFETY: the properties end in 0, and `ids` has the room that is stated.
        check("clCreateSubDevices", unsafe {
            (self.cl.clCreateSubDevices)(self.id().raw(), properties.as_ptr(), room, ids.as_mut_ptr(), &mut count)
        })?;
        ids.truncate(count as usize);
        // SAFETY: each was just created, and has no other owner.
        Ok(ids.into_iter().map(|id| unsafe { DeviceId::own(self.cl, id) }).collect())
    }
}
