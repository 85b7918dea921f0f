//! NumPy's `.npy` format. The header is read here, because it must be checked before anything it claims is allocated.
//!
//! The `npyz` crate does not serve: it refuses `=` as a byte order and Python 2's `2L`, overflows on a huge shape, and
//! takes exponential time on nested brackets.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};

use super::cause::Parsed;
use crate::ScalarType;
use crate::manifest::arrays::{Shape, checked_bytes};
use crate::manifest::fault::quoted;
use crate::manifest::host::grow;
use crate::manifest::limits;

const MAGIC: &[u8] = b"\x93NUMPY";
const NATIVE: char = if cfg!(target_endian = "big") { '>' } else { '<' };

pub struct Reader {
    pub scalar: ScalarType,
    pub shape: Shape,
    file: BufReader<File>,
    swapped: bool,
    fortran_order: bool,
    /// Made by the first read, if the order is Fortran's.
    transposer: Option<Transposer>,
}

impl Reader {
    pub fn open(mut file: BufReader<File>, file_size: u64) -> Parsed<Self> {
        let (header, header_end) = read_header(&mut file)?;
        let damaged = |key| format!("its header has no valid `{key}`");
        let descr = value_of(&header, "descr").ok_or_else(|| damaged("descr"))?;
        let (scalar, swapped) = read_type(descr)?;
        let shape = value_of(&header, "shape").and_then(read_shape).ok_or_else(|| damaged("shape"))?;
        let fortran_order = match value_of(&header, "fortran_order") {
            Some(text) if text.starts_with("True") => true,
            Some(text) if text.starts_with("False") => false,
            _ => return Err(damaged("fortran_order").into()),
        };
        if shape.len() > limits::DIMENSIONS {
            return Err(format!("it has more dimensions than the limit of {}", limits::DIMENSIONS).into());
        }
        let (needed, held) = (checked_bytes(scalar, &shape)? as u64, file_size.saturating_sub(header_end));
        if held != needed {
            let cause = if held < needed { "it is truncated" } else { "it is longer than its header says" };
            return Err(
                format!("{cause}: shape {shape:?} of `{scalar}` takes {needed} bytes, but there are {held}").into()
            );
        }
        Ok(Self { scalar, shape, file, swapped, fortran_order, transposer: None })
    }

    /// Fills `piece` with the next values, in C order and the host's byte order.
    pub fn read(&mut self, piece: &mut [u8]) -> Parsed<()> {
        let size = self.scalar.size();
        if self.fortran_order && self.shape.len() > 1 && self.transposer.is_none() {
            let mut stored = Vec::new();
            grow(&mut stored, checked_bytes(self.scalar, &self.shape)?)?;
            self.file.read_exact(&mut stored)?;
            self.transposer = Some(Transposer::new(stored, &self.shape, size));
        }
        match &mut self.transposer {
            Some(transposer) => piece.chunks_exact_mut(size).for_each(|slot| transposer.copy_next(slot)),
            None => self.file.read_exact(piece)?,
        }
        if self.swapped {
            piece.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
        Ok(())
    }
}

/// The header's text, and where the values start.
fn read_header(file: &mut impl Read) -> Parsed<(String, u64)> {
    let mut lead = [0; 8];
    if file.read_exact(&mut lead).is_err() || !lead.starts_with(MAGIC) {
        return Err("it is not a `.npy` file".into());
    }
    let width = match lead[6] {
        1 => 2,
        2 | 3 => 4,
        major => return Err(format!("it has `.npy` version {major}, and only 1 to 3 are known").into()),
    };
    let truncated = |_| "it is truncated within its header";
    let mut len = [0; 4];
    file.read_exact(&mut len[..width]).map_err(truncated)?;
    let len = u32::from_le_bytes(len) as usize;
    if len > limits::NPY_HEADER_BYTES {
        return Err(format!("its header claims {len} bytes, and the limit is {}", limits::NPY_HEADER_BYTES).into());
    }
    let mut header = vec![0; len];
    file.read_exact(&mut header).map_err(truncated)?;
    Ok((String::from_utf8_lossy(&header).replace('"', "'"), (lead.len() + width + len) as u64))
}

/// The text that follows a key of the header's Python dictionary.
fn value_of<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    Some(header.split_once(&format!("'{key}'"))?.1.trim_start().strip_prefix(':')?.trim_start())
}

fn type_code(scalar: ScalarType) -> String {
    let class = if scalar.is_float() {
        'f'
    } else if scalar.is_unsigned() {
        'u'
    } else {
        'i'
    };
    format!("{class}{}", scalar.size())
}

/// The type, and whether its bytes are in the other order than the host's.
fn read_type(text: &str) -> Parsed<(ScalarType, bool)> {
    let quoted_text = text.strip_prefix('\'').and_then(|rest| rest.split_once('\''));
    let (descr, _) = quoted_text.ok_or("it holds records; save each field as an array of its own")?;
    let code = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
    let code = if matches!(code, "b1" | "?") { "u1" } else { code };
    let scalar = ScalarType::ALL.into_iter().find(|&scalar| type_code(scalar) == code).ok_or_else(|| {
        format!("its type {} is not an OpenCL scalar type; save integers, floats or booleans", quoted(descr))
    })?;
    Ok((scalar, descr.starts_with(['<', '>']) && !descr.starts_with(NATIVE)))
}

fn read_shape(text: &str) -> Option<Shape> {
    let (extents, _) = text.strip_prefix(['(', '['])?.split_once([')', ']'])?;
    // Python 2 wrote long integers with an `L`.
    extents.trim().split_terminator(',').map(|extent| extent.trim().trim_end_matches('L').parse().ok()).collect()
}

/// Walks in C order through values that are stored in Fortran order, in which the first axis varies fastest.
struct Transposer {
    stored: Vec<u8>,
    axes: Vec<Axis>,
    /// Of the next value in `stored`.
    offset: usize,
}

struct Axis {
    extent: usize,
    stride: usize,
    position: usize,
}

impl Transposer {
    fn new(stored: Vec<u8>, shape: &[usize], size: usize) -> Self {
        let axis = |axis: usize| {
            let stride = size * shape[..axis].iter().product::<usize>();
            Axis { extent: shape[axis], stride, position: 0 }
        };
        Self { stored, axes: (0..shape.len()).map(axis).collect(), offset: 0 }
    }

    fn copy_next(&mut self, slot: &mut [u8]) {
        slot.copy_from_slice(&self.stored[self.offset..][..slot.len()]);
        for axis in self.axes.iter_mut().rev() {
            if axis.position + 1 < axis.extent {
                axis.position += 1;
                self.offset += axis.stride;
                return;
            }
            self.offset -= std::mem::take(&mut axis.position) * axis.stride;
        }
    }
}

/// The values follow this directly, in C order and the host's byte order.
pub fn write_header(scalar: ScalarType, shape: &[usize], file: &mut dyn Write) -> io::Result<()> {
    let order = if scalar.size() == 1 { '|' } else { NATIVE };
    let extents =
        shape.iter().map(usize::to_string).collect::<Vec<_>>().join(", ") + if shape.len() == 1 { "," } else { "" };
    let header = format!("{{'descr': '{order}{}', 'fortran_order': False, 'shape': ({extents}), }}", type_code(scalar));
    // The values start on a multiple of 64 bytes, after a newline.
    let lead = MAGIC.len() + 4;
    let len = (lead + header.len() + 1).next_multiple_of(64) - lead;
    file.write_all(&[MAGIC, &[1, 0], &(len as u16).to_le_bytes()].concat())?;
    writeln!(file, "{header:<0$}", len - 1)
}
