//! A capture while it records.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;
use uberkernel::foreign::Memory;

use super::Interest;
use super::other_threads::OtherThreads;
use super::queues::Queues;
use crate::commands::{Bytes, Command, Origin};
use crate::driver::{self, loaders};
use crate::objects::kernels::{Function, Given};
use crate::objects::memory::{self, Storage};
use crate::objects::threads::Thread;
use crate::record::staging::Staged;
use crate::record::{Call, Describe, Recording, Refusal, host, refusals};
use crate::translate::Session;
use crate::{Failure, Handle, Key, Site, objects};

pub struct Capture {
    pub session: Arc<Session>,
    pub thread: Arc<Thread>,
    /// Storages from this number on were made during the capture.
    pub first_new: u64,
    /// Kernel arguments from this period on were set during the capture.
    period: u64,
    pub recording: Recording,
    /// By slot.
    pub used: Vec<Used>,
    /// By the number of a new storage, the host data that it was made with, until it is first used.
    pub first_contents: FxHashMap<u64, Result<Bytes, Refusal>>,
    /// By kernel and position.
    pub inherited: FxHashMap<(Key, usize), Inherited>,
    pub queues: Queues,
    pub other_threads: OtherThreads,
    pub failure: Option<Failure>,
    _interest: Interest,
}

#[derive(Default)]
pub struct Used {
    /// A new buffer is not held until the end, so that it is freed if the program releases it.
    pub held: Option<Memory>,
    /// What the host's memory held, for a new storage that lives there.
    pub host_contents: Option<Bytes>,
    /// Of its first use.
    pub site: Site,
}

/// A buffer that a launch took from an argument that was set before the capture.
pub struct Inherited {
    pub function: Arc<Function>,
    pub handle: Key,
    pub storage: u64,
    pub site: Site,
}

impl Capture {
    pub fn new(queue: Handle) -> Result<Self, Failure> {
        let thread = Thread::current();
        thread.has_begun_a_capture.store(true, Ordering::Relaxed);
        let session = Session::of(queue)?;
        loaders::wake_all();
        Ok(Self {
            // SAFETY: the session keeps its queue alive, and whoever has the queues has the session too.
            queues: unsafe { Queues::new(queue) },
            session,
            thread,
            _interest: Interest::new(),
            first_new: memory::next_number(),
            period: objects::start_period(),
            recording: Recording::default(),
            used: Vec::new(),
            first_contents: FxHashMap::default(),
            inherited: FxHashMap::default(),
            other_threads: OtherThreads::default(),
            failure: None,
        })
    }

    pub fn is_new(&self, storage: &Storage) -> bool {
        storage.number >= self.first_new
    }

    /// Commands of all the step's queues go into one list. The order of the calls is one that their events allow.
    pub fn record(
        &mut self,
        call: &Call,
        describe: Describe,
        staged: Option<&Staged>,
        site: Site,
    ) -> Result<(), Failure> {
        let refused = |refusal| call.failure(refusal);
        let command = self.recording.describe(call, describe, staged, Some(&self.session.engine)).map_err(refused)?;
        // SAFETY: the driver has accepted the queue.
        if !unsafe { self.queues.join(call.queue, command.is_some())? } {
            return command.map_or(Ok(()), |_| Err(refused(refusals::OTHER_DEVICE)));
        }
        self.check_waits(call).map_err(refused)?;
        while let Some(storage) = self.recording.storages().get(self.used.len()).cloned() {
            self.first_use(call, &storage, site)?;
        }
        if let Some(kernel) = call.kernel {
            self.note_inherited(kernel, site);
        }
        if let Some(command) = command {
            self.recording.push(command, site);
        }
        Ok(())
    }

    /// An event from before the capture needs no wait in a replay, which follows the captured commands that did wait.
    fn check_waits(&mut self, call: &Call) -> Result<(), Refusal> {
        // SAFETY: the driver has accepted the call, and so its events.
        unsafe {
            for (event, queue) in call.awaited() {
                match queue {
                    None if !driver::is_complete(event) => return Err(refusals::USER_EVENT),
                    Some(_) if self.other_threads.events.contains(&(event as Key)) => {
                        return Err(refusals::OTHER_QUEUE);
                    }
                    _ => {}
                }
            }
            // The driver may use a handle again.
            call.event().map(|event| self.other_threads.events.remove(&event));
        }
        Ok(())
    }

    fn first_use(&mut self, call: &Call, storage: &Arc<Storage>, site: Site) -> Result<(), Failure> {
        let may_be_temporary = self.is_new(storage) && !storage.is_image;
        // SAFETY: the program holds what it uses in a call.
        let held = (!may_be_temporary).then(|| unsafe { self.session.import(storage) }).transpose()?;
        let contents = self.first_contents.remove(&storage.number).transpose();
        let mut contents = contents.map_err(|refusal| call.failure(refusal))?;
        // The device works on the host's memory itself, so a replay has nothing to put there.
        self.used.push(Used { held, host_contents: contents.take_if(|_| storage.lives_on_host()), site });
        let Some(from) = contents.map(Origin::Host) else { return Ok(()) };
        let to = self.recording.whole(storage);
        let write = if storage.is_image {
            // SAFETY: as above.
            let size = unsafe { host::image_size(storage.handle as Handle) };
            Command::to_image(from, to, [0; 3], size.map_err(|refusal| call.failure(refusal))?)
        } else {
            Command::Copy { from, to }
        };
        self.recording.push(write, site);
        Ok(())
    }

    fn note_inherited(&mut self, handle: Handle, site: Site) {
        let objects = objects::all();
        let Some(kernel) = objects.kernels.get(handle) else { return };
        for (position, given) in kernel.set_before(self.period) {
            if let Given::Memory { handle: memory, storage } = *given {
                let inherited = || Inherited { function: kernel.function.clone(), handle: memory, storage, site };
                self.inherited.entry((handle as Key, position)).or_insert_with(inherited);
            }
        }
    }
}
