//! A batch on copies of its memory, so that it can run many times from the same inputs.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use crate::device::host_zeros;
use crate::engine::{Memory, Recording, View};
use crate::error::Invariant;
use crate::schedule::{Problem, Strategy, review};
use crate::work::{By, Id, Resource};
use crate::{Engine, Result};

pub(super) type Contents = By<Resource, Vec<u8>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Placement {
    /// As the originals are: in arenas, or each in a buffer of its own.
    Alike,
    /// The same, with a guard band on each side of each buffer.
    Guarded,
    /// The same, and each temporary is an ordinary buffer or image too.
    GuardedAndStored,
    /// Each in a buffer of its own, temporaries too, as a program without this library has them.
    Apart,
}

/// Images cannot be packed, and a large buffer would only be copied once more.
fn is_packed(view: &View) -> bool {
    !view.memory.is_image() && view.bytes < 128 << 10
}

/// The contents of the views that `wanted` picks; the others, and temporaries, are left empty.
fn read(engine: &Engine, views: &By<Resource, View>, wanted: impl Fn(Id<Resource>) -> bool) -> Result<Contents> {
    let picked = || views.entries().filter(|(resource, view)| wanted(*resource) && !view.memory.is_temporary());
    let packed = engine.read_many(picked().filter(|(_, view)| is_packed(view)).map(|(_, view)| view.clone()))?;
    let mut pieces = (0..).map_while(|index| packed.bytes(index));
    let mut contents = By::repeat(Vec::new(), views.len());
    for (resource, view) in picked() {
        if is_packed(view) {
            contents[resource] = pieces.next().or_internal("a packed read lacks a buffer")?.to_vec();
        } else {
            contents[resource] = host_zeros(view.bytes as usize)?;
            view.read(engine.heap(), &mut contents[resource])?;
        }
    }
    Ok(contents)
}

/// What the batch's memory holds now.
pub(super) fn snapshot(engine: &Engine, recording: &Recording) -> Result<Contents> {
    snapshot_of(engine, recording, |_| true)
}

/// Like [`snapshot`], but the resources that `wanted` does not pick are left empty.
pub(super) fn snapshot_of(
    engine: &Engine,
    recording: &Recording,
    wanted: impl Fn(Id<Resource>) -> bool,
) -> Result<Contents> {
    read(engine, &recording.memories().map(|memory| View::whole(memory.clone())), wanted)
}

/// Differs between buffers, so that a copy from band to band shows, and reads as small floats, so that a sum does.
fn guard_byte(resource: Id<Resource>, at: usize) -> u8 {
    0x30 | ((resource.index() as u32).wrapping_mul(0x9e37_79b9).wrapping_add(at as u32).wrapping_mul(0x85eb_ca6b) >> 28)
        as u8
}

pub(super) struct Replica {
    pub engine: Engine,
    pub recording: Arc<Recording>,
    /// By resource of the original: the whole copy, and the part of it between the guard bands.
    wholes: By<Resource, View>,
    insides: By<Resource, View>,
    originals: By<Resource, Memory>,
}

/// The first guard byte that changed.
#[derive(Clone, Copy)]
pub(super) struct Trespass {
    pub resource: Id<Resource>,
    /// From the buffer's start.
    pub byte: i64,
}

/// What a run has left.
pub(super) struct Outcome {
    pub contents: Contents,
    pub trespass: Option<Trespass>,
}

