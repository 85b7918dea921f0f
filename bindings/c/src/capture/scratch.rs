//! Guards the buffers that a memory pool may hand to a new array while a plan still uses them as scratch.
//!
//! A pool makes no OpenCL call when it hands out a block. What shows is that the program then writes to the block, and
//! that nothing has read those values when the plan is about to overwrite them.

use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};

use rustc_hash::{FxBuildHasher, FxHashMap};
use uberkernel::foreign::Usage;

use super::Interest;
use crate::failure::UK_NOT_REPLAYABLE;
use crate::objects::memory::Storage;
use crate::record::{Call, Use};
use crate::{Failure, lock};

/// By the number of a storage.
static GUARDED: Mutex<FxHashMap<u64, Guarded>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

#[derive(Default)]
struct Guarded {
    guards: usize,
    /// The program's latest command that names it.
    last_call: &'static str,
    last_uses: Vec<Use>,
}

pub fn note(call: &Call) {
    let mut guarded = lock(&GUARDED);
    let uses = if guarded.is_empty() { return } else { call.uses() };
    for (storage, _) in &uses {
        if let Some(guarded) = guarded.get_mut(&storage.number) {
            guarded.last_call = call.name;
            guarded.last_uses.clear();
        }
    }
    for (storage, how) in uses {
        if let Some(guarded) = guarded.get_mut(&storage.number) {
            guarded.last_uses.push(how);
        }
    }
}

pub struct Guard {
    storages: Vec<Arc<Storage>>,
    _interest: Option<Interest>,
}

impl Guard {
    pub fn new(storages: Vec<Arc<Storage>>) -> Self {
        let mut guarded = lock(&GUARDED);
        storages.iter().for_each(|storage| guarded.entry(storage.number).or_default().guards += 1);
        Self { _interest: (!storages.is_empty()).then(Interest::new), storages }
    }

    pub fn check_before_run(&self) -> Result<(), Failure> {
        for storage in self.storages.iter().filter(|storage| storage.is_held()) {
            let last =
                lock(&GUARDED).get(&storage.number).map(|guarded| (guarded.last_call, guarded.last_uses.clone()));
            if let Some((call, _)) = last.filter(|(_, uses)| uses.iter().any(|how| how.usage() != Usage::Reads)) {
                let message = format!(
                    "the plan was not run, since it would overwrite what {call} has put in a buffer that the captured \
                     code used as scratch. If a memory pool has handed that buffer out again, have the pool release its \
                     free blocks before the capture ends. If the captured code made the buffer on its first call, run \
                     it once before the capture"
                );
                return Err(Failure::new(UK_NOT_REPLAYABLE, message));
            }
        }
        Ok(())
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let mut guarded = lock(&GUARDED);
        for storage in &self.storages {
            if let Entry::Occupied(mut entry) = guarded.entry(storage.number) {
                entry.get_mut().guards -= 1;
                if entry.get().guards == 0 {
                    entry.remove();
                }
            }
        }
    }
}
