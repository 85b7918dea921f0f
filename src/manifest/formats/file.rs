//! Reads a data file of any format.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{BufReader, Read, Seek};
use std::path::PathBuf;

use super::array::{Array, Shape, fits};
use super::cause::Parsed;
use super::element_type::ElementType;
use super::foreign::{self, Foreign};
use super::format::Format;
use super::host::grow;
use super::{npy, png};

/// A file that a manifest names, and how it is to be read.
#[derive(Clone, Default)]
pub struct DataFile {
    pub path: PathBuf,
    /// The manifest says `"raw": true`.
    pub is_raw: bool,
    pub is_for_image: bool,
    /// The channels wanted of a PNG.
    pub pixel: Option<usize>,
}

enum Reader {
    Npy(Box<npy::Reader>),
    Png(Box<png::Reader>),
    Raw(BufReader<File>),
}

/// An open file, which is read in pieces.
pub struct FileValues<'a> {
    file: DataFile,
    array: &'a Array,
    reader: Reader,
}

impl FileValues<'_> {
    /// Fills `piece` with the next values.
    pub fn read(&mut self, piece: &mut [u8]) -> Result<(), String> {
        let read = match &mut self.reader {
            Reader::Npy(reader) => reader.read(piece),
            Reader::Png(reader) => reader.read(self.array, piece),
            Reader::Raw(file) => file.read_exact(piece).map_err(Into::into),
        };
        read.map_err(|cause| self.file.about(cause))
    }
}

impl DataFile {
    pub fn format(&self) -> Format {
        Format::of(&self.path, self.is_raw)
    }

    /// The type and shape of its values. `stated` is the type that the manifest gives.
    pub fn inspect(&self, stated: Option<&ElementType>) -> Result<(ElementType, Shape), String> {
        let (_, element, shape) = self.open(stated).map_err(|cause| self.about(cause))?;
        Ok((element, shape))
    }

    /// Opens a file that holds exactly the values of `array`.
    pub fn values_of(self, array: &Array) -> Result<FileValues<'_>, String> {
        let (reader, _, shape) = self.open(Some(&array.element)).map_err(|cause| self.about(cause))?;
        if shape.iter().product::<usize>() != array.len() {
            return Err(self.about(wrong_shape(&shape, array)));
        }
        Ok(FileValues { file: self, array, reader })
    }

    /// Reads known values, which must not be the array's transpose either.
    pub fn read_expected(&self, array: &Array) -> Result<Vec<u8>, String> {
        // One `raw` stands for a buffer's `file` and its `expect`, yet may be meant for the first alone.
        let has_raw_size = fs::metadata(&self.path).is_ok_and(|found| found.len() == array.bytes() as u64);
        let goes_by_name = !has_raw_size && Format::of(&self.path, false) != Format::Raw;
        let file = Self { is_raw: self.is_raw && !goes_by_name, ..self.clone() };
        let (_, shape) = file.inspect(Some(&array.element))?;
        if !fits(&shape, &array.shape) {
            return Err(self.about(wrong_shape(&shape, array)));
        }
        let mut bytes = Vec::new();
        grow(&mut bytes, array.bytes())?;
        file.values_of(array)?.read(&mut bytes)?;
        Ok(bytes)
    }

    fn about(&self, cause: impl Display) -> String {
        format!("{}: {cause}", self.path.display())
    }

    fn open(&self, stated: Option<&ElementType>) -> Parsed<(Reader, ElementType, Shape)> {
        // Asked first, since opening a pipe would wait for ever.
        let metadata = fs::metadata(&self.path)?;
        if !metadata.is_file() {
            return Err("it is not a regular file".into());
        }
        let size = metadata.len();
        let mut file = BufReader::new(File::open(&self.path)?);
        match self.format() {
            Format::Npy => {
                let reader = npy::Reader::open(file, size)?;
                let element = reader.element.clone();
                if let Some(stated) = stated.filter(|&stated| *stated != element) {
                    return Err(wrong_type(&element, stated).into());
                }
                let shape = reader.shape.clone();
                Ok((Reader::Npy(Box::new(reader)), element, shape))
            }
            Format::Png => {
                if let Some(stated) = stated.filter(|stated| !matches!(stated, ElementType::Scalar(_))) {
                    return Err(format!("a PNG cannot be read as `{stated}`").into());
                }
                let reader = png::Reader::open(file, size, stated.map(ElementType::scalar), self.pixel)?;
                let element = reader.scalar.into();
                let shape = reader.shape();
                Ok((Reader::Png(Box::new(reader)), element, shape))
            }
            Format::Raw => {
                if let Some(format) = self.foreign_format(&mut file, size, stated)? {
                    return Err(format.refusal_to_read().into());
                }
                let element = stated.ok_or(
                    "this file is read as raw values, since it is no `.npy` or `.png` file, so it needs a `type`",
                )?;
                let size = usize::try_from(size)?;
                if size % element.size() != 0 {
                    return Err(format!("its {size} bytes are not a whole number of `{element}` values").into());
                }
                Ok((Reader::Raw(file), element.clone(), Shape::from_slice(&[size / element.size()])))
            }
        }
    }

    /// The format that rules out reading this file as raw values, if any.
    fn foreign_format(
        &self,
        file: &mut BufReader<File>,
        size: u64,
        stated: Option<&ElementType>,
    ) -> Parsed<Option<Foreign>> {
        let is_bytes = stated.is_some_and(|element| element.size() == 1);
        // A buffer of bytes may hold any file, for a kernel to parse. An image holds pixels.
        if self.is_raw || (is_bytes && !self.is_for_image) {
            return Ok(None);
        }
        let mut head = Vec::new();
        file.take(foreign::HEAD_BYTES).read_to_end(&mut head)?;
        file.rewind()?;
        let known = Foreign::by_contents(&head, size).or_else(|| Foreign::by_name(&self.path));
        // Dark pixels of one byte are the same bytes as digits.
        let is_text = !is_bytes && foreign::is_table_of_numbers(&head);
        Ok(known.or(is_text.then_some(Foreign::Text)))
    }
}

fn wrong_type(held: &ElementType, stated: &ElementType) -> String {
    match (held, stated) {
        (ElementType::Record(_), ElementType::Record(_)) => "its records have other fields than the buffer's".into(),
        _ => format!("it holds `{held}`, but the type is `{stated}`"),
    }
}

fn wrong_shape(shape: &[usize], array: &Array) -> String {
    format!("it has shape {shape:?}, but `{}` has shape {:?}", array.name, array.shape)
}
