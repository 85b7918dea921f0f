//! The ways in: a manifest from a file, a string or a stream.

use std::fmt::Display;
use std::io::Read;
use std::path::Path;

use super::buffers::{contents, declare};
use super::eval::{Arrays, Folder, Params, Scope};
use super::loaded::Manifest;
use super::outputs::{Originals, selection};
use super::syntax::{Checked, Document, Locate, Node, Text, keys, text};
use super::tasks::{Kernels, NamedTasks, Recorder, hiding, size};
use crate::{Batch, Engine, Result, suggest};

const VERSION: usize = 1;
/// What errors call a manifest that has no file.
const UNNAMED: &str = "<manifest>";

/// Loads a manifest with other values for its `params`, or from elsewhere than a file.
///
/// ```
/// use uberkernel::{Engine, manifest::Loader};
///
/// let text = r#"{"params": {"n": 2}, "buffers": {"x": {"type": "int", "len": "n", "fill": 7}}, "tasks": []}"#;
/// let manifest = Loader::new().set("n", 3).load_text(&Engine::new()?, text, ".")?;
/// assert_eq!(manifest.read::<i32>("x")?, [7, 7, 7]);
/// # Ok::<(), uberkernel::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Loader {
    overrides: Vec<(String, String)>,
}

impl Manifest {
    /// Loads the manifest at `path` on an engine. Nothing runs. A [`Loader`] has more ways to load one.
    ///
    /// # Errors
    /// A mistake in the manifest or in a data file is an [`Error::Input`](crate::Error::Input) that shows its place
    /// and its cause.
    pub fn load(engine: &Engine, path: impl AsRef<Path>) -> Result<Self> {
        Loader::new().load(engine, path)
    }
}

impl Loader {
    /// A loader that changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Overrides one of the manifest's `params` with a number or an expression. Loading fails if it has no such name.
    #[must_use]
    pub fn set(mut self, name: &str, value: impl Display) -> Self {
        self.overrides.push((name.to_owned(), value.to_string()));
        self
    }

    /// As [`Manifest::load`].
    pub fn load(&self, engine: &Engine, path: impl AsRef<Path>) -> Result<Manifest> {
        let path = path.as_ref();
        self.parse(engine, &text::read_file(path)?, &Folder::of(path), Some(path))
    }

    /// Loads a manifest from its text. Its paths are relative to `folder`.
    pub fn load_text(&self, engine: &Engine, text: &str, folder: impl AsRef<Path>) -> Result<Manifest> {
        self.load_from(engine, text.as_bytes(), folder)
    }

    /// Loads a manifest from a stream, in any encoding that a file may have. Its paths are relative to `folder`.
    pub fn load_from(&self, engine: &Engine, stream: impl Read, folder: impl AsRef<Path>) -> Result<Manifest> {
        self.parse(engine, &text::read(stream, Path::new(UNNAMED))?, &Folder::new(folder.as_ref()), None)
    }

    fn parse(&self, engine: &Engine, text: &Text, folder: &Folder, path: Option<&Path>) -> Result<Manifest> {
        let mut arrays = Arrays::default();
        let loaded = Document::parse(text).and_then(|json| self.build(engine, json.root(), folder, path, &mut arrays));
        loaded.map_err(|fault| {
            let names = arrays.list.iter().map(|array| &*array.name);
            let hint = fault.missing().map(|name| suggest::hint(name, names)).unwrap_or_default();
            let fault = fault.amend(|mistake| mistake.message += &hint);
            fault.into_error(path.unwrap_or(Path::new(UNNAMED)), text)
        })
    }

    /// Sizes and counts are checked first, so that what is past a limit is refused before it costs anything.
    fn build(
        &self,
        engine: &Engine,
        root: Node,
        folder: &Folder,
        path: Option<&Path>,
        arrays: &mut Arrays,
    ) -> Checked<Manifest> {
        // A later version may have other keys, and then its version is the better complaint.
        check_version(root, Scope::new(folder, &Params::default(), arrays))?;
        let tasks = root.allow(keys::MANIFEST)?.require("tasks")?;
        let params = Params::read(root.get("params"), &self.overrides)?;
        let declarations = declare::declare(root, folder, &params, engine.device(), arrays)?;
        let scope = Scope::new(folder, &params, arrays);
        let size = size::size(tasks, scope)?;
        hiding::check(tasks, scope)?;
        let listed = root.get("outputs").map(|list| selection::listed(list, &declarations, scope)).transpose()?;
        let kernels = Kernels::register(engine, root.get("sources"), scope)?;

        contents::allocate(engine, &declarations, arrays)?;
        let scope = Scope::new(folder, &params, arrays);
        let mut batch = Batch::new();
        let (mut named_tasks, mut loops) = (NamedTasks::default(), Vec::new());
        let mut recorder =
            Recorder { engine, kernels: &kernels, batch: &mut batch, named: &mut named_tasks, loops: &mut loops };
        recorder.record(tasks, scope, size.copies())?;
        let files = contents::upload(engine, &declarations, scope)?;
        params.check_uses()?;
        let outputs = listed.unwrap_or_else(|| selection::written_by(&batch, arrays));
        let originals = Originals {
            manifest: path.map(Into::into),
            sources: kernels.files,
            inputs: files.inputs,
            expected: files.expectations.iter().map(|expectation| expectation.file.path.clone()).collect(),
        };
        let arrays = std::mem::take(arrays);
        Ok(Manifest { batch, named_tasks, loops, params, arrays, outputs, expectations: files.expectations, originals })
    }
}

fn check_version(root: Node, scope: Scope) -> Checked<()> {
    let Some(node) = root.get("version") else { return Ok(()) };
    match scope.size(node).about(|| "`version`")? {
        VERSION => Ok(()),
        other => {
            Err(node.mistake(format!("the manifest has version {other}, and this uberkernel reads version {VERSION}")))
        }
    }
}
