//! The program's queues on one device. Held commands all run on one in-order queue, the *main* one.
//!
//! So they must follow what is already in the queues that they came from, and later commands of those must follow them.

use std::sync::Arc;

use opencl_sys::{
    CL_EVENT_COMMAND_QUEUE, CL_QUEUE_CONTEXT, CL_QUEUE_DEVICE, CL_QUEUE_ON_DEVICE,
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_PROPERTIES,
};

use crate::driver::{self, Held, Kind, function};
use crate::{Failure, Handle, Key};

pub struct Queue {
    pub key: Key,
    /// Our events share it, since a driver's events keep their queue alive.
    pub reference: Arc<Held>,
    pub context: Key,
    pub device: Key,
    pub is_in_order: bool,
    pub has_profiling: bool,
    /// It grows as a command goes to the driver, both before and after the call, since other threads may wait meanwhile.
    given: u64,
    /// What `given` was when the host last waited for all of it, when the main queue last did, and when it was last flushed.
    finished: u64,
    followed: u64,
    flushed: u64,
    /// The event of its last command, if the program asked for one.
    last_event: Option<Key>,
    /// The end of held commands that its next command must follow.
    debt: Option<Arc<Held>>,
    /// The commands that are held now must be put in order with it.
    is_involved: bool,
}

impl Queue {
    /// `None` for a queue on the device, which the host cannot enqueue to.
    ///
    /// # Safety
    /// The queue is alive.
    pub unsafe fn ask(queue: Handle) -> Option<Self> {
        // SAFETY: the caller's promise.
        let ask = |name| unsafe { driver::ask::<u64>(function!(clGetCommandQueueInfo), queue, name) };
        let properties = ask(CL_QUEUE_PROPERTIES).filter(|properties| properties & CL_QUEUE_ON_DEVICE == 0)?;
        Some(Self {
            key: queue as Key,
            // SAFETY: as above.
            reference: Arc::new(unsafe { Held::retain(Kind::Queue, queue) }.ok()?),
            context: ask(CL_QUEUE_CONTEXT)? as Key,
            device: ask(CL_QUEUE_DEVICE)? as Key,
            is_in_order: properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0,
            has_profiling: properties & CL_QUEUE_PROFILING_ENABLE != 0,
            given: 0,
            finished: 0,
            followed: 0,
            flushed: 0,
            last_event: None,
            debt: None,
            is_involved: false,
        })
    }

    /// Its context and its device.
    pub fn home(&self) -> [Key; 2] {
        [self.context, self.device]
    }

    /// Notes work that the host can see, or that is the driver's own. The result is for [`Self::note_finished`].
    pub fn note_given(&mut self) -> u64 {
        (self.given, self.last_event) = (self.given + 1, None);
        self.given
    }

    /// For a command that is held although the host can see it. The driver has nothing more to flush.
    pub fn note_visible(&mut self) {
        self.flushed += u64::from(self.is_flushed());
        self.note_given();
    }

    pub fn given(&self) -> u64 {
        self.given
    }

    /// For a wait that began when this much had been given.
    pub fn note_finished(&mut self, given: u64) {
        self.finished = self.finished.max(given);
    }

    /// For a flush that began when this much had been given.
    pub fn note_flushed(&mut self, given: u64) {
        self.flushed = self.flushed.max(given);
    }

    pub fn is_flushed(&self) -> bool {
        self.flushed == self.given
    }

    pub fn was_finished_at(&self, given: u64) -> bool {
        self.finished == given
    }

    /// Whether to wait for these events is to wait for all that it has been given.
    pub fn ends_with(&self, events: &[Handle]) -> bool {
        self.is_in_order && events.iter().any(|&event| self.last_event == Some(event as Key))
    }

    pub fn debt(&self) -> Option<Arc<Held>> {
        self.debt.clone()
    }

    pub fn forget_debt(&mut self, ended: &Arc<Held>) {
        self.debt.take_if(|debt| Arc::ptr_eq(debt, ended));
    }

