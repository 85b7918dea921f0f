//! A task's `args`. The kernel's signature gives each value its type.

use std::ops::Range;

use smallvec::SmallVec;

use super::{fields, record_check};
use crate::manifest::eval::{Scope, words};
use crate::manifest::formats::{Array, ElementType};
use crate::manifest::syntax::{Checked, Kind, Locate, Node, hex_digits, keys, quoted};
use crate::{AnyBuffer, Arg, Parameter, ParameterKind, Region, Sampler, ScalarType, Task, suggest};

pub fn bind<'k>(mut task: Task<'k>, parameters: &[Parameter], args: Option<Node>, scope: Scope) -> Checked<Task<'k>> {
    let names = || parameters.iter().map(Parameter::name);
    let signature =
        || format!("the kernel takes {} arguments ({})", parameters.len(), names().collect::<Vec<_>>().join(", "));
    let by_name = args.filter(|args| args.kind() == Kind::Object);
    let mut in_order = args.filter(|_| by_name.is_none()).map(Node::list).transpose()?.into_iter().flatten();
    if let Some(args) = by_name
        && let Some((key, _)) = args.entries()?.find(|(key, _)| !names().any(|name| name == key.raw()))
    {
        let hint = suggest::hint(key.raw(), names());
        return Err(key.mistake(format!("there is no parameter {}: {}{hint}", quoted(key.raw()), signature())));
    }
    for parameter in parameters {
        let Some(value) = by_name.map_or_else(|| in_order.next(), |args| args.get(parameter.name())) else {
            let message = format!("parameter `{}` has no value: {}", parameter.name(), signature());
            return Err(args.map_or_else(|| message.as_str().into(), |args| args.mistake(message.as_str())));
        };
        let argument =
            argument(value, parameter, scope).at(value).about(|| format!("parameter `{}`", parameter.name()))?;
        task = task.arg(argument);
    }
    match in_order.next() {
        Some(extra) => {
            Err(extra.mistake(format!("{}, but {} are given", signature(), parameters.len() + 1 + in_order.count())))
        }
        None => Ok(task),
    }
}

