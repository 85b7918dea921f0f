//! Replaces many files of a folder together: all of them, or none.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::{Error, Result};

/// New files wait in a hidden folder beside the old ones, so that only renames are left at the end.
pub struct Replacement<'a> {
    folder: &'a Path,
    staging: TempDir,
    names: Vec<String>,
}

impl<'a> Replacement<'a> {
    pub fn in_folder(folder: &'a Path) -> Result<Self> {
        let made = if folder.is_file() { Err(ErrorKind::NotADirectory.into()) } else { fs::create_dir_all(folder) };
        let staging = made.and_then(|()| tempfile::Builder::new().prefix(".uberkernel-").tempdir_in(folder));
        Ok(Self {
            folder,
            staging: staging.map_err(|source| Error::Io { path: folder.into(), source })?,
            names: Vec::new(),
        })
    }

    fn staged(&self, age: &str, index: usize) -> PathBuf {
        self.staging.path().join(format!("{age}-{index}"))
    }

    /// `write` may wrap an [`Error`] that is not the file's, which then comes out as it went in.
    pub fn stage(&mut self, name: &str, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let written = File::create(self.staged("new", self.names.len())).and_then(|file| {
            let mut file = BufWriter::new(file);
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
        let (new, old) = (self.staged("new", index), self.staged("old", index));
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
            let (path, old) = (self.folder.join(&self.names[index]), self.staged("old", index));
            let undone = match fs::symlink_metadata(&old) {
                Ok(_) => fs::rename(&old, &path),
                Err(_) if index < failed => fs::remove_file(&path),
                Err(_) => Ok(()),
            };
            if let Err(error) = undone {
                log::error!(
                    "cannot restore {}: {error}; earlier files are kept in {}",
                    path.display(),
                    self.staging.path().display()
                );
                self.staging.disable_cleanup(true);
            }
        }
    }
}
