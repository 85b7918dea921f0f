//! PNG files as arrays of shape `[height, width]` or `[height, width, channels]`.

use std::fs::File;
use std::io::{self, BufReader, Write};

use png::{BitDepth, ColorType, Decoder, Encoder, Transformations};

use super::array::{Array, Shape};
use super::cause::Parsed;
use super::element_type::ElementType;
use super::host::grow;
use crate::manifest::syntax::{limits, number};
use crate::{Channels, ScalarType};

/// Deflate cannot expand data by more than this.
const BEST_COMPRESSION: u64 = 1032;

pub struct Reader {
    pub scalar: ScalarType,
    reader: png::Reader<BufReader<File>>,
    /// The channels wanted, which may be more or fewer than the file's.
    pixel: usize,
    /// The whole picture, decoded by the first read.
    stored: Vec<u8>,
    pixels_read: usize,
}

impl Reader {
    pub fn open(
        file: BufReader<File>,
        file_size: u64,
        stated: Option<ScalarType>,
        pixel: Option<usize>,
    ) -> Parsed<Self> {
        let mut decoder = Decoder::new(file);
        decoder.set_transformations(Transformations::EXPAND);
        decoder.set_ignore_text_chunk(true);
        decoder.set_ignore_iccp_chunk(true);
        let header = decoder.read_header_info().map_err(damaged)?;
        let (width, height) = header.size();
        let pixels = u64::from(width) * u64::from(height);
        if pixels > limits::PNG_PIXELS {
            return Err(format!("it has {width} x {height} pixels, and the limit is {}", limits::PNG_PIXELS).into());
        }
        if pixels * header.bits_per_pixel() as u64 / 8 > file_size.saturating_mul(BEST_COMPRESSION) {
            return Err(format!("it is truncated: {file_size} bytes cannot hold {width} x {height} pixels").into());
        }
        let reader = decoder.read_info().map_err(damaged)?;
        let (colour, depth) = reader.output_color_type();
        let stored = if depth == BitDepth::Sixteen { ScalarType::UShort } else { ScalarType::UChar };
        let scalar = stated.unwrap_or(stored);
        if scalar != stored && !scalar.is_float() {
            return Err(format!("it can be read as `{stored}`, or as floats from 0 to 1, but not as `{scalar}`").into());
        }
        let pixel = pixel.unwrap_or(colour.samples());
        if pixel < 3 && colour.samples() >= 3 {
            return Err(
                "it is a colour picture, so it cannot be read with fewer than three channels; use `rgba`".into()
            );
        }
        Ok(Self { scalar, reader, pixel, stored: Vec::new(), pixels_read: 0 })
    }

    pub fn shape(&self) -> Shape {
        let (width, height) = self.reader.info().size();
        [height as usize, width as usize].into_iter().chain((self.pixel > 1).then_some(self.pixel)).collect()
    }

    /// Fills `piece` with the next pixels of `array`.
    pub fn read(&mut self, array: &Array, piece: &mut [u8]) -> Parsed<()> {
        if self.stored.is_empty() {
            grow(&mut self.stored, self.reader.output_buffer_size().ok_or("it is too large")?)?;
            self.reader.next_frame(&mut self.stored).map_err(damaged)?;
        }
        let (colour, depth) = self.reader.output_color_type();
        let samples = colour.samples();
        let sample_size = depth as usize / 8;
        let full = if sample_size == 1 { u16::from(u8::MAX) } else { u16::MAX };
        // For each channel wanted, the sample that it comes from; none for an alpha that the file lacks.
        let alpha = (samples % 2 == 0).then_some(samples - 1);
        let colours = if samples < 3 { [Some(0); 3] } else { colour_order(array).map(Some) };
        let origins =
            if self.pixel == 2 { [Some(0), alpha, None, None] } else { [colours[0], colours[1], colours[2], alpha] };

        let size = self.scalar.size();
        let stored_pixels = self.stored.chunks_exact(samples * sample_size).skip(self.pixels_read);
        let wanted_pixels = piece.chunks_exact_mut(self.pixel * size);
        self.pixels_read += wanted_pixels.len();
        for (from, to) in stored_pixels.zip(wanted_pixels) {
            for (origin, slot) in origins.iter().zip(to.chunks_exact_mut(size)) {
                let value = match origin {
                    None => full,
                    Some(sample) if sample_size == 1 => from[*sample].into(),
                    Some(sample) => u16::from_be_bytes([from[2 * sample], from[2 * sample + 1]]),
                };
                match self.scalar {
                    ScalarType::UChar => slot[0] = value as u8,
                    ScalarType::UShort => slot.copy_from_slice(&value.to_ne_bytes()),
                    real => slot.copy_from_slice(&number::encode_real(f64::from(value) / f64::from(full), real)),
                }
            }
        }
        Ok(())
    }
}

