//! The library as a layer of the OpenCL loader.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::null;
use std::sync::OnceLock;

use uberkernel::ocl::ffi::{CL_INVALID_VALUE, CL_SUCCESS};

use super::{commands, lifetimes, programs, refused};
use crate::failure::observe;
use crate::{Status, list};

/// The functions of `cl_icd_dispatch`, in its order.
const DISPATCH_ORDER: &str = include_str!("dispatch_order.txt");

const CL_LAYER_API_VERSION: u32 = 0x4240;
const CL_LAYER_NAME: u32 = 0x4241;
const CL_LAYER_API_VERSION_100: u32 = 100;

/// Addresses, as numbers that threads can share.
struct Tables {
    below: Vec<usize>,
    ours: Vec<usize>,
}

/// A process may hold two loaders. Either's table reaches every driver, so the first is kept.
static TABLES: OnceLock<Tables> = OnceLock::new();

fn position(name: &str) -> Option<usize> {
    DISPATCH_ORDER.split_whitespace().position(|known| known == name)
}

pub fn is_loaded() -> bool {
    TABLES.get().is_some()
}

/// The function of the next layer or of the loader; null if there is none.
pub fn below(name: &str) -> *const c_void {
    let address = TABLES.get().and_then(|tables| tables.below.get(position(name)?));
    address.map_or(null(), |&address| address as *const c_void)
}

fn tables(below: &[usize]) -> Tables {
    let mut ours = below.to_vec();
    let files = [commands::layer_entries, lifetimes::layer_entries, programs::layer_entries, refused::layer_entries];
    for (name, entry) in files.into_iter().flat_map(|entries| entries()) {
        if let Some(slot) = position(name).and_then(|position| ours.get_mut(position)) {
            *slot = entry as usize;
        }
    }
    Tables { below: below.to_vec(), ours }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn clGetLayerInfo(name: u32, room: usize, value: *mut c_void, size: *mut usize) -> Status {
    let version = CL_LAYER_API_VERSION_100.to_ne_bytes();
    let answer: &[u8] = match name {
        CL_LAYER_API_VERSION => &version,
        CL_LAYER_NAME => c"uberkernel".to_bytes_with_nul(),
        _ => return CL_INVALID_VALUE,
    };
    if !value.is_null() {
        if room < answer.len() {
            return CL_INVALID_VALUE;
        }
        unsafe { value.cast::<u8>().copy_from_nonoverlapping(answer.as_ptr(), answer.len()) };
    }
    if let Some(size) = unsafe { size.as_mut() } {
        *size = answer.len();
    }
    CL_SUCCESS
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
    let Some(tables) = observe(|| TABLES.get_or_init(|| tables(unsafe { list(below, count) }))) else {
        return CL_INVALID_VALUE;
    };
    unsafe { (*our_count, *ours) = (count.min(tables.ours.len() as u32), tables.ours.as_ptr()) };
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

/// Adds this library to `OPENCL_LAYERS`, which a loader reads at its first call.
extern "C" fn announce() {
    observe(|| {
        let own = own_path()?;
        let listed = std::env::var_os("OPENCL_LAYERS").filter(|layers| !layers.is_empty());
        let mut layers: Vec<PathBuf> = listed.iter().flat_map(std::env::split_paths).collect();
        // A loader that has found the library there is still reading the variable.
        if layers
            .iter()
            .all(|layer| layer.canonicalize().ok().as_ref() != Some(&own) && layer.as_os_str() != "libuberkernel.so")
        {
            layers.push(own);
            unsafe { std::env::set_var("OPENCL_LAYERS", std::env::join_paths(layers).ok()?) };
        }
        Some(())
    });
}

/// The file of this library; `None` where the code is part of an executable, which no loader can open.
pub fn own_path() -> Option<PathBuf> {
    let mut found: libc::Dl_info = unsafe { std::mem::zeroed() };
    if unsafe { libc::dladdr(announce as *const c_void, &mut found) } == 0 || found.dli_fname.is_null() {
        return None;
    }
    let path = std::fs::canonicalize(OsStr::from_bytes(unsafe { CStr::from_ptr(found.dli_fname) }.to_bytes())).ok()?;
    (std::env::current_exe().ok().as_ref() != Some(&path)).then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_has_the_order_of_the_khronos_header() {
        let header = std::fs::read_to_string("/usr/include/CL/cl_icd.h").expect("the OpenCL headers are installed");
        let table =
            header.split("struct _cl_icd_dispatch {").nth(1).unwrap().split("} cl_icd_dispatch").next().unwrap();
        let mut fields: Vec<&str> = table.split_whitespace().filter_map(|word| word.strip_suffix(';')).collect();
        fields.iter_mut().for_each(|field| *field = field.trim_start_matches('*'));
        fields.dedup();
        let ours: Vec<&str> = DISPATCH_ORDER.split_whitespace().collect();
        assert_eq!(ours, fields[..ours.len()]);
    }

    #[test]
    fn every_watched_function_has_a_place_in_the_table() {
        let all = [
            commands::layer_entries(),
            lifetimes::layer_entries(),
            programs::layer_entries(),
            refused::layer_entries(),
        ];
        let lost: Vec<_> = all.iter().flatten().filter(|(name, _)| position(name).is_none()).collect();
        assert!(lost.is_empty(), "{lost:?}");
    }
}
