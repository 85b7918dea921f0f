//! The kernels of a recording, numbered as cases.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::device::Sampler;
use crate::engine::module::Kernel;
use crate::source::KernelInfo;
use crate::work::{Argument, By, Case, Id};

pub(super) type Samplers = SmallVec<[Sampler; 4]>;

/// What one case of an uber-kernel runs. Samplers cannot be selected at run time, so they are part of it.
#[derive(Clone)]
pub(crate) struct CaseKernel {
    pub kernel: Kernel,
    /// One for each sampler parameter.
    pub samplers: Samplers,
    /// Set where it takes scalars from buffers, which changes its records and its call.
    fetching: Option<Arc<KernelInfo>>,
}

impl CaseKernel {
    pub fn new(kernel: Kernel, samplers: Samplers) -> Self {
        Self { kernel, samplers, fetching: None }
    }

    /// The kernel as its records have it.
    pub fn info(&self) -> &KernelInfo {
        self.fetching.as_deref().unwrap_or(self.kernel.info())
    }

    /// The same case, for a task with these arguments.
    pub(super) fn for_arguments(self, arguments: &[Argument]) -> Self {
        let fetched = || (0..arguments.len()).filter(|&position| arguments[position].fetched().is_some());
        if fetched().eq(self.info().fetched.iter().map(|&(position, _)| position)) {
            return self;
        }
        Self { fetching: fetched().next().map(|_| Arc::new(self.kernel.info().fetching(fetched()))), ..self }
    }

    pub(super) fn with_kernel(&self, kernel: Kernel) -> Self {
        Self { kernel, ..self.clone() }
    }

    /// What planning needs to know of it, as of now.
    pub fn case(&self) -> Case {
        let case = self.kernel.case(self.samplers.iter().fold(0, |bits, sampler| bits | 1 << sampler.number()));
        Case { kernel: self.fetching.clone().unwrap_or(case.kernel), ..case }
    }
}

impl PartialEq for CaseKernel {
    fn eq(&self, other: &Self) -> bool {
        self.kernel.key() == other.kernel.key()
            && self.samplers == other.samplers
            && self.info().fetched == other.info().fetched
    }
}

#[derive(Clone, Default)]
pub(super) struct Cases {
    all: By<Case, CaseKernel>,
    by_kernel: FxHashMap<usize, SmallVec<[Id<Case>; 2]>>,
    /// A short cut for the commonest.
    plain_by_kernel: FxHashMap<usize, Id<Case>>,
}

impl Cases {
    #[inline]
    pub fn all(&self) -> &By<Case, CaseKernel> {
        &self.all
    }

    /// The case of a kernel that has no samplers and fetches nothing.
    #[inline(always)]
    pub fn id_of_plain(&mut self, kernel: &Kernel) -> Id<Case> {
        match self.plain_by_kernel.get(&kernel.key()) {
            Some(&id) => id,
            None => self.add_plain(kernel),
        }
    }

    #[cold]
    fn add_plain(&mut self, kernel: &Kernel) -> Id<Case> {
        let id = self.id_of(CaseKernel::new(kernel.clone(), Samplers::new()));
        self.plain_by_kernel.insert(kernel.key(), id);
        id
    }

    pub fn id_of(&mut self, case: CaseKernel) -> Id<Case> {
        let ids = self.by_kernel.entry(case.kernel.key()).or_default();
        if let Some(&id) = ids.iter().find(|&&id| self.all[id] == case) {
            return id;
        }
        ids.push(self.all.next_id());
        self.all.push(case)
    }

    pub fn clear(&mut self) {
        self.all.truncate(0);
        self.by_kernel.clear();
        self.plain_by_kernel.clear();
    }
}
