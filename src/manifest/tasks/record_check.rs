//! Checks that the records of a `.npy` file lie as the kernel that gets them expects.
//!
//! NumPy packs fields unless it is asked to align them, and OpenCL C aligns them unless it is asked to pack them.

use crate::ScalarType;
use crate::engine::RecordField;
use crate::manifest::formats::Record;
use crate::source::{MemberType, Param, ParamKind, StructType};

/// Of a field that is an array, only so many values from each end are looked at.
const VALUES_CHECKED: usize = 16;

pub fn check(record: &Record, pointer: &Param) -> Result<(), String> {
    match (&pointer.layout, pointer.kind) {
        (Some(layout), _) => check_struct(record, layout).map_err(|cause| {
            format!("{cause}; make the NumPy type match the struct, with `align=True` or with `offsets` and `itemsize`")
        }),
        (None, ParamKind::Pointer { element: Some((scalar, lanes)), .. }) if scalar.size() > 1 || lanes > 1 => {
            check_numbers(record, scalar, lanes)
        }
        _ => Ok(()),
    }
}

fn check_numbers(record: &Record, scalar: ScalarType, lanes: u8) -> Result<(), String> {
    let differs =
        |field: &&RecordField| !field.scalar.same_but_for_sign(scalar) || !field.offset.is_multiple_of(scalar.size());
    if let Some(RecordField { name, scalar: held, offset, .. }) = record.fields.iter().find(differs) {
        return Err(format!("it points to `{scalar}`, but the file's field `{name}` is `{held}` at byte {offset}"));
    }
    match scalar.vector_size(lanes) {
        size if record.size.is_multiple_of(size) => Ok(()),
        size => Err(format!("it points to values of {size} bytes, but the file's records have {}", record.size)),
    }
}

fn check_struct(record: &Record, layout: &StructType) -> Result<(), String> {
    if record.size != layout.size() {
        return Err(format!("its struct has {} bytes, but the file's records have {}", layout.size(), record.size));
    }
    for field in record.fields.iter() {
        let RecordField { name, scalar, offset, .. } = field;
        let namesake = layout.members().iter().find(|member| member.name.as_ref() == Some(name));
        if let Some(member) = namesake.filter(|member| member.offset != *offset) {
            return Err(format!("`{name}` is at byte {} in its struct, but at {offset} in the file", member.offset));
        }
        if let Some((held, at)) = clash(field, layout) {
            return Err(format!(
                "its struct has `{held}` at byte {at}, but the file's field `{name}` is `{scalar}` at byte {offset}"
            ));
        }
    }
    Ok(())
}

/// A number of the struct's that shares a byte with one of the field's, and is not the same number.
fn clash(field: &RecordField, layout: &StructType) -> Option<(ScalarType, usize)> {
    let size = field.scalar.size();
    let ends = (0..field.count).take(VALUES_CHECKED).chain((0..field.count).rev().take(VALUES_CHECKED));
    ends.map(|index| field.offset + index * size).find_map(|start| {
        let mut held = [start, start + size - 1].into_iter().filter_map(|byte| number_at(layout, byte));
        held.find(|&(scalar, at)| at != start || !scalar.same_but_for_sign(field.scalar))
    })
}

/// The type and the start of the number that holds this byte. There is none in padding, and no one in a union.
fn number_at(layout: &StructType, byte: usize) -> Option<(ScalarType, usize)> {
    let mut layout = layout.clone();
    let mut within = byte;
    while !layout.is_union() {
        let members = layout.members();
        let member = members[..members.partition_point(|member| member.offset <= within)].last()?;
        let index = (within - member.offset).checked_div(member.element_bytes)?;
        if index >= member.lengths.iter().fold(1, |count: usize, &len| count.saturating_mul(len)) {
            return None;
        }
        within = (within - member.offset) % member.element_bytes;
        match member.element {
            MemberType::Number(scalar, _) => return Some((scalar, byte - within % scalar.size())),
            MemberType::Bool => return Some((ScalarType::UChar, byte)),
            MemberType::Pointer => return None,
            MemberType::Struct(inner) => layout = layout.inner(inner),
        }
    }
    None
}
