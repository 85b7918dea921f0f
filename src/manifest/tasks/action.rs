//! The four kinds of entry in a list of `tasks`.

use crate::manifest::syntax::{Checked, Node, keys, quoted};
use crate::suggest;

/// What an entry of `tasks` asks for, with the value of the key that says so.
#[derive(Clone, Copy)]
pub enum Action<'a> {
    Kernel(Node<'a>),
    Fill(Node<'a>),
    Copy(Node<'a>),
    Group(Node<'a>),
}

impl<'a> Action<'a> {
    pub fn of(entry: Node<'a>) -> Checked<Self> {
        const KINDS: keys::Keys = &["kernel", "fill", "copy", "tasks"];
        let (action, keys) = match entry.one_of(KINDS)? {
            Some(("kernel", kernel)) => (Self::Kernel(kernel), keys::TASK),
            Some(("fill", buffer)) => (Self::Fill(buffer), keys::FILL),
            Some(("copy", buffer)) => (Self::Copy(buffer), keys::COPY),
            Some((_, list)) => (Self::Group(list), keys::GROUP),
            None => {
                let known = [keys::TASK, keys::FILL, keys::COPY].concat();
                for (key, _) in entry.entries()?.filter(|(key, _)| !known.contains(&key.raw())) {
                    if let Some(meant) = suggest::closest(&key.raw().to_lowercase(), KINDS.iter().copied()) {
                        return Err(key.mistake(format!("unknown key {}; did you mean `{meant}`?", quoted(key.raw()))));
                    }
                }
                return Err(
                    entry.mistake("a task needs `kernel`, `fill` or `copy`, and a group of tasks needs `tasks`")
                );
            }
        };
        entry.allow(keys)?;
        Ok(action)
    }
}
