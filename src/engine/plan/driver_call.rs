//! Fills and copies by the driver's own commands, for images, and for buffers whose flags or alignment rule out a kernel.

use crate::device::{ImageTransfer, Pixels, Queue};
use crate::engine::record::Recording;
use crate::error::{Error, Invariant, Result};
use crate::work::{Argument, Id, Span, Task};

pub(super) fn enqueue(queue: &mut Queue, recording: &Recording, task: Id<Task>) -> Result<()> {
    let work = recording.work();
    let task = work.task(task);
    let (start, bytes) = task.builtin.or_internal("a kernel is run as a fill or a copy")?.extent(&task.range);
    let place = |span: Span| (recording.memories()[span.resource].root(), work.address(span).1 + start);
    match *work.arguments_of(task) {
        [Argument::Global(to), Argument::Value(value)] => queue.fill(place(to), bytes, work.value(value)),
        [Argument::Global(from), Argument::Global(to)] if from.key() == to.key() => Ok(()),
        [Argument::Global(from), Argument::Global(to)] => queue.copy(place(from), place(to), bytes),
        _ => Err(Error::Internal("a fill or a copy has other arguments than its own".into())),
    }
}

pub(super) fn transfer_pixels(
    queue: &mut Queue,
    recording: &Recording,
    task: Id<Task>,
    transfer: ImageTransfer,
) -> Result<()> {
    let work = recording.work();
    let side = |argument: Argument| match argument {
        Argument::Image { image, .. } => Some((recording.images()[image].mem(), 0)),
        Argument::Global(span) => Some((recording.memories()[span.resource].root(), work.address(span).1)),
        _ => None,
    };
    let parts = || match *work.arguments_of(work.task(task)) {
        [to, Argument::Value(pixels)] => Some((side(to)?, side(to)?, Pixels::from_bytes(work.value(pixels))?)),
        [from, to, Argument::Value(pixels)] => Some((side(from)?, side(to)?, Pixels::from_bytes(work.value(pixels))?)),
        _ => None,
    };
    let (from, to, pixels) = parts().or_internal("a fill or a copy of an image has other arguments than its own")?;
    queue.transfer_pixels(transfer, from, to, &pixels)
}
