//! Checks an argument against its parameter, and records it.

use std::sync::Arc;

use crate::device::Sampler;
use crate::engine::memory::{Heap, ImageObject, Region, View};
use crate::engine::module::Kernel;
use crate::engine::record::arg::{Access, Arg, Value};
use crate::engine::record::recording::Recording;
use crate::error::Mistake;
use crate::source::{ImageAccess, ParamKind, ScalarType, Space, ValueType};
use crate::work::{Argument, Span, Touch};

#[inline]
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
    pub(crate) fn push_common(&mut self, heap: &Arc<Heap>, kind: &ParamKind, arg: &mut Arg) -> bool {
        match (kind, &arg.value) {
            _ if arg.touches.is_some() => return false,
            (&ParamKind::Value(ValueType::Number(wanted, 1)), &Value::Scalar(given, bits))
                if wanted == given && arg.access.is_none() =>
            {
                let Some(value) = self.work.push_scalar(bits, given.size()) else { return false };
                self.work.push_argument(Argument::Value(value));
            }
            (&ParamKind::Pointer { space: Space::Global, element, is_written }, Value::Own(buffer))
                if buffer.belongs_to(heap) && element.is_none_or(|element| element == (buffer.scalar_type(), 1)) =>
            {
                // Moved, not cloned: counting references is a good part of the cost of a task.
                let Value::Own(buffer) = std::mem::replace(&mut arg.value, Value::Null) else { return false };
                let (allocation, start, bytes) = buffer.into_parts();
                let resource = self.objects.own_resource(&mut self.work, allocation);
                let touch = touch(arg.access, is_written);
                self.work.push_argument(Argument::Global(Span::new(resource, touch, start, bytes)));
            }
            _ => return false,
        }
        true
    }

    /// A sampler's value is not part of the argument, and is handed to `on_sampler`.
    pub(crate) fn bind(
        &mut self,
        heap: &Arc<Heap>,
        kind: ParamKind,
        Arg { value, access, touches }: Arg,
        on_sampler: impl FnOnce(Sampler),
    ) -> Result<Argument, Mistake> {
        let value = value.into_general();
        if access.is_some() && !matches!(value, Value::Buffer(_) | Value::Image(_) | Value::Null) {
            return Err(Mistake::AccessOfValue);
        }
        if touches.is_some() && !matches!(value, Value::Buffer(_)) {
            return Err(Mistake::TouchesOfOther(value.given()));
        }
        match (kind, value) {
            (
                ParamKind::Pointer { space: space @ (Space::Global | Space::Constant), is_written, .. },
                Value::Buffer(region),
            ) => {
                let margins = touches.map_or(Ok([0; 2]), |elements| region.margins(*elements))?;
                let view = region.view_in(heap)?;
                check_pointer(kind, view.scalar, view.start)?;
                let span = Span { margins, ..self.objects.span(&mut self.work, view, touch(access, is_written)) };
                Ok(if space == Space::Global { Argument::Global(span) } else { Argument::Constant(span) })
            }
            (ParamKind::Pointer { space: Space::Global | Space::Constant, .. }, Value::Null) => Ok(Argument::Null),
            (ParamKind::Pointer { space: Space::Local, .. }, Value::Local(given)) => {
                let most = heap.profile().local_bytes;
                let fitting = u32::try_from(given).ok().filter(|&bytes| (1..=most).contains(&bytes.into()));
                fitting.map(Argument::Local).ok_or(Mistake::LocalArgument { given, most })
            }
            (ParamKind::Value(wanted), Value::Plain(given, bytes)) if takes(wanted, given, bytes.len()) => {
                let value = match (wanted, given) {
                    (ValueType::Number(to, 1), Some((from, _))) if to != from => {
                        self.work.push_value(&convert(&bytes, from, to)?[..to.size()])
                    }
                    _ => self.work.push_value(&bytes),
                };
                value.map(Argument::Value).ok_or(Mistake::ValuesTooLarge)
            }
            (ParamKind::Value(ValueType::Number(wanted, 1)), Value::Fetched(region, index)) => {
                let element = element_of(region.view_in(heap)?, index, wanted)?;
                Ok(Argument::Fetched(self.objects.span(&mut self.work, element, Touch::Read)))
            }
            (kind, Value::Fetched(..)) => Err(Mistake::FetchedKind(kind)),
            (ParamKind::Image(_), Value::Image(Err(mistake))) | (ParamKind::Sampler, Value::Sampler(Err(mistake))) => {
                Err(*mistake)
            }
            (ParamKind::Image(wanted), Value::Image(Ok(image))) if image.shape().kind == wanted.kind => {
                self.bind_image(heap, image, touch(access, wanted.access != ImageAccess::ReadOnly))
            }
            (ParamKind::Sampler, Value::Sampler(Ok(sampler))) => {
                if !sampler.is_valid() {
                    return Err(Mistake::RepeatingSampler);
                }
                on_sampler(sampler);
                Ok(Argument::Sampler)
            }
            (wanted, value) => Err(Mistake::ArgumentKind { wanted, given: value.given() }),
        }
    }

    fn bind_image(&mut self, heap: &Arc<Heap>, image: Arc<ImageObject>, touch: Touch) -> Result<Argument, Mistake> {
        if !image.belongs_to(heap) {
            return Err(Mistake::ImageOfAnotherEngine);
        }
        let view = Region::from(image.view()).view_in(heap)?;
        let span = self.objects.span(&mut self.work, view, touch);
        Ok(Argument::Image { span, image: self.objects.image(&mut self.work, image) })
    }
}

