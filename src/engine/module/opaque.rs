//! Kernels that were not registered from a source: those of another's program, and the driver's own commands.
//! They always run solo.

use std::sync::Arc;

use super::kernel::{Kernel, Module};
use super::text::{KernelText, Opaque, Text};
use crate::device::{KernelFacts, Program};
use crate::engine::memory::Heap;
use crate::error::{Invariant, Result};
use crate::source::{KernelInfo, Param, ParamKind, Uses};

/// A kernel of a built program. `kinds` is its signature, as far as the arguments that it was given show it.
pub(crate) fn kernel_of_program(
    heap: &Arc<Heap>,
    program: Program,
    name: &str,
    kinds: &[ParamKind],
    obstacle: &str,
) -> Result<Kernel> {
    let facts = heap.device().facts_of(&program, name)?;
    let known = facts.params();
    let name_of = |position: usize| known.get(position).map(|param| param.name.clone()).filter(|name| !name.is_empty());
    let names = (0..kinds.len()).map(|position| name_of(position).unwrap_or_else(|| position.to_string()));
    let info = info(name, names.zip(kinds.iter().copied()), Uses::UNKNOWN, obstacle);
    only_kernel(heap, "binary", Opaque::Program(program), info, facts)
}

/// What names a task that only the driver's command `call` can do, and gives it its parameters.
pub(crate) fn driver_command(heap: &Arc<Heap>, call: &str, parameters: &[(&str, ParamKind)]) -> Result<Kernel> {
    let params = parameters.iter().map(|&(name, kind)| (name.to_owned(), kind));
    let info = info(call, params, Uses::empty(), "only the driver can do it");
    only_kernel(heap, "driver", Opaque::DriverCommand, info, KernelFacts::of_empty_kernel("empty"))
}

fn info(name: &str, params: impl Iterator<Item = (String, ParamKind)>, uses: Uses, obstacle: &str) -> KernelInfo {
    let param = |(name, kind)| Param::unread(name, kind);
    KernelInfo::unread(name, params.map(param).collect(), uses, obstacle.to_owned())
}

fn only_kernel(heap: &Arc<Heap>, name: &str, opaque: Opaque, info: KernelInfo, facts: KernelFacts) -> Result<Kernel> {
    let text = Text {
        name: name.to_owned(),
        flattened: b"__kernel void empty(int unused) {}".to_vec(),
        digest: blake3::hash(info.name.as_bytes()),
        files: Vec::new(),
        own_options: String::new(),
        stitch_options: String::new(),
        is_whole: true,
        // The driver has taken the launch once already.
        allows_uneven_groups: true,
        family: Some(0),
        can_be_copied: false,
        unit: None,
        kernels: vec![KernelText { info: Arc::new(info), facts }],
        opaque: Some(opaque),
    };
    Module::new(heap, Arc::new(text), None).kernels().pop().or_internal("a module of one kernel has none")
}
