//! Kernel objects, and setting their arguments.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use crate::device::api::functions::Raw;
use crate::device::api::handle::{Kernel, Mem, Program, SamplerObject};
use crate::device::api::status::check;
use crate::error::{Mistake, Result};

impl Program {
    pub fn kernel(&self, name: &str) -> Result<KernelObject> {
        let name = CString::new(name).map_err(|_| Mistake::HoldsNul("a kernel's name"))?;
        // SAFETY: the name ends in a NUL, and the new kernel is ours.
        let kernel = unsafe {
            Kernel::create(self.cl, "clCreateKernel", |status| {
                (self.cl.clCreateKernel)(self.raw(), name.as_ptr(), status)
            })?
        };
        Ok(KernelObject(kernel))
    }
}

/// A kernel and its current arguments. Memory objects must outlive the launches that use them.
pub(crate) struct KernelObject(pub(super) Kernel);

/// Sets a kernel's arguments one after another.
pub(crate) struct Setter<'a> {
    kernel: &'a mut KernelObject,
    index: u32,
}

impl KernelObject {
    pub(in crate::device) fn raw(&self) -> Raw {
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
        check("clSetKernelArg", unsafe {
            (self.kernel.0.cl.clSetKernelArg)(self.kernel.raw(), self.index - 1, size, value)
        })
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
