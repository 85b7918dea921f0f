//! Sends held commands as the program would have, where no plan is worth making or can be made.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use uberkernel::foreign;

use super::{Backlog, Template};
use crate::commands::{Argument, Command, Launch, Origin, Place};
use crate::driver::{self, Held, Kind, check, function};
use crate::objects::kernels::Function;
use crate::objects::programs::Build;
use crate::record::Recording;
use crate::translate::Session;
use crate::{Failure, Handle, Key};

const MAX_KERNEL_OBJECTS: usize = 256;

/// It has kernel objects of its own, since the program's have other arguments by now. Their key has the address of the build.
#[derive(Default)]
pub struct OneByOne(FxHashMap<(Key, Box<str>), (Arc<Build>, Held)>);

impl OneByOne {
    fn kernel(&mut self, function: &Function) -> Result<Handle, Failure> {
        let key = (Arc::as_ptr(&function.build) as Key, function.name.clone());
        if let Some((_, kernel)) = self.0.get(&key) {
            return Ok(kernel.handle());
        }
        if self.0.len() == MAX_KERNEL_OBJECTS {
            self.0.clear();
        }
        let (name, mut status) = (CString::new(&*function.name).unwrap_or_default(), 0);
        // SAFETY: the build keeps its program alive.
        let kernel = unsafe { function!(clCreateKernel)?(function.program as Handle, name.as_ptr(), &mut status) };
        // SAFETY: the new kernel is ours.
        let held = check("clCreateKernel", status).map(|()| unsafe { Held::own(Kind::Kernel, kernel) })?;
        self.0.insert(key, (function.build.clone(), held));
        Ok(kernel)
    }

    /// Enqueues each command on the session's queue, as the program would have. It gives the first failure.
    pub fn send(&mut self, session: &Session, backlog: &Backlog, recording: &Recording) -> Result<(), Failure> {
        let (queue, mut outcome) = (session.queue(), Ok(()));
        let root = |place: &Place| recording.storages()[place.slot].handle as Handle;
        for (command, template) in recording.commands.iter().zip(&backlog.templates) {
            // SAFETY: we hold the queue and the buffers, and the driver has accepted commands like these.
            let mut send = || unsafe {
                match command {
                    Command::Launch(launch) => {
                        enqueue(queue, self.kernel(&launch.function)?, launch, (recording, template))
                    }
                    Command::Fill { to, pattern } => {
                        let (fill, first) = (function!(clEnqueueFillBuffer)?, pattern.as_ptr().cast());
                        let status =
                            fill(queue, root(to), first, pattern.len(), to.start, to.bytes, 0, null(), null_mut());
                        check("clEnqueueFillBuffer", status)
                    }
                    Command::Copy { from: Origin::Device(from), to } => {
                        let (copy, [source, target]) = (function!(clEnqueueCopyBuffer)?, [from, to].map(root));
                        let status = copy(queue, source, target, from.start, to.start, to.bytes, 0, null(), null_mut());
                        check("clEnqueueCopyBuffer", status)
                    }
                    Command::Copy { from: Origin::Host(data), to } => driver::upload(queue, (root(to), to.start), data),
                    _ => Err(Failure::internal("a command is held that cannot be sent")),
                }
            };
            outcome = outcome.and(send());
        }
        outcome
    }
}

unsafe fn enqueue(
    queue: Handle,
    kernel: Handle,
    launch: &Launch,
    (recording, template): (&Recording, &Template),
) -> Result<(), Failure> {
    let (set, enqueue) = (function!(clSetKernelArg)?, function!(clEnqueueNDRangeKernel)?);
    for (position, argument) in launch.arguments.iter().enumerate() {
        let buffer: Handle;
        let (size, value): (usize, *const c_void) = match argument {
            Argument::NoValue(size) => (*size, null()),
            Argument::Bytes(bytes) => (bytes.len(), bytes.as_ptr().cast()),
            Argument::Memory(place) => {
                let root = recording.storages()[place.slot].handle as Handle;
                buffer = template.sub_buffers.iter().find(|it| it.0 == position).map_or(root, |it| it.1.handle());
                (size_of::<Handle>(), (&raw const buffer).cast())
            }
            Argument::Sampler(_) => return Err(Failure::internal("a launch with a sampler is held")),
        };
        // SAFETY: the value has that size.
        check("clSetKernelArg", unsafe { set(kernel, position as u32, size, value) })?;
    }
    let range = launch.range;
    let lists = [range.offset, Some(range.global), range.local].map(|dims| dims.map(foreign::sides));
    let [offset, global, local] = lists.each_ref().map(|list| list.as_ref().map_or(null(), Vec::as_ptr));
    let axes = lists[1].as_ref().map_or(0, Vec::len) as u32;
    // SAFETY: each list has a side for each axis.
    check("clEnqueueNDRangeKernel", unsafe {
        enqueue(queue, kernel, axes, offset, global, local, 0, null(), null_mut())
    })
}
