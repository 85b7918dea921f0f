//! Copies between the host and the device, packed into few commands.
//!
//! Pieces that are neighbours on the device form a *run*, which is one copy to or from pinned memory.
//! Many short runs travel as one copy through a scratch buffer, and a stitched launch spreads or gathers them.

use std::fmt;
use std::ops::Range;

use super::staging::Lease;
use super::{Batch, Element, Engine, Memory, Region, Session, View};
use crate::device::{Event, HostBlock, Queue};
use crate::{Error, Result, ScalarType, Strategy};

/// From this size on, a copy of its own costs little beside its bytes.
const LONG_RUN: u64 = 128 << 10;
/// This many short copies cost less than one more launch.
const FEW_RUNS: usize = 6;
/// Reading this many bytes that nobody wants costs less than gathering.
const MAX_READ_GAP: u64 = 4608;

impl Session {
    /// Waits for the copy, so `bytes` is never used after the call.
    fn copy_now(&self, command: impl FnOnce(&mut Queue) -> Result<()>) -> Result<()> {
        let mut queue = self.queue();
        command(&mut queue)?;
        let wait = queue.completion();
        drop(queue);
        wait()
    }

    pub(crate) fn read(&self, view: &View, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: `copy_now` waits, and an image's view has the image's size.
        self.copy_now(|queue| unsafe {
            match &view.memory {
                _ if bytes.is_empty() => Ok(()),
                Memory::Image(image) => queue.read_image(&image.mem, &image.shape, bytes),
                memory => queue.read(memory.root(), view.address(), bytes),
            }
        })
    }

    pub(crate) fn write(&self, view: &View, bytes: &[u8]) -> Result<()> {
        // SAFETY: as in `read`.
        self.copy_now(|queue| unsafe {
            view.memory.note_write();
            match &view.memory {
                _ if bytes.is_empty() => Ok(()),
                Memory::Image(image) => queue.write_image(&image.mem, &image.shape, bytes),
                memory => queue.write(memory.root(), view.address(), bytes),
            }
        })
    }
}

struct Run {
    /// Its bytes in the root, as a part of its first piece that may reach past that piece.
    view: View,
    pieces: Range<usize>,
    /// Its start in the host block.
    at: usize,
}

/// Where each piece of a transfer lies in the host block.
struct Layout {
    /// Those that go through the scratch buffer come first, and end at `packed_bytes`.
    runs: Vec<Run>,
    packed_runs: usize,
    packed_bytes: usize,
    bytes: usize,
    /// The pieces by address, and by piece its start in the block.
    order: Vec<usize>,
    starts: Vec<usize>,
}

impl Layout {
    fn new(views: &[View], is_write: bool) -> Self {
        let place = |piece: &usize| (views[*piece].memory.root().key(), views[*piece].address());
        let mut order: Vec<usize> = (0..views.len()).filter(|&piece| views[piece].bytes > 0).collect();
        order.sort_by_key(place);
        // Of writes that overlap the last one wins, so those keep their order and are not merged.
        let overlaps = is_write && order.windows(2).any(|pair| views[pair[0]].overlaps(&views[pair[1]]));
        if overlaps {
            order.sort_unstable();
        }
        let mut runs: Vec<Run> = Vec::new();
        for (position, piece) in order.iter().enumerate() {
            let view = &views[*piece];
            let extends = |run: &&mut Run| {
                let (end, previous) = (run.view.address() + run.view.bytes, &views[order[position - 1]]);
                // A write may cross a buffer's padding, which is that buffer's own.
                let gap = match &previous.memory {
                    _ if !is_write => MAX_READ_GAP,
                    Memory::Own(own) if previous.start + previous.bytes == own.bytes => own.reserved - own.bytes,
                    _ => 0,
                };
                !overlaps && run.view.memory.root().key() == place(piece).0 && view.address() <= end + gap
            };
            match runs.last_mut().filter(extends) {
                Some(run) => {
                    (run.pieces.end, run.view.bytes) =
                        (position + 1, run.view.bytes.max(view.address() + view.bytes - run.view.address()))
                }
                None => runs.push(Run { view: view.clone(), pieces: position..position + 1, at: 0 }),
            }
        }
        let is_short = |run: &Run| {
            run.view.bytes < LONG_RUN && !matches!(&run.view.memory, Memory::Caller(caller) if caller.is_one_way)
        };
        let packed_runs = Some(runs.iter().filter(|run| is_short(run)).count())
            .filter(|&short| short > FEW_RUNS && !overlaps)
            .unwrap_or(0);
        if packed_runs > 0 {
            runs.sort_by_key(|run| !is_short(run));
        }
        let (mut end, mut starts) = (0usize, vec![0; views.len()]);
        for run in &mut runs {
            // Aligned as on the device, so that elements and wide copies are.
            run.at = end.next_multiple_of(16) + run.view.address() as usize % 16;
            end = run.at + run.view.bytes as usize;
            order[run.pieces.clone()]
                .iter()
                .for_each(|&piece| starts[piece] = run.at + (views[piece].address() - run.view.address()) as usize);
        }
        let packed_bytes = runs[..packed_runs].last().map_or(0, |last| last.at + last.view.bytes as usize);
        Self { runs, packed_runs, packed_bytes, bytes: end, order, starts }
    }

