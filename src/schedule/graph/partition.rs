//! Disjoint sets of tasks, each led by its lowest.

use crate::work::{By, Id, Task};

pub(crate) struct Partition(By<Task, Id<Task>>);

impl Partition {
    /// Each task starts alone.
    pub fn new(tasks: usize) -> Self {
        Self((0..tasks).map(Id::new).collect())
    }

    pub fn leader(&mut self, mut task: Id<Task>) -> Id<Task> {
        while self.0[task] != task {
            self.0[task] = self.0[self.0[task]];
            task = self.0[task];
        }
        task
    }

    /// Gives the leader of the joined set.
    pub fn join(&mut self, a: Id<Task>, b: Id<Task>) -> Id<Task> {
        let (a, b) = (self.leader(a), self.leader(b));
        self.0[a.max(b)] = a.min(b);
        a.min(b)
    }

    pub fn into_leaders(mut self) -> By<Task, Id<Task>> {
        self.0.ids().map(|task| self.leader(task)).collect()
    }
}
