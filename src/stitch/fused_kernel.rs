//! Describes the fused kernel of a chain to the templates: one case that calls an edited copy of each step.

use super::context::{self, Source};
use super::edits::{Splices, splices};
use super::images::Wants;
use super::record::RecordLayout;
use super::render::{CaseSource, call, comment};
use super::rewrite::edited_copy;
use crate::error::{Invariant, Result};
use crate::source::{ScalarType, Uses};
use crate::work::{FusedKernel, Held, Profile};

/// What the cases of one uber-kernel share.
pub(super) struct Shared<'a> {
    pub cases: &'a [CaseSource<'a>],
    /// For each case, its position among the `sources`.
    pub numbers: &'a [usize],
    pub sources: &'a mut Vec<Source>,
    pub wants: &'a mut Wants,
    pub profile: &'a Profile,
}

impl Shared<'_> {
    /// Adds an edited copy of a case's functions as a source of this name. The rest is as for [`call`].
    pub fn call_of_copy(
        &mut self,
        case: usize,
        (name, splices): (String, &Splices),
        positions: &mut impl Iterator<Item = (usize, usize)>,
        arguments: &mut Vec<context::Argument>,
    ) -> Result<String> {
        let (case, source, copy) = (&self.cases[case], self.numbers[case], self.sources.len());
        let kernel = case.kernel.entity.or_internal("a kernel that was never parsed is copied")?;
        let text = edited_copy(case.unit, [source, copy], kernel, splices, self.wants);
        self.sources.push(Source { name, text, sets_contraction: self.sources[source].sets_contraction });
        call(case, [source, copy], case.kernel.uses | Uses::WORK_ITEM, positions, arguments)
    }
}

/// Its steps name their kernels by their positions among the cases. It adds a source for each.
pub(super) fn describe(
    number: usize,
    fused_kernel: &FusedKernel<usize>,
    shared: &mut Shared<'_>,
) -> Result<context::Case> {
    let kernels = fused_kernel.steps.iter().map(|step| shared.cases[step.case].kernel);
    let (layout, names): (_, Vec<&str>) =
        (RecordLayout::of_steps(kernels.clone()), kernels.map(|kernel| &*kernel.name).collect());
    let mut positions = layout.positions.iter().copied().enumerate();
    let (mut arguments, mut steps) = (Vec::new(), Vec::new());
    for (position, step) in fused_kernel.steps.iter().enumerate() {
        let splices = splices(shared.cases[step.case].unit, fused_kernel, number, position);
        let name = format!("step {position} of case {number}");
        let call = shared.call_of_copy(step.case, (name, &splices), &mut positions, &mut arguments)?;
        steps.push(context::Step {
            call,
            stores: step
                .writes
                .iter()
                .flat_map(|&held| stores(held, fused_kernel.held[held], shared.profile))
                .collect(),
        });
    }
    let held = fused_kernel.held.iter().map(|&Held { scalar, len, is_kept, .. }| context::Held {
        is_kept,
        scalar: scalar.name(),
        len,
        alignment: (len * scalar.size()).next_power_of_two().min(128),
    });
    Ok(context::Case {
        number,
        title: comment(&names.join(" + ")),
        arguments,
        words: layout.words,
        call: String::new(),
        fused_kernel: Some(context::FusedKernel {
            number,
            held: held.collect(),
            steps,
            goes_by_rounds: fused_kernel.goes_by_rounds,
            is_paced: fused_kernel.is_paced(shared.profile),
        }),
        may_leave_barriers: false,
        takes_one_item: false,
    })
}

/// For each element that a step may have written, what memory would have made of it; and the store, if it is kept.
fn stores(position: usize, held: Held, profile: &Profile) -> impl Iterator<Item = String> {
    let alpha = if held.scalar.is_float() { 1 } else { profile.missing_integer_alpha };
    let (target, lanes) =
        (format!("uk_held.target{position}"), if held.len > 1 { held.len.to_string() } else { String::new() });
    let (element, value) = (format!("{}{lanes}", held.scalar), format!("uk_held.temporary{position}"));
    let store =
        format!("if ({target}) *(__global {element} *){target} = *(__private {element} *){value}, {target} = 0");
    let roundings = (0..held.len).filter_map(move |lane| {
        let element = format!("uk_held.temporary{position}[{lane}]");
        let value = match (held.pixel, held.scalar) {
            (Some(pixel), _) if lane >= pixel.channels.into() => if lane == 3 { alpha } else { 0 }.to_string(),
            (Some(pixel), scalar) if pixel.scalar != scalar => format!("convert_{}_sat({element})", pixel.scalar),
            (_, ScalarType::Float) => format!("as_float(as_uint({element}) ^ uk_zero)"),
            (_, ScalarType::Double) => format!("as_double(as_ulong({element}) ^ uk_zero)"),
            _ => return None,
        };
        Some(format!("{element} = {value}"))
    });
    roundings.chain(held.is_kept.then_some(store))
}
