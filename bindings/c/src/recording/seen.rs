//! The handles in an accepted call, as what they stand for.

use uberkernel::{Engine, foreign};

use super::command::{Argument, Command, Launch, Range};
use super::{Refusal, refusals};
use crate::objects::kernels::{Given, as_handle};
use crate::objects::memory::Place;
use crate::objects::{self, Objects};
use crate::{Handle, Key};

/// It has the engine of the call's queue.
pub struct Seen<'a>(pub &'a Engine);

impl Seen<'_> {
    pub fn place(&self, memory: Handle) -> Result<Place, Refusal> {
        objects::all().memories.get(memory).map(|reference| reference.0.clone()).ok_or(refusals::UNKNOWN_MEMORY)
    }

    pub fn launch(&self, kernel: Handle, range: Range) -> Result<Command, Refusal> {
        let objects = objects::all();
        let kernel = objects.kernels.get(kernel).ok_or(refusals::UNKNOWN_KERNEL)?;
        let arguments =
            kernel.arguments.iter().map(|given| self.argument(&objects, given)).collect::<Result<_, _>>()?;
        if kernel.has_execution_info {
            return Err(refusals::EXECUTION_INFO);
        }
        Ok(Command::Launch(Launch { function: kernel.function.clone(), arguments, range }))
    }

    fn argument(&self, objects: &Objects, given: &Given) -> Result<Argument, Refusal> {
        let (bytes, number) = match given {
            Given::Unset => return Err(refusals::UNSET_ARGUMENT),
            Given::Svm => return Err(refusals::SVM),
            Given::NoValue(size) => return Ok(Argument::NoValue(*size)),
            Given::Bytes(bytes, number) => (bytes, *number),
        };
        match (as_handle(bytes), number) {
            (Some(handle), Some(number)) => {
                let place = objects.memories.get(handle).map(|reference| &reference.0);
                let place = place.filter(|place| place.storage.number == number).ok_or(refusals::RELEASED_ARGUMENT)?;
                Ok(Argument::Memory(place.clone(), handle as Key))
            }
            (Some(handle), None) if objects.samplers.get(handle).is_some() => {
                // SAFETY: the program holds the sampler.
                let sampler = unsafe { foreign::sampler(self.0, handle) }.map_err(|_| refusals::UNKNOWN_SAMPLER)?;
                Ok(Argument::Sampler(sampler, handle as Key))
            }
            _ => Ok(Argument::Bytes(bytes.clone())),
        }
    }
}
