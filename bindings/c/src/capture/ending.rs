//! The end of a capture: the checks that a replay would be right, and what becomes of each buffer.

use std::cell::OnceCell;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use uberkernel::foreign::{Memory, Usage};

use super::open::{Capture, Used};
use super::rebinding::{Facts, Stuck, Variables};
use super::replay::{Parts, Replay};
use super::scratch::Guard;
use crate::commands::{self, Command, Life, Origin, Place};
use crate::driver::loaders;
use crate::failure::{UK_NOT_REPLAYABLE, check_no_call_missed};
use crate::objects::kernels::Given;
use crate::objects::memory::Storage;
use crate::record::refusals;
use crate::translate::{Binding, Bindings, Kernels, Translation};
use crate::{Failure, Handle, objects};

pub fn replay_of(mut capture: Capture, variables: Option<&Variables>) -> Result<Replay, Failure> {
    check_no_call_missed()?;
    capture.failure.take().map_or(Ok(()), Err)?;
    check_loaders()?;
    check_inherited_arguments(&capture)?;

    let (recording, lives) = (&capture.recording, OnceCell::new());
    let life = |slot: usize| lives.get_or_init(|| commands::lives(&recording.commands, capture.used.len()))[slot];
    let step_writes = |storage| recording.slot_of(storage).map(|slot| life(slot).is_written);
    let left_out = capture.other_threads.check(capture.first_new, step_writes)?;
    let scratch = Guard::new(may_be_scratch(&capture, variables, life));

    let carried = variables.map_or(Ok(Carried::default()), |variables| Carried::of(&mut capture, variables))?;
    let mut slots = bind_slots(&mut capture, &carried)?;
    let notes = carried.note().into_iter().collect();
    carried.copy_first(&mut capture, &mut slots);

    let Capture { session, recording, used, queues, .. } = capture;
    let bindings = Bindings::new(&session, slots)?;
    let translation = Translation::of(&session, &recording, &bindings, Kernels::FromSource)?;
    // Such a buffer is now a copy of the host's memory, which a run must leave as it is.
    for (slot, (used, storage)) in used.iter().zip(recording.storages()).enumerate() {
        if used.host_contents.is_some() && used.held.is_none() {
            let memory = bindings.exact(Place { slot, start: 0, bytes: storage.bytes })?;
            if translation.batch.writes(memory.region()) {
                return Err(released(refusals::RELEASED_HOST_MEMORY, used));
            }
        }
    }
    let on_host =
        recording.storages().iter().zip(&used).filter(|(storage, used)| storage.lives_on_host() && used.held.is_some());
    let on_host = on_host.map(|(storage, _)| storage.clone()).collect();
    let warnings = left_out.into_iter().collect();
    Replay::new(Parts { session, recording, bindings, queues, scratch, on_host, notes, warnings }, translation)
}

fn released(refusal: &str, used: &Used) -> Failure {
    Failure::not_replayable("clReleaseMemObject", refusal).at(used.site)
}

pub fn check_loaders() -> Result<(), Failure> {
    if loaders::wake_all() {
        let message = "an OpenCL loader was loaded during the capture, and commands that went through it were not seen. \
            Run the step once before the capture";
        return Err(Failure::new(UK_NOT_REPLAYABLE, message));
    }
    loaders::check_none_bypasses_us()
}

fn check_inherited_arguments(capture: &Capture) -> Result<(), Failure> {
    let objects = objects::all();
    for (&(kernel, position), inherited) in &capture.inherited {
        let kernel = objects.kernels.get(kernel as Handle);
        let Some(kernel) = kernel.filter(|kernel| Arc::ptr_eq(&kernel.function, &inherited.function)) else { continue };
        let first = (inherited.handle, inherited.storage);
        if !matches!(kernel.arguments[position], Given::Memory { handle, storage, .. } if (handle, storage) == first) {
            return Err(Failure::not_replayable("clSetKernelArg", refusals::REPLACED_ARGUMENT).at(inherited.site));
        }
    }
    Ok(())
}

/// The buffers that the program still holds, although the step only passes values through them, as with a pool.
///
/// An old one that a kernel writes in part looks just the same, so it counts only if no variable is seen to name it.
fn may_be_scratch(capture: &Capture, variables: Option<&Variables>, life: impl Fn(usize) -> Life) -> Vec<Arc<Storage>> {
    let is_scratch = |&(slot, storage): &(usize, &Arc<Storage>)| {
        let is_doubtful = match variables {
            Some(variables) => !variables.in_use.contains(&storage.number),
            None => capture.is_new(storage),
        };
        is_doubtful && storage.is_held() && !storage.is_our_own() && {
            let Life { first, last, is_written } = life(slot);
            last == Some(Usage::Reads)
                && if capture.is_new(storage) { is_written } else { first == Some(Usage::Writes) }
        }
    };
    capture.recording.storages().iter().enumerate().filter(is_scratch).map(|(_, storage)| storage.clone()).collect()
}

/// The values that each run carries from a variable's new buffer to its old one.
#[derive(Default)]
struct Carried {
    /// From, and to.
    copies: Vec<(Place, Place)>,
    names: Vec<String>,
}

