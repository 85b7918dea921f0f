//! A task's `args`. The kernel's signature gives each value its type.

use smallvec::SmallVec;

use super::fault::{Checked, Locate, quoted};
use super::json::{Kind, Node};
use super::number::hex_digits;
use super::scope::Scope;
use super::{keys, words};
use crate::{AnyBuffer, Arg, Parameter, ParameterKind, Sampler, ScalarType, Task, suggest};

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
            argument(value, parameter.kind(), scope).at(value).about(|| format!("parameter `{}`", parameter.name()))?;
        task = task.arg(argument);
    }
    match in_order.next() {
        Some(extra) => {
            Err(extra.mistake(format!("{}, but {} are given", signature(), parameters.len() + 1 + in_order.count())))
        }
        None => Ok(task),
    }
}

fn argument(node: Node, kind: ParameterKind, scope: Scope) -> Checked<Arg> {
    let is_object = node.kind() == Kind::Object;
    match kind {
        ParameterKind::Global | ParameterKind::Constant if node.kind() == Kind::Null => Ok(Arg::null()),
        ParameterKind::Global | ParameterKind::Constant => with_access(Arg::from(&slice(node, scope)?), node, scope),
        ParameterKind::Local if is_object => Ok(Arg::local(scope.size(node.allow(&["local"])?.require("local")?)?)),
        ParameterKind::Local => Err(node.expected(r#"`{"local": BYTES}` for a `local` pointer"#)),
        ParameterKind::Number { .. } | ParameterKind::Bytes { .. } if is_object => {
            bytes(node.allow(&["bytes"])?.require("bytes")?, scope)
        }
        ParameterKind::Number { scalar, lanes: 1 } => Ok(Arg::bytes(&scope.element(node, scalar)?)),
        ParameterKind::Number { scalar, lanes } => vector(node, scalar, lanes, scope),
        ParameterKind::Bytes { .. } => Err(node.expected(r#"`{"bytes": "HEX"}` for a struct"#)),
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

/// A buffer or a part of one, for a fill or a copy.
pub fn plain_slice(node: Node, scope: Scope) -> Checked<AnyBuffer> {
    match node.get("access") {
        Some(access) => Err(access.mistake("`access` is for the arguments of kernels")),
        None => slice(node, scope),
    }
}

fn slice(node: Node, scope: Scope) -> Checked<AnyBuffer> {
    let name_node = match node.kind() {
        Kind::String => node,
        Kind::Object => node.allow(keys::SLICE)?.require("buffer")?,
        _ => return Err(node.expected("a buffer's name")),
    };
    let name = scope.text(name_node)?;
    let buffer = scope.arrays.buffer(&name).at(name_node)?;
    let (start, len) = match (node.get("start"), node.get("len")) {
        (None, None) => return Ok(buffer.clone()),
        (start, len) => (start.map_or(Ok(0), |start| scope.size(start))?, len.map(|len| scope.size(len)).transpose()?),
    };
    let end = len.map_or(buffer.len().max(start), |len| start.saturating_add(len));
    if end > buffer.len() {
        return Err(
            node.mistake(format!("the slice {start}..{end} is outside `{name}`, which has {} elements", buffer.len()))
        );
    }
    buffer.slice(start..end).at(node)
}

fn vector(node: Node, scalar: ScalarType, lanes: u8, scope: Scope) -> Checked<Arg> {
    let wanted = || format!("a list of {lanes} numbers for `{scalar}{lanes}`");
    let items = node.list().map_err(|_| node.expected(&wanted()))?;
    let found = items.clone().count();
    if found != usize::from(lanes) {
        return Err(format!("expected {}, found {found}", wanted()).into());
    }
    let mut bytes = SmallVec::<[u8; 128]>::new();
    for item in items {
        bytes.extend_from_slice(&scope.element(item, scalar)?);
    }
    bytes.resize(scalar.vector_size(lanes), 0);
    Ok(Arg::bytes(&bytes))
}

fn bytes(node: Node, scope: Scope) -> Checked<Arg> {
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
