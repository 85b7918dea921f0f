//! Calls as commands, and the memory that their slots stood for.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use uberkernel::{Engine, foreign};

use super::host::HostData;
use super::staging::Staged;
use super::{Call, Refusal, refusals};
use crate::commands::{Argument, Bytes, Command, Launch, Origin, Place, Range, Slot};
use crate::driver;
use crate::objects::kernels::{Given, as_handle};
use crate::objects::memory::Storage;
use crate::objects::{self, Objects};
use crate::{Handle, Site};

/// Reads a call that the driver has accepted. It gives no command for one that only orders others, as a plan does anyway.
pub type Describe<'a> = &'a dyn Fn(&mut Recorder) -> Result<Option<Command>, Refusal>;

/// Commands in order. It keeps their programs alive but not their memory, so the program can release that as usual.
#[derive(Default)]
pub struct Recording {
    pub commands: Vec<Command>,
    /// By command.
    pub sites: Vec<Site>,
    /// By slot.
    storages: Vec<Arc<Storage>>,
    /// By the number of a storage.
    slots: FxHashMap<u64, Slot>,
    /// How many commands take data from the host, and how many bytes.
    pub host_data: (usize, usize),
}

impl Recording {
    /// By slot.
    pub fn storages(&self) -> &[Arc<Storage>] {
        &self.storages
    }

    pub fn slot_of(&self, storage: u64) -> Option<Slot> {
        self.slots.get(&storage).copied()
    }

    /// Later commands on this storage get a new slot.
    pub fn retire_slot_of(&mut self, storage: u64) {
        self.slots.remove(&storage);
    }

    /// All of a storage. It gets a slot if it has none, and so does what it lies over.
    pub fn whole(&mut self, storage: &Arc<Storage>) -> Place {
        if let Some(base) = &storage.over {
            self.whole(base);
        }
        let slot = *self.slots.entry(storage.number).or_insert_with(|| {
            self.storages.push(storage.clone());
            self.storages.len() - 1
        });
        Place { slot, start: 0, bytes: storage.bytes }
    }

    /// The command of a call, for [`Self::push`]. `engine` is one on the call's context. With none, the caller
    /// knows that no argument is a sampler or an unknown object.
    pub fn describe(
        &mut self,
        call: &Call,
        describe: Describe,
        staged: Option<&Staged>,
        engine: Option<&Engine>,
    ) -> Result<Option<Command>, Refusal> {
        describe(&mut Recorder { recording: self, queue: call.queue, staged, engine })
    }

    pub fn push(&mut self, command: Command, site: Site) {
        let host_bytes = command.origin().and_then(|origin| match origin {
            Origin::Host(bytes) => Some(bytes.len()),
            Origin::Device(place) => self.storages[place.slot].is_our_own().then_some(place.bytes),
        });
        if let Some(bytes) = host_bytes {
            self.host_data = (self.host_data.0 + 1, self.host_data.1 + bytes);
        }
        self.commands.push(command);
        self.sites.push(site);
    }
}

/// Turns the handles and the pointers of one call into the parts of a command.
pub struct Recorder<'a> {
    recording: &'a mut Recording,
    queue: Handle,
    staged: Option<&'a Staged>,
    engine: Option<&'a Engine>,
}

impl Recorder<'_> {
    pub fn place(&mut self, memory: Handle) -> Result<Place, Refusal> {
        let objects = objects::all();
        let memory = objects.memories.get(memory).ok_or(refusals::UNKNOWN_MEMORY)?;
        Ok(self.recording.whole(&memory.storage).part(memory.start, memory.bytes))
    }

    /// The data of a write, with no gaps between its rows.
    ///
    /// # Safety
    /// It is that of the call, which the driver has accepted.
    pub unsafe fn host_data(&mut self, data: HostData) -> Origin {
        match self.staged {
            Some(staged) => Origin::Device(self.recording.whole(&staged.storage).part(staged.start, staged.bytes)),
            // SAFETY: the caller's promise.
            None => Origin::Host(Bytes::from(unsafe { data.to_vec() })),
        }
    }

    pub fn launch(&mut self, kernel: Handle, range: Range) -> Result<Option<Command>, Refusal> {
        let objects = objects::all();
        let kernel = objects.kernels.get(kernel).ok_or(refusals::UNKNOWN_KERNEL)?;
        let arguments =
            kernel.arguments.iter().map(|given| self.argument(&objects, given)).collect::<Result<_, _>>()?;
        if kernel.has_execution_info {
            return Err(refusals::EXECUTION_INFO);
        }
        Ok(Some(Command::Launch(Launch { function: kernel.function.clone(), arguments, range })))
    }

    fn argument(&mut self, objects: &Objects, given: &Given) -> Result<Argument, Refusal> {
        match given {
            Given::Unset => Err(refusals::UNSET_ARGUMENT),
            Given::Pointer => Err(refusals::SVM),
            Given::NoValue(size) => Ok(Argument::NoValue(*size)),
            &Given::Memory { handle, storage, .. } => {
                let memory = objects.memories.get(handle as Handle).filter(|memory| memory.storage.number == storage);
                let memory = memory.ok_or(refusals::RELEASED_ARGUMENT)?;
                Ok(Argument::Memory(self.recording.whole(&memory.storage).part(memory.start, memory.bytes)))
            }
            Given::Bytes(bytes) => match as_handle(bytes).zip(self.engine) {
                Some((handle, engine)) if objects.samplers.get(handle).is_some() => {
                    // SAFETY: the program holds the sampler.
                    let sampler = unsafe { foreign::sampler(engine, handle) };
                    sampler.map(Argument::Sampler).map_err(|_| refusals::UNKNOWN_SAMPLER)
                }
                // The object may be gone when the plan runs, so its handle must not be replayed as a number.
                Some((handle, _)) if driver::is_object_like(handle, self.queue) => Err(refusals::UNKNOWN_MEMORY),
                _ => Ok(Argument::Bytes(bytes.clone())),
            },
        }
    }
}
