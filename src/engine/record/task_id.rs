//! The ids by which callers name tasks, and which batch each belongs to.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::error::Mistake;
use crate::work::{Id, Task};

/// A task's place in its batch, by which a plan changes it.
///
/// It holds for the batch's plans and later clones, and for the task in its place after [`Batch::clear`](crate::Batch::clear).
/// Ids compare by their place alone.
#[derive(Clone, Copy)]
pub struct TaskId {
    task: Id<Task>,
    author: u64,
}

impl TaskId {
    /// The number by which errors and explanations call it, from 0.
    pub fn index(self) -> usize {
        self.task.index()
    }

    pub(super) fn among(self, count: usize) -> Result<Id<Task>, Mistake> {
        if self.index() < count { Ok(self.task) } else { Err(Mistake::NoSuchTask { task: self.task, count }) }
    }
}

/// One batch. A clone is another.
pub(super) struct Author(u64);

impl Default for Author {
    fn default() -> Self {
        static AUTHORS: AtomicU64 = AtomicU64::new(0);
        Self(AUTHORS.fetch_add(1, Relaxed))
    }
}

impl Clone for Author {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// Which batch pushed each task of a recording, as the first id that each gave out.
#[derive(Clone, Default)]
pub(super) struct Authors(Vec<TaskId>);

impl Authors {
    #[inline]
    pub fn issue(&mut self, author: &Author, task: Id<Task>) -> TaskId {
        let id = TaskId { task, author: author.0 };
        if self.0.last().is_none_or(|last| last.author != id.author) {
            self.0.push(id);
        }
        id
    }

    pub fn check(&self, id: TaskId) -> Result<(), Mistake> {
        let up_to_it = &self.0[..self.0.partition_point(|first| first.task <= id.task)];
        let is_ours = up_to_it.last().is_some_and(|first| first.author == id.author);
        if is_ours { Ok(()) } else { Err(Mistake::TaskOfAnotherBatch) }
    }

    /// Forgets this task and those after it.
    pub fn truncate(&mut self, first: Id<Task>) {
        self.0.retain(|id| id.task < first);
    }
}

impl Eq for TaskId {}

impl PartialEq for TaskId {
    fn eq(&self, other: &Self) -> bool {
        self.task == other.task
    }
}

impl Ord for TaskId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.task.cmp(&other.task)
    }
}

impl PartialOrd for TaskId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for TaskId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.task.hash(state);
    }
}

impl fmt::Debug for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TaskId").field(&self.task).finish()
    }
}
