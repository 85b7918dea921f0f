//! Variables that name another buffer after the step than before it, as after `x = x + y` or `a, b = b, a`.
//!
//! The next step would read the new buffer where the recorded commands read the old one. A replay cannot change the
//! program's variables, so it moves the values instead: it first copies each new buffer to the old one, and then runs
//! the commands. Each variable then holds what it would after one more step. This is plain logic, with no OpenCL call.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

/// What a language's binding has seen of the program's variables. Buffers are named by the number of their storage.
#[derive(Default, Deserialize)]
pub struct Variables {
    /// Those that name another buffer, or another part of one, than before the step.
    changed: Vec<Variable>,
    /// The buffers that some variable names as it did before.
    unchanged: BTreeSet<u64>,
    /// The buffers that are known to be no free blocks of a pool.
    pub(super) in_use: BTreeSet<u64>,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    /// It is an element of a list or the like, of which each step might add or remove one more.
    is_element: bool,
    before: Option<Value>,
    after: Option<Value>,
}

#[derive(PartialEq, Deserialize)]
struct Value {
    buffer: u64,
    /// Equal for equal offsets, shapes and types.
    layout: String,
}

/// What the capture knows of a buffer.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    pub is_used: bool,
    pub is_new: bool,
    pub is_held: bool,
    /// It is an image, or a kernel object reaches it by an argument that the step does not set.
    pub is_fixed: bool,
}

/// A variable that a replay cannot follow.
#[derive(Debug)]
pub struct Stuck {
    pub message: String,
    pub before: u64,
    pub after: Option<u64>,
}

/// The copies that start a replay, by the buffer that each overwrites. They must act as if all were made at once.
pub type Copies<'a> = BTreeMap<u64, (u64, &'a str)>;

impl Variables {
    pub(super) fn copies(&self, facts: impl Fn(u64) -> Facts) -> Result<Copies<'_>, Stuck> {
        let (mut by_before, mut by_after) = (BTreeMap::<u64, Vec<_>>::new(), BTreeMap::<u64, Vec<_>>::new());
        for variable in &self.changed {
            if let Some(before) = variable.before.as_ref().filter(|_| variable.after.is_some() || variable.is_element) {
                by_before.entry(before.buffer).or_default().push(variable);
            }
            if let Some(after) = &variable.after {
                by_after.entry(after.buffer).or_default().push(variable);
            }
        }
        let holders = |buffer: u64| by_after.get(&buffer).into_iter().flatten();
        // An old value matters if the step uses it, or moves it to another variable.
        let is_moved = |old: u64| holders(old).any(|holder| holder.before.is_some() || !self.unchanged.contains(&old));
        let mut pending: Vec<u64> =
            by_before.keys().copied().filter(|&old| facts(old).is_used || is_moved(old)).collect();

        let (mut copies, mut sources) = (Copies::new(), BTreeSet::new());
        while let Some(old) = pending.pop() {
            let Some(variables) = by_before.get(&old).filter(|_| !copies.contains_key(&old)) else { continue };
            let mut rebound = variables.iter().filter_map(|variable| Some((*variable, variable.after.as_ref()?)));
            let Some((variable, after)) = rebound.clone().next() else {
                return Err(variables[0].stuck(old, "the step removes it, so the next step would use another array"));
            };
            let (new, is_kept) = (after.buffer, holders(old).next().is_some());
            let is_appended = holders(old).any(|holder| holder.is_element && holder.before.is_none());
            let obstacle = if rebound
                .clone()
                .any(|(one, after)| one.before.as_ref().is_some_and(|before| before.layout != after.layout))
            {
                Some("its new array has another shape, type or offset")
            } else if self.unchanged.contains(&old) || is_appended || (facts(old).is_held && !is_kept) {
                Some("the program still keeps its old array elsewhere")
            } else if rebound.any(|(_, after)| after.buffer != new) {
                Some("another variable named the same array, and now names a different one")
            } else if self.unchanged.contains(&new) || !sources.insert(new) {
                Some("another variable names its new array too")
            } else if !facts(new).is_new && !by_before.contains_key(&new) {
                Some("its new array is older than the capture, so the next step would take yet another")
            } else if facts(old).is_fixed || facts(new).is_fixed || !facts(new).is_held {
                Some("it is an image, or it is released, or it was set as a kernel's argument before the capture")
            } else {
                None
            };
            obstacle.map_or(Ok(()), |why| Err(variable.stuck(old, why)))?;
            copies.insert(old, (new, &variable.name));
            pending.push(new);
        }
        Ok(copies)
    }
}

impl Variable {
    fn stuck(&self, before: u64, why: &str) -> Stuck {
        let message = format!(
            "the captured code rebinds `{}`, and a replay cannot carry its value to the next run: {why}. \
             Update the array in place, as `x += y` or `x[:] = y` does",
            self.name
        );
        Stuck { message, before, after: self.after.as_ref().map(|after| after.buffer) }
    }
}
