//! What a fill or a copy may be given, when it is made and whenever it is changed.

use crate::engine::memory::View;
use crate::engine::record::arg::{Arg, Value};
use crate::error::Mistake;
use crate::source::{ParamKind, ScalarType, ValueType};
use crate::work::{Elements, NdRange, Span};

/// `element` is the type of the value, where that is known.
pub(crate) fn check_fill(to: &View, width: u64, element: Option<ScalarType>) -> Result<(), Mistake> {
    if let Some(element) = element.filter(|&element| !to.scalar.is_some_and(|own| own.same_but_for_sign(element))) {
        to.check_type(element)?;
    }
    check_width(to.start, to.bytes, width)
}

pub(crate) fn check_copy(from: &View, to: &View) -> Result<(), Mistake> {
    from.scalar.map_or(Ok(()), |scalar| to.check_type(scalar))?;
    if from.bytes != to.bytes {
        return Err(Mistake::CopySizes { from: from.bytes, to: to.bytes });
    }
    if from.overlaps(to) { Err(Mistake::CopyOverlaps) } else { Ok(()) }
}

pub(crate) fn check_width(start: u64, bytes: u64, width: u64) -> Result<(), Mistake> {
    let is_whole = matches!(width, 1 | 2 | 4 | 8 | 16) && (start | bytes).is_multiple_of(width);
    if is_whole { Ok(()) } else { Err(Mistake::FillWidth(width)) }
}

/// `buffer` is any of the task's own.
pub(crate) fn check_range(elements: Elements, range: &NdRange, buffer: Span) -> Result<(), Mistake> {
    let (start, bytes) = elements.extent(range);
    if range.items() > 0 && start.saturating_add(bytes) > buffer.bytes {
        return Err(Mistake::RangePastBuffer { len: buffer.bytes / u64::from(elements.width) });
    }
    Ok(())
}

/// What a new value for a fill must be. Its kernel takes raw bits, and so cannot tell.
pub(crate) fn fill_value_kind(element: Option<ScalarType>, width: u8, arg: &Arg) -> ParamKind {
    ParamKind::Value(match (element.filter(|element| element.size() == usize::from(width)), &arg.value) {
        (Some(element), &Value::Scalar(given, _)) if element.same_but_for_sign(given) => ValueType::Number(given, 1),
        (Some(element), _) => ValueType::Number(element, 1),
        (None, _) => ValueType::Bytes(Some(width.into())),
    })
}
