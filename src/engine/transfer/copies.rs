//! Enqueues the copies of a packed transfer.

use std::sync::Arc;

use super::packed::{Packed, PendingRead};
use super::packing::{Direction, Layout, Piece, Run};
use crate::device::{Event, Mem, Queue};
use crate::engine::memory::{Contents, Element, Heap, Memory, Region, View};
use crate::engine::plan::{Builds, Plan, Planner};
use crate::engine::record::{Batch, Builtins};
use crate::error::{Mistake, Result, Subject};
use crate::schedule::Strategy;
use crate::source::ScalarType;
use crate::work::Forbidden;
use crate::work::Operation;

pub(crate) struct Transfers<'a> {
    pub planner: &'a Arc<Planner>,
    pub builtins: &'a Builtins,
}

/// A transfer that is ready to be enqueued.
pub(super) struct Transfer {
    views: Vec<View>,
    direction: Direction,
    layout: Layout,
    pub block: Packed,
    detour: Option<Detour>,
    /// For each direct run, a buffer to go through if the host may not touch its own.
    relays: Vec<Option<Mem>>,
}

/// For many short runs: a scratch buffer, and a plan that spreads it to their pieces or gathers them into it.
struct Detour {
    scratch: View,
    plan: Plan,
}

impl Transfers<'_> {
    fn heap(&self) -> &Arc<Heap> {
        self.planner.heap()
    }

    pub fn read(&self, regions: impl Iterator<Item = Region>, wait: &[ocl::Event]) -> Result<PendingRead> {
        let mut transfer = self.of_regions(regions, Direction::ToHost)?;
        let done = self.heap().session().queue().after(Event::from_ocl(wait), |queue| transfer.enqueue(queue))?;
        let ledger = self.heap().session().queue().ledger().clone();
        Ok(PendingRead { packed: transfer.block, done, ledger })
    }

    pub(super) fn of_regions(&self, regions: impl Iterator<Item = Region>, direction: Direction) -> Result<Transfer> {
        let subject = if direction == Direction::ToHost { Subject::Read } else { Subject::Write };
        let view = |(index, region): (usize, Region)| {
            region.view_in(self.heap()).and_then(View::kept).map_err(|mistake| mistake.about(subject(index)))
        };
        self.prepare(regions.enumerate().map(view).collect::<Result<_, _>>()?, direction)
    }

    pub fn write<'v, T: Element>(
        &self,
        writes: impl Iterator<Item = (Region, &'v [T])>,
        wait: &[ocl::Event],
    ) -> Result<Event> {
        let mut views = Vec::new();
        let mut data: Vec<&[u8]> = Vec::new();
        for (index, (region, values)) in writes.enumerate() {
            views.push(self.target(region, values).map_err(|mistake| mistake.about(Subject::Write(index)))?);
            data.push(bytemuck::cast_slice(values));
        }
        let mut transfer = self.prepare(views, Direction::ToDevice)?;
        for (bytes, &start) in data.iter().zip(&transfer.layout.starts) {
            transfer.block.lease.bytes_mut()[start..][..bytes.len()].copy_from_slice(bytes);
        }
        self.heap().session().queue().after(Event::from_ocl(wait), |queue| transfer.enqueue(queue))
    }

    fn target<T: Element>(&self, region: Region, values: &[T]) -> Result<View, Mistake> {
        let view = region.view_in(self.heap())?.kept()?;
        view.check_type(T::TYPE)?;
        if view.bytes != size_of_val(values) as u64 {
            return Err(Mistake::TransferLength { given: values.len(), len: view.bytes as usize / size_of::<T>() });
        }
        Ok(view)
    }

    fn prepare(&self, views: Vec<View>, direction: Direction) -> Result<Transfer> {
        let layout = Layout::new(&views.iter().map(|view| piece(view, direction)).collect::<Vec<_>>(), direction);
        let lease = self.heap().lease(layout.bytes)?;
        let detour = (layout.packed_bytes > 0).then(|| self.detour(&layout, &views, direction)).transpose()?;
        let needed = if direction == Direction::ToDevice { Forbidden::HOST_WRITES } else { Forbidden::HOST_READS };
        let relay = |run: &Run| {
            let is_closed = views[run.first].memory.forbidden().contains(needed);
            is_closed.then(|| self.heap().device().buffer(run.bytes)).transpose()
        };
        let relays = layout.direct_runs().iter().map(relay).collect::<Result<_>>()?;
        let places = views.iter().zip(&layout.starts);
        let pieces = places.map(|(view, &start)| (start..start + view.bytes as usize, view.scalar)).collect();
        Ok(Transfer { views, direction, layout, block: Packed { lease, pieces }, detour, relays })
    }

    fn detour(&self, layout: &Layout, views: &[View], direction: Direction) -> Result<Detour> {
        let scratch = self.heap().allocate(ScalarType::UChar, layout.packed_bytes, Contents::Undefined)?;
        let scratch = View::whole(Memory::Own(scratch));
        let mut batch = Batch::new();
        for piece in layout.packed_pieces() {
            let view = views[piece].clone();
            let packed = scratch.part(layout.starts[piece] as u64, view.bytes);
            batch.push(match direction {
                Direction::ToDevice => self.builtins.widest_copy(Operation::Copy, packed, view),
                Direction::ToHost => self.builtins.widest_copy(Operation::Copy, view, packed),
            })?;
        }
        Ok(Detour {
            scratch,
            plan: Plan::new(self.planner, batch.recording().clone(), Strategy::Stitched, Builds::Here)?,
        })
    }
}

