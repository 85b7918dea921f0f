//! Describes a set of cases to the templates.

use super::compiled;
use super::context::{self, Argument, ArgumentKind, Field};
use super::fused_kernel::{self, Shared};
use super::grids::{GRID_FIELDS, OP_FIELDS};
use super::images::{Wants, handle_name, handles};
use super::record::{
    BY_COLUMNS, CHAINED, COPIED_BEFORE, COUNTER_WORDS, FIELDS, HEADER_WORDS, LINK_FIELDS, MAX_COPIED_WORDS, NULL,
    NULL_CONSTANT, PACKED, RecordLayout,
};
use super::rewrite::{entity_name, hidden_arguments, rewrite};
use super::signature::Signature;
use super::templates::fill;
use super::variant::{FEW_SLOTS, Mode, Variant, inline_words};
use crate::error::{Invariant, Result};
use crate::schedule::GRID_COPY_WORDS;
use crate::source::{KernelInfo, ParamKind, Space, Unit, Uses};
use crate::work::{Atomics, FusedKernel, MAX_DEPTH, Profile};

/// The name of the one kernel in the text.
pub(crate) const ENTRY: &str = "uk_main";

/// Where the code of one case is.
pub(crate) struct CaseSource<'a> {
    /// Cases of one unit share its declarations.
    pub unit: &'a Unit,
    pub source_name: &'a str,
    pub kernel: &'a KernelInfo,
    /// For each sampler parameter, the uber-kernel's sampler to pass.
    pub samplers: Vec<usize>,
}

