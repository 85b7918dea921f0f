//! Arithmetic in strings, by C's rules but checked: `round_up(len(x), 64) + 2 * i`.

use super::division::Truncation;
use crate::manifest::formats::Array;
use crate::manifest::syntax::{Checked, Fault, Number, hex_digits, limits, quoted};
use crate::{ScalarType, suggest};

const FUNCTIONS: [&str; 11] =
    ["len", "shape", "width", "height", "depth", "round_up", "div", "min", "max", "sqrt", "pow"];

/// What the names in an expression stand for.
pub trait Names {
    /// The value of a loop's index or of a parameter.
    fn variable(&self, name: &str, wanted: Wanted) -> Checked<Number>;
    /// A buffer or an image.
    fn array(&self, name: &str) -> Checked<&Array>;
}

/// What an expression is for, which decides the type of a literal such as `1e3`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// A size, an integer or a part of a name. `1e3` is short for 1000.
    Integer,
    /// A floating-point value. `1e3` is real as in C, so `1 / 1e3` is not 0.
    Real,
}

impl Wanted {
    pub fn for_type(scalar: ScalarType) -> Self {
        if scalar.is_float() { Self::Real } else { Self::Integer }
    }
}

/// Whether an index or a parameter may have this name.
pub fn can_name_variable(name: &str) -> bool {
    let is_word = name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    is_word && !["name", "file", "nan", "inf", "infinity"].iter().any(|taken| taken.eq_ignore_ascii_case(name))
}

/// What `/` does with two integers on the way to a floating-point value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Division {
    AsInC,
    Exact,
}

pub fn evaluate(text: &str, wanted: Wanted, names: &dyn Names) -> Checked<Number> {
    evaluate_with(Division::AsInC, text, wanted, names).map(|(value, _)| value)
}

/// The value, with the first remainder that was dropped on the way to a floating-point one.
pub fn evaluate_with(
    division: Division,
    text: &str,
    wanted: Wanted,
    names: &dyn Names,
) -> Checked<(Number, Option<Truncation>)> {
    if text.len() > limits::EXPRESSION_BYTES {
        return Err(format!("the expression is longer than the limit of {} bytes", limits::EXPRESSION_BYTES).into());
    }
    let mut reader = Reader { text, rest: text, wanted, division, names, depth: 0, truncation: None };
    let value = reader.expression()?;
    if reader.rest.trim().is_empty() { Ok((value, reader.truncation)) } else { Err(reader.expected("an operator")) }
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
    wanted: Wanted,
    division: Division,
    names: &'a dyn Names,
    depth: usize,
    truncation: Option<Truncation>,
}

impl<'a> Reader<'a> {
    fn expected(&self, what: &str) -> Fault {
        let place = if self.rest.trim().is_empty() { "its end".into() } else { quoted(self.rest.trim()) };
        format!("cannot read {} as a number: expected {what} at {place}", quoted(self.text)).into()
    }

    fn symbol(&mut self, symbols: &str) -> Option<char> {
        self.rest = self.rest.trim_start();
        let symbol = self.rest.chars().next().filter(|&c| symbols.contains(c))?;
        self.rest = &self.rest[1..];
        Some(symbol)
    }

    fn require(&mut self, symbol: &str) -> Checked<()> {
        self.symbol(symbol).map(drop).ok_or_else(|| self.expected(&format!("`{symbol}`")))
    }