    /// Makes its later commands follow those that have been sent for it.
    pub fn pay_debt(&mut self) -> Result<(), Failure> {
        let Some(end) = self.debt.take() else { return Ok(()) };
        let barrier = function!(clEnqueueBarrierWithWaitList)?;
        // SAFETY: the program holds the queue, and we hold the event.
        let status = unsafe { barrier(self.key as Handle, 1, &end.handle(), std::ptr::null_mut()) };
        driver::check("clEnqueueBarrierWithWaitList", status)
    }
}

pub struct Queues {
    main: Key,
    all: Vec<Queue>,
}

impl Queues {
    pub fn new(main: Handle) -> Self {
        Self { main: main as Key, all: Vec::new() }
    }

    pub fn add(&mut self, queue: Queue) {
        self.all.push(queue);
    }

    /// Says whether any are left.
    pub fn remove(&mut self, queue: Handle) -> bool {
        self.all.retain(|known| known.key != queue as Key);
        !self.all.is_empty()
    }

    pub fn get(&mut self, queue: Handle) -> Option<&mut Queue> {
        self.all.iter_mut().find(|known| known.key == queue as Key)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Queue> {
        self.all.iter_mut()
    }

    /// Whether the host has waited for all that it could see the end of. Only then can it not tell that a wait is skipped.
    pub fn are_finished(&self) -> bool {
        self.all.iter().all(|queue| queue.finished == queue.given)
    }

    /// A handle can be used again, so no other queue keeps this one.
    pub fn note_event(&mut self, of: Handle, event: Key) {
        for queue in &mut self.all {
            queue.last_event =
                if queue.key == of as Key { Some(event) } else { queue.last_event.filter(|&it| it != event) };
        }
    }

    /// Call it when a handle of an event may have been used again.
    pub fn forget_events(&mut self) {
        self.all.iter_mut().for_each(|queue| queue.last_event = None);
    }

    pub fn involve(&mut self, queue: Handle) {
        self.get(queue).into_iter().for_each(|queue| queue.is_involved = true);
    }

    /// For a wait that is skipped, after which the program takes any order for granted.
    pub fn involve_all(&mut self) {
        self.all.iter_mut().for_each(|queue| queue.is_involved = true);
    }

    /// Makes the held commands follow one of the driver's events. False if they cannot.
    ///
    /// # Safety
    /// The event is null or alive.
    pub unsafe fn follow(&mut self, event: Handle) -> bool {
        // SAFETY: the caller's promise.
        let queue = unsafe { driver::ask::<Key>(function!(clGetEventInfo), event, CL_EVENT_COMMAND_QUEUE) };
        queue == Some(self.main)
            || queue.and_then(|queue| self.get(queue as Handle)).map(|queue| queue.is_involved = true).is_some()
    }

    /// Events that the main queue must wait for, before it runs the held commands.
    pub fn ends_of_involved(&mut self) -> Result<Vec<Held>, Failure> {
        let is_ahead = |queue: &&mut Queue| queue.is_involved && queue.given > queue.finished.max(queue.followed);
        let end_of = |queue: &mut Queue| {
            queue.followed = queue.given;
            // SAFETY: the program holds it.
            unsafe { Held::marker(queue.key as Handle, &[]) }
        };
        self.all.iter_mut().filter(|queue| queue.key != self.main).filter(is_ahead).map(end_of).collect()
    }

    pub fn involves_others(&self) -> bool {
        self.all.iter().any(|queue| queue.is_involved && queue.key != self.main)
    }

    /// `end` is that of the commands that have just been sent, if any were.
    pub fn note_sent(&mut self, end: Option<&Arc<Held>>) {
        for queue in &mut self.all {
            if std::mem::take(&mut queue.is_involved) && queue.key != self.main && end.is_some() {
                queue.debt = end.cloned();
            }
        }
    }
}
