//! A recording made again: on other memory, in part, or through the calls that made it.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::arg::{Access, Arg, Value};
use super::cases::Cases;
use super::recording::Recording;
use super::task::Task;
use crate::engine::memory::{AnyBuffer, Heap, Memory, Region, View};
use crate::engine::module::Kernel;
use crate::error::{Invariant, Result};
use crate::source::{ParamKind, Uses, ValueType};
use crate::work::{self, Argument, By, Dims, Id, Operation, Resource, Span, Touch};

/// The calls that make one task, so that the benchmark can time them.
pub(crate) struct ScriptedTask {
    kernel: Kernel,
    global: Dims,
    local: Option<Dims>,
    offset: Option<Dims>,
    is_solo: bool,
    operation: Operation,
    args: Vec<Arg>,
}

impl ScriptedTask {
    #[inline]
    pub fn task(&self) -> Task<'_> {
        let mut task = self.kernel.task(self.global);
        for arg in &self.args {
            // A program knows each argument's kind when it is compiled, and pays for no general clone.
            task = match &arg.value {
                Value::Own(buffer) if arg.touches.is_none() => {
                    task.arg_with(|| Arg { access: arg.access, ..Arg::new(Value::Own(buffer.clone())) })
                }
                Value::Scalar(scalar, bits) => task.arg_with(|| Arg::new(Value::Scalar(*scalar, *bits))),
                _ => task.arg(arg.clone()),
            };
        }
        if self.local.is_some() || self.offset.is_some() || self.is_solo {
            task.description.local = self.local;
            task.description.offset = self.offset;
            task.description.is_solo = self.is_solo;
        }
        task.doing(self.operation)
    }
}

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

    pub fn script(&self) -> Result<Vec<ScriptedTask>> {
        self.work.tasks().iter().map(|task| self.script_of(task)).collect()
    }

    fn script_of(&self, task: &work::Task) -> Result<ScriptedTask> {
        let case = &self.case_kernels()[task.case];
        let mut samplers = case.samplers.iter();
        let mut args = Vec::new();
        for (&argument, param) in self.work.arguments_of(task).iter().zip(&case.kernel.info().params) {
            args.push(match (argument, param.kind) {
                (Argument::Global(span) | Argument::Constant(span), _) => promised(self.buffer_value(span), span),
                (Argument::Image { image, span }, _) => promised(Value::Image(Ok(self.images()[image].clone())), span),
                (Argument::Fetched(span), kind) => {
                    let scalar =
                        if let ParamKind::Value(ValueType::Number(scalar, _)) = kind { Some(scalar) } else { None };
                    let element = View::whole(self.memories()[span.resource].clone()).part(span.start, span.bytes);
                    Arg::element_of(View { scalar, ..element }, 0)
                }
                (Argument::Null, _) => Arg::null(),
                (Argument::Local(bytes), _) => Arg::local(bytes as usize),
                (Argument::Value(value), ParamKind::Value(ValueType::Number(scalar, 1))) => {
                    Arg::scalar(scalar, self.work.value(value))
                }
                (Argument::Value(value), _) => Arg::bytes(self.work.value(value)),
                (Argument::Sampler, _) => (*samplers.next().or_internal("a case lacks a sampler")?).into(),
            });
        }
        let (local, offset) = task.given_dims();
        let global = task.range.dims(task.range.global);
        Ok(ScriptedTask {
            kernel: case.kernel.clone(),
            global,
            local,
            offset,
            is_solo: task.is_solo,
            operation: task.operation,
            args,
        })
    }

    fn buffer_value(&self, span: Span) -> Value {
        match self.memories()[span.resource].clone() {
            Memory::Own(allocation) if span.promised().is_none() => {
                Value::Own(AnyBuffer::part_of(allocation, span.start, span.bytes))
            }
            other => Value::Buffer(Region::of_bytes(View::whole(other).part(span.start, span.bytes))),
        }
    }
}

/// With the promises that give the span its touch and its margins.
fn promised(value: Value, span: Span) -> Arg {
    let access = match span.touch {
        Touch::Read => Some(Access::Read),
        Touch::Shared => Some(Access::Shared),
        Touch::Write => None,
    };
    let arg = Arg { access, ..Arg::new(value) };
    match span.promised() {
        Some(bytes) => arg.touches(bytes.start as usize..bytes.end as usize),
        None => arg,
    }
}
