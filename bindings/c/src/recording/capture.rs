//! The captures that are open, and what becomes of their memory when they end.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rustc_hash::{FxHashMap, FxHashSet};
use uberkernel::foreign::Memory;
use uberkernel::ocl::ffi::CL_INVALID_OPERATION;

use super::command::{Bytes, Command, Log};
use super::{Call, Refusal, Seen, host, refusals};
use crate::failure::check_no_call_missed;
use crate::objects::memory::{self, Place, Storage};
use crate::replay::{Bindings, Replay, Session, Translation};
use crate::{Failure, Handle, Key, lock, objects};

static OPEN: Mutex<Vec<Capture>> = Mutex::new(Vec::new());
static IS_ANY_OPEN: AtomicBool = AtomicBool::new(false);

/// Maps are by the number of a storage.
pub struct Capture {
    queue: Key,
    session: Arc<Session>,
    thread: usize,
    /// Storages from this number on were made during the capture.
    first_new: u64,
    log: Log,
    used: BTreeMap<u64, Used>,
    /// The commands that give new storages the host data that they were made with, until those are first used.
    first_contents: FxHashMap<u64, Result<Command, Refusal>>,
    /// The calls on other queues that belong to the captured code.
    used_elsewhere: FxHashMap<u64, &'static str>,
    left_out: Option<&'static str>,
    failure: Option<Failure>,
}

struct Used {
    storage: Arc<Storage>,
    /// A new buffer is not held until the end, so that it is freed if the program releases it.
    held: Option<Memory>,
    /// The place in the log of its first contents.
    first_write: Option<usize>,
}

#[inline(always)]
pub fn is_any_open() -> bool {
    IS_ANY_OPEN.load(Ordering::Relaxed)
}

fn this_thread() -> usize {
    // SAFETY: it cannot fail. Unlike `std::thread::current`, it also works in a thread that is ending.
    unsafe { libc::pthread_self() as usize }
}

pub fn begin(queue: Handle) -> Result<(), Failure> {
    let session = objects::session_of(queue)?;
    let mut open = lock(&OPEN);
    if open.iter().any(|capture| capture.queue == queue as Key) {
        return Err(Failure::new(
            CL_INVALID_OPERATION,
            "this queue is being captured already, and captures do not nest",
        ));
    }
    open.push(Capture {
        queue: queue as Key,
        session,
        thread: this_thread(),
        first_new: memory::next_number(),
        log: Log::default(),
        used: BTreeMap::new(),
        first_contents: FxHashMap::default(),
        used_elsewhere: FxHashMap::default(),
        left_out: None,
        failure: None,
    });
    IS_ANY_OPEN.store(true, Ordering::Relaxed);
    Ok(())
}

/// Closes the queue's capture.
pub fn take(queue: Handle) -> Option<Capture> {
    let mut open = lock(&OPEN);
    let position = open.iter().position(|capture| capture.queue == queue as Key)?;
    IS_ANY_OPEN.store(open.len() > 1, Ordering::Relaxed);
    Some(open.swap_remove(position))
}

/// The engine's commands are not observed, so a capture would lack those of a plan's run.
pub fn note_run_of_plan(queue: Key) {
    if is_any_open() {
        for capture in
            lock(&OPEN).iter_mut().filter(|capture| capture.queue == queue || capture.thread == this_thread())
        {
            capture.failure.get_or_insert(Failure::not_replayable("ukEnqueuePlan", refusals::PLAN_RUN));
        }
    }
}

pub(super) fn note_first_contents(storage: &Arc<Storage>, contents: Result<Bytes, Refusal>) {
    let write = contents.and_then(|bytes| {
        let (from, to) = (bytes.into(), Place::whole(storage));
        if !storage.is_image {
            return Ok(Command::Copy { from, to });
        }
        // SAFETY: the image has just been made.
        Ok(Command::to_image(from, to, [0; 3], unsafe { host::image_size(storage.handle as Handle)? }))
    });
    for capture in lock(&OPEN).iter_mut().filter(|capture| storage.number >= capture.first_new) {
        capture.first_contents.insert(storage.number, write.clone());
    }
}

pub(super) fn after(call: &Call, describe: &dyn Fn(&Seen) -> Result<Command, Refusal>) {
    for capture in lock(&OPEN).iter_mut().filter(|capture| capture.failure.is_none()) {
        if capture.queue == call.queue as Key {
            capture.failure = capture.record(call, describe).err();
        } else {
            capture.note_other_queue(call);
        }
    }
}

