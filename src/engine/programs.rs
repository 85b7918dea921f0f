//! The uber-kernels that an engine has built: finding one that serves, and building one that does.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::recording::Variant;
use super::{Engine, ImageObject, Memory, View, lock};
use crate::device::{Build, ImageShape, KernelObject, SamplerObject};
use crate::schedule::Costs;
use crate::source::{ImageType, Uses};
use crate::stitch::{self, Case, Form, Parameters};
use crate::{ChannelType, Channels, Error, ImageFormat, ImageKind, Result, Sampler};

const MAX_KEPT: usize = 64;
/// A mix that changes grows one program up to this many cases, so that it soon stops recompiling.
const MAX_GROWN: usize = 32;

pub(super) struct Uber {
    pub variants: Vec<Variant>,
    pub form: Form,
    pub parameters: Parameters,
    pub text: String,
    pub kernel: Mutex<KernelObject>,
    pub samplers: Vec<SamplerObject>,
    /// For each type of image slot, what the unused ones hold.
    pub dummies: Vec<Arc<ImageObject>>,
    pub max_group: u32,
    family: u64,
    weight: u32,
    constant_room: u64,
}

/// What some launches ask of their program.
pub(super) struct Request {
    pub variants: Vec<Variant>,
    pub form: Form,
    pub group: u32,
    pub constant_bytes: u64,
    /// The heaviest kernel that may be in it.
    pub max_weight: u32,
    /// False to only see whether it builds: a binary for the cache makes some drivers generate all its code.
    pub will_run: bool,
}

#[derive(Default)]
pub(super) struct Programs {
    /// Least recently used first.
    built: Vec<Arc<Uber>>,
    dummies: FxHashMap<ImageType, Arc<ImageObject>>,
}

fn build_of<'a>(text: &'a str, variants: &'a [Variant]) -> Build<'a> {
    Build {
        text: text.as_bytes(),
        options: &variants[0].kernel.module.text().stitch_options,
        may_be_cached: true,
        needs_registers: true,
    }
}

impl Uber {
    pub fn build(&self) -> Build<'_> {
        build_of(&self.text, &self.variants)
    }

    pub fn case_of(&self, variant: &Variant) -> Option<usize> {
        self.variants.iter().position(|own| own == variant)
    }

    fn serves(&self, request: &Request, costs: &Costs) -> bool {
        let (own, asked) = (&self.form, &request.form);
        let slots_of =
            |form: &Form, ty| form.image_slots.iter().find(|(other, _)| *other == ty).map_or(0, |(_, slots)| *slots);
        let images = |form: &Form| form.image_slots.iter().map(|(_, slots)| slots).sum::<u32>();
        // Unused slots cost time at each launch, so there may not be many more than are needed.
        let has_room = (asked.buffer_slots..=4 * asked.buffer_slots).contains(&own.buffer_slots)
            && asked.image_slots.iter().all(|&(ty, slots)| slots_of(own, ty) >= slots)
            && (images(own) <= 2 * images(asked) || costs.slots_are_cheap());
        let is_exact = self.variants.len() == request.variants.len();
        let suits = self.max_group >= request.group
            && self.weight <= request.max_weight
            && self.constant_room >= request.constant_bytes;
        own.is_inline == asked.is_inline
            && own.walks >= asked.walks
            && has_room
            && (is_exact || suits)
            && request.variants.iter().all(|variant| self.case_of(variant).is_some())
    }

    /// Its cases and the request's together, where that costs the request nothing.
    fn grown_for(&self, request: &Request) -> Option<Vec<Variant>> {
        let new = request.variants.iter().filter(|variant| self.case_of(variant).is_none());
        let all: Vec<Variant> = self.variants.iter().chain(new).cloned().collect();
        let is_plain = |variant: &Variant| {
            let member = variant.kernel.member(0);
            let is_small = member.kernel.private_bytes <= 256 && member.kernel.constant_bytes <= 1024;
            is_small
                && member.family == self.family
                && member.weight() <= request.max_weight
                && !member.has_obstacle
                && !member.kernel.uses.contains(Uses::IMAGES)
        };
        let overlaps = all.len() < self.variants.len() + request.variants.len();
        (overlaps
            && self.form == request.form
            && all.len() <= MAX_GROWN
            && all.len() > request.variants.len()
            && all.iter().all(is_plain))
        .then_some(all)
    }
}

impl Engine {
    /// `None` if the driver rejected the build. The kernels at fault have then been set apart, so plan again.
    pub(super) fn program_for(&self, request: &Request) -> Result<Option<Arc<Uber>>> {
        let (mut programs, costs) = (lock(&self.shared.programs), &self.session.device.profile.costs);
        let serving = programs.built.iter().enumerate().filter(|(_, uber)| uber.serves(request, costs));
        let found = serving
            .min_by_key(|(_, uber)| {
                (uber.max_group < request.group, uber.form.walks, uber.form.buffer_slots, uber.variants.len())
            })
            .map(|(index, _)| index);
        let uber = match found {
            Some(index) => programs.built.remove(index),
            None => {
                let grown = programs.built.iter().rev().find_map(|uber| uber.grown_for(request));
                let grown = grown
                    .and_then(|variants| self.build(&mut programs, &variants, request).ok())
                    .filter(|uber| uber.serves(request, costs));
                match grown.map_or_else(|| self.build(&mut programs, &request.variants, request), Ok) {
                    Ok(uber) => Arc::new(uber),
                    Err(Error::Compile(log)) => {
                        return self.set_apart(&mut programs, &request.variants, request, &log).map(|()| None);
                    }
                    Err(error) => return Err(error),
                }
            }
        };
        if programs.built.len() == MAX_KEPT {
            programs.built.remove(0);
        }
        programs.built.push(uber.clone());
        Ok(Some(uber))
    }

