//! The value of an expression, and the accesses that it makes.

use super::term::{Term, TermId};
use super::tree::{Node, NodeId, Sort, VariableId};
use super::value::{Numbers, Pointer, Value, swizzle};
use super::walker::{Walked, Walker};
use super::{Access, Site, TokenAt};
use crate::source::lex::token::{Symbol, sym};
use crate::source::typing::scalar::ScalarType;

/// A deeper expression is taken to be a vector.
const MAX_SCALAR_DEPTH: usize = 12;

/// What can be assigned to.
#[derive(Clone, Copy)]
enum Place {
    Variable {
        variable: VariableId,
        is_whole: bool,
    },
    Memory {
        pointer: Pointer,
        tokens: [TokenAt; 2],
        is_whole: bool,
    },
    /// Anything that no argument leads to.
    Elsewhere,
}

impl Walker<'_> {
    pub fn value(&mut self, node: NodeId) -> Walked<Value> {
        self.nested(|this| this.value_within(node))
    }

    fn value_within(&mut self, id: NodeId) -> Walked<Value> {
        Ok(match self.tree.node(id) {
            Node::Unknown | Node::Real { is_half: false } => Value::Unknown,
            Node::Constant(constant) => self.constant(constant.exact(), constant.scalar()),
            Node::Real { is_half: true } => {
                Value::Numbers(Numbers { may_have_half: true, ..Numbers::splat(TermId::ZERO, ScalarType::Float, 1) })
            }
            Node::PlainSampler => Value::Sampler { is_parameter: false },
            Node::Unary(operator, operand) => self.unary(operator, operand)?,
            Node::Binary(operator, left, right) => self.binary(operator, left, right)?,
            Node::Comma(first, second) => self.value(first).and_then(|_| self.value(second))?,
            Node::Lanes(inner) => self.value(inner)?,
            Node::Cast(sort, operand) => self.cast(sort, operand)?,
            Node::Choice(condition, first, second) => self.choice(condition, [first, second])?,
            Node::Part { whole, name, index: NodeId::UNKNOWN }
                if matches!(self.tree.node(whole), Node::Variable(_)) =>
            {
                let Value::Numbers(numbers) = self.value(whole)? else { return Ok(Value::Unknown) };
                swizzle(numbers, self.tokens.symbols.text(name)).map_or(Value::Unknown, Value::Numbers)
            }
            Node::Variable(_) | Node::Target(..) | Node::Part { .. } => self.place(id).map(|place| self.read(place))?,
            Node::Address(place) => match self.place(place)? {
                Place::Memory { pointer, is_whole: true, .. } => Value::Pointer(pointer),
                Place::Memory { pointer, .. } => self.lose(Value::Pointer(pointer)),
                _ => Value::Unknown,
            },
            Node::Assign(operator, target, value) => self.assign(operator, target, value)?,
            Node::Increment { operator, target, is_prefix } => self.increment(operator, target, is_prefix)?,
            Node::Call { function, name, arguments, .. } => self.call(function, name, self.tree.list(arguments))?,
            node @ (Node::Braces(operands) | Node::Opaque(operands)) => {
                self.has_unseen_calls |= matches!(node, Node::Opaque(_));
                for &operand in self.tree.list(operands) {
                    self.value(operand).map(|value| self.lose(value))?;
                }
                Value::Unknown
            }
        })
    }

    pub fn values(&mut self, nodes: &[NodeId]) -> Walked<Vec<Value>> {
        nodes.iter().map(|&node| self.value(node)).collect()
    }

    pub fn initial_value(&mut self, node: NodeId, sort: Sort) -> Walked<Value> {
        match (self.tree.node(node), sort) {
            (Node::Braces(parts), Sort::Number(scalar, lanes)) => {
                self.values(self.tree.list(parts)).map(|parts| self.gather(&parts, scalar, lanes))
            }
            _ => self.value(node),
        }
    }

    fn unary(&mut self, operator: Symbol, operand: NodeId) -> Walked<Value> {
        let operand = self.value(operand)?;
        let zero = Value::integer(TermId::ZERO, ScalarType::Int);
        Ok(match operator {
            sym::NOT => {
                let truth = self.truth(operand);
                operand
                    .as_integer()
                    .map_or(Value::Unknown, |_| Value::integer(self.term(Term::Not(truth)), ScalarType::Int))
            }
            sym::PLUS | sym::MINUS => self.operate(operator, zero, operand),
            _ => self.lose(operand),
        })
    }

    fn binary(&mut self, operator: Symbol, left: NodeId, right: NodeId) -> Walked<Value> {
        let left = self.value(left)?;
        if !operator.is_logical() {
            return self.value(right).map(|right| self.operate(operator, left, right));
        }
        // If either side is a vector, there is no short cut. A left one has no term.
        let first = self.truth(left);
        let deciding = if self.is_scalar(right, MAX_SCALAR_DEPTH) { first } else { TermId::UNKNOWN };
        let goes_on = operator == sym::AND;
        let walk_right = |this: &mut Self, holds| (holds == goes_on).then(|| this.value(right)).transpose();
        let [when_true, when_false] = self.branch(deciding, walk_right)?;
        let right = when_true.or(when_false).unwrap_or(Value::Unknown);
        let second = self.truth(right);
        if left.as_integer().or(right.as_integer()).is_none() {
            return Ok(Value::Unknown);
        }
        Ok(Value::integer(self.term(Term::Binary(operator, first, second, ScalarType::Int)), ScalarType::Int))
    }

    fn choice(&mut self, condition: NodeId, choices: [NodeId; 2]) -> Walked<Value> {
        // With a vector for its condition, both choices are worked out.
        let is_scalar = self.is_scalar(condition, MAX_SCALAR_DEPTH);
        let condition = self.value(condition)?;
        let condition = Some(self.truth(condition)).filter(|_| is_scalar).unwrap_or(TermId::UNKNOWN);
        let [first, second] = self.branch(condition, |this, holds| this.value(choices[usize::from(!holds)]))?;
        Ok(self.select(condition, first, second))
    }

    /// False where it may be a vector.
    fn is_scalar(&self, id: NodeId, depth: usize) -> bool {
        let is_scalar = |operand| depth > 0 && self.is_scalar(operand, depth - 1);
        let is_one = |sort| matches!(sort, Sort::Bool | Sort::Number(_, 1));
        match self.tree.node(id) {
            Node::Constant(_) | Node::Real { .. } => true,
            Node::Variable(variable) => match self.tree.variable(variable).sort {
                Sort::Pointer(element) => matches!(element.number, Some((_, 1))),
                sort => is_one(sort),
            },
            Node::Cast(sort, _) => is_one(sort),
            Node::Unary(_, operand) | Node::Target(operand, ..) => is_scalar(operand),
            Node::Binary(_, left, right) => is_scalar(left) && is_scalar(right),
            Node::Part { whole, name, .. } => {
                let is_vector = |variable| matches!(self.tree.variable(variable).sort, Sort::Number(..));
                matches!(self.tree.node(whole), Node::Variable(variable) if is_vector(variable))
                    && self.tokens.symbols.text(name).len() == 1
            }
            Node::Call { function: None, name, .. } => {
                let name = self.tokens.text(self.tokens.list[name as usize]);
                matches!(name, "any" | "all") || (name.starts_with("get_") && name != "get_image_dim")
            }
            Node::Call { function: Some(own), .. } => {
                matches!(self.tree.functions.get(&own), Some(Some(function)) if is_one(function.result))
            }
            _ => false,
        }
    }

    fn cast(&mut self, sort: Sort, operand: NodeId) -> Walked<Value> {
        let Sort::Number(scalar, lanes @ 2..) = sort else {
            return self.value(operand).map(|value| self.convert(value, sort));
        };
        let mut rest = match self.tree.node(operand) {
            Node::Lanes(list) => list,
            // `(int2)(1, 2).x` has been read as a cast of the member.
            Node::Part { .. } | Node::Target(..) => return self.value(operand).map(|value| self.lose(value)),
            _ => return self.value(operand).map(|value| self.convert(value, sort)),
        };
        let mut parts = Vec::new();
        while let Node::Comma(first, last) = self.tree.node(rest) {
            self.spend(1)?;
            parts.push(last);
            rest = first;
        }
        parts.push(rest);
        parts.reverse();
        self.values(&parts).map(|parts| self.gather(&parts, scalar, lanes))
    }

    fn assign(&mut self, operator: Symbol, target: NodeId, value: NodeId) -> Walked<Value> {
        let mut value = self.value(value)?;
        if operator == sym::ASSIGN && self.set_lane(target, value) {
            return Ok(Value::Unknown);
        }
        let place = self.place(target)?;
        if let Some(operator) = operator.without_assignment() {
            let old = self.read(place);
            value = self.operate(operator, old, value);
        }
        Ok(self.write(place, value))
    }

    /// False unless the target is one lane of a short vector variable, and the value a number.
    fn set_lane(&mut self, target: NodeId, value: Value) -> bool {
        let Node::Part { whole, name, index: NodeId::UNKNOWN } = self.tree.node(target) else { return false };
        let (Node::Variable(variable), Value::Numbers(new)) = (self.tree.node(whole), value) else { return false };
        let lane =
            ["x", "y", "z", "w", "s0", "s1", "s2", "s3"].iter().position(|&own| own == self.tokens.symbols.text(name));
        let (Some(lane), Sort::Number(scalar, lanes @ 2..=4)) = (lane, self.tree.variable(variable).sort) else {
            return false;
        };
        let Some(new) = self.convert_numbers(new, scalar, 1) else { return false };
        let mut numbers = match self.path.variables.get(&variable) {
            Some(&Value::Numbers(known)) => known,
            _ => Numbers::splat(TermId::UNKNOWN, scalar, lanes),
        };
        numbers.terms[lane % 4] = new.terms[0];
        numbers.may_have_half |= new.may_have_half;
        self.set(variable, Value::Numbers(numbers));
        true
    }

    fn increment(&mut self, operator: Symbol, target: NodeId, is_prefix: bool) -> Walked<Value> {
        let place = self.place(target)?;
        let (old, one) = (self.read(place), self.constant(1, ScalarType::Int));
        let new = self.operate(if operator == sym::INCREMENT { sym::PLUS } else { sym::MINUS }, old, one);
        let new = self.write(place, new);
        Ok(if is_prefix { new } else { old })
    }

    fn place(&mut self, id: NodeId) -> Walked<Place> {
        Ok(match self.tree.node(id) {
            Node::Variable(variable) => Place::Variable { variable, is_whole: true },
            Node::Target(pointer, tokens, _) => match self.value(pointer)? {
                Value::Pointer(pointer) => Place::Memory { pointer, tokens, is_whole: true },
                _ => {
                    self.unnoted.insert(tokens[1]);
                    Place::Elsewhere
                }
            },
            Node::Part { whole, index, .. } => {
                self.value(index).map(|index| self.lose(index))?;
                let mut place = self.nested(|this| this.place(whole))?;
                if let Place::Variable { is_whole, .. } | Place::Memory { is_whole, .. } = &mut place {
                    *is_whole = false;
                }
                place
            }
            _ => self.value(id).map(|value| self.lose(value)).map(|_| Place::Elsewhere)?,
        })
    }

    fn read(&mut self, place: Place) -> Value {
        match place {
            Place::Variable { variable, is_whole: true } => {
                return self.path.variables.get(&variable).copied().unwrap_or(Value::Unknown);
            }
            Place::Memory { pointer, tokens, is_whole } => self.touch_element(pointer, tokens, is_whole, false),
            _ => {}
        }
        Value::Unknown
    }

    /// Gives the value of the assignment.
    fn write(&mut self, place: Place, value: Value) -> Value {
        match place {
            Place::Variable { variable, is_whole: true } => {
                let value = self.convert(value, self.tree.variable(variable).sort);
                self.set(variable, value);
                return value;
            }
            Place::Variable { variable, .. } => self.set(variable, Value::Unknown),
            Place::Memory { pointer, tokens, is_whole } => self.touch_element(pointer, tokens, is_whole, true),
            Place::Elsewhere => {}
        }
        self.lose(value)
    }

    fn touch_element(&mut self, pointer: Pointer, [first, last]: [TokenAt; 2], is_whole: bool, is_write: bool) {
        let Some(bytes) = pointer.element.bytes else {
            self.lose(Value::Pointer(pointer));
            return;
        };
        let number = pointer.element.number;
        // The text of `p->x` has no place where the whole element is named.
        let has_arrow = self.tokens.list[last as usize + 1].symbol == sym::ARROW;
        self.note(Access {
            bytes,
            is_whole: is_whole && number.is_some_and(|(_, lanes)| lanes != 3),
            scalar: number.map(|(scalar, _)| scalar),
            site: number.filter(|_| !has_arrow).map_or(Site::Other, |(_, lanes)| Site::Element { first, last, lanes }),
            ..self.access(pointer.parameter, [pointer.offset, TermId::ZERO, TermId::ZERO], is_write)
        });
    }

    /// One here and now, of a single byte.
    pub fn access(&self, parameter: usize, at: [TermId; 3], is_write: bool) -> Access {
        Access {
            parameter,
            is_write,
            bytes: 1,
            is_whole: true,
            scalar: None,
            site: Site::Other,
            statement: self.statement,
            takes_sampler: false,
            at,
            guard: self.path.guard,
        }
    }
}
