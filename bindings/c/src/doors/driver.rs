//! OpenCL for our own use, which is not observed.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use uberkernel::Functions;
use uberkernel::ocl::ffi::CL_SUCCESS;

use super::layer;
use crate::{Failure, Handle, Key, Status};

/// The function of this name in the loader, or in another library that stands before it as this one does.
pub(super) fn in_loader(name: &str) -> *const c_void {
    let Ok(name) = CString::new(name) else { return null() };
    let next = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) };
    if !next.is_null() {
        return next;
    }
    // A program that lists the loader before this library leaves nothing after it.
    let loader = unsafe { libc::dlopen(c"libOpenCL.so.1".as_ptr(), libc::RTLD_LAZY) };
    if loader.is_null() { null() } else { unsafe { libc::dlsym(loader, name.as_ptr()) } }
}

/// The table for engines.
pub fn functions() -> Result<&'static Functions, Failure> {
    static FUNCTIONS: OnceLock<Result<Functions, Failure>> = OnceLock::new();
    let load = || {
        if !layer::is_loaded() {
            // A loader takes its layers at its first call, and from then on its own functions lead back here.
            unsafe { uberkernel::ocl::ffi::clGetPlatformIDs(0, null_mut(), &mut 0) };
        }
        Ok(unsafe { Functions::load(if layer::is_loaded() { layer::below } else { in_loader })? })
    };
    FUNCTIONS.get_or_init(load).as_ref().map_err(Failure::clone)
}

type Query = unsafe extern "system" fn(Handle, u32, usize, *mut c_void, *mut usize) -> Status;

/// What a function such as `clGetMemObjectInfo` says of an object, as a list of `T`; `None` if it fails.
///
/// # Safety
/// The object is null or alive, and of the function's kind.
pub unsafe fn ask_all<T: Copy + Default>(function: &str, object: Handle, name: u32) -> Option<Vec<T>> {
    let query = unsafe { std::mem::transmute::<*const c_void, Option<Query>>(functions().ok()?.address(function))? };
    let mut bytes = 0;
    (unsafe { query(object, name, 0, null_mut(), &mut bytes) } == CL_SUCCESS).then_some(())?;
    let mut values = vec![T::default(); bytes.div_ceil(size_of::<T>())];
    (unsafe { query(object, name, bytes, values.as_mut_ptr().cast(), null_mut()) } == CL_SUCCESS).then_some(values)
}

/// # Safety
/// As for [`ask_all`].
pub unsafe fn ask<T: Copy + Default>(function: &str, object: Handle, name: u32) -> Option<T> {
    unsafe { ask_all(function, object, name) }?.first().copied()
}

/// A reference of our own to one of the program's `cl_program`s.
pub struct HeldProgram(Key);

impl HeldProgram {
    /// # Safety
    /// The program is alive.
    pub unsafe fn new(program: Key) -> Self {
        unsafe { count("clRetainProgram", program) };
        Self(program)
    }
}

impl Drop for HeldProgram {
    fn drop(&mut self) {
        unsafe { count("clReleaseProgram", self.0) };
    }
}

unsafe fn count(function: &str, object: Key) {
    type Count = unsafe extern "system" fn(Handle) -> Status;
    if let Ok(table) = functions() {
        unsafe { std::mem::transmute::<*const c_void, Count>(table.address(function))(object as Handle) };
    }
}
