//! What a batch's author may want to change.

use crate::engine::memory::{Heap, Memory};
use crate::engine::record::Recording;
use crate::schedule::{Fusion, Problem, Strategy, overruns};
use crate::source::Uses;
use crate::work::{Argument, Breach, By, Resource};

/// One warning for each kernel that is given many items but cannot tell them apart.
pub(crate) fn blind_kernels(recording: &Recording) -> impl Iterator<Item = String> {
    let mut is_named = By::repeat(false, recording.case_kernels().len());
    recording.work().tasks().entries().filter_map(move |(id, task)| {
        let items = task.range.items();
        let is_blind = items > 1 && !recording.kernel(id).info().uses.contains(Uses::ID);
        (is_blind && !std::mem::replace(&mut is_named[task.case], true)).then(|| {
            format!(
                "{} never reads its id but is launched on {items} items, so all do the same work; a `global` of 1 may be meant",
                recording.label(id)
            )
        })
    })
}

pub(crate) fn log_overruns(heap: &Heap, recording: &Recording) {
    if log::log_enabled!(log::Level::Warn) {
        let (work, cases) = (recording.work(), &recording.cases());
        let problem = Problem { work, cases, profile: heap.profile(), strategy: Strategy::Auto };
        overrun_warnings(recording, problem).for_each(|text| log::warn!("{text}"));
    }
}

/// One warning for each kernel that is sure to pass an end of a buffer.
pub(crate) fn overrun_warnings(recording: &Recording, problem: Problem<'_>) -> impl Iterator<Item = String> {
    overruns(problem).into_iter().map(|overrun| {
        let cost =
            if overrun.is_harmful { "So it runs solo, on a copy with room for that" } else { "That is undefined" };
        let remedy =
            ["guard that access", "guard the kernel with `if (i < n)`, or make the buffer as long as the range"];
        format!("{}. {cost}; {}", recording.describe_overrun(overrun), remedy[overrun.side])
    })
}

/// One warning for each kernel that is sure to leave a range that its task has promised.
pub(crate) fn refuted_promises(recording: &Recording) -> impl Iterator<Item = String> {
    let mut is_named = By::repeat(false, recording.case_kernels().len());
    recording.work().tasks().entries().filter_map(move |(id, task)| {
        let (parameter, span) = recording.promises(id).find(|(_, span)| span.is_refuted && !is_named[task.case])?;
        let Breach { byte, is_write, statement } = recording.breach(id, parameter)?;
        is_named[task.case] = true;
        Some(format!(
            "{}, at {}. So the promise is ignored, and the task is taken to touch all that it is given",
            recording.outside_promise(id, (parameter, span), byte, is_write),
            recording.kernel(id).place(statement),
        ))
    })
}

/// Whether there are any.
pub(crate) fn log_refuted_promises(recording: &Recording) -> bool {
    log::log_enabled!(log::Level::Warn) && refuted_promises(recording).inspect(|text| log::warn!("{text}")).count() > 0
}

/// The names of the engine's buffers and images that would never reach memory if they were temporaries.
pub(crate) fn could_be_temporary(recording: &Recording, problem: Problem<'_>) -> Vec<String> {
    // One that is written last is a result.
    let mut is_read_last: By<Resource, bool> = By::repeat(false, recording.memories().len());
    let running = problem.work.tasks().iter().filter(|task| task.range.items() > 0);
    for span in running.flat_map(|task| problem.work.arguments_of(task)).filter_map(Argument::span) {
        is_read_last[span.resource] = !span.touch.writes();
    }
    let (mut work, is_written) = (problem.work.clone(), problem.work.written_resources());
    for (resource, memory) in recording.memories().entries() {
        work.resources_mut()[resource].is_temporary |=
            is_written[resource] && is_read_last[resource] && !matches!(memory, Memory::Caller(_));
    }
    let unstored = Fusion::would_leave_unstored(Problem { work: &work, strategy: Strategy::Auto, ..problem });
    let kept = unstored.into_iter().filter(|&resource| !recording.memories()[resource].is_temporary());
    kept.map(|resource| recording.resource_name(resource)).collect()
}
