//! The program's `cl_kernel`s, and the arguments that each has now.

use std::sync::Arc;

use smallvec::SmallVec;
use uberkernel::ocl::ffi::{CL_KERNEL_FUNCTION_NAME, CL_PROGRAM_NUM_KERNELS};

use super::all;
use super::programs::Build;
use crate::doors::driver;
use crate::{Handle, Key};

/// What a kernel runs. Libraries make a new `cl_kernel` of the same function for each launch.
pub struct Function {
    pub program: Key,
    pub name: Box<str>,
    /// `None` if its source is not known.
    pub build: Option<Arc<Build>>,
}

/// An argument as it was set. Its parameter's type is not known yet, so a buffer is only the bytes of its handle.
#[derive(Clone, Default)]
pub enum Given {
    #[default]
    Unset,
    /// Local memory of this size, or a null buffer.
    NoValue(usize),
    /// With the number of the storage that had such a handle at the time, if any did.
    Bytes(SmallVec<[u8; 16]>, Option<u64>),
    Svm,
}

#[derive(Clone)]
pub struct Kernel {
    pub function: Arc<Function>,
    pub arguments: Vec<Given>,
    pub has_execution_info: bool,
}

impl Kernel {
    /// The handles among its arguments that were those of buffers or images.
    pub fn memories(&self) -> impl Iterator<Item = Handle> {
        self.arguments
            .iter()
            .filter_map(|given| if let Given::Bytes(bytes, Some(_)) = given { as_handle(bytes) } else { None })
    }

    /// The driver has accepted `index`, which is thus a small number.
    #[inline]
    fn set(&mut self, index: u32, given: Given) {
        let index = index as usize;
        if index >= self.arguments.len() {
            self.arguments.resize(index + 1, Given::Unset);
        }
        self.arguments[index] = given;
    }
}

/// The handle that these bytes would be.
#[inline]
pub fn as_handle(bytes: &[u8]) -> Option<Handle> {
    bytes.try_into().ok().map(|bytes| Key::from_ne_bytes(bytes) as Handle)
}

pub fn add(kernel: Handle, program: Handle, name: &[u8]) {
    let mut objects = all();
    let build = objects.programs.get(program).and_then(|program| program.build.clone());
    let function = Arc::new(Function { program: program as Key, name: String::from_utf8_lossy(name).into(), build });
    objects.kernels.add(kernel, Kernel { function, arguments: Vec::new(), has_execution_info: false });
}

/// # Safety
/// The driver has just made all the program's kernels, at the start of `room`.
pub unsafe fn add_all(program: Handle, room: &[Handle]) {
    // SAFETY: the caller's promise.
    let count = unsafe { driver::ask("clGetProgramInfo", program, CL_PROGRAM_NUM_KERNELS) }.unwrap_or(0);
    for &kernel in room.iter().take(count) {
        // SAFETY: as above.
        if let Some(name) = unsafe { driver::ask_all::<u8>("clGetKernelInfo", kernel, CL_KERNEL_FUNCTION_NAME) } {
            add(kernel, program, name.strip_suffix(&[0]).unwrap_or(&name));
        }
    }
}

pub fn add_clone(kernel: Handle, original: Handle) {
    let kernels = &mut all().kernels;
    if let Some(original) = kernels.get(original).cloned() {
        kernels.add(kernel, original);
    }
}

#[inline]
pub fn set_argument(kernel: Handle, index: u32, size: usize, value: Option<&[u8]>) {
    let mut objects = all();
    let given = value.map_or(Given::NoValue(size), |bytes| {
        let memory = as_handle(bytes).and_then(|handle| objects.memories.get(handle));
        Given::Bytes(SmallVec::from_slice(bytes), memory.map(|memory| memory.0.storage.number))
    });
    if let Some(kernel) = objects.kernels.get_mut(kernel) {
        kernel.set(index, given);
    }
}

pub fn set_svm_argument(kernel: Handle, index: u32) {
    if let Some(kernel) = all().kernels.get_mut(kernel) {
        kernel.set(index, Given::Svm);
    }
}

pub fn note_execution_info(kernel: Handle) {
    if let Some(kernel) = all().kernels.get_mut(kernel) {
        kernel.has_execution_info = true;
    }
}
