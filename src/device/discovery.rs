//! Finding devices, choosing one, and learning its profile.

use std::fmt;
use std::ptr::null_mut;
use std::sync::Mutex;

use bytemuck::Pod;
use ocl::ffi;

use super::info::query;
use super::status::check;
use crate::schedule::{Costs, Profile};
use crate::{Error, Result};

const WARP_SIZE_NV: u32 = 0x4003;
const REGISTERS_PER_BLOCK_NV: u32 = 0x4002;
const WAVEFRONT_WIDTH_AMD: u32 = 0x4043;
const PREFERRED_WORK_GROUP_SIZE_MULTIPLE: u32 = 0x1067;
const PLATFORM_NOT_FOUND: i32 = -1001;

/// What sort of processor a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// The host's own processor.
    Cpu,
    /// Any other accelerator.
    Other,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["gpu", "cpu", "other"][*self as usize])
    }
}

/// An OpenCL device and its limits. Sizes of memory are in bytes.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Its place in [`devices`], which selects it.
    pub index: usize,
    /// The name that the driver gives it.
    pub name: String,
    /// The name of its platform.
    pub platform: String,
    /// The driver's version.
    pub driver: String,
    /// GPU or CPU.
    pub kind: DeviceKind,
    /// Its multiprocessors or cores.
    pub compute_units: u32,
    /// The warp or wavefront width, to which tasks are padded.
    pub warp: u32,
    /// The most work-items in a group.
    pub max_group_size: u32,
    /// Local memory for one group.
    pub local_memory: u64,
    /// Constant memory for one launch.
    pub constant_memory: u64,
    /// All of its memory.
    pub global_memory: u64,
    /// The largest buffer.
    pub max_buffer_bytes: u64,
    /// The largest parameter list.
    pub max_parameter_bytes: u64,
    /// Whether it supports images.
    pub images: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Id(pub ffi::cl_device_id);

// SAFETY: a device's id is valid on every thread.
unsafe impl Send for Id {}
// SAFETY: as above.
unsafe impl Sync for Id {}

impl Id {
    pub fn value<T: Pod>(self, name: u32) -> Result<T> {
        query!(value, clGetDeviceInfo(self.0, name))
    }

    pub fn text(self, name: u32) -> Result<String> {
        query!(text, clGetDeviceInfo(self.0, name))
    }

    pub fn platform(self) -> Result<ffi::cl_platform_id> {
        Ok(self.value::<usize>(ffi::CL_DEVICE_PLATFORM)? as ffi::cl_platform_id)
    }

    pub fn has_extension(self, name: &str) -> bool {
        self.text(ffi::CL_DEVICE_EXTENSIONS).is_ok_and(|all| all.split_whitespace().any(|extension| extension == name))
    }

    pub fn describe(self, index: usize) -> Result<DeviceInfo> {
        let platform = self.platform()?;
        let kind = match self.value::<u64>(ffi::CL_DEVICE_TYPE)? {
            bits if bits & ffi::CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
            bits if bits & ffi::CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
            _ => DeviceKind::Other,
        };
        let by_vendor =
            [("cl_nv_device_attribute_query", WARP_SIZE_NV), ("cl_amd_device_attribute_query", WAVEFRONT_WIDTH_AMD)];
        let warp = by_vendor
            .into_iter()
            .filter(|(extension, _)| self.has_extension(extension))
            .find_map(|(_, name)| self.value::<u32>(name).ok());
        let warp = warp
            .or_else(|| self.value::<usize>(PREFERRED_WORK_GROUP_SIZE_MULTIPLE).ok().map(|multiple| multiple as u32));
        Ok(DeviceInfo {
            index,
            name: self.text(ffi::CL_DEVICE_NAME)?,
            platform: query!(text, clGetPlatformInfo(platform, ffi::CL_PLATFORM_NAME))?,
            driver: self.text(ffi::CL_DRIVER_VERSION)?,
            kind,
            compute_units: self.value::<u32>(ffi::CL_DEVICE_MAX_COMPUTE_UNITS)?.max(1),
            warp: warp.filter(|&warp| warp > 0).unwrap_or(32),
            max_group_size: self.value::<usize>(ffi::CL_DEVICE_MAX_WORK_GROUP_SIZE)?.clamp(1, u16::MAX.into()) as u32,
            local_memory: self.value(ffi::CL_DEVICE_LOCAL_MEM_SIZE)?,
            constant_memory: self.value(ffi::CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE)?,
            global_memory: self.value(ffi::CL_DEVICE_GLOBAL_MEM_SIZE)?,
            max_buffer_bytes: self.value(ffi::CL_DEVICE_MAX_MEM_ALLOC_SIZE)?,
            max_parameter_bytes: self.value::<usize>(ffi::CL_DEVICE_MAX_PARAMETER_SIZE)? as u64,
            images: self.value::<u32>(ffi::CL_DEVICE_IMAGE_SUPPORT)? != 0,
        })
    }
}

