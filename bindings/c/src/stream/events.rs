//! The events of held commands. They are our own objects, so every function that takes an event must ask here first.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use opencl_sys::*;

use super::lead::Waits;
use crate::driver::{self, Held, function};
use crate::objects::Table;
use crate::{Handle, Key, Status, lock};

static EVENTS: Mutex<Table<Arc<Event>>> = Mutex::new(Table::new());
static COUNT: AtomicUsize = AtomicUsize::new(0);
/// The latest time stamp that the program has been given, and when.
static CLOCK: Mutex<Option<(u64, Instant)>> = Mutex::new(None);

pub type Callback = extern "C" fn(Handle, Status, *mut c_void);

/// What the events of one piece share. It is set when their commands are sent.
pub type Run = OnceLock<Result<Sent, Status>>;

pub struct Sent {
    /// A marker from before its commands, if a profile may be asked for.
    pub start: Option<Held>,
    pub end: Arc<Held>,
    pub commands: usize,
}

/// Like any object of OpenCL's, it starts with its driver's dispatch table.
#[repr(C)]
pub struct Event {
    dispatch_table: Key,
    pub about: About,
    pub run: Arc<Run>,
    made: Option<Instant>,
    /// What the program has been told of its queuing, submission, start and end.
    stamps: OnceLock<[u64; 4]>,
}

pub struct About {
    pub queue: Arc<Held>,
    pub context: Key,
    /// The main queue, on which it runs.
    pub main: Key,
    pub command_type: u32,
    pub has_profile: bool,
    /// The commands of its piece before it, and with it.
    pub span: [usize; 2],
    /// Its place among its device's events.
    pub number: u64,
    pub waits: Arc<Waits>,
}

#[inline(always)]
pub fn exist() -> bool {
    COUNT.load(Ordering::Relaxed) > 0
}

#[inline(always)]
pub fn find(handle: Handle) -> Option<Arc<Event>> {
    exist().then(|| lock(&EVENTS).get(handle).cloned()).flatten()
}

pub fn make(about: About, run: Arc<Run>) -> Handle {
    // SAFETY: we hold the queue.
    let dispatch_table = unsafe { *about.queue.handle().cast::<Key>() };
    let made = about.has_profile.then(Instant::now);
    let event = Arc::new(Event { dispatch_table, about, run, made, stamps: OnceLock::new() });
    let handle = Arc::as_ptr(&event) as Handle;
    lock(&EVENTS).add(handle, event);
    COUNT.fetch_add(1, Ordering::Relaxed);
    handle
}

/// Adds to an event's references. False if it is not ours.
#[inline(always)]
pub fn count(handle: Handle, change: i32) -> bool {
    exist() && {
        let mut events = lock(&EVENTS);
        let (is_ours, last) = (events.get(handle).is_some(), events.count(handle, change));
        drop(events);
        COUNT.fetch_sub(last.is_some().into(), Ordering::Relaxed);
        is_ours
    }
}

/// For a time stamp of the device's that the program is given.
pub fn note_stamp(stamp: u64) {
    let mut clock = lock(&CLOCK);
    *clock = clock.filter(|&(latest, _)| latest >= stamp).or(Some((stamp, Instant::now())));
}

impl Event {
    fn was_waited_for(&self) -> bool {
        self.about.number < self.about.waits.skipped.load(Ordering::Relaxed)
    }

    /// The driver's event of its end, or the failure of its commands. It sends them if they are still held.
    pub fn end(&self) -> Result<Arc<Held>, Status> {
        self.sent().map(|sent| sent.end.clone())
    }

    fn sent(&self) -> Result<&Sent, Status> {
        if self.run.get().is_none() {
            super::send_all();
        }
        self.run.get().ok_or(CL_OUT_OF_RESOURCES)?.as_ref().map_err(|&status| status)
    }

    fn handle(&self) -> Handle {
        std::ptr::from_ref(self) as Handle
    }

    /// What `clGetEventInfo` gives.
    pub fn info(&self, name: u32) -> Result<Vec<u8>, Status> {
        Ok(match name {
            CL_EVENT_COMMAND_QUEUE => self.about.queue.handle().addr().to_ne_bytes().into(),
            CL_EVENT_CONTEXT => self.about.context.to_ne_bytes().into(),
            CL_EVENT_COMMAND_TYPE => self.about.command_type.to_ne_bytes().into(),
            CL_EVENT_REFERENCE_COUNT => lock(&EVENTS).references(self.handle()).to_ne_bytes().into(),
            CL_EVENT_COMMAND_EXECUTION_STATUS => self.status().to_ne_bytes().into(),
            _ => return Err(CL_INVALID_VALUE),
        })
    }

    fn status(&self) -> Status {
        if self.was_waited_for() {
            return CL_COMPLETE;
        }
        // SAFETY: we hold the event.
        let ask = |end: Arc<Held>| unsafe {
            driver::ask(function!(clGetEventInfo), end.handle(), CL_EVENT_COMMAND_EXECUTION_STATUS)
        };
        self.end().map_or_else(|failure| failure, |end| ask(end).unwrap_or(CL_OUT_OF_RESOURCES))
    }

