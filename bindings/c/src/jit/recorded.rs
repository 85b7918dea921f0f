//! A recorded step, with its buffers named by their roles, so that two calls on other buffers compare as equal.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::{Value, json};
use smallvec::SmallVec;

use super::left_arguments::LeftArguments;
use super::open::OpenStep;
use crate::capture::{Queues, check_loaders};
use crate::commands::{self, Argument, Command, Origin, Place};
use crate::failure::{UK_NOT_REPLAYABLE, check_no_call_missed};
use crate::objects::kernels::{Function, Given};
use crate::objects::memory::Storage;
use crate::objects::{self, Objects};
use crate::record::Recording;
use crate::translate::Session;
use crate::{Failure, Handle, Key};

/// What goes into a call and comes out of it, as Python sees it.
#[derive(Deserialize)]
pub struct Boundary {
    /// The handles of the buffers that the function can reach, and then of the new ones that it returns.
    pub buffers: Vec<Key>,
    /// How many of those it can reach.
    pub inputs: usize,
    /// The address and the size of each host array that may hold other data in the next call.
    pub host_arrays: Vec<(usize, usize)>,
    /// The function sets arguments by itself, so the program may rely on their staying set.
    pub leaves_arguments: bool,
}

#[derive(Clone, Copy, Hash)]
pub enum Role {
    /// The first of the boundary's buffers that lies in it.
    Boundary(usize),
    Temporary(usize),
    /// A library keeps it, so it is the storage of this number in every call.
    Fixed(u64),
    /// It holds this one of the boundary's host arrays, of this size.
    Upload(usize, usize),
}

/// All that commands can tell of one of the boundary's buffers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The first that shares its storage.
    first_alias: usize,
    start: usize,
    bytes: usize,
    whole_bytes: usize,
    flags: u64,
}

pub type Storages = SmallVec<[Arc<Storage>; 8]>;

/// `None` if one is no buffer that the program holds.
fn layouts(objects: &Objects, buffers: impl Iterator<Item = Handle>) -> Option<(SmallVec<[Layout; 8]>, Storages)> {
    let mut first_aliases = FxHashMap::default();
    let describe = |(at, handle)| {
        let memory = objects.memories.get(handle)?;
        let (storage, first_alias) = (&memory.storage, *first_aliases.entry(memory.storage.number).or_insert(at));
        let layout = Layout {
            first_alias,
            start: memory.start,
            bytes: memory.bytes,
            whole_bytes: storage.bytes,
            flags: storage.access_flags(),
        };
        Some((layout, storage.clone()))
    };
    buffers.enumerate().map(describe).collect()
}

/// The commands of one call, and what they rely on.
pub struct Recorded {
    pub(super) session: Arc<Session>,
    pub(super) queues: Queues,
    pub(super) recording: Recording,
    /// By slot.
    pub(super) roles: Vec<Role>,
    layouts: Vec<Layout>,
    /// The boundary's buffers that commands also reach in another way, with the storage that each must be.
    anchored: Vec<(usize, u64)>,
    fixed: Vec<Arc<Storage>>,
    inherited: FxHashMap<(Key, usize), (Arc<Function>, Given)>,
    pub(super) left_arguments: LeftArguments,
    /// One of each build.
    functions: Vec<Arc<Function>>,
}

fn refusal(cause: &str) -> Failure {
    Failure::new(UK_NOT_REPLAYABLE, cause)
}

