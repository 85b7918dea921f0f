//! A struct argument from `{"fields": {...}}`, laid out as the kernel's source declares it.

use crate::manifest::eval::Scope;
use crate::manifest::formats::host;
use crate::manifest::syntax::{Checked, Kind, Locate, Node, listing, quoted};
use crate::source::{Member, MemberType, StructType};
use crate::{ScalarType, suggest};

/// No device takes a larger argument by value.
const LARGEST_BYTES: usize = 1 << 20;

/// The bytes of a struct, with zeros for its padding.
pub fn encode(fields: Node, layout: &StructType, scope: Scope) -> Checked<Vec<u8>> {
    if layout.size() > LARGEST_BYTES {
        return Err(format!("the struct has {} bytes, and the limit is {LARGEST_BYTES}", layout.size()).into());
    }
    let mut bytes = Vec::new();
    host::grow(&mut bytes, layout.size())?;
    write_struct(fields, layout, scope, &mut bytes)?;
    Ok(bytes)
}

/// Writes a list of numbers to the first lanes of `bytes`.
pub fn write_vector(node: Node, scalar: ScalarType, lanes: u8, scope: Scope, bytes: &mut [u8]) -> Checked<()> {
    let items = list_of(node, lanes.into(), || format!("numbers for `{scalar}{lanes}`"))?;
    for (item, lane) in items.zip(bytes.chunks_exact_mut(scalar.size())) {
        lane.copy_from_slice(&scope.element(item, scalar)?);
    }
    Ok(())
}

fn list_of(node: Node<'_>, len: usize, what: impl Fn() -> String) -> Checked<impl Iterator<Item = Node<'_>>> {
    let wanted = || format!("a list of {len} {}", what());
    let items = node.list().map_err(|_| node.expected(&wanted()))?;
    match items.clone().count() {
        found if found == len => Ok(items),
        found => Err(node.mistake(format!("expected {}, found {found}", wanted()))),
    }
}

fn write_struct(node: Node, layout: &StructType, scope: Scope, bytes: &mut [u8]) -> Checked<()> {
    let names = field_names(layout);
    let is_field = |key: &str| names.iter().any(|name| name == key);
    // An inner struct may be written as the outer one is.
    let fields = match node.get("fields") {
        Some(inner) if !is_field("fields") => node.allow(&["fields"]).map(|_| inner)?,
        _ => node,
    };
    if let Some((key, _)) = fields.entries()?.find(|(key, _)| !is_field(key.raw())) {
        let hint = suggest::hint(key.raw(), names.iter().map(String::as_str));
        let known = listing(&names, ", ");
        return Err(key.mistake(format!("there is no field {}: the fields are {known}{hint}", quoted(key.raw()))));
    }
    write_members(fields, layout, scope, bytes)
}

/// With those of its anonymous structs and unions.
fn field_names(layout: &StructType) -> Vec<String> {
    layout.members().iter().flat_map(|member| names_of(member, layout)).collect()
}

fn names_of(member: &Member, parent: &StructType) -> Vec<String> {
    match (&member.name, member.element) {
        (None, MemberType::Struct(inner)) => field_names(&parent.inner(inner)),
        (name, _) => name.iter().cloned().collect(),
    }
}

fn write_members(fields: Node, layout: &StructType, scope: Scope, bytes: &mut [u8]) -> Checked<()> {
    let mut members: Vec<_> = layout.members().iter().collect();
    if layout.is_union() {
        members.retain(|member| names_of(member, layout).iter().any(|name| fields.get(name).is_some()));
        if members.len() != 1 {
            let names = listing(&field_names(layout), ", ");
            return Err(fields.mistake(format!("a union takes exactly one of its fields, which are {names}")));
        }
    }
    for member in members {
        let bytes = &mut bytes[member.offset..];
        match (&member.name, member.element) {
            (Some(name), _) => {
                let value = fields.get(name).ok_or_else(|| fields.mistake(format!("field `{name}` has no value")))?;
                write_array(value, &member.lengths, member, layout, scope, bytes)
                    .about(|| format!("field `{name}`"))?;
            }
            (None, MemberType::Struct(inner)) => write_members(fields, &layout.inner(inner), scope, bytes)?,
            (None, _) => {}
        }
    }
    Ok(())
}

/// `lengths` are those of the member's dimensions that are left.
fn write_array(
    node: Node,
    lengths: &[usize],
    member: &Member,
    parent: &StructType,
    scope: Scope,
    bytes: &mut [u8],
) -> Checked<()> {
    let Some((&len, inner)) = lengths.split_first() else {
        return write_element(node, member.element, parent, scope, &mut bytes[..member.element_bytes]);
    };
    let stride = inner.iter().fold(member.element_bytes, |bytes, &len| bytes.saturating_mul(len));
    for (index, item) in list_of(node, len, || "values".into())?.enumerate() {
        write_array(item, inner, member, parent, scope, &mut bytes[index * stride..])?;
    }
    Ok(())
}

fn write_element(node: Node, element: MemberType, parent: &StructType, scope: Scope, bytes: &mut [u8]) -> Checked<()> {
    match element {
        MemberType::Number(scalar, 1) => bytes.copy_from_slice(&scope.element(node, scalar)?),
        MemberType::Number(scalar, lanes) => write_vector(node, scalar, lanes, scope, bytes)?,
        MemberType::Bool if node.kind() == Kind::Bool => bytes[0] = node.boolean()?.into(),
        MemberType::Bool => bytes[0] = (scope.size(node)? != 0).into(),
        MemberType::Struct(inner) => write_struct(node, &parent.inner(inner), scope, bytes)?,
        MemberType::Pointer if node.kind() == Kind::Null => {}
        MemberType::Pointer => return Err(node.expected("`null`, since a pointer in a struct cannot name a buffer")),
    }
    Ok(())
}
