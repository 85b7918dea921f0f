//! A manifest's results on the host.

use std::fmt;
use std::io::{self, Write};
use std::path::Path;

use super::originals::Originals;
use super::preview;
use super::replace::Replacement;
use super::selection::Selected;
use crate::manifest::eval::{Arrays, Memory};
use crate::manifest::formats::{Array, Format, dtype, npy, png};
use crate::{Engine, Packed, Result, ScalarType};

/// The values of a manifest's outputs, from [`Manifest::read_outputs`](crate::manifest::Manifest::read_outputs).
pub struct Outputs<'a> {
    fetched: Fetched<'a>,
    originals: &'a Originals,
}

impl<'a> Outputs<'a> {
    pub(in crate::manifest) fn new(fetched: Fetched<'a>, originals: &'a Originals) -> Self {
        Self { fetched, originals }
    }

    /// Each output, in the manifest's order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Output<'_>> {
        self.fetched.iter()
    }

    /// Writes every output to its file in `folder`, which is made if need be.
    ///
    /// # Errors
    /// If any file cannot be written, none is, and the files that were there stay as they were.
    /// The manifest and its sources are never written over.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<()> {
        let folder = folder.as_ref();
        self.originals.check_replacing(self.iter().map(|output| folder.join(output.file)))?;
        let mut replacement = Replacement::in_folder(folder, &|| false)?;
        self.fetched.stage(&mut replacement)?;
        replacement.commit()
    }
}

/// The values of some outputs, read from the device together.
pub struct Fetched<'a> {
    arrays: &'a Arrays,
    selected: &'a [Selected],
    packed: Packed,
    /// One for each of `selected`.
    values: Vec<Values>,
}

enum Values {
    Packed(usize),
    Pixels(Vec<u8>),
}

impl<'a> Fetched<'a> {
    pub fn read(engine: &Engine, arrays: &'a Arrays, selected: &'a [Selected]) -> Result<Self> {
        let mut buffers = Vec::new();
        let mut values = Vec::with_capacity(selected.len());
        for output in selected {
            values.push(match &arrays.memory[output.array] {
                Memory::Image(image) => Values::Pixels(image.read::<u8>()?),
                Memory::Buffer(buffer) => {
                    buffers.push(buffer);
                    Values::Packed(buffers.len() - 1)
                }
            });
        }
        Ok(Self { arrays, selected, packed: engine.read_many(buffers)?, values })
    }

    fn iter(&self) -> impl ExactSizeIterator<Item = Output<'_>> {
        self.selected.iter().zip(&self.values).map(|(selected, values)| Output {
            array: &self.arrays.list[selected.array],
            file: &selected.file,
            format: selected.format,
            bytes: match values {
                Values::Packed(index) => self.packed.bytes(*index).unwrap_or_default(),
                Values::Pixels(bytes) => bytes,
            },
        })
    }

    pub fn stage(&self, replacement: &mut Replacement) -> Result<()> {
        self.iter().try_for_each(|output| replacement.stage(output.file, |file| output.encode(file)))
    }
}

impl fmt::Debug for Outputs<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// One buffer or image of [`Outputs`]. It displays as a line with its first and last values.
#[derive(Clone, Copy)]
pub struct Output<'a> {
    array: &'a Array,
    file: &'a str,
    format: Format,
    bytes: &'a [u8],
}

impl<'a> Output<'a> {
    /// The name of the buffer or image.
    pub fn name(&self) -> &'a str {
        &self.array.name
    }

    /// The name of the file that [`Outputs::write`] gives it.
    pub fn file_name(&self) -> &'a str {
        self.file
    }

    /// The type of its values: that of each part if they are complex, and `uchar` if they are records.
    pub fn scalar_type(&self) -> ScalarType {
        self.array.scalar()
    }

    /// The type of its elements as the Python literal in a `.npy` header, such as `'<c8'` or `[('x', '<f4')]`.
    pub fn npy_descr(&self) -> String {
        dtype::descr(&self.array.element)
    }

    /// Its shape in elements, in which the last axis varies fastest.
    pub fn shape(&self) -> &'a [usize] {
        &self.array.shape
    }

    /// Its values, in the host's byte order.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    fn encode(&self, file: &mut dyn Write) -> io::Result<()> {
        match self.format {
            Format::Png => return png::write(self.array, self.bytes, file),
            Format::Npy => npy::write_header(&self.array.element, self.shape(), file)?,
            Format::Raw => {}
        }
        file.write_all(self.bytes)
    }
}

impl fmt::Display for Output<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&preview::of_values(self.array, self.bytes))
    }
}

impl fmt::Debug for Output<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
