//! Fills in the templates. User text only ever enters them as a value.

use std::sync::LazyLock;

use serde::Serialize;
use serde_json::json;
use tera::{Context, Tera};

use super::images::{Wants, handle_name, handles};
use super::rewrite::{entity_name, hidden_arguments, rewrite};
use super::table::{FIELDS, HEADER_WORDS, NULL, NULL_CONSTANT, PACKED, Record};
use super::{Case, FEW_SLOTS, Form, Parameters, inline_words};
use crate::schedule::Profile;
use crate::source::{ParamKind, Space, Uses};

/// The name of the one kernel in the text.
pub(crate) const ENTRY: &str = "uk_main";

static TEMPLATES: LazyLock<Result<Tera, String>> = LazyLock::new(|| {
    let mut tera = Tera::new();
    tera.autoescape_on(Vec::<&str>::new());
    let added = tera.add_raw_templates([
        ("uber", include_str!("../../templates/uber.cl.tera")),
        ("work_item", include_str!("../../templates/work_item.cl.tera")),
        ("images", include_str!("../../templates/images.cl.tera")),
        ("table", include_str!("../../templates/table.cl.tera")),
        ("arguments", include_str!("../../templates/arguments.cl.tera")),
        ("wrapper", include_str!("../../templates/wrapper.cl.tera")),
    ]);
    added.map(|()| tera).map_err(|error| error.to_string())
});

pub(super) fn fill(template: &str, values: &impl Serialize) -> Result<String, String> {
    let context = Context::from_serialize(values).map_err(|error| error.to_string())?;
    TEMPLATES.as_ref().map_err(Clone::clone)?.render(template, &context).map_err(|error| error.to_string())
}

/// Text that is safe inside a comment.
fn comment(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii_alphanumeric() || " ._-+/".contains(c) { c } else { '_' }).collect()
}

pub(crate) fn render(cases: &[Case<'_>], form: &Form, profile: &Profile) -> Result<(String, Parameters), String> {
    let mut wants = Wants::default();
    // Sources are numbered as they first appear, so the text is the same in every process.
    let mut firsts: Vec<&Case<'_>> = Vec::new();
    for case in cases {
        if firsts.iter().all(|first| first.source != case.source) {
            firsts.push(case);
        }
    }
    let source = |(number, first): (usize, &&Case<'_>)| {
        let kernels = cases.iter().filter(|case| case.source == first.source).filter_map(|case| case.kernel.entity);
        let text = rewrite(first.unit, number, kernels, &mut wants);
        json!({"name": comment(first.source_name), "sets_contraction": text.contains("FP_CONTRACT"), "text": text})
    };
    let mut sources: Vec<_> = firsts.iter().enumerate().map(source).collect();
    // Those that leave contraction alone come first, so they see the driver's own default.
    sources.sort_by_key(|source| source["sets_contraction"] == true);

    let kinds = || cases.iter().flat_map(|case| &case.kernel.params).map(|param| param.kind);
    let parameters = Parameters {
        has_pool: cases.iter().any(|case| case.kernel.uses.intersects(Uses::LOCAL_VARIABLES | Uses::LOCAL_PARAMETERS)),
        has_constants: kinds().any(|kind| matches!(kind, ParamKind::Pointer { space: Space::Constant, .. })),
        samplers: cases.iter().flat_map(|case| &case.samplers).max().map_or(0, |last| last + 1),
    };
    let described = |cooperative: bool| -> Vec<_> {
        let chosen = cases.iter().enumerate().filter(|(_, case)| case.kernel.uses.is_cooperative() == cooperative);
        chosen
            .map(|(number, case)| {
                describe(number, case, firsts.iter().take_while(|first| first.source != case.source).count())
            })
            .collect()
    };
    let (cooperative, free) = (described(true), described(false));
    let values = json!({
        "entry": ENTRY,
        "sources": sources,
        "cooperative": cooperative,
        "free": free,
        "images": handles(&wants, &form.image_slots),
        "has_images": cases.iter().any(|case| case.kernel.uses.contains(Uses::IMAGES)) || !wants.image_types.is_empty() || !form.image_slots.is_empty(),
        "slots": (0..form.buffer_slots).collect::<Vec<_>>(),
        "has_few_slots": form.buffer_slots <= FEW_SLOTS,
        "most_pointers": cases.iter().map(|case| Record::of(case.kernel).pointers).max().unwrap_or(0).max(1),
        "samplers": (0..parameters.samplers).collect::<Vec<_>>(),
        "has_pool": parameters.has_pool,
        "has_constants": parameters.has_constants,
        "inline_words": if form.is_inline { inline_words(profile) } else { 0 },
        "walks": form.walks,
        "warp": profile.warp,
        "loops_over_items": profile.loops_over_items,
        "marks_cases": profile.needs_case_markers && !cooperative.is_empty(),
        "spare_items_may_exit": profile.spare_items_may_exit,
        "fields": FIELDS.iter().chain(&[("POINTERS", HEADER_WORDS)]).map(|(name, at)| json!({"name": name, "at": at})).collect::<Vec<_>>(),
        "packed": format!("{PACKED:#x}u"),
        "null_slot": format!("{NULL:#x}u"),
        "null_constant": format!("{NULL_CONSTANT:#x}u"),
    });
    Ok((fill("uber", &values)?, parameters))
}

fn describe(number: usize, case: &Case<'_>, source: usize) -> serde_json::Value {
    let record = Record::of(case.kernel);
    let mut samplers = case.samplers.iter();
    let mut passed: Vec<String> = hidden_arguments(case.kernel.uses).0.into_iter().map(String::from).collect();
    let mut arguments = Vec::new();
    for (index, (param, at)) in case.kernel.params.iter().zip(record.positions).enumerate() {
        let name = format!("uk_arg{index}");
        let mut argument = json!({"name": name, "at": at, "of": comment(&param.name)});
        match param.kind {
            ParamKind::Pointer { space, .. } => {
                argument["kind"] = format!("{space:?}").to_lowercase().into();
                argument["pointer"] = ((at - HEADER_WORDS) / 2).into();
                passed.push(name);
            }
            ParamKind::Value(value) => {
                let (words, entity) = &param.spelling;
                let (size, tag) =
                    (value.size().unwrap_or(0), entity.map(|entity| entity_name(case.unit, source, entity)));
                argument["kind"] = "value".into();
                argument["type"] = format!("{words}{}", tag.unwrap_or_default()).trim_start().into();
                argument["size"] = size.into();
                argument["is_struct"] = entity.is_some().into();
                argument["words"] = (at..at + size.div_ceil(4)).collect();
                passed.push(name + ".value");
            }
            ParamKind::Image(image) => {
                argument["kind"] = "image".into();
                argument["type"] = handle_name(image).into();
                passed.push(name);
            }
            ParamKind::Sampler => {
                passed.extend(samplers.next().map(|sampler| format!("uk_sampler{sampler}")));
                continue;
            }
        }
        arguments.push(argument);
    }
    let function = case.kernel.entity.map(|entity| entity_name(case.unit, source, entity)).unwrap_or_default();
    json!({
        "number": number,
        "title": comment(&format!("{} of {}", case.kernel.name, case.source_name)),
        "arguments": arguments,
        "call": format!("{function}({})", passed.join(", ")),
    })
}
