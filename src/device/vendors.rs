//! The one place that tells vendors apart. What it finds leaves as plain data.

use ocl::ffi;

use super::api::handle::DeviceId;
use super::api::info::Query;
use super::description::{DeviceInfo, DeviceKind};
use crate::error::Result;
use crate::work::{Atomics, Costs, Profile, RegisterReport};

const INTEL: u32 = 0x8086;
const EUS_PER_SUB_SLICE_INTEL: u32 = 0x4254;
const COMPUTE_CAPABILITY_MAJOR_NV: u32 = 0x4000;
const KERNEL_EXEC_TIMEOUT_NV: u32 = 0x4005;
const ATOMIC_MEMORY_CAPABILITIES: u32 = 0x1063;
const REGISTERS_PER_BLOCK_NV: u32 = 0x4002;
const WARP_SIZE_NV: u32 = 0x4003;
const WAVEFRONT_WIDTH_AMD: u32 = 0x4043;
const NON_UNIFORM_WORK_GROUP_SUPPORT: u32 = 0x1065;
const PREFERRED_WORK_GROUP_SIZE_MULTIPLE: u32 = 0x1067;

pub(super) fn warp_width(id: &DeviceId) -> u32 {
    let reported = if id.has_extension("cl_nv_device_attribute_query") {
        id.info(WARP_SIZE_NV).value::<u32>().ok()
    } else if id.has_extension("cl_amd_device_attribute_query") {
        id.info(WAVEFRONT_WIDTH_AMD).value::<u32>().ok()
    } else {
        None
    };
    let preferred = || id.info(PREFERRED_WORK_GROUP_SIZE_MULTIPLE).value::<usize>().ok().map(|width| width as u32);
    reported.or_else(preferred).filter(|&width| width > 0).unwrap_or(32)
}

pub(super) fn profile(id: &DeviceId, info: &DeviceInfo) -> Result<Profile> {
    let is_cpu = info.kind == DeviceKind::Cpu;
    let is_pocl = info.platform.contains("Portable Computing Language");
    // Its faults stay when a test has it report itself as a GPU.
    let is_pocl_cpu = is_pocl && (is_cpu || ["pthread", "cpu", "basic"].iter().any(|name| info.name.starts_with(name)));
    let driver_major = info.driver.split('.').next().and_then(|major| major.parse::<u32>().ok());
    let is_new_pocl = is_pocl_cpu && driver_major >= Some(6);
    let is_nvidia = id.has_extension("cl_nv_compiler_options");
    let compute_units = compute_units(id, info);
    let sides: Vec<usize> = id.info(ffi::CL_DEVICE_MAX_WORK_ITEM_SIZES).list()?;
    Ok(Profile {
        warp: info.warp,
        compute_units,
        max_group: info.max_group_size.min(4096),
        max_group_sides: [0, 1, 2].map(|axis| sides.get(axis).map_or(1, |&side| side as u64)),
        local_bytes: info.local_memory,
        constant_bytes: info.constant_memory.min(1 << 30),
        max_buffer_bytes: info.max_buffer_bytes,
        parameter_bytes: info.max_parameter_bytes,
        // Mesa nests the arms, and llvmpipe crashes past 80 levels. An image's switch stands within a case.
        max_switch_arms: if info.name.starts_with("llvmpipe") { 32 } else { u32::MAX },
        pointer_bytes: u64::from(id.info(ffi::CL_DEVICE_ADDRESS_BITS).value::<u32>()? / 8),
        base_align: u64::from(id.info(ffi::CL_DEVICE_MEM_BASE_ADDR_ALIGN).value::<u32>()? / 8).max(1),
        max_read_images: id.info(ffi::CL_DEVICE_MAX_READ_IMAGE_ARGS).value()?,
        max_write_images: id.info(ffi::CL_DEVICE_MAX_WRITE_IMAGE_ARGS).value()?,
        max_samplers: id.info(ffi::CL_DEVICE_MAX_SAMPLERS).value()?,
        allows_uneven_groups: allows_uneven_groups(id),
        loops_over_items: is_cpu,
        pins_host_memory: !is_cpu,
        takes_table_by_value: is_cpu || is_nvidia,
        finish_reports_failures: is_nvidia,
        barriers_slow_queue: is_pocl,
        needs_case_markers: is_pocl_cpu,
        spare_items_may_exit: is_nvidia,
        sub_buffers_may_overlap: !is_nvidia && !is_new_pocl,
        has_sub_buffers: !is_new_pocl,
        needs_constant_axes: is_new_pocl,
        calls_keep_locals: is_nvidia,
        binary_compiles_all: is_pocl_cpu,
        compiles_at_first_launch: is_pocl_cpu,
        least_shared_group: if is_pocl_cpu && !is_new_pocl { 3 } else { 1 },
        keeps_sub_groups: is_pocl_cpu,
        missing_integer_alpha: (!is_pocl_cpu).into(),
        renamed_kernel_prefix: is_pocl.then_some("_cl_"),
        whole_text_name: is_nvidia.then_some("<kernel>"),
        register_report: is_nvidia.then(|| nvidia_register_report(id)),
        private_bytes_per_group: (is_cpu || is_pocl_cpu).then_some(1 << 20),
        // Only NVIDIA's driver tells. Those of AMD and Intel reset a GPU after some seconds, or less if it is wanted.
        has_watchdog: info.kind == DeviceKind::Gpu
            && !(is_nvidia && id.info(KERNEL_EXEC_TIMEOUT_NV).value::<u32>().is_ok_and(|limited| limited == 0)),
        links: default_links(id, info),
        has_chains: true,
        delay: None,
        checks_schedules: false,
        costs: match info.kind {
            DeviceKind::Cpu if is_pocl => Costs::cpu(compute_units),
            // Intel's compiler does not vectorise a work-item's run of items in a kernel with barriers.
            DeviceKind::Cpu => Costs { linked_slowdown: 8.0, ..Costs::cpu(compute_units) },
            _ => Costs::gpu(compute_units),
        },
    })
}

