//! Lists of tasks.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::binding::check_local_memory;
use super::recording::{Samplers, label};
use super::task::Description;
use super::{Arg, Image, Kernel, Recording, Region, Task, View};
use crate::schedule;
use crate::{Error, Result};

/// Tasks and arguments are numbered in 32 bits.
const MAX_TASKS: usize = 1 << 24;
const MAX_ARGUMENTS: usize = 1 << 26;

/// A task's place in its batch, by which a plan changes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(pub(super) u32);

impl TaskId {
    /// The number by which errors and explanations call it, from 0.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A list of tasks, whose results are those of enqueuing them one by one on an in-order queue.
///
/// It keeps its kernels and buffers alive. Recording allocates nothing per task, so a batch that
/// changes can be recorded and planned anew each frame.
#[derive(Clone, Default)]
pub struct Batch {
    /// Plans share it until either side changes.
    pub(crate) recording: Arc<Recording>,
    /// By resource; worked out when first asked for.
    written: OnceLock<Vec<bool>>,
}

impl Batch {
    /// An empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends a task, after checking its range and arguments against its kernel. After an error the batch is as it was.
    pub fn push(&mut self, mut task: Task<'_>) -> Result<TaskId> {
        let index = self.len();
        let Some(kernel) = task.kernel else {
            return Err(match task.description.failure.take() {
                Some(Error::Input(cause)) => Error::Input(format!("task {index}, {cause}")),
                other => other.unwrap_or_else(|| Error::Input(format!("task {index} has no kernel"))),
            });
        };
        self.written.take();
        let recording = Arc::make_mut(&mut self.recording);
        let before = (recording.work.arguments.len(), recording.work.values.len(), recording.variants.len());
        let objects = recording.memories.len() + recording.images.len();
        if let Err(cause) = recording.record(kernel, &mut task.description) {
            recording.work.tasks.truncate(index);
            recording.work.arguments.truncate(before.0);
            recording.forget_members_from(before.2);
            if recording.memories.len() + recording.images.len() > objects {
                recording.drop_unused();
            }
            recording.work.values.truncate(before.1);
            return Err(Error::Input(format!("{}{cause}", label(index, task.description.name.as_deref(), kernel))));
        }
        task.recycle();
        Ok(TaskId(index as u32))
    }

    /// The number of tasks.
    pub fn len(&self) -> usize {
        self.recording.work.tasks.len()
    }

    /// Whether it has no tasks.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Removes every task. If no plan of it is left, it keeps its memory for the next recording.
    pub fn clear(&mut self) {
        self.written.take();
        match Arc::get_mut(&mut self.recording) {
            Some(recording) => recording.clear(),
            None => self.recording = Arc::default(),
        }
    }

    /// Whether any task may write to this buffer; for a slice, to the buffer that it is part of.
    pub fn writes(&self, buffer: impl Into<Region>) -> bool {
        self.recording
            .session()
            .and_then(|session| session.adopt(buffer.into()).ok())
            .is_some_and(|view| self.writes_view(&view))
    }

    /// Whether any task may write to this image.
    pub fn writes_image(&self, image: &Image) -> bool {
        self.writes_view(&image.object.view())
    }

    fn writes_view(&self, view: &View) -> bool {
        self.recording.find(&view.memory).is_some_and(|resource| {
            self.written.get_or_init(|| self.recording.work.written_resources())[resource as usize]
        })
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("tasks", &self.len()).finish_non_exhaustive()
    }
}

impl Recording {
    /// An error is the rest of a sentence that starts with the task's label.
    #[inline]
    fn record(&mut self, kernel: &Kernel, task: &mut Description) -> Result<(), String> {
        let whole = |cause: String| format!(": {cause}");
        let (params, first_argument) = (&kernel.info().params, self.work.arguments.len());
        if self.session().is_some_and(|session| !Arc::ptr_eq(session, kernel.session())) {
            return Err(whole("its kernel belongs to another engine than the batch's other tasks".into()));
        }
        if self.work.tasks.len() == MAX_TASKS || first_argument + params.len() > MAX_ARGUMENTS {
            return Err(whole(format!("a batch holds at most {MAX_TASKS} tasks and {MAX_ARGUMENTS} arguments")));
        }
        if task.args.len() != params.len() {
            let names = params.iter().map(|param| param.name.as_str()).collect::<Vec<_>>().join(", ");
            return Err(whole(format!(
                "the kernel takes {} arguments ({names}), but was given {}",
                params.len(),
                task.args.len()
            )));
        }
        let mut samplers = Samplers::new();
        for (param, arg) in params.iter().zip(&mut task.args) {
            if !self.push_common(kernel.session(), &param.kind, arg) {
                let bound = self
                    .bind(kernel, param.kind, std::mem::replace(arg, Arg::null()), |sampler| samplers.push(sampler));
                self.work.arguments.push(bound.map_err(|cause| format!(", parameter `{}`: {cause}", param.name))?);
            }
        }
        check_local_memory(kernel, &self.work.arguments[first_argument..]).map_err(whole)?;
        let member = self.member(kernel, &samplers);
        self.work.tasks.push(schedule::Task {
            range: task.global.range(),
            member,
            first_argument: first_argument as u32,
            argument_count: params.len() as u16,
            is_solo: task.is_solo,
            keeps_local: task.local.is_some(),
        });
        let index = self.work.tasks.len() - 1;
        kernel.settle(&mut self.work.tasks[index].range, task.local.as_ref(), task.offset.as_ref()).map_err(whole)?;
        if let Some(name) = task.name.take() {
            self.names.insert(index as u32, name);
        }
        Ok(())
    }
}
