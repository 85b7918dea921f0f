//! Registered sources and their kernels.

use std::fmt;
use std::sync::{Arc, Mutex};

use super::callable::Callable;
use super::limits::{Limits, Obstacle};
use super::parameter::Parameter;
use super::text::{KernelText, Opaque, Text};
use crate::device::{Built, KernelFacts, Program};
use crate::engine::memory::Heap;
use crate::engine::session::lock;
use crate::error::{Mistake, Result};
use crate::source::{KernelInfo, TokenAt, Unit, Uses};
use crate::suggest;
use crate::work::{Case, NdRange};

/// A registered source, from [`Engine::register`](crate::Engine::register).
#[derive(Clone)]
pub struct Module(Arc<Registered>);

struct Registered {
    heap: Arc<Heap>,
    text: Arc<Text>,
    program: Mutex<OwnProgram>,
    kernels: Vec<KernelState>,
}

/// The one program of the user's own text, so that its program-scope variables last.
enum OwnProgram {
    /// It has not run, so the cache has not had its binary. Registering may have compiled it.
    Unused(Option<Program>),
    InUse(Program),
}

struct KernelState {
    parameters: Vec<Parameter>,
    limits: Mutex<Limits>,
    direct: Mutex<Option<Arc<Callable>>>,
    /// The inner `None` is a wrapper that did not build.
    wrapped: Mutex<Option<Option<Arc<Callable>>>>,
}

impl Module {
    pub(super) fn new(heap: &Arc<Heap>, text: Arc<Text>, program: Option<Program>) -> Self {
        let state = |kernel: &KernelText| KernelState {
            parameters: kernel.info.params.iter().map(Parameter::new).collect(),
            limits: Mutex::new(Limits::new(kernel, heap.profile())),
            direct: Mutex::default(),
            wrapped: Mutex::default(),
        };
        let kernels = text.kernels.iter().map(state).collect();
        let program = match &text.opaque {
            Some(Opaque::Program(program)) => OwnProgram::InUse(program.clone()),
            _ => OwnProgram::Unused(program),
        };
        Self(Arc::new(Registered { heap: heap.clone(), text, program: Mutex::new(program), kernels }))
    }

    /// The source's name.
    pub fn name(&self) -> &str {
        &self.0.text.name
    }

