//! An output as one line, with its first and last values.

use crate::manifest::eval::Memory;
use crate::manifest::formats::Array;
use crate::{Engine, Result};

const FIRST: usize = 8;
const LAST: usize = 2;
/// An output of up to this many values is shown whole.
const WHOLE: usize = 16;

pub fn of_values(array: &Array, bytes: &[u8]) -> String {
    let size = array.element.size();
    if array.len() <= WHOLE {
        line(array, [bytes])
    } else {
        line(array, [&bytes[..FIRST * size], &bytes[bytes.len() - LAST * size..]])
    }
}

/// Of a buffer, this reads no more than it shows.
pub fn of_memory(engine: &Engine, array: &Array, memory: &Memory) -> Result<String> {
    let scalars = array.element.scalars();
    let parts = match memory {
        Memory::Image(image) => return Ok(of_values(array, &image.read::<u8>()?)),
        Memory::Buffer(buffer) if array.len() <= WHOLE => vec![buffer.clone()],
        Memory::Buffer(buffer) => {
            vec![buffer.slice(..FIRST * scalars)?, buffer.slice(buffer.len() - LAST * scalars..)?]
        }
    };
    let packed = engine.read_many(&parts)?;
    Ok(line(array, (0..parts.len()).filter_map(|part| packed.bytes(part))))
}

fn line<'a>(array: &Array, parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let Array { name, element, shape, .. } = array;
    let list = |bytes: &[u8]| {
        let values: Vec<_> = bytes.chunks_exact(element.size()).map(|value| element.format(value)).collect();
        values.join(", ")
    };
    let lists: Vec<_> = parts.into_iter().map(list).collect();
    format!("{name}: {element}{shape:?} = [{}]", lists.join(", ..., "))
}
