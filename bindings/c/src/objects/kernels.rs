//! The program's `cl_kernel`s, and the arguments that each has now.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use opencl_sys::{CL_KERNEL_FUNCTION_NAME, CL_PROGRAM_NUM_KERNELS};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use uberkernel::foreign::{BuiltSource, Usage};

use super::all;
use super::programs::{self, Build};
use crate::driver::{self, function};
use crate::{Handle, Key};

/// What a kernel runs. Libraries make a new `cl_kernel` of the same function for each launch.
pub struct Function {
    pub program: Key,
    pub name: Box<str>,
    pub build: Arc<Build>,
    keys: OnceLock<Option<[u64; 2]>>,
}

impl Function {
    /// One that no program has, and so can only be built anew.
    pub fn of_source(source: Arc<BuiltSource>, name: &str) -> Self {
        Self { program: 0, name: name.into(), build: Build::of(Some(source)), keys: OnceLock::new() }
    }

    /// Numbers for itself and for its source, which are the same in every process. `None` if that source is not known.
    pub fn keys(&self) -> Option<[u64; 2]> {
        let of_source = |source| [FxBuildHasher.hash_one((source, &self.name)), source];
        *self.keys.get_or_init(|| self.build.source.as_deref().map(programs::key_of).map(of_source))
    }

    /// Whether it seems to do more than write its arguments. It parses the source, as [`Self::usage`] does.
    pub fn has_hidden_effects(&self) -> bool {
        self.build.source.as_ref().is_none_or(|source| source.has_hidden_effects(&self.name))
    }

    /// What it does with an argument. The first question about a program parses its source.
    pub fn usage(&self, position: usize) -> Usage {
        self.build.source.as_ref().map_or(Usage::Updates, |source| source.usage(&self.name, position))
    }
}

/// An argument as it was set. Its parameter's type is not known yet.
#[derive(Clone, Default, PartialEq)]
pub enum Given {
    #[default]
    Unset,
    /// Local memory of this size, or a null buffer.
    NoValue(usize),
    Bytes(SmallVec<[u8; 16]>),
    /// The handle of a buffer or an image.
    Memory {
        handle: Key,
        /// The number of the storage that had that handle at the time.
        storage: u64,
    },
    /// A pointer to shared virtual memory, or to the like from an extension.
    Pointer,
}

#[derive(Clone)]
pub struct Kernel {
    pub function: Arc<Function>,
    pub arguments: Vec<Given>,
    /// The [period](super::start_period) in which each was set.
    periods: Vec<u64>,
    pub has_execution_info: bool,
}

impl Kernel {
    /// The driver has accepted `index`, which is thus a small number.
    #[inline]
    fn set(&mut self, index: u32, given: Given, period: u64) {
        let index = index as usize;
        if index >= self.arguments.len() {
            self.arguments.resize(index + 1, Given::Unset);
            self.periods.resize(index + 1, 0);
        }
        (self.arguments[index], self.periods[index]) = (given, period);
    }

    /// The arguments that were last set before this period, with their positions.
    pub fn set_before(&self, period: u64) -> impl Iterator<Item = (usize, &Given)> {
        self.arguments.iter().enumerate().filter(move |&(position, _)| self.periods[position] < period)
    }
}

/// The handle that these bytes would be.
#[inline]
pub fn as_handle(bytes: &[u8]) -> Option<Handle> {
    bytes.try_into().ok().map(|bytes| Key::from_ne_bytes(bytes) as Handle)
}

/// # Safety
/// The driver has just made the kernel from the program.
pub unsafe fn add(kernel: Handle, program: Handle, name: &[u8]) {
    // SAFETY: the caller's promise.
    let build = unsafe { programs::build_of(program) };
    let function = Arc::new(Function {
        program: program as Key,
        name: String::from_utf8_lossy(name).into(),
        build,
        keys: OnceLock::new(),
    });
    all()
        .kernels
        .add(kernel, Kernel { function, arguments: Vec::new(), periods: Vec::new(), has_execution_info: false });
}

/// # Safety
/// The driver has just made all the program's kernels, at the start of `room`.
pub unsafe fn add_all(program: Handle, room: &[Handle]) {
    // SAFETY: the caller's promise.
    let count = unsafe { driver::ask(function!(clGetProgramInfo), program, CL_PROGRAM_NUM_KERNELS) }.unwrap_or(0);
    for &kernel in room.iter().take(count) {
        // SAFETY: as above.
        let name = unsafe { driver::ask_all::<u8>(function!(clGetKernelInfo), kernel, CL_KERNEL_FUNCTION_NAME) };
        if let Some(name) = name {
            // SAFETY: as above.
            unsafe { add(kernel, program, name.strip_suffix(&[0]).unwrap_or(&name)) };
        }
    }
}

pub fn add_clone(kernel: Handle, original: Handle) {
    let kernels = &mut all().kernels;
    if let Some(original) = kernels.get(original).cloned() {
        kernels.add(kernel, original);
    }
}

pub fn any_of_program(program: Handle) -> bool {
    all().kernels.values().any(|kernel| kernel.function.program == program as Key)
}

#[inline]
pub fn set_argument(kernel: Handle, index: u32, size: usize, value: Option<&[u8]>) {
    let mut objects = all();
    let given = value.map_or(Given::NoValue(size), |bytes| {
        match as_handle(bytes).and_then(|handle| Some((handle as Key, objects.memories.get(handle)?))) {
            Some((handle, memory)) => Given::Memory { handle, storage: memory.storage.number },
            None => Given::Bytes(SmallVec::from_slice(bytes)),
        }
    });
    let period = objects.period;
    if let Some(kernel) = objects.kernels.get_mut(kernel) {
        kernel.set(index, given, period);
    }
}

/// Does as [`set_argument`] if the kernel has this value already, and says so.
#[inline]
pub fn set_argument_again(kernel: Handle, index: u32, value: &[u8]) -> bool {
    let is_same = |kernel: &&mut Kernel| matches!(kernel.arguments.get(index as usize), Some(Given::Bytes(own)) if **own == *value);
    let super::Objects { kernels, period, .. } = &mut *all();
    kernels.get_mut(kernel).filter(is_same).map(|kernel| kernel.periods[index as usize] = *period).is_some()
}

pub fn set_pointer_argument(kernel: Handle, index: u32) {
    if let Some(kernel) = all().kernels.get_mut(kernel) {
        kernel.set(index, Given::Pointer, 0);
    }
}

pub fn note_execution_info(kernel: Handle) {
    if let Some(kernel) = all().kernels.get_mut(kernel) {
        kernel.has_execution_info = true;
    }
}