    /// The kernel with this name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let names = || self.0.text.kernels.iter().map(|kernel| kernel.info.name.as_str());
        let Some(index) = names().position(|known| known == name) else {
            let hint = suggest::hint(name, names());
            return Err(Mistake::NoSuchKernel { module: self.name().into(), wanted: name.into(), hint }.into());
        };
        Ok(Kernel { module: self.clone(), index })
    }

    /// All its kernels.
    pub fn kernels(&self) -> Vec<Kernel> {
        (0..self.0.kernels.len()).map(|index| Kernel { module: self.clone(), index }).collect()
    }

    /// The same source as if it had just been registered, perhaps in another context.
    pub(crate) fn anew(&self, heap: &Arc<Heap>) -> Self {
        Self::new(heap, self.0.text.clone(), None)
    }

    /// The same source, with solo launches from a program that another has built of it, and so with its variables.
    pub(crate) fn on_program(&self, program: Program) -> Self {
        let module = self.anew(&self.0.heap);
        *lock(&module.0.program) = OwnProgram::InUse(program);
        module
    }

    pub(crate) fn key(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    /// One text and its options, from which the same kernels can be registered anywhere; `None` if there is none.
    #[cfg(feature = "manifest")]
    pub(crate) fn portable_source(&self) -> Option<(&[u8], &str)> {
        let text = &self.0.text;
        let code = text.flattened.strip_prefix(crate::stitch::CONSTANT_AXES).unwrap_or(&text.flattened);
        text.opaque.is_none().then_some((code, text.own_options.trim_start_matches("-w").trim()))
    }

    #[cfg(feature = "manifest")]
    pub(crate) fn is_driver_command(&self) -> bool {
        matches!(self.0.text.opaque, Some(Opaque::DriverCommand))
    }

    /// Every file that was read for it, headers too.
    #[cfg(feature = "manifest")]
    pub(crate) fn files(&self) -> &[std::path::PathBuf] {
        &self.0.text.files
    }

    pub(crate) fn unit(&self) -> Option<&Unit> {
        self.0.text.unit.as_ref()
    }

    /// Whether its text has the pragma that forbids multiply-add contraction.
    pub(crate) fn turns_contraction_off(&self) -> bool {
        match self.unit() {
            Some(unit) => unit.turns_contraction_off(),
            None => memchr::memmem::find(&self.0.text.flattened, b"FP_CONTRACT OFF").is_some(),
        }
    }

    /// False if its kernels mean the same under any options.
    pub(crate) fn has_family(&self) -> bool {
        self.0.text.family.is_some()
    }

    pub(crate) fn stitch_options(&self) -> &str {
        &self.0.text.stitch_options
    }

    pub(crate) fn allows_uneven_groups(&self) -> bool {
        self.0.text.allows_uneven_groups
    }

    fn has_program(&self) -> bool {
        self.0.program.try_lock().is_ok_and(|own| matches!(*own, OwnProgram::InUse(_)))
    }

    fn program(&self) -> Result<Program> {
        let Registered { heap, text, .. } = &*self.0;
        let mut own = lock(&self.0.program);
        let compiled = match &*own {
            OwnProgram::InUse(program) => return Ok(program.clone()),
            OwnProgram::Unused(compiled) => compiled.clone(),
        };
        let facts = || text.kernels.iter().map(|kernel| kernel.facts.clone()).collect();
        let compiled = compiled.map(|program| Built { program, kernels: facts() });
        let program = heap.device().program(text.build(heap.profile()), compiled)?.program;
        *own = OwnProgram::InUse(program.clone());
        Ok(program)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module").field(&self.name()).finish()
    }
}

/// A kernel of a [`Module`], which it keeps alive.
#[derive(Clone)]
pub struct Kernel {
    module: Module,
    index: usize,
}

