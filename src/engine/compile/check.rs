//! Whether kernels can be stitched, found by building them.

use std::sync::Arc;

use super::store::{Answer, Store};
use super::uber::Request;
use crate::device::Sampler;
use crate::engine::module::{Kernel, Module};
use crate::engine::record::CaseKernel;
use crate::error::{Mistake, Result};
use crate::schedule::{KernelSets, Problem, Reason, Strategy};
use crate::source::{ParamKind, Uses};
use crate::stitch::{FEW_SLOTS, Variant};
use crate::work::{By, Case, Work};

/// What [`Engine::check`](crate::Engine::check) found for one kernel.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct KernelCheck {
    /// The name of its source.
    pub file: String,
    /// Its own name.
    pub name: String,
    /// Whether it built as part of an uber-kernel.
    pub stitchable: bool,
    /// Why its tasks would run solo.
    pub reason: Option<String>,
}

pub(crate) fn check(store: &Store, modules: &[Module]) -> Result<Vec<KernelCheck>> {
    let kernels: By<Case, CaseKernel> = modules.iter().flat_map(Module::kernels).map(with_default_samplers).collect();
    if kernels.iter().any(|case| !Arc::ptr_eq(case.kernel.heap(), store.heap())) {
        return Err(Mistake::ModuleOfAnotherEngine.into());
    }
    while let Answer::ScheduleAgain = build_all(store, &kernels)? {}
    Ok(kernels.iter().map(|case| verdict(&case.kernel)).collect())
}

fn with_default_samplers(kernel: Kernel) -> CaseKernel {
    let sampler_parameters = kernel.info().params.iter().filter(|param| param.kind == ParamKind::Sampler);
    let samplers = sampler_parameters.map(|_| Sampler::new()).collect();
    CaseKernel::new(kernel, samplers)
}

fn build_all(store: &Store, kernels: &By<Case, CaseKernel>) -> Result<Answer<()>> {
    let cases = kernels.map(CaseKernel::case);
    let profile = store.heap().profile();
    let kernel_sets =
        KernelSets::new(Problem { work: &Work::default(), cases: &cases, profile, strategy: Strategy::Stitched }, None);
    for kernel_set in kernel_sets.all().iter().filter(|kernel_set| !cases[kernel_set.cases[0]].has_obstacle) {
        let image_slots = kernel_set.max_image_slots.iter().map(|&(ty, most)| (ty, most.min(2))).collect();
        let request = Request {
            cases: kernel_set.cases.iter().map(|&case| kernels[case].clone()).collect(),
            fused_kernels: Vec::new(),
            variant: Variant { buffer_slots: FEW_SLOTS, image_slots, ..Variant::default() },
            group: 1,
            constant_bytes: 0,
            max_weight: u32::MAX,
            will_run: false,
        };
        if let Answer::ScheduleAgain = store.program_for(&request)? {
            return Ok(Answer::ScheduleAgain);
        }
    }
    Ok(Answer::Ready(()))
}

fn verdict(kernel: &Kernel) -> KernelCheck {
    let loses_sub_groups = kernel.info().uses.contains(Uses::SUB_GROUPS) && !kernel.heap().profile().keeps_sub_groups;
    let reason = match kernel.obstacle() {
        Some(obstacle) => Some(obstacle.to_string()),
        None => loses_sub_groups.then(|| Reason::SubGroups.to_string()),
    };
    KernelCheck {
        file: kernel.module().name().into(),
        name: kernel.name().into(),
        stitchable: reason.is_none(),
        reason,
    }
}
