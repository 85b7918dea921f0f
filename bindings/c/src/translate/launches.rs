//! Recorded launches as tasks: of the kernel's source where that serves, and else of the program's own object.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use uberkernel::foreign::{self, Takes};
use uberkernel::{Arg, Kernel, Module, ParameterKind, Task};

use super::{Bindings, LaunchTask, Session, Translation};
use crate::commands::{Argument, Launch};
use crate::objects::kernels::Function;
use crate::record::refusals;
use crate::{Failure, Handle, Key};

const CALL: &str = "clEnqueueNDRangeKernel";

/// Which kernels the tasks get.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kernels {
    /// Those of the source, which can be stitched.
    FromSource,
    /// Those of the program's own objects, to check the others against.
    AsBuilt,
    /// The same, without a look at their sources, which takes no build.
    Own,
}

/// The recording keeps its programs alive, so a handle stands for one program throughout.
pub struct Launcher<'a> {
    session: &'a Session,
    bindings: &'a Bindings,
    kernels: Kernels,
    /// By the address of a build, with whether the module uses the program's own object.
    modules: FxHashMap<Key, Result<(Module, bool), String>>,
    sourceless: FxHashMap<(Key, Box<str>, Vec<Takes>), Kernel>,
}

impl<'a> Launcher<'a> {
    pub fn new(session: &'a Session, bindings: &'a Bindings, kernels: Kernels) -> Self {
        Self { session, bindings, kernels, modules: FxHashMap::default(), sourceless: FxHashMap::default() }
    }

    pub fn push(&mut self, translation: &mut Translation, command: usize, launch: &Launch) -> Result<(), Failure> {
        let function = &launch.function;
        let why = match self.kernel_from_source(function) {
            // A check must leave the program's variables alone, and a build that has been replaced is gone.
            Ok((_, false)) if self.kernels == Kernels::AsBuilt && !function.build.is_replaced() => String::new(),
            Ok((kernel, uses_own_program)) => {
                self.check_pointers(&kernel, launch)?;
                if uses_own_program {
                    use_own_program(translation, function)?;
                }
                match self.push_task(translation, command, &kernel, launch) {
                    Ok(()) => return Ok(()),
                    Err(failure) => format!("the driver took a launch that its source does not allow ({failure})"),
                }
            }
            Err(why) => why,
        };
        use_own_program(translation, function)?;
        let kernel = self.kernel_of_program(launch, &why)?;
        translation.notes.insert(format!("{} runs solo from the program's own object, since {why}", kernel.name()));
        let pushed = self.push_task(translation, command, &kernel, launch);
        pushed.map_err(|failure| Failure::not_replayable(CALL, &failure.message))
    }

    /// With whether it needs the program's own object, for the program-scope variables there.
    fn kernel_from_source(&mut self, function: &Function) -> Result<(Kernel, bool), String> {
        if self.kernels == Kernels::Own {
            return Err("its uber-kernel is still being built".into());
        }
        let source = function.build.source.as_ref();
        let source = source.ok_or("its program was not made from a source that uberkernel has seen")?;
        let module = self.modules.entry(Arc::as_ptr(&function.build) as Key).or_insert_with(|| {
            let module = self.session.module(source)?;
            if !foreign::needs_own_program(&module) {
                return Ok((module, false));
            }
            // SAFETY: the recording holds the program, and the caller checks that it still has this build.
            Ok((unsafe { foreign::on_own_program(&self.session.engine, &module, function.program as Handle) }, true))
        });
        let (module, uses_own_program) = module.as_ref().map_err(String::clone)?;
        Ok((module.kernel(&function.name).map_err(|error| error.to_string())?, *uses_own_program))
    }

