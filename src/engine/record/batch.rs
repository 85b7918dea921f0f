//! Lists of tasks.

use std::fmt;
use std::sync::atomic::{self, Ordering};
use std::sync::{Arc, OnceLock};

use super::recording::Recording;
use super::task::{Failure, Task};
use super::task_id::{Author, TaskId};
use crate::engine::memory::{Image, Region, View};
use crate::error::{Error, Result, Subject};
use crate::work::{By, Resource};

/// A list of tasks, whose results are those of enqueuing them one by one on an in-order queue.
///
/// It keeps its kernels and buffers alive. Recording allocates nothing per task, so a batch that
/// changes can be recorded and planned anew each frame.
#[derive(Clone, Default)]
pub struct Batch {
    /// Plans share it until either side changes.
    recording: Arc<Recording>,
    author: Author,
    /// Worked out when first asked for.
    written: OnceLock<By<Resource, bool>>,
}

impl Batch {
    /// An empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends a task, after checking its range and arguments against its kernel. After an error the batch is as it was.
    pub fn push(&mut self, mut task: Task<'_>) -> Result<TaskId> {
        let Some(kernel) = task.kernel else {
            return Err(match task.description.failure.take() {
                Some(Failure::Mistake(verb, mistake)) => {
                    mistake.about(Subject::Builtin(self.recording.work.tasks().next_id(), verb)).into()
                }
                Some(Failure::Error(error)) => error,
                None => Error::Internal("a task has no kernel".into()),
            });
        };
        self.written.take();
        let recording = make_mut(&mut self.recording);
        let id = recording.push(kernel, &mut task.description).map_err(|mistake| *mistake)?;
        task.recycle();
        Ok(recording.authors.issue(&self.author, id))
    }

    pub(crate) fn of(recording: Arc<Recording>) -> Self {
        Self { recording, ..Self::default() }
    }

    pub(crate) fn recording(&self) -> &Arc<Recording> {
        &self.recording
    }

    pub(crate) fn recording_mut(&mut self) -> &mut Recording {
        self.written.take();
        make_mut(&mut self.recording)
    }

    /// The number of tasks. Those of a loop count for each round, or once if a flag can end it.
    pub fn len(&self) -> usize {
        self.recording.work.unrolled_len()
    }

    /// Whether it has no tasks.
    pub fn is_empty(&self) -> bool {
        self.recording.work.tasks().is_empty()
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
        let view = self.recording.heap().and_then(|heap| buffer.into().view_in(heap).ok());
        view.is_some_and(|view| self.writes_view(&view))
    }

    /// Whether any task may write to this image.
    pub fn writes_image(&self, image: &Image) -> bool {
        self.writes_view(&image.object().view())
    }

    fn writes_view(&self, view: &View) -> bool {
        self.recording
            .find(&view.memory)
            .is_some_and(|resource| self.written.get_or_init(|| self.recording.work.written_resources())[resource])
    }
}

/// `Arc::make_mut` without its atomic exchange, which is a tenth of the cost of a task.
#[inline(always)]
fn make_mut(recording: &mut Arc<Recording>) -> &mut Recording {
    if Arc::strong_count(recording) > 1 {
        return Arc::make_mut(recording);
    }
    atomic::fence(Ordering::Acquire);
    // SAFETY: this is the only handle, since no weak one is ever made of a recording, and it is borrowed mutably.
    // The fence puts this after all that the holders of dropped handles did.
    unsafe { &mut *Arc::as_ptr(recording).cast_mut() }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("tasks", &self.len()).finish_non_exhaustive()
    }
}
