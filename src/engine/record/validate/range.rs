//! Checks a task's range against its kernel and the device.

use crate::engine::module::Kernel;
use crate::error::Mistake;
use crate::work::{Dims, NdRange};

/// Some drivers count the items of a launch in 32 bits.
const MAX_ITEMS: u64 = u32::MAX as u64;
/// No GPU runs larger groups than this, whatever a kernel requires.
const MAX_REQUIRED_GROUP: u64 = 1024;

/// Gives the range its offset, and its group size if the kernel can tell.
#[inline(always)]
pub(crate) fn settle(
    kernel: &Kernel,
    range: &mut NdRange,
    local: Option<&Dims>,
    offset: Option<&Dims>,
) -> Result<(), Mistake> {
    let is_plain = local.is_none() && offset.is_none() && kernel.facts().required_group.is_none();
    if is_plain && !kernel.can_tell_group() && (1..1 << 31).contains(&range.items()) {
        return Ok(());
    }
    settle_fully(kernel, range, local.copied(), offset.copied())
}

fn settle_fully(
    kernel: &Kernel,
    range: &mut NdRange,
    local: Option<Dims>,
    offset: Option<Dims>,
) -> Result<(), Mistake> {
    if range.items() == 0 {
        // An empty range has no dimensions to speak of, and may be given some later.
        range.dimensions = local.or(offset).map_or(0, Dims::dimensions).max(range.dimensions);
    }
    for (field, dims) in [("local", local), ("offset", offset)] {
        if let Some(given) = dims.map(Dims::dimensions).filter(|&given| given != range.dimensions && range.items() > 0)
        {
            return Err(Mistake::Dimensions { field, given, global: range.dimensions });
        }
    }
    range.offset = offset.map_or([0; 3], |offset| offset.padded(0));
    let most_id = u64::MAX >> (65 - 8 * kernel.heap().profile().pointer_bytes);
    if range.items() > MAX_ITEMS || (0..3).any(|axis| range.offset[axis].saturating_add(range.global[axis]) > most_id) {
        return Err(Mistake::RangeTooLarge { global: range.dims(range.global), most_items: MAX_ITEMS, most_id });
    }
    let required = kernel.facts().required_group.map(|sides| sides.map(u64::from));
    if let Some(sides) = local.map(|local| local.padded(1)).or(required) {
        range.local = Some(checked_group(kernel, range, sides, required)?);
    } else if kernel.can_tell_group() {
        range.local = Some(kernel.default_group(range));
    }
    Ok(())
}

fn checked_group(
    kernel: &Kernel,
    range: &NdRange,
    sides: [u64; 3],
    required: Option<[u64; 3]>,
) -> Result<[u16; 3], Mistake> {
    let given = range.dims(sides);
    if let Some(required) = required {
        let needs_more_axes = range.items() > 0 && required[range.dimensions.into()..].iter().any(|&side| side > 1);
        if required != sides || needs_more_axes {
            return Err(Mistake::RequiredGroup { required: Dims::new(required, 3), given });
        }
    }
    let limits = kernel.heap().profile().max_group_sides;
    // Drivers run groups above the limits that they report for a kernel, and required groups above any.
    let is_limit_exact = kernel.heap().profile().register_report.is_some();
    let most =
        u64::from(if is_limit_exact { kernel.facts().max_group } else { kernel.heap().device().info().max_group_size });
    let items = sides.iter().fold(1u64, |all, &side| all.saturating_mul(side));
    let fits = (1..=most).contains(&items) && sides.iter().zip(limits).all(|(&side, limit)| side <= limit);
    let is_left_to_driver = required.is_some() && items <= MAX_REQUIRED_GROUP;
    if !fits && !is_left_to_driver {
        return Err(Mistake::GroupSize { given, most, sides: range.dims(limits) });
    }
    let sides = sides.map(|side| side as u16);
    let is_uniform = NdRange { local: Some(sides), ..*range }.is_uniform();
    if range.items() > 0 && !is_uniform && !kernel.module().allows_uneven_groups() {
        return Err(Mistake::UnevenGroups { global: range.dims(range.global), local: given });
    }
    Ok(sides)
}
