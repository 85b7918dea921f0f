//! The functions of extensions, which a program calls by their address and so not through any loader.
//!
//! It is given the address of a stand-in for each that a capture must know of. We do not know their signatures. But all
//! their parameters are integers or pointers, which Linux passes one to a word, so a stand-in passes on more words than
//! any of them takes.

use std::ffi::{CStr, c_char};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use super::{enqueue, lifetimes, made, on_success};
use crate::driver::loaders::PROBE;
use crate::failure::{note_missed_call, observe};
use crate::objects::kernels;
use crate::record::{Call, refusals};
use crate::stream::events::{self, WaitList};
use crate::{Handle, Key, Status, driver, stream};

intercept! {
    fn clGetExtensionFunctionAddress(name: *const c_char) -> Handle {
        |forward| {
            let is_probe = !name.is_null() && CStr::from_ptr(name) == PROBE;
            if is_probe { PROBE.as_ptr() as Handle } else { stand_in_for(name, forward()) }
        }
    }
    fn clGetExtensionFunctionAddressForPlatform(platform: Handle, name: *const c_char) -> Handle {
        |forward| stand_in_for(name, forward())
    }
}

#[derive(Clone, Copy)]
enum Role {
    /// Its first argument is a queue.
    Enqueue,
    /// Its queues are those that it was made for.
    EnqueueCommandBuffer,
    /// Its first arguments are a kernel and a position.
    SetArgument,
    /// Its first argument is a kernel.
    SetExecutionInfo,
    CreateQueue,
}

/// By how a function's name starts. The first that fits counts.
const ROLES: [(&str, Role); 5] = [
    ("clEnqueueCommandBuffer", Role::EnqueueCommandBuffer),
    ("clEnqueue", Role::Enqueue),
    ("clSetKernelArg", Role::SetArgument),
    ("clSetKernelExecInfo", Role::SetExecutionInfo),
    ("clCreateCommandQueue", Role::CreateQueue),
];

struct Extension {
    name: String,
    role: Role,
    address: Key,
}

const ROWS: usize = 16;
const COLUMNS: usize = 8;
static EXTENSIONS: [OnceLock<Extension>; ROWS * COLUMNS] = [const { OnceLock::new() }; ROWS * COLUMNS];

unsafe fn stand_in_for(name: *const c_char, function: Handle) -> Handle {
    if function.is_null() || name.is_null() {
        return function;
    }
    let find = || {
        let name = unsafe { CStr::from_ptr(name) }.to_str().ok()?;
        let &(_, role) = ROLES.iter().find(|(start, _)| name.starts_with(start))?;
        let new = || Extension { name: name.to_owned(), role, address: function as Key };
        let index = EXTENSIONS.iter().position(|place| place.get_or_init(new).address == function as Key);
        index.map(|index| STAND_INS[index / COLUMNS][index % COLUMNS] as Handle).or_else(|| {
            note_missed_call();
            None
        })
    };
    observe(find).flatten().unwrap_or(function)
}

macro_rules! stand_ins {
    (words $($word:ident)*; rows $($row:literal)*) => {
        type Function = unsafe extern "system" fn($($word: usize),*) -> usize;

        unsafe extern "system" fn stand_in<const ROW: usize, const COLUMN: usize>($($word: usize),*) -> usize {
            let Some(extension) = EXTENSIONS[ROW * COLUMNS + COLUMN].get() else { return 0 };
            let function: Function = unsafe { std::mem::transmute(extension.address) };
            unsafe { extension.call([$($word),*], |[$($word),*]| function($($word),*)) }
        }

        static STAND_INS: [[Function; COLUMNS]; ROWS] = [$([
            stand_in::<$row, 0>, stand_in::<$row, 1>, stand_in::<$row, 2>, stand_in::<$row, 3>,
            stand_in::<$row, 4>, stand_in::<$row, 5>, stand_in::<$row, 6>, stand_in::<$row, 7>,
        ]),*];
    };
}

stand_ins!(words a b c d e f g h i j k l m n o p; rows 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

type Words = [usize; 16];

/// Finds a count and a pointer whose list has an event of ours, and gives them a list of the driver's events.
fn replace_wait_list(words: &mut Words) -> Option<WaitList> {
    const MAX_EVENTS: u32 = 1 << 16;
    (1..words.len()).find_map(|at| {
        let count = Some(words[at - 1] as u32).filter(|count| (1..MAX_EVENTS).contains(count))?;
        let replaced = WaitList::of(&driver::handles_at(words[at], count as usize)?, true)?;
        let (count, first) = driver::wait_list(&replaced.events);
        (words[at - 1], words[at]) = (count as usize, first as usize);
        Some(replaced)
    })
}

impl Extension {
    unsafe fn call(&'static self, mut words: Words, forward: impl FnOnce(Words) -> usize) -> usize {
        let is_enqueue = matches!(self.role, Role::Enqueue | Role::EnqueueCommandBuffer);
        if is_enqueue {
            stream::around_extension();
        }
        let _wait_list = (is_enqueue && events::exist()).then(|| replace_wait_list(&mut words));
        let (result, first) = (forward(words), words[0] as Handle);
        let refuse = |queue| {
            let call = unsafe { Call::new(&self.name, queue, 0, null(), null_mut()) }.on_unknown_memory();
            // A function that maps memory returns a pointer.
            let status = if self.name.contains("Map") { 0 } else { result as Status };
            enqueue::refuse(call, || status, refusals::EXTENSION);
        };
        match self.role {
            Role::Enqueue => refuse(first),
            Role::EnqueueCommandBuffer => {
                // Another thread may have flushed or finished its queues before the command was there.
                stream::around_extension();
                refuse(null_mut())
            }
            Role::SetArgument => {
                _ = on_success(result as Status, || kernels::set_pointer_argument(first, words[1] as u32))
            }
            Role::SetExecutionInfo => _ = on_success(result as Status, || kernels::note_execution_info(first)),
            Role::CreateQueue => _ = made(result as Handle, lifetimes::new_queue),
        }
        result
    }
}
