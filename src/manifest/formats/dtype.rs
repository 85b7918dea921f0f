//! NumPy's types, as the `descr` of a `.npy` header gives them.

use std::sync::Arc;

use super::cause::Parsed;
use super::element_type::{ElementType, Record};
use super::python::{Entry, Literal};
use crate::ScalarType;
use crate::engine::RecordField;
use crate::manifest::syntax::quoted;

const NATIVE: char = if cfg!(target_endian = "big") { '>' } else { '<' };
const DAMAGED: &str = "its header has no valid `descr`";

/// The type, and whether its bytes are in the other order than the host's.
pub fn read(descr: &Entry) -> Parsed<(ElementType, bool)> {
    match &descr.value {
        Literal::Text(text) => {
            let (code, is_swapped) = split_order(text);
            let advice = "save integers, floats, complex numbers, booleans or records of these";
            let element = number_type(code).ok_or_else(|| format!("OpenCL has no type {}; {advice}", quoted(text)))?;
            Ok((element, is_swapped))
        }
        Literal::List(list) => {
            let mut fields = Vec::new();
            let size = read_fields(list, 0, false, &mut fields)?;
            if size == 0 {
                return Err("its records have no bytes".into());
            }
            Ok((
                ElementType::Record(Arc::new(Record { descr: descr.written.into(), size, fields: fields.into() })),
                false,
            ))
        }
        Literal::Word(_) => Err(DAMAGED.into()),
    }
}

/// The Python literal for a type in the host's byte order.
pub fn descr(element: &ElementType) -> String {
    match element {
        ElementType::Record(record) => record.descr.clone(),
        number => format!("'{}{}'", if number.size() == 1 { '|' } else { NATIVE }, number_code(number)),
    }
}

fn split_order(text: &str) -> (&str, bool) {
    let code = text.strip_prefix(['<', '>', '|', '=']).unwrap_or(text);
    (code, text.starts_with(['<', '>']) && !text.starts_with(NATIVE))
}

fn number_code(element: &ElementType) -> String {
    let class = match element {
        ElementType::Complex(_) => 'c',
        _ if element.scalar().is_float() => 'f',
        _ if element.scalar().is_unsigned() => 'u',
        _ => 'i',
    };
    format!("{class}{}", element.size())
}

fn number_type(code: &str) -> Option<ElementType> {
    let code = if matches!(code, "b1" | "?") { "u1" } else { code };
    let complex = [ScalarType::Float, ScalarType::Double].map(ElementType::Complex);
    ScalarType::ALL.map(ElementType::Scalar).into_iter().chain(complex).find(|element| number_code(element) == code)
}

/// Adds the fields of a record that starts at `start`, and gives its size. Padding is listed as fields of raw bytes.
fn read_fields(list: &[Literal], start: usize, is_inner: bool, fields: &mut Vec<RecordField>) -> Parsed<usize> {
    let mut offset = start;
    for field in list {
        let (name, kind, count) = split_field(field).ok_or(DAMAGED)?;
        let before = fields.len();
        let size = match kind {
            Literal::List(inner) => read_fields(inner, offset, true, fields)?,
            Literal::Text(text) => {
                let (size, number) = field_type(text).map_err(|cause| format!("its field {} {cause}", quoted(name)))?;
                // The dot keeps an inner field from being taken for an outer one of its name.
                let name = if is_inner { format!(".{name}") } else { name.to_owned() };
                fields.extend(number.map(|number| {
                    let count = count.saturating_mul(number.scalars());
                    RecordField { name, offset, scalar: number.scalar(), count }
                }));
                size
            }
            Literal::Word(_) => return Err(DAMAGED.into()),
        };
        if count == 0 {
            fields.truncate(before);
        }
        let end = size.checked_mul(count).and_then(|bytes| offset.checked_add(bytes));
        offset = end.ok_or("its records are past the limit of any memory")?;
    }
    Ok(offset - start)
}

/// The name, the type and the number of values in `(name, type)` or `(name, type, shape)`.
fn split_field<'a>(field: &'a Literal) -> Option<(&'a str, &'a Literal<'a>, usize)> {
    let Literal::List(parts) = field else { return None };
    let (name, kind, count) = match &parts[..] {
        [name, kind] => (name, kind, 1),
        [name, kind, shape] => (name, kind, shape.sizes()?.into_iter().try_fold(1, usize::checked_mul)?),
        _ => return None,
    };
    // A field with a title has `(title, name)` for its name.
    let name = if let Literal::List(titled) = name { titled.last()? } else { name };
    if let Literal::Text(name) = name { Some((name, kind, count)) } else { None }
}

/// Its size, and its type unless it is raw bytes or a string of bytes.
fn field_type(text: &str) -> Result<(usize, Option<ElementType>), String> {
    let (code, is_swapped) = split_order(text);
    if let Some(size) = code.strip_prefix(['V', 'S']).and_then(|size| size.parse().ok()) {
        return Ok((size, None));
    }
    match number_type(code) {
        None => Err(format!("is {}, for which OpenCL has no type", quoted(text))),
        Some(number) if is_swapped && number.size() > 1 => {
            Err("is not in the host's byte order; save `a.astype(a.dtype.newbyteorder('='))`".into())
        }
        Some(number) => Ok((number.size(), Some(number))),
    }
}
