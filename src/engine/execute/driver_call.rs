//! Operations by the driver's own commands: those that no kernel can do, and fills and copies of buffers whose flags or
//! alignment rule out a kernel.

use crate::device::{Pixels, Queue};
use crate::engine::record::Recording;
use crate::error::{Error, Invariant, Result};
use crate::work::{Argument, Id, ImageTransfer, Operation, Span, Task};

/// # Safety
/// The target of a read is valid until the command has ended.
pub(super) unsafe fn enqueue(queue: &mut Queue, recording: &Recording, task: Id<Task>) -> Result<()> {
    let (work, task) = (recording.work(), recording.work().task(task));
    let (start, bytes) = task.operation.elements().map_or((0, 0), |elements| elements.extent(&task.range));
    let place = |span: Span| (recording.memories()[span.resource].root(), work.address(span).1 + start);
    match (task.operation, work.arguments_of(task)) {
        (Operation::Fill(_), &[Argument::Global(to), Argument::Value(value)]) => {
            queue.fill(place(to), bytes, work.value(value))
        }
        (Operation::Copy(_) | Operation::Write(_), &[Argument::Global(from), Argument::Global(to)]) => {
            if from.key() == to.key() { Ok(()) } else { queue.copy(place(from), place(to), bytes) }
        }
        (Operation::Read, &[Argument::Global(from), _]) if from.bytes == 0 => Ok(()),
        (Operation::Read, &[Argument::Global(from), Argument::Value(address)]) => {
            let address =
                bytemuck::try_pod_read_unaligned(work.value(address)).ok().or_internal("a read has no target")?;
            let to =
                std::ptr::slice_from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(address), from.bytes as usize);
            // SAFETY: the caller's promise.
            unsafe { queue.read(place(from).0, place(from).1, to) }
        }
        (Operation::Image(transfer), arguments) => transfer_pixels(queue, recording, transfer, arguments),
        _ => Err(Error::Internal("an operation has other arguments than its own".into())),
    }
}

fn transfer_pixels(
    queue: &mut Queue,
    recording: &Recording,
    transfer: ImageTransfer,
    arguments: &[Argument],
) -> Result<()> {
    let work = recording.work();
    let side = |argument: Argument| match argument {
        Argument::Image { image, .. } => Some((recording.images()[image].mem(), 0)),
        Argument::Global(span) => Some((recording.memories()[span.resource].root(), work.address(span).1)),
        _ => None,
    };
    let parts = || match *arguments {
        [to, Argument::Value(pixels)] => Some((side(to)?, side(to)?, Pixels::from_bytes(work.value(pixels))?)),
        [from, to, Argument::Value(pixels)] => Some((side(from)?, side(to)?, Pixels::from_bytes(work.value(pixels))?)),
        _ => None,
    };
    let (from, to, pixels) = parts().or_internal("a fill or a copy of an image has other arguments than its own")?;
    queue.transfer_pixels(transfer, from, to, &pixels)
}
