//! What the driver has shown that it cannot do with a kernel, for the engine's later plans.

use super::text::KernelText;
use crate::work::Profile;

pub(super) struct Limits {
    pub obstacle: Option<Obstacle>,
    /// The largest group of an uber-kernel that holds it.
    pub max_group: u32,
    pub linked_registers: u32,
    /// Kernels that build apart but not together are given different ones.
    pub build_set: u64,
    /// The driver has rejected a fused kernel or a compiled loop that it is in.
    pub resists_copying: bool,
}

/// Why a kernel cannot be stitched.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Obstacle {
    /// In the front end's words.
    #[error("{0}")]
    InSource(String),
    /// With the first error of the build log.
    #[error("the driver rejects its uber-kernel ({0})")]
    BuildRejected(String),
    #[error("the driver rejects every launch of its uber-kernel")]
    LaunchRejected,
}

impl Limits {
    pub fn new(kernel: &KernelText, profile: &Profile) -> Self {
        Self {
            obstacle: kernel.info.obstacle.clone().map(Obstacle::InSource),
            max_group: kernel.safe_group(profile).min(profile.max_group),
            linked_registers: 0,
            build_set: 0,
            resists_copying: false,
        }
    }

    pub fn limit_group(&mut self, limit: u32) {
        self.max_group = limit.max(1);
        if limit == 0 {
            self.obstacle = Some(Obstacle::LaunchRejected);
        }
    }
}
