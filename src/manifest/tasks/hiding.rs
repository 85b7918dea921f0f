//! Refuses a loop whose index or file hides that of a loop around it, unless it is plain that the inner one is meant.
//!
//! A `count` or an `each` stands for different things, so it needs its variable. A `repeat` may well need none. So the
//! `i` in a `count` within a `repeat` is the inner one, while the `i` in a `repeat` within a `count` may be a slip.

use super::mentions::Variable;
use crate::manifest::eval::{Loop, Round, Scope};
use crate::manifest::syntax::{Checked, Node, keys};

/// An entry of `tasks` that is a loop of at least one round.
#[derive(Clone, Copy)]
struct Looping<'a> {
    entry: Node<'a>,
    /// `count`, `repeat` or `each`, and its value.
    key: &'a str,
    value: Node<'a>,
    index: &'a str,
    len: usize,
    /// Whether anything in it names these, where no inner loop hides them.
    uses_index: bool,
    uses_file: bool,
}

pub fn check(list: Node, scope: Scope) -> Checked<()> {
    check_within(&[], list, scope)
}

fn check_within<'a>(around: &[Looping<'a>], list: Node<'a>, scope: Scope) -> Checked<()> {
    for entry in list.list()? {
        let rounds = Loop::of(entry, scope)?;
        // One round stands for all. It is the last, since a length that depends on an index is often 0 in the first.
        let Some(last) = rounds.len.checked_sub(1) else { continue };
        let this = entry.one_of(keys::LOOPS)?.zip(rounds.index_name());
        let this = this.map(|((key, value), index)| {
            let is_buffer = |text: &str| text != index && scope.arrays.find(text).is_some();
            // A task's `name` changes no result, and a buffer may be called `cells.i`.
            let is_use = |key: &str, string: Node| key != "name" && !is_buffer(string.raw());
            let uses_index = Variable::Index(index).is_named_in(entry, &is_use);
            let uses_file = key == "each" && Variable::File.is_named_in(entry, &is_use);
            Looping { entry, key, value, index, len: rounds.len, uses_index, uses_file }
        });
        if let Some(inner) = this {
            around.iter().try_for_each(|&outer| Nest { outer, inner, scope }.check())?;
        }
        if let Some(tasks) = entry.get("tasks") {
            let around: Vec<_> = around.iter().copied().chain(this).collect();
            check_within(&around, tasks, Scope { round: Some(&rounds.round(last, scope.round)), ..scope })?;
        }
    }
    Ok(())
}

struct Nest<'a> {
    outer: Looping<'a>,
    inner: Looping<'a>,
    /// Just outside the inner loop.
    scope: Scope<'a>,
}

impl Nest<'_> {
    fn check(&self) -> Checked<()> {
        let Self { outer, inner, .. } = *self;
        if inner.index == outer.index && inner.uses_index && !self.inner_index_is_meant() {
            let Looping { key, index, .. } = inner;
            return Err(inner.value.mistake(format!(
                "this `{key}` and the `{}` around it both call their index `{index}`, so it is unclear which one the \
                 tasks mean; give another name, such as `\"index\": \"round\"`, to the loop that they do not mean",
                outer.key
            )));
        }
        if inner.uses_file && outer.key == "each" && !outer.uses_file && !outer.uses_index {
            return Err(inner.value.mistake(
                "this `each` hides the `{name}` and `{file}` of the `each` around it, whose rounds would all do the \
                 same; give the outer one an index, such as `\"index\": \"j\"`, and name its buffers by that",
            ));
        }
        Ok(())
    }

    fn inner_index_is_meant(&self) -> bool {
        let Self { outer, inner, .. } = *self;
        let has_named_index = |looping: Looping| looping.entry.get("index").is_some();
        if has_named_index(inner) && !has_named_index(outer) {
            return true;
        }
        if inner.len != outer.len && self.names_buffers(outer.len) {
            return false;
        }
        if inner.len != outer.len && self.names_buffers(inner.len) {
            return true;
        }
        match inner.key {
            "repeat" => outer.uses_file && !outer.uses_index,
            _ => (outer.key == "repeat" && !has_named_index(outer)) || outer.uses_index || outer.uses_file,
        }
    }

    /// Whether the inner loop has a name such as `x{i}` that stands for exactly this many buffers.
    fn names_buffers(&self, count: usize) -> bool {
        let exists = |name: Node, index| {
            let round = Round { outer: self.scope.round, name: Some(self.inner.index), index, file: None };
            let name = Scope { round: Some(&round), ..self.scope }.text(name);
            name.is_ok_and(|name| self.scope.arrays.find(&name).is_some())
        };
        let has_count = |key: &str, name: Node| key != "name" && exists(name, count - 1) && !exists(name, count);
        Variable::Index(self.inner.index).is_named_in(self.inner.entry, &has_count)
    }
}
