//! Changes to one task of a recording. One that is refused changes nothing.

use std::sync::Arc;

use crate::engine::memory::{Heap, View};
use crate::engine::record::arg::{self, Arg};
use crate::engine::record::recording::Recording;
use crate::engine::record::span_index::Slot;
use crate::engine::record::task_id::TaskId;
use crate::engine::record::validate::binding::check_local_memory;
use crate::engine::record::validate::builtin_rules::{
    check_copy, check_fill, check_range, check_width, fill_value_kind,
};
use crate::engine::record::validate::range::settle;
use crate::error::{Mistake, Subject};
use crate::source::ParamKind;
use crate::suggest;
use crate::work::{Argument, Dims, Elements, Id, NdRange, Operation, Span, Task, Value};

/// How much of a plan must be worked out again after a change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stale {
    Nothing,
    Addresses,
    Schedule,
    /// Some buffers may no longer be used, too.
    Memory,
}

pub(crate) enum ArgumentChange {
    /// Only these bytes have changed, of the parameter at this position.
    Value {
        task: Id<Task>,
        position: usize,
        value: Value,
    },
    Other(Stale),
}

impl Recording {
    pub fn set_arg(&mut self, id: TaskId, parameter: &str, arg: Arg) -> Result<ArgumentChange, Mistake> {
        let task = id.among(self.work.tasks().len())?;
        let names = || self.kernel(task).info().params.iter().map(|param| param.name.as_str());
        let Some(position) = names().position(|name| name == parameter) else {
            let mistake =
                Mistake::NoSuchParameter { wanted: parameter.into(), hint: suggest::hint(parameter, names()) };
            return Err(mistake.about(Subject::Task(self.label(task))));
        };
        let (start, counts) = (self.work.checkpoint(), self.objects.counts());
        self.try_set_arg(id, (task, position), arg).map_err(|mistake| {
            self.work.rewind(start);
            self.objects.rewind(&mut self.work, counts);
            mistake.about(Subject::Parameter(self.label(task), parameter.into()))
        })
    }

    fn try_set_arg(&mut self, id: TaskId, (task, position): Slot, mut arg: Arg) -> Result<ArgumentChange, Mistake> {
        let mut case = self.case_kernels()[self.work.task(task).case].clone();
        let elements = self.work.task(task).operation.elements();
        let params = &case.kernel.info().params;
        let mut kind = params[position].kind;
        match elements {
            Some(_) if arg.touches.is_some() => return Err(Mistake::TouchesOfBuiltin),
            Some(_) if matches!(arg.value, arg::Value::Fetched(..)) => return Err(Mistake::FetchedByBuiltin),
            Some(fill) if matches!(kind, ParamKind::Value(_)) => {
                let target = self.buffer_of(task, 0)?;
                kind = fill_value_kind(fill.element.or(self.memories()[target.resource].scalar()), fill.width, &arg);
            }
            Some(elements) => {
                arg.value = arg.value.into_general();
                self.check_new_buffer(case.kernel.heap(), elements, (task, position), &arg)?;
            }
            None => {}
        }
        let nth_sampler = params[..position].iter().filter(|param| param.kind == ParamKind::Sampler).count();
        let new = self.bind(case.kernel.heap(), kind, arg, |sampler| case.samplers[nth_sampler] = sampler)?;
        let arguments = self.work.arguments_of(self.work.task(task));
        let old = arguments[position];
        if let Argument::Local(_) = new {
            let mut changed = arguments.to_vec();
            changed[position] = new;
            check_local_memory(&case.kernel, &changed)?;
        }
        let refitted = self.refitted(task, old, new)?;
        self.authors.check(id)?;

        self.work.task_mut(task).range = refitted;
        if let (Argument::Value(value), Argument::Value(last)) = (old, new)
            && self.work.overwrite_value(value, last)
        {
            if case.kernel.info().indexing.decides(position) && self.review_promises(task) {
                return Ok(ArgumentChange::Other(Stale::Schedule));
            }
            return Ok(ArgumentChange::Value { task, position, value });
        }
        self.replace_argument((task, position), new);
        self.work.task_mut(task).case =
            self.cases.id_of(case.for_arguments(self.work.arguments_of(self.work.task(task))));
        self.review_promises(task);
        let new = self.work.arguments_of(self.work.task(task))[position];
        Ok(ArgumentChange::Other(if new != old || new == Argument::Sampler { Stale::Memory } else { Stale::Nothing }))
    }

