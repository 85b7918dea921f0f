//! Makes the call of a `clEnqueue` function unless the stream holds it back, and shows it to the captures, the trace and the `jit` step that are under way.

use opencl_sys::{CL_COMMAND_WRITE_BUFFER, CL_SUCCESS};

use crate::commands::{Command, Origin};
use crate::driver::function;
use crate::failure::observe;
use crate::record::host::{self, HostData};
use crate::record::staging::{self, Staged};
use crate::record::{Call, Describe, Recorder, Refusal, refusals};
use crate::stream::{self, Offer, Work};
use crate::{Handle, Status, capture, jit, objects, trace};

/// What an enqueue returns: a status, or a mapped pointer.
pub trait Outcome: Copy {
    /// For a status of our own. A map is never held, so it has only failures.
    fn of(status: Status) -> Self;

    fn is_success(self) -> bool;
}

impl Outcome for Status {
    fn of(status: Status) -> Self {
        status
    }

    fn is_success(self) -> bool {
        self == CL_SUCCESS
    }
}

impl Outcome for Handle {
    fn of(_: Status) -> Self {
        std::ptr::null_mut()
    }

    fn is_success(self) -> bool {
        !self.is_null()
    }
}

#[inline(always)]
fn is_observed() -> bool {
    capture::is_interested() || trace::is_on()
}

fn before(call: &Call) {
    trace::before(call);
    jit::before(call);
}

fn after(call: &Call, offer: Option<&Offer>, describe: Describe, staged: Option<&Staged>, data: Option<HostData>) {
    observe(|| {
        capture::after(call, describe, staged);
        trace::after(call, offer, describe, staged);
        jit::after(
            call,
            describe,
            data.filter(|it| it.rect.bytes() == it.rect.packed_bytes()).map(|it| it.first.addr()),
        );
    });
}

#[inline(always)]
fn through_stream<T: Outcome>(call: &Call, offer: Option<(&Offer, Describe)>, forward: impl FnOnce() -> T) -> T {
    if !stream::is_on() {
        return forward();
    }
    let forward = || {
        let outcome = forward();
        (outcome, outcome.is_success())
    };
    unsafe { stream::submit(call, offer, forward) }.unwrap_or_else(T::of)
}

#[inline(always)]
fn run_with<T: Outcome>(call: Call, offer: Option<&Offer>, forward: impl FnOnce() -> T, describe: Describe) -> T {
    let is_observed = is_observed();
    if is_observed {
        observe(|| before(&call));
    }
    let outcome = through_stream(&call, offer.map(|offer| (offer, describe)), forward);
    if is_observed && outcome.is_success() {
        after(&call, offer, describe, None, None);
    }
    outcome
}

/// Only once the driver has accepted the call may `describe` be asked to read its pointers.
#[inline(always)]
pub fn run<T: Outcome>(
    call: Call,
    forward: impl FnOnce() -> T,
    describe: impl Fn(&mut Recorder) -> Result<Option<Command>, Refusal>,
) -> T {
    run_with(call, None, forward, &describe)
}

/// For a command that can be held. Then it is enough for `describe` that the offer has passed its checks.
#[inline(always)]
pub fn offer_or_run(
    call: Call,
    offer: Offer,
    forward: impl FnOnce() -> Status,
    describe: impl Fn(&mut Recorder) -> Result<Option<Command>, Refusal>,
) -> Status {
    run_with(call, Some(&offer), forward, &describe)
}

#[inline(always)]
pub fn refuse<T: Outcome>(call: Call, forward: impl FnOnce() -> T, refusal: Refusal) -> T {
    run(call, forward, |_| Err(refusal))
}

/// For a command that only orders others. It can be held if it has a type.
#[inline(always)]
pub fn order(call: Call, command_type: Option<u32>, forward: impl FnOnce() -> Status) -> Status {
    let offer = command_type.map(|command_type| Offer { command_type, work: Work::Order });
    run_with(call, offer.as_ref(), forward, &|_| Ok(None))
}

/// For a write from the host to `to`, with its work if it can be held. `forward` takes the wait list to use. `data` is asked before the driver has
/// checked the call, once `to` is known to be alive.
#[inline(always)]
pub unsafe fn write(
    call: Call,
    (to, work): (Handle, Option<Work>),
    (count, waits): (u32, *const Handle),
    forward: impl FnOnce(u32, *const Handle) -> Status,
    data: impl Fn() -> Option<HostData>,
    describe: impl Fn(&mut Recorder, Origin) -> Result<Command, Refusal>,
) -> Status {
    let (call, offer) = (call.writing(to), work.map(|work| Offer { command_type: CL_COMMAND_WRITE_BUFFER, work }));
    let describe: Describe = &|recorder| {
        let from = unsafe { recorder.host_data(data().ok_or(refusals::UNKNOWN_IMAGE)?) };
        describe(recorder, from).map(Some)
    };
    let forward =
        |count, waits| through_stream(&call, offer.as_ref().map(|it| (it, describe)), || forward(count, waits));
    if !is_observed() {
        return forward(count, waits);
    }
    let staged = observe(|| {
        before(&call);
        unsafe { stage(&call, to, &data) }
    });
    let staged = staged.flatten();
    let event = staged.as_ref().map(|staged| staged.event.handle());
    let (count, waits) = event.as_ref().map_or((count, waits), |event| (1, event));
    let status = forward(count, waits);
    if status == CL_SUCCESS {
        after(&call, offer.as_ref(), describe, staged.as_ref(), data());
    } else if let Some((event, wait)) = event.zip(function!(clWaitForEvents).ok()) {
        // The program takes its memory to be free again.
        unsafe { wait(1, &event) };
    }
    status
}

/// `None` too for a call that the driver is sure to reject, whose data might not be there to read.
unsafe fn stage(call: &Call, to: Handle, data: impl Fn() -> Option<HostData>) -> Option<Staged> {
    (!call.blocks && (capture::records(call.queue) || trace::records(call.queue))).then_some(())?;
    let (is_image, room) = {
        let objects = objects::all();
        objects.queues.get(call.queue).and(objects.memories.get(to)).map(|to| (to.storage.is_image, to.bytes))?
    };
    let room = if is_image { unsafe { host::image_bytes(to) }.ok()? } else { room };
    let data = data().filter(|data| (1..=room).contains(&data.rect.packed_bytes()))?;
    unsafe { staging::stage(call, data) }.ok()
}
