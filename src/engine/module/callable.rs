//! The user's own text, ready for a solo launch.

use std::sync::{Arc, Mutex, MutexGuard};

use super::text::{KernelText, Text};
use crate::device::{Build, BuildError, Device, KernelObject, Program};
use crate::engine::session::lock;
use crate::error::Result;
use crate::source::Uses;
use crate::stitch;

/// A kernel that is ready to be given arguments.
pub(crate) struct Callable {
    program: Program,
    name: String,
    object: Mutex<KernelObject>,
}

impl Callable {
    pub(super) fn new(program: Program, name: &str) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { object: Mutex::new(program.kernel(name)?), program, name: name.to_owned() }))
    }

    /// One that adds an offset to each pointer and calls the kernel; `None` if the driver cannot build that.
    pub(super) fn wrapping(device: &Device, text: &Text, kernel: &KernelText) -> Result<Option<Arc<Self>>> {
        let KernelText { info, facts } = kernel;
        if text.opaque.is_some() {
            return Ok(None);
        }
        if info.uses.contains(Uses::SUB_GROUPS) && info.obstacle.is_some() {
            log::info!("slices for {} are copied, since a wrapper could lose its sub-group size", info.name);
            return Ok(None);
        }
        let wrapper = stitch::wrapper(info, text.unit.as_ref(), facts.required_group, facts.name != info.name)?;
        let whole = [&text.flattened, wrapper.as_bytes()].concat();
        let build = Build {
            text: &whole,
            options: &text.stitch_options,
            needs_registers: false,
            ..text.build(device.profile())
        };
        match device.program(build, None) {
            Ok(built) => Self::new(built.program, stitch::WRAPPER).map(Some),
            Err(BuildError::Rejected(log)) => {
                log::info!("slices for {} are copied, since its wrapper does not build: {log}", info.name);
                Ok(None)
            }
            Err(BuildError::Failed(error)) => Err(error),
        }
    }

    /// The object that all plans share. Hold it from the first argument to the launch.
    pub fn shared_object(&self) -> MutexGuard<'_, KernelObject> {
        lock(&self.object)
    }

    pub fn new_object(&self) -> Result<KernelObject> {
        self.program.kernel(&self.name)
    }
}
