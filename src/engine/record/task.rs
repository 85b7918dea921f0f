//! A task while it is being described.

use std::cell::Cell;
use std::fmt;

use super::arg::Arg;
use crate::engine::module::Kernel;
use crate::error::{Error, Mistake};
use crate::work::{Dims, Operation};

pub(super) struct Description {
    pub global: Dims,
    pub local: Option<Dims>,
    pub offset: Option<Dims>,
    pub args: Vec<Arg>,
    pub name: Option<String>,
    pub is_solo: bool,
    pub leaves_group_to_driver: bool,
    pub operation: Operation,
    pub failure: Option<Failure>,
}

/// Why the engine could not make a fill or a copy.
pub(super) enum Failure {
    /// With which of the two it is.
    Mistake(&'static str, Mistake),
    Error(Error),
}

thread_local! {
    /// The last task's description, kept so that the next allocates nothing.
    static SPARE: Cell<Option<Box<Description>>> = const { Cell::new(None) };
}

/// A kernel, a range and arguments, to give to [`Batch::push`](crate::Batch::push), which checks them.
#[must_use = "a task does nothing until it is pushed to a batch"]
pub struct Task<'k> {
    pub(super) kernel: Option<&'k Kernel>,
    /// Behind a box, so that each step of the builder moves two words.
    pub(super) description: Box<Description>,
}

impl Kernel {
    /// Starts a task of this kernel over a global range: a number, or an array of one to three.
    #[inline]
    pub fn task(&self, global: impl Into<Dims>) -> Task<'_> {
        let mut description = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_else(Task::blank);
        description.global = global.into();
        description.local = None;
        description.offset = None;
        description.is_solo = false;
        description.leaves_group_to_driver = false;
        description.operation = Operation::Kernel;
        Task { kernel: Some(self), description }
    }
}

impl Task<'_> {
    fn blank() -> Box<Description> {
        Box::new(Description {
            global: 0.into(),
            local: None,
            offset: None,
            args: Vec::new(),
            name: None,
            is_solo: false,
            leaves_group_to_driver: false,
            operation: Operation::Kernel,
            failure: None,
        })
    }

    pub(super) fn failed(failure: Failure) -> Self {
        let mut description = Self::blank();
        description.failure = Some(failure);
        Self { kernel: None, description }
    }

    #[inline]
    pub(super) fn recycle(mut self) {
        self.description.args.clear();
        self.description.name = None;
        let _ = SPARE.try_with(|spare| spare.set(Some(self.description)));
    }

    /// Adds the next argument. [`Arg`] lists what each kind of parameter takes.
    #[inline]
    pub fn arg(self, value: impl Into<Arg>) -> Self {
        self.arg_with(|| value.into())
    }

    /// The argument is made in its place: to move one that has just been written stalls the processor.
    #[inline(always)]
    pub(super) fn arg_with(mut self, make: impl FnOnce() -> Arg) -> Self {
        let args = &mut self.description.args;
        args.reserve(1);
        args.spare_capacity_mut()[0].write(make());
        // SAFETY: the next place has just been written.
        unsafe { args.set_len(args.len() + 1) };
        self
    }

    /// Sets the group size. Without it, that is the kernel's `reqd_work_group_size`, or a divisor of the range.
    pub fn local(mut self, size: impl Into<Dims>) -> Self {
        self.description.local = Some(size.into());
        self
    }

    /// Sets the global offset.
    pub fn offset(mut self, offset: impl Into<Dims>) -> Self {
        self.description.offset = Some(offset.into());
        self
    }

    /// Names the task in errors and explanations.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.description.name = Some(name.into());
        self
    }

    /// Keeps the task in a launch of its own.
    pub fn solo(mut self) -> Self {
        self.description.is_solo = true;
        self
    }

    pub(crate) fn doing(mut self, operation: Operation) -> Self {
        self.description.operation = operation;
        self
    }

    /// Launches the task with no group size, which takes a launch of its own.
    pub(crate) fn leave_group_to_driver(mut self) -> Self {
        self.description.leaves_group_to_driver = true;
        self.solo()
    }
}

impl fmt::Debug for Task<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("kernel", &self.kernel)
            .field("global", &self.description.global)
            .field("args", &self.description.args)
            .finish_non_exhaustive()
    }
}
