//! Finds the files that a pattern matches.
//!
//! The `glob` crate matches each name, but the walk is ours: the crate's own follows links in circles, and passes over
//! names that are not UTF-8.

use std::collections::VecDeque;
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};

use glob::{Pattern, PatternError};
use rustc_hash::{FxHashMap, FxHashSet};

pub const WILDCARDS: [char; 3] = ['*', '?', '['];

/// A walk that comes by the same link more often than this is going round in circles.
const MOST_USES_OF_A_LINK: usize = 32;

pub struct FilePattern {
    parts: Vec<Part>,
    matches_hidden: bool,
}

/// What stands between two slashes.
enum Part {
    Literal(String),
    Wild(Pattern),
    /// `**`
    AnyFolders,
}

/// How often `**` matches a folder that links give several paths.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Visits {
    ByEveryPath,
    Once,
}

/// A folder by the path that the walk took to it, and by its path without links.
struct Visit {
    path: PathBuf,
    real: PathBuf,
}

impl FilePattern {
    pub fn new(text: &str) -> Result<Self, PatternError> {
        let parse = |part: &str| match part {
            "**" => Ok(Part::AnyFolders),
            _ if part.contains(WILDCARDS) => Pattern::new(part).map(Part::Wild),
            _ => Ok(Part::Literal(part.to_owned())),
        };
        let parts = text.split('/').map(parse).collect::<Result<_, _>>()?;
        Ok(Self { parts, matches_hidden: text.starts_with('.') })
    }

    /// The matching files. Each path begins with `root`.
    pub fn files_in(&self, root: &Path) -> Result<Vec<PathBuf>, String> {
        let mut paths = vec![root.to_owned()];
        for part in &self.parts {
            let mut matched = Vec::new();
            for folder in paths.iter().filter(|path| path.is_dir()) {
                matched.extend(self.matches_in(folder, part)?);
            }
            // With two `**`, one path can match in two ways.
            matched.sort_unstable();
            matched.dedup();
            paths = matched;
        }
        paths.retain(|path| !path.is_dir());
        Ok(paths)
    }

    fn matches_in(&self, folder: &Path, part: &Part) -> Result<Vec<PathBuf>, String> {
        match part {
            Part::Literal(name) => {
                let path = folder.join(name);
                let is_hidden = name.starts_with('.') && name != "." && name != "..";
                let is_match = path.symlink_metadata().is_ok() && (self.matches_hidden || !is_hidden);
                Ok(is_match.then_some(path).into_iter().collect())
            }
            Part::Wild(pattern) => {
                let mut entries = self.entries(folder)?;
                entries.retain(|entry| pattern.matches(&entry.file_name().to_string_lossy()));
                Ok(entries.iter().map(DirEntry::path).collect())
            }
            Part::AnyFolders => match self.folders_from(folder, Visits::ByEveryPath)? {
                Some(folders) => Ok(folders),
                None => Ok(self.folders_from(folder, Visits::Once)?.into_iter().flatten().collect()),
            },
        }
    }

    /// `start` and all the folders below it, or none if there is no end to their paths.
    fn folders_from(&self, start: &Path, visits: Visits) -> Result<Option<Vec<PathBuf>>, String> {
        let real_start = start.canonicalize().map_err(|error| about(start, error))?;
        let mut waiting = VecDeque::from([Visit { path: start.to_owned(), real: real_start.clone() }]);
        let mut seen = FxHashSet::default();
        let mut uses_of_link = FxHashMap::<PathBuf, usize>::default();
        let mut found = Vec::new();
        while let Some(Visit { path, real }) = waiting.pop_front() {
            if visits == Visits::Once && !seen.insert(real.clone()) {
                continue;
            }
            for entry in self.entries(&real)? {
                let kind = entry.file_type().map_err(|error| about(&entry.path(), error))?;
                if kind.is_dir() {
                    // Ahead of all links, so that a folder is first seen under its own name.
                    waiting.push_front(Visit { path: path.join(entry.file_name()), real: entry.path() });
                } else if kind.is_symlink() && entry.path().is_dir() {
                    let target = entry.path().canonicalize().map_err(|error| about(&entry.path(), error))?;
                    let leads_to_parent = real.starts_with(&target) || real_start.starts_with(&target);
                    if leads_to_parent {
                        continue;
                    }
                    let uses = uses_of_link.entry(entry.path()).or_default();
                    *uses += 1;
                    if *uses > MOST_USES_OF_A_LINK {
                        return Ok(None);
                    }
                    waiting.push_back(Visit { path: path.join(entry.file_name()), real: target });
                }
            }
            found.push(path);
        }
        Ok(Some(found))
    }

    /// Sorted, so that the walk is the same on every file system.
    fn entries(&self, folder: &Path) -> Result<Vec<DirEntry>, String> {
        let listed = fs::read_dir(folder).and_then(Iterator::collect);
        let mut entries: Vec<DirEntry> = listed.map_err(|error| about(folder, error))?;
        entries.retain(|entry| self.matches_hidden || !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_cached_key(DirEntry::file_name);
        Ok(entries)
    }
}

fn about(path: &Path, error: io::Error) -> String {
    format!("{}: {error}", path.display())
}
