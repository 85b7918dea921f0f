//! Records the commands of a program that are no launches: copies, writes, reads and the commands on images.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::kernels::Takes;
use super::memory::Memory;
use crate::device::Pixels;
use crate::engine::driver_command;
use crate::error::Invariant;
use crate::source::{ParamKind, ValueType};
use crate::work::{ImageTransfer, Operation};
use crate::{Arg, Batch, Engine, Kernel, Result, TaskId};

/// The host's data is packed into buffers of about this size, since an uber-kernel can take only so many.
const PACK_BYTES: usize = 1 << 20;
/// Enough for the widest copy and the largest pixel.
const ALIGNMENT: usize = 16;
const BYTES: ParamKind = ParamKind::Value(ValueType::Bytes(None));

/// Pushes such commands to batches.
pub struct Operations<'a> {
    engine: &'a Engine,
    /// A loop often writes the same bytes at each step.
    host_data: FxHashMap<Arc<[u8]>, Memory>,
    driver_commands: FxHashMap<(&'static str, Option<Takes>, Option<Takes>), Kernel>,
}

impl<'a> Operations<'a> {
    /// `host_data` is all that the commands will take from the host.
    pub fn new<'d>(engine: &'a Engine, host_data: impl Iterator<Item = &'d Arc<[u8]>>) -> Result<Self> {
        let mut seen = FxHashSet::default();
        let (mut pieces, mut uploaded) =
            (host_data.filter(|&bytes| seen.insert(bytes)).peekable(), FxHashMap::default());
        while pieces.peek().is_some() {
            let (mut pack, mut starts) = (Vec::new(), Vec::new());
            while let Some(bytes) = pieces.next_if(|bytes| pack.is_empty() || pack.len() + bytes.len() <= PACK_BYTES) {
                starts.push((bytes, pack.len()));
                pack.extend_from_slice(bytes);
                pack.resize(pack.len().max(1).next_multiple_of(ALIGNMENT), 0);
            }
            let buffer = Memory::holding(engine, &pack)?;
            for (bytes, start) in starts {
                uploaded.insert(bytes.clone(), buffer.part(start, bytes.len())?);
            }
        }
        Ok(Self { engine, host_data: uploaded, driver_commands: FxHashMap::default() })
    }

    /// Where the device has some of the host's data.
    pub fn host_data(&self, bytes: &[u8]) -> Result<Memory> {
        self.host_data.get(bytes).cloned().or_internal("a command's data was not uploaded")
    }

    /// Between buffers of one size that do not overlap, in the widest steps that they allow.
    pub fn copy(&self, batch: &mut Batch, from: &Memory, to: &Memory) -> Result<TaskId> {
        batch.push(self.engine.widest_copy(Operation::Copy, from.view.clone(), to.view.clone()))
    }

    /// Of some of the host's data, to a buffer of its size.
    pub fn write(&self, batch: &mut Batch, bytes: &[u8], to: &Memory) -> Result<TaskId> {
        batch.push(self.engine.widest_copy(Operation::Write, self.host_data(bytes)?.view, to.view.clone()))
    }

    /// Of a buffer, to the host's memory at this address.
    ///
    /// # Safety
    /// During every run of the batch, there are as many bytes at `to` as `from` has, and nothing else uses them.
    pub unsafe fn read(&mut self, batch: &mut Batch, from: &Memory, to: *mut u8) -> Result<TaskId> {
        let kernel = self.driver_command("clEnqueueReadBuffer", [Some(from), None], "to")?;
        let address = Arg::bytes(&to.expose_provenance().to_ne_bytes());
        batch.push(kernel.task(1).arg(from.arg()).arg(address).doing(Operation::Read))
    }

    /// A fill has no source.
    pub fn transfer_pixels(
        &mut self,
        batch: &mut Batch,
        transfer: ImageTransfer,
        (from, to): (Option<&Memory>, &Memory),
        pixels: Pixels,
    ) -> Result<TaskId> {
        let kernel = self.driver_command(transfer.call(), [from, Some(to)], "pixels")?;
        let task = from.into_iter().chain([to]).fold(kernel.task(1), |task, memory| task.arg(memory.arg()));
        batch.push(task.arg(Arg::bytes(&pixels.to_bytes())).doing(Operation::Image(transfer)))
    }

    /// Its parameters are those of a source and a target that it has, and then some bytes that are called `last`.
    fn driver_command(&mut self, call: &'static str, sides: [Option<&Memory>; 2], last: &str) -> Result<&Kernel> {
        let [from, to] = sides.map(|side| side.map(|memory| memory.image_kind().map_or(Takes::Buffer, Takes::Image)));
        Ok(match self.driver_commands.entry((call, from, to)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let parameters =
                    [from.map(|it| ("from", it.kind(false))), to.map(|it| ("to", it.kind(true))), Some((last, BYTES))];
                new.insert(driver_command(self.engine.heap(), call, &Vec::from_iter(parameters.into_iter().flatten()))?)
            }
        })
    }
}
