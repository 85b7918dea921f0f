//! What the walker knows of a value, and the conversions and operators of OpenCL C on that.

use super::term::{Term, TermId};
use super::tree::{Element, Sort};
use super::walker::Walker;
use crate::source::lex::token::{Symbol, sym};
use crate::source::typing::scalar::ScalarType;

/// A float holds such an integer exactly, and a half more too.
const EXACT_FLOAT_BITS: u32 = 22;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Value {
    Unknown,
    Numbers(Numbers),
    Pointer(Pointer),
    Image(usize),
    Sampler { is_parameter: bool },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Pointer {
    pub parameter: usize,
    /// In bytes.
    pub offset: TermId,
    pub element: Element,
}

/// A scalar, or a vector of up to four.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Numbers {
    pub terms: [TermId; 4],
    pub lanes: u8,
    /// If it is `Float`, each lane is its term, or with `may_have_half` perhaps a half more.
    pub scalar: ScalarType,
    pub may_have_half: bool,
}

impl Numbers {
    pub fn splat(term: TermId, scalar: ScalarType, lanes: u8) -> Self {
        Self { terms: [term; 4], lanes, scalar, may_have_half: false }
    }
}

impl Value {
    pub fn integer(term: TermId, scalar: ScalarType) -> Self {
        Self::Numbers(Numbers::splat(term, scalar, 1))
    }

    pub fn as_integer(self) -> Option<(TermId, ScalarType)> {
        match self {
            Self::Numbers(Numbers { terms, lanes: 1, scalar, .. }) if !scalar.is_float() => Some((terms[0], scalar)),
            _ => None,
        }
    }

    pub fn term(self) -> TermId {
        self.as_integer().map_or(TermId::UNKNOWN, |(term, _)| term)
    }
}

fn promoted(scalar: ScalarType) -> ScalarType {
    if scalar.size() < 4 { ScalarType::Int } else { scalar }
}

/// The type in which two integers meet.
pub(super) fn common_type(a: ScalarType, b: ScalarType) -> ScalarType {
    std::cmp::max_by_key(promoted(a), promoted(b), |scalar| (scalar.size(), scalar.is_unsigned()))
}

