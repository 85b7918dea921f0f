//! The tasks of a batch, in flat lists so that recording allocates nothing per task.

use std::ops::Range;

use super::argument::{Argument, Forbidden, Image, Resource, Root, Span, Value};
use super::case::Case;
use super::control::Control;
use super::ids::{By, Id};
use super::operation::Operation;
use super::profile::Profile;
use super::range::{Dims, NdRange};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Task {
    pub range: NdRange,
    pub case: Id<Case>,
    pub is_solo: bool,
    /// The user chose the local size, so it stays when the range changes.
    pub keeps_local: bool,
    /// It is solo, and is launched with no group size, as the program that it was captured from did.
    pub leaves_group_to_driver: bool,
    pub operation: Operation,
    pub hazard: Option<Hazard>,
    first_argument: u32,
    argument_count: u16,
}

/// Something undefined that a task does, and that a launch of its own would survive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hazard {
    /// It is sure to write past a buffer and its padding, where a neighbour lies.
    Overrun,
    /// Some items of a group may skip a barrier.
    SkipsBarriers,
}

impl Task {
    /// One with no arguments yet.
    #[inline]
    pub fn new(case: Id<Case>, range: NdRange) -> Self {
        Self {
            range,
            case,
            is_solo: false,
            keeps_local: false,
            leaves_group_to_driver: false,
            operation: Operation::Kernel,
            hazard: None,
            first_argument: 0,
            argument_count: 0,
        }
    }

    /// The local size and the offset, where the user gave them.
    pub fn given_dims(&self) -> (Option<Dims>, Option<Dims>) {
        let range = &self.range;
        let local = self.keeps_local.then(|| range.dims(range.local_sides().map(u64::from)));
        let offset = (range.offset != [0; 3]).then(|| range.dims(range.offset));
        (local, offset)
    }

