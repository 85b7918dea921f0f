//! Finding devices, and choosing one.

use std::ptr::null_mut;
use std::sync::Mutex;

use ocl::ffi;

use super::api::functions::{Functions, Raw};
use super::api::handle::DeviceId;
use super::api::info::Query;
use super::api::status::check;
use super::description::{DeviceInfo, DeviceKind};
use super::vendors;
use crate::error::{Error, Mistake, Result};

const PLATFORM_NOT_FOUND: i32 = -1001;

pub(super) fn describe(id: &DeviceId, index: usize) -> Result<DeviceInfo> {
    let kind = match id.info(ffi::CL_DEVICE_TYPE).value::<u64>()? {
        bits if bits & ffi::CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
        bits if bits & ffi::CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        _ => DeviceKind::Other,
    };
    Ok(DeviceInfo {
        index,
        name: id.info(ffi::CL_DEVICE_NAME).text()?,
        platform: id.platform_name()?,
        driver: id.info(ffi::CL_DRIVER_VERSION).text()?,
        kind,
        compute_units: id.info(ffi::CL_DEVICE_MAX_COMPUTE_UNITS).value::<u32>()?.max(1),
        warp: vendors::warp_width(id),
        max_group_size: id.info(ffi::CL_DEVICE_MAX_WORK_GROUP_SIZE).value::<usize>()?.clamp(1, u16::MAX.into()) as u32,
        local_memory: id.info(ffi::CL_DEVICE_LOCAL_MEM_SIZE).value()?,
        constant_memory: id.info(ffi::CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE).value()?,
        global_memory: id.info(ffi::CL_DEVICE_GLOBAL_MEM_SIZE).value()?,
        max_buffer_bytes: id.info(ffi::CL_DEVICE_MAX_MEM_ALLOC_SIZE).value()?,
        max_parameter_bytes: id.info(ffi::CL_DEVICE_MAX_PARAMETER_SIZE).value::<usize>()? as u64,
        images: id.info(ffi::CL_DEVICE_IMAGE_SUPPORT).value::<u32>()? != 0,
    })
}

/// Lists objects with a call that first gives their number. `none` is its status for an empty list.
fn list(call: &'static str, none: i32, get: impl Fn(u32, *mut Raw, *mut u32) -> i32) -> Result<Vec<Raw>> {
    let mut count = 0;
    match get(0, null_mut(), &mut count) {
        status if status == none => return Ok(Vec::new()),
        status => check(call, status)?,
    }
    let mut ids = vec![null_mut(); count as usize];
    if count > 0 {
        check(call, get(count, ids.as_mut_ptr(), null_mut()))?;
    }
    Ok(ids)
}

pub(super) fn all(cl: &'static Functions) -> Result<Vec<(DeviceId, DeviceInfo)>> {
    // Some runtimes report no device to a thread that asks while another is still starting them.
    static STARTING: Mutex<()> = Mutex::new(());
    let _alone = STARTING.lock();
    // SAFETY: `list` gives the room that it states.
    let platforms = list("clGetPlatformIDs", PLATFORM_NOT_FOUND, |room, ids, count| unsafe {
        (cl.clGetPlatformIDs)(room, ids, count)
    })?;
    if platforms.is_empty() {
        return Err(Error::NoDevice("no OpenCL platform is installed".into()));
    }
    let mut found = Vec::new();
    for platform in platforms {
        // SAFETY: as above.
        let ids = list("clGetDeviceIDs", ffi::CL_DEVICE_NOT_FOUND, |room, ids, count| unsafe {
            (cl.clGetDeviceIDs)(platform, ffi::CL_DEVICE_TYPE_ALL, room, ids, count)
        });
        // One broken platform or device must not hide the others.
        for id in ids.inspect_err(|error| log::warn!("a platform is skipped: {error}")).unwrap_or_default() {
            // SAFETY: the platform has just listed it.
            let id = unsafe { DeviceId::retain(cl, id) };
            match describe(&id, found.len()) {
                Ok(info) => found.push((id, info)),
                Err(error) => log::warn!("a device is skipped: {error}"),
            }
        }
    }
    if found.is_empty() {
        return Err(Error::NoDevice("no OpenCL platform has a device".into()));
    }
    Ok(found)
}

/// Every OpenCL device of every platform.
///
/// ```
/// for device in uberkernel::devices()? {
///     println!("{}: {} ({})", device.index, device.name, device.kind);
/// }
/// # Ok::<(), uberkernel::Error>(())
/// ```
pub fn devices() -> Result<Vec<DeviceInfo>> {
    Ok(all(Functions::linked())?.into_iter().map(|(_, info)| info).collect())
}

pub(super) fn select(cl: &'static Functions, selector: Option<&str>) -> Result<(DeviceId, DeviceInfo)> {
    let mut found = all(cl)?;
    let position = |test: &dyn Fn(&DeviceInfo) -> bool| found.iter().position(|(_, info)| test(info));
    let wanted = selector.unwrap_or_default().trim().to_lowercase();
    let index = match (wanted.as_str(), wanted.parse::<usize>()) {
        ("", _) => position(&|info| info.kind == DeviceKind::Gpu).or(Some(0)),
        ("gpu" | "cpu", _) => position(&|info| info.kind.to_string() == wanted),
        (_, Ok(index)) if index < 100 => position(&|info| info.index == index),
        _ => position(&|info| info.name.to_lowercase().contains(&wanted))
            .or_else(|| position(&|info| info.platform.to_lowercase().contains(&wanted))),
    };
    let Some(index) = index else {
        let devices = found.iter().map(|(_, info)| format!("{} ({}, {})", info.index, info.name, info.kind)).collect();
        return Err(Mistake::NoSuchDevice { wanted, devices }.into());
    };
    Ok(found.swap_remove(index))
}
