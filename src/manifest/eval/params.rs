//! `params`: numbers with names, which the caller may override.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use super::division::{Doubt, Truncation, Uses};
use super::expression::{self, Division, Names, Wanted, evaluate, evaluate_with};
use crate::manifest::formats::Array;
use crate::manifest::syntax::{Checked, Kind, Locate, Node, Number, limits, listing, quoted};
use crate::suggest;

/// Keeps the memory linear where each of many parameters is a quotient of the one before.
const MOST_INHERITED_DOUBTS: usize = 32;

#[derive(Default)]
pub struct Params {
    by_name: BTreeMap<String, Param>,
    doubts: Vec<Doubt>,
}

struct Param {
    value: Number,
    /// Whether a whole value is real in a floating-point expression, as `2.0` and `1e3` are.
    is_real: bool,
    /// Whether a whole value is real in OpenCL C too, as `2.0` is.
    has_point: bool,
    /// What a floating-point value gets in place of `value`, if the caller has set this integer to `1/4`.
    exact: Option<f64>,
    /// The positions of the doubts in it and in the parameters that it is made from.
    doubts: Vec<usize>,
}

impl Param {
    fn number(&self, wanted: Wanted) -> Number {
        if self.is_real && wanted == Wanted::Real { Number::Real(self.value.real()) } else { self.value }
    }
}

impl Params {
    /// `overrides` are names and values from the caller, of which the last for a name counts.
    pub fn read(section: Option<Node>, overrides: &[(String, String)]) -> Checked<Self> {
        let mut waiting: Vec<_> = section.map(Node::entries).transpose()?.into_iter().flatten().collect();
        let mut resolver = Resolver {
            known: Self::default(),
            declared: Vec::new(),
            must_wait: Cell::new(false),
            inherited: RefCell::default(),
        };
        for (key, _) in &waiting {
            if !expression::can_name_variable(key.raw()) || key.raw() == "i" {
                let advice = "use a word such as `n`, other than `i`, `name`, `file`, `nan` and `inf`";
                return Err(key.mistake(format!("{} cannot name a parameter; {advice}", quoted(key.raw()))));
            }
            resolver.declared.push(key.raw());
        }
        resolver.declared.sort_unstable();
        if let Some((name, _)) = overrides.iter().find(|(name, _)| !resolver.declares(name)) {
            return Err(format!("cannot set {}: {}", quoted(name), resolver.no_such_parameter(name)).into());
        }

        // Tools reorder the keys of JSON, so a parameter that uses a later one waits for the next pass.
        for _ in 0..=limits::FORWARD_REFERENCES {
            for (key, node) in std::mem::take(&mut waiting) {
                let given = overrides.iter().rfind(|(name, _)| name == key.raw()).map(|(_, value)| value.as_str());
                match resolver.resolve(key.raw(), node, given) {
                    Ok(param) => drop(resolver.known.by_name.insert(key.raw().to_owned(), param)),
                    Err(_) if resolver.must_wait.take() => waiting.push((key, node)),
                    Err(fault) => return Err(fault),
                }
            }
        }
        match waiting.first() {
            None => Ok(resolver.known),
            Some((key, _)) => Err(key.mistake(format!(
                "parameter `{}` depends on itself through a ring of other parameters, or on a sequence of more than \
                 {} that each come later",
                key.raw(),
                limits::FORWARD_REFERENCES
            ))),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    pub fn value(&self, name: &str) -> Option<f64> {
        let param = self.by_name.get(name)?;
        let is_integer = param.doubts.iter().any(|&doubt| self.doubts[doubt].uses.get().contains(Uses::AS_INTEGER));
        Some(param.exact.filter(|_| !is_integer).unwrap_or(param.value.real()))
    }

    /// Its value in an expression. The use is noted for [`Self::check_uses`].
    pub fn number(&self, name: &str, wanted: Wanted) -> Option<Number> {
        let param = self.by_name.get(name)?;
        let (number, used) = match (wanted, param.exact) {
            (Wanted::Integer, _) => (param.value, Uses::AS_INTEGER),
            (Wanted::Real, None) => (param.number(wanted), Uses::TRUNCATED),
            (Wanted::Real, Some(exact)) => (Number::Real(exact), Uses::EXACT),
        };
        self.note(param, used);
        Some(number)
    }

    /// Its value as a literal of OpenCL C.
    pub fn literal(&self, name: &str) -> Option<String> {
        let param = self.by_name.get(name)?;
        // The type that the kernel wants is unknown, but no one writes a quotient in order to get 0.
        if param.has_point || param.exact.is_some() || param.value == Number::Integer(0) {
            self.note(param, Uses::TRUNCATED);
        }
        Some(if param.has_point { Number::Real(param.value.real()) } else { param.value }.to_string())
    }

    fn note(&self, param: &Param, used: Uses) {
        param.doubts.iter().for_each(|&doubt| self.doubts[doubt].note(used));
    }

    /// Once the whole manifest is read, refuses a quotient from the caller that has been taken in a way that is in doubt.
    pub fn check_uses(&self) -> Checked<()> {
        self.doubts.iter().try_for_each(Doubt::check)
    }
}

/// Evaluates parameters, which see only each other.
struct Resolver<'a> {
    known: Params,
    /// Sorted.
    declared: Vec<&'a str>,
    /// The last failure was only that a parameter has no value yet.
    must_wait: Cell<bool>,
    /// The doubts of the parameters that the last expression has used.
    inherited: RefCell<Vec<usize>>,
}

impl Resolver<'_> {
    fn declares(&self, name: &str) -> bool {
        self.declared.binary_search(&name).is_ok()
    }

