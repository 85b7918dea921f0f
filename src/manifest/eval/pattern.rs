//! Finds the files that a pattern matches.
//!
//! `walkdir` lists the folders, and `glob` matches each name. `globset` would match bytes, so that `caf?.png` would pass
//! over `café.png` without a word.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use glob::{Pattern, PatternError};
use rustc_hash::{FxHashMap, FxHashSet};
use walkdir::{DirEntry, WalkDir};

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
                let is_match = |entry: &DirEntry| pattern.matches(&entry.file_name().to_string_lossy());
                let entries = self.walk(WalkDir::new(folder).min_depth(1).max_depth(1), is_match);
                entries.map(|entry| entry.map(DirEntry::into_path)).collect()
            }
            Part::AnyFolders => match self.folders_from(folder, Visits::ByEveryPath)? {
                Some(folders) => Ok(folders),
                None => Ok(self.folders_from(folder, Visits::Once)?.into_iter().flatten().collect()),
            },
        }
    }

    /// `start` and all the folders below it, or none if there is no end to their paths.
    fn folders_from(&self, start: &Path, visits: Visits) -> Result<Option<Vec<PathBuf>>, String> {
        let real_start = without_links(start)?;
        // A link waits until the tree that holds it is done, so that a folder is first seen under its own name.
        let mut trees = VecDeque::from([(start.to_owned(), real_start.clone())]);
        let mut seen = FxHashSet::default();
        let mut uses_of_link = FxHashMap::<PathBuf, usize>::default();
        let mut found = Vec::new();
        while let Some((tree, real_tree)) = trees.pop_front() {
            let mut is_new = |folder: &Path| visits == Visits::ByEveryPath || seen.insert(folder.to_owned());
            if !is_new(&real_tree) {
                continue;
            }
            let leads_on = |entry: &DirEntry| {
                if entry.path_is_symlink() {
                    entry.path().is_dir()
                } else {
                    entry.file_type().is_dir() && is_new(entry.path())
                }
            };
            // Sorted, so that the walk is the same on every file system.
            for entry in self.walk(WalkDir::new(&real_tree).min_depth(1).sort_by_file_name(), leads_on) {
                let entry = entry?;
                let path = tree.join(entry.path().strip_prefix(&real_tree).unwrap_or(entry.path()));
                if !entry.path_is_symlink() {
                    found.push(path);
                    continue;
                }
                let target = without_links(entry.path())?;
                let leads_to_parent = entry.path().starts_with(&target) || real_start.starts_with(&target);
                if !leads_to_parent {
                    let uses = uses_of_link.entry(entry.into_path()).or_default();
                    *uses += 1;
                    if *uses > MOST_USES_OF_A_LINK {
                        return Ok(None);
                    }
                    trees.push_back((path, target));
                }
            }
            found.push(tree);
        }
        Ok(Some(found))
    }

    /// The entries to keep, but for hidden ones.
    fn walk(
        &self,
        walk: WalkDir,
        mut keep: impl FnMut(&DirEntry) -> bool,
    ) -> impl Iterator<Item = Result<DirEntry, String>> {
        let is_shown =
            |entry: &DirEntry| self.matches_hidden || !entry.file_name().as_encoded_bytes().starts_with(b".");
        let entries = walk.into_iter().filter_entry(move |entry| is_shown(entry) && keep(entry));
        entries.map(|entry| entry.map_err(|error| error.to_string()))
    }
}

fn without_links(path: &Path) -> Result<PathBuf, String> {
    path.canonicalize().map_err(|error| format!("{}: {error}", path.display()))
}