/// Lists objects with a call that first gives their number. `none` is its status for an empty list.
fn list(
    call: &'static str,
    none: i32,
    get: impl Fn(u32, *mut ffi::cl_device_id, *mut u32) -> i32,
) -> Result<Vec<ffi::cl_device_id>> {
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

pub(super) fn all() -> Result<Vec<(Id, DeviceInfo)>> {
    // Some runtimes report no device to a thread that asks while another is still starting them.
    static STARTING: Mutex<()> = Mutex::new(());
    let _alone = STARTING.lock();
    // SAFETY: `list` gives the room that it states.
    let platforms = list("clGetPlatformIDs", PLATFORM_NOT_FOUND, |room, ids, count| unsafe {
        ffi::clGetPlatformIDs(room, ids, count)
    })?;
    if platforms.is_empty() {
        return Err(Error::NoDevice("no OpenCL platform is installed".into()));
    }
    let mut found = Vec::new();
    for platform in platforms {
        // SAFETY: as above.
        let ids = list("clGetDeviceIDs", ffi::CL_DEVICE_NOT_FOUND, |room, ids, count| unsafe {
            ffi::clGetDeviceIDs(platform, ffi::CL_DEVICE_TYPE_ALL, room, ids, count)
        });
        // One broken platform must not hide the others.
        for id in ids.inspect_err(|error| log::warn!("a platform is skipped: {error}")).unwrap_or_default() {
            found.push((Id(id), Id(id).describe(found.len())?));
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
    Ok(all()?.into_iter().map(|(_, info)| info).collect())
}

pub(super) fn select(selector: Option<&str>) -> Result<(Id, DeviceInfo)> {
    let mut found = all()?;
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
        let names: Vec<_> =
            found.iter().map(|(_, info)| format!("{} ({}, {})", info.index, info.name, info.kind)).collect();
        return Err(Error::Input(format!("no device matches `{wanted}`; the devices are {}", names.join(", "))));
    };
    Ok(found.swap_remove(index))
}

/// The one place that tells vendors apart.
pub(super) fn profile(id: Id, info: &DeviceInfo) -> Result<Profile> {
    let is_cpu = info.kind == DeviceKind::Cpu;
    let is_pocl_cpu = is_cpu && info.platform.contains("Portable Computing Language");
    let is_new_pocl =
        is_pocl_cpu && info.driver.split('.').next().and_then(|major| major.parse::<u32>().ok()) >= Some(6);
    let is_nvidia = id.has_extension("cl_nv_compiler_options");
    let sides: Vec<usize> =
        bytemuck::pod_collect_to_vec(&query!(bytes, clGetDeviceInfo(id.0, ffi::CL_DEVICE_MAX_WORK_ITEM_SIZES))?);
    Ok(Profile {
        warp: info.warp,
        compute_units: info.compute_units,
        max_group: info.max_group_size.min(4096),
        max_group_sides: [0, 1, 2].map(|axis| sides.get(axis).map_or(1, |&side| side as u64)),
        local_bytes: info.local_memory,
        constant_bytes: info.constant_memory.min(1 << 30),
        parameter_bytes: info.max_parameter_bytes,
        pointer_bytes: u64::from(id.value::<u32>(ffi::CL_DEVICE_ADDRESS_BITS)? / 8),
        base_align: u64::from(id.value::<u32>(ffi::CL_DEVICE_MEM_BASE_ADDR_ALIGN)? / 8).max(1),
        max_read_images: id.value(ffi::CL_DEVICE_MAX_READ_IMAGE_ARGS)?,
        max_write_images: id.value(ffi::CL_DEVICE_MAX_WRITE_IMAGE_ARGS)?,
        max_samplers: id.value(ffi::CL_DEVICE_MAX_SAMPLERS)?,
        loops_over_items: is_cpu,
        needs_case_markers: is_pocl_cpu,
        spare_items_may_exit: is_nvidia,
        sub_buffers_may_overlap: !is_nvidia && !is_new_pocl,
        has_sub_buffers: !is_new_pocl,
        needs_constant_axes: is_new_pocl,
        calls_keep_locals: is_nvidia,
        binary_compiles_all: is_pocl_cpu,
        keeps_sub_groups: is_pocl_cpu,
        registers_per_group: is_nvidia.then(|| id.value(REGISTERS_PER_BLOCK_NV).unwrap_or(1 << 16)),
        private_bytes_per_group: is_cpu.then_some(1 << 20),
        costs: if is_cpu { Costs::cpu(info.compute_units) } else { Costs::gpu(info.compute_units) },
    })
}