    fn kernel_of_program(&mut self, Launch { function, arguments, .. }: &Launch, why: &str) -> Result<Kernel, Failure> {
        let takes = |argument: &Argument| {
            Ok(match argument {
                // A null buffer is set by the same call as local memory of a pointer's size.
                Argument::NoValue(_) => Takes::Local,
                Argument::Bytes(bytes) => Takes::Bytes(bytes.len() as u32),
                Argument::Memory(place) => {
                    self.bindings.exact(*place)?.image_kind().map_or(Takes::Buffer, Takes::Image)
                }
                Argument::Sampler(_) => Takes::Sampler,
            })
        };
        let takes = arguments.iter().map(takes).collect::<Result<Vec<_>, Failure>>()?;
        Ok(match self.sourceless.entry((function.program, function.name.clone(), takes)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => {
                let (engine, program) = (&self.session.engine, function.program as Handle);
                // SAFETY: the recording holds the program, which has run on the engine's queue.
                let kernel = unsafe { foreign::kernel_of_program(engine, program, &function.name, &new.key().2, why)? };
                new.insert(kernel).clone()
            }
        })
    }

    /// A handle that we do not know may be gone when the plan runs, and so must not be replayed as plain bytes.
    fn check_pointers(&self, kernel: &Kernel, launch: &Launch) -> Result<(), Failure> {
        let is_unknown_object = |(parameter, argument): (&uberkernel::Parameter, &Argument)| {
            let takes_object = !matches!(parameter.kind(), ParameterKind::Number { .. } | ParameterKind::Bytes { .. });
            takes_object && matches!(argument, Argument::Bytes(bytes) if bytes.iter().any(|&byte| byte != 0))
        };
        if kernel.parameters().iter().zip(&launch.arguments).any(is_unknown_object) {
            return Err(Failure::not_replayable(CALL, refusals::UNKNOWN_MEMORY));
        }
        Ok(())
    }

    fn push_task(
        &self,
        translation: &mut Translation,
        command: usize,
        kernel: &Kernel,
        launch: &Launch,
    ) -> Result<(), Failure> {
        let (task, lacks_group) = task_of(self.bindings, kernel, launch)?;
        let id = translation.batch.push(task)?;
        let launches = translation.launches.entry(launch.function.name.to_string()).or_default();
        launches.push(LaunchTask { command, id, kernel: kernel.clone(), lacks_group });
        if lacks_group {
            translation.notes.insert(format!(
                "{} runs solo, since it can tell its work-group size and the program leaves that \
                 to the driver: pass a local size",
                kernel.name()
            ));
        }
        Ok(())
    }
}

/// With whether it is solo for want of a group size.
pub(super) fn task_of<'k>(
    bindings: &Bindings,
    kernel: &'k Kernel,
    launch: &Launch,
) -> Result<(Task<'k>, bool), Failure> {
    if foreign::parameter_count(kernel) != launch.arguments.len() {
        return Err(Failure::invalid(refusals::UNSET_ARGUMENT));
    }
    let (mut task, lacks_group) = foreign::launch(kernel, launch.range.global, launch.range.local, launch.range.offset);
    for (parameter, argument) in kernel.parameters().iter().zip(&launch.arguments) {
        task = task.arg(arg(bindings, parameter.kind(), argument)?);
    }
    Ok((task, lacks_group))
}

fn arg(bindings: &Bindings, kind: ParameterKind, argument: &Argument) -> Result<Arg, Failure> {
    use ParameterKind::{Constant, Global, Local};
    Ok(match (kind, argument) {
        (Local, Argument::NoValue(bytes)) => Arg::local(*bytes),
        (_, Argument::NoValue(_)) | (Global | Constant, Argument::Bytes(_)) => Arg::null(),
        (_, Argument::Bytes(bytes)) => Arg::bytes(bytes),
        (Global, Argument::Memory(place)) => bindings.with_room(*place)?.arg(),
        // Constant memory is small, and the room would count against it.
        (_, Argument::Memory(place)) => bindings.exact(*place)?.arg(),
        (_, Argument::Sampler(sampler)) => (*sampler).into(),
    })
}

fn use_own_program(translation: &mut Translation, function: &Function) -> Result<(), Failure> {
    if function.build.is_replaced() {
        return Err(Failure::not_replayable("clBuildProgram", refusals::REBUILT_PROGRAM));
    }
    translation.own_programs.insert(function.program);
    Ok(())
}
