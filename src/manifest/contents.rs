//! Gives buffers and images their memory and first values.

use rustc_hash::FxHashSet;

use super::arrays::{Array, Arrays, Memory};
use super::data::DataFile;
use super::declare::Declaration;
use super::expression::Wanted;
use super::fault::{Checked, Locate};
use super::json::Node;
use super::loops::Loop;
use super::number::{self, Number};
use super::scope::Scope;
use super::{data, host, inline, keys, words};
use crate::Engine;

/// New buffers are zeros already. Small ones are written all the same, so that their neighbours share one copy.
const LARGEST_WRITTEN_ZEROS: usize = 64 << 10;

/// A file of known values, which is read only if someone asks.
pub struct Expectation {
    pub array: usize,
    pub file: DataFile,
}

pub fn allocate(engine: &Engine, declarations: &[Declaration], arrays: &mut Arrays) -> Checked<()> {
    let under_images: FxHashSet<_> = arrays.list.iter().filter_map(|array| array.image()?.over.clone()).collect();
    arrays.memory.reserve_exact(arrays.list.len());
    for declaration in declarations {
        for index in declaration.arrays.clone() {
            let array = &arrays.list[index];
            let memory = memory_for(engine, array, under_images.contains(&array.name), arrays)
                .at(declaration.entry)
                .about(|| array.subject())?;
            arrays.memory.push(memory);
        }
    }
    Ok(())
}

fn memory_for(engine: &Engine, array: &Array, is_under_image: bool, arrays: &Arrays) -> Checked<Memory> {
    let Some(layout) = array.image() else {
        let make = if is_under_image { Engine::pixel_buffer } else { Engine::any_buffer };
        let buffer = make(engine, array.scalar, array.len())?;
        buffer.set_name(&array.name);
        return Ok(Memory::Buffer(buffer));
    };
    let image = match &layout.over {
        Some(buffer) => engine.image_over(arrays.buffer(buffer)?, layout.format)?,
        None => engine.image(layout.kind, layout.format, &layout.size)?,
    };
    image.set_name(&array.name);
    Ok(Memory::Image(image))
}

/// Writes every buffer in one packed copy, and each image that has values.
pub fn upload(engine: &Engine, declarations: &[Declaration], scope: Scope) -> Checked<Vec<Expectation>> {
    let Arrays { list, memory, .. } = scope.arrays;
    let mut packed = Vec::new();
    let mut parts = Vec::new();
    let mut expectations = Vec::new();
    for Declaration { entry, arrays, .. } in declarations {
        let given = entry.one_of(keys::CONTENTS)?;
        Loop::of(*entry, scope)?.run(scope, |scope| {
            let index = arrays.start + scope.round.map_or(0, |round| round.index);
            let (array, memory) = (&list[index], &memory[index]);
            let pixel = match array.image() {
                Some(layout) => Some(layout.format.channels().count()),
                None => scope.optional_word(entry.get("channels"), "channels", words::PIXELS)?,
            };
            let is_raw = entry.flag("raw")?;
            if let Some(file) = entry.get("expect") {
                let pixel = pixel.or_else(|| data::png::picture_of(&array.shape).map(|[.., pixel]| pixel));
                let file = DataFile { path: scope.path(file)?, is_raw, is_for_image: false, pixel };
                expectations.push(Expectation { array: index, file });
            }
            if given.is_none() && (array.bytes() > LARGEST_WRITTEN_ZEROS || array.image().is_some()) {
                return Ok(());
            }
            let start = packed.len();
            host::grow(&mut packed, array.bytes()).at(*entry).about(|| array.subject())?;
            if let Some((key, node)) = given {
                generate(key, node, array, pixel, is_raw, scope, &mut packed[start..])
                    .at(node)
                    .about(|| array.subject())?;
            }
            match memory {
                Memory::Buffer(buffer) => parts.push((buffer, start..packed.len())),
                Memory::Image(image) => {
                    image.write(&packed[start..])?;
                    packed.truncate(start);
                }
            }
            Ok(())
        })?;
    }
    engine.write_many(parts.into_iter().map(|(buffer, range)| (buffer, &packed[range])))?;
    Ok(expectations)
}

fn generate(
    key: &str,
    node: Node,
    array: &Array,
    pixel: Option<usize>,
    is_raw: bool,
    scope: Scope,
    bytes: &mut [u8],
) -> Checked<()> {
    match key {
        "data" => inline::encode(node, &inline::shape_of(node)?, array.scalar, scope, bytes),
        "fill" => {
            let element = scope.element(node, array.scalar)?;
            bytes.chunks_exact_mut(element.len()).for_each(|slot| slot.copy_from_slice(&element));
            Ok(())
        }
        "random" => write_random(node.allow(keys::RANDOM)?, array, scope, bytes),
        _ => {
            let file = DataFile { path: scope.path(node)?, is_raw, is_for_image: array.image().is_some(), pixel };
            Ok(file.read(array, bytes)?)
        }
    }
}

fn write_random(node: Node, array: &Array, scope: Scope, bytes: &mut [u8]) -> Checked<()> {
    let scalar = array.scalar;
    // Hashed, so that round 1 of seed 1 is not round 0 of seed 2.
    let mut seed = blake3::Hasher::new();
    match node.get("seed") {
        Some(given) => seed.update(&scope.number(given, Wanted::Integer)?.integer().at(given)?.to_le_bytes()),
        None => seed.update(array.name.as_bytes()),
    };
    seed.update(&scope.round.map_or(0, |round| round.index as u64).to_le_bytes());
    let mut state = [0; 8];
    seed.finalize_xof().fill(&mut state);
    let mut random = fastrand::Rng::with_seed(u64::from_le_bytes(state));

    let (lowest, highest) = if scalar.is_float() { (0, 1) } else { number::integer_range(scalar) };
    let bound = |key, default| -> Checked<Number> {
        let Some(given) = node.get(key) else { return Ok(Number::Integer(default)) };
        let value = scope.number(given, Wanted::for_type(scalar))?;
        // Whoever writes 256 for a `uchar` is used to ranges that exclude their end.
        if key == "max" && !scalar.is_float() && value == Number::Integer(highest + 1) {
            return Ok(Number::Integer(highest));
        }
        value.encode(scalar).at(given)?;
        if value.real().is_finite() { Ok(value) } else { Err(given.expected("a finite number")) }
    };
    let max = bound("max", highest)?;
    let min = bound("min", if node.get("max").is_some() { 0 } else { lowest })?;
    let slots = bytes.chunks_exact_mut(scalar.size());
    match (min, max) {
        (Number::Integer(min), Number::Integer(max)) if !scalar.is_float() && min <= max => {
            let spread = (max - min) as u64;
            slots.for_each(|slot| {
                slot.copy_from_slice(&number::encode_bits(min + i128::from(random.u64(..=spread)), scalar))
            });
        }
        (min, max) if scalar.is_float() && min.real() <= max.real() => slots.for_each(|slot| {
            let share = (random.u64(..) >> 11) as f64 / (1u64 << 53) as f64;
            let value = (min.real() * (1.0 - share) + max.real() * share).clamp(min.real(), max.real());
            slot.copy_from_slice(&number::encode_real(value, scalar));
        }),
        _ => return Err(format!("`min` is {}, which is above `max`, {}", min.real(), max.real()).into()),
    }
    Ok(())
}
