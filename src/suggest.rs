//! "Did you mean" for misspelt names.

/// The candidate that `word` is most likely a slip for.
pub(crate) fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let most = word.len().div_ceil(3).min(4);
    let near = candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= most && candidate.len() <= 256);
    let scored = near.map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate));
    scored.filter(|(distance, _)| *distance <= most).min().map(|(_, candidate)| candidate)
}

/// A suggestion to end a message with, or nothing.
pub(crate) fn hint<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    closest(word, candidates).map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}
