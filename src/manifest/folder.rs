//! The manifest's folder, and the files in it that an `each` stands for.

use std::cell::RefCell;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::arrays::is_name_character;
use super::fault::{Checked, quoted};
use super::limits;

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
    pub fn of(manifest: &Path) -> Self {
        Self { path: manifest.parent().unwrap_or(Path::new("")).into(), listings: RefCell::default() }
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
        let fixed = pattern[..pattern.find(['*', '?', '[']).unwrap_or(pattern.len())].rfind('/').map_or(0, |at| at + 1);
        let (prefix, wild) = pattern.split_at(fixed);
        let root = Path::new(".").join(&self.path).join(prefix);
        let root = root.canonicalize().map_err(|error| {
            format!("no file matches {}: {}: {error}", quoted(pattern), self.path.join(prefix).display())
        })?;
        let whole = format!("{}/{wild}", glob::Pattern::escape(&root.to_string_lossy()));
        let paths =
            glob::glob(&whole).map_err(|error| format!("{} is not a file pattern: {}", quoted(pattern), error.msg))?;

        let is_hidden =
            |part: Component| matches!(part, Component::Normal(name) if name.as_encoded_bytes().starts_with(b"."));
        let mut files = Vec::new();
        for path in paths {
            let path = path.map_err(|error| error.to_string())?;
            let relative = path.strip_prefix(&root).unwrap_or(&path);
            if path.is_dir() || (relative.components().any(is_hidden) && !wild.starts_with('.')) {
                continue;
            }
            if files.len() == limits::ENTRIES {
                return Err(
                    format!("{} matches more files than the limit of {}", quoted(pattern), limits::ENTRIES).into()
                );
            }
            let stem = relative.with_extension("");
            let name = stem.to_string_lossy().replace(|c| !is_name_character(c), "_");
            files.push(Match { name, path: format!("{prefix}{}", relative.display()) });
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
