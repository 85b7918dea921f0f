//! The entry points whose commands can be replayed.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl_sys::{
    CL_COMMAND_BARRIER, CL_COMMAND_COPY_BUFFER, CL_COMMAND_FILL_BUFFER, CL_COMMAND_MARKER, CL_COMMAND_NDRANGE_KERNEL,
    CL_COMMAND_TASK,
};
use uberkernel::foreign::{ImageTransfer, Pixels};

use super::enqueue::{offer_or_run, order, run, write};
use crate::commands::{Command, Origin, Range, Rect};
use crate::record::Call;
use crate::record::host::{self, HostData};
use crate::stream::{Offer, Part, Work};
use crate::{Handle, Status, list};

type Any = *const c_void;
type Sizes = *const usize;
type Triple = *const [usize; 3];
type Waits = *const Handle;
type Done = *mut Handle;

intercept! {
    fn clEnqueueNDRangeKernel(
        queue: Handle, kernel: Handle, dimensions: u32, offset: Sizes, global: Sizes, local: Sizes,
        count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueNDRangeKernel", queue, count, waits, done).of_kernel(kernel);
            let [global, local, offset] = [global, local, offset].map(|it| list(it, dimensions * u32::from(dimensions <= 3)));
            let offer = Offer { command_type: CL_COMMAND_NDRANGE_KERNEL, work: Work::Launch { kernel, global, local, offset } };
            offer_or_run(call, offer, forward, |recorder| recorder.launch(kernel, Range::new(global, local, offset)))
        }
    }
    fn clEnqueueTask(queue: Handle, kernel: Handle, count: u32, waits: Waits, done: Done) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueTask", queue, count, waits, done).of_kernel(kernel);
            let offer = Offer { command_type: CL_COMMAND_TASK, work: Work::Launch { kernel, global: &[1], local: &[1], offset: &[] } };
            offer_or_run(call, offer, forward, |recorder| recorder.launch(kernel, Range::new(&[1], &[1], &[])))
        }
    }

    fn clEnqueueFillBuffer(
        queue: Handle, to: Handle, pattern: Any, width: usize, start: usize, bytes: usize,
        count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueFillBuffer", queue, count, waits, done).writing(to);
            let work = Work::Fill { to: Part(to, start, bytes), pattern: list(pattern.cast(), width * usize::from(width <= 8)) };
            offer_or_run(call, Offer { command_type: CL_COMMAND_FILL_BUFFER, work }, forward, |recorder| {
                let pattern = list(pattern.cast::<u8>(), width).into();
                Ok(Some(Command::Fill { to: recorder.place(to)?.part(start, bytes), pattern }))
            })
        }
    }
    fn clEnqueueCopyBuffer(
        queue: Handle, from: Handle, to: Handle, from_start: usize, to_start: usize, bytes: usize,
        count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueCopyBuffer", queue, count, waits, done).reading(from).writing(to);
            let work = Work::Copy { from: Part(from, from_start, bytes), to: Part(to, to_start, bytes) };
            offer_or_run(call, Offer { command_type: CL_COMMAND_COPY_BUFFER, work }, forward, |recorder| {
                let from = Origin::Device(recorder.place(from)?.part(from_start, bytes));
                Ok(Some(Command::Copy { from, to: recorder.place(to)?.part(to_start, bytes) }))
            })
        }
    }
    fn clEnqueueWriteBuffer(
        queue: Handle, to: Handle, blocks: u32, start: usize, bytes: usize, data: Any,
        count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |_, forward_with| write(
            Call::new("clEnqueueWriteBuffer", queue, count, waits, done).blocking(blocks),
            (to, (!data.is_null()).then_some(Work::Write { to: Part(to, start, bytes) })),
            (count, waits),
            |count, waits| forward_with(queue, to, blocks, start, bytes, data, count, waits, done),
            || (!data.is_null()).then(|| HostData::line(data, bytes)),
            |recorder, from| Ok(Command::Copy { from, to: recorder.place(to)?.part(start, bytes) }),
        )
    }
    fn clEnqueueCopyBufferRect(
        queue: Handle, from: Handle, to: Handle, from_origin: Triple, to_origin: Triple, region: Triple,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize, count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueCopyBufferRect", queue, count, waits, done).reading(from).writing(to);
            run(call, forward, |recorder| {
                let from_rect = Rect::new(*region, [from_row, from_slice]);
                let to_rect = Rect::new(*region, [to_row, to_slice]);
                let from = Origin::Device(recorder.place(from)?.part(from_rect.start(*from_origin), from_rect.bytes()));
                let to = recorder.place(to)?.part(to_rect.start(*to_origin), to_rect.bytes());
                Ok(Some(Command::CopyRect { from, from_rect, to, to_rect }))
            })
        }
    }
    fn clEnqueueWriteBufferRect(
        queue: Handle, to: Handle, blocks: u32, to_origin: Triple, from_origin: Triple, region: Triple,
        to_row: usize, to_slice: usize, from_row: usize, from_slice: usize, data: Any,
        count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |_, forward_with| write(
            Call::new("clEnqueueWriteBufferRect", queue, count, waits, done).blocking(blocks),
            (to, None),
            (count, waits),
            |count, waits| forward_with(
                queue, to, blocks, to_origin, from_origin, region, to_row, to_slice, from_row, from_slice, data,
                count, waits, done,
            ),
            || {
                let rect = Rect::new(*region.as_ref().filter(|_| !data.is_null())?, [from_row, from_slice]);
                Some(HostData { first: data.wrapping_byte_add(rect.start(*from_origin.as_ref()?)), rect })
            },
            |recorder, from| {
                let to_rect = Rect::new(*region, [to_row, to_slice]);
                let to = recorder.place(to)?.part(to_rect.start(*to_origin), to_rect.bytes());
                Ok(Command::CopyRect { from, from_rect: Rect::new(*region, [0, 0]), to, to_rect })
            },
        )
    }

    fn clEnqueueFillImage(
        queue: Handle, to: Handle, colour: Any, origin: Triple, region: Triple, count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| run(Call::new("clEnqueueFillImage", queue, count, waits, done).writing(to), forward, |recorder| {
            let pixels = Pixels { to: *origin, region: *region, colour: host::colour(to, colour)?, ..Pixels::default() };
            Ok(Some(Command::Pixels { transfer: ImageTransfer::Fill, from: None, to: recorder.place(to)?, pixels }))
        })
    }
    fn clEnqueueCopyImage(
        queue: Handle, from: Handle, to: Handle, from_origin: Triple, to_origin: Triple, region: Triple,
        count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueCopyImage", queue, count, waits, done).reading(from).writing(to);
            run(call, forward, |recorder| {
                let pixels = Pixels { from: *from_origin, to: *to_origin, region: *region, ..Pixels::default() };
                let from = Some(Origin::Device(recorder.place(from)?));
                Ok(Some(Command::Pixels { transfer: ImageTransfer::Copy, from, to: recorder.place(to)?, pixels }))
            })
        }
    }
    fn clEnqueueCopyImageToBuffer(
        queue: Handle, from: Handle, to: Handle, origin: Triple, region: Triple, start: usize,
        count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueCopyImageToBuffer", queue, count, waits, done).reading(from).writing(to);
            run(call, forward, |recorder| {
                let pixels = Pixels { from: *origin, region: *region, ..Pixels::default() };
                let to = recorder.place(to)?.part(start, host::packed_bytes(from, *region)?);
                let from = Some(Origin::Device(recorder.place(from)?));
                Ok(Some(Command::Pixels { transfer: ImageTransfer::ToBuffer, from, to, pixels }))
            })
        }
    }
    fn clEnqueueCopyBufferToImage(
        queue: Handle, from: Handle, to: Handle, start: usize, origin: Triple, region: Triple,
        count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| {
            let call = Call::new("clEnqueueCopyBufferToImage", queue, count, waits, done).reading(from).writing(to);
            run(call, forward, |recorder| {
                let from = Origin::Device(recorder.place(from)?.part(start, host::packed_bytes(to, *region)?));
                Ok(Some(Command::to_image(from, recorder.place(to)?, *origin, *region)))
            })
        }
    }
    fn clEnqueueWriteImage(
        queue: Handle, to: Handle, blocks: u32, origin: Triple, region: Triple, row_pitch: usize, slice_pitch: usize,
        data: Any, count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |_, forward_with| write(
            Call::new("clEnqueueWriteImage", queue, count, waits, done).blocking(blocks),
            (to, None),
            (count, waits),
            |count, waits| forward_with(
                queue, to, blocks, origin, region, row_pitch, slice_pitch, data, count, waits, done,
            ),
            || HostData::pixels(to, *region.as_ref().filter(|_| !data.is_null())?, [row_pitch, slice_pitch], data).ok(),
            |recorder, from| Ok(Command::to_image(from, recorder.place(to)?, *origin, *region)),
        )
    }

    fn clEnqueueMarkerWithWaitList(queue: Handle, count: u32, waits: Waits, done: Done) -> Status [count, waits] {
        |forward| order(Call::new("clEnqueueMarkerWithWaitList", queue, count, waits, done), Some(CL_COMMAND_MARKER), forward)
    }
    fn clEnqueueBarrierWithWaitList(queue: Handle, count: u32, waits: Waits, done: Done) -> Status [count, waits] {
        |forward| order(Call::new("clEnqueueBarrierWithWaitList", queue, count, waits, done), Some(CL_COMMAND_BARRIER), forward)
    }
    fn clEnqueueMarker(queue: Handle, done: Done) -> Status {
        |forward| {
            let command_type = (!done.is_null()).then_some(CL_COMMAND_MARKER);
            order(Call::new("clEnqueueMarker", queue, 0, null(), done), command_type, forward)
        }
    }
    fn clEnqueueBarrier(queue: Handle) -> Status {
        |forward| order(Call::new("clEnqueueBarrier", queue, 0, null(), null_mut()), Some(CL_COMMAND_BARRIER), forward)
    }
    fn clEnqueueWaitForEvents(queue: Handle, count: u32, waits: Waits) -> Status [count, waits] {
        |forward| {
            let command_type = (count > 0).then_some(CL_COMMAND_BARRIER);
            order(Call::new("clEnqueueWaitForEvents", queue, count, waits, null_mut()), command_type, forward)
        }
    }
    fn clEnqueueMigrateMemObjects(
        queue: Handle, moved: u32, objects: Any, flags: u64, count: u32, waits: Waits, done: Done
    ) -> Status [count, waits] {
        |forward| order(Call::new("clEnqueueMigrateMemObjects", queue, count, waits, done), None, forward)
    }
}