    fn no_such_parameter(&self, name: &str) -> String {
        if self.declared.is_empty() {
            return "the manifest has no `params`".into();
        }
        let hint = suggest::hint(name, self.declared.iter().copied());
        format!("the manifest's `params` are {}{hint}", listing(&self.declared, ", "))
    }

    fn resolve(&mut self, name: &str, node: Node, given: Option<&str>) -> Checked<Param> {
        let own = match node.kind() {
            Kind::Number | Kind::String => self.evaluate(Division::AsInC, node.raw()).at(node),
            _ => Err(node.expected("a number")),
        };
        let (mut param, _) = own.about(|| format!("parameter `{name}`"))?;
        let Some(given) = given else { return Ok(param) };
        let subject = format!("cannot set `{name}`");
        // The manifest decides the type: for a `dt` of 0.5, `dt=1/4` is 0.25, and `dt=1` leaves `dt / 2` real.
        let division = if param.has_point { Division::Exact } else { Division::AsInC };
        let truncation;
        (Param { value: param.value, doubts: param.doubts, .. }, truncation) =
            self.evaluate(division, given).about(|| &subject)?;
        if let Some(truncation) = truncation {
            param.exact = self.evaluate(Division::Exact, given).ok().map(|(exact, _)| exact.value.real());
            param.doubts.push(self.known.doubts.len());
            self.known.doubts.push(Doubt { subject, truncation, uses: Cell::default() });
        }
        Ok(param)
    }

    fn evaluate(&self, division: Division, text: &str) -> Checked<(Param, Option<Truncation>)> {
        self.inherited.take();
        let (as_real, truncation) = evaluate_with(division, text, Wanted::Real, self)?;
        if !as_real.real().is_finite() {
            return Err(format!("{} is out of range", quoted(text)).into());
        }
        let is_real = matches!(as_real, Number::Real(_));
        // A literal is read again so that it stays exact past 53 bits.
        let value = Number::parse(text.trim()).unwrap_or(as_real.whole_if_exact());
        let is_fraction = matches!(value, Number::Real(_));
        let has_point = is_fraction || matches!(evaluate(text, Wanted::Integer, self), Ok(Number::Real(_)));
        let mut doubts = self.inherited.take();
        doubts.sort_unstable();
        doubts.dedup();
        doubts.truncate(MOST_INHERITED_DOUBTS);
        Ok((Param { value, is_real, has_point, exact: None, doubts }, truncation))
    }
}

impl Names for Resolver<'_> {
    fn variable(&self, name: &str, wanted: Wanted) -> Checked<Number> {
        let Some(param) = self.known.by_name.get(name) else {
            self.must_wait.set(self.declares(name));
            let known = self.no_such_parameter(name);
            return Err(format!("{} is not a number or a parameter: {known}", quoted(name)).into());
        };
        if wanted == Wanted::Real {
            self.inherited.borrow_mut().extend(&param.doubts);
        }
        // What is worked out from `2.0` is real too, whatever it is for.
        Ok(param.number(if param.has_point { Wanted::Real } else { wanted }))
    }

    fn array(&self, _: &str) -> Checked<&Array> {
        Err("a parameter cannot measure a buffer, since parameters size the buffers".into())
    }
}
