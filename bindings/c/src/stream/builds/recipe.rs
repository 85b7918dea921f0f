//! A piece without its buffers and its data: all that decides which programs it needs.

use std::sync::Arc;

use opencl_sys::{CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY};
use serde::{Deserialize, Serialize};
use uberkernel::Batch;
use uberkernel::foreign::{self, Memory};

use super::{Loaded, Sources};
use crate::Failure;
use crate::commands::{Argument, Command, Launch, Origin, Place, Range};
use crate::driver::Held;
use crate::objects::kernels::Function;
use crate::record::Recording;
use crate::translate::{self, Binding, Bindings};

#[derive(Serialize, Deserialize)]
pub struct Recipe {
    /// The size and the flags of each slot's buffer.
    slots: Vec<(usize, u64)>,
    steps: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
enum Step {
    /// Its range is the global size, the local size and the offset.
    Launch {
        source: u64,
        name: Box<str>,
        arguments: Vec<Value>,
        range: [Vec<usize>; 3],
    },
    Fill {
        to: Place,
        pattern: Vec<u8>,
    },
    Copy {
        from: Option<Place>,
        to: Place,
    },
}

#[derive(Serialize, Deserialize)]
enum Value {
    None(usize),
    Bytes(Vec<u8>),
    Memory(Place),
}

impl Recipe {
    /// It adds the recording's sources to those given. `None` if it has a command that is never held.
    pub fn of(recording: &Recording, sources: &mut Sources) -> Option<Self> {
        let value = |argument: &Argument| match argument {
            Argument::NoValue(bytes) => Some(Value::None(*bytes)),
            Argument::Bytes(bytes) => Some(Value::Bytes(bytes.to_vec())),
            Argument::Memory(place) => Some(Value::Memory(*place)),
            Argument::Sampler(_) => None,
        };
        let step = |command: &Command| match command {
            Command::Launch(Launch { function, arguments, range }) => {
                let [_, source] = function.keys()?;
                sources.insert(source, function.build.source.clone()?);
                let arguments = arguments.iter().map(value).collect::<Option<_>>()?;
                let range =
                    [Some(range.global), range.local, range.offset].map(|it| it.map_or(Vec::new(), foreign::sides));
                Some(Step::Launch { source, name: function.name.clone(), arguments, range })
            }
            Command::Fill { to, pattern } => Some(Step::Fill { to: *to, pattern: pattern.to_vec() }),
            Command::Copy { from, to } => Some(Step::Copy { from: from.place(), to: *to }),
            _ => None,
        };
        let slots = recording
            .storages()
            .iter()
            .map(|it| (it.bytes, it.access_flags() & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY)));
        Some(Self { slots: slots.collect(), steps: recording.commands.iter().map(step).collect::<Option<_>>()? })
    }

    /// Their keys.
    pub fn sources(&self) -> Vec<u64> {
        let source = |step: &Step| if let Step::Launch { source, .. } = step { Some(*source) } else { None };
        let mut sources = Vec::from_iter(self.steps.iter().filter_map(source));
        sources.sort_unstable();
        sources.dedup();
        sources
    }

    /// On buffers that are never used, and so take no memory. It registers the kernels, and leaves out those that are never held.
    pub fn batch(&self, loaded: &Loaded, sources: &Sources) -> Result<Batch, Failure> {
        let (session, mut commands, mut kernels) = (&loaded.session, Vec::new(), Vec::new());
        for step in &self.steps {
            let command = step.command(sources).ok_or_else(|| Failure::internal("a recipe lacks a source"))?;
            if let Ok(kernel) = loaded.register(command.launch().map(|launch| &*launch.function)) {
                commands.push(command);
                kernels.extend(kernel);
            }
        }
        // SAFETY: the session holds its queue, and the engine takes a reference of its own.
        let bind = |&(bytes, flags)| unsafe {
            let buffer = Held::blank_buffer(session.queue(), flags, bytes)?;
            Ok(Binding::Memory(Memory::buffer(&session.engine, buffer.handle())?))
        };
        let bindings = Bindings::new(session, self.slots.iter().map(bind).collect::<Result<_, Failure>>()?)?;
        Ok(translate::batch_of(session, &commands, &bindings, kernels.iter())?.0)
    }
}

impl Step {
    fn command(&self, sources: &Sources) -> Option<Command> {
        let argument = |value: &Value| match value {
            Value::None(bytes) => Argument::NoValue(*bytes),
            Value::Bytes(bytes) => Argument::Bytes(bytes[..].into()),
            Value::Memory(place) => Argument::Memory(*place),
        };
        Some(match self {
            Self::Launch { source, name, arguments, range: [global, local, offset] } => Command::Launch(Launch {
                function: Arc::new(Function::of_source(sources.get(source)?.clone(), name)),
                arguments: arguments.iter().map(argument).collect(),
                range: Range::new(global, local, offset),
            }),
            Self::Fill { to, pattern } => Command::Fill { to: *to, pattern: pattern[..].into() },
            &Self::Copy { from, to } => {
                Command::Copy { from: from.map_or_else(|| Origin::Host(vec![0; to.bytes].into()), Origin::Device), to }
            }
        })
    }
}
