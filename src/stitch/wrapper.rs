//! What a solo launch may need round the user's own text.

use serde::Serialize;

use super::templates::fill;
use crate::error::Result;
use crate::source::{KernelInfo, Param, ParamKind, Space, Unit, ValueType};

/// A kernel that adds offsets to pointers and calls the user's, for slices that cannot be sub-buffers.
pub(crate) const WRAPPER: &str = "uk_shifted";

/// Goes before the user's text where `get_group_id` needs a constant argument.
pub(crate) const CONSTANT_AXES: &[u8] = include_bytes!("../../templates/constant_axes.cl");

#[derive(Serialize)]
struct Wrapper<'a> {
    entry: &'static str,
    kernel: &'a str,
    is_renamed_by_driver: bool,
    required_group: Option<[u16; 3]>,
    parameters: Vec<Parameter<'a>>,
}

#[derive(Serialize)]
struct Parameter<'a> {
    r#type: String,
    /// The address space of a pointer that is shifted; otherwise empty.
    space: &'static str,
    is_local: bool,
    /// The name in its type, which a later macro may have hidden.
    tag: &'a str,
}

/// Text to follow the user's own. Each buffer parameter is followed by a `ulong` offset in bytes.
pub(crate) fn wrapper(
    kernel: &KernelInfo,
    unit: Option<&Unit>,
    required_group: Option<[u16; 3]>,
    is_renamed_by_driver: bool,
) -> Result<String> {
    let parameters = kernel.params.iter().map(|param| parameter(param, unit)).collect();
    fill("wrapper", &Wrapper { entry: WRAPPER, kernel: &kernel.name, is_renamed_by_driver, required_group, parameters })
}

fn parameter<'a>(param: &'a Param, unit: Option<&'a Unit>) -> Parameter<'a> {
    let (words, entity) = &param.spelling;
    let tag =
        entity.zip(unit).map_or("", |(entity, unit)| unit.tokens.symbols.text(unit.entities[entity.index()].name));
    let plain = |r#type: String| Parameter { r#type, space: "", is_local: false, tag };
    let shifted = |space| Parameter { space, ..plain(format!("{space} void *")) };
    match param.kind {
        // Some drivers align local memory only as the parameter's type asks.
        ParamKind::Pointer { space: Space::Local, .. } => {
            Parameter { is_local: true, ..plain("__local ulong16 *".into()) }
        }
        ParamKind::Pointer { space: Space::Constant, .. } => shifted("__constant"),
        ParamKind::Pointer { .. } => shifted("__global"),
        ParamKind::Value(ValueType::Number(..)) => Parameter { tag: words, ..plain(format!("{words}{tag} ")) },
        ParamKind::Value(_) => plain(format!("{words}{tag} ")),
        ParamKind::Image(image) => plain(format!("__{} {} ", image.access.name(), image.kind.name())),
        ParamKind::Sampler => plain("sampler_t ".into()),
    }
}
