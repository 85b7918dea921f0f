//! OpenCL for our own use, which is not observed.

mod held;
pub mod loaders;
mod upload;

use std::ffi::c_void;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{CL_EVENT_COMMAND_EXECUTION_STATUS, CL_SUCCESS};
use uberkernel::Functions;

pub use self::held::{Held, Kind};
pub use self::upload::upload;
use crate::{Failure, Handle, Key, Status};

/// `function!(clFlush)` is that function, with the type that it has in the dispatch table, or an error if it is missing.
macro_rules! function {
    ($name:ident) => {{
        static ADDRESS: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
        let address = *ADDRESS.get_or_init(|| $crate::driver::loaders::unobserved(stringify!($name)) as usize);
        $crate::driver::typed(address, |table| table.$name)
            .ok_or_else(|| $crate::Failure::internal(concat!("the OpenCL loader has no ", stringify!($name))))
    }};
}
pub(crate) use function;

/// For [`function`], which passes the field of the function that is at this address.
pub fn typed<F: Copy>(address: usize, _field: fn(&cl_icd_dispatch) -> Option<F>) -> Option<F> {
    // SAFETY: each field of the table is a function pointer or null.
    unsafe { std::mem::transmute_copy(&address) }
}

/// The table for engines.
pub fn functions() -> Result<&'static Functions, Failure> {
    static FUNCTIONS: OnceLock<Result<Functions, Failure>> = OnceLock::new();
    // SAFETY: each address is that of a loader's function of that name, and loaders stay loaded.
    let load = || Ok(unsafe { Functions::load(loaders::unobserved)? });
    FUNCTIONS.get_or_init(load).as_ref().map_err(Failure::clone)
}

pub fn check(call: &'static str, status: Status) -> Result<(), Failure> {
    if status == CL_SUCCESS { Ok(()) } else { Err(Failure::new(status, format!("{call} failed with status {status}"))) }
}

/// A wait list as OpenCL takes it.
pub fn wait_list(events: &[Handle]) -> (u32, *const Handle) {
    (events.len() as u32, if events.is_empty() { null() } else { events.as_ptr() })
}

type Query = unsafe extern "C" fn(Handle, u32, usize, *mut c_void, *mut usize) -> Status;

/// What a function such as `clGetMemObjectInfo` says of an object, as a list of `T`; `None` if it fails.
///
/// # Safety
/// The object is null or alive, and of the function's kind.
pub unsafe fn ask_all<T: Copy + Default>(query: Result<Query, Failure>, object: Handle, name: u32) -> Option<Vec<T>> {
    let (query, mut bytes) = (query.ok()?, 0);
    // SAFETY: the caller's promise.
    (unsafe { query(object, name, 0, null_mut(), &mut bytes) } == CL_SUCCESS).then_some(())?;
    let mut values = vec![T::default(); bytes.div_ceil(size_of::<T>())];
    // SAFETY: as above, and the list has the room that the driver asked for.
    (unsafe { query(object, name, bytes, values.as_mut_ptr().cast(), null_mut()) } == CL_SUCCESS).then_some(values)
}

/// # Safety
/// As for [`ask_all`].
pub unsafe fn ask<T: Copy + Default>(query: Result<Query, Failure>, object: Handle, name: u32) -> Option<T> {
    // SAFETY: the caller's promise.
    unsafe { ask_all(query, object, name) }?.first().copied()
}

/// # Safety
/// The event is alive.
pub unsafe fn is_complete(event: Handle) -> bool {
    // SAFETY: the caller's promise.
    unsafe { ask(function!(clGetEventInfo), event, CL_EVENT_COMMAND_EXECUTION_STATUS) == Some(opencl_sys::CL_COMPLETE) }
}

/// Whether a value is the handle of an object of the same driver as `known`.
///
/// Every object starts with the address of its driver's dispatch table.
pub fn is_object_like(value: Handle, known: Handle) -> bool {
    const LOWEST_ADDRESS: u64 = 1 << 12;
    let address = value as u64;
    if !(LOWEST_ADDRESS..1 << 56).contains(&address) || !value.cast::<usize>().is_aligned() {
        return false;
    }
    handles_at(value as Key, 1).is_some_and(|table| Some(table) == handles_at(known as Key, 1))
}

/// `None` if the address is not that of so many. Reading memory as a file cannot crash.
pub fn handles_at(address: Key, count: usize) -> Option<Vec<Handle>> {
    let mut bytes = vec![0; count * size_of::<Handle>()];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, address as u64).ok()?;
    Some(bytes.as_chunks().0.iter().map(|&word| Key::from_ne_bytes(word) as Handle).collect())
}
