//! How a buffer's bytes are read as elements, and those as numbers.

use crate::ScalarType;
use crate::engine::{Compound, Memory, Recording};
use crate::source::ParamKind;
use crate::work::{By, Resource};

#[derive(Clone)]
pub(super) struct Elements {
    pub scalar: ScalarType,
    pub compound: Option<Compound>,
}

/// One number of an element.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub offset: usize,
    pub scalar: ScalarType,
    /// `None` for a plain number, or a byte of a record that is in no field.
    pub field: Option<&'a str>,
}

impl From<ScalarType> for Elements {
    fn from(scalar: ScalarType) -> Self {
        Self { scalar, compound: None }
    }
}

impl Elements {
    /// That of a caller's buffer is taken from a kernel that uses it.
    pub fn of_each(recording: &Recording) -> By<Resource, Self> {
        let work = recording.work();
        let mut scalars = recording.memories().map(Memory::scalar);
        for (id, task) in work.tasks().entries() {
            for (argument, param) in work.arguments_of(task).iter().zip(&recording.kernel(id).info().params) {
                if let (Some(span), ParamKind::Pointer { element: Some((scalar, _)), .. }) =
                    (argument.buffer(), param.kind)
                    && work.resources()[span.resource].bytes.is_multiple_of(scalar.size() as u64)
                {
                    scalars[span.resource].get_or_insert(scalar);
                }
            }
        }
        let of = |(scalar, memory): (&Option<ScalarType>, &Memory)| Self {
            scalar: scalar.unwrap_or(ScalarType::UChar),
            compound: memory.compound().cloned(),
        };
        scalars.iter().zip(recording.memories().iter()).map(of).collect()
    }

    /// For some bytes of the buffer, which are plain numbers if they cut through an element.
    pub fn within(&self, start: u64, bytes: usize) -> Self {
        let is_whole = (start as usize).is_multiple_of(self.size()) && bytes.is_multiple_of(self.size());
        if is_whole { self.clone() } else { self.scalar.into() }
    }

    pub fn size(&self) -> usize {
        self.compound.as_ref().map_or(self.scalar.size(), |compound| compound.size(self.scalar))
    }

    /// Together they have every byte of an element.
    pub fn parts(&self) -> Vec<Part<'_>> {
        let part = |offset, field| Part { offset, scalar: self.scalar, field };
        match &self.compound {
            None => vec![part(0, None)],
            Some(Compound::Complex) => vec![part(0, Some("real")), part(self.scalar.size(), Some("imag"))],
            Some(Compound::Record { size, fields }) => {
                let (mut parts, mut end) = (Vec::new(), 0);
                for field in fields.iter() {
                    parts.extend((end..field.offset).map(|offset| part(offset, None)));
                    end = field.offset + field.count * field.scalar.size();
                    let (scalar, name) = (field.scalar, Some(field.name.trim_start_matches('.')));
                    parts.extend((field.offset..end).step_by(scalar.size()).map(|offset| Part {
                        offset,
                        scalar,
                        field: name,
                    }));
                }
                parts.extend((end..*size).map(|offset| part(offset, None)));
                parts
            }
        }
    }

    /// Such as `x[3]` or `x[3].mass`.
    pub fn name(&self, buffer: &str, index: usize, part: Part<'_>) -> String {
        match (part.field, &self.compound) {
            (Some(field), _) => format!("{buffer}[{index}].{field}"),
            (None, Some(_)) => format!("byte {} of {buffer}[{index}]", part.offset),
            (None, None) => format!("{buffer}[{index}]"),
        }
    }
}

impl Part<'_> {
    pub fn of(self, element: &[u8]) -> &[u8] {
        &element[self.offset..][..self.scalar.size()]
    }
}
