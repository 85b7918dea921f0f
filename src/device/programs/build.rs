//! Building programs, through the disk cache.

use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::atomic::Ordering;
use std::time::{Instant, SystemTime};

use ocl::ffi;

use super::cache::{Cache, Entry};
use super::facts::KernelFacts;
use crate::device::api::functions::Raw;
use crate::device::api::handle::{DeviceId, Program};
use crate::device::api::info::Query;
use crate::device::api::status::check;
use crate::device::context::Device;
use crate::error::{Error, Mistake, Result};

const NONCE: &str = "uk_nonce_";

/// A text to compile.
#[derive(Clone, Copy)]
pub(crate) struct Build<'a> {
    pub text: &'a [u8],
    pub options: &'a str,
    /// False, for one, if the text includes files, whose changes the cache would miss.
    pub may_be_cached: bool,
    pub needs_registers: bool,
}

#[derive(Clone)]
pub(crate) struct Built {
    pub program: Program,
    pub kernels: Vec<KernelFacts>,
}

pub(crate) enum BuildError {
    /// The compiler will not have the text. This is its log.
    Rejected(String),
    Failed(Error),
}

impl From<Error> for BuildError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<BuildError> for Error {
    fn from(error: BuildError) -> Self {
        match error {
            BuildError::Rejected(log) => Self::Compile(log),
            BuildError::Failed(error) => error,
        }
    }
}

