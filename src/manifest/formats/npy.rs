//! NumPy's `.npy` format. The header is read here, because it must be checked before anything it claims is allocated.
//!
//! The `npyz` crate does not serve: it refuses `=` as a byte order and Python 2's `2L`, overflows on a huge shape, and
//! takes exponential time on nested brackets.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};

use super::array::{Shape, checked_bytes};
use super::cause::Parsed;
use super::element_type::ElementType;
use super::host::grow;
use super::{dtype, python};
use crate::manifest::syntax::limits;

const MAGIC: &[u8] = b"\x93NUMPY";
/// The values start on a multiple of this, after a newline.
const ALIGNMENT: usize = 64;

pub struct Reader {
    pub element: ElementType,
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
        let entries = python::dictionary(&header);
        let entry = |key| entries.iter().find(|entry| entry.key == key);
        let damaged = |key| format!("its header has no valid `{key}`");
        let (element, swapped) = dtype::read(entry("descr").ok_or_else(|| damaged("descr"))?)?;
        let fortran_order = match entry("fortran_order").map(|entry| entry.written) {
            Some("True") => true,
            Some("False") => false,
            _ => return Err(damaged("fortran_order").into()),
        };
        let shape = entry("shape").and_then(|entry| entry.value.sizes()).ok_or_else(|| damaged("shape"))?;
        if shape.len() > limits::DIMENSIONS {
            return Err(format!("it has more dimensions than the limit of {}", limits::DIMENSIONS).into());
        }
        let (needed, held) = (checked_bytes(element.size(), &shape)? as u64, file_size.saturating_sub(header_end));
        if held != needed {
            let cause = if held < needed { "it is truncated" } else { "it is longer than its header says" };
            return Err(
                format!("{cause}: shape {shape:?} of `{element}` takes {needed} bytes, but there are {held}").into()
            );
        }
        Ok(Self { element, shape: shape.into(), file, swapped, fortran_order, transposer: None })
    }

    /// Fills `piece` with the next scalars, in C order and the host's byte order.
    pub fn read(&mut self, piece: &mut [u8]) -> Parsed<()> {
        let size = self.element.scalar().size();
        if self.fortran_order && self.shape.len() > 1 && self.transposer.is_none() {
            let mut stored = Vec::new();
            grow(&mut stored, checked_bytes(self.element.size(), &self.shape)?)?;
            self.file.read_exact(&mut stored)?;
            self.transposer = Some(Transposer::new(stored, &self.shape, &self.element));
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
    let text = match lead[6] {
        3 => String::from_utf8_lossy(&header).into_owned(),
        _ => encoding_rs::mem::decode_latin1(&header).into_owned(),
    };
    Ok((text, (lead.len() + width + len) as u64))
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
    fn new(stored: Vec<u8>, shape: &[usize], element: &ElementType) -> Self {
        let axis = |axis: usize| {
            let stride = element.size() * shape[..axis].iter().product::<usize>();
            Axis { extent: shape[axis], stride, position: 0 }
        };
        // The scalars of one element stay together, in either order.
        let within = Axis { extent: element.scalars(), stride: element.scalar().size(), position: 0 };
        Self { stored, axes: (0..shape.len()).map(axis).chain([within]).collect(), offset: 0 }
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
pub fn write_header(element: &ElementType, shape: &[usize], file: &mut dyn Write) -> io::Result<()> {
    let extents =
        shape.iter().map(usize::to_string).collect::<Vec<_>>().join(", ") + if shape.len() == 1 { "," } else { "" };
    let header = format!("{{'descr': {}, 'fortran_order': False, 'shape': ({extents}), }}", dtype::descr(element));
    // Only the fields of records can need version 3, with its UTF-8 and its wider length.
    let is_plain = header.is_ascii() && header.len() + ALIGNMENT <= usize::from(u16::MAX);
    let (version, width) = if is_plain { (1, 2) } else { (3, 4) };
    let lead = MAGIC.len() + 2 + width;
    let len = (lead + header.len() + 1).next_multiple_of(ALIGNMENT) - lead;
    file.write_all(&[MAGIC, &[version, 0], &len.to_le_bytes()[..width]].concat())?;
    writeln!(file, "{header}{}", " ".repeat(len - header.len() - 1))
}