    /// What `clGetEventProfilingInfo` gives.
    pub fn profile(&self, name: u32) -> Result<u64, Status> {
        let made = self.made.ok_or(CL_PROFILING_INFO_NOT_AVAILABLE)?;
        let at = match name {
            CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_END => (name - CL_PROFILING_COMMAND_QUEUED) as usize,
            CL_PROFILING_COMMAND_COMPLETE => 3,
            _ => return Err(CL_INVALID_VALUE),
        };
        let may_be_running =
            self.was_waited_for() && self.about.number >= self.about.waits.real.load(Ordering::Relaxed);
        let known = self.stamps.get().copied().or_else(|| may_be_running.then(|| estimated_stamps(made))?);
        let stamps = known.map_or_else(|| self.real_stamps(), Ok)?;
        Ok(self.stamps.get_or_init(|| stamps)[at])
    }

    /// The commands of a piece share its time evenly.
    fn real_stamps(&self) -> Result<[u64; 4], Status> {
        let Sent { start, end, commands } = self.sent()?;
        if self.was_waited_for() {
            end.wait().map_err(|failure| failure.status)?;
        }
        let stamp = |event: Option<&Held>, name| {
            // SAFETY: we hold the event.
            let ask =
                |event: &Held| unsafe { driver::ask::<u64>(function!(clGetEventProfilingInfo), event.handle(), name) };
            event.and_then(ask).ok_or(CL_PROFILING_INFO_NOT_AVAILABLE)
        };
        let (start, last) = (start.as_ref(), stamp(Some(end), CL_PROFILING_COMMAND_END)?);
        let first = stamp(start, CL_PROFILING_COMMAND_END)?;
        let at = |before: usize| {
            first + (before as u128 * u128::from(last.saturating_sub(first)) / *commands as u128) as u64
        };
        let [began, ended] = self.about.span.map(at);
        Ok([stamp(start, CL_PROFILING_COMMAND_QUEUED)?, stamp(start, CL_PROFILING_COMMAND_SUBMIT)?, began, ended])
    }

    /// What `clSetEventCallback` does.
    pub fn set_callback(&self, at_status: Status, callback: Option<Callback>, data: *mut c_void) -> Result<(), Status> {
        type Forwarded = (Handle, Callback, *mut c_void);
        extern "C" fn forward(_end: Handle, status: Status, forwarded: *mut c_void) {
            // SAFETY: it was leaked below, and the driver calls this once.
            let (event, callback, data) = *unsafe { Box::from_raw(forwarded.cast::<Forwarded>()) };
            callback(event, status, data);
            count(event, -1);
        }
        let (callback, end) = (callback.ok_or(CL_INVALID_VALUE)?, self.end()?);
        let set = function!(clSetEventCallback).map_err(|failure| failure.status)?;
        count(self.handle(), 1);
        let forwarded = Box::into_raw(Box::new((self.handle(), callback, data)));
        // SAFETY: we hold the event, and if the driver refuses the callback it never calls it.
        unsafe {
            let status = set(end.handle(), at_status, Some(forward), forwarded.cast());
            if status != CL_SUCCESS {
                drop(Box::from_raw(forwarded));
                count(self.handle(), -1);
                return Err(status);
            }
        }
        Ok(())
    }
}

/// For a command that may not have run yet: from its call until now, on the device's clock. `None` until that clock is known.
fn estimated_stamps(made: Instant) -> Option<[u64; 4]> {
    let (mut clock, now) = (lock(&CLOCK), Instant::now());
    let (latest, then) = (*clock)?;
    let end = latest + ((now - then).as_nanos() as u64).max(1);
    *clock = Some((end, now));
    let start = latest.max(end.saturating_sub((now - made).as_nanos() as u64));
    Some([start, start, start, end])
}

/// A wait list with the driver's events in the place of ours.
pub struct WaitList {
    pub events: Vec<Handle>,
    _ends: Vec<Arc<Held>>,
}

impl WaitList {
    /// `None` if it has none of ours. Unless it `sends`, an event whose command is still held stays in it.
    #[inline(always)]
    pub fn of(events: &[Handle], sends: bool) -> Option<Self> {
        if events.is_empty() || !exist() { None } else { Self::of_some(events, sends) }
    }

    fn of_some(events: &[Handle], sends: bool) -> Option<Self> {
        let (mut list, mut has_ours) = (Self { events: Vec::new(), _ends: Vec::new() }, false);
        for &handle in events {
            let ours = find(handle).filter(|event| sends || event.run.get().is_some());
            has_ours |= ours.is_some();
            match ours.map(|event| event.end()) {
                None => list.events.push(handle),
                Some(Ok(end)) if !list.events.contains(&end.handle()) => {
                    list.events.push(end.handle());
                    list._ends.push(end);
                }
                // The failure of commands is the outcome of the next wait.
                Some(_) => {}
            }
        }
        has_ours.then_some(list)
    }
}