impl Device {
    fn cached(&self, build: Build<'_>) -> Option<(&Cache, blake3::Hash)> {
        let cache = self.cache.as_ref().filter(|_| build.may_be_cached)?;
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.compiler_identity().as_bytes()).update(build.options.as_bytes()).update(&[0]);
        Some((cache, hasher.update(build.text).finalize()))
    }

    /// Keeps some bytes on disk, for this device with this driver.
    pub fn store_note(&self, subject: blake3::Hash, note: Vec<u8>) {
        if let Some(cache) = &self.cache {
            cache.store_note(self.note_key(subject), note);
        }
    }

    pub fn load_note(&self, subject: blake3::Hash) -> Option<Vec<u8>> {
        self.cache.as_ref()?.load_note(self.note_key(subject))
    }

    fn note_key(&self, subject: blake3::Hash) -> blake3::Hash {
        blake3::keyed_hash(self.compiler_identity().as_bytes(), subject.as_bytes())
    }

    /// All of the device that a program can depend on, through the driver's macros too.
    fn compiler_identity(&self) -> blake3::Hash {
        const OPENCL_C_FEATURES: u32 = 0x106f;
        let mut hasher = blake3::Hasher::new();
        let texts = [ffi::CL_DEVICE_VERSION, ffi::CL_DEVICE_OPENCL_C_VERSION, ffi::CL_DEVICE_EXTENSIONS]
            .map(|name| self.id().info(name).text().unwrap_or_default());
        let names = [env!("CARGO_PKG_VERSION"), &self.info.name, &self.info.platform, &self.info.driver];
        for part in texts.iter().map(String::as_str).chain(names) {
            hasher.update(part.as_bytes()).update(&[0]);
        }
        // Each is a version, and a name in 64 bytes.
        for feature in self.id().info(OPENCL_C_FEATURES).list::<u8>().unwrap_or_default().chunks_exact(68) {
            hasher.update(feature[4..].split(|&byte| byte == 0).next().unwrap_or_default()).update(&[0]);
        }
        hasher.update(&[self.info.images.into(), self.profile.pointer_bytes as u8]).finalize()
    }

    /// The kernels of a text, and its program if it had to be compiled to find out. No binary is
    /// stored, since asking for one makes some drivers generate code for every kernel.
    pub fn describe(&self, build: Build<'_>) -> Result<(Vec<KernelFacts>, Option<Program>), BuildError> {
        let cached = self.cached(build);
        if let Some(entry) = cached.and_then(|(cache, key)| cache.load(key)) {
            return Ok((entry.kernels, None));
        }
        let Built { program, kernels } = self.compile(build)?;
        let entry = Entry { kernels, binary: Vec::new() };
        if let Some((cache, key)) = cached {
            cache.store(key, &entry);
        }
        Ok((entry.kernels, Some(program)))
    }

    /// A program to run: `compiled` if there is one, else from the cache, else from source.
    pub fn program(&self, build: Build<'_>, compiled: Option<Built>) -> Result<Built, BuildError> {
        let cached = self.cached(build);
        if compiled.is_none()
            && let Some(entry) = cached.and_then(|(cache, key)| cache.load(key))
            && !entry.binary.is_empty()
        {
            match self.load_binary(&entry.binary, build.options) {
                Ok(program) => return Ok(Built { program, kernels: entry.kernels }),
                Err(error) => log::info!("a cached program is built again: {error}"),
            }
        }
        let built = compiled.map_or_else(|| self.compile(build), Ok)?;
        if let Some((cache, key)) = cached {
            let binary = self.binary(&built.program).unwrap_or_default();
            cache.store(key, &Entry { kernels: built.kernels.clone(), binary });
        }
        Ok(built)
    }

    fn compile(&self, build: Build<'_>) -> Result<Built, BuildError> {
        let started = Instant::now();
        self.compiles.fetch_add(1, Ordering::Relaxed);
        let asked = self.profile.register_report.filter(|_| build.needs_registers);
        let options = asked.map_or(build.options.to_owned(), |report| format!("{} {}", build.options, report.option));
        let (mut program, mut log) = self.compile_text(build.text, &options)?;
        if asked.is_some_and(|report| !log.contains(report.telltale)) {
            // The driver's own cache answered, and it keeps no log.
            (program, log) = self.compile_text(&never_seen(build.text), &options).unwrap_or((program, log));
        }
        let report = self.profile.register_report.map(|report| (report, log.as_str()));
        let mut kernels = Vec::new();
        for name in program.info(ffi::CL_PROGRAM_KERNEL_NAMES).text()?.split(';') {
            if !name.is_empty() && !name.starts_with(NONCE) {
                let kernel = program.kernel(name)?;
                kernels.push(KernelFacts::ask(&kernel.0, name, self.id(), self.info.max_group_size, report)?);
            }
        }
        let (bytes, count) = (build.text.len(), kernels.len());
        log::debug!("compiled {bytes} bytes with {count} kernels from source in {:.0?}", started.elapsed());
        Ok(Built { program, kernels })
    }

    /// What the driver says of a kernel in a program that another has built, and has launched in groups of any size.
    pub fn facts_of(&self, program: &Program, name: &str) -> Result<KernelFacts> {
        let mut facts = KernelFacts::ask(&program.kernel(name)?.0, name, self.id(), self.info.max_group_size, None)?;
        // Some drivers add the local arguments of other kernel objects, and run groups above the limit that they report.
        (facts.local_bytes, facts.max_group) = (0, self.info.max_group_size);
        Ok(facts)
    }

    /// The program, and the log of its build.
    pub(in crate::device) fn compile_text(&self, text: &[u8], options: &str) -> Result<(Program, String), BuildError> {
        // Drivers take a length of 0, and some any length, to mean that the text ends at a NUL.
        let text: Vec<u8> = text.iter().map(|&byte| if byte == 0 { b' ' } else { byte }).chain(*b"\n\0").collect();
        let (start, len) = (text.as_ptr().cast(), text.len() - 1);
        // SAFETY: there is one text of the stated length, and the new program is ours.
        let program = unsafe {
            Program::create(self.cl, "clCreateProgramWithSource", |status| {
                (self.cl.clCreateProgramWithSource)(self.context.raw(), 1, &start, &len, status)
            })?
        };
        let log = self.build(&program, options)?;
        Ok((program, log))
    }

    fn build(&self, program: &Program, options: &str) -> Result<String, BuildError> {
        let options = CString::new(options).map_err(|_| Error::from(Mistake::HoldsNul("a build option")))?;
        let devices: Vec<Raw> = self.targets.iter().map(DeviceId::raw).collect();
        let count = devices.len() as u32;
        // SAFETY: the list has the stated length, and with no callback the call blocks.
        let status = unsafe {
            (self.cl.clBuildProgram)(program.raw(), count, devices.as_ptr(), options.as_ptr(), None, null_mut())
        };
        let log = program.build_info(self.id(), ffi::CL_PROGRAM_BUILD_LOG).text().unwrap_or_default();
        match status {
            ffi::CL_INVALID_BUILD_OPTIONS => {
                Err(BuildError::Rejected(format!("the driver rejects the build options {options:?}\n{log}")))
            }
            // An invalid binary is the answer where a driver's assembler fails.
            ffi::CL_BUILD_PROGRAM_FAILURE | ffi::CL_INVALID_BINARY if log.is_empty() => {
                Err(BuildError::Rejected("the build failed, and the driver gave no log".into()))
            }
            ffi::CL_BUILD_PROGRAM_FAILURE | ffi::CL_INVALID_BINARY => Err(BuildError::Rejected(log)),
            _ => Ok(check("clBuildProgram", status).map(|()| log)?),
        }
    }

    fn load_binary(&self, binary: &[u8], options: &str) -> Result<Program> {
        let (context, device, start, len) = (self.context.raw(), self.id().raw(), binary.as_ptr(), binary.len());
        // SAFETY: there is one binary of the stated length, whose checksum has held; the new program is ours.
        let program = unsafe {
            Program::create(self.cl, "clCreateProgramWithBinary", |status| {
                (self.cl.clCreateProgramWithBinary)(context, 1, &device, &len, &start, null_mut(), status)
            })?
        };
        self.build(&program, options)?;
        Ok(program)
    }

    pub(in crate::device) fn binary(&self, program: &Program) -> Result<Vec<u8>> {
        let sizes: Vec<usize> = program.info(ffi::CL_PROGRAM_BINARY_SIZES).list()?;
        let mut binaries: Vec<Vec<u8>> = sizes.into_iter().map(|size| vec![0; size]).collect();
        let start = |binary: &mut Vec<u8>| if binary.is_empty() { null_mut() } else { binary.as_mut_ptr() };
        let mut starts: Vec<*mut u8> = binaries.iter_mut().map(start).collect();
        let (room, out) = (size_of_val(&starts[..]), starts.as_mut_ptr().cast());
        // SAFETY: each pointer is null or has the room that the driver asked for.
        check("clGetProgramInfo", unsafe {
            (self.cl.clGetProgramInfo)(program.raw(), ffi::CL_PROGRAM_BINARIES, room, out, null_mut())
        })?;
        let devices: Vec<usize> = program.info(ffi::CL_PROGRAM_DEVICES).list()?;
        let ours = devices.into_iter().zip(binaries).find(|(device, _)| *device == self.id().key());
        Ok(ours.map(|(_, binary)| binary).unwrap_or_default())
    }
}

/// The text with one more kernel, whose name gets it past the driver's own cache.
pub(in crate::device) fn never_seen(text: &[u8]) -> Vec<u8> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    [text, format!("\n\n__kernel void {NONCE}{now}(int uk_unused) {{}}\n").as_bytes()].concat()
}
