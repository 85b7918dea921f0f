//! A recording made again: on other memory, or in part.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cases::Cases;
use super::recording::Recording;
use crate::engine::memory::{Heap, Memory, View};
use crate::error::{Invariant, Result};
use crate::source::Uses;
use crate::work::{Argument, By, Id, Resource};

impl Recording {
    /// The same tasks, perhaps in another engine, with each resource replaced by a view of its size.
    pub fn moved_to(&self, heap: &Arc<Heap>, views: &By<Resource, View>) -> Result<Self> {
        let mut images = self.images().map(|_| None);
        let mut copy = self.clone();
        for argument in copy.work.arguments_mut() {
            if let Argument::Image { image, span } = *argument
                && images[image].is_none()
            {
                let view = &views[span.resource];
                images[image] = Some(match &view.memory {
                    Memory::Image(image) => image.clone(),
                    _ => self.images()[image].like(heap, Some(view.part(span.start, span.bytes)))?,
                });
            }
            if let Some(span) = argument.span_mut() {
                span.start += views[span.resource].start;
            }
        }
        copy.work.control_mut().flags_mut().for_each(|flag| flag.start += views[flag.resource].start);
        let images: Option<_> = images.iter().cloned().collect();
        copy.rebind(&views.map(|view| view.memory.clone()), &images.or_internal("a batch holds an unused image")?);
        copy.cases = self.cases_in(heap);
        Ok(copy)
    }

    /// Program-scope variables are memory too, so such a source gets a program of its own.
    fn cases_in(&self, heap: &Arc<Heap>) -> Cases {
        let kernels = self.case_kernels().iter().map(|case| &case.kernel);
        let with_state = kernels.filter(|kernel| kernel.info().uses.contains(Uses::PROGRAM_STATE));
        let with_state: FxHashSet<usize> = with_state.map(|kernel| kernel.module().key()).collect();
        let mut modules = FxHashMap::default();
        let mut cases = Cases::default();
        for case in self.case_kernels().iter() {
            let module = case.kernel.module();
            let is_kept = Arc::ptr_eq(case.kernel.heap(), heap) && !with_state.contains(&module.key());
            let module =
                modules.entry(module.key()).or_insert_with(|| if is_kept { module.clone() } else { module.anew(heap) });
            cases.id_of(case.with_kernel(case.kernel.in_copy(module)));
        }
        cases
    }

    pub fn first_tasks(&self, count: usize) -> Self {
        let mut copy = self.clone();
        copy.work.truncate(count);
        copy.spans = None;
        copy
    }

    /// Some of its tasks, with only the memory that they use. The time that this takes does not depend on the others.
    pub fn part(&self, tasks: Range<usize>) -> Result<Self> {
        let mut part = Self::default();
        for task in tasks.map(|task| self.work.task(Id::new(task))) {
            let start = part.work.checkpoint();
            for mut argument in self.work.arguments_of(task).iter().copied() {
                if let Argument::Value(value) = &mut argument {
                    *value = part.work.push_value(self.work.value(*value)).or_internal("a part outgrows its batch")?;
                }
                part.adopt(&mut argument, self.memories(), self.images());
                part.work.push_argument(argument);
            }
            let (case, id) = (&self.case_kernels()[task.case], part.work.push_task(*task, start));
            part.work.task_mut(id).case = part.cases.id_of(case.clone());
        }
        Ok(part)
    }
}
