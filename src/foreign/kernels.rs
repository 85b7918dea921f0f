//! A program's kernels, and its launches of them.

use super::Handle;
use crate::device::Program;
use crate::source::{ImageAccess, ImageType, ParamKind, Space, Uses, ValueType};
use crate::{Dims, Engine, ImageKind, Kernel, Module, Result, Task, engine};

pub(super) const HIDDEN_EFFECTS: Uses = Uses::PRINTF.union(Uses::PROGRAM_STATE).union(Uses::ANY_ADDRESS);

/// What a parameter takes, as an argument shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Takes {
    /// A buffer, or null.
    Buffer,
    /// An image.
    Image(ImageKind),
    /// A sampler.
    Sampler,
    /// A size of local memory.
    Local,
    /// This many bytes.
    Bytes(u32),
}

impl Takes {
    pub(super) fn kind(self, is_written: bool) -> ParamKind {
        let access = if is_written { ImageAccess::ReadWrite } else { ImageAccess::ReadOnly };
        match self {
            Self::Buffer => ParamKind::Pointer { space: Space::Global, element: None, is_written },
            Self::Image(kind) => ParamKind::Image(ImageType { kind, access }),
            Self::Sampler => ParamKind::Sampler,
            Self::Local => ParamKind::Pointer { space: Space::Local, element: None, is_written },
            Self::Bytes(size) => ParamKind::Value(ValueType::Bytes(Some(size))),
        }
    }
}

/// A kernel that runs solo from the program's own object, for the reason `why`. It may write all that it is given.
///
/// # Safety
/// `program` is a live program that is built for the engine's device.
pub unsafe fn kernel_of_program(
    engine: &Engine,
    program: Handle,
    name: &str,
    takes: &[Takes],
    why: &str,
) -> Result<Kernel> {
    // SAFETY: the caller's promise.
    let program = unsafe { Program::retain(engine.heap().device().functions(), program) };
    let kinds: Vec<ParamKind> = takes.iter().map(|takes| takes.kind(true)).collect();
    engine::kernel_of_program(engine.heap(), program, name, &kinds, why)
}

/// Whether its kernels may keep values in program-scope variables, which a second build of the source would not share.
pub fn needs_own_program(module: &Module) -> bool {
    module.kernels().iter().any(|kernel| kernel.info().uses.contains(Uses::PROGRAM_STATE))
}

/// The module with the program-scope variables of the program's own object.
///
/// # Safety
/// `program` is a live program that is built for the engine's device, from the module's source and options.
pub unsafe fn on_own_program(engine: &Engine, module: &Module, program: Handle) -> Module {
    // SAFETY: the caller's promise.
    module.on_program(unsafe { Program::retain(engine.heap().device().functions(), program) })
}

/// Whether something keeps the kernel out of every uber-kernel.
pub fn has_obstacle(kernel: &Kernel) -> bool {
    kernel.obstacle().is_some()
}

/// By the driver's account.
pub fn parameter_count(kernel: &Kernel) -> usize {
    kernel.facts().param_count()
}

/// A task with the range of a call of `clEnqueueNDRangeKernel`, and whether it is solo for want of a group size.
///
/// A kernel that can tell its group size, and was given none, must get the one that the driver picks.
pub fn launch(kernel: &Kernel, global: Dims, local: Option<Dims>, offset: Option<Dims>) -> (Task<'_>, bool) {
    let task = kernel.task(global);
    let task = if let Some(offset) = offset { task.offset(offset) } else { task };
    match local {
        Some(local) => (task.local(local), false),
        None if kernel.can_tell_group() && kernel.facts().required_group.is_none() => {
            (task.leave_group_to_driver(), kernel.info().obstacle.is_none())
        }
        None => (task, false),
    }
}

/// Whether it may do more than write its arguments: print, keep variables, or follow addresses. So may any that was not parsed.
pub fn has_hidden_effects(kernel: &Kernel) -> bool {
    kernel.info().uses.intersects(HIDDEN_EFFECTS)
}

/// Whether it is declared with `reqd_work_group_size`.
pub fn has_required_group(kernel: &Kernel) -> bool {
    kernel.facts().required_group.is_some()
}

/// As `clEnqueueNDRangeKernel` takes them.
pub fn sides(dims: Dims) -> Vec<usize> {
    dims.padded(u64::MAX).into_iter().take_while(|&side| side != u64::MAX).map(|side| side as usize).collect()
}
