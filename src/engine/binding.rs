//! Checks an argument against its parameter, and records it.

use std::sync::Arc;

use super::arg::Value;
use super::{Access, AnyBuffer, Arg, Kernel, Recording, Region, Session};
use crate::schedule::{Argument, Span, Touch};
use crate::source::{ImageAccess, ParamKind, Space, ValueType};
use crate::{Sampler, ScalarType};

fn touch(access: Option<Access>, is_written: bool) -> Touch {
    match access {
        Some(Access::Shared) => Touch::Shared,
        None if is_written => Touch::Write,
        _ => Touch::Read,
    }
}

impl Recording {
    /// Appends a valid scalar or buffer of the engine's; false for anything else.
    /// It is [`Self::bind`] for the commonest cases, with no large value moved through the stack.
    #[inline(always)]
    pub(super) fn push_common(&mut self, session: &Arc<Session>, kind: &ParamKind, arg: &mut Arg) -> bool {
        match (kind, &arg.value) {
            (&ParamKind::Value(ValueType::Number(wanted, 1)), &Value::Scalar(given, bits))
                if wanted == given && arg.access.is_none() && self.work.values.len() < 1 << 31 =>
            {
                let at = self.work.values.len();
                self.work.values.extend_from_slice(&bits.to_ne_bytes());
                self.work.arguments.push(Argument::Value { at: at as u32, bytes: given.size() as u32 });
            }
            (&ParamKind::Pointer { space: Space::Global, element, is_written }, Value::Own(buffer))
                if Arc::ptr_eq(&buffer.allocation.session, session)
                    && element.is_none_or(|element| element == (buffer.allocation.scalar, 1)) =>
            {
                let (start, bytes, touch) = (buffer.start, buffer.bytes, touch(arg.access, is_written));
                // Moved, not cloned: counting references is a good part of the cost of a task.
                let Value::Own(AnyBuffer { allocation, .. }) = std::mem::replace(&mut arg.value, Value::Null) else {
                    return false;
                };
                let resource = self.own_resource(allocation);
                self.work.arguments.push(Argument::Global(Span { resource, touch, start, bytes }));
            }
            _ => return false,
        }
        true
    }

    fn value(&mut self, bytes: &[u8]) -> Result<Argument, String> {
        let end = u32::try_from(self.work.values.len() + bytes.len())
            .map_err(|_| "the batch's by-value arguments pass the limit of 4 GiB")?;
        self.work.values.extend_from_slice(bytes);
        Ok(Argument::Value { at: end - bytes.len() as u32, bytes: bytes.len() as u32 })
    }

    /// A sampler's value is not part of the argument, and is handed to `on_sampler`.
    pub(super) fn bind(
        &mut self,
        kernel: &Kernel,
        kind: ParamKind,
        mut arg: Arg,
        on_sampler: impl FnOnce(Sampler),
    ) -> Result<Argument, String> {
        arg.value = match arg.value {
            Value::Own(buffer) => Value::Buffer(buffer.into()),
            Value::Scalar(scalar, bits) => Value::Plain(Some((scalar, 1)), bits.to_ne_bytes()[..scalar.size()].into()),
            other => other,
        };
        let touch = |is_written| touch(arg.access, is_written);
        if arg.access.is_some() && !matches!(arg.value, Value::Buffer(_) | Value::Image(_) | Value::Null) {
            return Err("only a buffer or an image can have an `access`".into());
        }
        Ok(match (kind, arg.value) {
            (
                ParamKind::Pointer { space: space @ (Space::Global | Space::Constant), element, is_written },
                Value::Buffer(region),
            ) => {
                let view = kernel.session().adopt(region)?;
                check_pointer(&kind, element, view.scalar, view.start)?;
                let span = self.span(view, touch(is_written));
                if space == Space::Global { Argument::Global(span) } else { Argument::Constant(span) }
            }
            (ParamKind::Pointer { space: Space::Global | Space::Constant, .. }, Value::Null) => Argument::Null,
            (ParamKind::Pointer { space: Space::Local, .. }, Value::Local(bytes)) => {
                let most = kernel.session().device.profile.local_bytes;
                let fitting = u32::try_from(bytes).ok().filter(|&bytes| (1..=most).contains(&bytes.into()));
                Argument::Local(fitting.ok_or_else(|| {
                    format!("local memory must be from 1 to {most} bytes on this device, not {bytes}")
                })?)
            }
            (ParamKind::Value(wanted), Value::Plain(given, bytes)) if takes(wanted, given, bytes.len()) => {
                match (wanted, given) {
                    (ValueType::Number(to, 1), Some((from, _))) if to != from => {
                        self.value(&convert(&bytes, from, to)?[..to.size()])?
                    }
                    _ => self.value(&bytes)?,
                }
            }
            (ParamKind::Image(wanted), Value::Image(image))
                if !image.as_ref().is_ok_and(|image| image.shape.kind != wanted.kind) =>
            {
                let image = image?;
                if !image.belongs_to(kernel.session()) {
                    return Err("the image belongs to another engine or OpenCL context".into());
                }
                let view = kernel.session().adopt(Region::from(image.view()))?;
                Argument::Image {
                    span: self.span(view, touch(wanted.access != ImageAccess::ReadOnly)),
                    image: self.image(image),
                }
            }
            (ParamKind::Sampler, Value::Sampler(sampler)) => {
                on_sampler(
                    Some(sampler?)
                        .filter(|sampler| sampler.is_valid())
                        .ok_or("a sampler that repeats needs normalized coordinates")?,
                );
                Argument::Sampler
            }
            (_, value) => return Err(format!("it is {kind}, but was given {:?}", Arg { value, access: None })),
        })
    }
}