    fn take_while(&mut self, mut keep: impl FnMut(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !keep(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn overflow(&self) -> Fault {
        format!("{} overflows", quoted(self.text)).into()
    }

    /// Shifts bind least, as in C.
    fn expression(&mut self) -> Checked<Number> {
        let earlier = self.truncation;
        let mut value = self.sum()?;
        while let Some((operator @ ("<<" | ">>"), rest)) = self.rest.trim_start().split_at_checked(2) {
            self.rest = rest;
            let bits = self.sum()?.whole_if_exact().integer()?;
            value = self.shift(value.whole_if_exact().integer()?, operator, bits)?;
            // Only integers can be shifted, so any division in them is meant.
            self.truncation = earlier;
        }
        Ok(value)
    }

    fn shift(&self, value: i128, operator: &str, bits: i128) -> Checked<Number> {
        if !(0..i128::from(i128::BITS) - 1).contains(&bits) {
            return Err(format!("{} shifts by {bits}, which is out of range", quoted(self.text)).into());
        }
        let shifted = if operator == "<<" { value.checked_mul(1 << bits) } else { Some(value >> bits) };
        shifted.map(Number::Integer).ok_or_else(|| self.overflow())
    }

    fn sum(&mut self) -> Checked<Number> {
        let mut value = self.product()?;
        while let Some(operator) = self.symbol("+-") {
            let right = self.product()?;
            value = self.apply(value, operator, right)?;
        }
        Ok(value)
    }

    /// An argument that is an integer, whatever the whole expression is for.
    fn integer(&mut self) -> Checked<i128> {
        let outer = std::mem::replace(&mut self.wanted, Wanted::Integer);
        let value = self.expression()?.integer()?;
        self.wanted = outer;
        Ok(value)
    }

    fn product(&mut self) -> Checked<Number> {
        let earlier = self.truncation;
        let mut value = self.operand()?;
        while let Some(operator) = self.symbol("*/%") {
            let right = self.operand()?;
            value = match (value, operator, right) {
                (Number::Integer(dividend), '/', Number::Integer(divisor)) => self.divide(dividend, divisor)?,
                // C has `%` only for integers, so the division in `i / 8 % 2` is meant.
                (Number::Integer(_), '%', Number::Integer(_)) => {
                    self.truncation = earlier;
                    self.apply(value, operator, right)?
                }
                _ => self.apply(value, operator, right)?,
            };
        }
        Ok(value)
    }

    fn divide(&mut self, dividend: i128, divisor: i128) -> Checked<Number> {
        let quotient = self.apply(Number::Integer(dividend), '/', Number::Integer(divisor))?;
        if self.wanted == Wanted::Integer || dividend % divisor == 0 {
            return Ok(quotient);
        }
        if self.division == Division::Exact {
            return Ok(Number::Real(dividend as f64 / divisor as f64));
        }
        self.truncation.get_or_insert(Truncation { dividend, divisor });
        Ok(quotient)
    }

    fn apply(&self, left: Number, operator: char, right: Number) -> Checked<Number> {
        if matches!(operator, '/' | '%') && right.real() == 0.0 {
            return Err(format!("{} divides by zero", quoted(self.text)).into());
        }
        let result = if let (Number::Integer(left), Number::Integer(right)) = (left, right) {
            let value = match operator {
                '+' => left.checked_add(right),
                '-' => left.checked_sub(right),
                '*' => left.checked_mul(right),
                '/' => left.checked_div(right),
                _ => left.checked_rem(right),
            };
            value.map(Number::Integer)
        } else {
            let (left, right) = (left.real(), right.real());
            let value = match operator {
                '+' => left + right,
                '-' => left - right,
                '*' => left * right,
                '/' => left / right,
                _ => left % right,
            };
            value.is_finite().then_some(Number::Real(value))
        };
        result.ok_or_else(|| self.overflow())
    }

    fn operand(&mut self) -> Checked<Number> {
        self.depth += 1;
        if self.depth > limits::NESTING {
            return Err(format!("the expression nests deeper than the limit of {}", limits::NESTING).into());
        }
        let value = match self.symbol("(-+") {
            Some('(') => {
                let value = self.expression()?;
                self.require(")")?;
                value
            }
            Some(sign) => {
                let value = self.operand()?;
                self.apply(Number::Integer(0), sign, value)?
            }
            None if self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') => self.literal()?,
            None => match self.take_while(|c| c.is_alphanumeric() || c == '_') {
                "" => return Err(self.expected("a number")),
                name if self.symbol("(").is_some() => self.call(name)?,
                name => self.names.variable(name, self.wanted)?,
            },
        };
        self.depth -= 1;
        Ok(value)
    }

    fn literal(&mut self) -> Checked<Number> {
        let start = self.rest;
        let is_decimal = hex_digits(start).is_none();
        let mut after_exponent = false;
        let text = self.take_while(|c| {
            let keep = c.is_ascii_alphanumeric() || c == '.' || (after_exponent && matches!(c, '+' | '-'));
            after_exponent = is_decimal && matches!(c, 'e' | 'E');
            keep
        });
        let has_exponent = is_decimal && text.contains(['e', 'E']);
        let is_real = text.contains('.') || (has_exponent && self.wanted == Wanted::Real);
        match Number::parse(text) {
            Some(number) if is_real => Ok(Number::Real(number.real())),
            Some(number) => Ok(number),
            None => Err(Reader { rest: start, ..*self }.expected("a number")),
        }
    }

    fn call(&mut self, function: &str) -> Checked<Number> {
        let value = match function {
            "len" | "shape" | "width" | "height" | "depth" => Number::Integer(self.measure(function)? as i128),
            "min" | "max" => {
                let mut best = self.expression()?;
                while self.symbol(",").is_some() {
                    best = match (best, self.expression()?, function == "min") {
                        (Number::Integer(a), Number::Integer(b), least) => {
                            Number::Integer(if least { a.min(b) } else { a.max(b) })
                        }
                        (a, b, true) => Number::Real(a.real().min(b.real())),
                        (a, b, false) => Number::Real(a.real().max(b.real())),
                    };
                }
                best
            }
            "sqrt" => {
                let value = self.expression()?;
                self.real_result(value.real().sqrt())?
            }
            "pow" => {
                let base = self.expression()?;
                self.require(",")?;
                let exponent = self.expression()?;
                self.power(base, exponent)?
            }
            "div" => {
                let dividend = self.integer()?;
                self.require(",")?;
                let divisor = self.integer()?;
                self.apply(Number::Integer(dividend), '/', Number::Integer(divisor))?
            }
            "round_up" => {
                let value = self.integer()?;
                self.require(",")?;
                let multiple = self.integer()?;
                if multiple <= 0 {
                    return Err(format!("`round_up` needs a positive multiple, found {multiple}").into());
                }
                let gap = (multiple - value.rem_euclid(multiple)) % multiple;
                self.apply(Number::Integer(value), '+', Number::Integer(gap))?
            }
            _ => {
                let hint = suggest::hint(function, FUNCTIONS);
                return Err(format!(
                    "unknown function {} (there are {}){hint}",
                    quoted(function),
                    FUNCTIONS.join(", ")
                )
                .into());
            }
        };
        self.require(")")?;
        Ok(value)
    }

    fn power(&self, base: Number, exponent: Number) -> Checked<Number> {
        if let (Number::Integer(base), Number::Integer(exponent), Wanted::Integer) = (base, exponent, self.wanted)
            && let Ok(exponent) = u32::try_from(exponent)
        {
            return base.checked_pow(exponent).map(Number::Integer).ok_or_else(|| self.overflow());
        }
        self.real_result(base.real().powf(exponent.real()))
    }

    /// The result of a function that is real in C. It serves as an integer if it is whole.
    fn real_result(&self, value: f64) -> Checked<Number> {
        match self.wanted {
            _ if value.is_nan() => Err(format!("{} takes a root of a negative number", quoted(self.text)).into()),
            _ if value.is_infinite() => Err(self.overflow()),
            Wanted::Integer => Ok(Number::Real(value).whole_if_exact()),
            Wanted::Real => Ok(Number::Real(value)),
        }
    }

    fn measure(&mut self, function: &str) -> Checked<usize> {
        let name = self.take_while(|c| c != ',' && c != ')').trim();
        let array = self.names.array(name)?;
        match function {
            "len" => Ok(array.len()),
            "shape" => {
                self.require(",")?;
                let axis = self.integer()?;
                let from_start = if axis < 0 { axis + array.shape.len() as i128 } else { axis };
                let extent = usize::try_from(from_start).ok().and_then(|axis| array.shape.get(axis));
                Ok(*extent.ok_or_else(|| format!("`{name}` has shape {:?}, with no axis {axis}", array.shape))?)
            }
            _ => {
                let size = array.picture_size().ok_or_else(|| {
                    format!("`{function}` is for images and PNG files; use `shape({name}, AXIS)` for this buffer")
                })?;
                let axis = ["width", "height"].iter().position(|&axis| axis == function).unwrap_or(2);
                Ok(size.get(axis).copied().unwrap_or(1))
            }
        }
    }
}
