//! Records the list of `tasks`: kernels, fills, copies and groups of these.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::action::Action;
use super::sources::Kernels;
use super::{arguments, rounds};
use crate::manifest::eval::{Loop, Scope};
use crate::manifest::syntax::{Checked, Kind, Locate, Node, quoted};
use crate::{Batch, Dims, Engine, LoopId, Task, TaskId};

/// An entry of `tasks`, with the keys that each round needs.
#[derive(Clone, Copy)]
struct Entry<'a> {
    node: Node<'a>,
    action: Action<'a>,
    is_solo: bool,
    name: Option<Node<'a>>,
    when: Option<Node<'a>>,
}

/// The tasks that have each `name`, in order.
pub type NamedTasks = FxHashMap<String, SmallVec<[TaskId; 1]>>;

/// A `repeat` that a flag can end.
pub struct FlaggedLoop {
    pub name: Option<String>,
    pub first_task: usize,
    pub id: LoopId,
}

pub struct Recorder<'a> {
    pub engine: &'a Engine,
    pub kernels: &'a Kernels,
    pub batch: &'a mut Batch,
    pub named: &'a mut NamedTasks,
    pub loops: &'a mut Vec<FlaggedLoop>,
}

impl<'a> Recorder<'a> {
    /// `copies` is as [`rounds::Size::copies`].
    pub fn record(&mut self, list: Node, scope: Scope, copies: usize) -> Checked<()> {
        for entry in list.list()? {
            let (action, rounds) = (Action::of(entry)?, Loop::of(entry, scope)?);
            let is_solo = entry.flag("solo")?;
            let entry = Entry { node: entry, action, is_solo, name: entry.get("name"), when: entry.get("when") };
            if let Some(stop) = rounds::stop(entry.node)? {
                self.flagged_loop(entry, &rounds, stop, scope, copies)?;
            } else if copies == usize::MAX || !rounds::are_alike(entry.node, &rounds) {
                rounds.run(scope, |scope| self.round(entry, scope, copies))?;
            } else {
                self.partly_unrolled(entry, &rounds, scope, copies)?;
            }
        }
        Ok(())
    }

    fn flagged_loop(
        &mut self,
        entry: Entry,
        rounds: &Loop,
        (flag, stops_if_zero): (Node, bool),
        scope: Scope,
        copies: usize,
    ) -> Checked<()> {
        let (opened, id) = self.batch.recording_mut().open_loop().at(entry.node)?;
        let name = entry.name.map(|name| scope.label(name)).transpose()?.map(Cow::into_owned);
        self.loops.push(FlaggedLoop { name, first_task: self.next_task(), id });
        let different = if rounds::are_alike(entry.node, rounds) { rounds.len.min(1) } else { rounds.len };
        rounds.run_first(different, scope, |scope| {
            self.round(entry, scope, copies)?;
            let stop = (arguments::flag(flag, scope)?, stops_if_zero);
            self.batch.recording_mut().end_round(Some(stop)).at(flag)
        })?;
        self.batch.recording_mut().close_loop(&opened, id, rounds.len as u32).at(entry.node)
    }

    /// A round of the batch's loop holds `copies` of the entry's, and the rest follow the loop.
    fn partly_unrolled(&mut self, entry: Entry, rounds: &Loop, scope: Scope, copies: usize) -> Checked<()> {
        let turns = rounds.len / copies;
        let (within, after) = if turns < 2 { (0, rounds.len) } else { (copies, rounds.len % copies) };
        let inner_copies = (copies / (within + after).max(1)).max(1);
        if within > 0 {
            let (opened, id) = self.batch.recording_mut().open_loop().at(entry.node)?;
            rounds.run_first(within, scope, |scope| self.round(entry, scope, inner_copies))?;
            let recording = self.batch.recording_mut();
            recording.end_round(None).and_then(|()| recording.close_loop(&opened, id, turns as u32)).at(entry.node)?;
        }
        rounds.run_first(after, scope, |scope| self.round(entry, scope, inner_copies))
    }

    fn round(&mut self, entry: Entry, scope: Scope, copies: usize) -> Checked<()> {
        let Some(flag) = entry.when else { return self.body(entry, scope, copies) };
        let region = arguments::flag(flag, scope)?;
        let opened = self.batch.recording_mut().open().at(flag)?;
        self.body(entry, scope, copies)?;
        self.batch.recording_mut().close_when(&opened, region).at(flag)
    }

    fn body(
        &mut self,
        Entry { node: entry, action, is_solo, name, .. }: Entry,
        scope: Scope,
        copies: usize,
    ) -> Checked<()> {
        let task = match action {
            Action::Group(inner) => return self.record(inner, scope, copies),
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
            format!("task {} ({name}{label})", self.next_task())
        })?;
        if let Some(name) = &name {
            task = task.name(&**name);
        }
        let id = self.batch.push(if is_solo { task.solo() } else { task }).at(entry)?;
        if let Some(name) = name {
            self.named.entry(name.into_owned()).or_default().push(id);
        }
        Ok(())
    }

    fn next_task(&self) -> usize {
        self.batch.recording().work().tasks().len()
    }

    fn kernel(&self, entry: Node, name: Node, scope: Scope) -> Checked<Task<'a>> {
        let kernel = self.kernels.find(&scope.text(name)?).at(name)?;
        let mut task = kernel.task(dims("global", entry.require("global")?, scope)?);
        if let Some(local) = entry.get("local") {
            task = match local.kind() {
                Kind::Null => task.leave_group_to_driver(),
                _ => task.local(dims("local", local, scope)?),
            };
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
