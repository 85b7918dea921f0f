//! Samplers.

use ocl::ffi;

use crate::device::api::handle::SamplerObject;
use crate::device::api::info::Query;
use crate::device::context::Device;
use crate::error::{Error, Result};

/// What a sampler reads outside an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Addressing {
    /// Nothing defined: the kernel stays inside.
    None,
    /// The nearest pixel.
    #[default]
    ClampToEdge,
    /// The border colour.
    Clamp,
    /// The image again; needs normalized coordinates.
    Repeat,
    /// The image mirrored; needs normalized coordinates.
    MirroredRepeat,
}

/// What a sampler reads between pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// The nearest pixel.
    #[default]
    Nearest,
    /// A blend of the neighbours.
    Linear,
}

/// The argument for a `sampler_t` parameter. It is a plain value, which belongs to no engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sampler {
    is_normalized: bool,
    addressing: Addressing,
    filter: Filter,
}

impl Sampler {
    /// Coordinates in pixels, clamped to the edge, and the nearest pixel.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether coordinates run from 0 to 1.
    pub fn normalized(self, is_normalized: bool) -> Self {
        Self { is_normalized, ..self }
    }

    /// Sets what is read outside the image.
    pub fn addressing(self, addressing: Addressing) -> Self {
        Self { addressing, ..self }
    }

    /// Sets what is read between pixels.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// A different number under 32 for each sampler.
    pub(crate) fn number(self) -> u32 {
        (self.addressing as u32) << 2 | (self.filter as u32) << 1 | u32::from(self.is_normalized)
    }

    #[cfg(feature = "manifest")]
    pub(crate) fn settings(self) -> (bool, Addressing, Filter) {
        (self.is_normalized, self.addressing, self.filter)
    }

    pub(crate) fn is_valid(self) -> bool {
        self.is_normalized || !matches!(self.addressing, Addressing::Repeat | Addressing::MirroredRepeat)
    }
}

/// By [`Addressing`].
const ADDRESSING: [(Addressing, u32); 5] = [
    (Addressing::None, ffi::CL_ADDRESS_NONE),
    (Addressing::ClampToEdge, ffi::CL_ADDRESS_CLAMP_TO_EDGE),
    (Addressing::Clamp, ffi::CL_ADDRESS_CLAMP),
    (Addressing::Repeat, ffi::CL_ADDRESS_REPEAT),
    (Addressing::MirroredRepeat, ffi::CL_ADDRESS_MIRRORED_REPEAT),
];

impl Device {
    pub fn sampler(&self, sampler: Sampler) -> Result<SamplerObject> {
        let filter = if sampler.filter == Filter::Linear { ffi::CL_FILTER_LINEAR } else { ffi::CL_FILTER_NEAREST };
        let (_, addressing) = ADDRESSING[sampler.addressing as usize];
        // SAFETY: the context is alive, and the new object is ours.
        unsafe {
            SamplerObject::create(self.cl, "clCreateSampler", |status| {
                (self.cl.clCreateSampler)(self.context.raw(), sampler.is_normalized.into(), addressing, filter, status)
            })
        }
    }
}

impl SamplerObject {
    pub fn describe(&self) -> Result<Sampler> {
        let word = |name| self.info(name).value::<u32>();
        let mode = word(ffi::CL_SAMPLER_ADDRESSING_MODE)?;
        let Some(&(addressing, _)) = ADDRESSING.iter().find(|(_, known)| *known == mode) else {
            return Err(Error::Device { call: "clGetSamplerInfo", status: ffi::CL_INVALID_VALUE });
        };
        let is_linear = word(ffi::CL_SAMPLER_FILTER_MODE)? == ffi::CL_FILTER_LINEAR;
        Ok(Sampler {
            is_normalized: word(ffi::CL_SAMPLER_NORMALIZED_COORDS)? != 0,
            addressing,
            filter: if is_linear { Filter::Linear } else { Filter::Nearest },
        })
    }
}