impl Replica {
    /// Its contents are undefined until [`Self::reset`]. `engine` may be another than the batch's own.
    pub fn new(engine: &Engine, original: &Recording, placement: Placement) -> Result<Self> {
        let heap = engine.heap();
        let under_images: HashSet<usize> = original.images().iter().map(|image| image.view().memory.key()).collect();
        let mut wholes = By::default();
        let mut insides = By::default();
        for memory in original.memories().iter() {
            if memory.is_temporary() && matches!(placement, Placement::Alike | Placement::Guarded) {
                insides.push(View::whole(memory.clone()));
                wholes.push(View::whole(memory.clone()));
                continue;
            }
            // Some drivers make an image only over the start of a buffer of its own.
            let placement = if under_images.contains(&memory.key()) { Placement::Apart } else { placement };
            let bytes = memory.bytes();
            let guard = bytes.clamp(1024, 64 << 10).next_multiple_of(heap.profile().base_align.max(128));
            let has_room = !memory.is_image() && bytes + 2 * guard <= engine.device().max_buffer_bytes;
            let guard = if matches!(placement, Placement::Guarded | Placement::GuardedAndStored) && has_room {
                guard
            } else {
                0
            };
            let whole = View::whole(memory.blank_copy(heap, 2 * guard, placement != Placement::Apart)?);
            whole.memory.take_name_of(memory);
            insides.push(whole.part(guard, bytes));
            wholes.push(whole);
        }
        let mut recording = Arc::new(original.moved_to(heap, &insides)?);
        // The baselines launch its tasks with no plan, which would do this.
        let (work, cases) = (recording.work(), &recording.cases());
        let problem = Problem { work, cases, profile: heap.profile(), strategy: Strategy::Separate };
        let corrections = review(problem, work.tasks().ids());
        Recording::correct(&mut recording, &corrections);
        Ok(Self { engine: engine.clone(), recording, wholes, insides, originals: original.memories().clone() })
    }

    /// Puts `initial` in the resources that `wanted` picks.
    pub fn reset(&self, initial: &Contents, wanted: impl Fn(Id<Resource>) -> bool) -> Result<()> {
        let heap = self.engine.heap();
        let mut writes = Vec::new();
        for (resource, bytes) in initial.entries().filter(|(resource, _)| wanted(*resource)) {
            let (whole, inside, original) =
                (&self.wholes[resource], &self.insides[resource], &self.originals[resource]);
            if whole.memory.is_temporary() || bytes.is_empty() {
                // There is nothing to put there, or nowhere to put it.
            } else if is_packed(whole) {
                writes.push((inside.clone(), Cow::Borrowed(&bytes[..])));
            } else if original.is_image() || original.is_temporary() || original.check_owner(heap).is_err() {
                inside.write(heap, bytes)?;
            } else {
                // The originals never change, and a copy on the device is many times faster.
                let mut queue = heap.session().queue();
                queue.copy(
                    (original.root(), original.base()),
                    (inside.memory.root(), inside.address()),
                    inside.bytes,
                )?;
                inside.memory.note_write();
            }
            let guard = inside.start;
            for start in [0, guard + inside.bytes].into_iter().filter(|_| guard > 0) {
                let band = (start..start + guard).map(|at| guard_byte(resource, at as usize));
                writes.push((whole.part(start, guard), band.collect()));
            }
        }
        self.engine.write_many(writes.iter().map(|(view, bytes)| (view.clone(), &bytes[..])))
    }

    /// The contents of the resources that `wanted` picks; the others, and temporaries, are left empty.
    pub fn contents(&self, wanted: &By<Resource, bool>) -> Result<Contents> {
        read(&self.engine, &self.wholes, |resource| wanted[resource] && !self.originals[resource].is_temporary())
    }

    /// Some of the bytes between the guard bands of one resource.
    pub fn inside(&self, resource: Id<Resource>, part: Range<u64>) -> Result<Vec<u8>> {
        let view = self.insides[resource].part(part.start, part.end - part.start);
        let mut bytes = host_zeros(view.bytes as usize)?;
        view.read(self.engine.heap(), &mut bytes).map(|()| bytes)
    }

    pub fn outcome(&self) -> Result<Outcome> {
        let mut contents = read(&self.engine, &self.wholes, |_| true)?;
        let mut trespass = None;
        for (resource, inside) in self.insides.entries().filter(|(_, inside)| !inside.memory.is_temporary()) {
            let bytes = &mut contents[resource];
            let (start, end) = (inside.start as usize, (inside.start + inside.bytes) as usize);
            let changed = (end..bytes.len()).chain((0..start).rev()).find(|&at| bytes[at] != guard_byte(resource, at));
            trespass = trespass.or(changed.map(|at| Trespass { resource, byte: at as i64 - start as i64 }));
            bytes.truncate(if self.originals[resource].is_temporary() { start } else { end });
            bytes.drain(..start);
            bytes.shrink_to_fit();
        }
        Ok(Outcome { contents, trespass })
    }
}
