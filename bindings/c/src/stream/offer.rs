//! A command that could be held back, before the driver has seen it.
//!
//! Errors must be the driver's own, from the call that caused them. So a command is held only if it has the *signature* of one
//! that the driver has accepted, and passes the checks of all that a signature leaves out.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHasher};
use smallvec::SmallVec;
use uberkernel::foreign::exec::Reason;
use uberkernel::foreign::has_required_group;
use uberkernel::{Kernel, ParameterKind};

use super::policy::Kind;
use crate::objects::kernels::{Given, as_handle};
use crate::objects::memory::Reference;
use crate::objects::{self, Objects};
use crate::record::Call;
use crate::{Handle, Key};

/// A longer write costs more to copy than to send.
const MAX_WRITE_BYTES: usize = 4096;
const MAX_SIDE: usize = 1 << 31;

#[derive(Clone, Copy)]
pub struct Offer<'a> {
    /// What its event would say of it.
    pub command_type: u32,
    pub work: Work<'a>,
}

/// A list is empty where the call gave none.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    Launch {
        kernel: Handle,
        global: &'a [usize],
        local: &'a [usize],
        offset: &'a [usize],
    },
    Fill {
        to: Part,
        pattern: &'a [u8],
    },
    Copy {
        from: Part,
        to: Part,
    },
    Write {
        to: Part,
    },
    /// A marker or a barrier.
    Order,
}

/// Some bytes of a `cl_mem`, from a start.
#[derive(Clone, Copy)]
pub struct Part(pub Handle, pub usize, pub usize);

#[derive(Clone, Copy)]
pub struct Identity {
    pub kind: Kind,
    /// The keys of a launch's function and of its source.
    pub code: Option<[u64; 2]>,
}

/// An offer that has passed the checks.
#[derive(Default)]
pub struct Checked {
    pub signature: u64,
    /// The host can see what it does with no further call.
    pub is_visible: bool,
    pub has_sub_buffers: bool,
    /// A launch's arguments that are sub-buffers, with their positions.
    pub sub_buffers: SmallVec<[(usize, Handle); 2]>,
}

impl Offer<'_> {
    /// It is cheap, since commands that pass need it too.
    pub fn identify(&self) -> Result<Identity, Reason> {
        let Work::Launch { kernel, global, .. } = self.work else {
            return Ok(Identity { kind: self.command_type.into(), code: None });
        };
        let code =
            objects::all().kernels.get(kernel).and_then(|kernel| kernel.function.keys()).ok_or(Reason::Kernel)?;
        let items = global.iter().fold(1usize, |items, &side| items.saturating_mul(side));
        Ok(Identity { kind: FxBuildHasher.hash_one((code[0], items.max(1).ilog2() / 2)), code: Some(code) })
    }

    /// `kernel` is the engine's own of a launch, where it has one yet.
    pub fn check(&self, call: &Call, context: Key, kernel: Option<&Kernel>) -> Result<Checked, Reason> {
        let objects = &objects::all();
        let mut check = Check { objects, context, hasher: FxHasher::default(), checked: Checked::default() };
        (call.queue, call.name.as_ptr()).hash(&mut check.hasher);
        check.work(self.work, kernel).ok_or(Reason::Arguments)?;
        Ok(Checked { signature: check.hasher.finish(), ..check.checked })
    }
}

struct Check<'a> {
    objects: &'a Objects,
    context: Key,
    hasher: FxHasher,
    checked: Checked,
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

impl<'a> Check<'a> {
    fn work(&mut self, work: Work, known: Option<&Kernel>) -> Option<()> {
        match work {
            Work::Launch { kernel, global, local, offset } => {
                require(!local.is_empty() || !known.is_some_and(has_required_group))?;
                self.range(global, local, offset).and(self.arguments(kernel, known))
            }
            Work::Fill { to: to @ Part(_, start, bytes), pattern } => {
                let width = pattern.len();
                require(matches!(width, 1 | 2 | 4 | 8) && (start | bytes).is_multiple_of(width))?;
                self.part(to).map(drop)
            }
            Work::Copy { from, to } => {
                let (source, target) = (self.part(from)?, self.part(to)?);
                let overlaps = (source.start + from.1).abs_diff(target.start + to.1) < to.2;
                require(!overlaps || !Arc::ptr_eq(&source.storage, &target.storage))
            }
            // A sub-buffer may have flags of its own against the host's writes.
            Work::Write { to } => require(to.2 <= MAX_WRITE_BYTES && self.part(to)?.storage.handle == to.0 as Key),
            Work::Order => Some(()),
        }
    }

    fn range(&mut self, global: &[usize], local: &[usize], offset: &[usize]) -> Option<()> {
        require((1..=3).contains(&global.len()) && offset.iter().all(|&side| side < MAX_SIDE))?;
        (local, offset.is_empty()).hash(&mut self.hasher);
        for (axis, &side) in global.iter().enumerate() {
            let group = local.get(axis).copied().unwrap_or(1);
            require((1..MAX_SIDE).contains(&side) && side.is_multiple_of(group))?;
            // The limits that drivers have lie just below powers of two.
            (side / group).ilog2().hash(&mut self.hasher);
        }
        Some(())
    }

    fn arguments(&mut self, kernel: Handle, known: Option<&Kernel>) -> Option<()> {
        let kernel = self.objects.kernels.get(kernel).filter(|kernel| !kernel.has_execution_info)?;
        require(known.is_none_or(|known| known.parameters().len() == kernel.arguments.len()))?;
        (Arc::as_ptr(&kernel.function.build), kernel.function.keys(), kernel.arguments.len()).hash(&mut self.hasher);
        for (position, given) in kernel.arguments.iter().enumerate() {
            match given {
                Given::Unset | Given::Pointer => return None,
                Given::NoValue(bytes) => (position, bytes).hash(&mut self.hasher),
                Given::Bytes(bytes) => {
                    let is_value = |kind| matches!(kind, ParameterKind::Number { .. } | ParameterKind::Bytes { .. });
                    require(match known {
                        // Anything but null would be an object that we do not know, and so cannot keep alive.
                        Some(known) => is_value(known.parameters()[position].kind()) || bytes.iter().all(|&it| it == 0),
                        None => as_handle(bytes).is_none_or(|handle| self.objects.samplers.get(handle).is_none()),
                    })?;
                }
                &Given::Memory { handle, storage } => {
                    let buffer = self.buffer(handle as Handle).filter(|buffer| buffer.storage.number == storage)?;
                    if buffer.storage.handle != handle {
                        self.checked.sub_buffers.push((position, handle as Handle));
                    }
                }
            }
        }
        Some(())
    }

    fn part(&mut self, Part(handle, start, bytes): Part) -> Option<&'a Reference> {
        self.buffer(handle)
            .filter(|buffer| bytes > 0 && start.checked_add(bytes).is_some_and(|end| end <= buffer.bytes))
    }

    fn buffer(&mut self, handle: Handle) -> Option<&'a Reference> {
        let buffer = self.objects.memories.get(handle)?;
        // A destructor must not run inside a later call of the program's, or on a thread that has our lock.
        require(!buffer.storage.is_image && !buffer.storage.is_watched() && buffer.storage.context == self.context)?;
        self.checked.has_sub_buffers |= buffer.storage.handle != handle as Key;
        self.checked.is_visible |= buffer.storage.is_open_to_host();
        (buffer.bytes.saturating_sub(1).max(1).ilog2(), buffer.storage.access_flags()).hash(&mut self.hasher);
        Some(buffer)
    }
}
