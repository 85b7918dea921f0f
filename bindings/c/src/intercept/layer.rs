//! The library as a layer of the OpenCL loader.

use std::ffi::{OsString, c_void};
use std::path::PathBuf;
use std::sync::OnceLock;

use opencl_sys::cl_layer::{CL_LAYER_API_VERSION, CL_LAYER_API_VERSION_100, CL_LAYER_NAME};
use opencl_sys::{CL_INVALID_VALUE, CL_SUCCESS};

use super::{answer, entry_points};
use crate::driver::loaders::{self, own_path};
use crate::failure::{note_missed_call, observe};
use crate::{Status, list};

const LAYERS: &str = "OPENCL_LAYERS";

/// A loader's dispatch table with our entry points in it. Each loader keeps its own functions below them.
fn table_over(below: &[usize]) -> Vec<usize> {
    let mut table = below.to_vec();
    let entries: Vec<_> = entry_points().map(|entry| (entry.name, entry.position)).collect();
    let Some(loader) = loaders::add(below, &entries) else {
        note_missed_call();
        return table;
    };
    for entry in entry_points() {
        if let Some(function) = table.get_mut(entry.position) {
            *function = entry.by_layer[loader] as usize;
        }
    }
    table
}

#[unsafe(no_mangle)]
unsafe extern "system" fn clGetLayerInfo(name: u32, room: usize, value: *mut c_void, size: *mut usize) -> Status {
    let version = CL_LAYER_API_VERSION_100.to_ne_bytes();
    let bytes = match name {
        CL_LAYER_API_VERSION => Ok(&version[..]),
        CL_LAYER_NAME => Ok(c"uberkernel".to_bytes_with_nul()),
        _ => Err(CL_INVALID_VALUE),
    };
    unsafe { answer(bytes, room, value, size) }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn clInitLayer(
    count: u32,
    below: *const usize,
    our_count: *mut u32,
    ours: *mut *const usize,
) -> Status {
    if below.is_null() || our_count.is_null() || ours.is_null() {
        return CL_INVALID_VALUE;
    }
    let Some(table) = observe(|| table_over(unsafe { list(below, count) })) else { return CL_INVALID_VALUE };
    observe(restore_list);
    unsafe { (*our_count, *ours) = (count, table.leak().as_ptr()) };
    CL_SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "system" fn clInitLayerWithProperties(
    count: u32,
    below: *const usize,
    our_count: *mut u32,
    ours: *mut *const usize,
    _properties: *const c_void,
) -> Status {
    unsafe { clInitLayer(count, below, our_count, ours) }
}

#[unsafe(no_mangle)]
extern "system" fn clDeinitLayer() -> Status {
    CL_SUCCESS
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = announce;

/// The list of layers, with this library in it.
static ANNOUNCED: OnceLock<OsString> = OnceLock::new();

/// Adds this library to `OPENCL_LAYERS`, which a loader reads at its first call.
extern "C" fn announce() {
    observe(|| {
        let own = own_path()?;
        let listed = std::env::var_os(LAYERS).filter(|layers| !layers.is_empty());
        let mut layers: Vec<PathBuf> = listed.iter().flat_map(std::env::split_paths).collect();
        let is_ours = |layer: &PathBuf| {
            layer.canonicalize().ok().as_ref() == Some(&own) || layer.as_os_str() == "libuberkernel.so"
        };
        let is_listed = layers.iter().any(is_ours);
        layers.extend((!is_listed).then_some(own));
        let list = ANNOUNCED.get_or_init(|| std::env::join_paths(layers).unwrap_or_default());
        if !is_listed && !list.is_empty() {
            unsafe { std::env::set_var(LAYERS, list) };
        }
        Some(())
    });
}

/// ocl-icd splits the list in the environment itself, which leaves only the first layer for the next loader.
fn restore_list() {
    let Some(announced) = ANNOUNCED.get() else { return };
    let first = std::env::split_paths(announced).next().map(PathBuf::into_os_string);
    if first.as_ref() != Some(announced) && std::env::var_os(LAYERS) == first {
        unsafe { std::env::set_var(LAYERS, announced) };
    }
}
