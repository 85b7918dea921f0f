//! The library's side of `uberkernel exec`: it holds a program's commands back until the host needs them, and merges them.
//!
//! The entry points tell it of `calls` and of the `lifetimes` of objects. By its rules of `admission`, each `device` takes the
//! `offer` of a command among those that are `held`. It gives out `events` of our own, and keeps the program's `queues` in order.
//! The `policy` and the `tuner` decide what to hold, `builds` gets the programs, and the `timer` sends what a pause has left.
//! The `lead` bounds lazy waits. `counters` are for the report, and the `forecast` is for `trace`.

mod admission;
mod builds;
mod calls;
mod counters;
mod device;
pub mod events;
pub mod forecast;
mod held;
mod lead;
mod lifetimes;
mod offer;
mod policy;
mod queues;
mod timer;
mod tuner;

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};

use uberkernel::foreign::exec::{self, Settings};

pub use self::calls::{around_extension, finish, flush, submit, wait_for};
use self::counters::Counters;
use self::device::Device;
pub use self::lifetimes::*;
pub use self::offer::{Offer, Part, Work};
use self::queues::Queue;
use self::timer::Timer;
use crate::driver::loaders::own_path;
use crate::failure::observe;
use crate::{Handle, lock};

static SETTINGS: LazyLock<Option<Settings>> = LazyLock::new(|| {
    let settings: Settings = serde_json::from_str(&std::env::var(exec::VARIABLE).ok()?).ok()?;
    (own_path().as_ref() == Some(&settings.library)).then_some(settings)
});
static STREAM: Mutex<Option<Stream>> = Mutex::new(None);
/// The process has a queue, and is no child that was forked since.
static IS_ON: AtomicBool = AtomicBool::new(false);
/// A capture or `jit` enqueues commands that do not come through here, so nothing may be held.
static IS_STOPPED: AtomicBool = AtomicBool::new(false);
/// While one is not complete, to put queues in one order could make them wait for ever.
static OPEN_USER_EVENTS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// The driver may call back into the program while this thread has the stream.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// All the commands of the process. Only one device holds any at a time, so they reach the driver in the order of their calls.
struct Stream {
    settings: &'static Settings,
    devices: Vec<Device>,
    /// Queues whose device is not set up yet, each with the commands that it has had.
    dormant: Vec<(Queue, usize)>,
    devices_made: usize,
    timer: Timer,
    counters: Counters,
}

/// Whether the program runs under `uberkernel exec`.
pub fn is_wanted() -> bool {
    SETTINGS.is_some()
}

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

/// `None` if it is off, or this thread has it already. After a panic, it sends what is held and holds nothing more.
fn with_stream<T>(work: impl FnOnce(&mut Stream) -> T) -> Option<T> {
    (is_on() && !IS_INSIDE.replace(true)).then_some(())?;
    let mut stream = lock(&STREAM);
    let result = stream.as_mut().and_then(|stream| {
        observe(|| work(stream)).or_else(|| {
            IS_STOPPED.store(true, Ordering::Relaxed);
            observe(|| stream.end_sequences(None)).and(None)
        })
    });
    drop(stream);
    IS_INSIDE.set(false);
    result
}

impl Stream {
    fn device_of(&mut self, queue: Handle) -> Option<usize> {
        self.devices.iter_mut().position(|device| device.queues.get(queue).is_some())
    }

    fn end_sequences(&mut self, except: Option<usize>) {
        for (_, device) in self.devices.iter_mut().enumerate().filter(|&(at, _)| Some(at) != except) {
            device.end_sequence(&mut self.counters);
        }
    }
}

pub fn send_all() {
    with_stream(|stream| stream.end_sequences(None));
}

/// From now on no copy of the library in this process holds anything back.
pub fn stop() {
    #[unsafe(no_mangle)]
    extern "C" fn ukStopHolding() {
        IS_STOPPED.store(true, Ordering::Relaxed);
        calls::make_up_for_skipped_waits();
        around_extension();
    }
    // SAFETY: the name ends in a NUL, and is that of the function above in the copy that was preloaded.
    unsafe {
        let first = libc::dlsym(libc::RTLD_DEFAULT, c"ukStopHolding".as_ptr());
        std::mem::transmute::<Handle, Option<extern "C" fn()>>(first).into_iter().for_each(|stop| stop());
    }
}
