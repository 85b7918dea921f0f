//! A recording turned back into the calls that made it, so that the benchmark can time them.

use super::arg::Value;
use super::{Access, AnyBuffer, Arg, Dims, Kernel, Memory, Recording, Task, View};
use crate::schedule::{Argument, Span, Touch};
use crate::source::{ParamKind, ValueType};

pub(crate) struct ScriptedTask {
    kernel: Kernel,
    global: Dims,
    local: Option<Dims>,
    offset: Option<Dims>,
    is_solo: bool,
    args: Vec<Arg>,
}

impl ScriptedTask {
    #[inline]
    pub fn task(&self) -> Task<'_> {
        let mut task = self.kernel.task(self.global);
        for arg in &self.args {
            // A program knows each argument's kind when it is compiled, and pays for no general clone.
            task = match &arg.value {
                Value::Own(buffer) => task.arg(Arg { value: Value::Own(buffer.clone()), access: arg.access }),
                Value::Scalar(scalar, bits) => task.arg(Arg { value: Value::Scalar(*scalar, *bits), access: None }),
                _ => task.arg(arg.clone()),
            };
        }
        if self.local.is_some() || self.offset.is_some() || self.is_solo {
            (task.description.local, task.description.offset, task.description.is_solo) =
                (self.local, self.offset, self.is_solo);
        }
        task
    }
}

fn by_value(kind: ParamKind, bytes: &[u8]) -> Arg {
    let ParamKind::Value(ValueType::Number(scalar, 1)) = kind else { return Arg::bytes(bytes) };
    Arg::scalar(scalar, bytes)
}

impl Recording {
    pub fn script(&self) -> Vec<ScriptedTask> {
        let promised = |value: Value, span: Span| {
            let access = [(Touch::Read, Access::Read), (Touch::Shared, Access::Shared)]
                .into_iter()
                .find(|(touch, _)| *touch == span.touch);
            Arg { value, access: access.map(|(_, access)| access) }
        };
        let script = |task: &crate::schedule::Task| {
            let (variant, range) = (&self.variants[task.member as usize], &task.range);
            let mut samplers = variant.samplers.iter().copied();
            let arg = |(argument, kind): (&Argument, ParamKind)| match *argument {
                Argument::Global(span) | Argument::Constant(span) => {
                    match self.memories[span.resource as usize].clone() {
                        Memory::Own(allocation) => {
                            promised(Value::Own(AnyBuffer { allocation, start: span.start, bytes: span.bytes }), span)
                        }
                        other => {
                            promised(Value::Buffer(View::whole(other, None).part(span.start, span.bytes).into()), span)
                        }
                    }
                }
                Argument::Image { image, span } => {
                    promised(Value::Image(Ok(self.images[image as usize].clone())), span)
                }
                Argument::Null => Arg::null(),
                Argument::Local(bytes) => Arg::local(bytes as usize),
                Argument::Value { at, bytes } => by_value(kind, &self.work.values[at as usize..][..bytes as usize]),
                Argument::Sampler => samplers.next().unwrap_or_default().into(),
            };
            let (local, offset) = task.given_dims();
            let (global, args) = (
                Dims::of_range(range.global, range.dimensions),
                self.work
                    .arguments_of(task)
                    .iter()
                    .zip(variant.kernel.info().params.iter().map(|param| param.kind))
                    .map(arg)
                    .collect(),
            );
            ScriptedTask { kernel: variant.kernel.clone(), global, local, offset, is_solo: task.is_solo, args }
        };
        self.work.tasks.iter().map(script).collect()
    }
}
