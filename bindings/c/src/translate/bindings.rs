//! The memory that stands for each slot in a batch.

use rustc_hash::{FxHashMap, FxHashSet};
use uberkernel::ScalarType;
use uberkernel::foreign::Memory;

use super::Session;
use crate::Failure;
use crate::commands::{Bytes, Command, Origin, Place};

/// Drivers leave room after a buffer, and programs that work today read and write a little of it.
const ROOM_AFTER_TEMPORARY: usize = 4096;
/// The host's data is packed into buffers of about this size, since an uber-kernel can take only so many.
const PACK_BYTES: usize = 1 << 20;
/// Enough for the widest copy and the largest pixel.
const ALIGNMENT: usize = 16;

pub enum Binding {
    Memory(Memory),
    /// A buffer of this size with no contents outside a run.
    Temporary(usize),
}

struct Bound {
    memory: Memory,
    /// Where the program's buffer ends, and how much room there is after that.
    room: Option<(usize, usize)>,
}

pub struct Bindings {
    slots: Vec<Bound>,
    /// A loop often writes the same bytes at each step.
    host_data: FxHashMap<Bytes, Memory>,
}

impl Bindings {
    /// `slots` has a binding for each slot of the commands, in order.
    pub fn new(session: &Session, commands: &[Command], slots: Vec<Binding>) -> Result<Self, Failure> {
        let engine = &session.engine;
        let bind = |(slot, binding)| match binding {
            Binding::Memory(memory) => Ok(Bound { memory, room: None }),
            Binding::Temporary(bytes) => {
                let room = ROOM_AFTER_TEMPORARY.min((engine.device().max_buffer_bytes as usize).saturating_sub(bytes));
                let temporary = engine.any_temporary(ScalarType::UChar, bytes + room)?;
                temporary.set_name(&format!("temporary{slot}"));
                Ok(Bound { memory: temporary.into(), room: Some((bytes, room)) })
            }
        };
        let slots = slots.into_iter().enumerate().map(bind).collect::<Result<_, Failure>>()?;
        Ok(Self { slots, host_data: upload_host_data(session, commands)? })
    }

    pub fn exact(&self, place: Place) -> Result<Memory, Failure> {
        self.find(place, false)
    }

    /// For a kernel, which may run past the end.
    pub(super) fn with_room(&self, place: Place) -> Result<Memory, Failure> {
        self.find(place, true)
    }

    pub(super) fn host_data(&self, bytes: &Bytes) -> Result<Memory, Failure> {
        self.host_data.get(bytes).cloned().ok_or_else(|| Failure::internal("a command's data was not uploaded"))
    }

    pub(super) fn origin(&self, origin: &Origin) -> Result<Memory, Failure> {
        match origin {
            Origin::Device(place) => self.exact(*place),
            Origin::Host(bytes) => self.host_data(bytes),
        }
    }

    fn find(&self, place: Place, wants_room: bool) -> Result<Memory, Failure> {
        let Bound { memory, room } =
            self.slots.get(place.slot).ok_or_else(|| Failure::internal("a slot is not bound"))?;
        if memory.image_kind().is_some() {
            return Ok(memory.clone());
        }
        let room = room.filter(|&(end, _)| wants_room && end == place.start + place.bytes).map_or(0, |(_, room)| room);
        Ok(memory.part(place.start, place.bytes + room)?)
    }
}

fn upload_host_data(session: &Session, commands: &[Command]) -> Result<FxHashMap<Bytes, Memory>, Failure> {
    let pieces = commands.iter().filter_map(|command| match (command, command.origin()) {
        (_, Some(Origin::Host(bytes))) => Some(bytes),
        (Command::Fill { to, pattern }, _) if super::copies::as_element(pattern, *to).is_none() => Some(pattern),
        _ => None,
    });
    let mut seen = FxHashSet::default();
    let mut pieces = pieces.filter(|&bytes| seen.insert(bytes)).peekable();
    let mut uploaded = FxHashMap::default();
    while pieces.peek().is_some() {
        let (mut pack, mut starts) = (Vec::new(), Vec::new());
        while let Some(bytes) = pieces.next_if(|bytes| pack.is_empty() || pack.len() + bytes.len() <= PACK_BYTES) {
            starts.push((bytes, pack.len()));
            pack.extend_from_slice(bytes);
            pack.resize(pack.len().max(1).next_multiple_of(ALIGNMENT), 0);
        }
        let buffer = session.constant(&pack)?;
        for (bytes, start) in starts {
            uploaded.insert(bytes.clone(), buffer.part(start, bytes.len())?);
        }
    }
    Ok(uploaded)
}
