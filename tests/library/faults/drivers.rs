//! Drivers that answer as the one at hand does not, made by changing its answers on the way back.

use std::cell::Cell;
use std::ffi::c_void;

use ocl::ffi;
use uberkernel::{Batch, Engine, EngineBuilder, Error, Source, Strategy};

use super::STRATEGIES;
use crate::ADD;
use crate::support::{functions_with, kernels, run, watchdog};

#[derive(Clone, Copy, PartialEq)]
enum Quirk {
    None,
    GroupsOf256,
    OtherExtensions,
    UnknownGpu,
    BrokenFirstDevice,
    FailedCommand,
    HostIsFull,
}

thread_local! {
    static QUIRK: Cell<Quirk> = const { Cell::new(Quirk::None) };
}

type Raw = *mut c_void;

unsafe extern "system" fn device_info(device: Raw, name: u32, room: usize, value: Raw, size: *mut usize) -> i32 {
    // SAFETY: the arguments are passed on as they came, and each answer is changed within its own size.
    unsafe {
        let status = ffi::clGetDeviceInfo(device, name, room, value, size);
        match (QUIRK.get(), name) {
            _ if status != 0 || value.is_null() => {}
            (Quirk::GroupsOf256, ffi::CL_DEVICE_MAX_WORK_GROUP_SIZE) => *value.cast() = 256usize,
            (Quirk::OtherExtensions, ffi::CL_DEVICE_EXTENSIONS) => *value.cast() = b'x',
            (Quirk::UnknownGpu, ffi::CL_DEVICE_TYPE) => *value.cast() = ffi::CL_DEVICE_TYPE_GPU,
            (Quirk::BrokenFirstDevice, ffi::CL_DEVICE_GLOBAL_MEM_SIZE) => {
                QUIRK.set(Quirk::None);
                return ffi::CL_INVALID_VALUE;
            }
            _ => {}
        }
        if matches!(QUIRK.get(), Quirk::GroupsOf256 | Quirk::UnknownGpu)
            && name == ffi::CL_DEVICE_EXTENSIONS
            && !value.is_null()
        {
            value.cast::<u8>().write_bytes(0, room);
        }
        status
    }
}

/// Lists a platform's first device twice.
unsafe extern "system" fn device_ids(platform: Raw, kind: u64, room: u32, ids: *mut Raw, count: *mut u32) -> i32 {
    // SAFETY: the caller gives the room that it was told to.
    unsafe {
        if QUIRK.get() != Quirk::BrokenFirstDevice {
            return ffi::clGetDeviceIDs(platform, kind, room, ids, count);
        }
        if ids.is_null() {
            *count = 2;
            return 0;
        }
        ffi::clGetDeviceIDs(platform, kind, 1, ids, count) | ffi::clGetDeviceIDs(platform, kind, 1, ids.add(1), count)
    }
}

/// Says of one command, once it has ended, that it failed.
unsafe extern "system" fn event_info(event: Raw, name: u32, room: usize, value: Raw, size: *mut usize) -> i32 {
    // SAFETY: the engine asks an event only for its status, which is an int.
    unsafe {
        let status = ffi::clGetEventInfo(event, name, room, value, size);
        if QUIRK.get() == Quirk::FailedCommand && *value.cast::<i32>() == ffi::CL_COMPLETE {
            QUIRK.set(Quirk::None);
            *value.cast() = ffi::CL_OUT_OF_RESOURCES;
        }
        status
    }
}

unsafe extern "system" fn create_buffer(context: Raw, flags: u64, bytes: usize, host: Raw, status: *mut i32) -> Raw {
    // SAFETY: the arguments are passed on as they came.
    unsafe {
        if QUIRK.get() == Quirk::HostIsFull {
            *status = ffi::CL_OUT_OF_HOST_MEMORY;
            return std::ptr::null_mut();
        }
        ffi::clCreateBuffer(context, flags, bytes, host, status)
    }
}

