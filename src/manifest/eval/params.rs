//! `params`: numbers with names, which the caller may override.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::expression::{self, Names, Wanted, evaluate};
use crate::manifest::formats::Array;
use crate::manifest::syntax::{Checked, Kind, Locate, Node, Number, limits, listing, quoted};
use crate::suggest;

#[derive(Default)]
pub struct Params(BTreeMap<String, Param>);

#[derive(Clone, Copy)]
struct Param {
    value: Number,
    /// Whether a whole value is real in a floating-point expression, as `2.0` and `1e3` are.
    is_real: bool,
    /// Whether a whole value is real in OpenCL C too, as `2.0` is.
    has_point: bool,
}

impl Params {
    /// `overrides` are names and values from the caller, of which the last for a name counts.
    pub fn read(section: Option<Node>, overrides: &[(String, String)]) -> Checked<Self> {
        let mut waiting: Vec<_> = section.map(Node::entries).transpose()?.into_iter().flatten().collect();
        let mut resolver = Resolver { known: Self::default(), declared: Vec::new(), must_wait: Cell::new(false) };
        for (key, _) in &waiting {
            if !expression::can_name_variable(key.raw()) || key.raw() == "i" {
                return Err(key.mistake(format!("{} cannot name a parameter; try `n`", quoted(key.raw()))));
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
                    Ok(param) => drop(resolver.known.0.insert(key.raw().to_owned(), param)),
                    Err(_) if resolver.must_wait.take() => waiting.push((key, node)),
                    Err(fault) => return Err(fault),
                }
            }
        }
        match waiting.first() {
            None => Ok(resolver.known),
            Some((key, _)) => Err(key.mistake(format!(
                "parameter `{}` depends on a ring of parameters, or on more later ones than the limit of {}",
                key.raw(),
                limits::FORWARD_REFERENCES
            ))),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn number(&self, name: &str, wanted: Wanted) -> Option<Number> {
        let param = self.0.get(name)?;
        Some(if param.is_real && wanted == Wanted::Real { Number::Real(param.value.real()) } else { param.value })
    }

    /// Its value as a literal of OpenCL C.
    pub fn literal(&self, name: &str) -> Option<String> {
        let param = self.0.get(name)?;
        Some(if param.has_point { Number::Real(param.value.real()) } else { param.value }.to_string())
    }
}

/// Evaluates parameters, which see only each other.
struct Resolver<'a> {
    known: Params,
    /// Sorted.
    declared: Vec<&'a str>,
    /// The last failure was only that a parameter has no value yet.
    must_wait: Cell<bool>,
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

    fn resolve(&self, name: &str, node: Node, given: Option<&str>) -> Checked<Param> {
        let own = match node.kind() {
            Kind::Number | Kind::String => self.evaluate(node.raw()).at(node),
            _ => Err(node.expected("a number")),
        };
        let own = own.about(|| format!("parameter `{name}`"))?;
        let Some(given) = given else { return Ok(own) };
        let Param { value, .. } = self.evaluate(given).about(|| format!("cannot set `{name}`"))?;
        // The manifest decides the type: `dt=1` for a `dt` of 0.5 must not turn `dt / 2` into 0.
        Ok(Param { value, ..own })
    }

    fn evaluate(&self, text: &str) -> Checked<Param> {
        let as_real = evaluate(text, Wanted::Real, self)?;
        if !as_real.real().is_finite() {
            return Err(format!("{} is out of range", quoted(text)).into());
        }
        let is_real = matches!(as_real, Number::Real(_));
        // A literal is read again so that it stays exact past 53 bits.
        let value = Number::parse(text.trim()).unwrap_or(as_real.whole_if_exact());
        let is_fraction = matches!(value, Number::Real(_));
        let has_point = is_fraction || matches!(evaluate(text, Wanted::Integer, self), Ok(Number::Real(_)));
        Ok(Param { value, is_real, has_point })
    }
}

impl Names for Resolver<'_> {
    fn variable(&self, name: &str, wanted: Wanted) -> Checked<Number> {
        // What is worked out from `2.0` is real too, whatever it is for.
        let has_point = self.known.0.get(name).is_some_and(|param| param.has_point);
        self.known.number(name, if has_point { Wanted::Real } else { wanted }).ok_or_else(|| {
            self.must_wait.set(self.declares(name));
            format!("{} is not a number or a parameter: {}", quoted(name), self.no_such_parameter(name)).into()
        })
    }

    fn array(&self, _: &str) -> Checked<&Array> {
        Err("a parameter cannot measure a buffer, since parameters size the buffers".into())
    }
}
