//! Registered sources and their kernels.

use std::fmt;
use std::sync::{Arc, Mutex};

use super::solo::Callable;
use super::tuning::Tuning;
use super::{Dims, Session, Task, lock};
use crate::device::{Build, KernelFacts, Program};
use crate::source::{KernelInfo, ParamKind, Space, Unit, ValueType};
use crate::{Error, ImageKind, Result, ScalarType, suggest};

/// What registering learnt of a source. It holds nothing of any context.
pub(super) struct Text {
    pub name: String,
    /// The user's own text, with its includes in place.
    pub flattened: Vec<u8>,
    pub own_options: String,
    pub stitch_options: String,
    pub is_whole: bool,
    pub allows_uneven_groups: bool,
    pub family: u64,
    pub unit: Option<Unit>,
    pub kernels: Vec<(KernelInfo, KernelFacts)>,
}

struct Registered {
    session: Arc<Session>,
    text: Arc<Text>,
    /// The user's own program, and whether the cache has had its binary.
    program: Mutex<Option<(Program, bool)>>,
    kernels: Vec<KernelState>,
}

pub(super) struct KernelState {
    parameters: Vec<Parameter>,
    pub tuning: Mutex<Tuning>,
    pub direct: Mutex<Option<Arc<Callable>>>,
    /// The inner `None` is a wrapper that did not build.
    pub wrapped: Mutex<Option<Option<Arc<Callable>>>>,
}

/// A registered source, from [`Engine::register`](crate::Engine::register).
#[derive(Clone)]
pub struct Module(Arc<Registered>);

impl Module {
    pub(super) fn new(session: &Arc<Session>, text: Arc<Text>, program: Option<Program>) -> Self {
        let state = |(info, facts): &(KernelInfo, KernelFacts)| KernelState {
            parameters: info
                .params
                .iter()
                .map(|param| Parameter { name: param.name.clone(), kind: param.kind.into() })
                .collect(),
            tuning: Mutex::new(Tuning::new(info, facts, &session.device.profile)),
            direct: Mutex::default(),
            wrapped: Mutex::default(),
        };
        let kernels = text.kernels.iter().map(state).collect();
        Self(Arc::new(Registered {
            session: session.clone(),
            text,
            program: Mutex::new(program.map(|program| (program, false))),
            kernels,
        }))
    }

    /// The same source as if it had just been registered, perhaps in another context.
    pub(crate) fn anew(&self, session: &Arc<Session>) -> Self {
        Self::new(session, self.0.text.clone(), None)
    }

    /// The source's name.
    pub fn name(&self) -> &str {
        &self.0.text.name
    }

    /// The kernel with this name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let names = || self.0.text.kernels.iter().map(|(info, _)| info.name.as_str());
        let missing = || {
            Error::Input(format!("the source `{}` has no kernel `{name}`{}", self.name(), suggest::hint(name, names())))
        };
        Ok(Kernel { module: self.clone(), index: names().position(|known| known == name).ok_or_else(missing)? })
    }

    /// All its kernels.
    pub fn kernels(&self) -> Vec<Kernel> {
        (0..self.0.kernels.len()).map(|index| Kernel { module: self.clone(), index }).collect()
    }

    pub(crate) fn key(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    pub(super) fn text(&self) -> &Text {
        &self.0.text
    }

    /// Whether a binary of the user's text is worth caching. A kernel that no task uses must not hold up those that do.
    pub(super) fn caches_binary(&self) -> bool {
        let has_barriers = self.text().kernels.iter().any(|(info, _)| info.uses.is_cooperative());
        self.text().is_whole && !(has_barriers && self.0.session.device.profile.binary_compiles_all)
    }

    /// The one program of the user's own text, so that its program-scope variables last.
    pub(super) fn program(&self) -> Result<Program> {
        let (text, mut held) = (self.text(), lock(&self.0.program));
        let compiled = match held.clone() {
            Some((program, true)) => return Ok(program),
            compiled => {
                compiled.map(|(program, _)| (program, text.kernels.iter().map(|(_, facts)| facts.clone()).collect()))
            }
        };
        let build = Build {
            text: &text.flattened,
            options: &text.own_options,
            may_be_cached: self.caches_binary(),
            needs_registers: true,
        };
        let (program, _) = self.0.session.device.program(build, compiled)?;
        *held = Some((program.clone(), true));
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
    pub(crate) module: Module,
    pub(crate) index: usize,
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

    /// Starts a task of this kernel over a global range: a number, or an array of one to three.
    pub fn task(&self, global: impl Into<Dims>) -> Task<'_> {
        Task::new(self, global.into())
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

    #[inline]
    pub(crate) fn session(&self) -> &Arc<Session> {
        &self.module.0.session
    }

    #[inline]
    pub(crate) fn info(&self) -> &KernelInfo {
        &self.module.text().kernels[self.index].0
    }

    #[inline]
    pub(super) fn facts(&self) -> &KernelFacts {
        &self.module.text().kernels[self.index].1
    }

    #[inline]
    pub(super) fn state(&self) -> &KernelState {
        &self.module.0.kernels[self.index]
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.full_name()).finish()
    }
}

/// One parameter of a kernel.
#[derive(Clone, Debug)]
pub struct Parameter {
    name: String,
    kind: ParameterKind,
}

impl Parameter {
    /// Its name in the source.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it takes.
    pub fn kind(&self) -> ParameterKind {
        self.kind
    }
}

/// What a kernel's parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParameterKind {
    /// A `global` pointer: a buffer, or null.
    Global,
    /// A `constant` pointer: a buffer, or null.
    Constant,
    /// A `local` pointer: a number of bytes.
    Local,
    /// A scalar or a vector.
    Number {
        /// The type of each lane.
        scalar: ScalarType,
        /// 1 for a scalar.
        lanes: u8,
    },
    /// A struct or a union by value.
    Bytes {
        /// Its size, where that is known.
        size: Option<usize>,
    },
    /// An image.
    Image(ImageKind),
    /// A sampler.
    Sampler,
}

impl From<ParamKind> for ParameterKind {
    fn from(kind: ParamKind) -> Self {
        match kind {
            ParamKind::Pointer { space: Space::Constant, .. } => Self::Constant,
            ParamKind::Pointer { space: Space::Local, .. } => Self::Local,
            ParamKind::Pointer { .. } => Self::Global,
            ParamKind::Value(ValueType::Number(scalar, lanes)) => Self::Number { scalar, lanes },
            ParamKind::Value(value) => Self::Bytes { size: value.size() },
            ParamKind::Image(image) => Self::Image(image.kind),
            ParamKind::Sampler => Self::Sampler,
        }
    }
}
