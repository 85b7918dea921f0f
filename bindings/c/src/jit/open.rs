//! A step while it records.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::undo::Undo;
use crate::capture::{Interest, Queues};
use crate::commands::{Bytes, Command, Origin};
use crate::failure::UK_NOT_REPLAYABLE;
use crate::objects::kernels::{Function, Given};
use crate::objects::memory::{self, Storage};
use crate::objects::threads::Thread;
use crate::record::{Call, Describe, Recording, Refusal, refusals};
use crate::translate::Session;
use crate::{Failure, Handle, Key, Site, objects};

pub struct OpenStep {
    /// That of its first command's queue, with all its queues.
    pub target: Option<(Arc<Session>, Queues)>,
    pub recording: Recording,
    /// By slot, whether the step made it.
    pub is_fresh: Vec<bool>,
    /// By command, where the host had the data of a write.
    pub host_addresses: FxHashMap<usize, usize>,
    /// By the number of a new buffer, the data that it was made with and its address, until it is first used.
    pub first_contents: FxHashMap<u64, (Bytes, usize)>,
    /// By kernel and position, the arguments that were set before the step.
    pub inherited: FxHashMap<(Key, usize), (Arc<Function>, Given)>,
    /// By kernel, the command of its last launch.
    pub last_launches: FxHashMap<Key, usize>,
    /// `None` once the step has done what cannot be undone.
    pub undo: Option<Undo>,
    pub failure: Option<Failure>,
    first_new: u64,
    period: u64,
    from_pools: FxHashSet<u64>,
    _interest: Interest,
}

impl OpenStep {
    pub fn new(may_undo: bool) -> Self {
        Self {
            target: None,
            recording: Recording::default(),
            is_fresh: Vec::new(),
            host_addresses: FxHashMap::default(),
            first_contents: FxHashMap::default(),
            inherited: FxHashMap::default(),
            last_launches: FxHashMap::default(),
            undo: may_undo.then(Undo::default),
            failure: None,
            first_new: memory::next_number(),
            period: objects::start_period(),
            from_pools: FxHashSet::default(),
            _interest: Interest::new(),
        }
    }

    pub fn has_made(&self, storage: &Storage) -> bool {
        self.from_pools.contains(&storage.number)
            || (storage.number >= self.first_new && storage.maker == Thread::current().number)
    }

    /// Each use of a block gets a slot of its own, so the commands do not depend on which blocks the pool had.
    pub fn note_allocation(&mut self, buffer: Handle) {
        if let Some((number, _)) = memory::number_and_start(buffer) {
            self.from_pools.insert(number);
            self.recording.retire_slot_of(number);
        }
    }

    pub fn save_for_undo(&mut self, call: &Call) {
        let Some(mut undo) = self.undo.take() else { return };
        let is_saved = undo.save(call, |storage| self.has_made(storage)).is_some();
        self.undo = is_saved.then_some(undo);
    }

    pub fn record(
        &mut self,
        call: &Call,
        describe: Describe,
        host_address: Option<usize>,
        site: Site,
    ) -> Result<(), Failure> {
        let (session, queues) = match &mut self.target {
            Some(target) => target,
            // SAFETY: the session keeps its queue alive, and whoever has the queues has the session too.
            none => none.insert((Session::of(call.queue)?, unsafe { Queues::new(call.queue) })),
        };
        let command =
            self.recording.describe(call, describe, None, Some(&session.engine)).map_err(|it| refused(call, it))?;
        // SAFETY: the driver has accepted the queue.
        if !unsafe { queues.join(call.queue, command.is_some())? } {
            return Err(refused(call, refusals::OTHER_DEVICE));
        }
        self.note_new_slots(site);
        if let Some(kernel) = call.kernel {
            self.note_inherited(kernel);
            self.last_launches.insert(kernel as Key, self.recording.commands.len());
        }
        if let Some(command) = command {
            self.push(command, host_address, site);
        }
        Ok(())
    }

    pub fn note_new_slots(&mut self, site: Site) {
        while let Some(storage) = self.recording.storages().get(self.is_fresh.len()).cloned() {
            self.is_fresh.push(self.has_made(&storage));
            if let Some((contents, address)) = self.first_contents.remove(&storage.number) {
                let to = self.recording.whole(&storage);
                self.push(Command::Copy { from: Origin::Host(contents), to }, Some(address), site);
            }
        }
    }

    fn push(&mut self, command: Command, host_address: Option<usize>, site: Site) {
        self.host_addresses.extend(host_address.map(|address| (self.recording.commands.len(), address)));
        self.recording.push(command, site);
    }

    fn note_inherited(&mut self, handle: Handle) {
        let objects = objects::all();
        let Some(kernel) = objects.kernels.get(handle) else { return };
        for (position, given) in kernel.set_before(self.period) {
            self.inherited.insert((handle as Key, position), (kernel.function.clone(), given.clone()));
        }
    }
}

/// With a remedy for a function, in place of that for a capture.
fn refused(call: &Call, refusal: Refusal) -> Failure {
    let cause = match refusal {
        refusals::HOST_READ | refusals::MAP => {
            "it reads device memory. Return the array and read it outside the function, or keep the value on the device"
                .into()
        }
        other => format!("{}. Move that call out of the function", other.split(". ").next().unwrap_or(other)),
    };
    Failure::new(UK_NOT_REPLAYABLE, format!("it calls {}: {cause}", call.name))
}