/// Some drivers abort, with no error, when a launch needs more local memory than there is.
#[inline]
pub(super) fn check_local_memory(kernel: &Kernel, arguments: &[Argument]) -> Result<(), String> {
    if !kernel.info().uses.is_cooperative() {
        return Ok(());
    }
    let most = kernel.session().device.profile.local_bytes;
    let needed = arguments
        .iter()
        .map(|argument| if let Argument::Local(bytes) = argument { u64::from(*bytes) } else { 0 })
        .sum::<u64>()
        + kernel.facts().local_bytes;
    if needed > most {
        Err(format!("it needs {needed} bytes of local memory, but the device has {most}"))
    } else {
        Ok(())
    }
}

#[inline]
pub(super) fn check_pointer(
    kind: &ParamKind,
    element: Option<(ScalarType, u8)>,
    held: Option<ScalarType>,
    start: u64,
) -> Result<(), String> {
    let Some((scalar, lanes)) = element.filter(|(scalar, _)| held != Some(*scalar) || start != 0) else {
        return Ok(());
    };
    let takes_any = scalar.size() == 1 && lanes == 1;
    if let Some(held) = held.filter(|&held| !held.same_but_for_sign(scalar) && held != ScalarType::UChar && !takes_any)
    {
        return Err(format!("it is {kind}, but the buffer holds {held} values"));
    }
    let size = scalar.vector_size(lanes) as u64;
    if start & (size - 1) != 0 {
        return Err(format!("it is {kind}, so a slice must start on a multiple of {size} bytes, not at byte {start}"));
    }
    Ok(())
}

#[inline]
fn takes(wanted: ValueType, given: Option<(ScalarType, u8)>, bytes: usize) -> bool {
    match (wanted, given) {
        (ValueType::Number(to, 1), Some((from, 1))) => to == from || (!to.is_float() && !from.is_float()),
        (ValueType::Number(to, lanes), Some((from, given))) => to.same_but_for_sign(from) && lanes == given,
        _ => bytes > 0 && wanted.size().is_none_or(|size| size == bytes),
    }
}

/// An integer as another integer type, at the start of the result.
fn convert(bytes: &[u8], from: ScalarType, to: ScalarType) -> Result<[u8; 16], String> {
    let is_negative = !from.is_unsigned() && bytes[bytes.len() - 1] >= 0x80;
    let mut wide = [if is_negative { 0xff } else { 0 }; 16];
    wide[..bytes.len()].copy_from_slice(bytes);
    let (value, bits) = (i128::from_le_bytes(wide), 8 * to.size());
    let range = if to.is_unsigned() { 0..1 << bits } else { -(1 << (bits - 1))..1 << (bits - 1) };
    if range.contains(&value) { Ok(wide) } else { Err(format!("{value} does not fit its type, {to}")) }
}
