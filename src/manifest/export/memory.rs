//! The `buffers` and `images` of a saved batch, and their data files.

use serde_json::{Value, json};

use super::names::Names;
use super::{about, word};
use crate::device::{ImageShape, host_zeros};
use crate::engine::{ImageObject, Memory, Recording, View};
use crate::error::Invariant;
use crate::manifest::eval::words::{CHANNEL_TYPES, CHANNELS, TYPES};
use crate::manifest::formats::npy;
use crate::manifest::outputs::Replacement;
use crate::source::{ParamKind, ValueType};
use crate::work::{By, Forbidden, Image, Resource};
use crate::{Engine, Error, ImageFormat, ImageKind, Result, ScalarType};

#[derive(Default)]
pub struct Declared {
    pub names: By<Resource, String>,
    pub types: By<Resource, ScalarType>,
    pub image_names: By<Image, String>,
    pub buffers: Vec<(String, Value)>,
    pub images: Vec<(String, Value)>,
}

impl Declared {
    pub fn stage(engine: &Engine, recording: &Recording, files: &mut Replacement) -> Result<Self> {
        let mut declared = Self { types: element_types(recording), ..Self::default() };
        let mut names = Names::default();
        for (resource, memory) in recording.memories().entries() {
            let name = names.claim(memory.name().as_deref(), if memory.is_image() { "image" } else { "buffer" });
            let (mut entry, scalar, section) = if let Memory::Image(image) = memory {
                let format = format_of(image.shape()).map_err(|error| about(&name, error))?;
                (image_entry(image.shape(), format)?, format.channel_type().scalar_type(), &mut declared.images)
            } else {
                let scalar = declared.types[resource];
                let entry = json!({"type": word(TYPES, &scalar.into())?, "len": memory.bytes() / scalar.size() as u64});
                (entry, scalar, &mut declared.buffers)
            };
            if memory.is_temporary() {
                entry["temporary"] = true.into();
            } else if let Some(path) = stage_contents(engine, memory, scalar, &name, files)? {
                entry["file"] = path.into();
            }
            section.push((name.clone(), entry));
            declared.names.push(name);
        }
        for image in recording.images().iter() {
            let view = image.view();
            let resource = recording.find(&view.memory).or_internal("a batch lacks the memory of an image")?;
            let mut name = declared.names[resource].clone();
            if !view.memory.is_image() {
                let entry = entry_over_buffer(image, &view, &name).map_err(|error| about(&name, error))?;
                name = names.claim(None, "image");
                declared.images.push((name.clone(), entry));
            }
            declared.image_names.push(name);
        }
        Ok(declared)
    }
}

/// A caller's buffer has the type that all its tasks agree on, and is bytes otherwise. So is any that is cut mid-element.
fn element_types(recording: &Recording) -> By<Resource, ScalarType> {
    let work = recording.work();
    let mut types = recording.memories().map(Memory::scalar);
    let mut cuts = recording.memories().map(Memory::bytes);
    for (id, task) in work.tasks().entries() {
        for (argument, param) in work.arguments_of(task).iter().zip(&recording.kernel(id).info().params) {
            let Some(span) = argument.buffer().or(argument.fetched()) else { continue };
            cuts[span.resource] |= span.start | span.bytes | span.margins[0] | span.margins[1];
            if let ParamKind::Pointer { element: Some((wanted, _)), .. }
            | ParamKind::Value(ValueType::Number(wanted, _)) = param.kind
                && recording.memories()[span.resource].scalar().is_none()
                && !types[span.resource].get_or_insert(wanted).same_but_for_sign(wanted)
            {
                types[span.resource] = Some(ScalarType::UChar);
            }
        }
    }
    for flag in work.control().flags() {
        let integers = [ScalarType::UChar, ScalarType::UShort, ScalarType::UInt, ScalarType::ULong];
        types[flag.resource] =
            types[flag.resource].or(integers.into_iter().find(|scalar| scalar.size() as u64 == flag.bytes));
        cuts[flag.resource] |= flag.start;
    }
    let whole = |(resource, scalar): (_, &Option<ScalarType>)| {
        scalar.filter(|scalar| u64::is_multiple_of(cuts[resource], scalar.size() as u64)).unwrap_or(ScalarType::UChar)
    };
    types.entries().map(whole).collect()
}

/// The file's name; `None` for zeros, which need none.
fn stage_contents(
    engine: &Engine,
    memory: &Memory,
    scalar: ScalarType,
    name: &str,
    files: &mut Replacement,
) -> Result<Option<String>> {
    let view = View::whole(memory.clone());
    let mut bytes = host_zeros(view.bytes as usize)?;
    if memory.forbidden().contains(Forbidden::HOST_READS) {
        bytes.copy_from_slice(engine.read_many([view])?.get(0)?);
    } else {
        view.read(engine.heap(), &mut bytes)?;
    }
    if bytes.iter().all(|&byte| byte == 0) {
        return Ok(None);
    }
    // Not `NAME.npy`, which is what a run writes.
    let path = format!("{name}.in.npy");
    files.stage(&path, |file| {
        npy::write_header(&scalar.into(), &[bytes.len() / scalar.size()], file)?;
        file.write_all(&bytes)
    })?;
    Ok(Some(path))
}

fn format_of(shape: &ImageShape) -> Result<ImageFormat> {
    let with_channels = |&(_, channels)| CHANNEL_TYPES.iter().map(move |&(_, kind)| ImageFormat::new(channels, kind));
    let found = CHANNELS.iter().flat_map(with_channels).find(|&format| shape.has_format(format));
    found.ok_or_else(|| Error::Input("a manifest cannot describe its pixel format".into()))
}

fn image_entry(shape: &ImageShape, format: ImageFormat) -> Result<Value> {
    Ok(json!({
        "kind": shape.kind.name(),
        "size": shape.size[..shape.kind.dimensions()],
        "channels": word(CHANNELS, &format.channels())?,
        "type": word(CHANNEL_TYPES, &format.channel_type())?,
    }))
}

fn entry_over_buffer(image: &ImageObject, view: &View, buffer: &str) -> Result<Value> {
    let shape = image.shape();
    if shape.kind != ImageKind::Image1dBuffer || view.start != 0 || shape.bytes() != view.memory.bytes() {
        return Err(Error::Input(
            "an image uses its memory, and is not an `image1d_buffer_t` that covers all of it".into(),
        ));
    }
    let mut entry = image_entry(shape, format_of(shape)?)?;
    entry["buffer"] = buffer.into();
    Ok(entry)
}