fn argument(node: Node, parameter: &Parameter, scope: Scope) -> Checked<Arg> {
    let is_object = node.kind() == Kind::Object;
    let is_pointer = matches!(parameter.kind(), ParameterKind::Global | ParameterKind::Constant);
    if let Some(touches) = node.get("touches").filter(|_| !is_pointer) {
        return Err(touches.mistake("`touches` is only for a `global` or `constant` pointer"));
    }
    match parameter.kind() {
        ParameterKind::Global | ParameterKind::Constant if node.kind() == Kind::Null => Ok(Arg::null()),
        ParameterKind::Global | ParameterKind::Constant => pointer(node, parameter, scope),
        ParameterKind::Local if is_object => Ok(Arg::local(scope.size(node.allow(&["local"])?.require("local")?)?)),
        ParameterKind::Local => Err(node.expected(r#"`{"local": BYTES}` for a `local` pointer"#)),
        ParameterKind::Number { .. } | ParameterKind::Bytes { .. } if node.get("buffer").is_some() => {
            element(node, scope)
        }
        ParameterKind::Bytes { .. } if node.get("bytes").is_none() => structure(node, parameter, scope),
        ParameterKind::Bytes { .. } => bytes(node, scope),
        ParameterKind::Number { .. } if is_object => bytes(node, scope),
        ParameterKind::Number { scalar, lanes: 1 } => Ok(Arg::bytes(&scope.element(node, scalar)?)),
        ParameterKind::Number { scalar, lanes } => vector(node, scalar, lanes, scope),
        ParameterKind::Image(_) => {
            let name = if is_object { node.allow(keys::IMAGE_ARGUMENT)?.require("image")? } else { node };
            if name.kind() != Kind::String {
                return Err(name.expected("an image's name"));
            }
            with_access(scope.arrays.image(&scope.text(name)?).at(name)?.into(), node, scope)
        }
        ParameterKind::Sampler => match node.get("sampler") {
            Some(settings) => node.allow(&["sampler"]).and_then(|_| sampler(settings, scope)),
            None => Err(node.expected(r#"a sampler such as `{"sampler": {"filter": "linear"}}`"#)),
        },
    }
}

fn with_access(argument: Arg, node: Node, scope: Scope) -> Checked<Arg> {
    Ok(match scope.optional_word(node.get("access"), "access", words::ACCESS)? {
        Some(access) => argument.access(access),
        None => argument,
    })
}

fn pointer(node: Node, parameter: &Parameter, scope: Scope) -> Checked<Arg> {
    let (buffer, element) = slice(node, scope)?;
    if let ElementType::Record(record) = element {
        record_check::check(record, parameter.declared())?;
    }
    let mut argument = Arg::from(&buffer);
    if let Some(touches) = node.get("touches") {
        if touches.kind() != Kind::Object {
            return Err(touches.expected(r#"a range such as `{"start": 64, "len": 32}`"#));
        }
        let held = buffer.len() / element.scalars();
        let Range { start, end } = range(touches.allow(keys::TOUCHES)?, held, scope)?;
        if end > held {
            return Err(
                touches.mistake(format!("`touches` is {start}..{end}, but the kernel is given {held} elements"))
            );
        }
        argument = argument.touches(start * element.scalars()..end * element.scalars());
    }
    with_access(argument, node, scope)
}

/// A scalar that is taken from a buffer.
fn element(node: Node, scope: Scope) -> Checked<Arg> {
    let (buffer, element) = slice(node.allow(keys::ELEMENT)?.require("buffer")?, scope)?;
    if element.scalars() != 1 || matches!(element, ElementType::Record(_)) {
        return Err(node.mistake(
            "a scalar can only be taken from a buffer of plain numbers, and this one holds complex numbers or records",
        ));
    }
    Ok(Arg::element_of(&buffer, node.get("at").map_or(Ok(0), |at| scope.size(at))?))
}

/// The value of `when`, `until` or `while`.
pub fn flag(node: Node, scope: Scope) -> Checked<Region> {
    let flag = match node.get("at") {
        Some(at) => {
            let name = node.allow(keys::ELEMENT)?.require("buffer")?;
            let ((buffer, element), index) = (plain_slice(name, scope)?, scope.size(at)?);
            if index >= buffer.len() {
                return Err(at.mistake(format!("there is no element {index} in a buffer of {}", buffer.len())));
            }
            (buffer.slice(index..=index).at(at)?, element)
        }
        None => plain_slice(node, scope)?,
    };
    match flag {
        (_, ElementType::Record(_)) => Err(node.mistake("a flag must be a buffer of integers, not of records")),
        (buffer, _) => Ok((&buffer).into()),
    }
}

/// A buffer or a part of one, for a fill, a copy or a flag.
pub fn plain_slice<'a>(node: Node, scope: Scope<'a>) -> Checked<(AnyBuffer, &'a ElementType)> {
    match ["access", "touches"].into_iter().find_map(|key| Some((key, node.get(key)?))) {
        Some((key, promise)) => Err(promise.mistake(format!("`{key}` is for the arguments of kernels"))),
        None if node.kind() == Kind::Object => slice(node.allow(keys::PLAIN_SLICE)?, scope),
        None => slice(node, scope),
    }
}

/// With the type of the elements that `start` and `len` count.
fn slice<'a>(node: Node, scope: Scope<'a>) -> Checked<(AnyBuffer, &'a ElementType)> {
    let name_node = match node.kind() {
        Kind::String => node,
        Kind::Object => node.allow(keys::SLICE)?.require("buffer")?,
        _ => return Err(node.expected("a buffer's name")),
    };
    let name = scope.text(name_node)?;
    let (buffer, Array { element, .. }) = scope.arrays.declared_buffer(&name).at(name_node)?;
    if node.get("start").is_none() && node.get("len").is_none() {
        return Ok((buffer.clone(), element));
    }
    let held = buffer.len() / element.scalars();
    let Range { start, end } = range(node, held, scope)?;
    if end > held {
        return Err(node.mistake(format!("the slice {start}..{end} is outside `{name}`, which has {held} elements")));
    }
    Ok((buffer.slice(start * element.scalars()..end * element.scalars()).at(node)?, element))
}

/// By default it starts at 0, and goes on to the end of the `held` elements.
fn range(node: Node, held: usize, scope: Scope) -> Checked<Range<usize>> {
    let start = node.get("start").map_or(Ok(0), |start| scope.size(start))?;
    let len = node.get("len").map(|len| scope.size(len)).transpose()?;
    Ok(start..len.map_or(held.max(start), |len| start.saturating_add(len)))
}

fn vector(node: Node, scalar: ScalarType, lanes: u8, scope: Scope) -> Checked<Arg> {
    let mut bytes = SmallVec::<[u8; 128]>::from_elem(0, scalar.vector_size(lanes));
    fields::write_vector(node, scalar, lanes, scope, &mut bytes)?;
    Ok(Arg::bytes(&bytes))
}

fn structure(node: Node, parameter: &Parameter, scope: Scope) -> Checked<Arg> {
    let Some(fields) = node.get("fields") else {
        return Err(node.expected(r#"`{"fields": {"NAME": VALUE}}` or `{"bytes": "HEX"}` for a struct"#));
    };
    node.allow(&["fields"])?;
    let unknown = r#"the layout of its type could not be worked out, so give it as `{"bytes": "HEX"}`"#;
    let layout = parameter.declared().layout.as_ref().ok_or(unknown)?;
    Ok(Arg::bytes(&fields::encode(fields, layout, scope)?))
}

fn bytes(node: Node, scope: Scope) -> Checked<Arg> {
    let node = node.allow(&["bytes"])?.require("bytes")?;
    let text = scope.text(node)?;
    if hex_digits(&text).is_some() {
        return Err(node.mistake("`bytes` lists bytes in memory order and is not a number, so leave out `0x`"));
    }
    let digits: Option<Vec<_>> = text.chars().filter(|c| !c.is_whitespace()).map(|c| c.to_digit(16)).collect();
    let digits = digits.filter(|digits| digits.len() % 2 == 0).ok_or_else(|| node.expected("pairs of hex digits"))?;
    Ok(Arg::bytes(&digits.chunks(2).map(|pair| (pair[0] * 16 + pair[1]) as u8).collect::<Vec<_>>()))
}

fn sampler(node: Node, scope: Scope) -> Checked<Arg> {
    let mut sampler = Sampler::new();
    if let Some(normalized) = node.allow(keys::SAMPLER)?.get("normalized") {
        sampler = sampler.normalized(normalized.boolean()?);
    }
    if let Some(addressing) = scope.optional_word(node.get("addressing"), "addressing", words::ADDRESSING)? {
        sampler = sampler.addressing(addressing);
    }
    if let Some(filter) = scope.optional_word(node.get("filter"), "filter", words::FILTERS)? {
        sampler = sampler.filter(filter);
    }
    Ok(sampler.into())
}
