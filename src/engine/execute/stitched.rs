//! Launches of uber-kernels.

use std::sync::Arc;

use super::constants::ConstantArena;
use crate::device::{Geometry, Mem, Queue, Setter};
use crate::engine::compile::Uber;
use crate::engine::record::Recording;
use crate::error::{Error, Invariant, Result};
use crate::schedule::Stitched;
use crate::source::ImageType;
use crate::stitch::{Origin, Parameter};
use crate::work::Id;

pub(crate) struct StitchedLaunch {
    pub command: Arc<Stitched>,
    pub uber: Arc<Uber>,
    pub origin: Origin,
    pub constant_arena: Option<Id<ConstantArena>>,
}

#[derive(Clone, Copy)]
pub(crate) enum TableArgument<'a> {
    Inline(&'a [u32]),
    Buffer { table: &'a Mem, counters: Option<&'a Mem> },
}

impl StitchedLaunch {
    /// # Safety
    /// Every task stays within its arguments, and the table is the one that this launch was written into.
    pub unsafe fn enqueue(
        &self,
        queue: &mut Queue,
        recording: &Recording,
        table: TableArgument<'_>,
        constants: Option<&Mem>,
        wants_event: bool,
    ) -> Result<()> {
        let command = &*self.command;
        if let (TableArgument::Buffer { counters: Some(counters), .. }, (start, bytes @ 1..)) =
            (table, self.origin.bytes_to_zero())
        {
            queue.zero(counters, start, bytes)?;
        }
        let mut object = self.uber.object();
        let mut set = object.arguments();
        for &parameter in self.uber.signature().parameters() {
            match (parameter, table) {
                (Parameter::InlineTable, TableArgument::Inline(words)) => set.value(bytemuck::cast_slice(words))?,
                (Parameter::Table, TableArgument::Buffer { table, .. }) => set.memory(Some(table))?,
                (Parameter::Counters, TableArgument::Buffer { counters: Some(counters), .. }) => {
                    set.memory(Some(counters))?;
                    set.value(&self.origin.tickets.to_ne_bytes())?;
                }
                (Parameter::InlineTable | Parameter::Table | Parameter::Counters, _) => {
                    return Err(Error::Internal("an uber-kernel takes its table in another variant".into()));
                }
                (Parameter::Map, _) => set.value(&self.origin.map.to_ne_bytes())?,
                (Parameter::Pool, _) => set.local(command.pool_bytes.max(1))?,
                (Parameter::Constants, _) => set.memory(constants)?,
                (Parameter::Samplers(_), _) => {
                    self.uber.samplers().iter().try_for_each(|sampler| set.sampler(sampler))?
                }
                (Parameter::Buffers(slots), _) => {
                    for slot in 0..slots {
                        set.memory(command.bindings.roots.get(slot).map(|&root| &**recording.root(root)))?;
                    }
                }
                (Parameter::Images(ty, slots), _) => self.set_images(&mut set, recording, ty, slots)?,
            }
        }
        if wants_event {
            queue.want_event();
        }
        // SAFETY: the table gives each task its own arguments and range; the rest is the caller's promise.
        unsafe { queue.launch(&object, &Geometry::line(command.work_items as usize, command.group as usize)) }
    }

    fn set_images(&self, set: &mut Setter<'_>, recording: &Recording, ty: ImageType, slots: usize) -> Result<()> {
        let dummy = self.uber.dummy(ty).or_internal("an image slot has no dummy")?;
        let used = self.command.bindings.images_of(ty).map(|image| &recording.images()[image]);
        used.chain(std::iter::repeat(dummy)).take(slots).try_for_each(|image| set.memory(Some(image.mem())))
    }
}
