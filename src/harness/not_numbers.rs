//! Warns of NaNs in the results. Strategies that agree on them may still all be wrong, and hide a difference.

use super::compare::last_writer;
use super::replica::Contents;
use super::tolerance::float;
use crate::ScalarType;
use crate::engine::Recording;
use crate::work::{By, Id, Resource};

/// NaNs spread, so the first few buffers tell the story.
const MOST_NAMED: usize = 3;

/// For the written buffers of `contents` that every strategy `shares`.
pub(super) fn warnings(
    recording: &Recording,
    types: &By<Resource, ScalarType>,
    contents: &Contents,
    shares: impl Fn(Id<Resource>) -> bool,
) -> Vec<String> {
    let is_written = recording.work().written_resources();
    let results = types.entries().filter(|&(resource, scalar)| scalar.is_float() && is_written[resource]);
    let mut found = results.filter(|&(resource, _)| shares(resource)).filter_map(|(resource, &scalar)| {
        let values = contents[resource].chunks_exact(scalar.size()).enumerate();
        let mut places = values.filter(|(_, value)| float(scalar, value).is_nan());
        Some((resource, places.next()?.0, 1 + places.count()))
    });
    let describe = |(resource, index, count): (Id<Resource>, usize, usize)| {
        let writer = last_writer(recording, resource, (index * types[resource].size()) as u64);
        let by = writer.map(|task| format!("; last written by {}", recording.label(task))).unwrap_or_default();
        format!(
            "{}[{index}] is NaN under every strategy (elements that are: {count}{by}), so their agreement there shows little",
            recording.resource_name(resource)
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