impl Recorded {
    pub(super) fn new(mut step: OpenStep, boundary: &Boundary) -> Result<Self, Failure> {
        check_no_call_missed()?;
        step.failure.take().map_or(Ok(()), Err)?;
        check_loaders()?;
        let found = layouts(&objects::all(), boundary.buffers.iter().map(|&handle| handle as Handle));
        let (layouts, storages) = found.ok_or_else(|| refusal(
            "it has a buffer that was released, or made before uberkernel was loaded. Import uberkernel before the first OpenCL call"))?;
        for (at, (layout, storage)) in layouts.iter().zip(&storages).enumerate().skip(boundary.inputs) {
            if !step.has_made(storage) || layout.first_alias != at || layout.bytes != storage.bytes {
                return Err(refusal("it returns a sub-buffer, or a buffer that a library keeps. Return a copy"));
            }
            step.recording.whole(storage);
        }
        step.note_new_slots(0);
        let OpenStep { target, mut recording, is_fresh, host_addresses, inherited, last_launches, .. } = step;
        let (session, queues) =
            target.ok_or_else(|| refusal("it enqueues no OpenCL command, so there is nothing to gain"))?;

        let slot_of = |at: usize| Some((recording.slot_of(storages[at].number)?, at));
        let on_boundary: FxHashMap<usize, usize> =
            layouts.iter().filter_map(|layout| slot_of(layout.first_alias)).collect();
        let role = |(slot, storage): (usize, &Arc<Storage>)| match on_boundary.get(&slot) {
            _ if is_fresh[slot] && (storage.is_image || storage.lives_on_host()) => Err(refusal(
                "it creates an image or a buffer in the host's memory. Create that once, outside the function",
            )),
            Some(&at) => Ok(Role::Boundary(at)),
            None if is_fresh[slot] => Ok(Role::Temporary(storage.bytes)),
            None if storage.is_held() => Ok(Role::Fixed(storage.number)),
            None => Err(refusal("it releases a buffer that it did not create. Release that outside the function")),
        };
        let mut roles = recording.storages().iter().enumerate().map(role).collect::<Result<Vec<_>, _>>()?;
        let fixed = recording.storages().iter().zip(&roles).filter(|(_, role)| matches!(role, Role::Fixed(_)));
        let fixed: Vec<_> = fixed.map(|(storage, _)| storage.clone()).collect();
        take_uploads(&mut recording.commands, &host_addresses, &boundary.host_arrays, &mut roles);

        let is_reached_otherwise = |number: u64| {
            fixed.iter().any(|storage| storage.over.as_ref().is_some_and(|base| base.number == number))
                || inherited
                    .values()
                    .any(|(_, given)| matches!(given, Given::Memory { storage, .. } if *storage == number))
        };
        let anchored =
            storages.iter().map(|storage| storage.number).enumerate().filter(|it| is_reached_otherwise(it.1)).collect();
        let last_launches = last_launches.into_iter().filter(|_| boundary.leaves_arguments);
        let left_arguments = LeftArguments::new(last_launches, &recording.commands, &boundary.buffers);
        let mut functions =
            Vec::from_iter(recording.commands.iter().filter_map(Command::launch).map(|it| it.function.clone()));
        functions.sort_unstable_by_key(|function| Arc::as_ptr(&function.build));
        functions.dedup_by_key(|function| Arc::as_ptr(&function.build));
        Ok(Self {
            session,
            queues,
            recording,
            roles,
            layouts: layouts.into_vec(),
            anchored,
            fixed,
            inherited,
            left_arguments,
            functions,
        })
    }

    pub(super) fn buffer_count(&self) -> usize {
        self.layouts.len()
    }

    /// The storage of each buffer, if the commands are right for these and for all else that they use.
    pub(super) fn storages_if_fit(&self, buffers: &[Handle]) -> Option<Storages> {
        let objects = objects::all();
        let (layouts, storages) = layouts(&objects, buffers.iter().copied())?;
        let is_as_before = |(&(kernel, position), (function, given)): (&(Key, usize), &(Arc<Function>, Given))| {
            let kernel = objects.kernels.get(kernel as Handle);
            kernel.is_some_and(|it| Arc::ptr_eq(&it.function, function) && it.arguments.get(position) == Some(given))
        };
        let fits = *layouts == *self.layouts
            && self.anchored.iter().all(|&(at, number)| storages[at].number == number)
            && self.fixed.iter().all(|fixed| fixed.is_held() && storages.iter().all(|it| it.number != fixed.number))
            && self.inherited.iter().all(is_as_before)
            && self.functions.iter().all(|function| !function.build.is_replaced());
        fits.then_some(storages)
    }

    /// Whether the commands are right for these buffers.
    pub fn fits(&self, buffers: &[Handle]) -> bool {
        self.storages_if_fit(buffers).is_some()
    }

