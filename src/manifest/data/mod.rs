//! Data files: `.npy`, `.png` and raw values. Each can say what it holds without being read whole.

mod cause;
pub mod npy;
pub mod png;

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::Path;

use self::cause::Parsed;
use super::arrays::{Array, Shape};
use super::host::grow;
use crate::ScalarType;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Npy,
    Png,
    Raw,
}

impl Format {
    pub fn of(path: &Path) -> Self {
        match path.extension() {
            Some(extension) if extension.eq_ignore_ascii_case("npy") => Self::Npy,
            Some(extension) if extension.eq_ignore_ascii_case("png") => Self::Png,
            _ => Self::Raw,
        }
    }
}

enum Opened {
    Npy(npy::Reader),
    Png(Box<png::Reader>),
    Raw(BufReader<File>),
}

/// The type and shape of a file's values. `scalar` is the type that the manifest states, and `pixel` the channels it wants of a PNG.
pub fn inspect(path: &Path, scalar: Option<ScalarType>, pixel: Option<usize>) -> Result<(ScalarType, Shape), String> {
    open(path, scalar, pixel).map(|(_, scalar, shape)| (scalar, shape)).map_err(|cause| about(path, cause))
}

/// Reads a file that holds exactly the values of `array`.
pub fn read(path: &Path, array: &Array, pixel: Option<usize>, bytes: &mut [u8]) -> Result<(), String> {
    let result = open(path, Some(array.scalar), pixel).and_then(|(opened, _, shape)| match opened {
        _ if shape.iter().product::<usize>() != array.len() => Err(wrong_shape(&shape, array).into()),
        Opened::Npy(reader) => reader.read(bytes),
        Opened::Png(reader) => reader.read(array, bytes),
        Opened::Raw(mut file) => Ok(file.read_exact(bytes)?),
    });
    result.map_err(|cause| about(path, cause))
}

/// As [`read`], for known values. These must not be the array's transpose either.
pub fn read_expected(path: &Path, array: &Array, pixel: Option<usize>) -> Result<Vec<u8>, String> {
    let (_, shape) = inspect(path, Some(array.scalar), pixel)?;
    if !fits(&shape, &array.shape) {
        return Err(about(path, wrong_shape(&shape, array)));
    }
    let mut bytes = Vec::new();
    grow(&mut bytes, array.bytes())?;
    read(path, array, pixel, &mut bytes)?;
    Ok(bytes)
}

/// Whether two shapes hold the same values in the same places: they are alike but for axes of 1, or one is flat.
pub fn fits(a: &[usize], b: &[usize]) -> bool {
    let squeeze = |shape: &[usize]| shape.iter().copied().filter(|&extent| extent != 1).collect::<Shape>();
    let (a, b) = (squeeze(a), squeeze(b));
    a.iter().product::<usize>() == b.iter().product::<usize>() && (a.len() != b.len() || a == b)
}

fn wrong_shape(shape: &[usize], array: &Array) -> String {
    format!("it has shape {shape:?}, but `{}` has shape {:?}", array.name, array.shape)
}

fn about(path: &Path, cause: impl Display) -> String {
    format!("{}: {cause}", path.display())
}

fn open(path: &Path, stated: Option<ScalarType>, pixel: Option<usize>) -> Parsed<(Opened, ScalarType, Shape)> {
    // Asked first, since opening a pipe would wait for ever.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err("it is not a regular file".into());
    }
    let (file, size) = (BufReader::new(File::open(path)?), metadata.len());
    match Format::of(path) {
        Format::Npy => {
            let reader = npy::Reader::open(file, size)?;
            let (scalar, shape) = (reader.scalar, reader.shape.clone());
            match stated {
                Some(stated) if stated != scalar => {
                    Err(format!("it holds `{scalar}`, but the type is `{stated}`").into())
                }
                _ => Ok((Opened::Npy(reader), scalar, shape)),
            }
        }
        Format::Png => {
            let reader = png::Reader::open(file, size, stated, pixel)?;
            let (scalar, shape) = (reader.scalar, reader.shape());
            Ok((Opened::Png(Box::new(reader)), scalar, shape))
        }
        Format::Raw => {
            let scalar = stated.ok_or("a file that is not `.npy` or `.png` holds raw values, and needs a `type`")?;
            let size = usize::try_from(size)?;
            if size % scalar.size() != 0 {
                return Err(format!("its {size} bytes are not a whole number of `{scalar}` values").into());
            }
            Ok((Opened::Raw(file), scalar, Shape::from_slice(&[size / scalar.size()])))
        }
    }
}
