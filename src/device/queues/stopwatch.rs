//! Times commands of a queue that has no profiling, and waits for nothing.

use std::sync::Arc;
use std::time::Duration;

use ocl::ffi;

use super::poller::{Ending, Poller};
use super::queue::Queue;
use crate::device::api::handle::Event;
use crate::device::api::info::Query;
use crate::device::api::status::check;
use crate::device::context::Device;
use crate::error::{Invariant, Result};

pub(crate) enum Stopwatch {
    /// A profiling queue that holds only markers, each of which waits for an event of the timed queue. NVIDIA's driver
    /// stamps those far too late, so it is only for CPUs, where polling would take a core.
    Markers(Queue),
    Polling(Poller),
}

/// The moment at which some commands end. It may still be to come.
pub(crate) enum Moment {
    Marked(Event),
    Polled(Arc<Ending>),
}

impl Device {
    pub fn profiling_queue(&self) -> Result<Queue> {
        self.queue_with(self.id(), ffi::CL_QUEUE_PROFILING_ENABLE)
    }
}

impl Stopwatch {
    pub fn new(device: &Device) -> Result<Self> {
        if device.profile().loops_over_items {
            device.profiling_queue().map(Self::Markers)
        } else {
            Poller::start().map(Self::Polling)
        }
    }

    /// When all that is in `queue` will have ended.
    pub fn end_of(&mut self, queue: &mut Queue) -> Result<Moment> {
        let end = queue.event()?;
        queue.flush()?;
        match self {
            Self::Markers(markers) => {
                let marker = markers.after(vec![end], Queue::event)?;
                markers.flush().map(|()| Moment::Marked(marker))
            }
            Self::Polling(poller) => poller.watch(end).map(Moment::Polled),
        }
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        if let Self::Markers(markers) = self {
            markers.close();
        }
    }
}

impl Moment {
    pub fn has_come(&self) -> bool {
        match self {
            Self::Marked(marker) => marker.has_ended(),
            Self::Polled(ending) => ending.get().is_some(),
        }
    }

    /// For two of one stopwatch that have come. It is an error if a command before them failed.
    pub fn since(&self, earlier: &Self) -> Result<Duration> {
        match (earlier, self) {
            (Self::Marked(start), Self::Marked(end)) => {
                let nanoseconds = |marker: &Event| marker.profiling_info(ffi::CL_PROFILING_COMMAND_END).value::<u64>();
                Ok(Duration::from_nanos(nanoseconds(end)?.saturating_sub(nanoseconds(start)?)))
            }
            (Self::Polled(start), Self::Polled(end)) => {
                let (&(start, _), &(end, status)) = start.get().zip(end.get()).or_internal("a run has not ended")?;
                check("a timed run", status).map(|()| end.saturating_duration_since(start))
            }
            _ => None.or_internal("two moments are of different stopwatches"),
        }
    }
}