impl Carried {
    fn of(capture: &mut Capture, variables: &Variables) -> Result<Self, Failure> {
        let mut storages: FxHashMap<u64, Arc<Storage>> =
            objects::all().memories.values().map(|memory| (memory.storage.number, memory.storage.clone())).collect();
        storages.extend(capture.recording.storages().iter().map(|storage| (storage.number, storage.clone())));
        let inherited: FxHashSet<u64> = capture.inherited.values().map(|inherited| inherited.storage).collect();
        let facts = |number| {
            storages.get(&number).map_or(Facts { is_fixed: true, ..Facts::default() }, |storage| Facts {
                is_used: capture.recording.slot_of(number).is_some(),
                is_new: capture.is_new(storage),
                is_held: storage.is_held(),
                is_fixed: storage.is_image || inherited.contains(&number),
            })
        };
        let copies = variables.copies(facts).map_err(|Stuck { message, before, after }| {
            // The command that first used the new buffer made the new value.
            let buffers = after.filter(|&after| after >= capture.first_new).into_iter().chain([before]).chain(after);
            let slot = buffers.filter_map(|number| capture.recording.slot_of(number)).next();
            Failure::new(UK_NOT_REPLAYABLE, message).at(slot.map_or(0, |slot| capture.used[slot].site))
        })?;
        let mut carried = Self::default();
        for (to, (from, name)) in copies {
            let [from, to] = [from, to].map(|number| capture.recording.whole(&storages[&number]));
            let bytes = from.bytes.min(to.bytes);
            carried.copies.push((from.part(0, bytes), to.part(0, bytes)));
            carried.names.push(format!("`{name}`"));
        }
        capture.used.resize_with(capture.recording.storages().len(), Used::default);
        Ok(carried)
    }

    fn note(&self) -> Option<String> {
        const MAX_NAMES: usize = 8;
        let more = if self.names.len() > MAX_NAMES { " and others" } else { "" };
        let names = self.names[..self.names.len().min(MAX_NAMES)].join(", ");
        (!names.is_empty()).then(|| {
            format!(
                "the captured code rebinds {names}{more}. Each run updates the array that such a variable names now, \
                 and first copies it to where the step reads it"
            )
        })
    }

    /// Puts the copies before the step. A buffer that is both read and overwritten by them goes through a temporary.
    fn copy_first(self, capture: &mut Capture, slots: &mut Vec<Binding>) {
        let copy = |from, to| Command::Copy { from: Origin::Device(from), to };
        let overwritten: FxHashSet<usize> = self.copies.iter().map(|(_, to)| to.slot).collect();
        let (mut first, mut second) = (Vec::new(), Vec::new());
        for (mut from, to) in self.copies {
            if overwritten.contains(&from.slot) {
                let between = Place { slot: slots.len(), ..from };
                slots.push(Binding::Temporary(from.bytes));
                first.push(copy(std::mem::replace(&mut from, between), between));
            }
            second.push(copy(from, to));
        }
        first.append(&mut second);
        capture.recording.sites.splice(..0, vec![0; first.len()]);
        capture.recording.commands.splice(..0, first);
    }
}

/// Takes hold of each buffer that the program still has. One that it has made and released becomes a temporary.
fn bind_slots(capture: &mut Capture, carried: &Carried) -> Result<Vec<Binding>, Failure> {
    let storages = capture.recording.storages();
    let under_images: FxHashSet<u64> =
        storages.iter().filter_map(|storage| Some(storage.over.as_ref()?.number)).collect();
    let overwritten: FxHashSet<usize> = carried.copies.iter().map(|(_, to)| to.slot).collect();
    let sources: FxHashSet<u64> = carried.copies.iter().map(|(from, _)| storages[from.slot].number).collect();
    let (first_new, session) = (capture.first_new, &capture.session);
    // Our last reference is let go of outside the lock, since that may call a destructor of the program's.
    let mut let_go = Vec::new();
    // The lock keeps other threads from releasing anything meanwhile.
    let objects = objects::all();
    let keeps_a_new_buffer = objects
        .memories
        .values()
        .any(|memory| memory.storage.number >= first_new && !sources.contains(&memory.storage.number));
    let bind = |(slot, (storage, used)): (usize, (&Arc<Storage>, &mut Used))| {
        let is_needed = storage.is_held() || under_images.contains(&storage.number);
        if used.held.is_none() && is_needed {
            // SAFETY: the program holds it, or an image that we hold does.
            used.held = Some(unsafe { session.import(storage)? });
        }
        if overwritten.contains(&slot) && !is_needed {
            let_go.push(used.held.take());
        }
        Ok(match (&used.held, &used.host_contents) {
            (Some(_), _) if storage.may_be_freed() => return Err(released(refusals::RELEASED_HOST_MEMORY, used)),
            (Some(_), _) if !storage.is_held() && storage.number < first_new && keeps_a_new_buffer => {
                return Err(released(refusals::REPLACED_BUFFER, used));
            }
            (Some(memory), _) => Binding::Memory(memory.clone()),
            (None, Some(bytes)) => Binding::Memory(Memory::holding(&session.engine, bytes)?),
            (None, None) => Binding::Temporary(storage.bytes),
        })
    };
    storages.iter().zip(&mut capture.used).enumerate().map(bind).collect()
}
