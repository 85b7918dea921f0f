//! The first values of one buffer or image, made a piece at a time.

use std::io::{Cursor, Read};

use super::inline;
use super::random::Random;
use crate::manifest::eval::Scope;
use crate::manifest::formats::{Array, FileValues, host};
use crate::manifest::syntax::{Checked, Element, Node};

pub enum Values<'a> {
    Zeros,
    Inline(Cursor<Vec<u8>>),
    Repeated(Element),
    Random(Random),
    File(FileValues<'a>),
}

impl Values<'_> {
    pub fn inline(list: Node, array: &Array, scope: Scope) -> Checked<Self> {
        let mut bytes = Vec::new();
        host::grow(&mut bytes, array.bytes())?;
        inline::encode(list, &inline::shape_of(list)?, array.scalar(), scope, &mut bytes)?;
        Ok(Self::Inline(Cursor::new(bytes)))
    }

    /// Appends the next `bytes` bytes, which are whole pixels.
    pub fn append_to(&mut self, packed: &mut Vec<u8>, bytes: usize) -> Result<(), String> {
        let start = packed.len();
        host::grow(packed, bytes)?;
        let piece = &mut packed[start..];
        match self {
            Self::Zeros => {}
            Self::Inline(encoded) => encoded.read_exact(piece).map_err(|error| error.to_string())?,
            Self::Repeated(element) => {
                piece.chunks_exact_mut(element.len()).for_each(|slot| slot.copy_from_slice(element));
            }
            Self::Random(random) => random.fill(piece),
            Self::File(file) => file.read(piece)?,
        }
        Ok(())
    }
}
