//! The manifest's folder, and the files in it that an `each` stands for.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::arrays::is_name_character;
use super::pattern::{FilePattern, WILDCARDS};
use crate::manifest::syntax::{Checked, limits, quoted};

/// The manifest's folder. It lists each pattern once, so that buffers, tasks and outputs all see the same files.
pub struct Folder {
    pub path: PathBuf,
    listings: RefCell<FxHashMap<String, Rc<[Match]>>>,
}

/// A file that `each` found.
pub struct Match {
    pub name: String,
    pub path: String,
}

impl Folder {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), listings: RefCell::default() }
    }

    pub fn of(manifest: &Path) -> Self {
        Self::new(manifest.parent().unwrap_or(Path::new("")))
    }

    pub fn list(&self, pattern: &str) -> Checked<Rc<[Match]>> {
        if let Some(files) = self.listings.borrow().get(pattern) {
            return Ok(files.clone());
        }
        let files: Rc<[Match]> = self.search(&with_slashes(pattern))?.into();
        self.listings.borrow_mut().insert(pattern.to_owned(), files.clone());
        Ok(files)
    }

    fn search(&self, pattern: &str) -> Checked<Vec<Match>> {
        // The pattern's leading folders are no part of a file's name, and are not matched, so they may hold `[`.
        let fixed = pattern[..pattern.find(WILDCARDS).unwrap_or(pattern.len())].rfind('/').map_or(0, |at| at + 1);
        let (prefix, wild) = pattern.split_at(fixed);
        let root = Path::new(".").join(&self.path).join(prefix);
        let root = root.canonicalize().map_err(|error| {
            format!("no file matches {}: {}: {error}", quoted(pattern), self.path.join(prefix).display())
        })?;
        let wild = FilePattern::new(wild)
            .map_err(|error| format!("{} is not a file pattern: {}", quoted(pattern), error.msg))?;
        let paths = wild.files_in(&root)?;
        if paths.len() > limits::ENTRIES {
            return Err(format!("{} matches more files than the limit of {}", quoted(pattern), limits::ENTRIES).into());
        }
        let mut files = Vec::with_capacity(paths.len());
        for path in &paths {
            let relative = path.strip_prefix(&root).unwrap_or(path);
            let Some(text) = relative.to_str() else {
                return Err(
                    format!("{} matches {relative:?}, whose name is not UTF-8; rename it", quoted(pattern)).into()
                );
            };
            let name = relative.with_extension("").to_string_lossy().replace(|c| !is_name_character(c), "_");
            files.push(Match { name, path: format!("{prefix}{text}") });
        }
        if files.is_empty() {
            return Err(format!("no file matches {} in {}", quoted(pattern), root.display()).into());
        }
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        let mut names = FxHashMap::default();
        for file in &files {
            if let Some(other) = names.insert(&file.name, &file.path) {
                return Err(format!("{other} and {} would both be named `{}`; rename one", file.path, file.name).into());
            }
        }
        Ok(files)
    }
}

/// Turns backslashes into slashes, also the single ones of `data\b.npy` that JSON has read as escapes.
pub fn with_slashes(path: &str) -> String {
    let escapes = [('\\', "/"), ('\u{8}', "/b"), ('\u{c}', "/f"), ('\n', "/n"), ('\r', "/r"), ('\t', "/t")];
    escapes.into_iter().fold(path.to_owned(), |path, (from, to)| path.replace(from, to))
}