fn piece(view: &View, direction: Direction) -> Piece {
    let needed = if direction == Direction::ToDevice { Forbidden::KERNEL_WRITES } else { Forbidden::KERNEL_READS };
    Piece {
        root: view.memory.root().key(),
        address: view.address(),
        bytes: view.bytes,
        padding: view.padding(),
        suits_kernels: !view.memory.forbidden().contains(needed),
    }
}

impl Transfer {
    /// Plans its detour anew, if the driver rejected a launch of that.
    pub fn update(&mut self) -> Result<()> {
        self.detour.iter_mut().try_for_each(|detour| detour.plan.update())
    }

    /// Gives the event of its end.
    pub fn enqueue(&mut self, queue: &mut Queue) -> Result<Event> {
        let is_write = self.direction == Direction::ToDevice;
        if is_write {
            self.views.iter().for_each(|view| view.memory.note_write());
        } else if let Some(gather) = &mut self.detour {
            // SAFETY: each of its copies has one item for each element of its two views.
            unsafe { gather.plan.enqueue_on(queue, false)? };
        }
        let mut done = self.enqueue_copies(queue)?;
        if let Some(spread) = self.detour.as_mut().filter(|_| is_write) {
            // SAFETY: as above.
            unsafe { spread.plan.enqueue_on(queue, true)? };
            done = queue.event()?;
        }
        queue.flush().map(|()| done)
    }

    fn enqueue_copies(&mut self, queue: &mut Queue) -> Result<Event> {
        let packed = self.detour.iter().map(|detour| (&detour.scratch, 0, detour.scratch.bytes, None));
        let runs = self.layout.direct_runs().iter().zip(&self.relays);
        let direct = runs.map(|(run, relay)| (&self.views[run.first], run.at, run.bytes, relay.as_ref()));
        let mut copies = packed.chain(direct).peekable();
        self.block.lease.transfer(queue, |queue, block| {
            while let Some((first, at, bytes, relay)) = copies.next() {
                if copies.peek().is_none() && relay.is_none() {
                    queue.want_event();
                }
                let (root, host) = (first.memory.root(), block.part(at, bytes as usize));
                // SAFETY: the lease keeps the block until the copy has ended, and nothing touches it before that.
                unsafe {
                    match (self.direction, relay) {
                        (Direction::ToDevice, None) => queue.write(root, first.address(), host)?,
                        (Direction::ToHost, None) => queue.read(root, first.address(), host)?,
                        (Direction::ToDevice, Some(relay)) => {
                            queue.write(relay, 0, host)?;
                            queue.copy((relay, 0), (root, first.address()), bytes)?;
                        }
                        (Direction::ToHost, Some(relay)) => {
                            queue.copy((root, first.address()), (relay, 0), bytes)?;
                            queue.read(relay, 0, host)?;
                        }
                    }
                }
            }
            Ok(())
        })
    }
}
