//! The OpenCL entry points that this library has, and the two ways in which a program's calls reach them.
//!
//! A program that links or preloads the library finds them by their symbols. One that opens or bundles a loader comes
//! through the `layer`. A call that passes both ways is observed at the first. Our own calls go round both, by way of
//! `driver`.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every pointer is as OpenCL's specification has it")]
#![allow(clippy::too_many_arguments, non_snake_case, reason = "the functions are OpenCL's")]

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicPtr, Ordering};

use opencl_sys::{CL_INVALID_OPERATION, CL_INVALID_VALUE, CL_SUCCESS};

use crate::driver::loaders::{self, MAX_LOADERS};
use crate::failure::observe;
use crate::{Handle, Status};

macro_rules! with_events_of_driver {
    ($count:ident, $waits:ident, $sends:literal) => {
        let replaced = $crate::stream::events::WaitList::of(unsafe { $crate::list($waits, $count) }, $sends);
        let ($count, $waits) = replaced.as_ref().map_or(($count, $waits), |it| $crate::driver::wait_list(&it.events));
    };
}

/// Defines each function as a symbol, and for each loader's dispatch table. In its body, `forward()` makes the call
/// itself. A body that must change an argument names a second closure, which takes them all.
///
/// A function that takes a wait list names its count and its pointer in brackets. The driver then gets its own events in
/// the place of ours, and so does the body, except for those whose commands are still held.
macro_rules! intercept {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) -> $result:ty $([$count:ident, $waits:ident])? {
        |$forward:pat_param $(, $with:ident)?| $body:expr
    })*) => {
        $(
            #[unsafe(no_mangle)]
            unsafe extern "system" fn $name($($parameter: $type),*) -> $result {
                unsafe { $name::enter($crate::intercept::Way::Symbol, $($parameter),*) }
            }

            mod $name {
                use $crate::intercept::{EntryPoint, Unavailable, Way};
                use super::*;

                pub static ENTRY_POINT: EntryPoint = EntryPoint::new(
                    stringify!($name),
                    std::mem::offset_of!(opencl_sys::cl_icd::cl_icd_dispatch, $name),
                    [by_layer::<0> as _, by_layer::<1> as _, by_layer::<2> as _, by_layer::<3> as _],
                );

                unsafe extern "system" fn by_layer<const LOADER: usize>($($parameter: $type),*) -> $result {
                    unsafe { enter(Way::Layer(LOADER), $($parameter),*) }
                }

                pub unsafe fn enter(way: Way, $($parameter: $type),*) -> $result {
                    let Some(next) = ENTRY_POINT.next(way) else { return Unavailable::RESULT };
                    let next: unsafe extern "system" fn($($type),*) -> $result = unsafe { std::mem::transmute(next) };
                    if way != Way::Symbol && ENTRY_POINT.was_just_seen() {
                        return unsafe { next($($parameter),*) };
                    }
                    $(with_events_of_driver!($count, $waits, false);)?
                    let with = |$($parameter),*| {
                        $(with_events_of_driver!($count, $waits, true);)?
                        ENTRY_POINT.pass(way, || unsafe { next($($parameter),*) })
                    };
                    let $forward = || with($($parameter),*);
                    $(let $with = with;)?
                    #[allow(unused_unsafe, reason = "most bodies read the call's pointers")]
                    unsafe { $body }
                }
            }
        )*

        pub static ENTRY_POINTS: &[&$crate::intercept::EntryPoint] = &[$(&$name::ENTRY_POINT),*];
    };
}

mod commands;
mod dlopen;
mod enqueue;
mod events;
mod extensions;
mod layer;
mod lifetimes;
mod programs;
mod refused;

fn entry_points() -> impl Iterator<Item = &'static EntryPoint> {
    let files = [
        commands::ENTRY_POINTS,
        events::ENTRY_POINTS,
        extensions::ENTRY_POINTS,
        lifetimes::ENTRY_POINTS,
        programs::ENTRY_POINTS,
        refused::ENTRY_POINTS,
    ];
    files.into_iter().flatten().copied()
}

/// How a call has come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Symbol,
    /// Through the loader of this number.
    Layer(usize),
}

/// What a call gives if the loader lacks the function.
trait Unavailable {
    const RESULT: Self;
}

impl Unavailable for Status {
    const RESULT: Self = CL_INVALID_OPERATION;
}

impl Unavailable for Handle {
    const RESULT: Self = null_mut();
}

thread_local! {
    /// The function whose call has come by its symbol, and is on its way through the loader.
    static PASSING: Cell<*const EntryPoint> = const { Cell::new(null()) };
}

struct EntryPoint {
    name: &'static str,
    /// In the dispatch table.
    position: usize,
    by_layer: [*const c_void; MAX_LOADERS],
    /// Where a call that has come by its symbol goes on to.
    next_symbol: AtomicPtr<c_void>,
}

// SAFETY: its plain pointers are those of functions, and never change.
unsafe impl Sync for EntryPoint {}

impl EntryPoint {
    const fn new(name: &'static str, offset: usize, by_layer: [*const c_void; MAX_LOADERS]) -> Self {
        Self { name, position: offset / size_of::<usize>(), by_layer, next_symbol: AtomicPtr::new(null_mut()) }
    }

    #[inline(always)]
    fn next(&self, way: Way) -> Option<*const c_void> {
        let next = match way {
            Way::Layer(loader) => loaders::below(loader, self.position),
            Way::Symbol => match self.next_symbol.load(Ordering::Relaxed) {
                unknown if unknown.is_null() => self.find_next_symbol(),
                known => known,
            },
        };
        (!next.is_null()).then_some(next)
    }

    #[cold]
    fn find_next_symbol(&self) -> *const c_void {
        let found = loaders::next_symbol(self.name);
        self.next_symbol.store(found.cast_mut(), Ordering::Relaxed);
        found
    }

    /// It says so once, since the driver may call back into the program, which may call the same function.
    #[inline(always)]
    fn was_just_seen(&self) -> bool {
        PASSING.with(|passing| std::ptr::eq(passing.replace(null()), self))
    }

    #[inline(always)]
    fn pass<T>(&self, way: Way, call: impl FnOnce() -> T) -> T {
        if way != Way::Symbol {
            return call();
        }
        PASSING.with(|passing| {
            passing.set(self);
            let result = call();
            passing.set(null());
            result
        })
    }
}

/// Notes an object, unless the driver failed to make it.
fn made(handle: Handle, note: impl FnOnce(Handle)) -> Handle {
    if !handle.is_null() {
        observe(|| note(handle));
    }
    handle
}

#[inline(always)]
fn on_success(status: Status, note: impl FnOnce()) -> Status {
    if status == CL_SUCCESS {
        observe(note);
    }
    status
}

/// Gives a value as a function such as `clGetEventInfo` does.
unsafe fn answer(bytes: Result<impl AsRef<[u8]>, Status>, room: usize, value: *mut c_void, size: *mut usize) -> Status {
    let bytes = match &bytes {
        Ok(bytes) if value.is_null() || room >= bytes.as_ref().len() => bytes.as_ref(),
        Ok(_) => return CL_INVALID_VALUE,
        Err(status) => return *status,
    };
    if !value.is_null() {
        unsafe { value.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }
    if let Some(size) = unsafe { size.as_mut() } {
        *size = bytes.len();
    }
    CL_SUCCESS
}
