//! The two doors by which a program's OpenCL calls reach this library, and the functions that it watches.
//!
//! A program that links or preloads the library finds these functions by their symbols. One that opens or bundles a
//! loader comes through the `layer`. A call that passes both doors is observed at the first. The engine's own calls
//! go round both, by way of `driver`.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every pointer is as OpenCL's specification has it")]
#![allow(clippy::too_many_arguments, non_snake_case, reason = "the functions are OpenCL's")]

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::{Handle, Status};

/// Defines each function twice, as a symbol and for the layer's table. In its body, `forward()` makes the call itself.
macro_rules! watch {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) -> $result:ty { |$forward:ident| $body:expr })*) => {
        $(
            #[unsafe(no_mangle)]
            unsafe extern "system" fn $name($($parameter: $type),*) -> $result {
                unsafe { $name::enter($crate::doors::Door::Symbol, $($parameter),*) }
            }

            mod $name {
                use $crate::doors::{Door, Unavailable, Watched};
                use super::*;

                pub static WATCHED: Watched = Watched::new(stringify!($name));

                pub unsafe extern "system" fn by_layer($($parameter: $type),*) -> $result {
                    unsafe { enter(Door::Layer, $($parameter),*) }
                }

                #[inline(always)]
                pub unsafe fn enter(door: Door, $($parameter: $type),*) -> $result {
                    let Some(next) = WATCHED.next(door) else { return Unavailable::RESULT };
                    let next: unsafe extern "system" fn($($type),*) -> $result = unsafe { std::mem::transmute(next) };
                    if door == Door::Layer && WATCHED.was_just_seen() {
                        return unsafe { next($($parameter),*) };
                    }
                    let $forward = || WATCHED.pass(door, || unsafe { next($($parameter),*) });
                    #[allow(unused_unsafe, reason = "most bodies read the call's pointers")]
                    unsafe { $body }
                }
            }
        )*

        /// Each function's name, and its entry for the layer's table.
        pub fn layer_entries() -> Vec<(&'static str, *const std::ffi::c_void)> {
            vec![$((stringify!($name), $name::by_layer as *const std::ffi::c_void)),*]
        }
    };
}

mod commands;
pub mod driver;
mod layer;
mod lifetimes;
mod programs;
mod refused;

pub use layer::own_path;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Door {
    Symbol,
    Layer,
}

/// What a call gives if the loader lacks the function.
trait Unavailable {
    const RESULT: Self;
}

impl Unavailable for Status {
    const RESULT: Self = uberkernel::ocl::ffi::CL_INVALID_OPERATION;
}

impl Unavailable for Handle {
    const RESULT: Self = null_mut();
}

thread_local! {
    /// The function whose call has come by its symbol, and is on its way through the loader.
    static PASSING: Cell<*const Watched> = const { Cell::new(null()) };
}

struct Watched {
    name: &'static str,
    /// By door, where its calls go on to.
    next: [AtomicPtr<c_void>; 2],
}

impl Watched {
    const fn new(name: &'static str) -> Self {
        Self { name, next: [const { AtomicPtr::new(null_mut()) }; 2] }
    }

    #[inline(always)]
    fn next(&self, door: Door) -> Option<*mut c_void> {
        let known = self.next[door as usize].load(Ordering::Relaxed);
        if known.is_null() { self.find_next(door) } else { Some(known) }
    }

    #[cold]
    fn find_next(&self, door: Door) -> Option<*mut c_void> {
        let found =
            if door == Door::Symbol { driver::in_loader(self.name) } else { layer::below(self.name) }.cast_mut();
        self.next[door as usize].store(found, Ordering::Relaxed);
        (!found.is_null()).then_some(found)
    }

    /// It says so once, since the driver may call back into the program, which may call the same function.
    #[inline(always)]
    fn was_just_seen(&self) -> bool {
        PASSING.with(|passing| std::ptr::eq(passing.replace(null()), self))
    }

    #[inline(always)]
    fn pass<T>(&self, door: Door, call: impl FnOnce() -> T) -> T {
        if door == Door::Layer {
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