/// The text of the uber-kernel whose switch has these cases, numbered from 0, and then these fused kernels.
pub(crate) fn render(
    cases: &[CaseSource<'_>],
    fused_kernels: &[FusedKernel<usize>],
    variant: &Variant,
    profile: &Profile,
) -> Result<(String, Signature)> {
    let numbers = source_numbers(cases);
    let mut wants = Wants::default();
    let mut sources = sources(cases, &numbers, &mut wants);
    let takes_one_item = |case: &CaseSource<'_>| variant.mode == Mode::Plain && profile.gives_one_item(case.kernel);
    let mut cooperative = Vec::new();
    let mut free = Vec::new();
    for (number, (case, &source)) in cases.iter().zip(&numbers).enumerate() {
        let list = if case.kernel.uses.is_cooperative() { &mut cooperative } else { &mut free };
        let may_leave_barriers = profile.spare_items_may_exit
            && matches!(variant.mode, Mode::Links | Mode::Pipelines)
            && case.kernel.uses.contains(Uses::DIVERGENT_BARRIERS);
        list.push(context::Case {
            takes_one_item: takes_one_item(case),
            may_leave_barriers,
            ..describe(number, case, source)?
        });
    }
    let mut shared = Shared { cases, numbers: &numbers, sources: &mut sources, wants: &mut wants, profile };
    for (number, fused_kernel) in (cases.len()..).zip(fused_kernels) {
        let takes_one_item = fused_kernel.steps.iter().any(|step| takes_one_item(&cases[step.case]));
        free.push(context::Case { takes_one_item, ..fused_kernel::describe(number, fused_kernel, &mut shared)? });
    }
    let compiled = variant.compiled.as_ref().map(|code| compiled::describe(code, &mut shared)).transpose()?;
    // Those that leave contraction alone come first, so they see the driver's own default.
    sources.sort_by_key(|source| source.sets_contraction);

    let uses = cases.iter().fold(Uses::empty(), |uses, case| uses | case.kernel.uses);
    let has_pool = uses.intersects(Uses::LOCAL_VARIABLES | Uses::LOCAL_PARAMETERS);
    let mut parameters = cases.iter().flat_map(|case| &case.kernel.params);
    let has_constants = parameters.any(|param| matches!(param.kind, ParamKind::Pointer { space: Space::Constant, .. }));
    let samplers = cases.iter().flat_map(|case| &case.samplers).max().map_or(0, |last| last + 1);
    let signature = Signature::new(variant, has_pool, has_constants, samplers);
    let program = context::Program {
        entry: ENTRY,
        parameters: signature.declarations(),
        sources,
        images: handles(&wants, &variant.image_slots),
        has_images: uses.contains(Uses::IMAGES) || !wants.image_types.is_empty() || !variant.image_slots.is_empty(),
        has_pool,
        has_constants,
        fused_kernels: free.iter().filter_map(|case| case.fused_kernel.clone()).collect(),
        has_paced_kernels: fused_kernels.iter().any(|fused_kernel| fused_kernel.is_paced(profile)),
        has_chains: variant.has_chains,
        has_constant_ranges: compiled.is_some(),
        defers_stores: compiled.as_ref().is_some_and(|compiled| !compiled.deferring.is_empty()),
        table: table(cases, fused_kernels, variant, profile),
        style: context::Style {
            warp: profile.warp,
            loops_over_items: profile.loops_over_items,
            marks_cases: profile.needs_case_markers && (!cooperative.is_empty() || variant.mode == Mode::Compiled),
            spare_items_may_exit: profile.spare_items_may_exit,
            walks_groups: variant.mode != Mode::Plain,
            prefetches_records: !profile.loops_over_items && !variant.is_inline,
            waits_in_cases: variant.mode.has_counters() && profile.spare_items_may_exit,
        },
        counters: variant.mode.has_counters().then(|| counters(profile)),
        links: (variant.mode == Mode::Links).then(|| links(cases, profile)).transpose()?,
        grids: (variant.mode == Mode::Grids).then(|| grids(variant)),
        compiled,
        cooperative,
        free,
    };
    Ok((fill(variant.mode.template(), &program)?, signature))
}

/// For each case, the number of its source. They go by first appearance, so the text is the same in every process.
fn source_numbers(cases: &[CaseSource<'_>]) -> Vec<usize> {
    let mut seen: Vec<&Unit> = Vec::new();
    let mut numbers = Vec::new();
    for case in cases {
        let known = seen.iter().position(|&unit| std::ptr::eq(unit, case.unit));
        numbers.push(known.unwrap_or(seen.len()));
        seen.extend(known.is_none().then_some(case.unit));
    }
    numbers
}

fn sources(cases: &[CaseSource<'_>], numbers: &[usize], wants: &mut Wants) -> Vec<context::Source> {
    let mut sources = Vec::new();
    for (first, &number) in cases.iter().zip(numbers) {
        if number == sources.len() {
            let own = cases.iter().filter(|case| std::ptr::eq(case.unit, first.unit));
            let text = rewrite(first.unit, number, own.filter_map(|case| case.kernel.entity), wants);
            let sets_contraction = text.contains("FP_CONTRACT");
            sources.push(context::Source { name: comment(first.source_name), text, sets_contraction });
        }
    }
    sources
}

fn table(
    cases: &[CaseSource<'_>],
    fused_kernels: &[FusedKernel<usize>],
    variant: &Variant,
    profile: &Profile,
) -> context::Table {
    let pointers = |case: usize| RecordLayout::of(cases[case].kernel).pointers;
    let of_fused_kernels =
        fused_kernels.iter().map(|fused_kernel| fused_kernel.steps.iter().map(|step| pointers(step.case)).sum());
    context::Table {
        inline_words: if variant.is_inline { inline_words(profile) } else { 0 },
        fields: FIELDS.iter().map(|&(name, at)| Field { name, at }).collect(),
        slots: (0..variant.buffer_slots).collect(),
        has_few_slots: variant.buffer_slots <= FEW_SLOTS,
        most_pointers: (0..cases.len()).map(pointers).chain(of_fused_kernels).fold(1, usize::max),
        packed: format!("{PACKED:#x}u"),
        chained: format!("{CHAINED:#x}u"),
        by_columns: cases.iter().any(|case| profile.turns_warps(case.kernel)).then(|| format!("{BY_COLUMNS:#x}u")),
        null_slot: format!("{NULL:#x}u"),
        null_constant: format!("{NULL_CONSTANT:#x}u"),
    }
}

fn counters(profile: &Profile) -> context::Counters {
    let atomics = profile.links.map(|atomics| match atomics {
        Atomics::Ptx => "ptx",
        Atomics::Coherent => "coherent",
        Atomics::Scoped(_) => "scoped",
    });
    // Either is about 0.1 ms. A test that delays groups wants them all, even on a busy machine.
    let polls = if profile.loops_over_items { 20_000 } else { 300 };
    context::Counters {
        counter_words: COUNTER_WORDS,
        atomics,
        delay: profile.delay,
        discovery_polls: if profile.delay.is_some() { 50 * polls } else { polls },
    }
}

fn grids(variant: &Variant) -> context::Grids {
    let numbered =
        |names: &[&'static str], first| names.iter().zip(first..).map(|(&name, at)| Field { name, at }).collect();
    context::Grids {
        grid_fields: numbered(&GRID_FIELDS, 0),
        op_fields: numbered(&OP_FIELDS, 1),
        max_depth: MAX_DEPTH,
        grid_copy_words: if variant.copies_grids { GRID_COPY_WORDS } else { 0 },
    }
}

fn links(cases: &[CaseSource<'_>], profile: &Profile) -> Result<context::Links> {
    profile.links.or_internal("a launch is linked where links are off")?;
    let words = COPIED_BEFORE + cases.iter().map(|case| RecordLayout::of(case.kernel).words).fold(0, usize::max);
    let is_copied = !profile.loops_over_items && words <= MAX_COPIED_WORDS;
    Ok(context::Links {
        link_fields: LINK_FIELDS.iter().map(|&(name, at)| Field { name, at }).collect(),
        copied_words: if is_copied { words } else { 0 },
        counts_leavers: profile.spare_items_may_exit
            && cases.iter().any(|case| case.kernel.uses.contains(Uses::DIVERGENT_BARRIERS)),
    })
}

pub(super) fn describe(number: usize, case: &CaseSource<'_>, source: usize) -> Result<context::Case> {
    let (layout, mut arguments) = (RecordLayout::of(case.kernel), Vec::new());
    let mut positions = layout.positions.into_iter().enumerate();
    Ok(context::Case {
        number,
        title: comment(&format!("{} of {}", case.kernel.name, case.source_name)),
        call: call(case, [source; 2], case.kernel.uses, &mut positions, &mut arguments)?,
        arguments,
        words: layout.words,
        fused_kernel: None,
        may_leave_barriers: false,
        takes_one_item: false,
    })
}

/// The call of a kernel whose types are in one source and whose function is in the other. For each parameter it takes a
/// number and a place in the record from `positions`, and adds to `arguments`.
pub(super) fn call(
    case: &CaseSource<'_>,
    [source, function_source]: [usize; 2],
    uses: Uses,
    positions: &mut impl Iterator<Item = (usize, usize)>,
    arguments: &mut Vec<Argument>,
) -> Result<String> {
    let mut samplers = case.samplers.iter();
    let mut passed: Vec<String> = hidden_arguments(uses).0.into_iter().map(String::from).collect();
    for ((position, param), (index, at)) in case.kernel.params.iter().enumerate().zip(positions) {
        let kind = match param.kind {
            ParamKind::Sampler => {
                passed.push(format!("uk_sampler{}", samplers.next().or_internal("a case lacks a sampler")?));
                continue;
            }
            ParamKind::Pointer { space: Space::Constant, .. } => ArgumentKind::Constant { at },
            ParamKind::Pointer { space: Space::Local, .. } => ArgumentKind::Local { at },
            ParamKind::Pointer { .. } => ArgumentKind::Global { pointer: (at - HEADER_WORDS) / 2 },
            ParamKind::Image(image) => ArgumentKind::Image { at, handle: handle_name(image) },
            ParamKind::Value(value) => {
                let size = value.size().or_internal("a value of unknown size is stitched")?;
                let (words, entity) = &param.spelling;
                let tag = entity.map(|entity| entity_name(case.unit, source, entity)).unwrap_or_default();
                ArgumentKind::Value {
                    words: (at..at + size.div_ceil(4)).collect(),
                    spelling: format!("{words}{tag}").trim_start().to_owned(),
                    size,
                    is_struct: entity.is_some(),
                }
            }
        };
        let name = format!("uk_arg{index}");
        passed.push(match case.kernel.fetched.iter().find(|&&(fetched, _)| fetched == position) {
            // It is read only here, since a linked task takes its arguments before it waits.
            Some((_, scalar)) => format!("*(const __global {scalar} *){name}"),
            None if matches!(kind, ArgumentKind::Value { .. }) => format!("{name}.value"),
            None => name.clone(),
        });
        arguments.push(Argument { name, of: comment(&param.name), kind });
    }
    let function = case.kernel.entity.or_internal("a kernel that was never parsed is stitched")?;
    Ok(format!("{}({})", entity_name(case.unit, function_source, function), passed.join(", ")))
}

/// Text that is safe inside a comment.
pub(super) fn comment(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii_alphanumeric() || " ._-+/".contains(c) { c } else { '_' }).collect()
}
