//! Engines, buffers and kernels for tests that call the library.

use std::ffi::c_void;

use uberkernel::{Engine, EngineBuilder, Functions, Kernel, Plan, Source};

use super::watchdog::{Watchdog, watchdog};

/// An engine on the default device that leaves the user's cache alone.
pub fn engine() -> (Engine, Watchdog) {
    (Engine::builder().no_cache().check_schedules().build().unwrap(), watchdog())
}

/// An engine on a queue that the test owns, as an embedding program does.
pub fn embedded(is_in_order: bool) -> (Engine, ocl::Queue, Watchdog) {
    embedded_with(Engine::builder(), is_in_order)
}

pub fn embedded_with(builder: EngineBuilder, is_in_order: bool) -> (Engine, ocl::Queue, Watchdog) {
    let (chooser, watchdog) = engine();
    let device = chooser.queue().unwrap().device();
    let platform = match device.info(ocl::enums::DeviceInfo::Platform).unwrap() {
        ocl::enums::DeviceInfoResult::Platform(id) => ocl::Platform::new(id),
        other => panic!("{other}"),
    };
    let context = ocl::Context::builder().platform(platform).devices(device).build().unwrap();
    let properties = (!is_in_order).then(|| ocl::CommandQueueProperties::new().out_of_order());
    let queue = ocl::Queue::new(&context, device, properties).unwrap();
    (builder.queue(&queue).no_cache().check_schedules().build().unwrap(), queue, watchdog)
}

/// The linked functions, with some replaced.
///
/// # Safety
/// Each replacement has the signature of the function that it names.
pub unsafe fn functions_with(replaced: &[(&str, *const c_void)]) -> &'static Functions {
    let find = |name: &str| match replaced.iter().find(|(other, _)| *other == name) {
        Some(&(_, address)) => address,
        None => Functions::linked().address(name),
    };
    // SAFETY: the caller's promise.
    Box::leak(Box::new(unsafe { Functions::load(find) }.unwrap()))
}

pub fn own_buffer<T: ocl::OclPrm>(queue: &ocl::Queue, values: &[T]) -> ocl::Buffer<T> {
    ocl::Buffer::builder().queue(queue.clone()).len(values.len()).copy_host_slice(values).build().unwrap()
}

pub fn kernels<const N: usize>(engine: &Engine, code: &str, names: [&str; N]) -> [Kernel; N] {
    let module = engine.register(Source::code(code).name("test")).unwrap();
    names.map(|name| module.kernel(name).unwrap())
}

/// How many of its tasks wait for another.
pub fn waits(plan: &Plan) -> usize {
    plan.explain().launches.iter().flat_map(|launch| &launch.tasks).filter(|task| task.waits.is_some()).count()
}

pub fn run(plan: &mut Plan) {
    // SAFETY: every test gives its tasks buffers that cover their ranges.
    unsafe { plan.run() }.unwrap();
}
