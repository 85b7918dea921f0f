//! Puts together what is alike.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Those with equal keys together, in the order of the first of each.
pub(super) fn fold<T, K: Eq + Hash>(all: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut places, mut folds) = (FxHashMap::default(), Vec::new());
    for item in all {
        let place = *places.entry(key(&item)).or_insert(folds.len());
        folds.resize_with(folds.len().max(place + 1), Vec::new);
        folds[place].push(item);
    }
    folds
}
