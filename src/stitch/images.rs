//! Which overloads of the image functions an uber-kernel needs.
//!
//! OpenCL C cannot store or select an image, so a kernel gets a handle, and each image function
//! switches over the slots of the handle's type.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::source::{ImageAccess, ImageKind, ImageType};

/// What the rewritten text expects the template to supply.
#[derive(Default)]
pub(super) struct Wants {
    pub image_types: BTreeSet<ImageType>,
    pub image_functions: BTreeSet<String>,
}

#[derive(Serialize)]
pub(super) struct Handle {
    name: String,
    /// The real type, with its access qualifier.
    image: String,
    slots: Vec<String>,
    functions: Vec<Overload>,
}

#[derive(Serialize)]
struct Overload {
    name: String,
    result: String,
    /// What follows the image, each with a comma before it.
    parameters: String,
    arguments: &'static str,
    /// The `#if` under which the language has it.
    condition: &'static str,
    /// Its pixels are of a type that must be enabled.
    is_half: bool,
}

pub(super) fn handle_name(image: ImageType) -> String {
    format!("uk_{}_{}", image.access.name(), image.kind.name().trim_end_matches("_t"))
}

pub(super) fn handles(wants: &Wants, image_slots: &[(ImageType, u32)]) -> Vec<Handle> {
    let mut types = wants.image_types.clone();
    types.extend(image_slots.iter().map(|(image, _)| *image));
    let handle = |image: ImageType| {
        let slots = image_slots.iter().find(|(other, _)| *other == image).map_or(0, |(_, slots)| *slots);
        Handle {
            name: handle_name(image),
            image: format!("{} {}", image.access.name(), image.kind.name()),
            slots: (0..slots).map(|slot| format!("{}_{slot}", handle_name(image))).collect(),
            functions: wants.image_functions.iter().flat_map(|name| overloads(name, image)).collect(),
        }
    };
    types.into_iter().map(handle).collect()
}

fn overloads(name: &str, ImageType { kind, access }: ImageType) -> Vec<Overload> {
    use ImageKind::*;
    let overload = |result: &str, parameters: String, arguments, condition| Overload {
        name: name.to_owned(),
        result: result.to_owned(),
        parameters,
        arguments,
        condition,
        is_half: name.ends_with("imageh"),
    };
    let query = |result, exists: bool| Vec::from_iter(exists.then(|| overload(result, String::new(), "", "")));
    let lanes = ["", "2", "4"][kind.dimensions() - 1];
    let pixel = match name.rsplit("image").next() {
        Some("f") => "float4",
        Some("h") => "half4",
        Some("i") => "int4",
        _ => "uint4",
    };
    match name {
        "get_image_height" => query("int", matches!(kind, Image2d | Image2dArray | Image3d)),
        "get_image_depth" => query("int", kind == Image3d),
        "get_image_dim" => {
            query(if kind == Image3d { "int4" } else { "int2" }, matches!(kind, Image2d | Image2dArray | Image3d))
        }
        "get_image_array_size" => query("size_t", matches!(kind, Image1dArray | Image2dArray)),
        _ if name.starts_with("get_") => query("int", true),
        _ if name.starts_with("write_") => {
            let write = overload("void", format!(", int{lanes} at, {pixel} pixel"), ", at, pixel", "");
            Vec::from_iter((access != ImageAccess::ReadOnly).then_some(write))
        }
        _ if access == ImageAccess::WriteOnly => Vec::new(),
        _ => {
            let mut reads = vec![overload(pixel, format!(", int{lanes} at"), ", at", "__OPENCL_C_VERSION__ >= 120")];
            if access == ImageAccess::ReadOnly && kind != Image1dBuffer {
                reads.extend(["int", "float"].map(|scalar| {
                    overload(pixel, format!(", sampler_t sampler, {scalar}{lanes} at"), ", sampler, at", "")
                }));
            }
            reads
        }
    }
}
