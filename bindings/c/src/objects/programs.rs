//! The program's `cl_program`s: the source of each, and how it was built.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use opencl_sys::{CL_INVALID_OPERATION, CL_PROGRAM_BINARY_SIZES, CL_PROGRAM_NUM_DEVICES, CL_SUCCESS};
use uberkernel::foreign::BuiltSource;

use super::{all, binaries};
use crate::driver::{self, Held, Kind, function};
use crate::{Handle, Status, list};

/// One build of a program, which can be built again and again. Until it is replaced, it keeps its handle valid.
#[derive(Default)]
pub struct Build {
    /// `None` for IL, for a program that was linked, and for a binary whose source is not known.
    pub source: Option<Arc<BuiltSource>>,
    is_replaced: AtomicBool,
    /// Taken once the program has no reference of its own. A kernel keeps the code alive, but on Intel's runtime not
    /// the handle.
    reference: OnceLock<Held>,
}

impl Build {
    pub(super) fn of(source: Option<Arc<BuiltSource>>) -> Arc<Self> {
        Arc::new(Self { source, ..Self::default() })
    }

    /// # Safety
    /// The program is alive.
    unsafe fn hold(&self, program: Handle) {
        // SAFETY: the caller's promise.
        if let Ok(reference) = unsafe { Held::retain(Kind::Program, program) } {
            self.reference.get_or_init(|| reference);
        }
    }

    /// Whether the `cl_program` now holds other code.
    pub fn is_replaced(&self) -> bool {
        self.is_replaced.load(Ordering::Relaxed)
    }
}

/// One that can never be built again, as a linked one cannot, needs no entry.
pub struct Program {
    origin: Origin,
    build: Arc<Build>,
}

#[derive(Clone)]
enum Origin {
    Text(Arc<[u8]>),
    Binary(Arc<BuiltSource>),
    Unknown,
}

fn add(program: Handle, origin: Origin) {
    let source = if let Origin::Binary(source) = &origin { Some(source.clone()) } else { None };
    all().programs.add(program, Program { origin, build: Build::of(source) });
}

/// A number for a source, which is the same in every process.
pub fn key_of(source: &BuiltSource) -> u64 {
    source.digest().first_chunk().copied().map_or(0, u64::from_le_bytes)
}

/// That of the program's latest build.
pub fn source_of(program: Handle) -> Option<Arc<BuiltSource>> {
    all().programs.get(program).and_then(|program| program.build.source.clone())
}

/// The build that a new kernel of the program runs.
///
/// # Safety
/// The program is alive.
pub(super) unsafe fn build_of(program: Handle) -> Arc<Build> {
    let known = all().programs.get(program).map(|known| known.build.clone());
    known.unwrap_or_else(|| {
        let build = Build::of(None);
        // SAFETY: the caller's promise.
        unsafe { build.hold(program) };
        build
    })
}

/// Call it before the driver takes the reference away.
pub(super) fn release(handle: Handle) {
    let last = all().programs.count(handle, -1);
    if let Some(program) = last.filter(|program| Arc::strong_count(&program.build) > 1) {
        // SAFETY: it was known, so the program still has the reference that it is releasing.
        unsafe { program.build.hold(handle) };
    }
}

pub fn add_unknown(program: Handle) {
    add(program, Origin::Unknown);
}

pub fn add_source(program: Handle, mut text: Vec<u8>) {
    while text.last() == Some(&0) {
        text.pop();
    }
    // Drivers disagree on whether a NUL ends the text.
    add(program, if text.contains(&0) { Origin::Unknown } else { Origin::Text(text.into()) });
}

pub fn add_binaries<'a>(program: Handle, each_device: impl Iterator<Item = &'a [u8]>) {
    let sources: Option<Vec<Arc<BuiltSource>>> = each_device.map(binaries::source_of).collect();
    match sources.as_deref() {
        Some([first, others @ ..]) if others.iter().all(|other| other.digest() == first.digest()) => {
            add(program, Origin::Binary(first.clone()));
        }
        _ => add_unknown(program),
    }
}

/// Notes a build before the driver makes it, since its callback may make kernels. `options` is `None` for
/// `clCompileProgram`. Returns the build that it replaces, for [`end_build`].
///
/// # Safety
/// If the library knows the program, it is alive.
pub unsafe fn start_build(handle: Handle, options: Option<&CStr>, is_for_some_devices: bool) -> Option<Arc<Build>> {
    let (origin, earlier) = all().programs.get(handle).map(|known| (known.origin.clone(), known.build.clone()))?;
    let mut source = match (origin, options.map(CStr::to_str)) {
        (Origin::Text(text), Some(Ok(options))) => Some(Arc::new(BuiltSource::new(text.to_vec(), options.into()))),
        (Origin::Binary(source), _) => Some(source),
        _ => None,
    };
    let differs = earlier.source.as_ref().zip(source.as_ref()).is_some_and(|(old, new)| old.digest() != new.digest());
    // SAFETY: the caller's promise.
    let devices = || unsafe { driver::ask::<u32>(function!(clGetProgramInfo), handle, CL_PROGRAM_NUM_DEVICES) };
    let has_mixed_builds = is_for_some_devices && differs && devices() != Some(1);
    let mut objects = all();
    let program = objects.programs.get_mut(handle)?;
    if has_mixed_builds {
        // No one source describes all its devices again.
        (program.origin, source) = (Origin::Unknown, None);
    }
    Some(std::mem::replace(&mut program.build, Build::of(source)))
}

pub fn end_build(handle: Handle, earlier: Arc<Build>, status: Status) {
    // That status is for a program that has kernel objects. Any other failure may have destroyed the earlier code.
    if status != CL_INVALID_OPERATION {
        earlier.is_replaced.store(true, Ordering::Relaxed);
    }
    if let Some(program) = all().programs.get_mut(handle).filter(|_| status != CL_SUCCESS) {
        program.build = if earlier.is_replaced() { Arc::default() } else { earlier };
    }
}

/// # Safety
/// The driver has just written the program's binaries to these places, but for those that are null.
pub unsafe fn note_binaries(program: Handle, places: &[*const u8]) {
    let Some(source) = source_of(program) else { return };
    // SAFETY: the program holds it.
    let sizes = unsafe { driver::ask_all::<usize>(function!(clGetProgramInfo), program, CL_PROGRAM_BINARY_SIZES) };
    for (&place, size) in
        places.iter().zip(sizes.unwrap_or_default()).filter(|&(place, size)| !place.is_null() && size > 0)
    {
        // SAFETY: the caller's promise.
        binaries::note(unsafe { list(place, size) }, &source);
    }
}
