//! The watched functions whose commands can be replayed, and the waits between them.

use std::ffi::c_void;
use std::ptr::null_mut;

use uberkernel::foreign::{ImageTransfer, Pixels};
use uberkernel::ocl::ffi::CL_SUCCESS;

use crate::recording::{self, Call, Command, Range, Rect, host};
use crate::{Handle, Status, list};

type Any = *const c_void;
type Sizes = *const usize;
type Triple = *const [usize; 3];
type Waits = *const Handle;
type Done = *mut Handle;

watch! {
    fn clEnqueueNDRangeKernel(
        queue: Handle, kernel: Handle, dimensions: u32, offset: Sizes, global: Sizes, local: Sizes,
        count: u32, waits: Waits, done: Done
    ) -> Status {
        |forward| Call::new("clEnqueueNDRangeKernel", queue, count, waits, done).of_kernel(kernel).run(forward, |seen| {
            let [global, local, offset] = [global, local, offset].map(|sides| list(sides, dimensions));
            seen.launch(kernel, Range::new(global, local, offset))
        })
    }
    fn clEnqueueTask(queue: Handle, kernel: Handle, count: u32, waits: Waits, done: Done) -> Status {
        |forward| Call::new("clEnqueueTask", queue, count, waits, done).of_kernel(kernel).run(forward, |seen| {
            seen.launch(kernel, Range::new(&[1], &[1], &[]))
        })
    }

    fn clEnqueueFillBuffer(
        queue: Handle, to: Handle, pattern: Any, width: usize, start: usize, bytes: usize,
        count: u32, waits: Waits, done: Done
    ) -> Status {
        |forward| Call::new("clEnqueueFillBuffer", queue, count, waits, done).on(&[to]).run(forward, |seen| {
            Ok(Command::Fill { to: seen.place(to)?.part(start, bytes), pattern: host::bytes(pattern, width) })
        })
    }
    fn clEnqueueCopyBuffer(
        queue: Handle, from: Handle, to: Handle, from_start: usize, to_start: usize, bytes: usize,
        count: u32, waits: Waits, done: Done
    ) -> Status {
        |forward| Call::new("clEnqueueCopyBuffer", queue, count, waits, done).on(&[from, to]).run(forward, |seen| {
            let from = seen.place(from)?.part(from_start, bytes).into();
            Ok(Command::Copy { from, to: seen.place(to)?.part(to_start, bytes) })
        })
    }
    fn clEnqueueWriteBuffer(
        queue: Handle, to: Handle, blocks: u32, start: usize, bytes: usize, data: Any,
        count: u32, waits: Waits, done: Done
    ) -> Status {
        |forward| Call::new("clEnqueueWriteBuffer", queue, count, waits, done).on(&[to]).blocking(blocks).run(forward, |seen| {
            Ok(Command::Copy { from: host::bytes(data, bytes).into(), to: seen.place(to)?.part(start, bytes) })
        })
    }
    fn clEnqueueCopyBufferRect(
        queue: Handle, from: Handle, to: Handle, from_origin: Triple, to_origin: Triple, region: Triple,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize, count: u32, waits: Waits, done: Done
    ) -> Status {
        |forward| Call::new("clEnqueueCopyBufferRect", queue, count, waits, done).on(&[from, to]).run(forward, |seen| {
            let (from_rect, to_rect) = (Rect::new(*region, [from_row, from_slice]), Rect::new(*region, [to_row, to_slice]));
            let from = seen.place(from)?.part(from_rect.start(*from_origin), from_rect.bytes()).into();
            let to = seen.place(to)?.part(to_rect.start(*to_origin), to_rect.bytes());
            Ok(Command::CopyRect { from, from_rect, to, to_rect })
        })
    }
    fn clEnqueueWriteBufferRect(
        queue: Handle, to: Handle, blocks: u32, to_origin: Triple, from_origin: Triple, region: Triple,
        to_row: usize, to_slice: usize, from_row: usize, from_slice: usize, data: Any,
        count: u32, waits: Waits, done: Done
    ) -> Status {
        |forward| Call::new("clEnqueueWriteBufferRect", queue, count, waits, done).on(&[to]).blocking(blocks).run(forward, |seen| {
            let (on_host, to_rect) = (Rect::new(*region, [from_row, from_slice]), Rect::new(*region, [to_row, to_slice]));
            let from = host::rows(data.byte_add(on_host.start(*from_origin)), on_host).into();
            let to = seen.place(to)?.part(to_rect.start(*to_origin), to_rect.bytes());
            Ok(Command::CopyRect { from, from_rect: Rect::new(*region, [0, 0]), to, to_rect })
        })
    }

    fn clEnqueueFillImage(
        queue: Handle, to: Handle, colour: Any, origin: Triple, region: Triple, count: u32, waits: Waits, done: Done
    ) -> Status {
        |forward| Call::new("clEnqueueFillImage", queue, count, waits, done).on(&[to]).run(forward, |seen| {
            let pixels = Pixels { to: *origin, region: *region, colour: host::colour(to, colour)?, ..Pixels::default() };
            Ok(Command::Pixels { transfer: ImageTransfer::Fill, from: None, to: seen.place(to)?, pixels })
        })
    }
    fn clEnqueueCopyImage(
        queue: Handle, from: Handle, to: Handle, from_origin: Triple, to_origin: Triple, region: Triple,
        count: u32, waits: Waits, done: Done
    ) -> Status {
        |forward| Call::new("clEnqueueCopyImage", queue, count, waits, done).on(&[from, to]).run(forward, |seen| {
            let pixels = Pixels { from: *from_origin, to: *to_origin, region: *region, ..Pixels::default() };
            let from = Some(seen.place(from)?.into());
            Ok(Command::Pixels { transfer: ImageTransfer::Copy, from, to: seen.place(to)?, pixels })
        })
    }
    fn clEnqueueCopyImageToBuffer(
        queue: Handle, from: Handle, to: Handle, origin: Triple, region: Triple, start: usize,
        count: u32, waits: Waits, done: Done
    ) -> Status {
        |forward| Call::new("clEnqueueCopyImageToBuffer", queue, count, waits, done).on(&[from, to]).run(forward, |seen| {
            let pixels = Pixels { from: *origin, region: *region, ..Pixels::default() };
            let to = seen.place(to)?.part(start, host::packed_bytes(from, *region)?);
            Ok(Command::Pixels { transfer: ImageTransfer::ToBuffer, from: Some(seen.place(from)?.into()), to, pixels })
        })
    }
    fn clEnqueueCopyBufferToImage(
        queue: Handle, from: Handle, to: Handle, start: usize, origin: Triple, region: Triple,
        count: u32, waits: Waits, done: Done
    ) -> Status {
        |forward| Call::new("clEnqueueCopyBufferToImage", queue, count, waits, done).on(&[from, to]).run(forward, |seen| {
            let from = seen.place(from)?.part(start, host::packed_bytes(to, *region)?);
            Ok(Command::to_image(from.into(), seen.place(to)?, *origin, *region))
        })
    }
    fn clEnqueueWriteImage(
        queue: Handle, to: Handle, blocks: u32, origin: Triple, region: Triple, row_pitch: usize, slice_pitch: usize,
        data: Any, count: u32, waits: Waits, done: Done
    ) -> Status {
        |forward| Call::new("clEnqueueWriteImage", queue, count, waits, done).on(&[to]).blocking(blocks).run(forward, |seen| {
            let from = host::pixels(to, *region, [row_pitch, slice_pitch], data)?;
            Ok(Command::to_image(from.into(), seen.place(to)?, *origin, *region))
        })
    }

    fn clEnqueueMarkerWithWaitList(queue: Handle, count: u32, waits: Waits, done: Done) -> Status {
        |forward| Call::new("clEnqueueMarkerWithWaitList", queue, count, waits, done).run(forward, |_| Ok(Command::Order))
    }
    fn clEnqueueBarrierWithWaitList(queue: Handle, count: u32, waits: Waits, done: Done) -> Status {
        |forward| Call::new("clEnqueueBarrierWithWaitList", queue, count, waits, done).run(forward, |_| Ok(Command::Order))
    }
    fn clEnqueueMarker(queue: Handle, done: Done) -> Status {
        |forward| Call::new("clEnqueueMarker", queue, 0, null_mut(), done).run(forward, |_| Ok(Command::Order))
    }
    fn clEnqueueWaitForEvents(queue: Handle, count: u32, waits: Waits) -> Status {
        |forward| Call::new("clEnqueueWaitForEvents", queue, count, waits, null_mut()).run(forward, |_| Ok(Command::Order))
    }
    fn clEnqueueMigrateMemObjects(
        queue: Handle, moved: u32, objects: Any, flags: u64, count: u32, waits: Waits, done: Done
    ) -> Status {
        |forward| Call::new("clEnqueueMigrateMemObjects", queue, count, waits, done).run(forward, |_| Ok(Command::Order))
    }

    fn clFinish(queue: Handle) -> Status {
        |forward| {
            let status = forward();
            if status == CL_SUCCESS {
                recording::after_finish_of(queue);
            }
            status
        }
    }
    fn clWaitForEvents(count: u32, events: Waits) -> Status {
        |forward| {
            let status = forward();
            if status == CL_SUCCESS {
                recording::after_wait_for(list(events, count));
            }
            status
        }
    }
}
