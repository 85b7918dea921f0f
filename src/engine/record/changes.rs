//! Changes to one task of a recording. One that is refused changes nothing.

use super::arg::Arg;
use super::binding::check_local_memory;
use super::range::settle;
use super::recording::Recording;
use super::span_index::Slot;
use crate::error::{Mistake, Subject};
use crate::source::ParamKind;
use crate::suggest;
use crate::work::{Argument, Dims, Id, NdRange, Task, Value};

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
        position: usize,
        value: Value,
    },
    Other(Stale),
}

impl Recording {
    pub fn set_arg(&mut self, task: Id<Task>, parameter: &str, arg: Arg) -> Result<ArgumentChange, Mistake> {
        let names = || self.kernel(task).info().params.iter().map(|param| param.name.as_str());
        let Some(position) = names().position(|name| name == parameter) else {
            let mistake =
                Mistake::NoSuchParameter { wanted: parameter.into(), hint: suggest::hint(parameter, names()) };
            return Err(mistake.about(Subject::Task(self.label(task))));
        };
        let (start, counts) = (self.work.checkpoint(), self.objects.counts());
        self.try_set_arg((task, position), arg).map_err(|mistake| {
            self.work.rewind(start);
            self.objects.rewind(&mut self.work, counts);
            mistake.about(Subject::Parameter(self.label(task), parameter.into()))
        })
    }

    fn try_set_arg(&mut self, (task, position): Slot, arg: Arg) -> Result<ArgumentChange, Mistake> {
        let mut case = self.case_kernels()[self.work.task(task).case].clone();
        let params = &case.kernel.info().params;
        let nth_sampler = params[..position].iter().filter(|param| param.kind == ParamKind::Sampler).count();
        let new =
            self.bind(case.kernel.heap(), params[position].kind, arg, |sampler| case.samplers[nth_sampler] = sampler)?;
        let arguments = self.work.arguments_of(self.work.task(task));
        let old = arguments[position];
        if let Argument::Local(_) = new {
            let mut changed = arguments.to_vec();
            changed[position] = new;
            check_local_memory(&case.kernel, &changed)?;
        }
        if let (Argument::Value(value), Argument::Value(last)) = (old, new)
            && self.work.overwrite_value(value, last)
        {
            return Ok(ArgumentChange::Value { position, value });
        }
        self.replace_argument((task, position), new);
        self.work.task_mut(task).case = self.cases.id_of(&case.kernel, &case.samplers);
        Ok(ArgumentChange::Other(if new != old || new == Argument::Sampler { Stale::Memory } else { Stale::Nothing }))
    }

    pub(super) fn replace_argument(&mut self, slot: Slot, new: Argument) {
        let old = std::mem::replace(self.work.argument_mut(slot.0, slot.1), new);
        if let Some(index) = &mut self.spans {
            index.update(slot, old.span(), new.span());
        }
    }

    /// The range that a task would have with this global size, for [`Self::set_range`].
    pub fn resized(&self, task: Id<Task>, global: Dims) -> Result<NdRange, Mistake> {
        let mut range = self.work.task(task).range;
        if global.is_empty() {
            range.global[0] = 0;
            return Ok(range);
        }
        let (local, offset) = self.work.task(task).given_dims();
        range = global.range();
        let settled = settle(self.kernel(task), &mut range, local.as_ref(), offset.as_ref());
        settled.map(|()| range).map_err(|mistake| mistake.about(Subject::Task(self.label(task))))
    }

    pub fn set_range(&mut self, task: Id<Task>, range: NdRange) {
        self.work.task_mut(task).range = range;
    }
}
