//! Finds reads of a temporary that nothing wrote.

use super::replica::Contents;
use crate::ScalarType;
use crate::engine::Recording;
use crate::work::{Argument, By, Id, Resource, Task};

/// What a temporary holds before a run. An integer stays small, since it may be used as an index.
#[derive(Clone, Copy)]
pub(super) enum Filling {
    Zeros,
    Ones,
    NotNumbers,
}

/// Gives these temporaries their first contents.
pub(super) fn fill(contents: &mut Contents, recording: &Recording, resources: &[Id<Resource>], filling: Filling) {
    for &resource in resources {
        let memory = &recording.memories()[resource];
        let scalar = memory.scalar().unwrap_or(ScalarType::UChar);
        let (float, integer) = match filling {
            Filling::Zeros => (0.0, 0u64),
            Filling::Ones => (1.0, 1),
            Filling::NotNumbers => (f64::NAN, 2),
        };
        let element = match scalar {
            ScalarType::Half => half::f16::from_f64(float).to_ne_bytes().to_vec(),
            ScalarType::Float => (float as f32).to_ne_bytes().to_vec(),
            ScalarType::Double => float.to_ne_bytes().to_vec(),
            _ => integer.to_le_bytes()[..scalar.size()].to_vec(),
        };
        contents[resource] = element.repeat(memory.bytes() as usize / scalar.size());
    }
}

pub(super) fn temporaries(recording: &Recording) -> Vec<Id<Resource>> {
    recording.memories().ids().filter(|&resource| recording.memories()[resource].is_temporary()).collect()
}

/// The first task that only reads a temporary, to which no task before it may write.
pub(super) fn read_before_any_write(recording: &Recording) -> Option<(Id<Task>, Id<Resource>)> {
    let work = recording.work();
    // Under a condition it may never run, or only after a later task has.
    work.control().is_empty().then_some(())?;
    let mut is_unwritten: By<Resource, bool> = work.resources().map(|resource| resource.is_temporary);
    for (id, task) in work.tasks().entries().filter(|(_, task)| task.range.items() > 0) {
        let used =
            work.arguments_of(task).iter().zip(&recording.kernel(id).info().params).filter(|(_, param)| param.is_used);
        let mut spans = used.filter_map(|(argument, _)| argument.touched()).filter(|span| span.bytes > 0);
        spans.clone().filter(|span| span.touch.writes()).for_each(|span| is_unwritten[span.resource] = false);
        if let Some(span) = spans.find(|span| is_unwritten[span.resource]) {
            return Some((id, span.resource));
        }
    }
    None
}

/// The last task up to this position that is given the resource.
pub(super) fn last_user(recording: &Recording, resource: Id<Resource>, up_to: usize) -> Id<Task> {
    let work = recording.work();
    let is_given =
        |task: &Task| work.arguments_of(task).iter().filter_map(Argument::span).any(|span| span.resource == resource);
    Id::new((**work.tasks())[..=up_to].iter().rposition(is_given).unwrap_or(up_to))
}
