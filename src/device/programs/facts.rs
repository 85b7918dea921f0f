//! What the driver says of a kernel.

use ocl::ffi;
use serde::{Deserialize, Serialize};

use crate::device::api::handle::{DeviceId, Kernel};
use crate::device::api::info::Query;
use crate::error::Result;
use crate::source::{ImageAccess, ImageKind, ImageType, Param, ParamKind, ScalarType, Space, ValueType};
use crate::work::RegisterReport;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KernelFacts {
    pub name: String,
    pub max_group: u32,
    pub required_group: Option<[u16; 3]>,
    pub local_bytes: u64,
    /// 0 where the driver does not tell.
    pub registers: u32,
    params: Vec<ParamFacts>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct ParamFacts {
    name: String,
    type_name: String,
    space: u32,
    access: u32,
}

impl KernelFacts {
    /// `report` comes with the log of the kernel's build.
    pub(super) fn ask(
        kernel: &Kernel,
        name: &str,
        device: &DeviceId,
        device_max_group: u32,
        report: Option<(RegisterReport, &str)>,
    ) -> Result<Self> {
        let required: [usize; 3] = kernel.group_info(device, ffi::CL_KERNEL_COMPILE_WORK_GROUP_SIZE).value()?;
        let reported: usize = kernel.group_info(device, ffi::CL_KERNEL_WORK_GROUP_SIZE).value()?;
        let registers = report.and_then(|(report, log)| (report.read)(log, name)).unwrap_or(0);
        let by_registers = report.map_or(0, |(report, _)| report.max_group(registers));
        let param_count: u32 = kernel.info(ffi::CL_KERNEL_NUM_ARGS).value()?;
        Ok(Self {
            name: name.to_owned(),
            max_group: by_registers.max(reported as u32).clamp(1, device_max_group),
            required_group: (required[0] != 0).then(|| required.map(|side| side.min(u16::MAX.into()) as u16)),
            local_bytes: kernel.group_info(device, ffi::CL_KERNEL_LOCAL_MEM_SIZE).value()?,
            registers,
            // Most drivers describe parameters only after a build that asks for it.
            params: (0..param_count).map(|index| ParamFacts::ask(kernel, index).unwrap_or_default()).collect(),
        })
    }

    pub fn of_empty_kernel(name: &str) -> Self {
        Self { name: name.into(), max_group: 1, required_group: None, local_bytes: 0, registers: 0, params: Vec::new() }
    }

    pub fn param_count(&self) -> usize {
        self.params.len()
    }

    /// The signature by the driver's account, which knows nothing of what is written.
    pub fn params(&self) -> Vec<Param> {
        let param = |facts: &ParamFacts| {
            let base = facts.type_name.trim_end_matches(['*', ' ']).replace("unsigned ", "u");
            let element = ScalarType::with_lanes(&base);
            let pointer = |space| ParamKind::Pointer { space, element, is_written: space != Space::Constant };
            let access = match facts.access {
                ffi::CL_KERNEL_ARG_ACCESS_WRITE_ONLY => ImageAccess::WriteOnly,
                ffi::CL_KERNEL_ARG_ACCESS_READ_WRITE => ImageAccess::ReadWrite,
                _ => ImageAccess::ReadOnly,
            };
            let kind = match (base.rsplit(' ').next().and_then(ImageKind::from_name), facts.space) {
                (Some(kind), _) => ParamKind::Image(ImageType { kind, access }),
                _ if base == "sampler_t" => ParamKind::Sampler,
                (_, ffi::CL_KERNEL_ARG_ADDRESS_GLOBAL) => pointer(Space::Global),
                (_, ffi::CL_KERNEL_ARG_ADDRESS_CONSTANT) => pointer(Space::Constant),
                (_, ffi::CL_KERNEL_ARG_ADDRESS_LOCAL) => pointer(Space::Local),
                _ => ParamKind::Value(
                    element.map_or(ValueType::Bytes(None), |(scalar, lanes)| ValueType::Number(scalar, lanes)),
                ),
            };
            Param { spelling: (facts.type_name.clone(), None), ..Param::unread(facts.name.clone(), kind) }
        };
        self.params.iter().map(param).collect()
    }
}

impl ParamFacts {
    fn ask(kernel: &Kernel, index: u32) -> Result<Self> {
        Ok(Self {
            name: kernel.argument_info(index, ffi::CL_KERNEL_ARG_NAME).text()?,
            type_name: kernel.argument_info(index, ffi::CL_KERNEL_ARG_TYPE_NAME).text()?,
            space: kernel.argument_info(index, ffi::CL_KERNEL_ARG_ADDRESS_QUALIFIER).value()?,
            access: kernel.argument_info(index, ffi::CL_KERNEL_ARG_ACCESS_QUALIFIER).value()?,
        })
    }
}
