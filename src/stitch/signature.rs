//! The parameters of an uber-kernel. Their order is stated here and nowhere else.

use super::images::handle_name;
use super::variant::Variant;
use crate::source::ImageType;

/// One parameter, or several of one kind in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parameter {
    InlineTable,
    Table,
    /// Where the launch's map is in the table.
    Map,
    /// The buffer of counters, and which of them gives out the launch's tickets.
    Counters,
    /// All local memory.
    Pool,
    /// The constant arena.
    Constants,
    Samplers(usize),
    Buffers(usize),
    Images(ImageType, usize),
}

#[derive(Clone, Debug)]
pub(crate) struct Signature(Vec<Parameter>);

impl Signature {
    pub(super) fn new(variant: &Variant, has_pool: bool, has_constants: bool, samplers: usize) -> Self {
        let mut parameters =
            vec![if variant.is_inline { Parameter::InlineTable } else { Parameter::Table }, Parameter::Map];
        parameters.extend(variant.mode.has_counters().then_some(Parameter::Counters));
        parameters.extend(has_pool.then_some(Parameter::Pool));
        parameters.extend(has_constants.then_some(Parameter::Constants));
        parameters.push(Parameter::Samplers(samplers));
        parameters.push(Parameter::Buffers(variant.buffer_slots as usize));
        parameters.extend(variant.image_slots.iter().map(|&(ty, slots)| Parameter::Images(ty, slots as usize)));
        Self(parameters)
    }

    pub fn parameters(&self) -> &[Parameter] {
        &self.0
    }

    /// Each parameter in OpenCL C.
    pub(super) fn declarations(&self) -> Vec<String> {
        self.0.iter().flat_map(|parameter| parameter.declarations()).collect()
    }
}

impl Parameter {
    fn declarations(self) -> Vec<String> {
        let numbered = |stem: &str, count: usize| (0..count).map(|number| format!("{stem}{number}")).collect();
        match self {
            Self::InlineTable => vec!["const uk_small_table uk_table".into()],
            Self::Table => vec!["__global const uint *restrict uk_table".into()],
            Self::Map => vec!["const uint uk_map".into()],
            Self::Counters => vec!["volatile __global uint *uk_counters".into(), "const uint uk_tickets".into()],
            Self::Pool => vec!["__local ulong16 *uk_pool".into()],
            Self::Constants => vec!["__constant ulong16 *uk_constants".into()],
            Self::Samplers(count) => numbered("sampler_t uk_sampler", count),
            Self::Buffers(count) => numbered("__global uchar *uk_slot", count),
            Self::Images(ty, count) => {
                numbered(&format!("{} {} {}_", ty.access.name(), ty.kind.name(), handle_name(ty)), count)
            }
        }
    }
}
