//! The calls that made a recording, so that the benchmark can time them.
//!
//! It keeps no more of each than a program would, since most of the time goes in reading memory.

use super::arg::{Access, Arg, Value};
use super::batch::Batch;
use super::recording::Recording;
use crate::engine::memory::{AnyBuffer, Memory, Region, View};
use crate::engine::module::Kernel;
use crate::error::{Invariant, Result};
use crate::source::{ParamKind, ScalarType, ValueType};
use crate::work::{self, Argument, Dims, Operation, Span, Touch};

#[derive(Default)]
pub(crate) struct Script {
    calls: Vec<Call>,
    /// Those of all the calls, in order.
    args: Vec<ScriptedArg>,
}

struct Call {
    kernel: Kernel,
    global: Dims,
    operation: Operation,
    is_solo: bool,
    local_and_offset: Option<Box<[Option<Dims>; 2]>>,
}

/// A program knows each argument's kind when it is compiled, and pays for no general clone.
enum ScriptedArg {
    Own(AnyBuffer, Option<Access>),
    Scalar(ScalarType, u64),
    Other(Box<Arg>),
}

impl Script {
    pub fn push_to(&self, batch: &mut Batch) -> Result<()> {
        let mut args = self.args.iter();
        for call in &self.calls {
            let mut task = call.kernel.task(call.global);
            for arg in args.by_ref().take(call.kernel.info().params.len()) {
                task = match *arg {
                    ScriptedArg::Own(ref buffer, access) => {
                        task.arg_with(|| Arg { access, ..Arg::new(Value::Own(buffer.clone())) })
                    }
                    ScriptedArg::Scalar(scalar, bits) => task.arg_with(|| Arg::new(Value::Scalar(scalar, bits))),
                    ScriptedArg::Other(ref arg) => task.arg(Arg::clone(arg)),
                };
            }
            if let Some(given) = &call.local_and_offset {
                [task.description.local, task.description.offset] = **given;
            }
            task.description.is_solo = call.is_solo;
            batch.push(task.doing(call.operation))?;
        }
        Ok(())
    }
}

impl Recording {
    pub fn script(&self) -> Result<Script> {
        let mut script = Script::default();
        for task in self.work.tasks().iter() {
            script.args.extend(self.args_of(task)?.into_iter().map(|arg| match arg.value {
                Value::Own(buffer) if arg.touches.is_none() => ScriptedArg::Own(buffer, arg.access),
                Value::Scalar(scalar, bits) => ScriptedArg::Scalar(scalar, bits),
                _ => ScriptedArg::Other(Box::new(arg)),
            }));
            let (local, offset) = task.given_dims();
            script.calls.push(Call {
                kernel: self.case_kernels()[task.case].kernel.clone(),
                global: task.range.dims(task.range.global),
                operation: task.operation,
                is_solo: task.is_solo,
                local_and_offset: local.or(offset).map(|_| Box::new([local, offset])),
            });
        }
        Ok(script)
    }

    fn args_of(&self, task: &work::Task) -> Result<Vec<Arg>> {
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
        Ok(args)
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
