//! What to register: files or text, with defines and options.

use std::fmt::Display;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::ready::READY;
use crate::error::{Error, Mistake, Result, Subject};
use crate::source::{File, Input, MAX_SOURCE_BYTES, Options};
use crate::suggest;

#[derive(Clone, Debug)]
enum Origin {
    Files(Vec<PathBuf>),
    Code(Vec<u8>),
    Ready(String),
}

/// OpenCL C to register with [`Engine::register`](crate::Engine::register). Nothing is read or checked before that.
///
/// ```
/// let source = uberkernel::Source::file("blas.cl").define("T", "float").define("N", 4).option("-cl-mad-enable");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Source {
    origin: Origin,
    name: Option<String>,
    base_dir: PathBuf,
    defines: Vec<(String, String)>,
    include_dirs: Vec<PathBuf>,
    options: Vec<String>,
    pub(super) suits_any_options: bool,
}

impl Source {
    fn new(origin: Origin) -> Self {
        Self {
            origin,
            name: None,
            base_dir: PathBuf::new(),
            defines: Vec::new(),
            include_dirs: Vec::new(),
            options: Vec::new(),
            suits_any_options: false,
        }
    }

    /// One file.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::files([path])
    }

    /// Several files, read one after another as one source.
    pub fn files(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self::new(Origin::Files(paths.into_iter().map(Into::into).collect()))
    }

    /// The text itself.
    pub fn code(text: impl Into<String>) -> Self {
        Self::of_bytes(text.into().into_bytes())
    }

    /// The text itself, in whatever encoding.
    pub(crate) fn of_bytes(text: Vec<u8>) -> Self {
        Self::new(Origin::Code(text))
    }

    /// One of the sources that come with the library.
    pub fn ready(name: impl Into<String>) -> Self {
        Self::new(Origin::Ready(name.into()))
    }

    /// The names that [`Self::ready`] takes.
    pub fn ready_names() -> impl Iterator<Item = &'static str> {
        READY.iter().map(|(name, _)| *name)
    }

    /// Names it in messages and explanations, in place of its last file's path.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Defines a macro, as `-D name=value` does.
    pub fn define(mut self, name: impl Into<String>, value: impl Display) -> Self {
        self.defines.push((name.into(), value.to_string()));
        self
    }

    /// Adds a folder for `#include` to look in, after the including file's own.
    pub fn include_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.include_dirs.push(folder.into());
        self
    }

    /// Adds one or more build options, such as `-cl-std=CL2.0`.
    pub fn option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }

    /// Takes every relative path of this source from `folder`, not from the current one.
    pub fn base_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { base_dir: folder.into(), ..self }
    }

    /// For our own text, whose meaning no build option or pragma changes.
    pub(crate) fn suiting_any_options(self) -> Self {
        Self { suits_any_options: true, ..self }
    }

    /// Its name, its files after one that holds the defines, and its options.
    pub(super) fn load(&self) -> Result<(String, Input, Options)> {
        let name = self.name.clone().unwrap_or_else(|| match &self.origin {
            Origin::Files(paths) => paths.last().map(|path| path.display().to_string()).unwrap_or_default(),
            Origin::Code(_) => "code".to_owned(),
            Origin::Ready(name) => name.clone(),
        });
        let wrong = |mistake: Mistake| mistake.about(Subject::Source(name.clone()));
        let wrong_option = |cause| wrong(Mistake::FrontEnd(cause));
        let mut options = Options { include_dirs: self.include_dirs.clone(), ..Options::default() };
        options.add(&self.options.join(" ")).map_err(wrong_option)?;
        self.defines.iter().try_for_each(|(name, value)| options.define(name, value)).map_err(wrong_option)?;
        let inline = |text: &[u8]| File::new(&format!("<{name}>"), Some(&self.base_dir), text);
        let mut files = vec![File::new("<defines>", None, options.definitions.as_bytes())];
        match &self.origin {
            Origin::Files(paths) if paths.is_empty() => return Err(wrong(Mistake::NoFiles).into()),
            Origin::Files(paths) => {
                files.extend(paths.iter().map(|path| read(&self.base_dir.join(path))).collect::<Result<Vec<_>>>()?)
            }
            Origin::Code(text) => files.push(inline(text)),
            Origin::Ready(wanted) => files.push(inline(ready_text(wanted).map_err(wrong)?.as_bytes())),
        }
        let include_dirs = options.include_dirs.iter().map(|folder| self.base_dir.join(folder)).collect();
        Ok((name, Input { files, include_dirs }, options))
    }
}

fn ready_text(wanted: &str) -> Result<&'static str, Mistake> {
    let Some((_, text)) = READY.iter().find(|(name, _)| *name == wanted) else {
        let hint = suggest::hint(wanted, Source::ready_names());
        return Err(Mistake::NoSuchReadySource { wanted: wanted.into(), all: Source::ready_names().collect(), hint });
    };
    Ok(text)
}

/// Stops once it is past the limit in any encoding, which the preprocessor then reports.
pub(crate) fn read(path: &Path) -> Result<File> {
    let mut bytes = Vec::new();
    let read = fs::File::open(path).and_then(|file| file.take(2 * MAX_SOURCE_BYTES as u64 + 4).read_to_end(&mut bytes));
    read.map_err(|source| Error::Io { path: path.to_owned(), source })?;
    let (text, encoding, _) = encoding_rs::UTF_8.decode(&bytes);
    // To a compiler, a source with no UTF-16 mark is bytes: Latin-1 in a string keeps its values.
    let text = if encoding == encoding_rs::UTF_8 { &bytes } else { text.as_bytes() };
    Ok(File { identity: fs::canonicalize(path).ok(), ..File::new(&path.display().to_string(), path.parent(), text) })
}
