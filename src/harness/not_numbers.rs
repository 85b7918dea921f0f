//! Warns of NaNs in the results. Strategies that agree on them may still all be wrong, and hide a difference.

use super::compare::last_writer;
use super::elements::{Elements, Part};
use super::replica::Contents;
use super::tolerance::float;
use crate::engine::Recording;
use crate::work::{By, Id, Resource};

/// NaNs spread, so the first few buffers tell the story.
const MOST_NAMED: usize = 3;

/// For the written buffers of `contents` that every strategy `shares`.
pub(super) fn warnings(
    recording: &Recording,
    types: &By<Resource, Elements>,
    contents: &Contents,
    shares: impl Fn(Id<Resource>) -> bool,
) -> Vec<String> {
    let is_written = recording.work().written_resources();
    let results = types.entries().filter(|&(resource, _)| is_written[resource] && shares(resource));
    let mut found = results.filter_map(|(resource, elements)| {
        let floats: Vec<Part> = elements.parts().into_iter().filter(|part| part.scalar.is_float()).collect();
        floats.first()?;
        let first_nan = |element| floats.iter().copied().find(|part| float(part.scalar, part.of(element)).is_nan());
        let all = contents[resource].chunks_exact(elements.size()).enumerate();
        let mut places = all.filter_map(|(index, element)| Some((index, first_nan(element)?)));
        Some((resource, places.next()?, 1 + places.count()))
    });
    let describe = |(resource, (index, part), count): (Id<Resource>, (usize, Part), usize)| {
        let writer = last_writer(recording, resource, (index * types[resource].size()) as u64);
        let by = writer.map(|task| format!("; last written by {}", recording.label(task))).unwrap_or_default();
        format!(
            "{} is NaN under every strategy (elements that are: {count}{by}), so their agreement there shows little",
            types[resource].name(&recording.resource_name(resource), index, part)
        )
    };
    let mut warnings: Vec<_> = found.by_ref().take(MOST_NAMED).map(describe).collect();
    match found.count() {
        0 => {}
        1 => warnings.push("one more buffer holds NaNs".into()),
        more => warnings.push(format!("{more} more buffers hold NaNs")),
    }
    warnings
}