    /// The copies to make, as bytes on the device and their start in the block.
    fn copies<'a>(&'a self, scratch: &'a Option<View>) -> impl Iterator<Item = (&'a View, usize)> {
        scratch
            .iter()
            .map(|scratch| (scratch, 0))
            .chain(self.runs[self.packed_runs..].iter().map(|run| (&run.view, run.at)))
    }
}

/// The values that [`Engine::read_many`] read, still in the memory that they arrived in.
pub struct Packed {
    lease: Lease,
    pieces: Vec<(Range<usize>, Option<ScalarType>)>,
}

impl Packed {
    /// The bytes of the buffer at this place in the list that was read.
    pub fn bytes(&self, index: usize) -> Option<&[u8]> {
        self.pieces.get(index).map(|(range, _)| &self.lease.bytes()[range.clone()])
    }

    /// The values of the buffer at this place in the list that was read.
    pub fn get<T: Element>(&self, index: usize) -> Result<&[T]> {
        let bytes = self.bytes(index).ok_or_else(|| {
            Error::Input(format!("there is no buffer {index} among the {} that were read", self.pieces.len()))
        })?;
        let is_its_type = self.pieces[index]
            .1
            .is_none_or(|own| own == T::TYPE || own == ScalarType::UChar || T::TYPE == ScalarType::UChar);
        let values = bytemuck::try_cast_slice(bytes).ok().filter(|_| is_its_type);
        values.ok_or_else(|| {
            Error::Input(format!("buffer {index} of those that were read does not hold {} values", T::TYPE))
        })
    }
}

impl fmt::Debug for Packed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Packed").field("buffers", &self.pieces.len()).finish_non_exhaustive()
    }
}

/// A read that [`Engine::enqueue_read_many`] has started.
#[derive(Debug)]
pub struct PendingRead {
    packed: Packed,
    done: Event,
}

impl PendingRead {
    /// Completes when the values have arrived.
    pub fn event(&self) -> ocl::Event {
        self.done.clone().into_ocl()
    }

    /// Waits for the values.
    pub fn wait(self) -> Result<Packed> {
        self.done.wait()?;
        Ok(self.packed)
    }
}

impl Engine {
    /// Writes many buffers or slices, the caller's own too, in one packed copy, and waits for it.
    ///
    /// Each takes as many values as it holds, or as many bytes. If any is wrong, none is written.
    ///
    /// ```
    /// let engine = uberkernel::Engine::new()?;
    /// let (a, b) = (engine.buffer::<f32>(2)?, engine.buffer::<f32>(1)?);
    /// engine.write_many([(&a, &[1f32, 2.0][..]), (&b, &[3.0][..])])?;
    /// let values = engine.read_many([&b, &a])?;
    /// assert_eq!(values.get::<f32>(1)?, [1.0, 2.0]);
    /// # Ok::<(), uberkernel::Error>(())
    /// ```
    pub fn write_many<'a, T: Element>(
        &self,
        writes: impl IntoIterator<Item = (impl Into<Region>, &'a [T])>,
    ) -> Result<()> {
        self.start_write(writes, &[])?;
        self.finish()
    }

    /// Like [`Self::write_many`], but starts after `wait` and returns at once. The values are copied first.
    pub fn enqueue_write_many<'a, T: Element>(
        &self,
        writes: impl IntoIterator<Item = (impl Into<Region>, &'a [T])>,
        wait: &[ocl::Event],
    ) -> Result<ocl::Event> {
        self.start_write(writes, wait).map(Event::into_ocl)
    }

    /// Reads many buffers or slices, the caller's own too, in one packed copy.
    pub fn read_many(&self, buffers: impl IntoIterator<Item = impl Into<Region>>) -> Result<Packed> {
        self.enqueue_read_many(buffers, &[])?.wait()
    }