fn damaged(error: png::DecodingError) -> String {
    format!("it is not a whole PNG file: {error}")
}

/// Where red, green and blue are in the array's pixels, and the other way round.
fn colour_order(array: &Array) -> [usize; 3] {
    if array.image().is_some_and(|layout| layout.format.channels() == Channels::Bgra) { [2, 1, 0] } else { [0, 1, 2] }
}

/// The height, width and channels of a shape that can be a picture.
pub fn picture_of(shape: &[usize]) -> Option<[usize; 3]> {
    match *shape {
        [height @ (1..), width @ (1..)] => Some([height, width, 1]),
        [height @ (1..), width @ (1..), pixel @ 1..=4] => Some([height, width, pixel]),
        _ => None,
    }
}

pub fn check_writable(array: &Array) -> Result<[usize; 3], String> {
    let Array { name, element, shape, .. } = array;
    let is_sample = |scalar: ScalarType| scalar.is_float() || matches!(scalar, ScalarType::UChar | ScalarType::UShort);
    if !matches!(*element, ElementType::Scalar(scalar) if is_sample(scalar)) {
        return Err(format!("a PNG holds `uchar`, `ushort`, or floats from 0 to 1, but `{name}` is `{element}`"));
    }
    match picture_of(shape).filter(|_| array.image().is_none_or(|layout| layout.size.len() == 2)) {
        Some([height, width, _]) if (height * width) as u64 > limits::PNG_PIXELS => {
            Err(format!("`{name}` has {width} x {height} pixels, and the limit for a PNG is {}", limits::PNG_PIXELS))
        }
        Some(picture) => Ok(picture),
        None => {
            Err(format!("a PNG needs the shape [height, width] or [height, width, 1 to 4], but `{name}` has {shape:?}"))
        }
    }
}

pub fn write(array: &Array, bytes: &[u8], file: &mut dyn Write) -> io::Result<()> {
    let [height, width, pixel] = check_writable(array).map_err(io::Error::other)?;
    let depth = if array.scalar() == ScalarType::UShort { BitDepth::Sixteen } else { BitDepth::Eight };
    let size = depth as usize / 8;
    let mut samples = Vec::new();
    grow(&mut samples, array.len() * size).map_err(io::Error::other)?;
    for (sample, value) in samples.chunks_exact_mut(size).zip(bytes.chunks_exact(array.scalar().size())) {
        match array.scalar() {
            ScalarType::UChar => sample[0] = value[0],
            ScalarType::UShort => sample.copy_from_slice(&bytemuck::pod_read_unaligned::<u16>(value).to_be_bytes()),
            real => sample[0] = (number::decode_real(value, real) * 255.0).round() as u8,
        }
    }
    if colour_order(array)[0] != 0 {
        for pixel in samples.chunks_exact_mut(4 * size) {
            (0..size).for_each(|byte| pixel.swap(byte, 2 * size + byte));
        }
    }
    let mut encoder = Encoder::new(file, width as u32, height as u32);
    encoder.set_color([ColorType::Grayscale, ColorType::GrayscaleAlpha, ColorType::Rgb, ColorType::Rgba][pixel - 1]);
    encoder.set_depth(depth);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&samples)?;
    Ok(writer.finish()?)
}
