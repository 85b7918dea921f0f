//! Finds the type and shape of every buffer and image, and that they fit, before any memory is taken.

use std::ops::Range;
use std::sync::Arc;

use super::{images, inline};
use crate::DeviceInfo;
use crate::manifest::eval::{Arrays, Folder, Loop, Params, Scope, check_name, words};
use crate::manifest::formats::{Array, DataFile, ElementType, Format, Role, Shape, checked_bytes};
use crate::manifest::syntax::{Checked, Kind, Locate, Node, keys, limits, quoted};

/// One entry of `buffers` or `images`.
pub struct Declaration<'a> {
    pub key: Node<'a>,
    pub entry: Node<'a>,
    /// The arrays that it made, one a round of its loop.
    pub arrays: Range<usize>,
}

pub fn declare<'a>(
    root: Node<'a>,
    folder: &Folder,
    params: &Params,
    device: &DeviceInfo,
    arrays: &mut Arrays,
) -> Checked<Vec<Declaration<'a>>> {
    let mut waiting = Vec::new();
    for (section, is_image) in [("buffers", false), ("images", true)] {
        if let Some(section) = root.get(section) {
            waiting.extend(section.entries()?.map(|(key, entry)| (key, entry, is_image)));
        }
    }
    check_plain_counts(waiting.iter().map(|(_, entry, _)| *entry), Scope::new(folder, params, arrays))?;
    let mut declarer = Declarer { folder, params, device, arrays, total: Total::default() };
    let mut declarations = Vec::new();
    // Tools reorder the keys of JSON, so an entry that is sized by a later one waits for the next pass.
    for pass in 1.. {
        let (mut first_fault, done) = (None, declarations.len());
        for (key, entry, is_image) in std::mem::take(&mut waiting) {
            let (start, total) = (declarer.arrays.list.len(), declarer.total);
            match declarer.expand(key, entry, is_image) {
                Ok(()) => declarations.push(Declaration { key, entry, arrays: start..declarer.arrays.list.len() }),
                Err(fault) if fault.missing().is_some() => {
                    declarer.arrays.truncate(start);
                    declarer.total = total;
                    waiting.push((key, entry, is_image));
                    first_fault.get_or_insert(fault);
                }
                Err(fault) => return Err(fault),
            }
        }
        match first_fault {
            None => break,
            Some(fault) if declarations.len() == done || pass > limits::FORWARD_REFERENCES => return Err(fault),
            Some(_) => {}
        }
    }
    Ok(declarations)
}

/// Adds up the counts that are plain numbers, to refuse too many without first naming millions.
fn check_plain_counts<'a>(entries: impl Iterator<Item = Node<'a>>, scope: Scope) -> Checked<()> {
    let mut total = 0usize;
    for count in entries.filter_map(|entry| entry.get("count")).filter(|count| count.is_literal()) {
        total = total.saturating_add(scope.size(count).about(|| "`count`")?);
        if total > limits::ENTRIES {
            return Err(count
                .mistake(format!("this `count` brings the number of buffers above the limit of {}", limits::ENTRIES)));
        }
    }
    Ok(())
}

#[derive(Clone, Copy, Default)]
struct Total {
    bytes: u64,
    images: usize,
}

struct Declarer<'a> {
    folder: &'a Folder,
    params: &'a Params,
    device: &'a DeviceInfo,
    arrays: &'a mut Arrays,
    total: Total,
}

impl Declarer<'_> {
    fn scope(&self) -> Scope<'_> {
        Scope::new(self.folder, self.params, self.arrays)
    }

    fn expand(&mut self, key: Node, entry: Node, is_image: bool) -> Checked<()> {
        let (noun, keys) = if is_image { ("image", keys::IMAGE) } else { ("buffer", keys::BUFFER) };
        let subject = |name: &str| format!("{noun} {}", quoted(name));
        let rounds = entry.allow(keys).and_then(|entry| Loop::of(entry, self.scope()));
        let rounds = rounds.about(|| subject(key.raw()))?;
        let (before, limit) =
            if is_image { (self.total.images, limits::IMAGES) } else { (self.arrays.list.len(), limits::ENTRIES) };
        if before + rounds.len > limit {
            return Err(key.mistake(format!("there are more {noun}s than the limit of {limit}")));
        }
        self.total.images += if is_image { rounds.len } else { 0 };
        let is_temporary = is_temporary(entry).about(|| subject(key.raw()))?;
        let all_alike =
            ["len", "shape", "size", "file", "buffer"].iter().all(|key| entry.get(key).is_none_or(Node::is_literal));

        for index in 0..rounds.len {
            let round = rounds.round(index, None);
            let scope = Scope { round: Some(&round), ..self.scope() };
            let name: Arc<str> = scope.text(key)?.into();
            check_name(&name).at(key)?;
            let array = if is_image {
                images::describe(name.clone(), entry, is_temporary, scope)
            } else {
                describe(name.clone(), entry, is_temporary, scope)
            };
            let to_come = if all_alike { rounds.len - index } else { 1 };
            let array = array.and_then(|array| self.make_room(array, to_come)).at(entry).about(|| subject(&name))?;
            self.arrays.add(array).at(key)?;
        }
        Ok(())
    }

    /// Counts one array, and refuses it at once if `to_come` of its size will not fit.
    fn make_room(&mut self, array: Array, to_come: usize) -> Checked<Array> {
        let DeviceInfo { name, max_buffer_bytes, global_memory, .. } = self.device;
        let bytes = checked_bytes(array.element.size(), &array.shape)? as u64;
        if bytes > *max_buffer_bytes {
            return Err(format!(
                "it needs {bytes} bytes, and the limit for one buffer on {name} is {max_buffer_bytes}"
            )
            .into());
        }
        if !array.is_temporary && array.image().is_none_or(|layout| layout.over.is_none()) {
            let total = u128::from(self.total.bytes) + u128::from(bytes) * to_come as u128;
            if total > u128::from(*global_memory) {
                return Err(format!(
                    "all the buffers up to this one need {total} bytes, and the limit is the {global_memory} bytes \
                     of memory on {name}"
                )
                .into());
            }
            self.total.bytes += bytes;
        }
        Ok(array)
    }
}

