//! The OpenCL loaders in the process.
//!
//! There may be several: PyOpenCL's wheel bundles one, while a C library beside it links the system's. A loader takes
//! its layers at its first call about platforms, which such a library never makes, and some loaders take none.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::mem::offset_of;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::null;
use std::sync::{Mutex, OnceLock};

use opencl_sys::cl_icd::cl_icd_dispatch;

use crate::{Failure, lock};

/// The most loaders of which the library can be a layer. Each needs its own copy of every entry point.
pub const MAX_LOADERS: usize = 4;

/// The name of an extension function that only our layer has.
pub const PROBE: &CStr = c"clUberkernelLayerProbe";

const GET_EXTENSION: &CStr = c"clGetExtensionFunctionAddress";

/// `dlopen`.
pub type Open = unsafe extern "C" fn(*const c_char, c_int) -> *mut c_void;

/// A function's name, and its place in the dispatch table.
pub type Entry = (&'static str, usize);

/// The functions whose answers depend on the loader, since each has its own list of platforms.
const ABOUT_PLATFORMS: [Entry; 2] = [
    ("clGetPlatformIDs", offset_of!(cl_icd_dispatch, clGetPlatformIDs) / size_of::<usize>()),
    ("clCreateContext", offset_of!(cl_icd_dispatch, clCreateContext) / size_of::<usize>()),
];

/// What lies below our layer in one loader.
struct Below {
    table: Vec<usize>,
    intercepted: Vec<Entry>,
}

static LAYERED: [OnceLock<Below>; MAX_LOADERS] = [const { OnceLock::new() }; MAX_LOADERS];

/// Notes the dispatch table that a loader has given our layer. Returns the loader's number, unless there are too many.
pub fn add(table: &[usize], intercepted: &[Entry]) -> Option<usize> {
    // We may call through the table after the program has closed the loader.
    let file = table.first().and_then(|&function| file_of(function as *const c_void));
    std::mem::forget(file.and_then(|file| Library::find(&file)));
    let below = || Below { table: table.to_vec(), intercepted: intercepted.to_vec() };
    LAYERED.iter().position(|place| place.set(below()).is_ok())
}

/// The function of the next layer or of the loader; null if there is none.
#[inline]
pub fn below(loader: usize, position: usize) -> *const c_void {
    LAYERED[loader].get().and_then(|below| below.table.get(position)).map_or(null(), |&address| address as _)
}

/// That of the C library, since this library has one of its own.
pub fn real_dlopen() -> Open {
    // SAFETY: every C library with `dlsym` has it, and with this signature.
    unsafe {
        // A program that lists the C library before this one leaves nothing after it, and never calls ours.
        let found = [libc::RTLD_NEXT, libc::RTLD_DEFAULT].into_iter().map(|from| libc::dlsym(from, c"dlopen".as_ptr()));
        let address = found.into_iter().find(|address| !address.is_null()).unwrap_or_default();
        std::mem::transmute::<*mut c_void, Open>(address)
    }
}

/// By the name of its file.
pub fn is_loader(path: &[u8]) -> bool {
    path.rsplit(|&byte| byte == b'/').next().is_some_and(|name| name.starts_with(b"libOpenCL"))
}

/// Has a loader take its layers, and tells whether ours is among them.
///
/// # Safety
/// The handle is from `dlopen`.
pub unsafe fn has_our_layer(loader: *mut c_void) -> bool {
    // SAFETY: the caller's promise.
    is_layered(unsafe { libc::dlsym(loader, GET_EXTENSION.as_ptr()) })
}

/// The function of this name in the loader, or in another library that stands before it as this one does.
pub fn next_symbol(name: &str) -> *const c_void {
    let Ok(name) = CString::new(name) else { return null() };
    // SAFETY: the name ends in a NUL.
    let next = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) };
    if !next.is_null() {
        return next;
    }
    // A program that lists the loader before this library leaves nothing after it.
    // SAFETY: as above, and the loader is never closed.
    unsafe {
        let loader = real_dlopen()(c"libOpenCL.so.1".as_ptr(), libc::RTLD_LAZY);
        if loader.is_null() { null() } else { libc::dlsym(loader, name.as_ptr()) }
    }
}

/// The function of this name, by a way that does not lead back to this library.
pub fn unobserved(name: &str) -> *const c_void {
    if LAYERED[0].get().is_none() {
        // The loader's own functions lead back here once it has taken its layers, so it must take them now or never.
        is_layered(next_symbol("clGetExtensionFunctionAddress"));
    }
    let mut entries = LAYERED[0].get().into_iter().flat_map(|first| first.intercepted.iter().chain(&ABOUT_PLATFORMS));
    entries.find(|(known, _)| *known == name).map_or_else(|| next_symbol(name), |&(_, position)| below(0, position))
}

/// Has a loader take its layers, if it has not yet, and tells whether ours is among them.
fn is_layered(get_extension: *const c_void) -> bool {
    type GetExtension = Option<unsafe extern "system" fn(*const c_char) -> *const c_void>;
    // SAFETY: the address is null or that of a loader's `clGetExtensionFunctionAddress`.
    unsafe {
        std::mem::transmute::<*const c_void, GetExtension>(get_extension)
            .is_some_and(|get| !get(PROBE.as_ptr()).is_null())
    }
}

