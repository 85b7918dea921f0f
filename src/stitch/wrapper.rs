//! A kernel that adds offsets to pointers and calls the user's, for slices that cannot be sub-buffers.

use serde_json::json;

use super::render::fill;
use crate::source::{KernelInfo, ParamKind, Space, Unit, Uses, ValueType};

pub(crate) const WRAPPER: &str = "uk_shifted";

/// Text to follow the user's own. Each buffer parameter is followed by a `ulong` offset in bytes.
pub(crate) fn wrapper(
    kernel: &KernelInfo,
    unit: Option<&Unit>,
    required_group: Option<[u16; 3]>,
    is_renamed_by_driver: bool,
) -> Result<String, String> {
    if kernel.uses.contains(Uses::SUB_GROUPS) && kernel.obstacle.is_some() {
        return Err("it may require a sub-group size, which a wrapper would lose".into());
    }
    let parameter = |param: &crate::source::Param| {
        let tag = param
            .spelling
            .1
            .zip(unit)
            .map(|(entity, unit)| unit.tokens.symbols.text(unit.entities[entity.index()].name));
        let ty = match param.kind {
            // NVIDIA aligns local memory only as the parameter's type asks.
            ParamKind::Pointer { space: Space::Local, .. } => "__local ulong16 *".to_owned(),
            ParamKind::Pointer { space, .. } => format!("__{} void *", format!("{space:?}").to_lowercase()),
            ParamKind::Value(_) => format!("{}{} ", param.spelling.0, tag.unwrap_or_default()),
            ParamKind::Image(image) => format!("__{} {} ", image.access.name(), image.kind.name()),
            ParamKind::Sampler => "sampler_t ".to_owned(),
        };
        let space = match param.kind {
            ParamKind::Pointer { space: Space::Global, .. } => "__global",
            ParamKind::Pointer { space: Space::Constant, .. } => "__constant",
            _ => "",
        };
        let name = match param.kind {
            ParamKind::Value(ValueType::Number(..)) => &param.spelling.0,
            _ => tag.unwrap_or_default(),
        };
        json!({"is_local": matches!(param.kind, ParamKind::Pointer { space: Space::Local, .. }), "type": ty, "space": space, "tag": name})
    };
    let parameters: Vec<_> = kernel.params.iter().map(parameter).collect();
    fill(
        "wrapper",
        &json!({"entry": WRAPPER, "kernel": kernel.name, "is_renamed_by_driver": is_renamed_by_driver, "required_group": required_group, "parameters": parameters}),
    )
}
