//! What the engine has learnt of a kernel from the driver's rejections, so that it plans round them.

use super::{Kernel, lock};
use crate::device::KernelFacts;
use crate::schedule::{Member, Profile};
use crate::source::KernelInfo;

pub(super) struct Tuning {
    /// Why an uber-kernel of it alone failed.
    pub obstacle: Option<String>,
    /// The largest group of an uber-kernel that holds it.
    pub max_group: u32,
    /// Kernels that build apart but not together are given different ones.
    pub island: u64,
}

impl Tuning {
    pub fn new(info: &KernelInfo, facts: &KernelFacts, profile: &Profile) -> Self {
        Self {
            obstacle: info.obstacle.clone(),
            max_group: safe_group(info, facts, profile).min(profile.max_group),
            island: 0,
        }
    }
}

/// The largest group that we would choose for the kernel: the driver's limit misses private arrays.
pub(super) fn safe_group(info: &KernelInfo, facts: &KernelFacts, profile: &Profile) -> u32 {
    profile.group_by_stack(info.private_bytes).min(facts.max_group)
}

impl Kernel {
    pub(super) fn member(&self, samplers: u32) -> Member<'_> {
        let tuning = lock(&self.state().tuning);
        Member {
            kernel: self.info(),
            family: self.module.text().family ^ tuning.island,
            has_obstacle: tuning.obstacle.is_some(),
            max_group: tuning.max_group,
            registers: self.facts().registers,
            samplers,
        }
    }

    pub(super) fn obstacle(&self) -> Option<String> {
        lock(&self.state().tuning).obstacle.clone()
    }
}

/// Lowers the limit of the hungrier half of the kernels whose uber-kernel could not run groups above
/// `limit`. Each call lowers at least one, so planning again ends.
pub(super) fn limit_groups<'a>(kernels: impl Iterator<Item = &'a Kernel>, limit: u32) {
    let mut kernels: Vec<&Kernel> = kernels.filter(|kernel| lock(&kernel.state().tuning).max_group > limit).collect();
    kernels.sort_by_key(|kernel| (kernel.facts().registers, kernel.info().private_bytes));
    for kernel in &kernels[kernels.len() / 2..] {
        let mut tuning = lock(&kernel.state().tuning);
        tuning.max_group = limit.max(1);
        if limit == 0 {
            tuning.obstacle = Some("the driver rejects every launch of its uber-kernel".into());
        }
    }
}
