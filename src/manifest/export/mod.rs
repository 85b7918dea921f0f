//! Writes a batch as a folder: a manifest, the sources, and what its buffers and images hold now.

mod blocks;
mod memory;
mod names;
mod tasks;

use std::io::{self, Write};
use std::path::Path;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use self::memory::Declared;
use self::names::Names;
use super::eval::words::Words;
use super::outputs::Replacement;
use crate::error::Invariant;
use crate::{Batch, Engine, Error, Kernel, Result};

/// Writes `folder/manifest.json`, which gives the batch's results from what its buffers and images hold now.
///
/// Each source is written as one file, with its headers and defines in place. Files of the same names are replaced,
/// all or none.
///
/// ```
/// use uberkernel::{Batch, Engine, manifest, manifest::Manifest};
///
/// let (engine, folder) = (Engine::new()?, tempfile::tempdir().unwrap());
/// let (x, y) = (engine.buffer_from(&[1, 2, 3])?, engine.buffer::<i32>(3)?);
/// y.set_name("y");
/// let mut batch = Batch::new();
/// batch.push(engine.copy(&x, &y))?;
/// manifest::save(&engine, &batch, folder.path())?;
///
/// let saved = Manifest::load(&engine, folder.path().join("manifest.json"))?;
/// // SAFETY: a copy stays within its buffers.
/// unsafe { engine.plan(saved.batch())?.run()? };
/// assert_eq!(saved.read::<i32>("y")?, [1, 2, 3]);
/// # Ok::<(), uberkernel::Error>(())
/// ```
///
/// # Errors
/// If a file cannot be written, or the batch holds what a manifest cannot: a captured kernel with no source, a
/// captured fill or copy of an image, an image of a format or a layout that `images` lacks, or a manifest's loop
/// that has a flag and uses its index.
pub fn save(engine: &Engine, batch: &Batch, folder: impl AsRef<Path>) -> Result<()> {
    let recording = engine.recording_of(batch)?;
    let mut files = Replacement::in_folder(folder.as_ref(), &|| false)?;
    let declared = Declared::stage(engine, recording, &mut files)?;
    let mut sources = Sources::default();
    let tasks = blocks::entries(recording, &declared, &recording.work().outline()?, &mut |id| {
        let entry = tasks::entry(recording, id, &declared, |kernel| sources.name_of(kernel, &mut files));
        entry.map_err(|error| about(&recording.label(id).to_string(), error))
    })?;
    files.stage("manifest.json", |file| {
        writeln!(file, "{{\n  \"version\": 1,")?;
        for (key, entries) in
            [("sources", &sources.entries), ("buffers", &declared.buffers), ("images", &declared.images)]
        {
            write!(file, "  \"{key}\": {{")?;
            write_lines(file, entries.iter().map(|(name, entry)| format!("{}: {entry}", json!(name))))?;
            writeln!(file, "}},")?;
        }
        write!(file, "  \"tasks\": [")?;
        write_lines(file, tasks)?;
        writeln!(file, "]\n}}")
    })?;
    files.commit()
}

fn about(subject: &str, error: Error) -> Error {
    if let Error::Input(cause) = error { Error::Input(format!("{subject} cannot be saved: {cause}")) } else { error }
}

/// One entry a line, so that a job of many tasks can be read and edited.
fn write_lines(file: &mut dyn Write, entries: impl IntoIterator<Item = String>) -> io::Result<()> {
    let mut separator = "";
    for entry in entries {
        write!(file, "{separator}\n    {entry}")?;
        separator = ",";
    }
    write!(file, "{}", if separator.is_empty() { "" } else { "\n  " })
}

/// The first word for a value.
fn word<T: PartialEq>(words: Words<T>, value: &T) -> Result<&'static str> {
    words
        .iter()
        .find(|(_, known)| known == value)
        .map(|(word, _)| *word)
        .or_internal("a manifest has no word for a value")
}

#[derive(Default)]
struct Sources {
    names: Names,
    by_module: FxHashMap<usize, String>,
    entries: Vec<(String, Value)>,
}

impl Sources {
    /// `source.kernel`. The source is staged when it is first named.
    fn name_of(&mut self, kernel: &Kernel, files: &mut Replacement) -> Result<String> {
        let module = kernel.module();
        if !self.by_module.contains_key(&module.key()) {
            let cause = if module.is_driver_command() {
                "a manifest cannot describe a read by the host, or a fill or a copy of an image"
            } else {
                "its source is not known"
            };
            let (code, options) = module.portable_source().ok_or_else(|| Error::Input(cause.into()))?;
            let name = self.names.claim(Path::new(module.name()).file_stem().and_then(|stem| stem.to_str()), "source");
            let path = format!("{name}.flat.cl");
            files.stage(&path, |file| file.write_all(code))?;
            let entry =
                if options.is_empty() { json!({"path": path}) } else { json!({"path": path, "options": options}) };
            self.entries.push((name.clone(), entry));
            self.by_module.insert(module.key(), name);
        }
        Ok(format!("{}.{}", self.by_module[&module.key()], kernel.name()))
    }
}
