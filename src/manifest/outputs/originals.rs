//! The files that a manifest was loaded from, so that no result is written over one unawares.

use std::fs;
use std::path::{Component, Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::{Error, Result};

pub struct Originals {
    pub manifest: Option<PathBuf>,
    pub sources: Vec<PathBuf>,
    /// Those of `file`.
    pub inputs: Vec<PathBuf>,
    /// Those of `expect`.
    pub expected: Vec<PathBuf>,
}

impl Originals {
    /// Refuses to replace the manifest or a source. Data may be meant to be updated in place, so that is a warning.
    pub fn check_replacing(&self, paths: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        let identify = |path: PathBuf| Some((identity(&once_folders_are_made(&path))?, path));
        let existing: FxHashMap<_, _> = paths.into_iter().filter_map(identify).collect();
        if existing.is_empty() {
            return Ok(());
        }
        let replacer_of = |original: &PathBuf| existing.get(&identity(original)?);
        for (role, originals) in [("the manifest", self.manifest.as_slice()), ("a source", &self.sources)] {
            if let Some(path) = originals.iter().find_map(replacer_of) {
                return Err(Error::Input(format!(
                    "{} is {role}, and is never written over; choose another name or folder",
                    path.display()
                )));
            }
        }
        for (role, originals) in [("an input", &self.inputs), ("an `expect` file", &self.expected)] {
            let mut replaced: Vec<_> = originals.iter().filter_map(replacer_of).collect();
            replaced.sort_unstable();
            replaced.dedup();
            match &replaced[..] {
                [] => {}
                [path] => log::warn!("replacing {}, which is {role} of the manifest", path.display()),
                [path, others @ ..] => {
                    log::warn!("replacing {} and {} more, each {role} of the manifest", path.display(), others.len());
                }
            }
        }
        Ok(())
    }
}

/// `new/../job.json` leads nowhere yet, but writing makes the folder `new` first.
fn once_folders_are_made(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::from(".");
    for component in path.components() {
        if component == Component::ParentDir && !resolved.exists() {
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    resolved
}

/// What is the same for a regular file under every spelling, and through every link.
#[cfg(unix)]
fn identity(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    let metadata = fs::metadata(path).ok()?;
    metadata.is_file().then(|| (metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
fn identity(path: &Path) -> Option<PathBuf> {
    fs::canonicalize(path).ok().filter(|path| path.is_file())
}
