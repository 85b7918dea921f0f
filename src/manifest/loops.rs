//! `count`, `repeat` and `each`: how many times an entry stands, and what its strings see each time.

use std::cell::RefCell;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::arrays::is_name_character;
use super::fault::{Checked, Locate, quoted};
use super::json::Node;
use super::keys::Keys;
use super::limits;
use super::scope::{Scope, with_slashes};

pub const LOOP_KEYS: Keys = &["count", "repeat", "each"];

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

pub struct Loop<'a> {
    pub len: usize,
    /// The index's name; none if the entry is not a loop, and so stands once.
    name: Option<&'a str>,
    files: Option<Rc<[Match]>>,
}

/// One turn of a loop.
pub struct Round<'a> {
    pub outer: Option<&'a Round<'a>>,
    pub name: Option<&'a str>,
    pub index: usize,
    pub file: Option<&'a Match>,
}

impl<'a> Loop<'a> {
    pub fn of(entry: Node<'a>, scope: Scope) -> Checked<Self> {
        let index = entry.get("index");
        let Some((key, value)) = entry.one_of(LOOP_KEYS)? else {
            return match index {
                Some(index) => Err(index.mistake("`index` needs a `count`, `repeat` or `each` beside it")),
                None => Ok(Self { len: 1, name: None, files: None }),
            };
        };
        let name = Some(index.map_or(Ok("i"), index_name)?);
        if key == "each" {
            let files = scope.folder.list(&scope.text(value)?).at(value)?;
            return Ok(Self { len: files.len(), name, files: Some(files) });
        }
        match scope.size(value).about(|| format!("`{key}`"))? {
            len @ ..=limits::ENTRIES => Ok(Self { len, name, files: None }),
            len => Err(value.mistake(format!("`{key}` is {len}, and the limit is {}", limits::ENTRIES))),
        }
    }

    pub fn round<'r>(&'r self, index: usize, outer: Option<&'r Round<'r>>) -> Round<'r> {
        Round { outer, name: self.name, index, file: self.files.as_ref().map(|files| &files[index]) }
    }

    pub fn run(&self, scope: Scope, mut body: impl FnMut(Scope) -> Checked<()>) -> Checked<()> {
        (0..self.len).try_for_each(|index| body(Scope { round: Some(&self.round(index, scope.round)), ..scope }))
    }
}

fn index_name(node: Node<'_>) -> Checked<&str> {
    let name = node.string()?;
    let is_word = name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let is_taken = ["name", "file", "nan", "inf", "infinity"].contains(&name.to_lowercase().as_str());
    if is_word && !is_taken {
        Ok(name)
    } else {
        Err(node.mistake(format!("{} cannot name an index; try `t`", quoted(name))))
    }
}

impl Folder {
    pub fn of(manifest: &Path) -> Self {
        Self { path: manifest.parent().unwrap_or(Path::new("")).into(), listings: RefCell::default() }
    }

    fn list(&self, pattern: &str) -> Checked<Rc<[Match]>> {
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
