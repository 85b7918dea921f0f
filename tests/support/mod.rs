//! What the tests of the library share.

// Each test program uses its own part of this.
#![allow(dead_code)]

use std::io::Write;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use uberkernel::{Engine, Kernel, Plan, Source};

/// Ends the process unless it is dropped in time, since a miscompiled kernel can hang and cannot be stopped.
pub struct Watchdog(Sender<()>);

pub fn watchdog() -> Watchdog {
    let (sender, receiver) = channel();
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    std::thread::spawn(move || {
        if receiver.recv_timeout(Duration::from_secs(300)) == Err(RecvTimeoutError::Timeout) {
            let _ = writeln!(std::io::stderr(), "{test} timed out");
            std::process::abort();
        }
    });
    Watchdog(sender)
}

/// An engine on the default device that leaves the user's cache alone.
pub fn engine() -> (Engine, Watchdog) {
    (Engine::builder().no_cache().build().unwrap(), watchdog())
}

/// An engine on a queue that the test owns, as an embedding program does.
pub fn embedded(is_in_order: bool) -> (Engine, ocl::Queue, Watchdog) {
    let (chooser, watchdog) = engine();
    let device = chooser.queue().unwrap().device();
    let platform = match device.info(ocl::enums::DeviceInfo::Platform).unwrap() {
        ocl::enums::DeviceInfoResult::Platform(id) => ocl::Platform::new(id),
        other => panic!("{other}"),
    };
    let context = ocl::Context::builder().platform(platform).devices(device).build().unwrap();
    let properties = (!is_in_order).then(|| ocl::CommandQueueProperties::new().out_of_order());
    let queue = ocl::Queue::new(&context, device, properties).unwrap();
    (Engine::builder().queue(&queue).no_cache().build().unwrap(), queue, watchdog)
}

pub fn own_buffer<T: ocl::OclPrm>(queue: &ocl::Queue, values: &[T]) -> ocl::Buffer<T> {
    ocl::Buffer::builder().queue(queue.clone()).len(values.len()).copy_host_slice(values).build().unwrap()
}

pub fn kernels<const N: usize>(engine: &Engine, code: &str, names: [&str; N]) -> [Kernel; N] {
    let module = engine.register(Source::code(code).name("test")).unwrap();
    names.map(|name| module.kernel(name).unwrap())
}

pub fn run(plan: &mut Plan) {
    // SAFETY: every test gives its tasks buffers that cover their ranges.
    unsafe { plan.run() }.unwrap();
}
