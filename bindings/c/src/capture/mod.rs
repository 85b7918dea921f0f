//! Captures, and the plans that they give.
//!
//! This file keeps the captures that are open, and hands each call to the one whose step it belongs to. `open` records
//! it, and `ending` makes a `replay` of the result, unless `other_threads` or `rebinding` finds that it could be wrong.
//! A replay is one of the `plans`. It is ordered against the program's `queues`, guards its `scratch` buffers, and
//! gives events whose `profiling` spans the run.

mod ending;
mod open;
mod other_threads;
pub mod plans;
pub mod profiling;
mod queues;
mod rebinding;
mod replay;
mod scratch;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use opencl_sys::CL_INVALID_OPERATION;

pub(crate) use self::ending::check_loaders;
use self::open::Capture;
use self::other_threads::Activity;
pub use self::plans::with_plan;
pub(crate) use self::queues::Queues;
pub use self::rebinding::Variables;
pub use self::replay::Replay;
use crate::commands::Bytes;
use crate::objects::memory::Storage;
use crate::objects::threads::Thread;
use crate::record::staging::Staged;
use crate::record::{Call, Describe, Refusal, refusals};
use crate::{Failure, Handle, Site, lock};

/// In the order in which they began.
static OPEN: Mutex<Vec<Capture>> = Mutex::new(Vec::new());
static INTERESTS: AtomicUsize = AtomicUsize::new(0);
static LOCATOR: OnceLock<Box<dyn Fn() -> Site + Send + Sync>> = OnceLock::new();

/// While one lives, the program's commands come to [`after`].
pub(crate) struct Interest;

impl Interest {
    pub fn new() -> Self {
        INTERESTS.fetch_add(1, Ordering::Relaxed);
        Self
    }
}

impl Drop for Interest {
    fn drop(&mut self) {
        INTERESTS.fetch_sub(1, Ordering::Relaxed);
    }
}

#[inline(always)]
pub fn is_interested() -> bool {
    INTERESTS.load(Ordering::Relaxed) > 0
}

/// Gives the library a way to ask where in its own code the program is. It is asked on the thread of each command of a
/// capture, with no lock held. Only the first counts.
pub fn set_locator(locator: impl Fn() -> Site + Send + Sync + 'static) {
    LOCATOR.get_or_init(|| Box::new(locator));
}

/// `None` if no capture is open.
fn site() -> Option<Site> {
    let is_any_open = !lock(&OPEN).is_empty();
    is_any_open.then(locate)
}

pub(crate) fn locate() -> Site {
    LOCATOR.get().map_or(0, |locate| locate())
}

/// Whether a capture would take this thread's commands on this queue for its own.
pub(crate) fn is_open_on(queue: Handle) -> bool {
    is_interested() && owner(&lock(&OPEN), queue, &Thread::current()).is_some()
}

pub fn begin(queue: Handle) -> Result<(), Failure> {
    let capture = Capture::new(queue)?;
    let mut open = lock(&OPEN);
    if open.iter().any(|capture| capture.session.queue() == queue) {
        return Err(Failure::new(
            CL_INVALID_OPERATION,
            "this queue is being captured already, and captures do not nest",
        ));
    }
    open.push(capture);
    Ok(())
}

fn take(queue: Handle) -> Result<Capture, Failure> {
    let mut open = lock(&OPEN);
    let position = open.iter().position(|capture| capture.session.queue() == queue);
    let not_open = || Failure::new(CL_INVALID_OPERATION, "this queue is not being captured: call ukBeginCapture first");
    Ok(open.remove(position.ok_or_else(not_open)?))
}

/// `variables` is what a language's binding has seen of the program's own variables.
pub fn end(queue: Handle, variables: Option<&Variables>) -> Result<plans::PlanId, Failure> {
    ending::replay_of(take(queue)?, variables).map(plans::add)
}

pub fn discard(queue: Handle) -> Result<(), Failure> {
    take(queue).map(drop)
}

/// A command belongs to the capture of its queue, or else to the latest that its thread has begun.
fn owner(open: &[Capture], queue: Handle, thread: &Thread) -> Option<usize> {
    let of_queue = open.iter().position(|capture| capture.session.queue() == queue);
    of_queue.or_else(|| open.iter().rposition(|capture| capture.thread.number == thread.number))
}

/// Whether a capture would record this thread's command on this queue.
pub fn records(queue: Handle) -> bool {
    let open = lock(&OPEN);
    owner(&open, queue, &Thread::current()).is_some_and(|owner| open[owner].failure.is_none())
}

/// Notes a call that the driver has accepted.
pub fn after(call: &Call, describe: Describe, staged: Option<&Staged>) {
    let thread = Thread::current();
    thread.commands.fetch_add(1, Ordering::Relaxed);
    scratch::note(call);
    let Some(site) = site() else { return };
    let mut open = lock(&OPEN);
    let owner = owner(&open, call.queue, &thread);
    for (index, capture) in open.iter_mut().enumerate().filter(|(_, capture)| capture.failure.is_none()) {
        if owner == Some(index) {
            capture.failure = capture.record(call, describe, staged, site).err().map(|failure| failure.at(site));
        } else {
            capture.other_threads.note(&thread, Activity::of_call(call, site));
        }
    }
}

/// A step that waits for a queue relies on the work that was in it.
pub fn after_finish_of(queue: Handle) {
    let mut open = lock(&OPEN);
    if let Some(capture) = owner(&open, queue, &Thread::current()).map(|owner| &mut open[owner]) {
        // SAFETY: the driver has accepted the queue.
        let joined = unsafe { capture.queues.join(queue, false) };
        capture.failure = capture.failure.take().or(joined.err());
    }
}

/// The engine's commands are not observed, so a capture would lack those of a plan's run.
fn note_run_of_plan(queue: Handle, activity: impl Fn(Site) -> Activity) {
    if !is_interested() {
        return;
    }
    let thread = Thread::current();
    thread.commands.fetch_add(1, Ordering::Relaxed);
    let Some(site) = site() else { return };
    let mut open = lock(&OPEN);
    let owner = owner(&open, queue, &thread);
    for (index, capture) in open.iter_mut().enumerate() {
        if owner == Some(index) {
            capture.failure.get_or_insert(Failure::not_replayable("ukEnqueuePlan", refusals::PLAN_RUN).at(site));
        } else {
            capture.other_threads.note(&thread, activity(site));
        }
    }
}

/// `read` copies the host's data with which a buffer or an image has just been made.
pub fn note_first_contents(storage: &Arc<Storage>, read: impl FnOnce() -> Result<Bytes, Refusal>) {
    if storage.starts_with_host_data() && is_interested() {
        let mut open = lock(&OPEN);
        if !open.is_empty() {
            let contents = read();
            open.iter_mut().for_each(|capture| drop(capture.first_contents.insert(storage.number, contents.clone())));
        }
    }
}
