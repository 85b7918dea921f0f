//! The arguments that a step leaves set on its kernels, which a launch outside the step may use.

use std::ptr::null;
use std::sync::Arc;

use crate::commands::{Argument, Command};
use crate::driver::function;
use crate::objects::kernels::{self, Function, Given};
use crate::{Handle, Key, objects};

enum Value {
    /// This one of the boundary's buffers.
    Buffer(usize),
    /// A scalar, with the command of the launch that took it.
    Bytes(Vec<u8>, usize),
    Local(usize),
}

/// Each with its kernel and its position.
pub struct LeftArguments(Vec<(Key, Arc<Function>, usize, Value)>);

impl LeftArguments {
    /// `last_launches` has each kernel, with the command of its last launch.
    pub fn new(last_launches: impl Iterator<Item = (Key, usize)>, commands: &[Command], boundary: &[Key]) -> Self {
        let (objects, mut left) = (objects::all(), Vec::new());
        for (handle, command) in last_launches {
            let launch = commands.get(command).and_then(Command::launch);
            let Some((kernel, launch)) = objects.kernels.get(handle as Handle).zip(launch) else { continue };
            for (position, given) in kernel.arguments.iter().enumerate() {
                let value = match given {
                    Given::Memory { handle, .. } => boundary.iter().position(|it| it == handle).map(Value::Buffer),
                    Given::Bytes(bytes) => {
                        let is_taken =
                            matches!(launch.arguments.get(position), Some(Argument::Bytes(it)) if it == bytes);
                        is_taken.then(|| Value::Bytes(bytes.to_vec(), command))
                    }
                    Given::NoValue(bytes) => Some(Value::Local(*bytes)),
                    Given::Unset | Given::Pointer => None,
                };
                left.extend(value.map(|value| (handle, kernel.function.clone(), position, value)));
            }
        }
        Self(left)
    }

    /// `changed` gives this run's bytes for a command's argument, if they change.
    pub fn set<'a>(&self, buffers: &[Handle], changed: impl Fn(usize, usize) -> Option<&'a [u8]>) {
        let Ok(set_argument) = function!(clSetKernelArg) else { return };
        for &(key, ref function, position, ref value) in &self.0 {
            let (kernel, handle) = (key as Handle, &mut [0; size_of::<Key>()]);
            let (size, bytes) = match *value {
                Value::Buffer(at) => {
                    *handle = (buffers[at] as Key).to_ne_bytes();
                    (handle.len(), Some(&handle[..]))
                }
                Value::Bytes(ref bytes, command) => (bytes.len(), Some(changed(command, position).unwrap_or(bytes))),
                Value::Local(size) => (size, None),
            };
            let objects = objects::all();
            if objects.kernels.get(kernel).is_some_and(|it| Arc::ptr_eq(&it.function, function)) {
                // SAFETY: the program holds the kernel while the objects are locked, and the driver has taken such a value.
                unsafe { set_argument(kernel, position as u32, size, bytes.map_or(null(), |it| it.as_ptr().cast())) };
                drop(objects);
                kernels::set_argument(kernel, position as u32, size, bytes);
            }
        }
    }
}
