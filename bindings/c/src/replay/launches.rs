//! Recorded launches as tasks: of the kernel's source where that serves, and else of the program's own object.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use uberkernel::foreign::{self, Takes};
use uberkernel::{Arg, Kernel, Module, ParameterKind};

use super::bindings::Bindings;
use super::session::Session;
use super::translation::Translation;
use crate::objects::kernels::Function;
use crate::recording::{Argument, Launch, refusals};
use crate::{Failure, Handle, Key};

const CALL: &str = "clEnqueueNDRangeKernel";

/// The log keeps its programs alive, so a handle stands for one program throughout.
pub struct Launcher<'a> {
    session: &'a Session,
    bindings: &'a Bindings,
    /// By program, and by build, since a program can be built again.
    modules: FxHashMap<(Key, blake3::Hash), Result<Module, String>>,
    sourceless: FxHashMap<(Key, Box<str>, Vec<Takes>), Kernel>,
}

impl<'a> Launcher<'a> {
    pub fn new(session: &'a Session, bindings: &'a Bindings) -> Self {
        Self { session, bindings, modules: FxHashMap::default(), sourceless: FxHashMap::default() }
    }

    pub fn push(&mut self, translation: &mut Translation, launch: &Launch) -> Result<(), Failure> {
        let why = match self.kernel_from_source(&launch.function) {
            Ok(kernel) => {
                self.check_pointers(&kernel, launch)?;
                match self.push_task(translation, &kernel, launch) {
                    Ok(()) => return Ok(()),
                    Err(failure) => {
                        format!("the driver took a launch that its source does not allow ({})", failure.message)
                    }
                }
            }
            Err(why) => why,
        };
        let kernel = self.kernel_of_program(launch, &why)?;
        translation.notes.insert(format!("{} runs solo from the program's own object, since {why}", kernel.name()));
        self.push_task(translation, &kernel, launch).map_err(|failure| Failure::not_replayable(CALL, &failure.message))
    }

    fn kernel_from_source(&mut self, function: &Function) -> Result<Kernel, String> {
        let build = function.build.as_ref().ok_or("its program was not made from a source that uberkernel has seen")?;
        let module = self.modules.entry((function.program, build.digest())).or_insert_with(|| {
            let module = self.session.module(build)?;
            if !foreign::needs_own_program(&module) {
                return Ok(module);
            }
            // SAFETY: the log holds the program, which has this build.
            Ok(unsafe { foreign::on_own_program(&self.session.engine, &module, function.program as Handle) })
        });
        module.as_ref().map_err(String::clone)?.kernel(&function.name).map_err(|error| error.to_string())
    }

    fn kernel_of_program(&mut self, Launch { function, arguments, .. }: &Launch, why: &str) -> Result<Kernel, Failure> {
        let takes = |argument: &Argument| {
            Ok(match argument {
                // A null buffer is set by the same call as local memory of a pointer's size.
                Argument::NoValue(_) => Takes::Local,
                Argument::Bytes(bytes) => Takes::Bytes(bytes.len() as u32),
                Argument::Memory(place, _) => {
                    self.bindings.exact(place)?.image_kind().map_or(Takes::Buffer, Takes::Image)
                }
                Argument::Sampler(..) => Takes::Sampler,
            })
        };
        let takes = arguments.iter().map(takes).collect::<Result<Vec<_>, Failure>>()?;
        Ok(match self.sourceless.entry((function.program, function.name.clone(), takes)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => {
                let (engine, program) = (&self.session.engine, function.program as Handle);
                // SAFETY: the log holds the program, which has run on the engine's queue.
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

    fn push_task(&self, translation: &mut Translation, kernel: &Kernel, launch: &Launch) -> Result<(), Failure> {
        let range = launch.range;
        if foreign::parameter_count(kernel) != launch.arguments.len() {
            return Err(Failure::invalid(refusals::UNSET_ARGUMENT));
        }
        let (mut task, lacks_group) = foreign::launch(kernel, range.global, range.local, range.offset);
        for (parameter, argument) in kernel.parameters().iter().zip(&launch.arguments) {
            task = task.arg(self.arg(parameter.kind(), argument)?);
        }
        let id = translation.batch.push(task)?;
        translation.launches.entry(launch.function.name.to_string()).or_default().push((id, kernel.clone()));
        if lacks_group {
            translation.notes.insert(format!(
                "{} runs solo, since it can tell its group size and the program leaves that to the driver: pass a local size",
                kernel.name()
            ));
        }
        Ok(())
    }

    fn arg(&self, kind: ParameterKind, argument: &Argument) -> Result<Arg, Failure> {
        use ParameterKind::{Constant, Global, Image, Local, Sampler};
        Ok(match (kind, argument) {
            (Local, Argument::NoValue(bytes)) => Arg::local(*bytes),
            (_, Argument::NoValue(_)) | (Global | Constant, Argument::Bytes(_)) => Arg::null(),
            (_, Argument::Bytes(bytes)) => Arg::bytes(bytes),
            (Global, Argument::Memory(place, _)) => self.bindings.with_room(place)?.arg(),
            // Constant memory is small, and the room would count against it.
            (Constant | Image(_), Argument::Memory(place, _)) => self.bindings.exact(place)?.arg(),
            (Sampler, Argument::Sampler(sampler, _)) => (*sampler).into(),
            (_, Argument::Memory(_, handle) | Argument::Sampler(_, handle)) => Arg::bytes(&handle.to_ne_bytes()),
        })
    }
}