    /// Each argument that is passed by value, and the value of each fill, as its command, its position and its bytes.
    pub(super) fn scalars(&self) -> impl Iterator<Item = (usize, usize, &[u8])> {
        self.recording.commands.iter().enumerate().flat_map(|(at, command)| {
            let arguments = command.launch().into_iter().flat_map(|launch| launch.arguments.iter().enumerate());
            let by_value = arguments.filter_map(|(position, argument)| match argument {
                Argument::Bytes(bytes) => Some((position, &bytes[..])),
                _ => None,
            });
            by_value
                .chain(fill_value(command).map(|value| (0, value)))
                .map(move |(position, bytes)| (at, position, bytes))
        })
    }

    /// All that Python compares. The digests leave out the scalars, and the data of uploads.
    pub fn facts(&self) -> Value {
        let Recording { commands, sites, .. } = &self.recording;
        let describe = |(command, site): (&Command, _)| {
            let name = command.launch().map(|launch| &*launch.function.name);
            json!({"kernel": name, "site": site, "digest": command_digest(command)})
        };
        let lives = commands::lives(commands, self.roles.len());
        let is_written = |layout: &Layout| {
            let is_its_role = |role: &Role| matches!(*role, Role::Boundary(at) if at == layout.first_alias);
            self.roles.iter().position(is_its_role).is_some_and(|slot| lives[slot].is_written)
        };
        let uploads = self.roles.iter().filter_map(|role| if let Role::Upload(at, _) = role { Some(at) } else { None });
        json!({
            "buffers": digest((&self.roles, &self.layouts, &self.anchored, self.session.queue())),
            "commands": Vec::from_iter(commands.iter().zip(sites).map(describe)),
            "scalars": Vec::from_iter(self.scalars()),
            "written": Vec::from_iter(self.layouts.iter().map(is_written)),
            "uploads": Vec::from_iter(uploads),
        })
    }
}

/// Makes each write of one of these host arrays a copy from a slot of its own.
fn take_uploads(
    commands: &mut [Command],
    addresses: &FxHashMap<usize, usize>,
    arrays: &[(usize, usize)],
    roles: &mut Vec<Role>,
) {
    let mut slots = FxHashMap::default();
    for (at, command) in commands.iter_mut().enumerate() {
        let Some((&address, origin)) = addresses.get(&at).zip(command.origin_mut()) else { continue };
        let Origin::Host(data) = origin else { continue };
        let bytes = data.len();
        // The bytes tell apart an older array that had the same address.
        let is_its = |&array: &(usize, usize)| {
            // SAFETY: Python keeps its arrays alive until the step has ended.
            array == (address, bytes) && unsafe { crate::list(address as *const u8, bytes) } == &**data
        };
        if let Some(array) = arrays.iter().position(is_its) {
            let slot = *slots.entry(array).or_insert_with(|| {
                roles.push(Role::Upload(array, bytes));
                roles.len() - 1
            });
            *origin = Origin::Device(Place { slot, start: 0, bytes });
        }
    }
}

/// The pattern of a fill, if it is as wide as the engine's fill will be.
fn fill_value(command: &Command) -> Option<&[u8]> {
    match command {
        Command::Fill { pattern, .. } if matches!(pattern.len(), 4 | 8) => Some(pattern),
        _ => None,
    }
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn command_digest(command: &Command) -> u64 {
    let argument = |argument: &Argument| match argument {
        Argument::Bytes(bytes) => digest((0, bytes.len())),
        Argument::NoValue(bytes) => digest((1, bytes)),
        Argument::Memory(place) => digest((2, place)),
        Argument::Sampler(sampler) => digest((3, sampler)),
    };
    match command {
        Command::Launch(launch) => {
            let Function { build, name, .. } = &*launch.function;
            digest((Arc::as_ptr(build), name, launch.range, Vec::from_iter(launch.arguments.iter().map(argument))))
        }
        Command::Fill { to, pattern } if fill_value(command).is_some() => digest((to, pattern.len())),
        Command::Fill { to, pattern } => digest((to, pattern)),
        Command::Copy { from, to } => digest((from, to)),
        Command::CopyRect { from, from_rect, to, to_rect } => digest((from, from_rect, to, to_rect)),
        Command::Pixels { transfer, from, to, pixels } => digest((*transfer as u8, from, to, pixels)),
    }
}
