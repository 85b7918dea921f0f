//! Calls: into the source's own functions, and of the built-in ones that say something about an index.

use super::term::{RangeFact, Term, TermId};
use super::tree::{Node, NodeId, Sort};
use super::value::{Numbers, Pointer, Value};
use super::walker::{Walked, Walker};
use super::{Access, Site, TokenAt};
use crate::source::entity::EntityId;
use crate::source::kernel::{ImageKind, ParamKind};
use crate::source::lex::token::{Symbol, sym};
use crate::source::typing::scalar::ScalarType;

/// `mul24` is defined for operands of this many bits and a sign.
const MUL24_BITS: u32 = 23;

impl Walker<'_> {
    pub fn call(&mut self, function: Option<EntityId>, name: TokenAt, arguments: &[NodeId]) -> Walked<Value> {
        let is_comparison =
            matches!(arguments, &[only] if matches!(self.tree.node(only), Node::Binary(it, ..) if it.gives_truth()));
        let arguments = self.values(arguments)?;
        let result = match function.map(|function| self.tree.functions.get(&function)) {
            Some(Some(Some(own))) if own.parameters.len() == arguments.len() => Some(self.call_own(own, &arguments)?),
            Some(_) => None,
            None => self.call_builtin(name, &arguments, is_comparison),
        };
        if result.is_none() {
            self.unnoted.insert(name);
            self.has_unseen_calls |= function.is_some();
        }
        Ok(result.unwrap_or_else(|| arguments.iter().fold(Value::Unknown, |_, &argument| self.lose(argument))))
    }

    /// `None` if what it does with its arguments is not known. `any` and `all` test a top bit, which only a comparison
    /// of vectors is sure to set.
    fn call_builtin(&mut self, at: TokenAt, arguments: &[Value], is_comparison: bool) -> Option<Value> {
        let name = self.tokens.text(self.tokens.list[at as usize]);
        match (name, arguments) {
            (_, [Value::Image(image), rest @ ..]) => self.on_image(name, at, *image, rest),
            ("any", &[Value::Numbers(truths)]) if is_comparison => self.join_lanes(sym::OR, truths),
            ("all", &[Value::Numbers(truths)]) if is_comparison => self.join_lanes(sym::AND, truths),
            ("min", &[a, b]) => self.pick(sym::LT, a, b),
            ("max", &[a, b]) => self.pick(sym::GT, a, b),
            ("clamp", &[x, least, most]) => self.pick(sym::GT, x, least).and_then(|x| self.pick(sym::LT, x, most)),
            ("mul24", &[a, b]) => self.mul24(a, b),
            ("mad24", &[a, b, c]) => self.mul24(a, b).map(|product| self.operate(sym::PLUS, product, c)),
            (_, &[count, Value::Pointer(pointer)]) => {
                self.on_vector(name.strip_prefix("vload")?, Site::Load(at), pointer, count)
            }
            (_, &[_, count, Value::Pointer(pointer)]) => {
                self.on_vector(name.strip_prefix("vstore")?, Site::Store(at), pointer, count)
            }
            (_, &[only @ Value::Numbers(_)]) => match name.strip_prefix("convert_") {
                Some(ty) => {
                    ScalarType::with_lanes(ty).map(|(scalar, lanes)| self.convert(only, Sort::Number(scalar, lanes)))
                }
                None => self.range_fact(name, only),
            },
            _ => None,
        }
    }

    fn range_fact(&mut self, name: &str, axis: Value) -> Option<Value> {
        let fact = match name {
            "get_global_id" => RangeFact::GlobalId,
            "get_group_id" => RangeFact::GroupId,
            "get_local_id" => RangeFact::LocalId,
            "get_global_size" => RangeFact::GlobalSize,
            "get_local_size" | "get_enqueued_local_size" => RangeFact::LocalSize,
            "get_num_groups" => RangeFact::Groups,
            "get_global_offset" => RangeFact::Offset,
            _ => return None,
        };
        let mut axis = self.found.terms.get(axis.term());
        while let Term::Convert(inner, _) = axis {
            axis = self.found.terms.get(inner);
        }
        let Term::Constant(axis @ 0..=2) = axis else { return None };
        Some(Value::integer(self.term(Term::Range(fact, axis as usize)), self.size_type))
    }

    /// The first integer if it compares so with the second, and otherwise the second.
    fn pick(&mut self, comparison: Symbol, a: Value, b: Value) -> Option<Value> {
        a.as_integer().and(b.as_integer())?;
        let condition = self.operate(comparison, a, b).term();
        Some(self.select(condition, a, b))
    }

    fn mul24(&mut self, a: Value, b: Value) -> Option<Value> {
        let mut narrow = |value: Value| {
            value.as_integer().map(|(term, scalar)| Value::integer(self.term(Term::Within(term, MUL24_BITS)), scalar))
        };
        let (a, b) = (narrow(a)?, narrow(b)?);
        Some(self.operate(sym::STAR, a, b))
    }

    /// `suffix` is what follows `vload` or `vstore` in the name.
    fn on_vector(&mut self, suffix: &str, site: Site, pointer: Pointer, count: Value) -> Option<Value> {
        let Some((scalar, 1)) = pointer.element.number else { return None };
        let halves = suffix.strip_prefix("_half").map(|rest| rest.split('_').next().unwrap_or(rest));
        let lanes: u32 = if halves == Some("") { 1 } else { halves.unwrap_or(suffix).parse().ok()? };
        let bytes = lanes.checked_mul(scalar.size() as u32)?;
        let offset = self.advance(pointer, sym::PLUS, count, Some(bytes)).offset;
        self.note(Access {
            bytes,
            scalar: Some(scalar),
            site: if halves.is_some() { Site::Other } else { site },
            ..self.access(pointer.parameter, [offset, TermId::ZERO, TermId::ZERO], matches!(site, Site::Store(_)))
        });
        Some(Value::Unknown)
    }

    fn on_image(&mut self, name: &str, at: TokenAt, image: usize, rest: &[Value]) -> Option<Value> {
        if let Some(query) = name.strip_prefix("get_image_") {
            let axis = ["width", "height", "depth", "dim"].iter().position(|&side| side == query)?;
            self.found.parameters[image].queries.push(at);
            let [x, y, z] = [0, 1, 2].map(|axis| self.term(Term::ImageSide { position: image, axis }));
            let (terms, lanes) = match self.params[image].kind {
                _ if axis < 3 => ([[x, y, z][axis]; 4], 1),
                ParamKind::Image(ty) if ty.kind == ImageKind::Image3d => ([x, y, z, TermId::ZERO], 4),
                _ => ([x, y, y, y], 2),
            };
            return Some(Value::Numbers(Numbers { terms, lanes, scalar: ScalarType::Int, may_have_half: false }));
        }
        let (verb, suffix) = name.split_once("_image")?;
        let (coordinates, takes_sampler) = match (verb, rest) {
            ("read", &[Value::Sampler { is_parameter }, coordinates]) => (coordinates, is_parameter),
            ("read", &[coordinates]) | ("write", &[coordinates, _]) => (coordinates, false),
            _ => return None,
        };
        let Value::Numbers(coordinates) = coordinates else { return None };
        let lane = |lane: usize| if lane < coordinates.lanes.into() { coordinates.terms[lane] } else { TermId::ZERO };
        let scalars = [("f", ScalarType::Float), ("i", ScalarType::Int), ("ui", ScalarType::UInt)];
        self.note(Access {
            scalar: Some(scalars.iter().find(|(known, _)| *known == suffix)?.1),
            site: if verb == "write" { Site::WritePixel(at) } else { Site::ReadPixel(at) },
            takes_sampler,
            ..self.access(image, [0, 1, 2].map(lane), verb == "write")
        });
        Some(Value::Unknown)
    }
}