    pub(super) fn replace_argument(&mut self, slot: Slot, new: Argument) {
        let old = std::mem::replace(self.work.argument_mut(slot.0, slot.1), new);
        if let Some(index) = &mut self.spans {
            index.update(slot, old.span(), new.span());
        }
    }

    /// The task, and the range that it would have with this global size, for [`Self::set_range`].
    pub fn resized(&self, id: TaskId, global: Dims) -> Result<(Id<Task>, NdRange), Mistake> {
        let task = id.among(self.work.tasks().len())?;
        let checked = self.with_global(task, global).and_then(|range| {
            self.check_range(task, &range)?;
            self.authors.check(id).map(|()| (task, range))
        });
        checked.map_err(|mistake| mistake.about(Subject::Task(self.label(task))))
    }

    pub fn set_range(&mut self, task: Id<Task>, range: NdRange) {
        self.work.task_mut(task).range = range;
        self.review_promises(task);
    }

    fn with_global(&self, task: Id<Task>, global: Dims) -> Result<NdRange, Mistake> {
        let mut range = self.work.task(task).range;
        if global.is_empty() {
            range.global[0] = 0;
            return Ok(range);
        }
        let (local, offset) = self.work.task(task).given_dims();
        range = global.range();
        settle(self.kernel(task), &mut range, local.as_ref(), offset.as_ref()).map(|()| range)
    }
}

/// Fills and copies, which the engine has promised to keep within their buffers.
impl Recording {
    fn buffer_of(&self, task: Id<Task>, position: usize) -> Result<Span, Mistake> {
        self.work.arguments_of(self.work.task(task))[position].buffer().ok_or(Mistake::NullBuffer)
    }

    /// Any other task passes.
    pub(crate) fn check_range(&self, task: Id<Task>, range: &NdRange) -> Result<(), Mistake> {
        self.work
            .task(task)
            .operation
            .elements()
            .map_or(Ok(()), |elements| check_range(elements, range, self.buffer_of(task, 0)?))
    }

    fn check_new_buffer(
        &self,
        heap: &Arc<Heap>,
        elements: Elements,
        (task, position): Slot,
        arg: &Arg,
    ) -> Result<(), Mistake> {
        let new = match &arg.value {
            arg::Value::Buffer(region) => region.clone().view_in(heap)?,
            arg::Value::Null => return Err(Mistake::NullBuffer),
            _ => return Ok(()),
        };
        if let Operation::Fill(_) = self.work.task(task).operation {
            return check_fill(&new, elements.width.into(), elements.element);
        }
        let kept = self.buffer_of(task, 1 - position)?;
        let memory = self.memories()[kept.resource].clone();
        let kept = View { scalar: memory.scalar().or(elements.element), memory, start: kept.start, bytes: kept.bytes };
        let is_same = new.start == kept.start && new.bytes == kept.bytes && new.overlaps(&kept);
        match position {
            // To turn a copy round takes two changes, and between them it copies a buffer to itself.
            _ if is_same => Ok(()),
            0 => check_copy(&new, &kept),
            _ => check_copy(&kept, &new),
        }?;
        check_width(new.start, new.bytes, elements.width.into())
    }

    /// The task's range once an argument has changed. A fill covers a new target of any size, unless it is skipped.
    fn refitted(&self, id: Id<Task>, old: Argument, new: Argument) -> Result<NdRange, Mistake> {
        let task = self.work.task(id);
        match (task.operation.elements(), old.buffer(), new.buffer()) {
            (Some(fill), Some(old), Some(new))
                if old.bytes != new.bytes && (task.range.items() > 0 || old.bytes == 0) =>
            {
                let range = self.with_global(id, ((new.bytes / u64::from(fill.width)) as usize).into())?;
                check_range(fill, &range, new).map(|()| range)
            }
            _ => Ok(task.range),
        }
    }
}
