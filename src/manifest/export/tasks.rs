//! The `tasks` of a saved batch.

use serde_json::{Value, json};

use super::memory::Declared;
use super::word;
use crate::engine::Recording;
use crate::error::Invariant;
use crate::manifest::eval::words::{ADDRESSING, FILTERS};
use crate::manifest::syntax::encode_literal;
use crate::source::{ImageAccess, ParamKind, ValueType};
use crate::work::{Argument, Id, Span, Task, Touch};
use crate::{Error, Kernel, Result, Sampler, ScalarType};

/// In the order in which a person would write them.
type Fields = Vec<(&'static str, Value)>;

/// The task's line. `name_of` gives the name by which the manifest finds a kernel.
pub fn entry(
    recording: &Recording,
    id: Id<Task>,
    declared: &Declared,
    name_of: impl FnOnce(&Kernel) -> Result<String>,
) -> Result<String> {
    let (saver, task) = (Saver { recording, declared }, recording.work().task(id));
    let mut fields = match saver.fill_or_copy(task) {
        Some(fields) => fields,
        None => saver.launch(task, name_of(recording.kernel(id))?)?,
    };
    fields.extend(recording.label(id).name.map(|name| ("name", name.into())));
    fields.extend(task.is_solo.then_some(("solo", true.into())));
    let fields: Vec<String> = fields.iter().map(|(key, value)| format!("\"{key}\": {value}")).collect();
    Ok(format!("{{{}}}", fields.join(", ")))
}

/// The value of `when`, `until` or `while`.
pub fn flag(recording: &Recording, span: Span, declared: &Declared) -> Result<Value> {
    let held = declared.types[span.resource];
    if held.is_float() || held.size() as u64 != span.bytes {
        let name = &declared.names[span.resource];
        return Err(Error::Input(format!(
            "the flag in `{name}` cannot be saved: tasks use that buffer as another type"
        )));
    }
    Ok(Saver { recording, declared }.buffer(span, None))
}

struct Saver<'a> {
    recording: &'a Recording,
    declared: &'a Declared,
}

impl Saver<'_> {
    /// `None` too for one that `fill` or `copy` cannot say exactly, which is then saved as the kernel that it is.
    fn fill_or_copy(&self, task: &Task) -> Option<Fields> {
        let (work, types) = (self.recording.work(), &self.declared.types);
        let extent = task.operation.elements()?.extent(&task.range);
        match *work.arguments_of(task) {
            [Argument::Global(to), Argument::Value(value)] if extent == (0, to.bytes) => {
                let (scalar, pattern) = (types[to.resource], work.value(value));
                let element = pattern.repeat(scalar.size() / pattern.len());
                Some(vec![("fill", self.buffer(to, None)), ("value", number(scalar, &element)?)])
            }
            [Argument::Global(from), Argument::Global(to)]
                if extent == (0, to.bytes) && types[from.resource] == types[to.resource] && from.key() != to.key() =>
            {
                Some(vec![("copy", self.buffer(from, None)), ("to", self.buffer(to, None))])
            }
            _ => None,
        }
    }

    fn launch(&self, task: &Task, kernel: String) -> Result<Fields> {
        let (work, range) = (self.recording.work(), &task.range);
        let case = &self.recording.case_kernels()[task.case];
        let sides = |all: [u64; 3]| match all[..usize::from(range.dimensions).max(1)] {
            [only] => json!(only),
            ref several => json!(several),
        };
        let mut fields = vec![("kernel", kernel.into()), ("global", sides(range.global))];
        let (local, offset) = task.given_dims();
        fields.extend(local.map(|local| ("local", sides(local.padded(1)))));
        fields.extend(task.leaves_group_to_driver.then_some(("local", Value::Null)));
        fields.extend(offset.map(|offset| ("offset", sides(offset.padded(0)))));

        let mut samplers = case.samplers.iter();
        let mut args = Vec::new();
        for (&argument, param) in work.arguments_of(task).iter().zip(&case.kernel.info().params) {
            args.push(match argument {
                Argument::Global(span) | Argument::Constant(span) => self.buffer(span, promise(span, param.kind)),
                Argument::Fetched(span) => self.element(span, param.kind)?,
                Argument::Null => Value::Null,
                Argument::Local(bytes) => json!({"local": bytes}),
                Argument::Value(value) => by_value(param.kind, work.value(value)),
                Argument::Image { image, span } => match (&self.declared.image_names[image], promise(span, param.kind))
                {
                    (name, Some(access)) => json!({"image": name, "access": access}),
                    (name, None) => json!(name),
                },
                Argument::Sampler => sampler(*samplers.next().or_internal("a case lacks a sampler")?)?,
            });
        }
        fields.push(("args", args.into()));
        Ok(fields)
    }

    fn element(&self, span: Span, kind: ParamKind) -> Result<Value> {
        let (name, held) = (&self.declared.names[span.resource], self.declared.types[span.resource]);
        match kind {
            ParamKind::Value(ValueType::Number(wanted, _)) if held.same_but_for_sign(wanted) => {
                Ok(json!({"buffer": name, "at": span.start / span.bytes}))
            }
            _ => Err(Error::Input(format!("it takes a scalar from `{name}`, which other tasks use as another type"))),
        }
    }

    fn buffer(&self, span: Span, access: Option<&str>) -> Value {
        let name = &self.declared.names[span.resource];
        let is_whole = span.bytes == self.recording.memories()[span.resource].bytes();
        let size = self.declared.types[span.resource].size() as u64;
        let mut slice = match access {
            None if is_whole && span.promised().is_none() => return json!(name),
            _ if is_whole => json!({"buffer": name}),
            _ => json!({"buffer": name, "start": span.start / size, "len": span.bytes / size}),
        };
        if let Some(access) = access {
            slice["access"] = access.into();
        }
        if let Some(bytes) = span.promised() {
            slice["touches"] = json!({"start": bytes.start / size, "len": (bytes.end - bytes.start) / size});
        }
        slice
    }
}

/// The `access` without which the argument would be taken for another kind of touch.
fn promise(span: Span, kind: ParamKind) -> Option<&'static str> {
    let is_written = match kind {
        ParamKind::Pointer { is_written, .. } => is_written,
        ParamKind::Image(image) => image.access != ImageAccess::ReadOnly,
        _ => false,
    };
    match span.touch {
        Touch::Shared => Some("shared"),
        Touch::Read if is_written => Some("read"),
        _ => None,
    }
}

fn by_value(kind: ParamKind, bytes: &[u8]) -> Value {
    let readable = if let ParamKind::Value(ValueType::Number(scalar, 1)) = kind { number(scalar, bytes) } else { None };
    readable.unwrap_or_else(|| json!({"bytes": bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>()}))
}

/// `None` where no JSON number gives back the same bits.
fn number(scalar: ScalarType, bytes: &[u8]) -> Option<Value> {
    if bytes.len() != scalar.size() {
        return None;
    }
    let text = scalar.format(bytes);
    let number: Value = if scalar.is_float() { text.parse::<f64>().ok()?.into() } else { text.parse().ok()? };
    // A float is read through a double, so for a few its shortest decimal rounds to the neighbour.
    (encode_literal(&number.to_string(), scalar)?.ok()?[..] == *bytes).then_some(number)
}

fn sampler(sampler: Sampler) -> Result<Value> {
    let (is_normalized, addressing, filter) = sampler.settings();
    let (addressing, filter) = (word(ADDRESSING, &addressing)?, word(FILTERS, &filter)?);
    Ok(json!({"sampler": {"normalized": is_normalized, "addressing": addressing, "filter": filter}}))
}
