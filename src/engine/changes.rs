//! Changes to a plan between runs.

use std::sync::Arc;

use super::binding::{check_local_memory, check_pointer};
use super::plan::Stale;
use super::{Arg, Dims, Memory, Plan, Recording, Region, TaskId, View};
use crate::schedule::{Argument, Span, Touch};
use crate::source::ParamKind;
use crate::{Error, Result, suggest};

impl Plan {
    fn task_index(&self, task: TaskId) -> Result<usize> {
        let count = self.recording.work.tasks.len();
        Some(task.index())
            .filter(|&index| index < count)
            .ok_or_else(|| Error::Input(format!("there is no task {} in a plan of {count}", task.index())))
    }

    /// Changes one argument, by its parameter's name.
    ///
    /// A scalar is patched in place. Anything else has the dependencies checked again, once, at the next run.
    pub fn set_arg(&mut self, task: TaskId, parameter: &str, value: impl Into<Arg>) -> Result<()> {
        let index = self.task_index(task)?;
        let recording = Arc::make_mut(&mut self.recording);
        let task = recording.work.tasks[index];
        let mut variant = recording.variants[task.member as usize].clone();
        let params = &variant.kernel.info().params;
        let Some(position) = params.iter().position(|param| param.name == parameter) else {
            let hint = suggest::hint(parameter, params.iter().map(|param| param.name.as_str()));
            return Err(Error::Input(format!(
                "{}: the kernel has no parameter `{parameter}`{hint}",
                recording.label(index)
            )));
        };
        let nth_sampler = params[..position].iter().filter(|param| param.kind == ParamKind::Sampler).count();
        let bound = recording.bind(&variant.kernel, params[position].kind, value.into(), |sampler| {
            variant.samplers[nth_sampler] = sampler
        });
        let wrong = |recording: &Recording, cause| {
            Error::Input(format!("{}, parameter `{parameter}`: {cause}", recording.label(index)))
        };
        let (new, slot) = (bound.map_err(|cause| wrong(recording, cause))?, task.first_argument as usize + position);
        let old = recording.work.arguments[slot];
        if let (Argument::Value { at, bytes }, Argument::Value { at: from, bytes: new_bytes }) = (old, new)
            && bytes == new_bytes
        {
            let values = &mut recording.work.values;
            values.copy_within(from as usize.., at as usize);
            values.truncate(from as usize);
            let words = self.compiled.table.set_value(
                index,
                variant.kernel.info(),
                position,
                &values[at as usize..][..bytes as usize],
            );
            words.filter(|_| !self.compiled.is_inline).into_iter().for_each(|words| self.resident.mark(words));
            return Ok(());
        }
        recording.work.arguments[slot] = new;
        if let Err(cause) = check_local_memory(&variant.kernel, recording.work.arguments_of(&task)) {
            recording.work.arguments[slot] = old;
            return Err(wrong(recording, cause));
        }
        recording.work.tasks[index].member = recording.member(&variant.kernel, &variant.samplers);
        if new != old || new == Argument::Sampler {
            self.stale = Stale::Memory;
        }
        Ok(())
    }

    /// Changes a task's global range; 0 skips the task. Its offset stays, and its local size if it was given one.
    pub fn set_range(&mut self, task: TaskId, global: impl Into<Dims>) -> Result<()> {
        let (index, global) = (self.task_index(task)?, global.into());
        let task = self.recording.work.tasks[index];
        let mut range = task.range;
        if global.is_empty() {
            range.global[0] = 0;
        } else {
            let (local, offset) = task.given_dims();
            range = global.range();
            self.recording
                .kernel(index)
                .settle(&mut range, local.as_ref(), offset.as_ref())
                .map_err(|cause| Error::Input(format!("{}: {cause}", self.recording.label(index))))?;
        }
        if range != task.range {
            Arc::make_mut(&mut self.recording).work.tasks[index].range = range;
            self.stale = self.stale.max(Stale::Schedule);
        }
        Ok(())
    }

    /// Makes two buffers of one size and type trade places in every task, slices of them included.
    pub fn swap(&mut self, a: impl Into<Region>, b: impl Into<Region>) -> Result<()> {
        let wrong = |cause: String| Error::Input(format!("swap: {cause}"));
        let (a, b) =
            (self.engine.session.adopt(a.into()).map_err(wrong)?, self.engine.session.adopt(b.into()).map_err(wrong)?);
        if (a.bytes, a.scalar) != (b.bytes, b.scalar) || a.overlaps(&b) {
            return Err(wrong("the buffers must have the same size and type, and must not overlap".into()));
        }
        let recording = Arc::make_mut(&mut self.recording);
        let is_whole = |view: &View| view.bytes == view.memory.extent().1;
        if let (Some(first), Some(second), true) = (
            recording.find(&a.memory),
            recording.find(&b.memory),
            is_whole(&a) && is_whole(&b) && recording.images.is_empty(),
        ) {
            // Dependencies stay as they are, and within one arena the slots do too.
            let shares_slot = matches!(a.memory, Memory::Own(_)) && a.memory.root().key() == b.memory.root().key();
            recording.trade(first, second);
            self.stale = self.stale.max(if shares_slot { Stale::Addresses } else { Stale::Schedule });
            return Ok(());
        }
        let [a, b] = [a, b].map(|view| recording.span(view, Touch::Read));
        self.stale = Stale::Memory;
        let moved = |span: Span| {
            let Some((from, to)) = [(a, b), (b, a)].into_iter().find(|(from, _)| from.overlaps(span)) else {
                return Some(span);
            };
            (from.start <= span.start && span.end() <= from.end()).then(|| Span {
                resource: to.resource,
                start: to.start + span.start - from.start,
                ..span
            })
        };
        let can_move = |argument: &Argument| match *argument {
            Argument::Image { span, .. } => moved(span) == Some(span),
            _ => argument.buffer().is_none_or(|span| moved(span).is_some()),
        };
        if !recording.work.arguments.iter().all(can_move) {
            return Err(wrong("an image lies over one of the buffers, or an argument lies only partly in one".into()));
        }
        for (index, task) in recording.work.tasks.iter().enumerate() {
            for (argument, param) in
                recording.work.arguments_of(task).iter().zip(&recording.kernel(index).info().params)
            {
                if let (Some(span), ParamKind::Pointer { element, .. }) =
                    (argument.buffer().and_then(moved), param.kind)
                {
                    check_pointer(&param.kind, element, None, span.start).map_err(|cause| {
                        wrong(format!("{}, parameter `{}`: {cause}", recording.label(index), param.name))
                    })?;
                }
            }
        }
        for argument in &mut recording.work.arguments {
            if let Argument::Global(span) | Argument::Constant(span) = argument {
                *span = moved(*span).unwrap_or(*span);
            }
        }
        Ok(())
    }
}
