//! Turns many files of a folder from old to new at one instant, so that not even SIGKILL can leave them mixed.
//!
//! No system call renames many files at once, but one can change a symbolic link through which they all lead:
//!
//! ```text
//! out/x.npy -> .uberkernel-abc123/current/x.npy        while the switch lasts
//! out/.uberkernel-abc123/current -> old                and then -> new
//! out/.uberkernel-abc123/old/x.npy                     a hard link to the earlier file
//! out/.uberkernel-abc123/new/x.npy
//! ```
//!
//! Where the file system has no links, all old files leave before the first new one comes. A killed run then leaves
//! some missing, but never a mixture. Either way [`Switch::settle`] can finish the job later, from the disk alone.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

const NEW: &str = "new";
const OLD: &str = "old";
const CURRENT: &str = "current";
/// Once this file exists, the new files are the ones to keep.
const DECIDED: &str = "decided";
/// A link on its way to its place.
const SPARE: &str = "spare";
/// All that the hidden folder can hold.
pub const ENTRIES: [&str; 5] = [NEW, OLD, CURRENT, DECIDED, SPARE];
/// From `OLD` to the folder of the outputs.
const UP: &str = "../..";

pub struct Switch {
    folder: PathBuf,
    /// The name of the hidden folder, which is in `folder`.
    hidden: PathBuf,
}

impl Switch {
    pub fn new(folder: &Path, hidden: &OsStr) -> Self {
        Self { folder: folder.into(), hidden: hidden.into() }
    }

    pub fn hidden_folder(&self) -> PathBuf {
        self.folder.join(&self.hidden)
    }

    fn own(&self, entry: &str) -> PathBuf {
        self.hidden_folder().join(entry)
    }

    /// Where a new file waits.
    pub fn new_file(&self, name: &str) -> PathBuf {
        self.own(NEW).join(name)
    }

    pub fn begin(&self) -> io::Result<()> {
        fs::create_dir(self.own(NEW))?;
        fs::create_dir(self.own(OLD))?;
        // If this fails, there are no links here.
        let _ = symlink(OLD, self.own(CURRENT));
        Ok(())
    }

    fn has_links(&self) -> bool {
        self.own(CURRENT).is_symlink()
    }

    /// Sets the earlier file of this name aside. A reader still finds it under its name, if there are links.
    pub fn divert(&self, name: &str) -> io::Result<()> {
        let (path, old, has_links) = (self.folder.join(name), self.own(OLD).join(name), self.has_links());
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(found) if found.is_symlink() && has_links => symlink(Path::new(UP).join(fs::read_link(&path)?), &old)?,
            Ok(found) => {
                if found.is_file() {
                    // Best effort: some file systems have no permissions to keep.
                    let _ = fs::set_permissions(self.new_file(name), found.permissions());
                }
                if !has_links || fs::hard_link(&path, &old).is_err() {
                    fs::rename(&path, &old)?;
                }
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        if has_links { self.place_link(&self.way_round(name.as_ref()), &path) } else { Ok(()) }
    }

    /// Call this once every name is diverted.
    pub fn decide(&self) -> io::Result<()> {
        File::create(self.own(DECIDED))?;
        self.show_new()
    }

    fn show_new(&self) -> io::Result<()> {
        if self.has_links() { self.place_link(Path::new(NEW), &self.own(CURRENT)) } else { Ok(()) }
    }

    /// Puts the new files in their places if that was decided, and otherwise the old ones. It removes the hidden folder.
    pub fn settle(&self) -> io::Result<()> {
        let is_decided = fs::exists(self.own(DECIDED))?;
        if is_decided {
            self.show_new()?;
        }
        if fs::exists(self.own(NEW))? {
            let waiting = fs::read_dir(self.own(NEW))?.map(|entry| Ok(entry?.file_name()));
            for name in waiting.collect::<io::Result<Vec<_>>>()? {
                self.put_in_place(&name, if is_decided { NEW } else { OLD })?;
            }
        }
        fs::remove_dir_all(self.hidden_folder())
    }

    fn put_in_place(&self, name: &OsStr, side: &str) -> io::Result<()> {
        let (path, kept) = (self.folder.join(name), self.own(side).join(name));
        let is_diverted = fs::read_link(&path).is_ok_and(|target| target == self.way_round(name));
        // It was never set aside, or someone has written it since.
        if !is_diverted && path.symlink_metadata().is_ok() {
            return Ok(());
        }
        match fs::read_link(&kept) {
            Ok(target) if self.has_links() => self.place_link(target.strip_prefix(UP).unwrap_or(&target), &path),
            Err(error) if error.kind() == ErrorKind::NotFound && is_diverted => fs::remove_file(path),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            _ => fs::rename(kept, path),
        }
    }

    /// The target of the link that stands for a file during the switch.
    fn way_round(&self, name: &OsStr) -> PathBuf {
        self.hidden.join(CURRENT).join(name)
    }

    /// Replaces what is at `path` in one step.
    fn place_link(&self, target: &Path, path: &Path) -> io::Result<()> {
        let spare = self.own(SPARE);
        // A killed run may have left one.
        symlink(target, &spare).or_else(|_| fs::remove_file(&spare).and_then(|()| symlink(target, &spare)))?;
        fs::rename(spare, path)
    }
}

#[cfg(not(unix))]
fn symlink(_target: impl AsRef<Path>, _path: impl AsRef<Path>) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    /// An earlier file, an earlier link to a file, and a name that is new.
    const NAMES: [&str; 3] = ["file", "link", "fresh"];
    const BEFORE: [Option<&str>; 3] = [Some("old"), Some("old"), None];
    const AFTER: [Option<&str>; 3] = [Some("new"); 3];

