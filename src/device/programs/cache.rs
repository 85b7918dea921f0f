//! The disk cache of programs. Whatever goes wrong with it costs only time.
//!
//! An entry is one file: a BLAKE3 checksum of the key and the rest, a line of JSON with the facts of
//! the kernels, and the binary. It is renamed into place, so other processes never see a part of it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use blake3::{Hash, OUT_LEN};
use etcetera::BaseStrategy;

use super::facts::KernelFacts;

const EXTENSION: &str = "ukprogram";
const DEFAULT_MAX_BYTES: u64 = 256 << 20;
/// What a file takes on disk, however short.
const LEAST_FILE_BYTES: u64 = 4096;

#[derive(Clone, Debug)]
pub(crate) struct Cache {
    folder: PathBuf,
    max_bytes: u64,
}

pub(super) struct Entry {
    pub kernels: Vec<KernelFacts>,
    /// Empty if only the facts have been needed so far.
    pub binary: Vec<u8>,
}

impl Cache {
    pub fn at(folder: PathBuf) -> Self {
        Self { folder, max_bytes: DEFAULT_MAX_BYTES }
    }

    /// `UBERKERNEL_CACHE` is a folder, or `off`; without it the user's cache folder is used.
    pub fn from_environment() -> Option<Self> {
        match std::env::var_os("UBERKERNEL_CACHE").filter(|value| !value.is_empty()) {
            Some(value) if value == "off" => None,
            Some(folder) => Some(Self::at(folder.into())),
            None => etcetera::choose_base_strategy().ok().map(|base| Self::at(base.cache_dir().join("uberkernel"))),
        }
    }

    pub fn into_folder(self) -> PathBuf {
        self.folder
    }

    fn path(&self, key: Hash) -> PathBuf {
        self.folder.join(format!("{key}.{EXTENSION}"))
    }

    pub(super) fn load(&self, key: Hash) -> Option<Entry> {
        let path = self.path(key);
        fs::metadata(&path).ok().filter(|metadata| metadata.is_file() && metadata.len() <= self.max_bytes)?;
        let bytes = fs::read(&path).ok()?;
        let (checksum, rest) = bytes.split_at_checked(OUT_LEN)?;
        if blake3::keyed_hash(key.as_bytes(), rest) != *checksum {
            log::info!("the cache entry {} is damaged", path.display());
            return None;
        }
        // The time of last use decides what is dropped first.
        let _ = File::options().write(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        let end = rest.iter().position(|&byte| byte == b'\n')?;
        Some(Entry { kernels: serde_json::from_slice(&rest[..end]).ok()?, binary: rest[end + 1..].to_vec() })
    }

    pub(super) fn store(&self, key: Hash, entry: &Entry) {
        let trim = |()| if self.is_due_for_trim(key, entry) { self.trim() } else { Ok(()) };
        if let Err(error) = self.write(key, entry).and_then(trim) {
            log::info!("the cache in {} could not be written: {error}", self.folder.display());
        }
    }

    /// Keeps some bytes that are no program, under the same limit.
    pub fn store_note(&self, key: Hash, note: Vec<u8>) {
        self.store(key, &Entry { kernels: Vec::new(), binary: note });
    }

    pub fn load_note(&self, key: Hash) -> Option<Vec<u8>> {
        self.load(key).map(|entry| entry.binary)
    }

    /// True about once for each sixteenth of the limit that is written, by whichever processes, since a key is random.
    fn is_due_for_trim(&self, key: Hash, entry: &Entry) -> bool {
        let [draw, ..]: [u64; 4] = bytemuck::cast(*key.as_bytes());
        draw % (self.max_bytes / 16) < (entry.binary.len() as u64).max(LEAST_FILE_BYTES)
    }

    fn write(&self, key: Hash, entry: &Entry) -> io::Result<()> {
        let rest = [&serde_json::to_vec(&entry.kernels)?, &b"\n"[..], &entry.binary].concat();
        fs::create_dir_all(&self.folder)?;
        // It has the extension too, so one that a killed process leaves behind is trimmed in time.
        let mut file = tempfile::Builder::new().suffix(&format!(".{EXTENSION}")).tempfile_in(&self.folder)?;
        file.write_all(blake3::keyed_hash(key.as_bytes(), &rest).as_bytes())?;
        file.write_all(&rest)?;
        file.persist(self.path(key))?;
        Ok(())
    }

    /// Drops the entries that were used longest ago, and never a file that is not ours.
    fn trim(&self) -> io::Result<()> {
        let ours = fs::read_dir(&self.folder)?
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
        let mut entries: Vec<_> = ours
            .filter_map(|path| {
                fs::metadata(&path).ok().map(|metadata| (metadata.modified().ok(), metadata.len(), path))
            })
            .collect();
        entries.sort_unstable_by(|a, b| b.cmp(a));
        let mut total = 0;
        for (_, bytes, path) in entries {
            total += bytes.max(LEAST_FILE_BYTES);
            if total > self.max_bytes {
                // Another process may have got there first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn entry(fill: u8) -> Entry {
        Entry { kernels: Vec::new(), binary: vec![fill; 10_000] }
    }

    #[test]
    fn the_entries_used_longest_ago_go_first_and_other_files_stay() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("notes.txt"), vec![0; 100_000]).unwrap();
        let cache = Cache { folder: folder.path().into(), max_bytes: 35_000 };
        let keys = [0, 1, 2, 3].map(|seed| blake3::hash(&[seed]));
        for (age, key) in (1..).zip(&keys[..3]) {
            cache.store(*key, &entry(7));
            File::options()
                .write(true)
                .open(cache.path(*key))
                .unwrap()
                .set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(age))
                .unwrap();
        }
        assert_eq!(cache.load(keys[0]).unwrap().binary, entry(7).binary);
        cache.store(keys[3], &entry(8));
        assert_eq!(keys.map(|key| cache.load(key).is_some()), [true, false, true, true]);
        assert!(folder.path().join("notes.txt").exists());
    }

    #[test]
    fn a_damaged_or_misplaced_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path().into());
        let (key, other) = (blake3::hash(b"a"), blake3::hash(b"b"));
        cache.store(key, &entry(1));
        fs::copy(cache.path(key), cache.path(other)).unwrap();
        assert!(cache.load(other).is_none());
        let whole = fs::read(cache.path(key)).unwrap();
        for damaged in [&whole[..0], &whole[..20], &whole[..5000], &[&whole[..9000], &[2], &whole[9001..]].concat()] {
            fs::write(cache.path(key), damaged).unwrap();
            assert!(cache.load(key).is_none());
        }
    }
}