/// Has every loader take its layers. Returns whether one took ours only now, so that its earlier calls were not seen.
pub fn wake_all() -> bool {
    let count = || LAYERED.iter().filter(|below| below.get().is_some()).count();
    let before = count();
    loaders_without_us(&loaded_files());
    count() > before
}

fn loaders_without_us(files: &[PathBuf]) -> Vec<&PathBuf> {
    let lacks_us = |file: &&PathBuf| Library::find(file).is_some_and(|loader| !is_layered(loader.get_extension()));
    files.iter().filter(|file| is_loader(file.as_os_str().as_bytes())).filter(lacks_us).collect()
}

/// Fails if a part of the program can enqueue commands that this library would not see.
pub fn check_none_bypasses_us() -> Result<(), Failure> {
    let (files, own) = (loaded_files(), file_of(own_path as *const c_void));
    let bypasses = loaders_without_us(&files);
    // Where the library is linked or preloaded, every other library's calls reach it by their symbols.
    if bypasses.is_empty() || Library::find(Path::new("")).and_then(|program| file_of(program.get_extension())) == own {
        return Ok(());
    }
    // This library links the system's loader too, so that one being here does not mean that it is used.
    let earlier = files.iter().take_while(|&file| Some(file) != own.as_ref()).find(|file| bypasses.contains(file));
    let found = earlier.map(|loader| ("the program".to_owned(), loader.clone())).or_else(|| {
        files.iter().filter(|file| !bypasses.contains(file)).find_map(|file| {
            let loader = file_of(Library::find(file)?.get_extension()).filter(|loader| bypasses.contains(&loader))?;
            may_enqueue(file).then(|| (file.display().to_string(), loader))
        })
    });
    found.map_or(Ok(()), |(user, loader)| {
        let message = format!(
            "{user} uses the OpenCL loader {}, which does not pass its calls to uberkernel, so a capture could miss \
             commands. Load uberkernel before the first OpenCL call; if the loader ignores layers, as the CUDA \
             toolkit's does, start the program with LD_PRELOAD={}",
            loader.display(),
            own_path().unwrap_or_default().display()
        );
        Err(Failure::new(crate::failure::UK_NOT_REPLAYABLE, message))
    })
}

/// Some libraries link a loader only to list the devices.
fn may_enqueue(library: &Path) -> bool {
    static HARMLESS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    let mut harmless = lock(&HARMLESS);
    if harmless.iter().any(|known| known == library) {
        return false;
    }
    let may = std::fs::read(library).is_ok_and(|bytes| memchr::memmem::find(&bytes, b"\0clEnqueue").is_some());
    harmless.extend((!may).then(|| library.to_owned()));
    may
}

/// A library that is loaded, and stays so while this lives.
struct Library(*mut c_void);

impl Library {
    /// An empty path stands for the program, with all the libraries whose symbols are global.
    fn find(file: &Path) -> Option<Self> {
        let name = CString::new(file.as_os_str().as_bytes()).ok()?;
        let name = if name.is_empty() { null() } else { name.as_ptr() };
        // SAFETY: the name is null or ends in a NUL, and nothing new is loaded.
        let handle = unsafe { real_dlopen()(name, libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        (!handle.is_null()).then(|| Self(handle))
    }

    /// Its own `clGetExtensionFunctionAddress`, as a loader or a driver has, or else that of a library that it links.
    fn get_extension(&self) -> *const c_void {
        // SAFETY: the library is open.
        unsafe { libc::dlsym(self.0, GET_EXTENSION.as_ptr()) }
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: this gives back the one reference that we hold.
        unsafe { libc::dlclose(self.0) };
    }
}

/// In the order in which they were loaded.
fn loaded_files() -> Vec<PathBuf> {
    unsafe extern "C" fn note(library: *mut libc::dl_phdr_info, _: usize, files: *mut c_void) -> c_int {
        // SAFETY: the dynamic linker describes a library, and passes on our list.
        unsafe { (*files.cast::<Vec<PathBuf>>()).extend(path_at((*library).dlpi_name)) };
        0
    }
    let mut files: Vec<PathBuf> = Vec::new();
    // SAFETY: the list outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut files).cast()) };
    files
}

/// # Safety
/// The name is null or ends in a NUL.
unsafe fn path_at(name: *const c_char) -> Option<PathBuf> {
    // SAFETY: the caller's promise.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_bytes())?;
    (!name.is_empty()).then(|| OsStr::from_bytes(name).into())
}

fn file_of(function: *const c_void) -> Option<PathBuf> {
    // SAFETY: all zeros is a valid `Dl_info`, and `dladdr` leaves a name in it or nothing.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(function, &mut found);
        path_at(found.dli_fname)
    }
}

/// The file of this library; `None` where the code is part of an executable, which no loader can open.
pub fn own_path() -> Option<PathBuf> {
    let path = file_of(own_path as *const c_void)?.canonicalize().ok()?;
    (std::env::current_exe().ok().as_ref() != Some(&path)).then_some(path)
}
