//! The contents of a batch: plain data for the scheduler, and the objects that it numbers.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::cases::{CaseKernel, Cases};
use super::objects::{Counts, Objects};
use super::span_index::SpanIndex;
use super::task_id::Authors;
use crate::device::Mem;
use crate::engine::memory::{Heap, ImageObject, Memory};
use crate::engine::module::Kernel;
use crate::error::{Error, Result, TaskLabel};
use crate::schedule::{Correction, Scratch};
use crate::source::Uses;
use crate::work::{Argument, By, Case, Checkpoint, Control, Id, Image, Resource, Root, Task, Value, Work};

#[derive(Clone, Default)]
pub(crate) struct Recording {
    pub(super) work: Work,
    pub(super) cases: Cases,
    pub(super) objects: Objects,
    pub(super) names: FxHashMap<Id<Task>, String>,
    pub(super) authors: Authors,
    /// Made for the first swap of slices, and kept for the next.
    pub(super) spans: Option<SpanIndex>,
    /// The conditions and loops that are being recorded.
    pub(super) open_blocks: usize,
}

impl Recording {
    #[inline]
    pub fn work(&self) -> &Work {
        &self.work
    }

    /// That of its engine, once it has a task.
    #[inline]
    pub fn heap(&self) -> Option<&Arc<Heap>> {
        self.case_kernels().first().map(|case| case.kernel.heap())
    }

    #[inline]
    pub fn case_kernels(&self) -> &By<Case, CaseKernel> {
        self.cases.all()
    }

    /// What planning needs to know of its kernels, as of now.
    pub fn cases(&self) -> By<Case> {
        self.case_kernels().map(CaseKernel::case)
    }

    pub fn kernel(&self, task: Id<Task>) -> &Kernel {
        &self.case_kernels()[self.work.task(task).case].kernel
    }

    pub fn memories(&self) -> &By<Resource, Memory> {
        self.objects.memories()
    }

    pub fn find(&self, memory: &Memory) -> Option<Id<Resource>> {
        self.objects.find(memory)
    }

    pub fn root(&self, root: Id<Root>) -> &Arc<Mem> {
        self.objects.root(root)
    }

    pub fn images(&self) -> &By<Image, Arc<ImageObject>> {
        self.objects.images()
    }

    pub fn label(&self, task: Id<Task>) -> TaskLabel {
        TaskLabel { task, name: self.names.get(&task).cloned(), kernel: self.kernel(task).full_name() }
    }

    /// Its own name, or else its kernel's.
    pub fn task_name(&self, task: Id<Task>) -> String {
        self.names.get(&task).cloned().unwrap_or_else(|| self.kernel(task).full_name())
    }

    pub fn resource_name(&self, resource: Id<Resource>) -> String {
        let memory = &self.memories()[resource];
        memory.name().unwrap_or_else(|| format!("{} {resource}", if memory.is_image() { "image" } else { "buffer" }))
    }

    /// Empties it, and keeps its allocations.
    pub(super) fn clear(&mut self) {
        self.work.rewind(Checkpoint::default());
        self.objects.rewind(&mut self.work, Counts::default());
        self.cases.clear();
        self.names.clear();
        self.authors.truncate(Id::new(0));
        *self.work.control_mut() = Control::default();
        self.open_blocks = 0;
        self.spans = None;
    }

    /// A copy in which each temporary is where the schedule has put it. `memories` are those of its layout, in order.
    pub fn placed(&self, scratch: &Scratch, memories: &[Memory]) -> Result<Self> {
        let mut placed = Self { spans: None, ..self.clone() };
        for memory in memories {
            placed.objects.resource(&mut placed.work, memory.clone());
            if let Memory::Image(image) = memory {
                placed.objects.image(&mut placed.work, image.clone());
            }
        }
        if placed.work.resources().len() != scratch.resources() {
            return Err(Error::Internal("a schedule places the temporaries of another batch".into()));
        }
        scratch.redirect(&mut placed.work);
        Ok(placed)
    }

    /// Whether there was any to apply.
    pub fn correct(this: &mut Arc<Self>, corrections: &[Correction]) -> bool {
        corrections.iter().for_each(|correction| correction.apply(&mut Arc::make_mut(this).work));
        !corrections.is_empty()
    }

    /// Whether any of its kernels does so.
    pub fn uses(&self, uses: Uses) -> bool {
        self.case_kernels().iter().any(|case| case.info().uses.intersects(uses))
    }

    /// Follows a change to the recording of which this is a copy.
    pub fn set_value(&mut self, value: Value, bytes: &[u8]) {
        self.work.set_value(value, bytes);
    }

    /// Lets go of the memory that no task uses.
    pub fn drop_unused(&mut self) {
        self.rebind(&self.memories().clone(), &self.images().clone());
    }

    /// Puts these objects in the place of each resource and image, and numbers anew those that tasks use.
    pub(super) fn rebind(&mut self, memories: &By<Resource, Memory>, images: &By<Image, Arc<ImageObject>>) {
        self.spans = None;
        self.objects.rewind(&mut self.work, Counts::default());
        for index in 0..self.work.arguments().len() {
            let mut argument = self.work.arguments()[index];
            self.adopt(&mut argument, memories, images);
            self.work.arguments_mut()[index] = argument;
        }
        let mut control = std::mem::take(self.work.control_mut());
        for flag in control.flags_mut() {
            flag.resource = self.objects.resource(&mut self.work, memories[flag.resource].clone());
        }
        *self.work.control_mut() = control;
    }

    /// Gives an argument that names these objects this recording's own numbers for them.
    pub(super) fn adopt(
        &mut self,
        argument: &mut Argument,
        memories: &By<Resource, Memory>,
        images: &By<Image, Arc<ImageObject>>,
    ) {
        if let Argument::Image { image, .. } = argument {
            *image = self.objects.image(&mut self.work, images[*image].clone());
        }
        if let Some(span) = argument.span_mut() {
            span.resource = self.objects.resource(&mut self.work, memories[span.resource].clone());
        }
    }
}
