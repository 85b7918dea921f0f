//! Sends first values to the device: small buffers many to a copy, and large ones in pieces.

use std::ops::Range;

use super::values::Values;
use crate::manifest::formats::{PIECE_BYTES, host};
use crate::manifest::syntax::Checked;
use crate::{AnyBuffer, Engine, Image};

pub struct Uploader<'a> {
    engine: &'a Engine,
    /// The values that wait to be sent; never more than one piece.
    packed: Vec<u8>,
    /// Where each range of `packed` goes.
    parts: Vec<(AnyBuffer, Range<usize>)>,
}

impl<'a> Uploader<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Self { engine, packed: Vec::new(), parts: Vec::new() }
    }

    /// The last values wait for [`Self::flush`].
    pub fn write_buffer(&mut self, buffer: &AnyBuffer, mut values: Values) -> Checked<()> {
        for piece in host::pieces(buffer) {
            let piece = piece?;
            let bytes = piece.len() * piece.scalar_type().size();
            if self.packed.len() + bytes > PIECE_BYTES {
                self.flush()?;
            }
            let start = self.packed.len();
            values.append_to(&mut self.packed, bytes)?;
            self.parts.push((piece, start..start + bytes));
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Checked<()> {
        self.engine.write_many(self.parts.iter().map(|(buffer, range)| (buffer, &self.packed[range.clone()])))?;
        self.parts.clear();
        self.packed.clear();
        Ok(())
    }
}

/// An image can only be written whole.
pub fn write_image(image: &Image, bytes: usize, mut values: Values) -> Checked<()> {
    let mut pixels = Vec::new();
    values.append_to(&mut pixels, bytes)?;
    Ok(image.write(&pixels)?)
}
