//! The kind, format and size of an entry of `images`.

use std::sync::Arc;

use super::inline;
use crate::manifest::eval::{Scope, words};
use crate::manifest::formats::{Array, DataFile, ElementType, Format, ImageLayout, Role, Shape, checked_bytes, fits};
use crate::manifest::syntax::{Checked, Locate, Node, keys};
use crate::{ChannelType, Channels, ImageFormat, ImageKind, ScalarType};

pub fn describe(name: Arc<str>, entry: Node, is_temporary: bool, scope: Scope) -> Checked<Array> {
    let kind = scope.optional_word(entry.get("kind"), "image kind", words::IMAGE_KINDS)?;
    let channels = scope.optional_word(entry.get("channels"), "channels", words::CHANNELS)?;
    let mut channel_type = scope.optional_word(entry.get("type"), "channel type", words::CHANNEL_TYPES)?;
    let stated_scalar = channel_type.map(|channel_type| channel_type.scalar_type());
    let stated_size = entry.get("size").map(|size| scope.sizes(size)).transpose()?;
    let mut channels_or_default = channels.unwrap_or(Channels::Rgba);

    let is_raw = entry.flag("raw")?;
    let mut over = None;
    let found = match (entry.one_of(keys::CONTENTS)?, entry.get("buffer")) {
        (Some((key, node)), Some(_)) => {
            return Err(node.mistake(format!("this image uses the memory of a buffer, so put `{key}` on that buffer")));
        }
        (None, Some(node)) => {
            let buffer = scope.arrays.named("buffer", &scope.text(node)?).at(node)?;
            if buffer.image().is_some() {
                return Err(node.expected("a buffer, not an image"));
            }
            over = Some(buffer.name.clone());
            Some((
                stated_scalar.unwrap_or(buffer.scalar()),
                Shape::from_slice(&[buffer.bytes() / stated_scalar.unwrap_or(buffer.scalar()).size()]),
            ))
        }
        (Some(("file", node)), None) => {
            let pixel = Some(channels_or_default.count());
            let data = DataFile { path: scope.path(node)?, is_raw, is_for_image: true, pixel };
            let (element, shape) = data.inspect(stated_scalar.map(Into::into).as_ref()).at(node)?;
            let ElementType::Scalar(scalar) = element else {
                return Err(node.mistake(format!("an image holds plain numbers, but this file holds `{element}`")));
            };
            if data.format() == Format::Png {
                channel_type.get_or_insert(if scalar == ScalarType::UChar {
                    ChannelType::UnormInt8
                } else {
                    ChannelType::UnormInt16
                });
            } else if channels.is_none() && stated_size.is_none() && !matches!(shape[..], [_, .., 4]) {
                channels_or_default = Channels::R;
            }
            Some((scalar, shape))
        }
        (Some(("data", node)), None) => Some((stated_scalar.ok_or("`type` is missing")?, inline::shape_of(node)?)),
        _ => None,
    };
    let channel_type = match (channel_type, &found) {
        (Some(channel_type), _) => channel_type,
        (None, Some((ScalarType::Float, _))) => ChannelType::Float,
        (None, Some((ScalarType::Half, _))) => ChannelType::Half,
        _ => {
            return Err(
                "`type` is missing; use `unorm_int8` or `float` for `read_imagef`, or `uchar` for `read_imageui`"
                    .into(),
            );
        }
    };

    let lanes: usize = channels_or_default.count();
    let size = match (stated_size, &found) {
        (Some(size), _) => size,
        (None, Some((_, shape))) => match &shape[..] {
            [len] => Shape::from_slice(&[len / lanes]),
            [axes @ .., last] if lanes > 1 && *last == lanes => axes.iter().rev().copied().collect(),
            axes if lanes == 1 => axes.iter().rev().copied().collect(),
            _ => return Err(format!("the last axis of shape {shape:?} is not the image's {lanes} channels").into()),
        },
        (None, None) => return Err("`size` is missing".into()),
    };
    let mut shape: Shape = size.iter().rev().copied().collect();
    shape.extend((lanes > 1).then_some(lanes));
    let len = checked_bytes(1, &shape)?;
    if let Some((_, found)) = found.filter(|(_, found)| !fits(found, &shape)) {
        return Err(format!(
            "an image of size {size:?} with {lanes} channels needs {len} values in shape {shape:?}, \
             but the values have shape {found:?}"
        )
        .into());
    }

    let kind = choose_kind(kind, size.len(), over.is_some())?;
    let layout = ImageLayout { kind, format: ImageFormat::new(channels_or_default, channel_type), size, over };
    Ok(Array {
        name,
        element: channel_type.scalar_type().into(),
        shape,
        role: Role::Image(Box::new(layout)),
        is_temporary,
    })
}

fn choose_kind(stated: Option<ImageKind>, dimensions: usize, has_buffer: bool) -> Checked<ImageKind> {
    let possible: &[ImageKind] = match (dimensions, has_buffer) {
        (1, true) => &[ImageKind::Image1dBuffer],
        (1, false) => &[ImageKind::Image1d],
        (2, false) => &[ImageKind::Image2d, ImageKind::Image1dArray],
        (3, false) => &[ImageKind::Image3d, ImageKind::Image2dArray],
        (_, true) => return Err("an image over a `buffer` has one dimension".into()),
        _ => return Err(format!("an image has one to three dimensions, not {dimensions}").into()),
    };
    match stated {
        None => Ok(possible[0]),
        Some(kind) if possible.contains(&kind) => Ok(kind),
        Some(ImageKind::Image1dBuffer) => Err("an `image1d_buffer_t` needs a `buffer`".into()),
        Some(_) if has_buffer => Err("only an `image1d_buffer_t` takes a `buffer`".into()),
        Some(kind) => Err(format!("a size of {dimensions} numbers does not suit `{}`", kind.name()).into()),
    }
}
