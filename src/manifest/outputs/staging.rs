//! The hidden folder in which new outputs wait, and the clearing of those that a killed process left.
//!
//! A process holds a lock on its folder, which the system drops however the process ends. So a folder that can be
//! locked is abandoned.

use std::fs::{self, DirEntry, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

const PREFIX: &str = ".uberkernel-";
const RANDOM_CHARACTERS: usize = 6;
const NEW: &str = "new-";
const OLD: &str = "old-";

pub struct Staging {
    // First, so that it is removed before the lock is dropped.
    folder: TempDir,
    _lock: Option<File>,
}

impl Staging {
    pub fn new(parent: &Path) -> io::Result<Self> {
        clear_abandoned(parent);
        loop {
            let folder = tempfile::Builder::new().prefix(PREFIX).rand_bytes(RANDOM_CHARACTERS).tempdir_in(parent)?;
            let lock = try_lock(folder.path());
            // Before it was locked, another run may have taken it for abandoned.
            let is_being_cleared = lock.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
            if !is_being_cleared && folder.path().is_dir() {
                // Where there are no locks, no run clears anything either.
                return Ok(Self { folder, _lock: lock.ok() });
            }
        }
    }

    /// Where an output waits.
    pub fn new_file(&self, index: usize) -> PathBuf {
        self.folder.path().join(format!("{NEW}{index}"))
    }

    /// Where the file that it replaces is kept, until all are replaced.
    pub fn old_file(&self, index: usize) -> PathBuf {
        self.folder.path().join(format!("{OLD}{index}"))
    }

    /// Leaves the folder for the user.
    pub fn keep(&mut self) -> &Path {
        self.folder.disable_cleanup(true);
        // A file of any other name stops later runs from clearing it.
        if let Err(error) = File::create(self.folder.path().join("keep")) {
            log::warn!("the next run will clear {}: {error}", self.folder.path().display());
        }
        self.folder.path()
    }
}

/// A folder that cannot be cleared does no harm, so nothing here is an error.
fn clear_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten().filter(is_staging_folder) {
        if let Err(error) = clear_if_abandoned(&entry.path()) {
            log::debug!("{} stays: {error}", entry.path().display());
        }
    }
}

fn clear_if_abandoned(folder: &Path) -> io::Result<()> {
    let _lock = try_lock(folder)?;
    let entries: Vec<_> = fs::read_dir(folder)?.collect::<io::Result<_>>()?;
    if !entries.iter().all(is_staged_file) {
        return Err(io::Error::other("it holds other files than outputs"));
    }
    entries.iter().try_for_each(|entry| fs::remove_file(entry.path()))?;
    fs::remove_dir(folder)
}

fn is_staging_folder(entry: &DirEntry) -> bool {
    let name = entry.file_name();
    let random = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
    random.is_some_and(|random| random.len() == RANDOM_CHARACTERS) && entry.file_type().is_ok_and(|kind| kind.is_dir())
}

fn is_staged_file(entry: &DirEntry) -> bool {
    let name = entry.file_name();
    let index = name.to_str().and_then(|name| name.strip_prefix(NEW).or(name.strip_prefix(OLD)));
    index.is_some_and(|index| index.parse::<usize>().is_ok())
}

#[cfg(unix)]
fn try_lock(folder: &Path) -> io::Result<File> {
    let handle = File::open(folder)?;
    rustix::fs::flock(&handle, rustix::fs::FlockOperation::NonBlockingLockExclusive)?;
    Ok(handle)
}

#[cfg(not(unix))]
fn try_lock(_folder: &Path) -> io::Result<File> {
    Err(ErrorKind::Unsupported.into())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_an_abandoned_folder_is_cleared() {
        let parent = tempfile::tempdir().unwrap();
        let plant = |folder: &str, file: &str| {
            let folder = parent.path().join(folder);
            fs::create_dir(&folder).unwrap();
            fs::write(folder.join(file), "").unwrap();
            folder.join(file)
        };
        let live = Staging::new(parent.path()).unwrap();
        fs::write(live.new_file(0), "").unwrap();
        let kept = Staging::new(parent.path()).unwrap().keep().to_owned();
        let abandoned = plant(".uberkernel-abc123", "new-0");
        let foreign = plant(".uberkernel-config", "notes");
        let linked = plant("elsewhere", "new-0");
        std::os::unix::fs::symlink("elsewhere", parent.path().join(".uberkernel-linked")).unwrap();

        drop(Staging::new(parent.path()).unwrap());
        assert!(!abandoned.parent().unwrap().exists());
        for path in [live.new_file(0), kept, foreign, linked] {
            assert!(path.exists(), "{path:?}");
        }
    }
}