fn with(quirk: Quirk) -> EngineBuilder {
    QUIRK.set(quirk);
    // SAFETY: each has the signature of the function that it replaces.
    let functions = unsafe {
        functions_with(&[
            ("clGetDeviceInfo", device_info as *const c_void),
            ("clGetDeviceIDs", device_ids as *const c_void),
            ("clGetEventInfo", event_info as *const c_void),
            ("clCreateBuffer", create_buffer as *const c_void),
        ])
    };
    Engine::builder().functions(functions).no_cache()
}

#[test]
fn a_required_group_above_the_devices_reported_limit_is_left_to_the_driver() {
    let (engine, _watchdog) = (with(Quirk::GroupsOf256).build().unwrap(), watchdog());
    let code = "__attribute__((reqd_work_group_size(512, 1, 1))) kernel void mirror(global int *out) {
        local int seen[512];
        seen[get_local_id(0)] = get_local_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = seen[511 - get_local_id(0)];
    }";
    let [mirror] = kernels(&engine, code, ["mirror"]);
    assert_eq!(engine.device().max_group_size, 256);
    for strategy in STRATEGIES {
        let (out, mut batch) = (engine.buffer::<i32>(512).unwrap(), Batch::new());
        batch.push(mirror.task(512).arg(&out)).unwrap();
        run(&mut engine.plan_with(&batch, strategy).unwrap());
        assert!(out.read().unwrap().into_iter().eq((0..512).rev()));
    }
}

#[test]
fn a_device_with_other_extensions_does_not_share_cached_programs() {
    let (folder, _watchdog) = (tempfile::tempdir().unwrap(), watchdog());
    let builds = [Quirk::None, Quirk::None, Quirk::OtherExtensions].map(|quirk| {
        let engine = with(quirk).cache_dir(folder.path()).build().unwrap();
        engine.register(Source::code(ADD)).unwrap();
        engine.builds()
    });
    assert_eq!(builds, [1, 0, 1]);
}

#[test]
fn a_gpu_of_an_unknown_vendor_gets_its_table_in_a_buffer() {
    let (engine, _watchdog) = (with(Quirk::UnknownGpu).build().unwrap(), watchdog());
    let [add] = kernels(&engine, ADD, ["add"]);
    let (x, mut batch) = (engine.buffer::<i32>(2).unwrap(), Batch::new());
    batch.push(add.task(2).arg(&x).arg(&x).arg(3)).unwrap();
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    run(&mut plan);
    assert_eq!(x.read().unwrap(), [3, 3]);
    assert!(plan.sources()[0].contains("__global const uint *restrict uk_table"));
}

#[test]
fn a_device_that_fails_a_query_hides_no_other() {
    let (engine, _watchdog) = (with(Quirk::BrokenFirstDevice).build().unwrap(), watchdog());
    assert!(QUIRK.get() == Quirk::None, "the query was never made");
    assert_eq!(engine.buffer_from(&[4]).unwrap().read().unwrap(), [4]);
}

#[test]
fn a_command_that_fails_after_it_was_accepted_fails_every_later_wait() {
    let (engine, _watchdog) = (with(Quirk::UnknownGpu).build().unwrap(), watchdog());
    let (x, mut batch) = (engine.buffer_from(&[1, 2]).unwrap(), Batch::new());
    batch.push(engine.fill(&x, 3)).unwrap();
    let mut plan = engine.plan_with(&batch, Strategy::Separate).unwrap();
    QUIRK.set(Quirk::FailedCommand);
    // SAFETY: a fill stays within its buffer.
    let ran = unsafe { plan.run() };
    for outcome in [ran, engine.finish(), x.read().map(drop), engine.read_many([&x]).map(drop)] {
        assert!(matches!(outcome, Err(Error::Device { call: "clEnqueueNDRangeKernel", .. })), "{outcome:?}");
    }
}

#[test]
fn a_host_that_has_no_room_is_not_called_the_device() {
    let (engine, _watchdog) = (with(Quirk::HostIsFull).build().unwrap(), watchdog());
    let error = engine.buffer::<i32>(1).unwrap_err();
    assert!(matches!(&error, Error::OutOfMemory(words) if words.starts_with("the host is out of memory")), "{error}");
}
