//! A manifest once it is loaded: its batch, its buffers and its outputs.

use std::fmt;
use std::path::Path;

use super::buffers::Expectation;
use super::eval::{Arrays, Params};
use super::outputs::{Fetched, Originals, Outputs, Replacement, Selected, preview, save};
use super::tasks::{FlaggedLoop, NamedTasks};
use crate::{AnyBuffer, Batch, Engine, Error, Image, LoopId, Result};

/// A loaded manifest: its sources are registered, its buffers hold their first values, and its tasks are a batch.
pub struct Manifest {
    pub(super) batch: Batch,
    pub(super) named_tasks: NamedTasks,
    pub(super) loops: Vec<FlaggedLoop>,
    pub(super) params: Params,
    pub(super) arrays: Arrays,
    pub(super) outputs: Vec<Selected>,
    pub(super) expectations: Vec<Expectation>,
    pub(super) originals: Originals,
}

impl Manifest {
    /// The tasks.
    pub fn batch(&self) -> &Batch {
        &self.batch
    }

    /// The buffer of this name, such as `y3` for an entry `y{i}`.
    pub fn buffer(&self, name: &str) -> Option<&AnyBuffer> {
        self.arrays.buffer(name).ok()
    }

    /// The image of this name.
    pub fn image(&self, name: &str) -> Option<&Image> {
        self.arrays.image(name).ok()
    }

    /// Reads the files that `expect` names: each such buffer with its known values, as bytes.
    ///
    /// # Errors
    /// If a file cannot be read, or has another type or shape than its buffer.
    pub fn expected(&self) -> Result<Vec<(&AnyBuffer, Vec<u8>)>> {
        let known = self.expectations.iter().filter_map(|Expectation { array, file }| {
            let array = &self.arrays.list[*array];
            let buffer = self.buffer(&array.name)?;
            let values = file.read_expected(array);
            Some(
                values
                    .map(|values| (buffer, values))
                    .map_err(|cause| Error::Input(format!("`expect` of {}: {cause}", array.subject()))),
            )
        });
        known.collect()
    }

    /// Reads the outputs as they are now, the buffers in one packed copy.
    ///
    /// # Errors
    /// If the device fails, or `engine` is not the one that loaded the manifest.
    pub fn read_outputs(&self, engine: &Engine) -> Result<Outputs<'_>> {
        let values = Fetched::read(engine, &self.arrays, &self.outputs)?;
        Ok(Outputs::new(values, &self.originals))
    }
}

/// For the command line, and no part of the API.
#[doc(hidden)]
impl Manifest {
    /// Each `repeat` that has `until` or `while`, with its name and the position of its first task.
    pub fn flagged_loops(&self) -> impl Iterator<Item = (Option<&str>, usize, LoopId)> {
        self.loops.iter().map(|flagged| (flagged.name.as_deref(), flagged.first_task, flagged.id))
    }

    /// Each output as [`Output`](super::Output) displays it, read only when it is asked for.
    pub fn previews(&self, engine: &Engine) -> impl ExactSizeIterator<Item = Result<String>> {
        let Arrays { list, memory, .. } = &self.arrays;
        self.outputs.iter().map(|output| preview::of_memory(engine, &list[output.array], &memory[output.array]))
    }

    /// Refuses to write to `path` if it is the manifest or a source, and logs a warning if it is a data file.
    pub fn check_replacing(&self, path: &Path) -> Result<()> {
        self.originals.check_replacing([path.into()])
    }

    /// Like [`Outputs::write`], without holding all the values on the host.
    ///
    /// Once `should_stop` says so, this soon returns, with either every file replaced or none.
    pub fn save_outputs(&self, engine: &Engine, folder: &Path, should_stop: &dyn Fn() -> bool) -> Result<()> {
        self.originals.check_replacing(self.outputs.iter().map(|output| folder.join(&output.file)))?;
        let mut replacement = Replacement::in_folder(folder, should_stop)?;
        save::stage(engine, &self.arrays, &self.outputs, &mut replacement)?;
        replacement.commit()
    }
}

impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Manifest")
            .field("tasks", &self.batch.len())
            .field("outputs", &self.outputs.len())
            .finish_non_exhaustive()
    }
}
