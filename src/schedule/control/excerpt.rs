//! Some tasks as a work of their own. It has only the resources that they use, so the time to schedule it does not
//! depend on the rest.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::error::{Invariant, Result};
use crate::schedule::command::Command;
use crate::work::{Argument, By, Id, Resource, Task, Work};

#[derive(Default)]
pub(super) struct Excerpt {
    pub work: Work,
    /// What each is in the whole work.
    pub tasks: By<Task, Id<Task>>,
    resources: By<Resource, Id<Resource>>,
    numbers: FxHashMap<Id<Resource>, Id<Resource>>,
}

impl Excerpt {
    pub fn of(whole: &Work, tasks: impl IntoIterator<Item = Id<Task>>) -> Self {
        let mut excerpt = Self::default();
        for id in tasks {
            excerpt.push(whole, *whole.task(id), whole.arguments_of(whole.task(id)));
            excerpt.tasks.push(id);
        }
        excerpt
    }

    /// The arguments name resources of the whole work.
    pub fn push(&mut self, whole: &Work, task: Task, arguments: &[Argument]) {
        let start = self.work.checkpoint();
        for mut argument in arguments.iter().copied() {
            if let Some(span) = argument.span_mut() {
                span.resource = *self.numbers.entry(span.resource).or_insert_with_key(|&original| {
                    self.resources.push(original);
                    self.work.push_resource(whole.resources()[original])
                });
            }
            self.work.push_argument(argument);
        }
        self.work.push_task(task, start);
    }

    /// Makes a command that was made for it name the tasks and resources of the whole work.
    pub fn translate(&self, command: &mut Command) -> Result<()> {
        match command {
            Command::Solo(solo) => solo.task = self.tasks[solo.task],
            Command::Stitched(launch) => {
                let launch = Arc::get_mut(launch).or_internal("a command is shared while it is made")?;
                launch.places.iter_mut().for_each(|place| place.task = self.tasks[place.task]);
                launch.bindings.constants.iter_mut().for_each(|copy| copy.resource = self.resources[copy.resource]);
            }
        }
        Ok(())
    }
}
