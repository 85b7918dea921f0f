//! Building programs, what the driver says of their kernels, and kernel objects.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use ocl::ffi;
use serde::{Deserialize, Serialize};

use super::cache::Entry;
use super::handle::Kernel;
use super::info::query;
use super::status::{check, create};
use super::{Device, Mem, Program, SamplerObject};
use crate::source::{ImageAccess, ImageKind, ImageType, Param, ParamKind, Space, ValueType};
use crate::{Error, Result, ScalarType};

const NONCE: &str = "uk_nonce_";

/// A text to compile. A failure to is an [`Error::Compile`] with the driver's log.
#[derive(Clone, Copy)]
pub(crate) struct Build<'a> {
    pub text: &'a [u8],
    pub options: &'a str,
    /// False, for one, if the text includes files, whose changes the cache would miss.
    pub may_be_cached: bool,
    pub needs_registers: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KernelFacts {
    pub name: String,
    pub max_group: u32,
    pub required_group: Option<[u16; 3]>,
    pub local_bytes: u64,
    /// 0 where the driver does not tell.
    pub registers: u32,
    params: Vec<ParamFacts>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct ParamFacts {
    name: String,
    type_name: String,
    space: u32,
    access: u32,
}

impl KernelFacts {
    pub fn param_count(&self) -> usize {
        self.params.len()
    }

    /// The signature by the driver's account, which knows nothing of what is written.
    pub fn params(&self) -> Vec<Param> {
        let param = |facts: &ParamFacts| {
            let base = facts.type_name.trim_end_matches(['*', ' ']).replace("unsigned ", "u");
            let element = ScalarType::with_lanes(&base);
            let pointer = |space| ParamKind::Pointer { space, element, is_written: space != Space::Constant };
            let access = match facts.access {
                ffi::CL_KERNEL_ARG_ACCESS_WRITE_ONLY => ImageAccess::WriteOnly,
                ffi::CL_KERNEL_ARG_ACCESS_READ_WRITE => ImageAccess::ReadWrite,
                _ => ImageAccess::ReadOnly,
            };
            let kind = match (base.rsplit(' ').next().and_then(ImageKind::from_name), facts.space) {
                (Some(kind), _) => ParamKind::Image(ImageType { kind, access }),
                _ if base == "sampler_t" => ParamKind::Sampler,
                (_, ffi::CL_KERNEL_ARG_ADDRESS_GLOBAL) => pointer(Space::Global),
                (_, ffi::CL_KERNEL_ARG_ADDRESS_CONSTANT) => pointer(Space::Constant),
                (_, ffi::CL_KERNEL_ARG_ADDRESS_LOCAL) => pointer(Space::Local),
                _ => ParamKind::Value(
                    element.map_or(ValueType::Bytes(None), |(scalar, lanes)| ValueType::Number(scalar, lanes)),
                ),
            };
            Param { name: facts.name.clone(), kind, spelling: (facts.type_name.clone(), None) }
        };
        self.params.iter().map(param).collect()
    }
}

impl Device {
    fn cached(&self, build: Build<'_>) -> Option<(&super::Cache, blake3::Hash)> {
        let version = self.id.text(ffi::CL_DEVICE_VERSION).unwrap_or_default();
        let parts = [
            env!("CARGO_PKG_VERSION"),
            &self.info.name,
            &self.info.platform,
            &self.info.driver,
            &version,
            build.options,
        ];
        let mut hasher = blake3::Hasher::new();
        parts.iter().fold(&mut hasher, |hasher, part| hasher.update(part.as_bytes()).update(&[0])).update(build.text);
        self.cache.as_ref().filter(|_| build.may_be_cached).map(|cache| (cache, hasher.finalize()))
    }

    /// The kernels of a text, and its program if it had to be compiled to find out. No binary is
    /// stored, since asking for one makes some drivers generate code for every kernel.
    pub fn describe(&self, build: Build<'_>) -> Result<(Vec<KernelFacts>, Option<Program>)> {
        let cached = self.cached(build);
        if let Some(entry) = cached.and_then(|(cache, key)| cache.load(key)) {
            return Ok((entry.kernels, None));
        }
        let (program, kernels) = self.compile(build)?;
        let entry = Entry { kernels, binary: Vec::new() };
        cached.inspect(|(cache, key)| cache.store(*key, &entry));
        Ok((entry.kernels, Some(program)))
    }

    /// A program to run: `compiled` if there is one, else from the cache, else from source.
    pub fn program(
        &self,
        build: Build<'_>,
        compiled: Option<(Program, Vec<KernelFacts>)>,
    ) -> Result<(Program, Vec<KernelFacts>)> {
        let cached = self.cached(build);
        let stored = cached
            .filter(|_| compiled.is_none())
            .and_then(|(cache, key)| cache.load(key))
            .filter(|entry| !entry.binary.is_empty());
        if let Some(entry) = stored {
            match self.load_binary(&entry.binary, build.options) {
                Ok(program) => return Ok((program, entry.kernels)),
                Err(error) => log::info!("a cached program is built again: {error}"),
            }
        }
        let (program, kernels) = compiled.map_or_else(|| self.compile(build), Ok)?;
        let Some((cache, key)) = cached else { return Ok((program, kernels)) };
        let entry = Entry { kernels, binary: self.binary(&program).unwrap_or_default() };
        cache.store(key, &entry);
        Ok((program, entry.kernels))
    }

    /// The time to build a text past every cache, and to get it from ours if there is one.
    pub fn time_build(&self, build: Build<'_>) -> Result<(Duration, Duration)> {
        let started = Instant::now();
        // Some drivers generate machine code only when it is asked for.
        self.binary(&self.compile_text(&never_seen(build.text), build.options)?.0)?;
        let cold = started.elapsed();
        if self.cache.is_some() {
            self.program(build, None)?;
        }
        Ok((cold, started.elapsed() - cold))
    }

    fn compile(&self, build: Build<'_>) -> Result<(Program, Vec<KernelFacts>)> {
        let started = Instant::now();
        self.compiles.fetch_add(1, Ordering::Relaxed);
        let counts_registers = build.needs_registers && self.profile.registers_per_group.is_some();
        let options = format!("{}{}", build.options, if counts_registers { " -cl-nv-verbose" } else { "" });
        let (mut program, mut log) = self.compile_text(build.text, &options)?;
        if counts_registers && !log.contains(" registers") {
            // The driver's own cache answered, and it keeps no log.
            (program, log) = self.compile_text(&never_seen(build.text), &options).unwrap_or((program, log));
        }
        let names = query!(text, clGetProgramInfo(program.raw(), ffi::CL_PROGRAM_KERNEL_NAMES))?;
        let names = names.split(';').filter(|name| !name.is_empty() && !name.starts_with(NONCE));
        let kernels = names.map(|name| self.facts(&program, name, &log)).collect::<Result<Vec<_>>>()?;
        log::debug!(
            "compiled {} bytes with {} kernels from source in {:.0?}",
            build.text.len(),
            kernels.len(),
            started.elapsed()
        );
        Ok((program, kernels))
    }

    fn compile_text(&self, text: &[u8], options: &str) -> Result<(Program, String)> {
        // Drivers take a length of 0, and some any length, to mean that the text ends at a NUL.
        let text: Vec<u8> = text.iter().map(|&byte| if byte == 0 { b' ' } else { byte }).chain(*b"\n\0").collect();
        // SAFETY: there is one text of the stated length, and the new program is ours.
        let program = unsafe {
            Program::own(create("clCreateProgramWithSource", |status| {
                ffi::clCreateProgramWithSource(self.context.raw(), 1, &text.as_ptr().cast(), &(text.len() - 1), status)
            })?)
        };
        let log = self.build(&program, options)?;
        Ok((program, log))
    }

    fn build(&self, program: &Program, options: &str) -> Result<String> {
        let options = CString::new(options).map_err(|_| Error::Input("a build option holds a NUL".into()))?;
        let (count, devices) = if self.parts.is_empty() { (1, &raw const self.id.0) } else { (0, null()) };
        // SAFETY: the list has the stated length, and with no callback the call blocks.
        let status = unsafe { ffi::clBuildProgram(program.raw(), count, devices, options.as_ptr(), None, null_mut()) };
        let log = query!(text, clGetProgramBuildInfo(program.raw(), self.id.0, ffi::CL_PROGRAM_BUILD_LOG))
            .unwrap_or_default();
        match status {
            ffi::CL_INVALID_BUILD_OPTIONS => {
                Err(Error::Compile(format!("the driver rejects the build options {options:?}\n{log}")))
            }
            // NVIDIA answers with an invalid binary when its assembler fails.
            ffi::CL_BUILD_PROGRAM_FAILURE | ffi::CL_INVALID_BINARY if log.is_empty() => {
                Err(Error::Compile("the build failed, and the driver gave no log".into()))
            }
            ffi::CL_BUILD_PROGRAM_FAILURE | ffi::CL_INVALID_BINARY => Err(Error::Compile(log)),
            _ => check("clBuildProgram", status).map(|()| log),
        }
    }

    fn load_binary(&self, binary: &[u8], options: &str) -> Result<Program> {
        // SAFETY: there is one binary of the stated length, whose checksum has held; the new program is ours.
        let program = unsafe {
            let load = |status| {
                ffi::clCreateProgramWithBinary(
                    self.context.raw(),
                    1,
                    &self.id.0,
                    &binary.len(),
                    &binary.as_ptr(),
                    null_mut(),
                    status,
                )
            };
            Program::own(create("clCreateProgramWithBinary", load)?)
        };
        self.build(&program, options)?;
        Ok(program)
    }

    fn binary(&self, program: &Program) -> Result<Vec<u8>> {
        let list = |name| {
            query!(bytes, clGetProgramInfo(program.raw(), name))
                .map(|bytes| bytemuck::pod_collect_to_vec::<u8, usize>(&bytes))
        };
        let mut binaries: Vec<Vec<u8>> =
            list(ffi::CL_PROGRAM_BINARY_SIZES)?.into_iter().map(|size| vec![0; size]).collect();
        let mut starts: Vec<*mut u8> = binaries
            .iter_mut()
            .map(|binary| if binary.is_empty() { null_mut() } else { binary.as_mut_ptr() })
            .collect();
        // SAFETY: each pointer is null or has the room that the driver asked for.
        check("clGetProgramInfo", unsafe {
            ffi::clGetProgramInfo(
                program.raw(),
                ffi::CL_PROGRAM_BINARIES,
                size_of_val(&starts[..]),
                starts.as_mut_ptr().cast(),
                null_mut(),
            )
        })?;
        let ours =
            list(ffi::CL_PROGRAM_DEVICES)?.into_iter().zip(binaries).find(|(device, _)| *device == self.id.0 as usize);
        Ok(ours.map(|(_, binary)| binary).unwrap_or_default())
    }

    fn facts(&self, program: &Program, name: &str, log: &str) -> Result<KernelFacts> {
        let kernel = program.kernel(name)?;
        let (raw, device) = (kernel.raw(), self.id.0);
        let param = |index| -> Result<ParamFacts> {
            Ok(ParamFacts {
                name: query!(text, clGetKernelArgInfo(raw, index, ffi::CL_KERNEL_ARG_NAME))?,
                type_name: query!(text, clGetKernelArgInfo(raw, index, ffi::CL_KERNEL_ARG_TYPE_NAME))?,
                space: query!(value, clGetKernelArgInfo(raw, index, ffi::CL_KERNEL_ARG_ADDRESS_QUALIFIER))?,
                access: query!(value, clGetKernelArgInfo(raw, index, ffi::CL_KERNEL_ARG_ACCESS_QUALIFIER))?,
            })
        };
        let required: [usize; 3] =
            query!(value, clGetKernelWorkGroupInfo(raw, device, ffi::CL_KERNEL_COMPILE_WORK_GROUP_SIZE))?;
        let reported: usize = query!(value, clGetKernelWorkGroupInfo(raw, device, ffi::CL_KERNEL_WORK_GROUP_SIZE))?;
        let registers = registers_in_log(log, name).unwrap_or(0);
        // Registers are handed out eight at a time, and to four warps at a time.
        let by_registers = self
            .profile
            .registers_per_group
            .map(|all| (all / registers.max(1).next_multiple_of(8) / 128 * 128).max(reported as u32));
        Ok(KernelFacts {
            name: name.to_owned(),
            max_group: by_registers.unwrap_or(reported as u32).clamp(1, self.info.max_group_size),
            required_group: (required[0] != 0).then(|| required.map(|side| side.min(u16::MAX.into()) as u16)),
            local_bytes: query!(value, clGetKernelWorkGroupInfo(raw, device, ffi::CL_KERNEL_LOCAL_MEM_SIZE))?,
            registers,
            params: (0..query!(value, clGetKernelInfo(raw, ffi::CL_KERNEL_NUM_ARGS))?)
                .map(|index| param(index).unwrap_or_default())
                .collect(),
        })
    }
}

/// The text with one more kernel, whose name gets it past the driver's own cache.
fn never_seen(text: &[u8]) -> Vec<u8> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    [text, format!("\n\n__kernel void {NONCE}{now}(int uk_unused) {{}}\n").as_bytes()].concat()
}

