//! The memory that stands for each of the program's buffers and images in a batch.

use rustc_hash::FxHashMap;
use uberkernel::foreign::Memory;
use uberkernel::{Engine, ScalarType};

use crate::Failure;
use crate::objects::memory::{Place, Storage};

/// Drivers leave room after a buffer, and programs that work today read and write a little of it.
const ROOM_AFTER_TEMPORARY: usize = 4096;

/// By the number of a storage, with the room after it.
#[derive(Default)]
pub struct Bindings(FxHashMap<u64, (Memory, usize)>);

impl Bindings {
    pub fn bind(&mut self, storage: &Storage, memory: Memory) {
        self.0.insert(storage.number, (memory, 0));
    }

    pub fn bind_temporary(&mut self, engine: &Engine, storage: &Storage) -> Result<(), Failure> {
        let room = ROOM_AFTER_TEMPORARY.min((engine.device().max_buffer_bytes as usize).saturating_sub(storage.bytes));
        let temporary = engine.any_temporary(ScalarType::UChar, storage.bytes + room)?;
        temporary.set_name(&format!("temporary{}", self.0.len()));
        self.0.insert(storage.number, (temporary.into(), room));
        Ok(())
    }

    pub fn exact(&self, place: &Place) -> Result<Memory, Failure> {
        self.find(place, false)
    }

    /// For a kernel, which may run past the end.
    pub fn with_room(&self, place: &Place) -> Result<Memory, Failure> {
        self.find(place, place.start + place.bytes == place.storage.bytes)
    }

    fn find(&self, place: &Place, has_room: bool) -> Result<Memory, Failure> {
        let found = self.0.get(&place.storage.number);
        let (memory, room) = found.ok_or_else(|| Failure::internal("a command uses memory that was not recorded"))?;
        if place.storage.is_image {
            return Ok(memory.clone());
        }
        Ok(memory.part(place.start, place.bytes + if has_room { *room } else { 0 })?)
    }
}
