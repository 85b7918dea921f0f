//! Renders and builds one uber-kernel.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::uber::{Request, Uber};
use crate::device::{Build, BuildError, ChannelType, Channels, ImageFormat, ImageShape, Sampler};
use crate::engine::announce;
use crate::engine::memory::{Heap, ImageObject, Memory, View};
use crate::engine::module::{Module, common_options};
use crate::engine::record::CaseKernel;
use crate::engine::session::lock;
use crate::error::{Invariant, Result};
use crate::source::{ImageKind, ImageType};
use crate::stitch::{self, CaseSource, Mode};
use crate::work::{Atomics, Case, Profile};

pub(super) struct Builder {
    /// What unused image slots hold.
    dummies: Mutex<FxHashMap<ImageType, Arc<ImageObject>>>,
    heap: Arc<Heap>,
}

impl Builder {
    pub fn new(heap: Arc<Heap>) -> Self {
        Self { heap, dummies: Mutex::default() }
    }

    pub fn heap(&self) -> &Arc<Heap> {
        &self.heap
    }

    /// A program of these cases, in the request's variant.
    pub fn build(&self, cases: &[CaseKernel], request: &Request) -> Result<Uber, BuildError> {
        let (device, profile) = (self.heap.device(), self.heap.profile());
        let first = cases.first().or_internal("an uber-kernel has no cases")?;
        let mut samplers: Vec<Sampler> = cases.iter().flat_map(|case| case.samplers.iter().copied()).collect();
        samplers.sort_by_key(|sampler| sampler.number());
        samplers.dedup();
        let sources = cases.iter().map(|case| source_of(case, &samplers)).collect::<Result<Vec<_>>>()?;
        let position = |step: &CaseKernel| {
            cases.iter().position(|case| case == step).or_internal("a fused kernel's step is no case")
        };
        let fused_kernels = request
            .fused_kernels
            .iter()
            .map(|fused_kernel| fused_kernel.try_map(position))
            .collect::<Result<Vec<_>>>()?;
        let (text, signature) = stitch::render(&sources, &fused_kernels, &request.variant, profile)?;
        log::trace!("building:\n{text}");

        let facts: Vec<Case> = cases.iter().map(CaseKernel::case).collect();
        let modules = cases.iter().map(|case| case.kernel.module());
        let shared = common_options(modules.filter(|module| module.has_family()).map(Module::stitch_options));
        let shared = shared.as_deref().unwrap_or(first.kernel.module().stitch_options());
        let options = options_for(shared, request.variant.mode, profile);
        let build =
            Build { text: text.as_bytes(), options: &options, may_be_cached: request.will_run, needs_registers: true };
        let what = format!("an uber-kernel of {} kernel{}", cases.len(), if cases.len() == 1 { "" } else { "s" });
        let built = announce::building(what, || device.program(build, None))?;
        let copies = fused_kernels.iter().flat_map(|fused_kernel| &fused_kernel.steps).map(|step| &facts[step.case]);
        let group_by_stack =
            profile.group_by_stack(facts.iter().chain(copies).map(|case| case.kernel.private_bytes).sum());
        let own_constants = facts.iter().map(|case| case.kernel.constant_bytes).sum();
        Ok(Uber {
            cases: cases.to_vec(),
            fused_kernels: request.fused_kernels.clone(),
            variant: request.variant.clone(),
            signature,
            text,
            options,
            object: Mutex::new(built.program.kernel(stitch::ENTRY)?),
            samplers: samplers.into_iter().map(|sampler| device.sampler(sampler)).collect::<Result<_>>()?,
            dummies: request
                .variant
                .image_slots
                .iter()
                .map(|&(ty, _)| Ok((ty, self.dummy(ty)?)))
                .collect::<Result<_>>()?,
            max_group: built.kernels.iter().map(|kernel| kernel.max_group).fold(group_by_stack, u32::min),
            registers: built.kernels.iter().map(|kernel| kernel.registers).fold(0, u32::max),
            family: facts.iter().find_map(|case| case.family),
            weight: facts.iter().map(Case::weight).fold(0, u32::max),
            constant_room: profile.constant_bytes.saturating_sub(own_constants),
            loaded: Mutex::default(),
        })
    }

    fn dummy(&self, ty: ImageType) -> Result<Arc<ImageObject>> {
        let mut dummies = lock(&self.dummies);
        if let Some(dummy) = dummies.get(&ty) {
            return Ok(dummy.clone());
        }
        let size = [0, 1, 2].map(|axis| if axis < ty.kind.dimensions() { 2 } else { 1 });
        let shape = ImageShape::new(ty.kind, ImageFormat::new(Channels::Rgba, ChannelType::UnormInt8), size);
        let buffer = (ty.kind == ImageKind::Image1dBuffer).then(|| self.heap.device().standalone(8)).transpose()?;
        let dummy = ImageObject::new(&self.heap, shape, buffer.map(Memory::Caller).map(View::whole), None)?;
        Ok(dummies.entry(ty).or_insert(dummy).clone())
    }
}

/// The source's own, but for a version of the language that has the atomics of links.
fn options_for(own: &str, mode: Mode, profile: &Profile) -> String {
    match profile.links {
        Some(Atomics::Scoped(major))
            if mode.has_counters() && !own.contains("-cl-std=CL2") && !own.contains("-cl-std=CL3") =>
        {
            let others = own.split_whitespace().filter(|option| !option.starts_with("-cl-std="));
            others.fold(format!("-cl-std=CL{major}.0"), |all, option| all + " " + option)
        }
        _ => own.to_owned(),
    }
}

/// `samplers` are those of the uber-kernel, sorted.
fn source_of<'a>(case: &'a CaseKernel, samplers: &[Sampler]) -> Result<CaseSource<'a>> {
    let module = case.kernel.module();
    let position = |own: &Sampler| samplers.partition_point(|other| other.number() < own.number());
    Ok(CaseSource {
        unit: module.unit().or_internal("a source that was never parsed is stitched")?,
        source_name: module.name(),
        kernel: case.info(),
        samplers: case.samplers.iter().map(position).collect(),
    })
}
