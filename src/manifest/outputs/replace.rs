//! Replaces many files of a folder together: all of them, or none.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

use super::staging::Staging;
use crate::{Error, Result};

/// New files wait in a hidden folder beside the old ones, so that only renames are left at the end.
pub struct Replacement<'a> {
    folder: &'a Path,
    staging: Staging,
    names: Vec<String>,
    should_stop: &'a dyn Fn() -> bool,
}

/// A file whose writes fail once the caller asks to stop.
struct Stoppable<'a> {
    file: File,
    should_stop: &'a dyn Fn() -> bool,
}

impl Write for Stoppable<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // Not `ErrorKind::Interrupted`, which writers take as a reason to try again.
        if (self.should_stop)() { Err(io::Error::other("the run was interrupted")) } else { self.file.write(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl<'a> Replacement<'a> {
    /// Staging heeds `should_stop`. Committing does not, since it is quick, and to stop would leave links behind.
    pub fn in_folder(folder: &'a Path, should_stop: &'a dyn Fn() -> bool) -> Result<Self> {
        let made = if folder.is_file() { Err(ErrorKind::NotADirectory.into()) } else { fs::create_dir_all(folder) };
        let staging = made.and_then(|()| Staging::new(folder));
        let staging = staging.map_err(|source| Error::Io { path: folder.into(), source })?;
        Ok(Self { folder, staging, names: Vec::new(), should_stop })
    }

    /// `write` may wrap an [`Error`] that is not the file's, which then comes out as it went in.
    pub fn stage(&mut self, name: &str, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let written = File::create(self.staging.switch.new_file(name)).and_then(|file| {
            let mut file = BufWriter::new(Stoppable { file, should_stop: self.should_stop });
            write(&mut file)?;
            file.flush()
        });
        self.names.push(name.to_owned());
        written.map_err(|error| {
            error.downcast().unwrap_or_else(|source| Error::Io { path: self.folder.join(name), source })
        })
    }

    pub fn commit(self) -> Result<()> {
        let switch = &self.staging.switch;
        for name in &self.names {
            switch.divert(name).map_err(|source| Error::Io { path: self.folder.join(name), source })?;
        }
        switch.decide().and_then(|()| switch.settle()).map_err(|source| Error::Io { path: self.folder.into(), source })
    }
}
