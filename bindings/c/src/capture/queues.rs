//! Orders a run against the program's own commands.
//!
//! A plan runs on the captured queue, as if all the queues that the step used were one in-order queue.

use std::ptr::null_mut;

use opencl_sys::{
    CL_QUEUE_CONTEXT, CL_QUEUE_DEVICE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE,
    CL_QUEUE_PROPERTIES,
};
use uberkernel::{Engine, foreign};

use crate::driver::{Held, Kind, ask, check, function};
use crate::{Failure, Handle, Key};

pub struct Queues {
    captured: Key,
    properties: u64,
    others: Vec<Other>,
}

struct Other {
    queue: Held,
    /// The step enqueued work there, and did not only wait for it.
    has_work: bool,
}

impl Queues {
    /// # Safety
    /// The captured queue outlives the result.
    pub unsafe fn new(captured: Handle) -> Self {
        // SAFETY: the caller's promise.
        let properties = unsafe { ask(function!(clGetCommandQueueInfo), captured, CL_QUEUE_PROPERTIES) }.unwrap_or(0);
        Self { captured: captured as Key, properties, others: Vec::new() }
    }

    /// Adds a queue that the step uses. Returns false, and adds nothing, if a plan cannot stand in for that.
    ///
    /// # Safety
    /// The queue is alive.
    pub unsafe fn join(&mut self, queue: Handle, has_work: bool) -> Result<bool, Failure> {
        if queue as Key == self.captured {
            return Ok(true);
        }
        let is_same = |name| {
            // SAFETY: both queues are alive.
            let [one, other] = [self.captured as Handle, queue]
                .map(|queue| unsafe { ask::<Key>(function!(clGetCommandQueueInfo), queue, name) });
            one == other
        };
        if !is_same(CL_QUEUE_CONTEXT) || (has_work && !is_same(CL_QUEUE_DEVICE)) {
            return Ok(false);
        }
        match self.others.iter_mut().find(|other| other.queue.handle() == queue) {
            Some(known) => known.has_work |= has_work,
            // SAFETY: the caller's promise.
            None => self.others.push(Other { queue: unsafe { Held::retain(Kind::Queue, queue)? }, has_work }),
        }
        Ok(true)
    }

    pub fn is_profiled(&self) -> bool {
        self.properties & CL_QUEUE_PROFILING_ENABLE != 0
    }

    /// The number of other queues that have some of the step's work.
    pub fn others_with_work(&self) -> usize {
        self.others.iter().filter(|other| other.has_work).count()
    }

    /// Makes the engine's next commands follow all that the program has enqueued on these queues.
    pub fn follow_program(&self, engine: &Engine) -> Result<(), Failure> {
        let is_out_of_order = self.properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0;
        let captured = is_out_of_order.then_some(self.captured as Handle);
        let queues = self.others.iter().map(|other| other.queue.handle()).chain(captured);
        // SAFETY: the queues are alive.
        let ends = queues.map(|queue| unsafe { Held::marker(queue, &[]) }).collect::<Result<Vec<_>, _>>()?;
        if !ends.is_empty() {
            // SAFETY: we hold the events.
            unsafe { foreign::wait_for(engine, &ends.iter().map(Held::handle).collect::<Vec<_>>())? };
        }
        Ok(())
    }

    /// Makes the program's next commands on the other queues follow a run. The engine sees to the captured queue.
    pub fn hold_back_program(&self, end_of_run: &Held) -> Result<(), Failure> {
        for other in self.others.iter().filter(|other| other.has_work) {
            let barrier = function!(clEnqueueBarrierWithWaitList)?;
            // SAFETY: we hold the queue and the event.
            let status = unsafe { barrier(other.queue.handle(), 1, &end_of_run.handle(), null_mut()) };
            check("clEnqueueBarrierWithWaitList", status)?;
        }
        Ok(())
    }
}