/// Links are on where they are known to work.
fn default_links(id: &DeviceId, info: &DeviceInfo) -> Option<Atomics> {
    if id.has_extension("cl_nv_compiler_options") {
        let has_scoped_instructions = id.info(COMPUTE_CAPABILITY_MAJOR_NV).value::<u32>().is_ok_and(|major| major >= 7);
        return has_scoped_instructions.then_some(Atomics::Ptx);
    }
    let is_known = ["Portable Computing Language", "Intel(R)"].iter().any(|name| info.platform.contains(name));
    (is_known && info.kind == DeviceKind::Cpu).then_some(Atomics::Coherent)
}

/// Turns links on where they are not by default. False if the device lacks the atomics.
pub(super) fn force_links(id: &DeviceId, profile: &mut Profile) -> bool {
    const ACQUIRE_RELEASE_AT_DEVICE_SCOPE: u64 = 1 << 1 | 1 << 5;
    if profile.links.is_none() {
        let capabilities = id.info(ATOMIC_MEMORY_CAPABILITIES).value::<u64>();
        let language = id.info(ffi::CL_DEVICE_OPENCL_C_VERSION).text().unwrap_or_default();
        profile.links = match capabilities {
            Ok(bits) => (!bits & ACQUIRE_RELEASE_AT_DEVICE_SCOPE == 0).then_some(Atomics::Scoped(3)),
            Err(_) => language.starts_with("OpenCL C 2").then_some(Atomics::Scoped(2)),
        };
    }
    profile.links.is_some()
}

/// How many groups can each have a part of the device to themselves. Intel's GPUs report something smaller.
fn compute_units(id: &DeviceId, info: &DeviceInfo) -> u32 {
    if info.kind != DeviceKind::Gpu || id.info(ffi::CL_DEVICE_VENDOR_ID).value::<u32>().ok() != Some(INTEL) {
        return info.compute_units;
    }
    let per_sub_slice = id.info(EUS_PER_SUB_SLICE_INTEL).value::<u32>().ok().filter(|&units| units > 0);
    info.compute_units.div_ceil(per_sub_slice.unwrap_or(8))
}

fn allows_uneven_groups(id: &DeviceId) -> bool {
    match id.info(NON_UNIFORM_WORK_GROUP_SUPPORT).value::<u32>() {
        Ok(is_supported) => is_supported != 0,
        Err(_) => {
            id.info(ffi::CL_DEVICE_OPENCL_C_VERSION).text().is_ok_and(|version| version.starts_with("OpenCL C 2"))
        }
    }
}

fn nvidia_register_report(id: &DeviceId) -> RegisterReport {
    fn registers_in_log(log: &str, kernel: &str) -> Option<u32> {
        let (_, after) = log.split_once(&format!("entry function '{kernel}'"))?;
        after.split_once("Used ")?.1.split_once(" registers")?.0.parse().ok()
    }
    RegisterReport {
        option: "-cl-nv-verbose",
        telltale: " registers",
        read: registers_in_log,
        per_group: id.info(REGISTERS_PER_BLOCK_NV).value().unwrap_or(1 << 16),
        register_multiple: 8,
        item_multiple: 128,
    }
}
