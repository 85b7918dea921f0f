//! Takes outputs from the device to their files a piece at a time: small ones many to a copy, and large ones in slices.

use std::io::{self, Write};

use super::fetched::Fetched;
use super::replace::Replacement;
use super::selection::Selected;
use crate::manifest::eval::{Arrays, Memory};
use crate::manifest::formats::{Format, PIECE_BYTES, host, npy};
use crate::{AnyBuffer, Engine, Result};

pub fn stage(engine: &Engine, arrays: &Arrays, mut outputs: &[Selected], replacement: &mut Replacement) -> Result<()> {
    while let Some(first) = outputs.first() {
        let array = &arrays.list[first.array];
        let (together, rest) = outputs.split_at(count_in_one_piece(arrays, outputs).max(1));
        match &arrays.memory[first.array] {
            Memory::Buffer(buffer) if array.bytes() > PIECE_BYTES && first.format != Format::Png => {
                replacement.stage(&first.file, |file| {
                    if first.format == Format::Npy {
                        npy::write_header(&array.element, &array.shape, file)?;
                    }
                    copy_in_pieces(engine, buffer, file)
                })?;
            }
            _ => Fetched::read(engine, arrays, together)?.stage(replacement)?,
        }
        outputs = rest;
    }
    Ok(())
}

/// How many of the first outputs fit one piece together.
fn count_in_one_piece(arrays: &Arrays, outputs: &[Selected]) -> usize {
    let mut total = 0;
    let still_fits = |output: &&Selected| {
        total += arrays.list[output.array].bytes();
        total <= PIECE_BYTES
    };
    outputs.iter().take_while(still_fits).count()
}

fn copy_in_pieces(engine: &Engine, buffer: &AnyBuffer, file: &mut dyn Write) -> io::Result<()> {
    for piece in host::pieces(buffer) {
        let packed = piece.and_then(|piece| engine.read_many([&piece])).map_err(io::Error::other)?;
        file.write_all(packed.get::<u8>(0).map_err(io::Error::other)?)?;
    }
    Ok(())
}