    /// Like [`Self::read_many`], but starts after `wait` and returns at once.
    pub fn enqueue_read_many(
        &self,
        buffers: impl IntoIterator<Item = impl Into<Region>>,
        wait: &[ocl::Event],
    ) -> Result<PendingRead> {
        let adopt = |(index, buffer): (usize, _)| {
            self.session
                .adopt(Into::<Region>::into(buffer))
                .map_err(|cause| Error::Input(format!("read {index}: {cause}")))
        };
        let views = buffers.into_iter().enumerate().map(adopt).collect::<Result<Vec<_>>>()?;
        let layout = Layout::new(&views, false);
        let mut lease = self.session.lease(layout.bytes)?;
        let scratch = self.scratch(&layout)?;
        self.session.queue().wait_for(wait);
        if let Some(scratch) = &scratch {
            self.move_pieces(&layout, &views, scratch, false)?;
        }
        let done = self.copy_runs(&mut lease, layout.copies(&scratch), |queue, view, block| {
            // SAFETY: the lease keeps the block until the copy has ended, and it is only read after that.
            unsafe { queue.read(view.memory.root(), view.address(), block) }
        })?;
        let pieces = views
            .iter()
            .zip(layout.starts)
            .map(|(view, start)| (start..start + view.bytes as usize, view.scalar))
            .collect();
        Ok(PendingRead { packed: Packed { lease, pieces }, done })
    }

    fn start_write<'a, T: Element>(
        &self,
        writes: impl IntoIterator<Item = (impl Into<Region>, &'a [T])>,
        wait: &[ocl::Event],
    ) -> Result<Event> {
        let check = |region: Region, values: &'a [T]| {
            let view = self.session.adopt(region)?;
            view.check_type(T::TYPE)?;
            if view.bytes != size_of_val(values) as u64 {
                return Err(format!(
                    "{} values were given for a buffer of {}",
                    values.len(),
                    view.bytes as usize / size_of::<T>()
                ));
            }
            Ok((view, bytemuck::cast_slice::<T, u8>(values)))
        };
        let checked = writes.into_iter().enumerate().map(|(index, (region, values))| {
            check(region.into(), values).map_err(|cause| Error::Input(format!("write {index}: {cause}")))
        });
        let (views, data): (Vec<_>, Vec<_>) = checked.collect::<Result<_>>()?;
        let layout = Layout::new(&views, true);
        let mut lease = self.session.lease(layout.bytes)?;
        data.iter()
            .zip(&layout.starts)
            .for_each(|(bytes, &start)| lease.bytes_mut()[start..][..bytes.len()].copy_from_slice(bytes));
        let scratch = self.scratch(&layout)?;
        self.session.queue().wait_for(wait);
        let copied = self.copy_runs(&mut lease, layout.copies(&scratch), |queue, view, block| {
            // SAFETY: the lease keeps the block unchanged until the copy has ended.
            unsafe { queue.write(view.memory.root(), view.address(), block) }
        });
        views.iter().for_each(|view| view.memory.note_write());
        match (&scratch, copied?) {
            (Some(scratch), _) => self.move_pieces(&layout, &views, scratch, true),
            (None, done) => Ok(done),
        }
    }

    fn scratch(&self, layout: &Layout) -> Result<Option<View>> {
        let allocate = || {
            self.session
                .allocate(ScalarType::UChar, layout.packed_bytes, false)
                .map(|allocation| View::whole(Memory::Own(allocation), None))
        };
        (layout.packed_runs > 0).then(allocate).transpose()
    }

    fn copy_runs<'a>(
        &self,
        lease: &mut Lease,
        copies: impl Iterator<Item = (&'a View, usize)>,
        copy: impl Fn(&mut Queue, &View, *mut [u8]) -> Result<()>,
    ) -> Result<Event> {
        let mut copies = copies.peekable();
        let mut queue = self.session.queue();
        let done = lease.transfer(&mut queue, |queue, block: &HostBlock| {
            while let Some((view, at)) = copies.next() {
                if copies.peek().is_none() {
                    queue.want_event();
                }
                copy(queue, view, block.part(at, view.bytes as usize))?;
            }
            Ok(())
        })?;
        queue.flush()?;
        Ok(done)
    }

    /// Spreads the scratch buffer to the pieces of the short runs, or gathers them into it.
    fn move_pieces(&self, layout: &Layout, views: &[View], scratch: &View, spreads: bool) -> Result<Event> {
        let mut batch = Batch::new();
        for &piece in layout.runs[..layout.packed_runs].iter().flat_map(|run| &layout.order[run.pieces.clone()]) {
            let (view, packed) = (views[piece].clone(), scratch.part(layout.starts[piece] as u64, views[piece].bytes));
            batch.push(if spreads { self.widest_copy(packed, view)? } else { self.widest_copy(view, packed)? })?;
        }
        // SAFETY: each copy has one item for each element of its two views.
        unsafe { self.plan_with(&batch, Strategy::Stitched)?.submit_with_event(&[]) }
    }
}
