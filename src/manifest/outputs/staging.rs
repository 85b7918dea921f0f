//! The hidden folder in which new outputs wait, and the clearing of those that a killed process left.
//!
//! A process holds a lock on its folder, which the system drops however the process ends. So a folder that can be
//! locked is abandoned.

use std::fs::{self, DirEntry, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use super::switch::{ENTRIES, Switch};

const PREFIX: &str = ".uberkernel-";
const RANDOM_CHARACTERS: usize = 6;

/// When it is dropped, the earlier files are put back, unless the switch was decided.
pub struct Staging {
    pub switch: Switch,
    _lock: Option<File>,
}

impl Staging {
    pub fn new(parent: &Path) -> io::Result<Self> {
        settle_abandoned(parent);
        loop {
            let folder = tempfile::Builder::new().prefix(PREFIX).rand_bytes(RANDOM_CHARACTERS).tempdir_in(parent)?;
            let lock = try_lock(folder.path());
            // Before it was locked, another run may have taken it for abandoned.
            let is_being_cleared = lock.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
            if !is_being_cleared && folder.path().is_dir() {
                let switch = Switch::new(parent, folder.keep().file_name().unwrap_or_default());
                // Where there are no locks, no run clears anything either.
                let staging = Self { switch, _lock: lock.ok() };
                return staging.switch.begin().map(|()| staging);
            }
        }
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let hidden = self.switch.hidden_folder();
        if hidden.exists()
            && let Err(error) = self.switch.settle()
        {
            log::error!("files are left in {}, which the next run will put in place: {error}", hidden.display());
        }
    }
}

/// A folder that cannot be settled does this run no harm, so nothing here is an error.
fn settle_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten().filter(is_staging_folder) {
        if let Err(error) = settle_if_abandoned(&Switch::new(parent, &entry.file_name())) {
            log::debug!("{} stays: {error}", entry.path().display());
        }
    }
}

fn settle_if_abandoned(switch: &Switch) -> io::Result<()> {
    let _lock = try_lock(&switch.hidden_folder())?;
    for entry in fs::read_dir(switch.hidden_folder())? {
        let name = entry?.file_name();
        if !ENTRIES.iter().any(|&own| name == own) {
            return Err(io::Error::other("it holds other files than outputs"));
        }
    }
    switch.settle()
}

fn is_staging_folder(entry: &DirEntry) -> bool {
    let name = entry.file_name();
    let random = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
    random.is_some_and(|random| random.len() == RANDOM_CHARACTERS) && entry.file_type().is_ok_and(|kind| kind.is_dir())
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
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join(file), "").unwrap();
            folder.join(file)
        };
        let live = Staging::new(parent.path()).unwrap();
        fs::write(live.switch.new_file("x"), "").unwrap();
        let abandoned = plant(".uberkernel-abc123/new", "x");
        let foreign = plant(".uberkernel-config", "notes");
        let linked = plant("elsewhere/new", "x");
        std::os::unix::fs::symlink("elsewhere", parent.path().join(".uberkernel-linked")).unwrap();

        drop(Staging::new(parent.path()).unwrap());
        assert!(!abandoned.ancestors().nth(2).unwrap().exists());
        for path in [live.switch.new_file("x"), foreign, linked] {
            assert!(path.exists(), "{path:?}");
        }
    }
}