impl Capture {
    fn record(&mut self, call: &Call, describe: &dyn Fn(&Seen) -> Result<Command, Refusal>) -> Result<(), Failure> {
        let command = describe(&Seen(&self.session.engine)).and_then(|command| call.check_waits().map(|()| command));
        let command = command.map_err(|refusal| call.failure(refusal))?;
        for storage in call.storages() {
            if !self.used.contains_key(&storage.number) {
                self.first_use(call, storage)?;
            }
        }
        self.log.push(command);
        Ok(())
    }

    fn first_use(&mut self, call: &Call, storage: Arc<Storage>) -> Result<(), Failure> {
        let may_be_temporary = storage.number >= self.first_new && !storage.is_image;
        // SAFETY: the program holds what it uses in a call.
        let held = (!may_be_temporary).then(|| unsafe { self.session.import(&storage) }).transpose()?;
        let write = self.first_contents.remove(&storage.number).transpose().map_err(|refusal| call.failure(refusal))?;
        let first_write = write.is_some().then_some(self.log.commands.len());
        self.log.commands.extend(write);
        self.used.insert(storage.number, Used { storage, held, first_write });
        Ok(())
    }

    /// Another thread's work on older memory is its own business.
    fn note_other_queue(&mut self, call: &Call) {
        let is_captured_code = self.thread == this_thread();
        for storage in call.storages().iter().filter(|storage| is_captured_code || storage.number >= self.first_new) {
            self.used_elsewhere.entry(storage.number).or_insert(call.name);
            if is_captured_code {
                self.left_out.get_or_insert(call.name);
            }
        }
    }

    pub fn end(mut self) -> Result<Replay, Failure> {
        check_no_call_missed()?;
        self.failure.take().map_or(Ok(()), Err)?;
        if let Some(call) = self.used.keys().find_map(|number| self.used_elsewhere.get(number)) {
            return Err(Failure::not_replayable(call, refusals::SHARED_WITH_OTHER_QUEUE));
        }
        let released = self.hold_survivors()?;
        let mut bindings = Bindings::default();
        let mut from_host_memory = Vec::new();
        let mut rebound = 0;
        for (number, Used { storage, held, first_write }) in std::mem::take(&mut self.used) {
            let is_released = released.contains(&number);
            // The device works on the host's memory itself, so a replay has nothing to put there.
            let host_memory = first_write.filter(|_| storage.lives_on_host());
            let host_memory = host_memory.map(|at| std::mem::replace(&mut self.log.commands[at], Command::Order));
            match (held, host_memory.as_ref().and_then(Command::host_data)) {
                (Some(_), _) if is_released && storage.lives_on_host() => return Err(released_host_memory()),
                (Some(memory), _) => {
                    rebound += usize::from(is_released && number < self.first_new);
                    bindings.bind(&storage, memory);
                }
                (None, Some(bytes)) => {
                    let memory = self.session.constant(bytes)?;
                    from_host_memory.push(memory.region());
                    bindings.bind(&storage, memory);
                }
                (None, None) => bindings.bind_temporary(&self.session.engine, &storage)?,
            }
        }
        let translation = Translation::of(&self.session, &self.log, &bindings)?;
        if from_host_memory.into_iter().any(|buffer| translation.batch.writes(buffer)) {
            return Err(released_host_memory());
        }
        let warnings = warnings(rebound, self.left_out);
        Replay::new(self.session, self.queue, translation, warnings)
    }

    /// Takes hold of each new buffer that the program still has. Gives the numbers of all that it has released.
    fn hold_survivors(&mut self) -> Result<FxHashSet<u64>, Failure> {
        let under_images: FxHashSet<u64> =
            self.used.values().filter_map(|used| used.storage.over.as_ref()).map(|base| base.number).collect();
        let mut released = FxHashSet::default();
        let _no_release_meanwhile = objects::all();
        for (&number, used) in &mut self.used {
            if !used.storage.is_held() {
                released.insert(number);
            }
            if used.held.is_none() && (used.storage.is_held() || under_images.contains(&number)) {
                // SAFETY: the program holds it, or an image that we hold does.
                used.held = Some(unsafe { self.session.import(&used.storage)? });
            }
        }
        Ok(released)
    }
}

fn released_host_memory() -> Failure {
    Failure::not_replayable("clReleaseMemObject", refusals::RELEASED_HOST_MEMORY)
}

fn warnings(rebound: usize, left_out: Option<&str>) -> Vec<String> {
    let rebinding = (rebound > 0).then(|| {
        format!(
            "the captured code used and then released {rebound} of the buffers that were made before it, as `x = x + y` \
             does. Each run starts from those old buffers again; write `x += y` to carry a value from run to run"
        )
    });
    let other_queue =
        left_out.map(|call| format!("the captured code called {call} on another queue, which the plan leaves out"));
    rebinding.into_iter().chain(other_queue).collect()
}
