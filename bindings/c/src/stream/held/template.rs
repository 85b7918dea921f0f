//! A command but for its scalars. A loop enqueues the same few again and again, so each is checked and recorded only once.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use uberkernel::foreign::Memory;
use uberkernel::{Kernel, ParameterKind};

use crate::commands::{Argument, Command};
use crate::driver::{Held, Kind};
use crate::objects::kernels::Given;
use crate::objects::memory::Storage;
use crate::record::{Call, Describe, Recording};
use crate::stream::offer::{Checked, Offer, Part, Work};
use crate::translate::Session;
use crate::{Key, objects};

const MAX_TEMPLATES: usize = 2048;

pub struct Template {
    /// It has the scalars of its first call.
    pub command: Command,
    /// By the command's own slots.
    pub storages: Vec<Arc<Storage>>,
    /// The same, to keep them alive. A rehearsal has none.
    pub memories: Vec<Memory>,
    /// The engine's own, for a launch that is no rehearsal.
    pub kernel: Option<Kernel>,
    /// The arguments that are sub-buffers, with their positions.
    pub sub_buffers: Vec<(usize, Held)>,
    /// Later calls may share it.
    pub is_shared: bool,
}

impl Template {
    /// It keeps nothing alive.
    pub fn of(call: &Call, describe: Describe) -> Option<Self> {
        let mut recording = Recording::default();
        let command = recording.describe(call, describe, None, None).ok()??;
        let (storages, (memories, kernel, sub_buffers, is_shared)) = (recording.storages().into(), Default::default());
        Some(Self { command, storages, memories, kernel, sub_buffers, is_shared })
    }

    /// Whether the host can see what it does with no further call.
    pub fn is_visible(&self) -> bool {
        self.storages.iter().any(|storage| storage.is_open_to_host())
    }

    /// The arguments that a launch takes by value, with their positions.
    pub fn scalars(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let arguments = self.command.launch().into_iter().flat_map(|launch| launch.arguments.iter().enumerate());
        arguments.filter_map(
            |(position, it)| if let Argument::Bytes(bytes) = it { Some((position, &bytes[..])) } else { None },
        )
    }

    pub fn uses(&self, storage: u64) -> bool {
        self.storages.iter().any(|own| own.number == storage)
    }
}

/// The templates of commands that the driver has accepted, for as long as the program holds their buffers.
#[derive(Default)]
pub struct Templates {
    by_key: FxHashMap<Box<[u64]>, Arc<Template>>,
    /// By the number of a storage.
    imports: FxHashMap<u64, Memory>,
    /// Those of the last offer. The key is empty if it can have none.
    key: Vec<u64>,
    pub scalars: Vec<u8>,
}

impl Templates {
    /// It reads the offer's scalars, also if it finds nothing.
    pub fn find(&mut self, call: &Call, offer: &Offer) -> Option<Arc<Template>> {
        self.key.clear();
        self.scalars.clear();
        if self.read(call, offer.work).is_none() {
            self.key.clear();
        }
        self.by_key.get(&self.key[..]).cloned()
    }

    /// The key has all that decides whether the driver accepts the call, and all of its command but the scalars.
    fn read(&mut self, call: &Call, work: Work) -> Option<()> {
        let (objects, key) = (objects::all(), &mut self.key);
        key.extend([call.queue as u64, call.name.as_ptr() as u64]);
        let part = |Part(handle, start, bytes)| {
            Some([handle as u64, objects.memories.get(handle)?.storage.number, start as u64, bytes as u64])
        };
        match work {
            Work::Launch { kernel, global, local, offset } => {
                let kernel = objects.kernels.get(kernel).filter(|kernel| !kernel.has_execution_info)?;
                key.extend([Arc::as_ptr(&kernel.function.build) as u64, kernel.function.keys()?[0]]);
                for sides in [global, local, offset] {
                    key.extend([sides.len()].iter().chain(sides).map(|&side| side as u64));
                }
                for given in &kernel.arguments {
                    key.extend(match *given {
                        Given::Unset | Given::Pointer => return None,
                        // No handle is as small as these.
                        Given::NoValue(bytes) => [0, bytes as u64],
                        Given::Bytes(ref bytes) => {
                            self.scalars.extend_from_slice(bytes);
                            [1, bytes.len() as u64]
                        }
                        Given::Memory { handle, storage } => [handle as u64, storage],
                    });
                }
            }
            Work::Fill { to, pattern } => {
                key.extend(part(to)?.into_iter().chain(pattern.iter().map(|&byte| byte.into())))
            }
            Work::Copy { from, to } => key.extend(part(from)?.into_iter().chain(part(to)?)),
            Work::Write { .. } | Work::Order => return None,
        }
        Some(())
    }

    /// Makes a template fit to be held, for the offer that [`Self::find`] has just missed.
    ///
    /// # Safety
    /// The program holds all that the call names.
    pub unsafe fn add(&mut self, mut new: Template, checked: &Checked, session: &Session) -> Option<Arc<Template>> {
        for storage in &new.storages {
            // SAFETY: the caller's promise.
            let import = || unsafe { session.import(storage) }.ok();
            let memory = self.imports.get(&storage.number).cloned().or_else(import)?;
            new.memories.push(self.imports.entry(storage.number).or_insert(memory).clone());
        }
        for &(position, handle) in &checked.sub_buffers {
            // SAFETY: as above.
            new.sub_buffers.push((position, unsafe { Held::retain(Kind::Memory, handle) }.ok()?));
        }
        let is_value = |kernel: &Kernel, position: usize| {
            matches!(kernel.parameters()[position].kind(), ParameterKind::Number { .. } | ParameterKind::Bytes { .. })
        };
        // A sub-buffer may go while its storage stays, and a null pointer may be any object in the next call.
        new.is_shared = !self.key.is_empty()
            && !checked.has_sub_buffers
            && new.kernel.as_ref().is_none_or(|kernel| new.scalars().all(|(position, _)| is_value(kernel, position)));
        let new = Arc::new(new);
        if self.by_key.len() == MAX_TEMPLATES {
            self.by_key.clear();
        }
        self.by_key.extend(new.is_shared.then(|| (self.key[..].into(), new.clone())));
        Some(new)
    }

    /// For a storage that the program has let go of. It gives our last reference, unless a held command has one.
    pub fn forget(&mut self, storage: u64) -> Option<Memory> {
        let import = self.imports.remove(&storage)?;
        self.by_key.retain(|_, template| !template.uses(storage));
        Some(import)
    }

    /// For a queue that is gone, whose handle may be used again.
    pub fn forget_queue(&mut self, queue: Key) {
        self.by_key.retain(|key, _| key[0] != queue as u64);
    }
}
