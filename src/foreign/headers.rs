//! A copy of the files that a source may include, taken when the program builds it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::engine::read_source_file;
use crate::source::{Answers, File, Input, preprocess};

/// What was at each path that an `#include` might name.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Headers(BTreeMap<PathBuf, Header>);

#[derive(Serialize, Deserialize)]
enum Header {
    Absent,
    /// The current folder and an `-I` folder have different files of this name, and drivers differ in which they take.
    Ambiguous,
    Present {
        folder: PathBuf,
        identity: Option<PathBuf>,
        bytes: Vec<u8>,
    },
}

impl Headers {
    /// Conditions are ignored, since only the driver knows some of their macros. So it may read more than a build does.
    ///
    /// The last of the input's include folders must be the current one.
    pub fn read(input: &Input) -> Self {
        let mut reader = Reader { input, headers: Self::default(), unscanned: input.files.clone() };
        if reader.scan() {
            preprocess(input, &Answers::default(), &mut |path| {
                reader.read(path);
                reader.headers.file(path).ok().flatten()
            });
            reader.scan();
        }
        reader.headers
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The file that was at this path, if there was one. It is an error if that is not known.
    pub fn file(&self, path: &Path) -> Result<Option<File>, String> {
        match self.0.get(path) {
            Some(Header::Absent) => Ok(None),
            Some(Header::Present { folder, identity, bytes }) => Ok(Some(File {
                identity: identity.clone(),
                ..File::new(&path.display().to_string(), Some(folder), bytes)
            })),
            Some(Header::Ambiguous) => Err(format!(
                "the current folder and an `-I` folder both have a header named {}, and only the driver knows which it took",
                path.file_name().unwrap_or_default().display()
            )),
            None => Err(format!("uberkernel has no copy of {} from the time of the build", path.display())),
        }
    }

    pub fn hash_into(&self, hasher: &mut blake3::Hasher) {
        for (path, header) in &self.0 {
            let content = match header {
                Header::Absent => blake3::hash(b"absent"),
                Header::Ambiguous => blake3::hash(b"ambiguous"),
                Header::Present { bytes, .. } => blake3::derive_key("present", bytes).into(),
            };
            hasher.update(path.as_os_str().as_encoded_bytes()).update(&[0]).update(content.as_bytes());
        }
    }
}

struct Reader<'a> {
    input: &'a Input,
    headers: Headers,
    unscanned: Vec<File>,
}

impl Reader<'_> {
    /// Reads all that the files name, and all that those name. Returns whether a macro gives one of the names.
    fn scan(&mut self) -> bool {
        let mut has_computed_name = false;
        while let Some(file) = self.unscanned.pop() {
            for name in included_names(&file.bytes) {
                has_computed_name |= name.is_none();
                let Some(name) = name else { continue };
                for folder in file.folder.iter().chain(&self.input.include_dirs) {
                    self.read(&folder.join(&name));
                }
            }
        }
        has_computed_name
    }

    fn read(&mut self, path: &Path) {
        if self.headers.0.contains_key(path) {
            return;
        }
        let file = path.is_file().then(|| read_source_file(path).ok()).flatten();
        // With a folder of `..` and links resolved, files that include each other lead to no new paths for ever.
        let header = match file.zip(path.parent().and_then(|folder| folder.canonicalize().ok())) {
            None => Header::Absent,
            Some(_) if self.is_ambiguous(path) => Header::Ambiguous,
            Some((file, folder)) => {
                self.unscanned.push(File { folder: Some(folder.clone()), ..file.clone() });
                Header::Present { folder, identity: file.identity, bytes: file.bytes.to_vec() }
            }
        };
        self.headers.0.insert(path.to_owned(), header);
    }

    fn is_ambiguous(&self, path: &Path) -> bool {
        let Some((current, given)) = self.input.include_dirs.split_last() else { return false };
        let mut names = self.input.include_dirs.iter().filter_map(|folder| path.strip_prefix(folder).ok());
        names.any(|name| {
            let in_folder = |folder: &PathBuf| folder.join(name).canonicalize().ok();
            in_folder(current).zip(given.iter().find_map(in_folder)).is_some_and(|(one, other)| one != other)
        })
    }
}

/// The name after each `#include` and `__has_include`, which is `None` if it is not in quotes or angle brackets.
fn included_names(text: &[u8]) -> impl Iterator<Item = Option<String>> {
    const WORD: &[u8] = b"include";
    let is_directive = |&at: &usize| text[..at].trim_ascii_end().ends_with(b"#") || text[..at].ends_with(b"__has_");
    memchr::memmem::find_iter(text, WORD).filter(is_directive).map(|at| {
        let rest = text[at + WORD.len()..].trim_ascii_start();
        let (open, rest) = rest.strip_prefix(b"(").unwrap_or(rest).trim_ascii_start().split_first()?;
        let close = [(b'"', b'"'), (b'<', b'>')].into_iter().find(|(known, _)| known == open)?.1;
        Some(String::from_utf8_lossy(&rest[..memchr::memchr2(close, b'\n', rest)?]).replace('\\', "/"))
    })
}
