//! Appends a task to a recording.

use std::sync::Arc;

use super::arg::{Arg, Value};
use super::cases::{CaseKernel, Samplers};
use super::recording::Recording;
use super::task::Description;
use super::validate::binding::check_local_memory;
use super::validate::range::settle;
use crate::engine::module::Kernel;
use crate::error::{Mistake, Subject, TaskLabel};
use crate::work::{Checkpoint, Id, Operation, Task};

/// Tasks and arguments are numbered in 32 bits.
const MAX_TASKS: usize = 1 << 24;
const MAX_ARGUMENTS: usize = 1 << 26;

/// A mistake, and the position of the parameter that it is about, if any.
struct Refusal(Box<Mistake>, Option<usize>);

impl From<Mistake> for Refusal {
    #[cold]
    fn from(mistake: Mistake) -> Self {
        Self(Box::new(mistake), None)
    }
}

impl Recording {
    /// After an error the recording is as it was.
    #[inline]
    pub(super) fn push(&mut self, kernel: &Kernel, description: &mut Description) -> Result<Id<Task>, Box<Mistake>> {
        let (start, counts) = (self.work.checkpoint(), self.objects.counts());
        self.try_push(kernel, description, start).map_err(|Refusal(mistake, parameter)| {
            self.work.rewind(start);
            self.objects.rewind(&mut self.work, counts);
            let task = self.work.tasks().next_id();
            let label = TaskLabel { task, name: description.name.take(), kernel: kernel.full_name() };
            Box::new(mistake.about(match parameter {
                Some(position) => Subject::Parameter(label, kernel.info().params[position].name.clone()),
                None => Subject::Task(label),
            }))
        })
    }

    #[inline]
    fn try_push(
        &mut self,
        kernel: &Kernel,
        description: &mut Description,
        start: Checkpoint,
    ) -> Result<Id<Task>, Refusal> {
        let params = &kernel.info().params;
        if self.heap().is_some_and(|heap| !Arc::ptr_eq(heap, kernel.heap())) {
            return Err(Mistake::KernelOfAnotherEngine.into());
        }
        if self.work.tasks().len() == MAX_TASKS || self.work.arguments().len() + params.len() > MAX_ARGUMENTS {
            return Err(Mistake::BatchTooLarge { tasks: MAX_TASKS, arguments: MAX_ARGUMENTS }.into());
        }
        if description.args.len() != params.len() {
            let names = params.iter().map(|param| param.name.clone()).collect();
            return Err(Mistake::ArgumentCount { names, given: description.args.len() }.into());
        }
        let (mut samplers, mut has_promise, mut fetches) = (Samplers::new(), false, false);
        for (position, (param, arg)) in params.iter().zip(&mut description.args).enumerate() {
            if !self.push_common(kernel.heap(), &param.kind, arg) {
                has_promise |= arg.touches.is_some();
                fetches |= matches!(arg.value, Value::Fetched(..));
                let arg = std::mem::replace(arg, Arg::null());
                let bound = self.bind(kernel.heap(), param.kind, arg, |sampler| samplers.push(sampler));
                self.work.push_argument(bound.map_err(|mistake| Refusal(Box::new(mistake), Some(position)))?);
            }
        }
        check_local_memory(kernel, self.work.arguments_since(start))?;
        // The task is finished in its place: to move a range that has just been written stalls the processor.
        let id = self.work.push_task(Task::new(Id::new(0), description.global.range()), start);
        let task = self.work.task_mut(id);
        settle(kernel, &mut task.range, description.local.as_ref(), description.offset.as_ref())?;
        task.is_solo = description.is_solo;
        task.keeps_local = description.local.is_some();
        task.leaves_group_to_driver = description.leaves_group_to_driver;
        task.operation = description.operation;
        if task.operation != Operation::Kernel {
            self.check_range(id, &self.work.task(id).range)?;
        }
        self.work.task_mut(id).case = if samplers.is_empty() && !fetches {
            self.cases.id_of_plain(kernel)
        } else {
            self.cases.id_of(CaseKernel::new(kernel.clone(), samplers).for_arguments(self.work.arguments_since(start)))
        };
        if has_promise {
            self.review_promises(id);
        }
        if let Some(name) = description.name.take() {
            self.names.insert(id, name);
        }
        Ok(id)
    }
}