impl Walker<'_> {
    pub fn constant(&mut self, value: i128, scalar: ScalarType) -> Value {
        Value::integer(self.term(Term::Constant(value)), scalar)
    }

    pub fn convert(&mut self, value: Value, sort: Sort) -> Value {
        match (value, sort) {
            (_, Sort::Void) => Value::Unknown,
            (Value::Pointer(pointer), Sort::Pointer(element)) => Value::Pointer(Pointer { element, ..pointer }),
            (Value::Image(_) | Value::Sampler { .. }, Sort::Handle) => value,
            (Value::Numbers(_), Sort::Bool) if self.found.terms.is_truth(value.term()) => value,
            (Value::Numbers(numbers), Sort::Number(scalar, lanes)) => {
                self.convert_numbers(numbers, scalar, lanes).map_or(Value::Unknown, Value::Numbers)
            }
            _ => self.lose(value),
        }
    }

    pub fn convert_numbers(&mut self, from: Numbers, scalar: ScalarType, lanes: u8) -> Option<Numbers> {
        if lanes > 4 || (from.lanes != 1 && from.lanes != lanes) {
            return None;
        }
        let terms = match (from.scalar, scalar) {
            _ if from.scalar == scalar => from.terms,
            (ScalarType::Float, _) | (_, ScalarType::Half | ScalarType::Double) => return None,
            (_, ScalarType::Float) => self.each_lane(from, |term| Term::Within(term, EXACT_FLOAT_BITS)),
            _ => self.each_lane(from, |term| Term::Convert(term, scalar)),
        };
        Some(Numbers { terms, lanes, scalar, ..from })
    }

    pub fn each_lane(&mut self, numbers: Numbers, change: impl Fn(TermId) -> Term) -> [TermId; 4] {
        match numbers.lanes {
            1 => [self.term(change(numbers.terms[0])); 4],
            _ => numbers.terms.map(|term| self.term(change(term))),
        }
    }

    /// A vector from scalars and shorter vectors.
    pub fn gather(&mut self, parts: &[Value], scalar: ScalarType, lanes: u8) -> Value {
        let mut whole = Numbers::splat(TermId::UNKNOWN, scalar, 0);
        let mut is_known = lanes <= 4 && !matches!(scalar, ScalarType::Half | ScalarType::Double);
        for &part in parts {
            let converted = match part {
                Value::Numbers(numbers) => self.convert_numbers(numbers, scalar, numbers.lanes),
                other => {
                    self.lose(other);
                    None
                }
            };
            // Each part has at least one lane, so with as many parts as lanes an unknown one has no more.
            let unknown = (parts.len() == usize::from(lanes)).then_some(Numbers::splat(TermId::UNKNOWN, scalar, 1));
            match converted.or(unknown).filter(|part| is_known && whole.lanes + part.lanes <= lanes) {
                Some(part) => {
                    let (start, count) = (usize::from(whole.lanes), usize::from(part.lanes));
                    whole.terms[start..start + count].copy_from_slice(&part.terms[..count]);
                    whole.lanes += part.lanes;
                    whole.may_have_half |= part.may_have_half;
                }
                None => is_known = false,
            }
        }
        if is_known && whole.lanes == lanes { Value::Numbers(whole) } else { Value::Unknown }
    }

    /// The term of a value that is used as a condition.
    pub fn truth(&mut self, value: Value) -> TermId {
        if let Value::Pointer(pointer) = value {
            self.found.parameters[pointer.parameter].tested_at.get_or_insert(self.statement);
        }
        value.term()
    }

    /// Any binary operator but `&&` and `||`.
    pub fn operate(&mut self, operator: Symbol, left: Value, right: Value) -> Value {
        match (left, operator, right) {
            (Value::Numbers(left), _, Value::Numbers(right)) => {
                self.on_numbers(operator, left, right).map_or(Value::Unknown, Value::Numbers)
            }
            _ if operator.gives_truth() => {
                self.truth(left);
                self.truth(right);
                Value::Unknown
            }
            (Value::Pointer(pointer), sym::PLUS | sym::MINUS, count @ Value::Numbers(_))
            | (Value::Pointer(pointer), sym::PLUS, count @ Value::Unknown)
            | (count @ (Value::Numbers(_) | Value::Unknown), sym::PLUS, Value::Pointer(pointer)) => {
                Value::Pointer(self.advance(pointer, operator, count, pointer.element.bytes))
            }
            _ => {
                self.lose(left);
                self.lose(right)
            }
        }
    }

    /// `any` with `||`, or `all` with `&&`, of the lanes of a comparison.
    pub fn join_lanes(&mut self, operator: Symbol, truths: Numbers) -> Option<Value> {
        let terms = &truths.terms[..usize::from(truths.lanes)];
        (terms.len() > 1).then_some(())?;
        let joined = terms.iter().copied().reduce(|a, b| self.term(Term::Binary(operator, a, b, ScalarType::Int)))?;
        Some(Value::integer(joined, ScalarType::Int))
    }

    /// Moves a pointer by a count of things of this size.
    pub fn advance(&mut self, pointer: Pointer, operator: Symbol, count: Value, bytes: Option<u32>) -> Pointer {
        let size = bytes.map_or(TermId::UNKNOWN, |bytes| self.term(Term::Constant(bytes.into())));
        let distance = self.term(Term::Binary(sym::STAR, count.term(), size, ScalarType::Long));
        Pointer { offset: self.term(Term::Binary(operator, pointer.offset, distance, ScalarType::Long)), ..pointer }
    }

    fn on_numbers(&mut self, operator: Symbol, left: Numbers, right: Numbers) -> Option<Numbers> {
        let lanes = left.lanes.max(right.lanes);
        let are_truths = lanes == 1 && [left, right].iter().all(|side| self.found.terms.is_truth(side.terms[0]));
        let operator = match operator {
            sym::AMP if are_truths => sym::AND,
            sym::PIPE if are_truths => sym::OR,
            other => other,
        };
        let is_float = left.scalar.is_float() || right.scalar.is_float();
        let scalar = match operator {
            _ if is_float && (operator != sym::PLUS || (left.may_have_half && right.may_have_half)) => return None,
            _ if is_float => ScalarType::Float,
            _ if lanes > 1 && (operator.gives_truth() || matches!(operator, sym::PLUS | sym::MINUS | sym::STAR)) => {
                std::cmp::max_by_key(left, right, |side| side.lanes).scalar
            }
            _ if lanes > 1 => return None,
            sym::SHL | sym::SHR => promoted(left.scalar),
            _ => common_type(left.scalar, right.scalar),
        };
        let [left, right] = [self.convert_numbers(left, scalar, lanes)?, self.convert_numbers(right, scalar, lanes)?];
        let computed = if is_float { ScalarType::Int } else { scalar };
        let mut lane = |lane: usize| {
            let term = self.term(Term::Binary(operator, left.terms[lane], right.terms[lane], computed));
            if is_float { self.term(Term::Within(term, EXACT_FLOAT_BITS)) } else { term }
        };
        Some(Numbers {
            terms: if lanes == 1 { [lane(0); 4] } else { std::array::from_fn(lane) },
            lanes,
            scalar: if operator.gives_truth() { ScalarType::Int } else { scalar },
            may_have_half: left.may_have_half || right.may_have_half,
        })
    }
}

/// The lanes that a name such as `xy` or `s0` picks.
pub(super) fn swizzle(whole: Numbers, name: &str) -> Option<Numbers> {
    let (letters, alphabet) = name.strip_prefix(['s', 'S']).map_or((name, "xyzw"), |digits| (digits, "0123"));
    if !(1..=4).contains(&letters.len()) {
        return None;
    }
    let mut picked = Numbers { lanes: letters.len() as u8, ..whole };
    for (lane, letter) in letters.chars().enumerate() {
        picked.terms[lane..].fill(whole.terms[alphabet.find(letter).filter(|&from| from < whole.lanes.into())?]);
    }
    Some(picked)
}