    #[inline]
    fn arguments(&self) -> Range<usize> {
        let first = self.first_argument as usize;
        first..first + usize::from(self.argument_count)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Work {
    tasks: By<Task>,
    arguments: Vec<Argument>,
    /// The bytes of all by-value arguments.
    values: Vec<u8>,
    resources: By<Resource>,
    images: By<Image>,
    roots: usize,
    control: Control,
}

/// How long each list of a [`Work`] was at some time. The default is that of an empty one.
#[derive(Clone, Copy, Default)]
pub(crate) struct Checkpoint {
    tasks: usize,
    arguments: usize,
    values: usize,
}

impl Work {
    #[inline]
    pub fn tasks(&self) -> &By<Task> {
        &self.tasks
    }

    #[inline]
    pub fn task(&self, id: Id<Task>) -> &Task {
        &self.tasks[id]
    }

    /// Those of all tasks.
    pub fn arguments(&self) -> &[Argument] {
        &self.arguments
    }

    #[inline]
    pub fn arguments_of(&self, task: &Task) -> &[Argument] {
        &self.arguments[task.arguments()]
    }

    #[inline]
    pub fn value(&self, value: Value) -> &[u8] {
        &self.values[value.range()]
    }

    /// The bytes of all by-value arguments.
    pub fn values(&self) -> &[u8] {
        &self.values
    }

    pub fn resources(&self) -> &By<Resource> {
        &self.resources
    }

    pub fn images(&self) -> &By<Image> {
        &self.images
    }

    #[inline]
    pub fn control(&self) -> &Control {
        &self.control
    }

    pub fn has_temporaries(&self) -> bool {
        self.resources.iter().any(|resource| resource.is_temporary)
    }

    pub fn root_count(&self) -> usize {
        self.roots
    }

    /// A span's root, and its start there.
    #[inline]
    pub fn address(&self, span: Span) -> (Id<Root>, u64) {
        let resource = &self.resources[span.resource];
        (resource.root, resource.base + span.start)
    }

    /// Whether any task may write to each resource.
    pub fn written_resources(&self) -> By<Resource, bool> {
        let mut written = By::repeat(false, self.resources.len());
        for span in self.arguments.iter().filter_map(Argument::span) {
            written[span.resource] |= span.touch.writes();
        }
        written
    }
}

/// All of a [`Work`] that its schedule depends on, but for the scalars that are part of an index; and of an address only how it is aligned.
#[derive(Default)]
pub(crate) struct Shape {
    tasks: Vec<Task>,
    arguments: Vec<Argument>,
    resources: Vec<Resource>,
    images: Vec<Image>,
    roots: usize,
    control: Control,
}

impl Shape {
    /// Becomes that of the work, and keeps its own memory.
    pub fn copy_from(&mut self, work: &Work) {
        (**work.tasks()).clone_into(&mut self.tasks);
        self.arguments.clone_from(&work.arguments);
        (**work.resources()).clone_into(&mut self.resources);
        (**work.images()).clone_into(&mut self.images);
        self.roots = work.roots;
        self.control.clone_from(&work.control);
    }

    pub fn tasks(&self) -> usize {
        self.tasks.len()
    }

    pub fn is_that_of(&self, work: &Work, profile: &Profile) -> bool {
        let alignment = |base: u64| (base == 0, base % profile.base_align);
        let is_alike = |(a, b): (&Resource, &Resource)| {
            (a.root, a.bytes, a.forbidden) == (b.root, b.bytes, b.forbidden)
                && (a.is_temporary, a.is_in_arena) == (b.is_temporary, b.is_in_arena)
                && (a.base == b.base || alignment(a.base) == alignment(b.base))
        };
        // The commonest kinds are spared a call.
        let is_same = |pair| match pair {
            (&Argument::Global(a), &Argument::Global(b)) => a == b,
            (&Argument::Value(a), &Argument::Value(b)) => a == b,
            (a, b) => a == b,
        };
        (self.roots, self.resources.len(), self.arguments.len())
            == (work.roots, work.resources.len(), work.arguments.len())
            && *self.tasks == *work.tasks
            && *self.images == *work.images
            && self.arguments.iter().zip(&work.arguments).all(is_same)
            && self.control == work.control
            && self.resources.iter().zip(work.resources.iter()).all(is_alike)
    }
}

/// What a solo launch can be given.
impl Work {
    /// Whether it is no kernel of the user's, and only the driver's own commands may do it.
    #[inline]
    pub fn needs_driver_call(&self, task: &Task) -> bool {
        let is_forbidden = |span: Span| {
            let needed = if span.touch.writes() { Forbidden::KERNEL_WRITES } else { Forbidden::KERNEL_READS };
            self.resources[span.resource].forbidden.contains(needed)
        };
        task.operation != Operation::Kernel
            && (task.operation.is_left_to_driver()
                || self.arguments_of(task).iter().filter_map(Argument::buffer).any(is_forbidden))
    }

    /// Whether only the host can read one of the task's scalars for it: its items could change the element while others
    /// have yet to start, or kernels may not read that buffer.
    pub fn needs_host_read(&self, task: &Task) -> bool {
        let arguments = self.arguments_of(task);
        let writes = || arguments.iter().filter_map(Argument::touched).filter(|span| span.touch.writes());
        arguments.iter().filter_map(Argument::fetched).any(|element| {
            self.resources[element.resource].forbidden.contains(Forbidden::KERNEL_READS)
                || (task.range.items() > 1 && writes().any(|written| written.overlaps(element)))
        })
    }

    /// Whether a span can be a sub-buffer of its own.
    pub fn can_be_cut(&self, span: Span, profile: &Profile) -> bool {
        profile.sub_buffers_may_overlap && self.address(span).1.is_multiple_of(profile.base_align)
    }

    /// Whether the argument needs no wrapper and no copy.
    pub fn binds_directly(&self, argument: &Argument, profile: &Profile) -> bool {
        match *argument {
            Argument::Global(span) if !profile.has_sub_buffers => self.address(span).1 == 0 || span.bytes == 0,
            Argument::Constant(span) if !profile.has_sub_buffers => span.bytes == 0,
            Argument::Global(span) => span.start == 0 || span.bytes == 0 || self.can_be_cut(span, profile),
            // The whole resource may be too large for a constant buffer.
            Argument::Constant(span) => {
                [0, self.resources[span.resource].bytes].contains(&span.bytes) || self.can_be_cut(span, profile)
            }
            _ => true,
        }
    }

    pub fn is_direct(&self, task: &Task, profile: &Profile) -> bool {
        self.arguments_of(task).iter().all(|argument| self.binds_directly(argument, profile))
    }

    /// Whether two buffer arguments share some bytes but not all, and one of them is written.
    pub fn has_partial_overlap(&self, task: &Task) -> bool {
        let spans = || self.arguments_of(task).iter().filter_map(Argument::buffer);
        let differ = |a: Span, b: Span| a.key() != b.key() && a.with_halo().overlaps(b.with_halo());
        spans().any(|a| a.touch.writes() && spans().any(|b| differ(a, b)))
    }
}

/// Recording and changing.
impl Work {
    #[inline]
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { tasks: self.tasks.len(), arguments: self.arguments.len(), values: self.values.len() }
    }

    /// Forgets the tasks, arguments and values that came after a checkpoint.
    pub fn rewind(&mut self, to: Checkpoint) {
        self.tasks.truncate(to.tasks);
        self.arguments.truncate(to.arguments);
        self.values.truncate(to.values);
    }

    /// Keeps only the first tasks.
    pub fn truncate(&mut self, tasks: usize) {
        if let Some(first_dropped) = self.tasks.get(Id::new(tasks)) {
            self.arguments.truncate(first_dropped.arguments().start);
            self.tasks.truncate(tasks);
            self.control.cut_at(Id::new(tasks));
        }
    }

    /// `None` if the values would pass 4 GiB.
    #[inline(always)]
    pub fn push_value(&mut self, bytes: &[u8]) -> Option<Value> {
        let end = u32::try_from(self.values.len() + bytes.len()).ok()?;
        self.values.extend_from_slice(bytes);
        Some(Value { at: end - bytes.len() as u32, bytes: bytes.len() as u32 })
    }

    /// The same for the first `size` of eight bytes, which is quicker than a copy of unknown length.
    #[inline(always)]
    pub fn push_scalar(&mut self, bits: u64, size: usize) -> Option<Value> {
        let padded = self.push_value(&bits.to_ne_bytes())?;
        Some(Value { bytes: size as u32, ..padded })
    }

    /// Moves the value that was pushed last into the place of another. False if they differ in size.
    pub fn overwrite_value(&mut self, old: Value, last: Value) -> bool {
        if old.bytes == last.bytes {
            self.values.copy_within(last.range(), old.range().start);
            self.values.truncate(last.range().start);
        }
        old.bytes == last.bytes
    }

    #[inline(always)]
    pub fn push_argument(&mut self, argument: Argument) {
        self.arguments.push(argument);
    }

    pub fn arguments_since(&self, checkpoint: Checkpoint) -> &[Argument] {
        &self.arguments[checkpoint.arguments..]
    }

    /// Appends a task, whose arguments are those pushed since the checkpoint.
    #[inline(always)]
    pub fn push_task(&mut self, task: Task, since: Checkpoint) -> Id<Task> {
        let argument_count = (self.arguments.len() - since.arguments) as u16;
        self.tasks.push_with(|| Task { first_argument: since.arguments as u32, argument_count, ..task })
    }

    #[inline]
    pub fn task_mut(&mut self, id: Id<Task>) -> &mut Task {
        &mut self.tasks[id]
    }

    pub fn argument_mut(&mut self, task: Id<Task>, parameter: usize) -> &mut Argument {
        &mut self.arguments[self.tasks[task].arguments()][parameter]
    }

    pub fn arguments_mut(&mut self) -> &mut [Argument] {
        &mut self.arguments
    }

    /// Roots are numbered as they first appear.
    #[inline(always)]
    pub fn push_resource(&mut self, resource: Resource) -> Id<Resource> {
        self.roots = self.roots.max(resource.root.index() + 1);
        self.resources.push(resource)
    }

    pub fn push_image(&mut self, image: Image) {
        self.images.push(image);
    }

    pub fn set_value(&mut self, value: Value, bytes: &[u8]) {
        self.values[value.range()].copy_from_slice(bytes);
    }

    /// The same memory, with no tasks.
    pub fn without_tasks(&self) -> Self {
        Self { resources: self.resources.clone(), images: self.images.clone(), roots: self.roots, ..Self::default() }
    }

    pub fn control_mut(&mut self) -> &mut Control {
        &mut self.control
    }

    pub fn resources_mut(&mut self) -> &mut By<Resource> {
        &mut self.resources
    }

    pub fn truncate_resources(&mut self, resources: usize, roots: usize, images: usize) {
        self.images.truncate(images);
        self.resources.truncate(resources);
        self.roots = roots;
    }
}
