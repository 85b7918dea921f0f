//! What users are told of a device.

use std::fmt;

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
    /// Its place in [`devices`](crate::devices), which selects it.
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
