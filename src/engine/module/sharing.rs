//! Which sources can share an uber-kernel, and the options that it is then built with.

use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};

use crate::source::{Options, Unit};

/// Options that only allow a compiler something in a float's last bit or a zero's sign, or that ask for information.
/// A kernel is as right without them.
const DISPENSABLE: [&str; 4] = ["-cl-mad-enable", "-cl-no-signed-zeros", "-cl-kernel-arg-info", "-cl-nv-verbose"];

/// Equal for sources that can share a program without changing each other's meaning.
pub(super) fn family(options: &Options, stitch_options: &str, unit: Option<&Unit>) -> u64 {
    let mut hasher = DefaultHasher::new();
    stitch_options.split(' ').filter(|option| !DISPENSABLE.contains(option)).for_each(|it| it.hash(&mut hasher));
    if let Some(unit) = unit {
        // Before 1.2, enabling an extension changes the type of literals.
        if matches!(options.standard(), Some("CL1.0" | "CL1.1")) {
            unit.lasting_pragmas
                .iter()
                .for_each(|&pragma| unit.tokens.text(unit.tokens.list[pragma]).hash(&mut hasher));
        }
        // Not even a second copy of the same text may follow one that leaks.
        unit.leaks().then(|| RandomState::new().hash_one(())).hash(&mut hasher);
    }
    hasher.finish()
}

/// The options that all these sources of one family have. `None` if there is no source.
pub(crate) fn common_options<'a>(mut of_sources: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut common = Vec::from_iter(of_sources.next()?.split(' '));
    of_sources.for_each(|others| common.retain(|&option| others.split(' ').any(|other| other == option)));
    Some(common.join(" "))
}