fn registers_in_log(log: &str, kernel: &str) -> Option<u32> {
    let (_, after) = log.split_once(&format!("entry function '{kernel}'"))?;
    after.split_once("Used ")?.1.split_once(" registers")?.0.parse().ok()
}

impl Program {
    pub fn kernel(&self, name: &str) -> Result<KernelObject> {
        let name = CString::new(name).map_err(|_| Error::Input("a kernel's name holds a NUL".into()))?;
        // SAFETY: the name ends in a NUL, and the new kernel is ours.
        Ok(KernelObject(unsafe {
            Kernel::own(create("clCreateKernel", |status| ffi::clCreateKernel(self.raw(), name.as_ptr(), status))?)
        }))
    }
}

/// A kernel and its current arguments. Memory objects must outlive the launches that use them.
pub(crate) struct KernelObject(Kernel);

/// Sets a kernel's arguments one after another.
pub(crate) struct Setter<'a> {
    kernel: &'a mut KernelObject,
    index: u32,
}

impl KernelObject {
    pub(super) fn raw(&self) -> ffi::cl_kernel {
        self.0.raw()
    }

    pub fn arguments(&mut self) -> Setter<'_> {
        Setter { kernel: self, index: 0 }
    }
}

impl Setter<'_> {
    #[inline]
    fn set(&mut self, size: usize, value: *const c_void) -> Result<()> {
        self.index += 1;
        // SAFETY: each caller passes null or `size` readable bytes, which the driver copies.
        check("clSetKernelArg", unsafe { ffi::clSetKernelArg(self.kernel.raw(), self.index - 1, size, value) })
    }

    pub fn value(&mut self, bytes: &[u8]) -> Result<()> {
        self.set(bytes.len(), bytes.as_ptr().cast())
    }

    pub fn memory(&mut self, mem: Option<&Mem>) -> Result<()> {
        let raw = mem.map_or(null_mut(), Mem::raw);
        self.set(size_of_val(&raw), (&raw const raw).cast())
    }

    pub fn sampler(&mut self, sampler: &SamplerObject) -> Result<()> {
        let raw = sampler.raw();
        self.set(size_of_val(&raw), (&raw const raw).cast())
    }

    pub fn local(&mut self, bytes: u64) -> Result<()> {
        self.set(bytes as usize, null())
    }
}
