//! The program's commands and its waits. Each function takes the call itself, and makes that with no lock held.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use opencl_sys::CL_SUCCESS;
use uberkernel::foreign::exec::Reason;

use super::admission::{Candidate, Passed};
use super::device::Device;
use super::{IS_STOPPED, OPEN_USER_EVENTS, Offer, Stream, events, with_stream};
use crate::driver::{self, Held};
use crate::record::{Call, Describe};
use crate::{Handle, Status};

/// Makes a command's call, unless it is held. `forward` also says whether the driver has accepted it.
///
/// The error is the status to give in the place of the driver's: success for a command that is held, or for one that blocks the
/// failure of earlier ones.
///
/// # Safety
/// The call is the program's, and `describe` reads only what the offer can be checked for.
pub unsafe fn submit<T>(
    call: &Call,
    offer: Option<(&Offer, Describe)>,
    forward: impl FnOnce() -> (T, bool),
) -> Result<T, Status> {
    // SAFETY: the caller's promise.
    let passed = match with_stream(|stream| unsafe { stream.offer(call, offer) }) {
        Some(Ok(())) => return Err(CL_SUCCESS),
        outcome => outcome.and_then(Result::err),
    };
    let (outcome, is_accepted) = forward();
    let after = |(passed, given)| {
        with_stream(|stream| {
            // SAFETY: as above.
            unsafe { stream.note_passed(call, is_accepted.then_some(passed), given) };
            if call.blocks { stream.after_wait(CL_SUCCESS) } else { CL_SUCCESS }
        })
    };
    passed.and_then(after).filter(|&status| status != CL_SUCCESS).map_or(Ok(outcome), Err)
}

impl Stream {
    /// For a command that passes, it also gives its queue's count.
    unsafe fn offer(&mut self, call: &Call, offer: Option<(&Offer, Describe)>) -> Result<(), (Passed, u64)> {
        let at = self.device_of(call.queue).or_else(|| self.count_dormant(call.queue));
        self.end_sequences(at);
        let obstacle = if IS_STOPPED.load(Ordering::Relaxed) { Some(Reason::Unseen) } else { None };
        let obstacle = obstacle.or((OPEN_USER_EVENTS.load(Ordering::Relaxed) > 0).then_some(Reason::Order));
        let may_skip_waits = self.has_lazy_waits();
        let Some(device) = at.map(|at| &mut self.devices[at]) else { return Err((Reason::Untimed.into(), 0)) };
        let outcome = match (offer, obstacle) {
            // SAFETY: the caller's promise.
            (Some((offer, describe)), None) => unsafe {
                device.offer(Candidate { call, offer, describe, may_skip_waits }, &mut self.counters)
            },
            _ => {
                device.end_sequence(&mut self.counters);
                device.cutter.note_visible(call.blocks);
                Err(obstacle.unwrap_or(Reason::Arguments).into())
            }
        };
        let Err(passed) = outcome else {
            if !self.timer.note_held(device.backlog.len() == 1) {
                IS_STOPPED.store(true, Ordering::Relaxed);
                device.end_sequence(&mut self.counters);
            }
            call.kernel.into_iter().for_each(|_| self.counters.note_launch());
            if call.blocks {
                make_up_when_thread_ends();
            }
            return Ok(());
        };
        let Some(queue) = device.queues.get(call.queue) else { return Err((passed, 0)) };
        let (paid, given) = (queue.pay_debt(), queue.note_given());
        device.note_outcome(paid);
        Err((passed, given))
    }

    /// `passed` is `None` if the driver has refused the call.
    unsafe fn note_passed(&mut self, call: &Call, passed: Option<Passed>, given_before: u64) {
        if let (Some(passed), Some(_)) = (&passed, call.kernel) {
            self.counters.note_launch();
            self.counters.note_unmerged(passed.reason, 1);
        }
        let Some(device) = self.device_of(call.queue).map(|at| &mut self.devices[at]) else { return };
        let Some(queue) = device.queues.get(call.queue) else { return };
        let (is_last, given) = (queue.given() == given_before, queue.note_given());
        let Some(passed) = passed else { return };
        // A write may return before earlier commands have ended.
        if call.blocks
            && is_last
            && ((queue.is_in_order && call.reads_for_host()) || queue.was_finished_at(given_before - 1))
        {
            queue.note_finished(given);
            device.note_wait(call.queue);
        }
        // SAFETY: the driver has accepted the call.
        if let Some(event) = unsafe { call.event() }.filter(|_| is_last) {
            device.queues.note_event(call.queue, event);
        }
        passed.signature.into_iter().for_each(|signature| device.note_accepted(signature));
    }

    /// True if the wait is skipped. Otherwise all that it could be for has been sent.
    fn skips_wait(&mut self, may_skip: bool) -> bool {
        let is_lazy = self.has_lazy_waits();
        for device in &mut self.devices {
            if device.cutter.ends_at_wait(is_lazy) {
                device.end_sequence(&mut self.counters);
            } else if may_skip && device.could_skip_wait() {
                device.note_skipped_wait();
                make_up_when_thread_ends();
                return true;
            } else if !device.backlog.is_rehearsal {
                device.send(&mut self.counters);
            }
        }
        false
    }

    /// Commands of other devices and contexts cannot be made to follow those that are held.
    fn has_lazy_waits(&self) -> bool {
        self.settings.has_lazy_waits && self.devices.len() == 1 && self.dormant.is_empty()
    }

