//! Many buffers written or read in one packed copy.

use std::fmt;
use std::ops::Range;

use super::packing::Layout;
use super::staging::Lease;
use super::{Batch, Element, Engine, Memory, Plan, Region, View};
use crate::device::{Event, Queue};
use crate::{Error, Result, ScalarType, Strategy};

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
        let is_its_type = self.pieces[index].1.is_none_or(|own| own.transfers_as(T::TYPE));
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
        let mut detour = self.detour(&layout, &views, false)?;
        let done = self.session.queue().after(wait, |queue| {
            // SAFETY: each of its copies has one item for each element of its two views.
            detour.as_mut().map_or(Ok(()), |(_, gather)| unsafe { gather.enqueue_on(queue, false) })?;
            // SAFETY: the lease keeps the block until the copy has ended, and it is only read after that.
            let read = |queue: &mut Queue, view: &View, block| unsafe {
                queue.read(view.memory.root(), view.address(), block)
            };
            let done = copy_runs(queue, &mut lease, layout.copies(detour.as_ref().map(|(scratch, _)| scratch)), read)?;
            queue.flush().map(|()| done)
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
        let mut detour = self.detour(&layout, &views, true)?;
        self.session.queue().after(wait, |queue| {
            views.iter().for_each(|view| view.memory.note_write());
            // SAFETY: the lease keeps the block unchanged until the copy has ended.
            let write = |queue: &mut Queue, view: &View, block: *mut [u8]| unsafe {
                queue.write(view.memory.root(), view.address(), block)
            };
            let mut done =
                copy_runs(queue, &mut lease, layout.copies(detour.as_ref().map(|(scratch, _)| scratch)), write)?;
            if let Some((_, spread)) = &mut detour {
                // SAFETY: each of its copies has one item for each element of its two views.
                unsafe { spread.enqueue_on(queue, true)? };
                done = queue.event()?;
            }
            queue.flush().map(|()| done)
        })
    }

    /// If there are many short runs: a scratch buffer, and a plan that spreads it to their pieces or gathers them into it.
    fn detour(&self, layout: &Layout, views: &[View], spreads: bool) -> Result<Option<(View, Plan)>> {
        if layout.packed_bytes == 0 {
            return Ok(None);
        }
        let scratch =
            View::whole(Memory::Own(self.session.allocate(ScalarType::UChar, layout.packed_bytes, false)?), None);
        let mut batch = Batch::new();
        for piece in layout.packed_pieces() {
            let (view, packed) = (views[piece].clone(), scratch.part(layout.starts[piece] as u64, views[piece].bytes));
            batch.push(if spreads { self.widest_copy(packed, view)? } else { self.widest_copy(view, packed)? })?;
        }
        Ok(Some((scratch, self.plan_with(&batch, Strategy::Stitched)?)))
    }
}

fn copy_runs<'a>(
    queue: &mut Queue,
    lease: &mut Lease,
    copies: impl Iterator<Item = (&'a View, usize)>,
    copy: impl Fn(&mut Queue, &View, *mut [u8]) -> Result<()>,
) -> Result<Event> {
    let mut copies = copies.peekable();
    lease.transfer(queue, |queue, block| {
        while let Some((view, at)) = copies.next() {
            if copies.peek().is_none() {
                queue.want_event();
            }
            copy(queue, view, block.part(at, view.bytes as usize))?;
        }
        Ok(())
    })
}
