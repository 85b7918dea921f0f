//! The code of a chain that holds temporaries in registers, or whose stride loops take turns.

use super::argument::Pixel;
use super::case::Case;
use super::ids::Id;
use super::profile::{Atomics, Profile};
use crate::error::Result;
use crate::source::{ImageKind, ScalarType, Site, TokenAt};

/// Chains with equal fused kernels share one case of an uber-kernel. `C` names a step's kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FusedKernel<C = Id<Case>> {
    pub steps: Vec<FusedKernelStep<C>>,
    pub held: Vec<Held>,
    /// Each step has a stride loop, and they take turns at each round.
    pub goes_by_rounds: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FusedKernelStep<C> {
    pub case: C,
    /// Sorted.
    pub edits: Vec<Edit>,
    /// The positions in `held` of those that it may write.
    pub writes: Vec<usize>,
}

/// The elements of one temporary or buffer that belong to a work-item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Held {
    pub scalar: ScalarType,
    pub len: usize,
    pub pixel: Option<Pixel>,
    /// It is a buffer in memory, where each step's value goes too. Every access is then to all of the elements.
    pub is_kept: bool,
}

/// A change to a kernel's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Edit {
    /// The access goes to the elements from `at` on of this one of [`FusedKernel::held`].
    Access { site: Site, held: usize, at: usize },
    /// The call asks about an image of this size.
    Query { name: TokenAt, kind: ImageKind, size: [u64; 3] },
    /// The read `p[i]` or `*p` with this first and last token also prefetches the element of the next round.
    Prefetch { tokens: [TokenAt; 2] },
    /// The loop with this test, which starts with its counter, makes one round.
    Round { test: [TokenAt; 2] },
}

impl<C> FusedKernel<C> {
    /// Whether it prefetches each round and keeps its warps together, with PTX. That pays only if it stores the results of all its steps.
    pub fn is_paced(&self, profile: &Profile) -> bool {
        profile.links == Some(Atomics::Ptx) && self.held.iter().all(|held| held.is_kept)
    }

    /// The same, with its kernels named in another way.
    pub fn try_map<D>(&self, mut convert: impl FnMut(&C) -> Result<D>) -> Result<FusedKernel<D>> {
        let step = |step: &FusedKernelStep<C>| {
            Ok(FusedKernelStep { case: convert(&step.case)?, edits: step.edits.clone(), writes: step.writes.clone() })
        };
        let steps = self.steps.iter().map(step).collect::<Result<_>>()?;
        Ok(FusedKernel { steps, held: self.held.clone(), goes_by_rounds: self.goes_by_rounds })
    }
}