    /// Any failure of held commands, or else the outcome of a wait.
    fn after_wait(&mut self, status: Status) -> Status {
        self.counters.note_wait();
        let mut failures = self.devices.iter_mut().map(|device| std::mem::take(&mut device.failure));
        failures.find(|&failure| failure != CL_SUCCESS).unwrap_or(status)
    }
}

/// `clFinish`.
pub fn finish(queue: Handle, forward: impl FnOnce() -> Status) -> Status {
    let before = with_stream(|stream| {
        let at = stream.device_of(queue);
        if stream.skips_wait(at.is_some()) {
            return Err(CL_SUCCESS);
        }
        let known = at.and_then(|at| stream.devices[at].queues.get(queue));
        Ok(known.map(|known| (known.given(), known.debt())))
    });
    let (given, debt): (u64, Option<Arc<Held>>) = match before {
        Some(Err(status)) => return status,
        Some(Ok(Some(known))) => known,
        _ => return forward(),
    };
    // The queue's own commands are the older ones, so this wait is hidden in the next.
    let own = forward();
    let of_debt = debt.as_ref().and_then(|end| end.wait().err()).map(|failure| failure.status);
    let status = Some(own).filter(|&status| status != CL_SUCCESS).or(of_debt).unwrap_or(CL_SUCCESS);
    let after = with_stream(|stream| {
        let device = stream.device_of(queue).map(|at| &mut stream.devices[at])?;
        let known = device.queues.get(queue)?;
        known.note_finished(given);
        debt.iter().for_each(|end| known.forget_debt(end));
        device.note_wait(if debt.is_some() { device.session().queue() } else { queue });
        Some(stream.after_wait(status))
    });
    after.flatten().unwrap_or(status)
}

/// `clFlush`. It is left out if it could only be for commands that are held, which the timer sends soon enough.
pub fn flush(queue: Handle, forward: impl FnOnce() -> Status) -> Status {
    let state = with_stream(|stream| {
        let device = stream.devices.iter_mut().find(|device| device.holds_commands())?;
        device.queues.get(queue).map(|known| (known.is_flushed(), known.given()))
    });
    let Some((is_flushed, given)) = state.flatten() else { return forward() };
    let status = if is_flushed { CL_SUCCESS } else { forward() };
    if !is_flushed && status == CL_SUCCESS {
        with_stream(|stream| {
            stream.devices.iter_mut().filter_map(|it| it.queues.get(queue)).for_each(|it| it.note_flushed(given));
        });
    }
    status
}

/// `clWaitForEvents`. The call puts the driver's events in the place of ours.
pub fn wait_for(awaited: &[Handle], forward: impl FnOnce() -> Status) -> Status {
    let ours =
        Option::<Vec<_>>::from_iter(awaited.iter().map(|&event| events::find(event))).filter(|it| !it.is_empty());
    let before = with_stream(|stream| {
        // A wait for commands that have been sent leaves later ones alone. PyOpenCL waits so, to keep its lists short.
        let is_held = |&event: &Handle| events::find(event).is_some_and(|event| event.run.get().is_none());
        let queues = stream.devices.iter_mut().flat_map(|device| device.queues.iter_mut());
        let drained =
            Vec::from_iter(queues.filter(|it| it.ends_with(awaited)).map(|it| (it.key as Handle, it.given())));
        let reaches_backlog = awaited.iter().any(is_held) || !drained.is_empty();
        (!reaches_backlog || !stream.skips_wait(ours.is_some())).then_some(drained)
    });
    let Some(drained) = before.unwrap_or(Some(Vec::new())) else { return CL_SUCCESS };
    let status = forward();
    let after = with_stream(|stream| {
        for device in stream.devices.iter_mut().filter(|_| status == CL_SUCCESS) {
            for &(queue, given) in &drained {
                device.queues.get(queue).into_iter().for_each(|known| known.note_finished(given));
            }
            device.note_wait(if ours.is_some() { device.session().queue() } else { std::ptr::null_mut() });
        }
        stream.after_wait(status)
    });
    after.unwrap_or(status)
}

/// For a call that may enqueue anything on any queue.
pub fn around_extension() {
    with_stream(|stream| {
        stream.end_sequences(None);
        for device in &mut stream.devices {
            let paid = device.queues.iter_mut().try_for_each(|queue| {
                queue.note_given();
                queue.pay_debt()
            });
            device.note_outcome(paid);
        }
    });
}

/// Waits for all that the program believes to have ended.
pub fn make_up_for_skipped_waits() {
    let ends = with_stream(|stream| {
        let end_of = |device: &mut Device| {
            if device.lead.covers_backlog {
                device.send(&mut stream.counters);
            }
            device.lead.believed_end.clone()
        };
        Vec::from_iter(stream.devices.iter_mut().filter_map(end_of))
    });
    for end in ends.into_iter().flatten() {
        // SAFETY: we hold the event.
        if !unsafe { driver::is_complete(end.handle()) } && end.wait().is_ok() {
            with_stream(|stream| stream.counters.note_wait());
        }
    }
}

/// Some drivers crash if the process ends while they work, and the program believes that it has waited.
fn make_up_when_thread_ends() {
    struct Guard;
    impl Drop for Guard {
        fn drop(&mut self) {
            make_up_for_skipped_waits();
        }
    }
    thread_local!(static GUARD: Guard = const { Guard });
    // It fails only while the thread is already ending.
    let _ = GUARD.try_with(|_| {});
}
