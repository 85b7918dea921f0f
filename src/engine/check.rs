//! Whether kernels can be stitched, found by building them.

use super::programs::Request;
use super::recording::Variant;
use super::{Engine, Kernel, Module};
use crate::schedule::{Problem, Reason, Work, units};
use crate::source::{ParamKind, Uses};
use crate::stitch::{FEW_SLOTS, Form};
use crate::{Error, Result, Sampler, Strategy};

/// What [`Engine::check`] found for one kernel.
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

impl Engine {
    /// Stitches all the kernels of these modules and builds the result on the device. Nothing is run.
    pub fn check(&self, modules: &[Module]) -> Result<Vec<KernelCheck>> {
        let kernels: Vec<Kernel> = modules.iter().flat_map(Module::kernels).collect();
        if kernels.iter().any(|kernel| !std::sync::Arc::ptr_eq(kernel.session(), &self.session)) {
            return Err(Error::Input("a module belongs to another engine".into()));
        }
        while !self.build_all(&kernels)? {}
        let check = |kernel: &Kernel| {
            let loses_sub_groups =
                kernel.info().uses.contains(Uses::SUB_GROUPS) && !self.session.device.profile.keeps_sub_groups;
            let reason = kernel.obstacle().or_else(|| loses_sub_groups.then(|| Reason::SubGroups.text().to_owned()));
            KernelCheck {
                file: kernel.module.name().to_owned(),
                name: kernel.name().to_owned(),
                stitchable: reason.is_none(),
                reason,
            }
        };
        Ok(kernels.iter().map(check).collect())
    }

    /// False if some were set apart, so that the rest must be built again.
    fn build_all(&self, kernels: &[Kernel]) -> Result<bool> {
        let members: Vec<_> = kernels.iter().map(|kernel| kernel.member(1)).collect();
        let problem = Problem {
            work: &Work::default(),
            members: &members,
            profile: &self.session.device.profile,
            strategy: Strategy::Stitched,
        };
        let variant = |&member: &u32| {
            let kernel = kernels[member as usize].clone();
            Variant {
                samplers: kernel
                    .info()
                    .params
                    .iter()
                    .filter(|param| param.kind == ParamKind::Sampler)
                    .map(|_| Sampler::new())
                    .collect(),
                kernel,
            }
        };
        for unit in units(problem).0.iter().filter(|unit| !members[unit.members[0] as usize].has_obstacle) {
            let image_slots = unit.max_image_slots.iter().map(|&(ty, most)| (ty, most.min(2))).collect();
            let form = Form { buffer_slots: FEW_SLOTS, image_slots, ..Form::default() };
            let request = Request {
                variants: unit.members.iter().map(variant).collect(),
                form,
                group: 1,
                constant_bytes: 0,
                max_weight: u32::MAX,
                will_run: false,
            };
            if self.program_for(&request)?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
