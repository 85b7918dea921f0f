//! The program's `cl_program`s: the source of each, and how it was built.

use std::ffi::CStr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use uberkernel::ocl::ffi::{CL_PROGRAM_BINARY_SIZES, CL_PROGRAM_NUM_DEVICES};

use super::{all, binaries};
use crate::doors::driver;
use crate::{Handle, list};

/// All that it takes to build a program again.
#[derive(Serialize, Deserialize)]
pub struct Build {
    #[serde(skip)]
    pub text: Vec<u8>,
    pub options: String,
    /// Where relative paths started from.
    pub folder: PathBuf,
    /// A header that has changed since then is not the one that was built.
    pub time: SystemTime,
    #[serde(skip)]
    digest: OnceLock<blake3::Hash>,
}

impl Build {
    /// Equal for builds of the same text with the same options in the same folder.
    pub fn digest(&self) -> blake3::Hash {
        *self.digest.get_or_init(|| {
            let mut hasher = blake3::Hasher::new();
            for part in [self.options.as_bytes(), self.folder.as_os_str().as_encoded_bytes(), &self.text] {
                hasher.update(part).update(&[0]);
            }
            hasher.finalize()
        })
    }
}

/// One that came from IL, from linking or from an unknown binary has no entry.
pub struct Program {
    /// `None` if it came from a binary.
    text: Option<Vec<u8>>,
    pub build: Option<Arc<Build>>,
}

pub fn add_source(program: Handle, mut text: Vec<u8>) {
    while text.last() == Some(&0) {
        text.pop();
    }
    // Drivers disagree on whether a NUL ends the text.
    if !text.contains(&0) {
        all().programs.add(program, Program { text: Some(text), build: None });
    }
}

pub fn add_binaries<'a>(program: Handle, each_device: impl Iterator<Item = &'a [u8]>) {
    let builds: Option<Vec<Arc<Build>>> = each_device.map(binaries::build_of).collect();
    if let Some([first, others @ ..]) = builds.as_deref()
        && others.iter().all(|other| other.digest() == first.digest())
    {
        all().programs.add(program, Program { text: None, build: Some(first.clone()) });
    }
}

/// Gives what [`undo_build`] needs, if anything has changed.
pub fn start_build(handle: Handle, options: &CStr, is_for_some_devices: bool) -> Option<Option<Arc<Build>>> {
    let (folder, time) = (std::env::current_dir().unwrap_or_default(), SystemTime::now());
    let mut objects = all();
    let program = objects.programs.get_mut(handle)?;
    let text = program.text.clone()?;
    let options = options.to_str().ok();
    let differs = program.build.as_ref().is_some_and(|earlier| Some(&*earlier.options) != options);
    // SAFETY: the program holds it.
    let has_several_devices =
        || unsafe { driver::ask::<u32>("clGetProgramInfo", handle, CL_PROGRAM_NUM_DEVICES) } != Some(1);
    if is_for_some_devices && differs && has_several_devices() {
        // Its devices now have different builds, and no one build describes it again.
        program.text = None;
        return Some(program.build.take());
    }
    let build =
        options.map(|options| Arc::new(Build { text, options: options.into(), folder, time, digest: OnceLock::new() }));
    Some(std::mem::replace(&mut program.build, build))
}

pub fn undo_build(handle: Handle, before: Option<Arc<Build>>) {
    if let Some(program) = all().programs.get_mut(handle) {
        program.build = before;
    }
}

/// # Safety
/// The driver has just written the program's binaries to these places, but for those that are null.
pub unsafe fn note_binaries(program: Handle, places: &[*const u8]) {
    let Some(build) = all().programs.get(program).and_then(|program| program.build.clone()) else { return };
    // SAFETY: the program holds it.
    let sizes = unsafe { driver::ask_all::<usize>("clGetProgramInfo", program, CL_PROGRAM_BINARY_SIZES) };
    for (&place, size) in
        places.iter().zip(sizes.unwrap_or_default()).filter(|&(place, size)| !place.is_null() && size > 0)
    {
        // SAFETY: the caller's promise.
        binaries::note(unsafe { list(place, size) }, &build);
    }
}
