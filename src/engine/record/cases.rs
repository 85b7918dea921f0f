//! The kernels of a recording, numbered as cases.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::device::Sampler;
use crate::engine::module::Kernel;
use crate::work::{By, Case, Id};

pub(super) type Samplers = SmallVec<[Sampler; 4]>;

/// What one case of an uber-kernel runs. Samplers cannot be selected at run time, so they are part of it.
#[derive(Clone)]
pub(crate) struct CaseKernel {
    pub kernel: Kernel,
    /// One for each sampler parameter.
    pub samplers: Samplers,
}

impl CaseKernel {
    /// What planning needs to know of it, as of now.
    pub fn case(&self) -> Case {
        self.kernel.case(self.samplers.iter().fold(0, |bits, sampler| bits | 1 << sampler.number()))
    }
}

impl PartialEq for CaseKernel {
    fn eq(&self, other: &Self) -> bool {
        self.kernel.key() == other.kernel.key() && self.samplers == other.samplers
    }
}

#[derive(Clone, Default)]
pub(super) struct Cases {
    all: By<Case, CaseKernel>,
    by_kernel: FxHashMap<usize, SmallVec<[Id<Case>; 2]>>,
}

impl Cases {
    #[inline]
    pub fn all(&self) -> &By<Case, CaseKernel> {
        &self.all
    }

    #[inline(always)]
    pub fn id_of(&mut self, kernel: &Kernel, samplers: &[Sampler]) -> Id<Case> {
        match self.by_kernel.get(&kernel.key()).and_then(|ids| ids.first()) {
            Some(&id) if samplers.is_empty() => id,
            _ => self.find_or_add(kernel, samplers),
        }
    }

    fn find_or_add(&mut self, kernel: &Kernel, samplers: &[Sampler]) -> Id<Case> {
        let ids = self.by_kernel.entry(kernel.key()).or_default();
        if let Some(&id) = ids.iter().find(|&&id| *self.all[id].samplers == *samplers) {
            return id;
        }
        ids.push(self.all.next_id());
        self.all.push(CaseKernel { kernel: kernel.clone(), samplers: samplers.into() })
    }

    pub fn clear(&mut self) {
        self.all.truncate(0);
        self.by_kernel.clear();
    }
}
