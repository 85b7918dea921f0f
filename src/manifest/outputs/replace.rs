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
    /// Staging heeds `should_stop`. Committing does not, since to stop then would leave old and new files mixed.
    pub fn in_folder(folder: &'a Path, should_stop: &'a dyn Fn() -> bool) -> Result<Self> {
        let made = if folder.is_file() { Err(ErrorKind::NotADirectory.into()) } else { fs::create_dir_all(folder) };
        let staging = made.and_then(|()| Staging::new(folder));
        let staging = staging.map_err(|source| Error::Io { path: folder.into(), source })?;
        Ok(Self { folder, staging, names: Vec::new(), should_stop })
    }

    /// `write` may wrap an [`Error`] that is not the file's, which then comes out as it went in.
    pub fn stage(&mut self, name: &str, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let written = File::create(self.staging.new_file(self.names.len())).and_then(|file| {
            let mut file = BufWriter::new(Stoppable { file, should_stop: self.should_stop });
            write(&mut file)?;
            file.flush()
        });
        self.names.push(name.to_owned());
        written.map_err(|error| {
            error.downcast().unwrap_or_else(|source| Error::Io { path: self.folder.join(name), source })
        })
    }

    pub fn commit(mut self) -> Result<()> {
        for (index, name) in self.names.iter().enumerate() {
            let path = self.folder.join(name);
            if let Err(source) = self.install(index, &path) {
                self.undo(index);
                return Err(Error::Io { path, source });
            }
        }
        Ok(())
    }

    fn install(&self, index: usize, path: &Path) -> io::Result<()> {
        let new = self.staging.new_file(index);
        let old = self.staging.old_file(index);
        match fs::symlink_metadata(path) {
            Ok(found) if found.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(found) => {
                if found.is_file() {
                    // Best effort: some file systems have no permissions to keep.
                    let _ = fs::set_permissions(&new, found.permissions());
                }
                // A link keeps the old file in its place until the rename, but not every file system has links.
                fs::hard_link(path, &old).or_else(|_| fs::rename(path, &old))?;
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        fs::rename(new, path)
    }

    fn undo(&mut self, failed: usize) {
        for index in 0..=failed {
            let path = self.folder.join(&self.names[index]);
            let old = self.staging.old_file(index);
            let undone = match fs::symlink_metadata(&old) {
                Ok(_) => fs::rename(&old, &path),
                Err(_) if index < failed => fs::remove_file(&path),
                Err(_) => Ok(()),
            };
            if let Err(error) = undone {
                let kept = self.staging.keep().display();
                log::error!("cannot restore {}: {error}; earlier files are kept in {kept}", path.display());
            }
        }
    }
}