    /// A switch that stopped after so many steps, as if its process had been killed.
    fn stopped_after(steps: usize, has_links: bool, folder: &Path) -> Switch {
        for name in ["file", "target"] {
            fs::write(folder.join(name), "old").unwrap();
        }
        symlink("target", folder.join("link")).unwrap();
        let switch = Switch::new(folder, ".hidden".as_ref());
        fs::create_dir(switch.hidden_folder()).unwrap();
        switch.begin().unwrap();
        if !has_links {
            fs::remove_file(switch.own(CURRENT)).unwrap();
        }
        NAMES.iter().for_each(|name| fs::write(switch.new_file(name), "new").unwrap());
        for step in 0..steps {
            match step {
                0..3 => switch.divert(NAMES[step]).unwrap(),
                3 => switch.decide().unwrap(),
                _ => switch.put_in_place(NAMES[step - 4].as_ref(), NEW).unwrap(),
            }
        }
        switch
    }

    #[test]
    fn a_switch_that_stops_at_any_step_shows_no_mixture_and_can_be_settled() {
        for (steps, has_links) in (0..=7).flat_map(|steps| [(steps, true), (steps, false)]) {
            let folder = tempfile::tempdir().unwrap();
            let switch = stopped_after(steps, has_links, folder.path());
            let read = |name| fs::read_to_string(folder.path().join(name)).ok();
            let wanted = if steps <= 3 { BEFORE } else { AFTER };
            for (found, wanted) in NAMES.map(read).iter().zip(wanted) {
                assert!(found.as_deref() == wanted || (!has_links && found.is_none()), "{found:?} after {steps} steps");
            }

            switch.settle().unwrap();
            assert_eq!(NAMES.map(read), wanted.map(|text| text.map(String::from)), "after {steps} steps");
            let links = NAMES.map(|name| fs::read_link(folder.path().join(name)).ok());
            assert_eq!(links, [None, (steps <= 3).then(|| "target".into()), None]);
            assert_eq!((read("target").unwrap(), switch.hidden_folder().exists()), ("old".into(), false));
        }
    }

    #[test]
    fn a_file_that_was_written_after_the_stop_stays() {
        let folder = tempfile::tempdir().unwrap();
        let (switch, path) = (stopped_after(4, true, folder.path()), folder.path().join("file"));
        fs::remove_file(&path).and_then(|()| fs::write(&path, "newer")).unwrap();
        switch.settle().unwrap();
        assert_eq!(fs::read_to_string(path).unwrap(), "newer");
    }
}
