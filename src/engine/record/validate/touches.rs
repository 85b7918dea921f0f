//! Promises to stay in a range, and those of them that the source refutes.

use crate::engine::record::recording::Recording;
use crate::schedule::Overrun;
use crate::source::ParamKind;
use crate::work::{Argument, Breach, Given, Id, Span, Task};

impl Recording {
    /// Marks each of the task's promises as refuted or not, and says whether any mark has changed.
    /// The marks are part of the batch's shape, so no schedule that trusts a promise outlives it.
    pub(crate) fn review_promises(&mut self, task: Id<Task>) -> bool {
        let mut has_changed = false;
        for parameter in 0..self.work.arguments_of(self.work.task(task)).len() {
            let is_refuted = self.breach(task, parameter).is_some();
            if let Some(span) = self.work.argument_mut(task, parameter).span_mut() {
                has_changed |= std::mem::replace(&mut span.is_refuted, is_refuted) != is_refuted;
            }
        }
        has_changed
    }

    pub fn breach(&self, task: Id<Task>, parameter: usize) -> Option<Breach> {
        Given(&self.work, self.work.task(task)).breach(&self.kernel(task).info().indexing, parameter)
    }

    /// The task's arguments that have a promise, each with its parameter.
    pub fn promises(&self, task: Id<Task>) -> impl Iterator<Item = (usize, Span)> {
        let spans = self.work.arguments_of(self.work.task(task)).iter().map(Argument::buffer).enumerate();
        spans.filter_map(|(parameter, span)| Some((parameter, span.filter(|span| span.promised().is_some())?)))
    }

    pub fn describe_overrun(&self, overrun: Overrun) -> String {
        let Overrun { task, parameter, resource, side, bytes, statement, .. } = overrun;
        let (kernel, size) = (self.kernel(task), self.work().resources()[resource].bytes);
        let name = &kernel.info().params[parameter].name;
        let (end, extent) = match side {
            0 => ("start", format!("it goes {bytes} bytes before it through `{name}`")),
            _ => ("end", format!("it reaches {} bytes through `{name}`, which has {size}", size.saturating_add(bytes))),
        };
        let (label, buffer) = (self.label(task), self.resource_name(resource));
        format!("{label} passes the {end} of `{buffer}` at {}: {extent}", kernel.place(statement))
    }

    /// The start of a sentence about an access to this byte, counted from the argument's start.
    pub fn outside_promise(
        &self,
        task: Id<Task>,
        (parameter, span): (usize, Span),
        byte: i128,
        is_write: bool,
    ) -> String {
        let param = &self.kernel(task).info().params[parameter];
        let pointed_at = if let ParamKind::Pointer { element, .. } = param.kind { element } else { None };
        let scalar = self.memories()[span.resource].scalar().or(pointed_at.map(|(scalar, _)| scalar));
        let compound = self.memories()[span.resource].compound();
        let size = scalar.map_or(1, |scalar| compound.map_or(scalar.size(), |compound| compound.size(scalar)) as u64);
        let promised = span.promised().unwrap_or(0..span.bytes);
        let buffer = self.resource_name(span.resource);
        let within = if span.bytes == self.work.resources()[span.resource].bytes { "" } else { "its slice of " };
        format!(
            "{} {} element {} of {within}`{buffer}` through `{}`, whose `touches` promises {}..{}",
            self.label(task),
            if is_write { "writes" } else { "reads" },
            byte.div_euclid(size.into()),
            param.name,
            promised.start / size,
            promised.end.div_ceil(size),
        )
    }
}