impl Kernel {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.info().name
    }

    /// Its signature.
    pub fn parameters(&self) -> &[Parameter] {
        &self.state().parameters
    }

    /// Equal for the same kernel of the same module.
    #[inline]
    pub(crate) fn key(&self) -> usize {
        std::ptr::from_ref(self.state()) as usize
    }

    /// `source.kernel`.
    pub(crate) fn full_name(&self) -> String {
        format!("{}.{}", self.module.name(), self.name())
    }

    pub(crate) fn module(&self) -> &Module {
        &self.module
    }

    /// The same kernel in a module from [`Module::anew`].
    pub(crate) fn in_copy(&self, module: &Module) -> Self {
        Self { module: module.clone(), index: self.index }
    }

    #[inline]
    pub(crate) fn heap(&self) -> &Arc<Heap> {
        &self.module.0.heap
    }

    #[inline]
    pub(crate) fn info(&self) -> &KernelInfo {
        &self.text().info
    }

    #[inline]
    pub(crate) fn facts(&self) -> &KernelFacts {
        &self.text().facts
    }

    /// Whether its results may depend on the size of its groups.
    #[inline(always)]
    pub(crate) fn can_tell_group(&self) -> bool {
        let uses = self.info().uses;
        uses.intersects(Uses::GROUPS) || uses.is_cooperative()
    }

    /// The group size for a task that gave none.
    pub(crate) fn default_group(&self, range: &NdRange) -> [u16; 3] {
        let profile = self.heap().profile();
        range.default_local(self.text().safe_group(profile), profile)
    }

    /// What planning needs to know, as of now. `samplers` has a bit for each distinct one.
    pub(crate) fn case(&self, samplers: u32) -> Case {
        let limits = lock(&self.state().limits);
        Case {
            kernel: self.text().info.clone(),
            identity: bytemuck::pod_read_unaligned::<u64>(&self.digest().0.as_bytes()[..8]) ^ self.index as u64,
            family: if limits.build_set == 0 { self.module.0.text.family } else { Some(limits.build_set) },
            has_obstacle: limits.obstacle.is_some(),
            max_group: limits.max_group,
            registers: self.facts().registers,
            linked_registers: limits.linked_registers,
            samplers,
            can_be_copied: self.module.0.text.can_be_copied && !limits.resists_copying,
            steps: 1,
            is_walked: false,
        }
    }

    /// The file and the line of one of its tokens.
    pub(crate) fn place(&self, token: TokenAt) -> String {
        let tokens = self.module.unit().map(|unit| &unit.tokens);
        tokens.map_or_else(|| self.module.name().into(), |tokens| tokens.place(tokens.list[token as usize]))
    }

    pub(crate) fn obstacle(&self) -> Option<Obstacle> {
        lock(&self.state().limits).obstacle.clone()
    }

    pub(crate) fn set_obstacle(&self, obstacle: Obstacle) {
        lock(&self.state().limits).obstacle = Some(obstacle);
    }

    /// From now on it is no step of a fused kernel or of a compiled loop, so the temporaries that it touches are stored.
    pub(crate) fn stop_copying(&self) {
        lock(&self.state().limits).resists_copying = true;
    }

    /// Whether that is more than was known.
    pub(crate) fn note_linked_registers(&self, registers: u32) -> bool {
        let known = &mut lock(&self.state().limits).linked_registers;
        std::mem::replace(known, registers.max(*known)) < registers
    }

    /// From now on it shares programs only with kernels of the same build set.
    pub(crate) fn move_to_build_set(&self, build_set: u64) {
        lock(&self.state().limits).build_set = build_set;
    }

    /// The same for the same kernel of the same source, in every process.
    pub(crate) fn digest(&self) -> (blake3::Hash, usize) {
        (self.module.0.text.digest, self.index)
    }

    /// Whether it can be launched solo, wrapped or not, with no build and no wait for one.
    pub(crate) fn is_built(&self, is_wrapped: bool) -> bool {
        if is_wrapped {
            self.state().wrapped.try_lock().is_ok_and(|known| known.is_some())
        } else {
            self.module.has_program()
        }
    }

    pub(crate) fn direct(&self) -> Result<Arc<Callable>> {
        let mut held = lock(&self.state().direct);
        if let Some(callable) = &*held {
            return Ok(callable.clone());
        }
        Ok(held.insert(Callable::new(self.module.program()?, &self.facts().name)?).clone())
    }

    pub(crate) fn wrapped(&self) -> Result<Option<Arc<Callable>>> {
        let mut held = lock(&self.state().wrapped);
        if let Some(known) = &*held {
            return Ok(known.clone());
        }
        Ok(held.insert(Callable::wrapping(self.heap().device(), &self.module.0.text, self.text())?).clone())
    }

    #[inline]
    fn text(&self) -> &KernelText {
        &self.module.0.text.kernels[self.index]
    }

    #[inline]
    fn state(&self) -> &KernelState {
        &self.module.0.kernels[self.index]
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.full_name()).finish()
    }
}

/// Lowers the limit of the hungrier half of the kernels whose uber-kernel could not run groups above
/// `limit`. Each call lowers at least one, so planning again ends.
pub(crate) fn limit_groups<'a>(kernels: impl Iterator<Item = &'a Kernel>, limit: u32) {
    let mut kernels: Vec<&Kernel> = kernels.filter(|kernel| lock(&kernel.state().limits).max_group > limit).collect();
    kernels.sort_by_key(|kernel| (kernel.facts().registers, kernel.info().private_bytes));
    for kernel in &kernels[kernels.len() / 2..] {
        lock(&kernel.state().limits).limit_group(limit);
    }
}
