//! A manifest's bytes as text.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{DecoderResult, Encoding};

use super::limits;
use crate::{Error, Result};

/// The decoder stops at each invalid byte, and its cost for a call grows with the room that it is given.
const PIECE_BYTES: usize = 1024;

pub struct Text {
    pub contents: String,
    pub encoding: &'static Encoding,
    /// In order, the offset of each U+FFFD that stands for invalid bytes. The file's own U+FFFD are not among them.
    pub invalid: Vec<usize>,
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
    let mut decoder = unmarked_encoding(&bytes).new_decoder();
    let mut contents = String::with_capacity(bytes.len());
    let mut invalid = Vec::new();
    let mut rest = &bytes[..];
    let mut piece = "\0".repeat(PIECE_BYTES);
    loop {
        let (result, read, written) = decoder.decode_to_str_without_replacement(rest, &mut piece, true);
        rest = &rest[read..];
        contents.push_str(&piece[..written]);
        match result {
            DecoderResult::InputEmpty => return Ok(Text { contents, encoding: decoder.encoding(), invalid }),
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(..) => {
                invalid.push(contents.len());
                contents.push(char::REPLACEMENT_CHARACTER);
            }
        }
    }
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

/// The encoding if there is no byte-order mark. JSON starts in ASCII, so a zero means UTF-16 (RFC 4627, section 3).
fn unmarked_encoding(bytes: &[u8]) -> &'static Encoding {
    match bytes {
        [0, ..] => encoding_rs::UTF_16BE,
        [_, 0, ..] => encoding_rs::UTF_16LE,
        _ => encoding_rs::UTF_8,
    }
}
