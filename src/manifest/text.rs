//! A manifest's file as text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::Encoding;

use super::limits;
use crate::{Error, Result};

pub fn read(path: &Path) -> Result<String> {
    let bytes = read_within_limit(path)?;
    let (text, ..) = unmarked_encoding(&bytes).decode(&bytes);
    Ok(text.into_owned())
}

fn read_within_limit(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |source| Error::Io { path: path.into(), source };
    let too_large = || {
        let limit = limits::MANIFEST_BYTES >> 20;
        Error::Input(format!("{} is larger than the limit of {limit} MiB; use `count`, and data files", path.display()))
    };
    let file = File::open(path).map_err(unreadable)?;
    if file.metadata().map_err(unreadable)?.len() > limits::MANIFEST_BYTES {
        return Err(too_large());
    }
    // A pipe tells its size only by being read.
    let mut bytes = Vec::new();
    file.take(limits::MANIFEST_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > limits::MANIFEST_BYTES { Err(too_large()) } else { Ok(bytes) }
}

/// The encoding if there is no byte-order mark. JSON starts in ASCII, so a zero means UTF-16 (RFC 4627, section 3).
fn unmarked_encoding(bytes: &[u8]) -> &'static Encoding {
    match bytes {
        [0, ..] => encoding_rs::UTF_16BE,
        [_, 0, ..] => encoding_rs::UTF_16LE,
        _ => encoding_rs::UTF_8,
    }
}
