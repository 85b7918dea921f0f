//! Makes the call of a `clEnqueue` function, and shows it to the captures, the trace and the `jit` step that are under way.

use opencl_sys::CL_SUCCESS;

use crate::commands::{Command, Origin};
use crate::driver::function;
use crate::failure::observe;
use crate::record::host::{self, HostData};
use crate::record::staging::{self, Staged};
use crate::record::{Call, Describe, Recorder, Refusal, refusals};
use crate::{Handle, Status, capture, jit, objects, trace};

/// What an enqueue returns: a status, or a mapped pointer.
pub trait Outcome: Copy {
    fn is_success(self) -> bool;
}

impl Outcome for Status {
    fn is_success(self) -> bool {
        self == CL_SUCCESS
    }
}

impl Outcome for Handle {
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

fn after(call: &Call, describe: Describe, staged: Option<&Staged>, data: Option<HostData>) {
    observe(|| {
        capture::after(call, describe, staged);
        trace::after(call, describe, staged);
        jit::after(
            call,
            describe,
            data.filter(|it| it.rect.bytes() == it.rect.packed_bytes()).map(|it| it.first.addr()),
        );
    });
}

/// Only once the driver has accepted the call may `describe` be asked to read its pointers.
#[inline(always)]
pub fn run<T: Outcome>(
    call: Call,
    forward: impl FnOnce() -> T,
    describe: impl Fn(&mut Recorder) -> Result<Option<Command>, Refusal>,
) -> T {
    if !is_observed() {
        return forward();
    }
    observe(|| before(&call));
    let outcome = forward();
    if outcome.is_success() {
        after(&call, &describe, None, None);
    }
    outcome
}

#[inline(always)]
pub fn refuse<T: Outcome>(call: Call, forward: impl FnOnce() -> T, refusal: Refusal) -> T {
    run(call, forward, |_| Err(refusal))
}

/// For a command that only orders others.
#[inline(always)]
pub fn order(call: Call, forward: impl FnOnce() -> Status) -> Status {
    run(call, forward, |_| Ok(None))
}

/// For a write from the host to `to`. `forward` takes the wait list to use. `data` is asked before the driver has
/// checked the call, once `to` is known to be alive.
#[inline(always)]
pub unsafe fn write(
    call: Call,
    to: Handle,
    (count, waits): (u32, *const Handle),
    forward: impl FnOnce(u32, *const Handle) -> Status,
    data: impl Fn() -> Option<HostData>,
    describe: impl Fn(&mut Recorder, Origin) -> Result<Command, Refusal>,
) -> Status {
    if !is_observed() {
        return forward(count, waits);
    }
    let call = call.writing(to);
    let staged = observe(|| {
        before(&call);
        unsafe { stage(&call, to, &data) }
    });
    let staged = staged.flatten();
    let event = staged.as_ref().map(|staged| staged.event.handle());
    let (count, waits) = event.as_ref().map_or((count, waits), |event| (1, event));
    let status = forward(count, waits);
    if status == CL_SUCCESS {
        let describe = |recorder: &mut Recorder| {
            let from = unsafe { recorder.host_data(data().ok_or(refusals::UNKNOWN_IMAGE)?) };
            describe(recorder, from).map(Some)
        };
        after(&call, &describe, staged.as_ref(), data());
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
