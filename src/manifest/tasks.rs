//! Records the list of `tasks`: kernels, fills, copies and groups of these.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::arguments;
use super::fault::{Checked, Locate, quoted};
use super::json::Node;
use super::loops::Loop;
use super::scope::Scope;
use super::sources::Kernels;
use super::{keys, limits};
use crate::{Batch, Dims, Engine, Task, TaskId, suggest};

/// What an entry of `tasks` asks for, with the value of the key that says so.
#[derive(Clone, Copy)]
enum Action<'a> {
    Kernel(Node<'a>),
    Fill(Node<'a>),
    Copy(Node<'a>),
    Group(Node<'a>),
}

impl<'a> Action<'a> {
    fn of(entry: Node<'a>) -> Checked<Self> {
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
                return Err(entry.mistake("a task needs `kernel`, `fill` or `copy`, and a group needs `tasks`"));
            }
        };
        entry.allow(keys)?;
        Ok(action)
    }
}

/// Refuses loops that multiply past the limit, without recording anything.
pub fn check_size(list: Node, scope: Scope) -> Checked<()> {
    size(list, scope).map(drop)
}

/// How many tasks a list makes. What makes none counts as one, since it takes time to find that out.
fn size(list: Node, scope: Scope) -> Checked<usize> {
    let mut total = 0usize;
    for entry in list.list()? {
        let action = Action::of(entry)?;
        let rounds = Loop::of(entry, scope)?;
        let mut add = |tasks: usize| {
            total = total.saturating_add(tasks.max(1));
            if total <= limits::ENTRIES {
                return Ok(());
            }
            Err(entry.mistake(format!("with this there are more tasks than the limit of {}", limits::ENTRIES)))
        };
        match action {
            Action::Group(inner) if is_fixed(inner) => add(rounds.len.saturating_mul(size(inner, scope)?.max(1)))?,
            Action::Group(inner) if rounds.len > 0 => rounds.run(scope, |scope| add(size(inner, scope)?))?,
            _ => add(rounds.len)?,
        }
    }
    Ok(total)
}

/// Whether the loops in a list are the same whatever the indices around it.
fn is_fixed(list: Node) -> bool {
    list.one_or_many().all(|entry| {
        let is_plain = |key: &&str| {
            entry.get(key).is_none_or(|value| value.is_literal() || (*key == "each" && !value.raw().contains('{')))
        };
        keys::LOOPS.iter().all(is_plain) && entry.get("tasks").is_none_or(is_fixed)
    })
}

/// The tasks that have each `name`, in order.
pub type NamedTasks = FxHashMap<String, SmallVec<[TaskId; 1]>>;

pub struct Recorder<'a> {
    pub engine: &'a Engine,
    pub kernels: &'a Kernels,
    pub batch: &'a mut Batch,
    pub named: &'a mut NamedTasks,
}

impl<'a> Recorder<'a> {
    pub fn record(&mut self, list: Node, scope: Scope) -> Checked<()> {
        for entry in list.list()? {
            let action = Action::of(entry)?;
            let name = entry.get("name");
            let solo = entry.flag("solo")?;
            Loop::of(entry, scope)?.run(scope, |scope| {
                let task = match action {
                    Action::Group(inner) => return self.record(inner, scope),
                    Action::Kernel(kernel) => self.kernel(entry, kernel, scope),
                    Action::Fill(buffer) => self.fill(entry, buffer, scope),
                    Action::Copy(from) => self.copy(entry, from, scope),
                };
                let name = name.map(|name| scope.label(name)).transpose()?;
                let mut task = task.at(entry).about(|| {
                    let label = match action {
                        Action::Kernel(kernel) => quoted(&scope.label(kernel).unwrap_or_default()),
                        Action::Fill(_) => "a fill".into(),
                        _ => "a copy".into(),
                    };
                    let name = name.as_ref().map_or(String::new(), |name| quoted(name) + ", ");
                    format!("task {} ({name}{label})", self.batch.len())
                })?;
                if let Some(name) = &name {
                    task = task.name(&**name);
                }
                let id = self.batch.push(if solo { task.solo() } else { task }).at(entry)?;
                if let Some(name) = name {
                    self.named.entry(name.into_owned()).or_default().push(id);
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn kernel(&self, entry: Node, name: Node, scope: Scope) -> Checked<Task<'a>> {
        let kernel = self.kernels.find(&scope.text(name)?).at(name)?;
        let mut task = kernel.task(dims("global", entry.require("global")?, scope)?);
        if let Some(local) = entry.get("local") {
            task = task.local(dims("local", local, scope)?);
        }
        if let Some(offset) = entry.get("offset") {
            task = task.offset(dims("offset", offset, scope)?);
        }
        arguments::bind(task, kernel.parameters(), entry.get("args"), scope)
    }

    fn fill(&self, entry: Node, target: Node, scope: Scope) -> Checked<Task<'a>> {
        let (buffer, element) = arguments::plain_slice(target, scope)?;
        Ok(self.engine.fill_bytes(&buffer, &scope.pattern(entry.require("value")?, element)?))
    }

    fn copy(&self, entry: Node, from: Node, scope: Scope) -> Checked<Task<'a>> {
        let (from, _) = arguments::plain_slice(from, scope)?;
        let (to, _) = arguments::plain_slice(entry.require("to")?, scope)?;
        Ok(self.engine.copy(&from, &to))
    }
}

fn dims(key: &str, node: Node, scope: Scope) -> Checked<Dims> {
    match scope.sizes(node).about(|| format!("`{key}`"))?[..] {
        [x] => Ok([x].into()),
        [x, y] => Ok([x, y].into()),
        [x, y, z] => Ok([x, y, z].into()),
        ref other => Err(node.mistake(format!("`{key}` takes one to three numbers, not {}", other.len()))),
    }
}