    /// Halves a set that does not build, down to single kernels or to halves that build apart.
    fn set_apart(&self, programs: &mut Programs, variants: &[Variant], request: &Request, log: &str) -> Result<()> {
        let cause = log.lines().find(|line| line.contains("error")).or(log.lines().next()).unwrap_or_default();
        let cause = cause.rsplit_once("error: ").map_or(cause, |(_, message)| message);
        log::debug!("the build log of the rejected uber-kernel:\n{log}");
        let first = &variants[0].kernel;
        if variants.iter().all(|variant| variant.kernel.key() == first.key()) {
            log::warn!("{} runs solo, since the driver rejects its uber-kernel: {cause}", first.full_name());
            lock(&first.state().tuning).obstacle = Some(format!("the driver rejects its uber-kernel ({cause})"));
            return Ok(());
        }
        let mut sorted = variants.to_vec();
        sorted.sort_by_key(|variant| variants.iter().position(|other| other.kernel.key() == variant.kernel.key()));
        let boundaries = (1..sorted.len()).filter(|&at| sorted[at - 1].kernel.key() != sorted[at].kernel.key());
        let (left, right) = sorted.split_at(boundaries.min_by_key(|at| at.abs_diff(sorted.len() / 2)).unwrap_or(1));
        let mut both_build = true;
        for half in [left, right] {
            match self.build(programs, half, request) {
                Err(Error::Compile(log)) => {
                    both_build = false;
                    self.set_apart(programs, half, request, &log)?;
                }
                other => drop(other?),
            }
        }
        if both_build {
            log::warn!("an uber-kernel of {} kernels is split, since the driver rejects it: {cause}", variants.len());
            let island = RandomState::new().hash_one(());
            right.iter().for_each(|variant| lock(&variant.kernel.state().tuning).island = island);
        }
        Ok(())
    }

    fn build(&self, programs: &mut Programs, variants: &[Variant], request: &Request) -> Result<Uber> {
        let form = &request.form;
        let (device, profile) = (&self.session.device, &self.session.device.profile);
        let mut samplers: Vec<Sampler> = variants.iter().flat_map(|variant| variant.samplers.iter().copied()).collect();
        samplers.sort_by_key(|sampler| sampler.number());
        samplers.dedup();
        let cases = variants.iter().filter_map(|Variant { kernel, samplers: own }| {
            let samplers =
                own.iter().map(|sampler| samplers.partition_point(|other| other.number() < sampler.number())).collect();
            Some(Case {
                source: kernel.module.key(),
                source_name: kernel.module.name(),
                unit: kernel.module.text().unit.as_ref()?,
                kernel: kernel.info(),
                samplers,
            })
        });
        let (text, parameters) = stitch::render(&cases.collect::<Vec<_>>(), form, profile).map_err(Error::Compile)?;
        log::trace!("building:\n{text}");
        let (program, facts) =
            device.program(Build { may_be_cached: request.will_run, ..build_of(&text, variants) }, None)?;
        let members: Vec<_> = variants.iter().map(|variant| variant.kernel.member(0)).collect();
        let by_stack = profile.group_by_stack(members.iter().map(|member| member.kernel.private_bytes).sum());
        Ok(Uber {
            variants: variants.to_vec(),
            form: form.clone(),
            parameters,
            kernel: Mutex::new(program.kernel(stitch::ENTRY)?),
            samplers: samplers.into_iter().map(|sampler| device.sampler(sampler)).collect::<Result<_>>()?,
            dummies: form.image_slots.iter().map(|&(ty, _)| self.dummy(programs, ty)).collect::<Result<_>>()?,
            max_group: facts.iter().map(|facts| facts.max_group).fold(by_stack, u32::min),
            family: members[0].family,
            weight: members.iter().map(|member| member.weight()).max().unwrap_or(0),
            constant_room: profile
                .constant_bytes
                .saturating_sub(members.iter().map(|member| member.kernel.constant_bytes).sum()),
            text,
        })
    }

    fn dummy(&self, programs: &mut Programs, ty: ImageType) -> Result<Arc<ImageObject>> {
        if let Some(dummy) = programs.dummies.get(&ty) {
            return Ok(dummy.clone());
        }
        let size = [0, 1, 2].map(|axis| if axis < ty.kind.dimensions() { 2 } else { 1 });
        let shape = ImageShape::new(ty.kind, ImageFormat::new(Channels::Rgba, ChannelType::UnormInt8), size);
        let buffer = (ty.kind == ImageKind::Image1dBuffer).then(|| self.session.device.standalone(8)).transpose()?;
        let dummy = ImageObject::new(
            &self.session,
            shape,
            buffer.map(|buffer| View::whole(Memory::Caller(buffer), None)),
            None,
        )?;
        Ok(programs.dummies.entry(ty).or_insert(dummy).clone())
    }
}
