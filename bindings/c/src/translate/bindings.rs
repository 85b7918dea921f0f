//! The memory that stands for each slot in a batch.

use uberkernel::ScalarType;
use uberkernel::foreign::Memory;

use super::Session;
use crate::Failure;
use crate::commands::Place;

/// Drivers leave room after a buffer, and programs that work today read and write a little of it.
const ROOM_AFTER_TEMPORARY: usize = 4096;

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
}

impl Bindings {
    /// `slots` has a binding for each slot of the commands, in order.
    pub fn new(session: &Session, slots: Vec<Binding>) -> Result<Self, Failure> {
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
        Ok(Self { slots })
    }

    pub fn exact(&self, place: Place) -> Result<Memory, Failure> {
        self.find(place, false)
    }

    /// For a kernel, which may run past the end.
    pub(super) fn with_room(&self, place: Place) -> Result<Memory, Failure> {
        self.find(place, true)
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
