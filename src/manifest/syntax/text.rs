//! A manifest's bytes as text.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use super::limits;
use crate::{Error, Result};

pub struct Text {
    pub contents: String,
    /// Some bytes were not valid in its encoding, and a U+FFFD stands for each.
    pub has_invalid_bytes: bool,
}

impl Text {
    /// An ending for the message of a mistake at this place, if the file's encoding may be its cause.
    pub fn encoding_hint(&self, place: Option<Range<usize>>) -> &'static str {
        let written = place.and_then(|place| self.contents.get(place)).unwrap_or_default();
        if self.contents.contains('\0') {
            "; the file has NUL bytes, as UTF-16 with no byte-order mark has, so save it as UTF-8"
        } else if self.has_invalid_bytes && written.contains(char::REPLACEMENT_CHARACTER) {
            "; the bytes here are not valid UTF-8 (or UTF-16, after a byte-order mark), so save the manifest as UTF-8"
        } else {
            ""
        }
    }
}

pub fn read_file(path: &Path) -> Result<Text> {
    let file = File::open(path).map_err(unreadable(path))?;
    check_size(file.metadata().map_err(unreadable(path))?.len(), path)?;
    read(file, path)
}

/// `name` is what errors call the stream.
pub fn read(stream: impl Read, name: &Path) -> Result<Text> {
    // A pipe tells its size only by being read.
    let mut bytes = Vec::new();
    stream.take(limits::MANIFEST_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable(name))?;
    check_size(bytes.len() as u64, name)?;
    // A byte-order mark overrides UTF-8.
    let (contents, _, has_invalid_bytes) = encoding_rs::UTF_8.decode(&bytes);
    Ok(Text { contents: contents.into_owned(), has_invalid_bytes })
}

fn unreadable(name: &Path) -> impl Fn(io::Error) -> Error {
    move |source| Error::Io { path: name.into(), source }
}

fn check_size(bytes: u64, name: &Path) -> Result<()> {
    if bytes <= limits::MANIFEST_BYTES {
        return Ok(());
    }
    let limit = limits::MANIFEST_BYTES >> 20;
    Err(Error::Input(format!(
        "{} is larger than the limit of {limit} MiB; use `count` for similar entries, and put the data in `.npy` files",
        name.display()
    )))
}
