//! Times commands of a queue that has no profiling, and waits for nothing.
//!
//! A profiling queue of its own holds only markers, each of which waits for an event of the timed queue.

use std::time::Duration;

use ocl::ffi;

use super::queue::Queue;
use crate::device::api::handle::Event;
use crate::device::api::info::Query;
use crate::device::context::Device;
use crate::error::Result;

pub(crate) struct Stopwatch(Queue);

/// The moment at which some commands end. It may still be to come.
pub(crate) struct Moment(Event);

impl Device {
    pub fn profiling_queue(&self) -> Result<Queue> {
        self.queue_with(self.id(), ffi::CL_QUEUE_PROFILING_ENABLE)
    }
}

impl Stopwatch {
    pub fn new(device: &Device) -> Result<Self> {
        device.profiling_queue().map(Self)
    }

    /// When all that is in `queue` will have ended.
    pub fn end_of(&mut self, queue: &mut Queue) -> Result<Moment> {
        let end = queue.event()?;
        queue.flush()?;
        let marker = self.0.after(vec![end], Queue::event)?;
        self.0.flush().map(|()| Moment(marker))
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Moment {
    pub fn has_come(&self) -> bool {
        self.0.has_ended()
    }

    /// For two that have come. It is an error if a command before them failed.
    pub fn since(&self, earlier: &Self) -> Result<Duration> {
        let nanoseconds = |moment: &Self| moment.0.profiling_info(ffi::CL_PROFILING_COMMAND_END).value::<u64>();
        Ok(Duration::from_nanos(nanoseconds(self)?.saturating_sub(nanoseconds(earlier)?)))
    }
}
