//! Values that are written in the manifest itself, under `data`.

use crate::ScalarType;
use crate::manifest::eval::Scope;
use crate::manifest::formats::{ElementType, Shape, checked_bytes};
use crate::manifest::syntax::{Checked, Kind, Locate, Node};

/// The shape of a list, or of lists in lists, going by the first at each depth.
pub fn shape_of(list: Node) -> Checked<Shape> {
    let mut shape = Shape::from_slice(&[list.list()?.count()]);
    if let Some(first) = list.list()?.next().filter(|first| first.kind() == Kind::List) {
        shape.extend(shape_of(first)?);
    }
    checked_bytes(1, &shape).at(list)?;
    Ok(shape)
}

/// As [`shape_of`], without the innermost lists if they are the two parts of complex numbers.
pub fn shape_in_elements(list: Node, element: &ElementType) -> Checked<Shape> {
    let mut shape = shape_of(list)?;
    if matches!(element, ElementType::Complex(_)) && shape[..] != [0] && (shape.len() < 2 || shape.pop() != Some(2)) {
        return Err(list.mistake("complex `data` is a list of pairs, such as `[[1, 0], [0, -1]]`"));
    }
    Ok(shape)
}

/// Fills `bytes` from lists that must all have this shape.
pub fn encode(node: Node, shape: &[usize], scalar: ScalarType, scope: Scope, bytes: &mut [u8]) -> Checked<()> {
    let Some((&len, inner)) = shape.split_first() else {
        bytes.copy_from_slice(&scope.element(node, scalar)?);
        return Ok(());
    };
    let found = node.list()?.count();
    if found != len {
        return Err(node.mistake(format!("this row has {found} values, but the first has {len}")));
    }
    let stride = bytes.len() / len.max(1);
    let mut rows = node.list()?.enumerate();
    rows.try_for_each(|(row, item)| encode(item, inner, scalar, scope, &mut bytes[row * stride..][..stride]))
}