/// Whether the entry is a temporary, and then has nothing that only kept memory can have.
fn is_temporary(entry: Node) -> Checked<bool> {
    let is_temporary = entry.flag("temporary")?;
    let mut clashing =
        keys::CONTENTS.iter().chain(&["expect", "buffer"]).filter_map(|&key| Some((key, entry.get(key)?)));
    match clashing.next().filter(|_| is_temporary) {
        Some((key, node)) => {
            Err(node.mistake(format!("a `temporary` has no contents outside a run, so it takes no `{key}`")))
        }
        None => Ok(is_temporary),
    }
}

fn describe(name: Arc<str>, entry: Node, is_temporary: bool, scope: Scope) -> Checked<Array> {
    let stated_type = entry.get("type").map(|node| scope.element_type(node)).transpose()?;
    let pixel = scope.optional_word(entry.get("channels"), "channels", words::PIXELS)?;
    let is_raw = entry.flag("raw")?;
    let mut from_png = false;
    let (element, found) = match entry.one_of(keys::CONTENTS)? {
        Some(("file", file)) => {
            let data = DataFile { path: scope.path(file)?, is_raw, is_for_image: false, pixel };
            from_png = data.format() == Format::Png;
            let (element, shape) = data.inspect(stated_type.as_ref()).at(file)?;
            (element, Some(shape))
        }
        Some((key @ ("data" | "random"), node)) if matches!(stated_type, Some(ElementType::Record(_))) => {
            return Err(node.mistake(format!(
                "a buffer of records cannot have `{key}`, since their values come from a `.npy` file"
            )));
        }
        Some(("data", list)) => {
            let element = require_type(stated_type)?;
            let shape = inline::shape_in_elements(list, &element)?;
            (element, Some(shape))
        }
        _ => (require_type(stated_type)?, None),
    };
    if let Some(channels) = entry.get("channels").filter(|_| !from_png) {
        return Err(channels.mistake("a buffer takes `channels` only if its `file` is a PNG"));
    }

    let mut shape = found;
    for key in ["shape", "len"] {
        let Some(node) = entry.get(key) else { continue };
        let stated = if key == "len" { Shape::from_slice(&[scope.size(node)?]) } else { read_shape(node, scope)? };
        let len = checked_bytes(1, &stated).at(node)?;
        if let Some(held) = shape.as_ref().map(|shape| shape.iter().product::<usize>()).filter(|&held| held != len) {
            return Err(node.mistake(format!("`{key}` asks for {len} values, but there are {held}")));
        }
        if key == "shape" {
            from_png &= shape.as_ref() == Some(&stated);
            shape = Some(stated);
        } else {
            shape.get_or_insert(stated);
        }
    }
    let shape = shape.ok_or("its size is missing: give `len`, `shape`, `data` or `file`")?;
    Ok(Array { name, element, shape, role: Role::Buffer { from_png }, is_temporary })
}

fn require_type(stated: Option<ElementType>) -> Checked<ElementType> {
    Ok(stated.ok_or("`type` is missing")?)
}

/// Numbers, or `"shape(NAME)"` for all of another buffer's.
fn read_shape(node: Node, scope: Scope) -> Checked<Shape> {
    if node.kind() == Kind::String
        && let Some(name) = scope.text(node)?.trim().strip_prefix("shape(").and_then(|rest| rest.strip_suffix(')'))
        && !name.contains([',', ')'])
    {
        return Ok(scope.arrays.named("buffer", name.trim()).at(node)?.shape.clone());
    }
    scope.sizes(node)
}
