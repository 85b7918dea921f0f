//! Gives buffers and images their memory and first values.

use std::path::PathBuf;

use rustc_hash::FxHashSet;

use super::declare::Declaration;
use super::random::Random;
use super::uploader::{self, Uploader};
use super::values::Values;
use crate::Engine;
use crate::manifest::eval::{Arrays, Loop, Memory, Scope, words};
use crate::manifest::formats::{Array, DataFile, png};
use crate::manifest::syntax::{Checked, Locate, Node, keys};

/// New buffers are zeros already. Small ones are written all the same, so that their neighbours share one copy.
const LARGEST_WRITTEN_ZEROS: usize = 64 << 10;

/// A file of known values, which is read only if someone asks.
pub struct Expectation {
    pub array: usize,
    pub file: DataFile,
}

/// The data files that buffers and images name.
#[derive(Default)]
pub struct Files {
    pub inputs: Vec<PathBuf>,
    pub expectations: Vec<Expectation>,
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
        let make = match (array.is_temporary, is_under_image) {
            (true, _) => Engine::any_temporary,
            (_, true) => Engine::pixel_buffer,
            _ => Engine::any_buffer,
        };
        let buffer = make(engine, array.scalar(), array.len() * array.element.scalars())?;
        buffer.set_name(&array.name);
        if let Some(compound) = array.element.compound() {
            buffer.set_compound(compound);
        }
        return Ok(Memory::Buffer(buffer));
    };
    let image = match &layout.over {
        Some(buffer) => engine.image_over(arrays.buffer(buffer)?, layout.format)?,
        None if array.is_temporary => engine.temporary_image(layout.kind, layout.format, &layout.size)?,
        None => engine.image(layout.kind, layout.format, &layout.size)?,
    };
    image.set_name(&array.name);
    Ok(Memory::Image(image))
}

/// Writes the first values of every buffer and image.
pub fn upload(engine: &Engine, declarations: &[Declaration], scope: Scope) -> Checked<Files> {
    let mut writer = Writer { uploader: Uploader::new(engine), files: Files::default() };
    for Declaration { entry, arrays, .. } in declarations {
        Loop::of(*entry, scope)?.run(scope, |scope| {
            let index = arrays.start + scope.round.map_or(0, |round| round.index);
            writer.write(*entry, index, scope).at(*entry).about(|| scope.arrays.list[index].subject())
        })?;
    }
    writer.uploader.flush()?;
    Ok(writer.files)
}

struct Writer<'a> {
    uploader: Uploader<'a>,
    files: Files,
}

impl Writer<'_> {
    fn write(&mut self, entry: Node, index: usize, scope: Scope) -> Checked<()> {
        let array = &scope.arrays.list[index];
        if let Some(path) = entry.get("expect") {
            let mut file = data_file(entry, path, array, scope)?;
            file.pixel = file.pixel.or_else(|| png::picture_of(&array.shape).map(|[.., pixel]| pixel));
            self.files.expectations.push(Expectation { array: index, file });
        }
        let (values, place) = match entry.one_of(keys::CONTENTS)? {
            Some((key, node)) => (self.values(entry, key, node, array, scope).at(node)?, node),
            None if array.bytes() > LARGEST_WRITTEN_ZEROS || array.image().is_some() || array.is_temporary => {
                return Ok(());
            }
            None => (Values::Zeros, entry),
        };
        match &scope.arrays.memory[index] {
            Memory::Buffer(buffer) => self.uploader.write_buffer(buffer, values).at(place),
            Memory::Image(image) => uploader::write_image(image, array.bytes(), values).at(place),
        }
    }

    fn values<'v>(
        &mut self,
        entry: Node,
        key: &str,
        node: Node,
        array: &'v Array,
        scope: Scope,
    ) -> Checked<Values<'v>> {
        match key {
            "data" => Values::inline(node, array, scope),
            "fill" => scope.pattern(node, &array.element).map(Values::Repeated),
            "random" => Random::new(node, array, scope).map(Values::Random),
            _ => {
                let file = data_file(entry, node, array, scope)?;
                self.files.inputs.push(file.path.clone());
                Ok(Values::File(file.values_of(array)?))
            }
        }
    }
}

fn data_file(entry: Node, path: Node, array: &Array, scope: Scope) -> Checked<DataFile> {
    let pixel = match array.image() {
        Some(layout) => Some(layout.format.channels().count()),
        None => scope.optional_word(entry.get("channels"), "channels", words::PIXELS)?,
    };
    Ok(DataFile { path: scope.path(path)?, is_raw: entry.flag("raw")?, is_for_image: array.image().is_some(), pixel })
}
