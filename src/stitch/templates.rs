//! The templates. User text only ever enters them as a value.

use std::sync::LazyLock;

use serde::Serialize;
use tera::{Context, Tera};

use crate::error::{Error, Result};

const TEXTS: &[(&str, &str)] = &[
    ("program", include_str!("../../templates/program.cl.tera")),
    ("work_item", include_str!("../../templates/work_item.cl.tera")),
    ("images", include_str!("../../templates/images.cl.tera")),
    ("table", include_str!("../../templates/table.cl.tera")),
    ("entry/plain", include_str!("../../templates/entry/plain.cl.tera")),
    ("entry/pipelines", include_str!("../../templates/entry/pipelines.cl.tera")),
    ("entry/links", include_str!("../../templates/entry/links.cl.tera")),
    ("links", include_str!("../../templates/links.cl.tera")),
    ("entry/grids", include_str!("../../templates/entry/grids.cl.tera")),
    ("grids", include_str!("../../templates/grids.cl.tera")),
    ("entry/compiled", include_str!("../../templates/entry/compiled.cl.tera")),
    ("compiled/team", include_str!("../../templates/compiled/team.cl.tera")),
    ("compiled/step", include_str!("../../templates/compiled/step.cl.tera")),
    ("compiled/band", include_str!("../../templates/compiled/band.cl.tera")),
    ("compiled/deferred", include_str!("../../templates/compiled/deferred.cl.tera")),
    ("compiled/test", include_str!("../../templates/compiled/test.cl.tera")),
    ("discovery", include_str!("../../templates/discovery.cl.tera")),
    ("check", include_str!("../../templates/check.cl.tera")),
    ("counters", include_str!("../../templates/counters.cl.tera")),
    ("dispatch", include_str!("../../templates/cases/dispatch.cl.tera")),
    ("cooperative", include_str!("../../templates/cases/cooperative.cl.tera")),
    ("free", include_str!("../../templates/cases/free.cl.tera")),
    ("switch", include_str!("../../templates/cases/switch.cl.tera")),
    ("item", include_str!("../../templates/cases/item.cl.tera")),
    ("held", include_str!("../../templates/held.cl.tera")),
    ("arguments", include_str!("../../templates/cases/arguments.cl.tera")),
    ("wrapper", include_str!("../../templates/wrapper.cl.tera")),
];

static TEMPLATES: LazyLock<Result<Tera, tera::Error>> = LazyLock::new(|| {
    let mut tera = Tera::new();
    tera.autoescape_on(Vec::<&str>::new());
    tera.add_raw_templates(TEXTS.iter().copied()).map(|()| tera)
});

pub(super) fn fill(template: &str, values: &impl Serialize) -> Result<String> {
    let broken = |error: &tera::Error| Error::Internal(format!("the template `{template}` fails: {error}"));
    let context = Context::from_serialize(values).map_err(|error| broken(&error))?;
    TEMPLATES.as_ref().map_err(broken)?.render(template, &context).map_err(|error| broken(&error))
}