/// Some drivers abort, with no error, when a launch needs more local memory than there is.
#[inline]
pub(crate) fn check_local_memory(kernel: &Kernel, arguments: &[Argument]) -> Result<(), Mistake> {
    if !kernel.info().uses.is_cooperative() {
        return Ok(());
    }
    let asked = |argument: &Argument| if let Argument::Local(bytes) = argument { u64::from(*bytes) } else { 0 };
    let needed = arguments.iter().map(asked).sum::<u64>() + kernel.facts().local_bytes;
    let most = kernel.heap().profile().local_bytes;
    if needed > most { Err(Mistake::LocalMemory { needed, most }) } else { Ok(()) }
}

/// Whether a pointer can point this far into a buffer that holds such values.
pub(crate) fn check_pointer(wanted: ParamKind, held: Option<ScalarType>, start: u64) -> Result<(), Mistake> {
    let ParamKind::Pointer { element: Some((scalar, lanes)), .. } = wanted else { return Ok(()) };
    let takes_any = scalar.size() == 1 && lanes == 1;
    if let Some(held) = held.filter(|&held| !held.same_but_for_sign(scalar) && held != ScalarType::UChar && !takes_any)
    {
        return Err(Mistake::PointerType { wanted, held });
    }
    let size = scalar.vector_size(lanes) as u64;
    if start.is_multiple_of(size) { Ok(()) } else { Err(Mistake::PointerAlignment { wanted, size, start }) }
}

fn element_of(view: View, index: usize, wanted: ScalarType) -> Result<View, Mistake> {
    if !view.scalar.is_some_and(|held| held.same_but_for_sign(wanted)) {
        return Err(Mistake::FetchedType { wanted, held: view.scalar });
    }
    let (size, len) = (wanted.size() as u64, view.bytes / wanted.size() as u64);
    if (index as u64) < len {
        Ok(view.part(index as u64 * size, size))
    } else {
        Err(Mistake::NoSuchElement { index, len })
    }
}

fn takes(wanted: ValueType, given: Option<(ScalarType, u8)>, bytes: usize) -> bool {
    match (wanted, given) {
        (ValueType::Number(to, 1), Some((from, 1))) => to == from || (!to.is_float() && !from.is_float()),
        (ValueType::Number(to, lanes), Some((from, given))) => to.same_but_for_sign(from) && lanes == given,
        _ => bytes > 0 && wanted.size().is_none_or(|size| size == bytes),
    }
}

/// An integer as another integer type, at the start of the result.
fn convert(bytes: &[u8], from: ScalarType, to: ScalarType) -> Result<[u8; 16], Mistake> {
    let is_negative = !from.is_unsigned() && bytes[bytes.len() - 1] >= 0x80;
    let mut wide = [if is_negative { 0xff } else { 0 }; 16];
    wide[..bytes.len()].copy_from_slice(bytes);
    let (value, bits) = (i128::from_le_bytes(wide), 8 * to.size());
    let range = if to.is_unsigned() { 0..1 << bits } else { -(1 << (bits - 1))..1 << (bits - 1) };
    if range.contains(&value) { Ok(wide) } else { Err(Mistake::IntegerRange { value, scalar: to }) }
}
